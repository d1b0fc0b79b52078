//go:build linux

package gateway

import (
	"errors"
	"io"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	"github.com/sandq-dev/sandq/audit"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

func (a *running) connections(connections ...*fleetv1.Connection) error {
	return errorOf(a.blobs.RecordConnections(a.token, &fleetv1.RecordConnectionsRequest{Connections: connections}))
}

func (r *rig) startWithHosts(hosts ...string) *running {
	must(r.api.SetPolicy(r.admin, &sandqv1.SetPolicyRequest{Yaml: `network: {allow: ["*.test"]}`}))(r.t)
	return r.start(&sandqv1.Job{Language: "python", Hosts: hosts})
}

func (r *rig) faultsOfCheck() (faults []string) {
	stream := must(r.api.CheckAuditLog(r.admin, &sandqv1.CheckAuditLogRequest{}))(r.t)
	for {
		found, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return faults
		}
		require.NoError(r.t, err)
		faults = append(faults, found.Faults...)
	}
}

func TestConnectionsAreRecordedOnceToldInTheStoryAndErased(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	a := r.startWithHosts("Z."+marker+".test.", "a.test", "A.TEST")
	require.Equal(t, []string{"a.test", "z." + marker + ".test"}, a.spec.Hosts)
	require.EqualValues(t, 1, eventsOfType[audit.Accepted](r)[0].MaxAttempts)

	first := &fleetv1.Connection{Number: 1, Destination: marker + ".test:443", Resolved: "1.2.3.4"}
	require.NoError(t, a.connections(first))
	require.NoError(t, a.connections(first,
		&fleetv1.Connection{Number: 2, Destination: first.Destination, Refusal: fleetv1.Connection_PRIVATE_ADDRESS, Resolved: "10.0.0.1"},
		&fleetv1.Connection{Number: 3, Refusal: fleetv1.Connection_NOT_ALLOWED, Count: 900}))
	a.end(&fleetv1.Outcome{State: sandqv1.State_SUCCEEDED, RuntimeDigest: "sha256:1"})
	requireStatus(t, a.connections(&fleetv1.Connection{Number: 4}), codes.PermissionDenied)

	allowed, refused := eventsOfType[audit.ConnectionAllowed](r), eventsOfType[audit.ConnectionRefused](r)
	require.Len(t, allowed, 1)
	require.Len(t, refused, 2)
	require.Equal(t, audit.ConnectionRefused{Attempt: 1, Number: 3, Refusal: "NOT_ALLOWED", Count: 900}, refused[1])
	require.NotEqual(t, allowed[0].Destination, refused[0].Destination, "the trail would show that they went to one host")
	values := r.storyValues(a.id)
	require.Equal(t, first.Destination, values["connection.allowed destination"].Content.Text)
	require.Equal(t, "10.0.0.1", values["connection.refused resolved"].Content.Text)
	require.Empty(t, r.faultsOfCheck())

	r.exec(`UPDATE connections SET resolved = '4.3.2.1' WHERE number = 1`)
	require.Contains(t, r.faultsOfCheck()[0], "something other than the resolved")
	r.eraseContent(&sandqv1.EraseContentRequest{ExecutionIds: []string{a.id}})
	require.Empty(t, r.columnsWithMarker())
	require.True(t, r.storyValues(a.id)["connection.allowed destination"].Gone)
	require.Empty(t, r.faultsOfCheck())
	r.requireUsageOfTombstones()
}

func TestBadHostsAndBadRecordsAreRefused(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for words, hosts := range map[string][]string{"hosts[1]": {"a.test", "https://b.test"}, "at most 64": make([]string, 65)} {
		requireStatus(t, errorOf(r.api.SubmitExecution(r.admin, &sandqv1.Job{Language: "bash", Hosts: hosts})), codes.InvalidArgument, words)
	}
	requireStatus(t, r.start(python("1")).connections(&fleetv1.Connection{Number: 1}), codes.FailedPrecondition, "no hosts")
	a := r.startWithHosts("a.test")
	for _, bad := range []*fleetv1.Connection{{}, {Number: 1, Refusal: 99}, {Number: 1, Count: -1}, {Number: 1, Destination: "\x00"}} {
		requireStatus(t, a.connections(bad), codes.InvalidArgument)
	}
	require.Zero(t, r.count("connections"))
}
