//go:build linux

package gateway

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/sandq-dev/sandq/audit"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

func (r *rig) setSecret(name, value string) error {
	return errorOf(r.api.SetSecret(r.admin, &sandqv1.SetSecretRequest{Name: name, Value: value}))
}

func withSecrets(names ...string) *sandqv1.Job {
	return &sandqv1.Job{Language: "python", Secrets: names}
}

func TestASecretsValueReachesOnlyTheAttemptThatNamesIt(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	other := r.otherTenant()
	for _, name := range []string{"TOKEN", "UNUSED", "DELETED"} {
		require.NoError(t, r.setSecret(name, "an older "+marker))
	}
	must(r.api.SetSecret(other, &sandqv1.SetSecretRequest{Name: "TOKEN", Value: "theirs " + marker}))(t)
	a := r.start(withSecrets("TOKEN", "DELETED", "TOKEN"))
	require.Equal(t, []string{"DELETED", "TOKEN"}, a.spec.Secrets)
	require.NoError(t, r.setSecret("TOKEN", marker))
	must(r.api.DeleteSecret(r.admin, &sandqv1.DeleteSecretRequest{Name: "DELETED"}))(t)
	requireStatus(t, errorOf(r.api.DeleteSecret(other, &sandqv1.DeleteSecretRequest{Name: "UNUSED"})), codes.NotFound)

	read := func() error { return errorOf(a.blobs.ReadSecrets(a.token, &emptypb.Empty{})) }
	require.Equal(t, map[string]string{"TOKEN": marker}, must(a.blobs.ReadSecrets(a.token, &emptypb.Empty{}))(t).Values)
	requireStatus(t, errorOf(a.blobs.ReadSecrets(r.admin, &emptypb.Empty{})), codes.Unauthenticated)
	listed := must(r.api.ListSecrets(r.admin, &sandqv1.ListSecretsRequest{}))(t).Secrets
	require.Equal(t, []string{"TOKEN", "UNUSED"}, []string{listed[0].Name, listed[1].Name})
	require.Len(t, eventsOfType[audit.SecretSet](r), 5)
	require.Equal(t, "DELETED", eventsOfType[audit.SecretDeleted](r)[0].Secret)
	require.Empty(t, r.columnsWithMarker())

	r.exec(`UPDATE secrets SET sealed = (SELECT sealed FROM secrets WHERE tenant = 'other') WHERE name = 'TOKEN'`)
	requireStatus(t, read(), codes.Internal)
	a.end(printed(""))
	requireStatus(t, read(), codes.PermissionDenied)
}

func TestARefusalOfASecretNeitherRepeatsNorKeepsIt(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	require.NoError(t, r.setSecret("TOKEN", "12345678"))
	refused := func(err error, code codes.Code, words string) {
		t.Helper()
		requireStatus(t, err, code, words)
		require.NotContains(t, err.Error(), marker)
	}
	submit := func(job *sandqv1.Job) error { return errorOf(r.api.SubmitExecution(r.admin, job)) }
	refused(r.setSecret("A", " 1234567 \n"), codes.InvalidArgument, "too short to be masked")
	refused(r.setSecret("A", marker+"\x00"), codes.InvalidArgument, "NUL")
	refused(r.setSecret("A", strings.Repeat(marker, 2000)), codes.InvalidArgument, "shorten it to 16384")
	for _, name := range []string{"", "1A", "A=" + marker, "A-B", strings.Repeat("A", 65)} {
		refused(r.setSecret(name, marker), codes.InvalidArgument, "not the name of a secret")
		refused(submit(withSecrets(name)), codes.InvalidArgument, "secrets[0]")
	}
	refused(errorOf(r.api.SetSecret(r.principal("bob", sandqv1.Role_SUBMITTER), &sandqv1.SetSecretRequest{Name: "A", Value: marker})), codes.PermissionDenied, "ADMIN")
	refused(submit(withSecrets("TOKEN", marker)), codes.InvalidArgument, "secrets[1]: your tenant has no secret")
	refused(errorOf(r.api.SubmitExecution(r.otherTenant(), withSecrets("TOKEN"))), codes.InvalidArgument, "no secret")
	refused(submit(&sandqv1.Job{Language: "bash", Secrets: []string{"TOKEN"}, Env: map[string]string{"TOKEN": marker}}), codes.InvalidArgument, "in env too")
	for _, body := range []string{`%s`, `"%s"`, `{"%s": ""}`, `{"value": ["%s"]}`, `{"value": 7777777%.0s}`} {
		code, reply, _ := r.curl("PUT", "/v1/secrets/A", fmt.Sprintf(body, marker))
		require.Equal(t, http.StatusBadRequest, code)
		require.Contains(t, reply, "as one JSON string")
		require.NotRegexp(t, marker+"|7777777", reply)
	}
	require.Empty(t, r.columnsWithMarker())

	r.exec(`INSERT INTO secrets SELECT $1, 'S' || n, '', now() FROM generate_series(2, 1000) n`, tenant)
	refused(r.setSecret("ONE_MORE", marker), codes.FailedPrecondition, "1000 secrets")
	require.NoError(t, r.setSecret("TOKEN", marker))
}
