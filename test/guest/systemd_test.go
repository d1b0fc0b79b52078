//go:build linux && guest

package guest

import (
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
echo SANDQ_DATABASE_URL=$SANDQ_DATABASE_URL >>sandq-credentials/server.env
mkdir -p parcel/credentials
cp sandq-credentials/guest/* parcel/credentials/
cp /tests/sandq /tests/deploy/{receive,nats.conf,systemd/*} sandq-credentials/{*.env,keyring.json} parcel/
bash parcel/receive nats
for unit in nats gateway scheduler worker; do systemctl start sandq-$unit; done
`

func TestHardenedUnitsRunJobsUnderSystemd(t *testing.T) {
	run := func(commands string) string {
		output, err := exec.Command("bash", "-ec", commands).CombinedOutput()
		if err != nil {
			journal, _ := exec.Command("journalctl", "--output", "cat", "--lines", "80").CombinedOutput()
			t.Fatalf("%v\n%s\n%s", err, output, journal)
		}
		return string(output)
	}
	run(fleetUnderSystemd + "export -p >/tmp/settings")
	t.Log("the services are up")
	const job = ". /tmp/settings; sandq run --no-stdin --wall-seconds 600 "
	require.Equal(t, "42\n", run(job+`-c 'print(6 * 7)'`))
	require.Equal(t, "cold\n", run(job+`-l bash -c 'echo cold'`))
	require.Contains(t, run(job+`--json --memory-mb 64 -c 'b"x" * (128 << 20)' || true`), "MEMORY_EXCEEDED")
	require.Equal(t, "400001\n", run(job+`-c 'print("x" * 400000)' | wc -c`), "large output goes through the gateway")
	t.Log("jobs have run")

	run("systemctl restart sandq-worker")
	require.Equal(t, "again\n", run(job+`-c 'print("again")'`))
	run("systemctl stop sandq-{worker,scheduler,gateway,nats}; test -s /var/lib/private/sandq-scheduler/last-seal")
	require.Empty(t, run("systemctl --failed --no-legend 'sandq-*'"))
	t.Log(run("journalctl --output cat --unit 'sandq-*' | grep -E 'WARN|ERROR' || true"))
}
