//go:build linux && guest

package guest

import (
	"fmt"
	"net"
	"net/http"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"
)

// One machine has every role. Postgres is on loopback, where it needs no TLS.
const fleetUnderSystemd = `
cd /tmp
export PATH=/tests:$PATH SANDQ_TLS_CA=/tmp/sandq-credentials/ca.pem SANDQ_KEYRING=/tmp/sandq-credentials/keyring.json
export SANDQ_DATABASE_URL=postgres://ordinary@127.0.0.1/postgres SANDQ_ADDRESS=127.0.0.1:7470
postgres=$(dirname /usr/lib/postgresql/*/bin/initdb | tail -1)
setpriv --reuid ordinary --regid ordinary --clear-groups sh -ec "$postgres/initdb --no-sync --auth trust db
  $postgres/pg_ctl --pgdata db --timeout 600 --log db/log --options '-k /tmp -h 127.0.0.1' start" >/dev/null

sandq credentials init
sandq credentials server guest 127.0.0.1
export SANDQ_API_KEY=$(sandq init)
echo SANDQ_NATS_URL=tls://127.0.0.1:4222 | tee sandq-credentials/worker.env >sandq-credentials/server.env
echo SANDQ_WORKER_PRIVATE_RANGES=127.0.0.2 >>sandq-credentials/worker.env
echo 127.0.0.2 site.test >/etc/hosts
# The page installs Python alone, and loading its libraries takes minutes under emulation.
mount -t tmpfs -o mode=755 empty /usr/lib/python3/dist-packages
# The worker takes no folder in memory for a disk.
mke2fs -qt ext4 /tmp/disk 2G >/dev/null; mount -o loop /tmp/disk /var/tmp; chmod 1777 /var/tmp
echo SANDQ_DATABASE_URL=$SANDQ_DATABASE_URL >>sandq-credentials/server.env
mkdir -p parcel/credentials
cp sandq-credentials/guest/* parcel/credentials/
cp /tests/sandq /tests/deploy/{receive,nats.conf,systemd/*} sandq-credentials/{*.env,keyring.json} parcel/
bash parcel/receive nats
for unit in nats gateway scheduler worker; do systemctl start sandq-$unit; done
`

const policy = `{rules: [{name: no-processes, check: start_processes, action: deny}], network: {allow: ["site.test:8080"]}}`

func TestHardenedUnitsRunJobsUnderSystemd(t *testing.T) {
	run := func(t *testing.T, commands string) string {
		output, err := exec.Command("bash", "-ec", commands).CombinedOutput()
		if err != nil {
			journal, _ := exec.Command("journalctl", "--output", "cat", "--lines", "80").CombinedOutput()
			t.Fatalf("%v\n%s\n%s", err, output, journal)
		}
		return string(output)
	}
	site, err := net.Listen("tcp", "127.0.0.2:8080")
	require.NoError(t, err)
	defer site.Close()
	go func() {
		_ = http.Serve(site, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "reached") }))
	}()
	run(t, fleetUnderSystemd+"sandq policy set - <<<'"+policy+"'; export -p >/tmp/settings")
	t.Log("the services are up")

	const job = "sandq run --no-stdin --wall-seconds 600 "
	for _, c := range []struct{ name, commands, want string }{
		{"cold", job + `-l bash -c 'echo cold'`, `^cold\n$`},
		{"python", job + `-c 'print(6 * 7)'`, `^42\n$`},
		{"denied", job + `-c 'import os; os.system("id")' || true`, `no-processes`},
		{"schema", `echo '{"type": "string"}' >/tmp/schema; ` + job + `--output-schema /tmp/schema -l bash -c 'echo 1' || true`, `want "string"`},
		{"host", job + `--host site.test:8080 -l bash -c 'busybox wget -qO- http://site.test:8080'`, `^reached\n$`},
		{"disk", job + `--disk-mb 300 -l bash -c 'stat -fc %T .'`, `^ext`},
		{"memory", job + `--json --memory-mb 64 -c 'b"x" * (128 << 20)' || true`, `MEMORY_EXCEEDED`},
		{"large", job + `-c 'print("x" * 400000)' | wc -c`, `^400001\n$`},
		{"restart", "systemctl restart sandq-worker; " + job + `-l bash -c 'echo again'`, `^again\n$`},
	} {
		t.Run(c.name, func(t *testing.T) {
			require.Regexp(t, c.want, run(t, ". /tmp/settings; "+c.commands))
		})
	}
	run(t, "systemctl stop sandq-{worker,scheduler,gateway,nats}; test -s /var/lib/private/sandq-scheduler/last-seal")
	require.Empty(t, run(t, "systemctl list-units --failed --no-legend 'sandq-*'"))
	require.NotContains(t, run(t, "journalctl --output cat --unit sandq-worker"), "no scheduler confirmed the drain", "the worker stops first")
}
