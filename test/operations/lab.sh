#!/usr/bin/env bash
# Makes machines on a bridge: lab.sh CHECKOUT SANDQ SYSTEMCTL MACHINE...
# Each is a sleeping process with a network, a host name and its own layer over the folders that an
# installation writes. This namespace, where the operator works, has the bridge.
set -euo pipefail
checkout=$1 sandq=$2 systemctl=$3
shift 3
if ! grep -qzx operations-init /proc/1/cmdline; then
  echo "This changes the network and the mounts, so it runs only within the test's namespaces." >&2
  exit 1
fi
lab=$OPERATIONS_SCRATCH/lab

mkdir "$lab"
mount -t tmpfs -o mode=755 lab "$lab"
mkdir -p "$lab"/{logs,tools,checkout/bin,home}
cp -r "$checkout/deploy" "$lab/checkout/"
ln -s "$sandq" "$lab/checkout/bin/sandq"
cp "$systemctl" "$lab/systemctl"

# With the race detector it would sleep for a second after each call, and sudo passes on no variable.
cat >"$lab/tools/systemctl" <<END
#!/bin/sh
GORACE=atexit_sleep_ms=0 exec "$lab/systemctl" "\$@"
END
cat >"$lab/tools/ssh" <<END
#!/bin/sh -e
pid=\$(cat "$lab/\$1/pid")
shift
exec nsenter --target "\$pid" --net --mount --uts env -i PATH="$PATH" sh -c "\$*"
END
# What Debian's package does beyond its files, which are already here.
cat >"$lab/tools/apt-get" <<'END'
#!/bin/sh
case $* in
  update*) ;;
  *' postgresql') pg_createcluster "$(ls /usr/lib/postgresql | sort -V | tail -1)" main && systemctl start postgresql ;;
  *) echo "apt-get $*: not expected" >&2; exit 1 ;;
esac
END
chmod +x "$lab"/tools/*
mount --bind "$lab/tools" /usr/local/sbin
# The page's workers have only Python, and looking at the rest would be most of each start.
printf 'runtimes: {%s}\n' "$(printf '%s: {disabled: true}, ' c cpp go java javascript rust typescript)" >"$lab/tools/runtimes.yaml"

ip link set lo up
ip link add lan type bridge
ip address add 10.47.0.1/24 dev lan
ip link set lan up
echo '127.0.0.1 localhost' >"$lab/hosts"

number=1
for machine; do
  home=$lab/$machine
  mkdir -p "$home"/{etc,var/lib,var/log}/{upper,work} "$home/bin"
  echo "10.47.0.$((++number)) $machine" >>"$lab/hosts"
  read -r pid < <(unshare --net --mount --uts sh -c 'echo $$; exec sleep infinity >/dev/null' 2>/dev/null)
  echo "$pid" >"$home/pid"
  ip link add name "to-$machine" type veth peer name eth0 netns "$pid"
  ip link set dev "to-$machine" master lan up
  "$lab/tools/ssh" "$machine" bash -e <<END
hostname $machine
ip link set lo up
ip address add 10.47.0.$number/24 dev eth0
ip link set eth0 up
mount -t tmpfs -o mode=755 run /run
for folder in /etc /var/lib /var/log; do
  mount -t overlay -o lowerdir=\$folder,upperdir=$home\$folder/upper,workdir=$home\$folder/work overlay \$folder
done
# Whatever this machine has installed stays out of sight.
for folder in /etc/sandq /etc/postgresql /etc/postgresql-common/createcluster.d /var/lib/postgresql /run/postgresql; do
  mount -t tmpfs -o mode=755,X-mount.mkdir empty \$folder
done
chown postgres: /etc/postgresql /var/lib/postgresql /run/postgresql
mount --bind $home/bin /usr/local/bin
mount --bind $lab/hosts /etc/hosts
mount --bind -o X-mount.mkdir $lab/logs /run/logs
END
done
mount --bind "$lab/hosts" /etc/hosts
