//go:build linux

package test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

type object = map[string]any

// runCode calls as verl does, with the key in the URL.
func (u user) runCode(query string, request object) (code int, reply object) {
	body, _ := json.Marshal(request)
	u.url, u.key = strings.Replace(u.url, "//", "//sandq:"+u.key+"@", 1), ""
	code, text := u.http(http.MethodPost, "/run_code"+query, string(body))
	assert.NoError(u.t, json.Unmarshal([]byte(text), &reply), text)
	return code, reply
}

func encoded(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func TestRunCodeGivesSandboxFusionsVerdicts(t *testing.T) {
	t.Parallel()
	u := newTenant(t)
	finished := func(code float64) object { return object{"status": "Finished", "return_code": code} }
	for name, c := range map[string]struct {
		request      object
		status       string
		compile, run object
	}{
		"success": {
			object{"language": "python", "code": "print(repr(open(0).read()))", "stdin": "1\n2", "memory_limit_MB": -1, "unknown": 1},
			"Success", nil, object{"status": "Finished", "return_code": 0.0, "stdout": "'1\\n2'\n", "stderr": ""},
		},
		"nulls":  {object{"language": "nodejs", "code": "", "stdin": nil, "files": object{"a": nil}, "run_timeout": 60, "memory_limit_MB": 511.5}, "Success", nil, finished(0)},
		"exit":   {object{"language": "bash", "code": "exit 3"}, "Failed", nil, finished(3)},
		"memory": {object{"language": "python", "code": "b'x' * 2**28", "memory_limit_MB": 64}, "Failed", nil, finished(137)},
		"timeout": {
			object{"language": "python", "code": "import time; print('so far'); time.sleep(99)", "run_timeout": 2},
			"Failed", nil, object{"status": "TimeLimitExceeded", "return_code": nil, "stdout": "so far\n"},
		},
		"compiled":        {object{"language": "cpp", "code": "int main() {}", "compile_timeout": 100}, "Success", finished(0), finished(0)},
		"compile error":   {object{"language": "cpp", "code": "int main( {", "compile_timeout": 100}, "Failed", finished(1), nil},
		"compile timeout": {object{"language": "C++", "code": "int main() {;}", "compile_timeout": 0.001}, "Failed", object{"status": "TimeLimitExceeded", "return_code": nil}, nil},
		"typescript":      {object{"language": "typescript", "code": "let x: = 1"}, "Failed", nil, finished(1)},
		"pytest":          {object{"language": "pytest", "code": "def test_it(): assert 1 == 2", "run_timeout": 60}, "Failed", nil, finished(1)},
		"pytest passes":   {object{"language": "pytest", "code": "def test_it(): pass", "run_timeout": 60}, "Success", nil, finished(0)},
		"a module named as one of Python's": {
			object{"language": "python", "code": "import code; assert code.mine", "files": object{"code.py": encoded("mine = 1")}}, "Success", nil, finished(0),
		},
	} {
		code, reply := u.runCode("?wait_seconds=120", c.request)
		require.Equal(t, http.StatusOK, code, "%s: %v", name, reply)
		assert.Subset(t, reply, object{"status": c.status, "files": object{}}, name)
		for field, want := range map[string]object{"compile_result": c.compile, "run_result": c.run} {
			if want == nil {
				assert.Subset(t, reply, object{field: nil}, name)
			} else {
				assert.Subset(t, reply[field], want, name)
			}
		}
	}
}

func TestRunCodeFetchesTheFilesNamedAndNoOthers(t *testing.T) {
	t.Parallel()
	_, reply := newTenant(t).runCode("", object{
		"language": "bash", "code": "cat in/a > 'b[1]'; touch empty b1; head -c 17000000 /dev/zero > large", "run_timeout": 60,
		"files": object{"./in/a": encoded("\xff")}, "fetch_files": []string{"in/a", "./b[1]", "empty", "large", "absent", "/etc/passwd", "../x"},
	})
	files := reply["files"].(object)
	require.True(t, files["large"] == encoded(strings.Repeat("\x00", 17_000_000)), "the large file is not whole")
	delete(files, "large")
	require.Equal(t, object{"in/a": "/w==", "./b[1]": "/w==", "empty": ""}, files)
}

func TestRunCodeSaysWhenItLeavesOutAFileAndNeverGivesAnOldOne(t *testing.T) {
	t.Parallel()
	u := newTenant(t)
	for _, size := range []string{"65M", "1G"} { // More than a reply holds, and more than is kept.
		_, reply := u.runCode("", object{"language": "bash", "code": "truncate -s " + size + " a", "files": object{"a": encoded("old")}, "fetch_files": []string{"a"}})
		require.Subset(t, reply, object{"status": "Success", "files": object{}})
		require.Contains(t, reply["message"], "left out")
	}
}

func TestRunCodeRefusesWhatNoRetryWouldMend(t *testing.T) {
	t.Parallel()
	u := newTenant(t)
	for _, request := range []object{
		{"language": "python"}, {"language": "cobol", "code": ""}, {"language": "python", "code": "", "files": object{"a": "*"}},
		{"language": "python", "code": "", "run_timeout": 0}, {"language": "python", "code": "", "memory_limit_MB": 1 << 30},
	} {
		code, reply := u.runCode("", request)
		assert.Equal(t, http.StatusUnprocessableEntity, code, reply)
	}
	code, _ := u.withKey("wrong").runCode("", object{})
	require.Equal(t, http.StatusUnauthorized, code)
	u.key = ""
	_, pong := u.http(http.MethodGet, "/v1/ping", "")
	require.JSONEq(t, `"pong"`, pong)
}

func (u user) withQuota(quota *sandqv1.Quota) user {
	caller, err := u.API().GetCaller(u.t.Context(), &sandqv1.GetCallerRequest{})
	require.NoError(u.t, err)
	_, err = newUser(u.t, shared).API().UpdateTenant(u.t.Context(), &sandqv1.UpdateTenantRequest{Name: caller.Tenant.Name, Quota: quota})
	require.NoError(u.t, err)
	return u
}

func TestRunCodeWaitsOutAFullQueueAndARequestRate(t *testing.T) {
	t.Parallel()
	u := newTenant(t).withQuota(&sandqv1.Quota{QueuedJobs: 16, RequestsPerSecond: 32})
	var callers sync.WaitGroup
	for i := range 64 {
		callers.Go(func() {
			code, reply := u.runCode("", object{"language": "python", "code": "print(input())", "stdin": fmt.Sprint(i)})
			assert.Equal(t, http.StatusOK, code, reply)
			assert.Subset(t, reply["run_result"], object{"stdout": fmt.Sprintln(i)})
		})
	}
	callers.Wait()
}

func TestRunCodeShedsWith504AndCancelsWhatItShed(t *testing.T) {
	t.Parallel()
	u := newTenant(t)
	code, reply := u.runCode("?wait_seconds=1", object{"language": "bash", "code": "sleep 1000", "run_timeout": 200, "memory_limit_MB": 64})
	require.Equal(t, http.StatusGatewayTimeout, code, reply)
	require.Eventually(t, func() bool { return fmt.Sprint(states(u.executions(nil))) == "[CANCELLED]" }, patience, 20*time.Millisecond)
}
