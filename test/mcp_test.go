//go:build linux

package test

import (
	"context"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// Hosts use two generations of the official client, which speak different versions of the protocol.
func TestTheOfficialMCPClientsCanUseEveryTool(t *testing.T) {
	t.Parallel()
	modules, err := filepath.Abs("../.tools/mcp/node_modules")
	require.NoError(t, err)
	require.DirExists(t, modules, "make .tools/mcp/.installed")
	for _, way := range []string{"sdk http", "sdk stdio", "client http", "client stdio"} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			u := newTenant(t)
			_, err := u.API().SetPolicy(t.Context(), &sandqv1.SetPolicyRequest{Yaml: "rules: [{check: every_job, languages: [javascript], action: approve}]"})
			require.NoError(t, err)
			for _, name := range []string{"GIVEN", "KEPT"} {
				_, err = u.API().SetSecret(t.Context(), &sandqv1.SetSecretRequest{Name: name, Value: "12345678"})
				require.NoError(t, err)
			}
			node := exec.CommandContext(t.Context(), "node", append(strings.Fields("mcp_test.cjs "+way), binary)...)
			node.Env = environment(u.home, append(u.env, "NODE_PATH="+modules, "SANDQ_URL="+u.url, "APPROVER_KEY="+u.colleague("ann", sandqv1.Role_APPROVER).key)...)
			output, err := node.CombinedOutput()
			require.NoError(t, err, "%s", output)
			require.Len(t, u.audited("execution.accepted"), 9, "eight runs and a session")
		})
	}
}

func TestAnMCPCallThatIsHungUpOnIsCancelled(t *testing.T) {
	t.Parallel()
	u := newTenant(t)
	ctx, hangUp := context.WithCancel(t.Context())
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, u.url+"/mcp", strings.NewReader(`{"jsonrpc": "2.0", "id": 1, "method": "tools/call",
		"params": {"name": "run_code", "arguments": {"language": "bash", "code": "sleep 1000", "timeout_seconds": 200, "memory_mb": 64}}}`))
	require.NoError(t, err)
	request.Header = http.Header{"Authorization": {"Bearer " + u.key}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	go func() {
		if response, err := http.DefaultClient.Do(request); err == nil {
			_ = response.Body.Close()
		}
	}()
	require.Eventually(t, func() bool { return len(u.executions(nil)) == 1 }, patience, 20*time.Millisecond)
	hangUp()
	require.Eventually(t, func() bool { return u.executions(nil)[0].State == sandqv1.State_CANCELLED }, patience, 20*time.Millisecond)
}
