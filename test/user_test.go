//go:build linux

package test

import (
	"crypto/rand"
	"io"
	"iter"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/sandq-dev/sandq/client"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// A user holds one key, and uses it through the Go client, HTTP and the CLI.
type user struct {
	*client.Client
	shell
	access
}

func newUser(t *testing.T, a access) user {
	t.Helper()
	c, err := client.New(client.Config{Address: a.address, APIKey: a.key, RetryFor: 10 * time.Second})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, c.Close()) })
	return user{c, newShell(t, "SANDQ_ADDRESS="+a.address, "SANDQ_API_KEY="+a.key), a}
}

// newTenant returns the admin, with every role, of a new tenant of the shared server.
func newTenant(t *testing.T) user {
	t.Helper()
	operator := newUser(t, shared)
	reply, err := operator.API().CreateTenant(t.Context(), &sandqv1.CreateTenantRequest{Name: strings.ToLower(rand.Text())})
	require.NoError(t, err)
	return operator.withKey(reply.AdminKey.Secret)
}

func (u user) withKey(key string) user { return newUser(u.t, access{u.address, u.url, key}) }

func (u user) colleague(name string, roles ...sandqv1.Role) user {
	u.t.Helper()
	_, err := u.API().CreatePrincipal(u.t.Context(), &sandqv1.CreatePrincipalRequest{Name: name, Roles: roles})
	require.NoError(u.t, err)
	key, err := u.API().CreateKey(u.t.Context(), &sandqv1.CreateKeyRequest{Principal: name})
	require.NoError(u.t, err)
	return u.withKey(key.Secret)
}

func python(code string) *sandqv1.Job { return &sandqv1.Job{Language: "python", Code: code} }

// endless is a job that only a cancellation ends. It asks for little, to leave room for others.
func endless() *sandqv1.Job {
	return &sandqv1.Job{Language: "bash", Code: "sleep 1000", Limits: &sandqv1.Limits{WallSeconds: patience.Seconds(), MemoryMb: 64}}
}

// run runs a job that must succeed.
func (u user) run(job *sandqv1.Job) *sandqv1.Execution {
	u.t.Helper()
	execution, err := u.Run(u.t.Context(), job)
	require.NoError(u.t, err)
	require.Equal(u.t, sandqv1.State_SUCCEEDED, execution.State, "%.2000v", execution.Result)
	return execution
}

func (u user) executions(filter *sandqv1.ListExecutionsRequest) []*sandqv1.Execution {
	u.t.Helper()
	return collect(u.t, u.List(u.t.Context(), filter))
}

// audited lists the executions that the trail has an entry of this type for, once for each entry.
func (u user) audited(entryType string) []string {
	u.t.Helper()
	var ids []string
	filter := &sandqv1.ListAuditEntriesRequest{Filter: &sandqv1.AuditFilter{Types: []string{entryType}}, PageSize: 1000}
	for _, entry := range collect(u.t, u.AuditEntries(u.t.Context(), filter)) {
		ids = append(ids, entry.ExecutionId)
	}
	return ids
}

func (u user) http(method, path, body string) (code int, reply string) {
	u.t.Helper()
	request, err := http.NewRequestWithContext(u.t.Context(), method, u.url+path, strings.NewReader(body))
	require.NoError(u.t, err)
	if u.key != "" {
		request.Header.Set("Authorization", "Bearer "+u.key)
	}
	response, err := http.DefaultClient.Do(request)
	require.NoError(u.t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	require.NoError(u.t, err)
	return response.StatusCode, string(content)
}

func (s shell) write(name, content string) {
	s.t.Helper()
	path := filepath.Join(s.home, name)
	require.NoError(s.t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(s.t, os.WriteFile(path, []byte(content), 0o600))
}

func (s shell) read(name string) string {
	s.t.Helper()
	content, err := os.ReadFile(filepath.Join(s.home, name))
	require.NoError(s.t, err)
	return string(content)
}

func collect[T any](t *testing.T, items iter.Seq2[T, error]) []T {
	t.Helper()
	var all []T
	for item, err := range items {
		require.NoError(t, err)
		all = append(all, item)
	}
	return all
}

// parse reads one execution a line.
func parse(t *testing.T, lines string) []*sandqv1.Execution {
	t.Helper()
	var executions []*sandqv1.Execution
	for line := range strings.Lines(lines) {
		execution := &sandqv1.Execution{}
		require.NoError(t, protojson.Unmarshal([]byte(line), execution), line)
		executions = append(executions, execution)
	}
	return executions
}

func each[T, U any](items []T, of func(T) U) []U {
	var results []U
	for _, item := range items {
		results = append(results, of(item))
	}
	return results
}

func ids(executions []*sandqv1.Execution) []string {
	return each(executions, (*sandqv1.Execution).GetId)
}

func states(executions []*sandqv1.Execution) []string {
	return each(executions, func(e *sandqv1.Execution) string { return e.State.String() })
}

func stdouts(executions []*sandqv1.Execution) []string {
	return each(executions, func(e *sandqv1.Execution) string { return e.Result.GetStdout() })
}

func requireCode(t *testing.T, want codes.Code, err error) {
	t.Helper()
	require.Equal(t, want.String(), status.Code(err).String(), "%v", err)
}

func randomBytes(n int) []byte {
	data := make([]byte, n)
	rand.Read(data)
	return data
}
