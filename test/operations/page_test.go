//go:build linux

package operations

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestThePageGivesASecuredFleetThatLosesNothing(t *testing.T) {
	o := newOperator(t, "db", "standby", "newdb", "bus", "control1", "control2", "worker1", "worker2", "worker3")
	require.Regexp(t, `(?s)^42\n.*"stdout": *"42\\n"`, o.follow("Set up"))
	require.Empty(t, o.run("for m in bus control1 worker1; do ssh $m 'systemd-analyze verify /etc/systemd/system/sandq-*'; done"))
	require.Equal(t, "ca.pem nats.creds worker.env", o.run("ssh worker1 find /etc/sandq -type f | xargs basename -a | sort | xargs"))
	o.run("ssh control1 curl -sSf 127.0.0.1:7490/readyz; ssh worker1 curl -sSf 127.0.0.1:7492/readyz; ssh bus curl -sSf 127.0.0.1:7493/readyz")
	o.requireNothingUnverified()
	o.addAndRevokeAWorker()

	c := o.connect()
	batch := o.duringABatch(c, func() {
		o.renew()
		o.follow("Upgrade")
	})
	for _, n := range []string{"1", "2"} {
		require.Equal(t, 2, strings.Count(o.log("control"+n+".sandq-gateway"), "msg=serving"), "each gateway was restarted")
		require.Equal(t, 2, strings.Count(o.log("worker"+n+".sandq-worker"), "msg=ready"), "each worker was restarted")
	}

	const everything = "sandq list --limit 0 --json"
	dumped, key := o.run(everything), o.run("sandq audit public-key")
	require.Len(t, strings.Split(dumped, "\n"), len(batch)+2)
	o.follow("Back up")

	o.loseThePrimary()

	o.follow("Restore a dump")
	o.run("ssh standby systemctl stop postgresql")
	require.True(t, dumped == o.run(everything), "the executions are not those that were dumped")
	o.requireResults(c, batch)
	o.run("sandq audit verify ~/sandq.trail --key '" + key + "'")
	endings := o.run(`grep '"execution.finished"' ~/sandq.trail`)
	for _, execution := range batch {
		require.Equal(t, 1, strings.Count(endings, execution.Id), "the trail has one end of each execution")
	}
	require.Equal(t, "restored", o.run(`sandq run -c 'print("restored")'`))
	require.Empty(t, o.page, "these commands on the page were never run")
}

func onDatabase(query string) string { return `ssh db sudo -iu postgres psql -At <<<"` + query + `"` }

func (o *operator) requireNothingUnverified() {
	require.Equal(o.t, "t", o.run(onDatabase("SELECT DISTINCT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE usename = 'sandq'")))
	address := func(machine string) string { return o.run("getent hosts " + machine + " | cut -d ' ' -f 1") }
	const migrate, worker = "sandq migrate --database-url postgres://sandq@", "sandq worker --nats-credentials sandq-credentials/worker1/nats.creds"
	for _, c := range [][2]string{
		{"curl -sS --fail http://control1:7480/healthz", "curl: "},
		{"sandq whoami --plaintext", "no gateway answers"},
		{"SANDQ_TLS_CA= sandq whoami", "unknown authority"},
		{"sandq whoami --address " + address("control1") + ":7470", "IP SANs"},
		{migrate + "db/sandq?sslmode=disable", "no encryption"},
		{migrate + address("db") + "/sandq?sslmode=require", "IP SANs"},
		{"SANDQ_TLS_CA= sandq migrate", "--tls-ca must name"},
		{"SANDQ_TLS_CA= " + worker, "--tls-ca must name"},
		{worker + " --nats-url " + address("bus"), "IP SANs"},
		{worker + " --worker-name worker2", "those of worker1"},
		{"sandq worker", "--nats-credentials"},
		{"sandq scheduler --nats-credentials sandq-credentials/worker1/nats.creds", "make a server's"},
		{"sandq gateway --http-listen :0", "--tls-cert"},
		{"sandq dev --grpc-listen 0.0.0.0:0", "--plaintext"},
		{"deploy/push worker control1", "open every job"},
	} {
		require.Contains(o.t, o.refused(c[0]), c[1], c[0])
	}
}

func (o *operator) addAndRevokeAWorker() {
	const heading = "Add or remove a worker"
	o.next(heading)
	o.until("sandq workers | grep worker3")
	o.follow(heading)
	o.until("grep 'Reloaded server configuration' " + o.lab + "/logs/bus.sandq-nats")
	o.refused("ssh worker3 systemctl start sandq-worker")
	require.Contains(o.t, o.log("worker3.sandq-worker"), "revoked")
}

func (o *operator) renew() {
	const certificate = "cat sandq-credentials/control1/cert.pem"
	old := o.run(certificate)
	o.follow("Renew certificates")
	require.NotEqual(o.t, old, o.run(certificate))
	renewed, _ := pem.Decode([]byte(o.run(certificate)))
	for _, port := range []string{"7470", "7480"} {
		conn, err := tls.Dial("tcp", "control1:"+port, o.trusting())
		require.NoError(o.t, err)
		require.Equal(o.t, renewed.Bytes, conn.ConnectionState().PeerCertificates[0].Raw)
		require.NoError(o.t, conn.Close())
	}
	leaf, err := x509.ParseCertificate(renewed.Bytes)
	require.NoError(o.t, err)
	require.Contains(o.t, o.run("ssh control1 curl -sSf 127.0.0.1:7490/metrics"),
		fmt.Sprintln("sandq_certificate_expiry_timestamp_seconds", float64(leaf.NotAfter.Unix())))
	o.until("openssl s_client -starttls postgres -connect db:5432 2>&1 | grep -F $(sed -n 2p sandq-credentials/db/cert.pem)")
}

func (o *operator) loseThePrimary() {
	// With this default a commit would not wait for the standby.
	o.run(onDatabase("ALTER ROLE sandq SET synchronous_commit = local"))
	o.follow("Survive the loss of Postgres's disk")
	o.until(onDatabase("SELECT sync_state FROM pg_stat_replication") + " | grep -x sync")

	// A commit whose wait is cut short is visible on the primary alone. Its repeat must wait in turn.
	o.run("ssh standby systemctl stop postgresql")
	o.run(`sandq run --detach --request-id kept -c 'print("kept")' >~/kept & submitting=$!`)
	cutShort := onDatabase("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'")
	o.until(cutShort + "; " + onDatabase(`\c sandq`+"\nSELECT request_id FROM executions") + " | grep -x kept")
	o.run("sleep 1") // Only time shows that something does not happen.
	require.Empty(o.t, o.run("cat ~/kept"), "a job was acknowledged that the standby lacks")
	o.run("ssh standby systemctl start postgresql; wait $submitting")

	o.run("ssh db 'pg_ctlcluster --mode immediate $(ls /etc/postgresql) main stop'")
	o.follow("Fail over")
	require.Equal(o.t, "kept", o.run("sandq wait $(cat ~/kept); sandq logs $(cat ~/kept)"))
	o.run("sandq audit check")
}
