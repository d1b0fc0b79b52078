//go:build linux

package test

import (
	"crypto/rand"
	"encoding/json"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

func TestASubmitterSeesNothingOfAnotherPrincipalOrTenant(t *testing.T) {
	t.Parallel()
	admin := newTenant(t)
	ann := admin.colleague("ann", sandqv1.Role_SUBMITTER)
	execution := ann.run(python("open('f', 'w').write('private')"))
	batch, err := ann.CreateBatch(t.Context(), "")
	require.NoError(t, err)
	upload, err := ann.Upload(t.Context(), strings.NewReader("private"))
	require.NoError(t, err)

	for _, other := range []user{admin.colleague("bob", sandqv1.Role_SUBMITTER), newTenant(t)} {
		ctx := t.Context()
		failure := func(_ any, err error) error { return err }
		for _, err := range []error{
			failure(other.Get(ctx, execution.Id)), failure(other.Wait(ctx, execution.Id)), failure(other.Cancel(ctx, execution.Id)),
			failure(other.GetBatch(ctx, batch.Id)), failure(other.CancelBatch(ctx, batch.Id)),
			other.AddJobs(ctx, batch, func(yield func(*sandqv1.Job, error) bool) { yield(python("1"), nil) }),
			other.Download(ctx, upload.Id, io.Discard), other.Download(ctx, execution.Result.Files[0].FileId, io.Discard),
		} {
			requireCode(t, codes.NotFound, err)
		}
		_, err := other.Run(ctx, &sandqv1.Job{Language: "bash", Code: "cat f", Files: []*sandqv1.InputFile{{Path: "f", FileId: upload.Id}}})
		require.ErrorContains(t, err, "file_id")
		require.Empty(t, other.executions(&sandqv1.ListExecutionsRequest{Principal: "ann"}))
		require.Equal(t, []string{"REJECTED"}, states(other.executions(nil)), "only its own refused job")
	}
	require.Equal(t, []string{execution.Id}, ids(ann.executions(nil)))
	require.Equal(t, []string{execution.Id}, ids(admin.executions(&sandqv1.ListExecutionsRequest{Principal: "ann"})))
	require.Equal(t, []string{"REJECTED", "SUCCEEDED"}, states(admin.executions(nil)), "its own tenant's two jobs")
}

func TestEachRoleCanDoOnlyItsOwnWork(t *testing.T) {
	t.Parallel()
	admin := newTenant(t)
	id := admin.run(python("1")).Id
	commands := map[string][]string{
		"run": {"run", "-c", "1"}, "read": {"get", id}, "audit": {"audit", "list"}, "manage": {"keys", "list"}, "operate": {"tenants", "list"},
	}
	for role, want := range map[sandqv1.Role][]string{
		sandqv1.Role_SUBMITTER: {"run"},
		sandqv1.Role_APPROVER:  {"read"},
		sandqv1.Role_AUDITOR:   {"read", "audit"},
		sandqv1.Role_ADMIN:     {"read", "manage"},
	} {
		u := admin.colleague(strings.ToLower("an-"+role.String()), role)
		var allowed []string
		for name, args := range commands {
			if u.try("", args...).status == 0 {
				allowed = append(allowed, name)
			}
		}
		require.ElementsMatch(t, want, allowed, role)
	}
}

func TestAKeyIsMadeUsedAndRevokedThroughTheCLI(t *testing.T) {
	t.Parallel()
	operator, name := newUser(t, shared), strings.ToLower(rand.Text())
	admin := operator.withKey(operator.sandq("tenants", "create", name, "--memory-mb", "2000"))
	require.Regexp(t, name+" .* memory-mb=2000 ", operator.sandq("tenants", "list"))
	require.Contains(t, admin.try("", "run", "--memory-mb", "2001", "-c", "1").stderr, "memory_mb")

	admin.sandq("principals", "create", "ann@example.com", "--role", "auditor")
	admin.sandq("principals", "update", "ann@example.com", "--role", "Submitter,approver")
	require.Regexp(t, "ann@example.com +submitter,approver", admin.sandq("principals", "list"))
	ann := admin.withKey(admin.sandq("keys", "create", "ann@example.com", "--expires", "1d"))
	require.Regexp(t, name+" +ann@example.com +submitter,approver", ann.sandq("whoami"))

	var key struct{ ID, Secret string }
	require.NoError(t, json.Unmarshal([]byte(admin.sandq("keys", "list", "--json", "--principal", "ann@example.com")), &key))
	require.Empty(t, key.Secret)
	admin.sandq("keys", "revoke", key.ID)
	ann.awaitRefusal()
}

func TestAKeyExpires(t *testing.T) {
	t.Parallel()
	admin := newTenant(t)
	key, err := admin.API().CreateKey(t.Context(),
		&sandqv1.CreateKeyRequest{Principal: "admin", ExpireTime: timestamppb.New(time.Now().Add(3 * time.Second))})
	require.NoError(t, err)
	admin.withKey(key.Secret).awaitRefusal()
	require.False(t, time.Now().Before(key.ExpireTime.AsTime()), "it was refused before its time")
}

func (u user) awaitRefusal() {
	u.t.Helper()
	require.Eventually(u.t, func() bool {
		_, err := u.API().GetCaller(u.t.Context(), &sandqv1.GetCallerRequest{})
		return status.Code(err) == codes.Unauthenticated
	}, patience, 50*time.Millisecond)
}
