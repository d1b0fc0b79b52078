package policy_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sandq-dev/sandq/internal/policy"
)

func TestCodeCannotHideAmongTheInputFiles(t *testing.T) {
	t.Parallel()
	const deletes = "import os\nos.remove('a')"
	p := strict(t)
	for _, c := range []struct {
		want string
		job  *policy.Job
	}{
		{"delete_files lib/a.py:2", job("python", "import lib.a", "lib/a.py", deletes)},
		{"delete_files tool:3", job("bash", "", "tool", "#!/usr/bin/env -S python3 -u\n"+deletes)},
		{"delete_files a.txt:2", job("bash", "cd d; python3 a.txt", "a.txt", deletes)},
		{"delete_files a.txt:2", job("bash", "python3 < a.txt", "a.txt", deletes)},
		{"delete_files a.txt:1", job("bash", "bash a.txt; cat > a.txt <<< ls", "a.txt", "rm a")},
		{"delete_files b.txt:1", job("bash", ". a.txt", "a.txt", "source a.txt; ./b.txt", "b.txt", "rm a")},
		{"delete_files a.txt:1", job("javascript", "require('./a.txt')", "a.txt", "require('fs').rm('a')")},
		{"delete_files a.js:1", job("bash", "bash a.js", "a.js", "rm /a/g")},
		{"delete_files 1", job("python", "from .a import os; os.remove('a')")},
		{"unanalysable a.c:0", job("python", "", "a.c", "int a;")},
		{"unanalysable a.pyc:0", job("python", "import a", "a.pyc", "\xa7\r\r\n")},
		{"unanalysable a:0", job("bash", "./a", "a", "\x7fELF")},
		{"unanalysable a:0", job("bash", "", "a", "#!/usr/bin/perl\n")},
		{"", job("python", "open('a.txt')", "a.txt", deletes, "README", "rm a", "__init__.py", "")},
		{"", job("typescript", "import './a.js'; import './b'; import './c.json'", "a.ts", "let a: 1", "b/index.js", "", "c.json", "{}")},
		{"", job("bash", "[ $1 ] || bash main.sh again")},
	} {
		assert.Equal(t, c.want, places(check(t, p, c.job)), c.job.Code)
	}
}

func TestAFileIsReadOnlyIfARuleNeedsIt(t *testing.T) {
	t.Parallel()
	broken := errors.New("the store is away")
	reading := func(path string) *policy.Job {
		j := job("python", "1")
		j.Files = []policy.File{{Path: path, Read: func(int) ([]byte, error) { return nil, broken }}}
		return j
	}
	assert.Empty(t, check(t, strict(t), reading("a.csv")).Findings)
	assert.Empty(t, check(t, parse(t, "rules: [{allowed_languages: python}]"), reading("a.py")).Findings)
	_, err := strict(t).Check(t.Context(), reading("a.py"))
	assert.ErrorIs(t, err, broken)
}

func TestTestCodeAndACheckerAreChecked(t *testing.T) {
	t.Parallel()
	j := job("python", "import os as o\r\ndef eval(a): pass\r")
	j.TestCode = "eval(1)\no.remove('a')"
	j.Checker = &policy.Program{Language: "bash", Code: "\n\nrm a"}
	assert.Equal(t, "delete_files checker:3, delete_files test_code:2", places(check(t, strict(t), j)))
}

func TestASessionRemembersWhatItsNamesStandFor(t *testing.T) {
	t.Parallel()
	p := strict(t)
	var aliases []byte
	call := func(language, code string) string {
		j := job(language, code)
		j.Session, j.Aliases = true, aliases
		verdict := check(t, p, j)
		aliases = verdict.Aliases
		return places(verdict)
	}
	require.Empty(t, call("python", "a = 1"))
	assert.Empty(t, aliases)
	require.Empty(t, call("python", "import os as o\nfrom shutil import *\ndef f():\n  global s\n  import subprocess as s"))
	require.Empty(t, call("bash", "o=1"))
	require.Empty(t, call("python", "p = o; 1 / 0; o = []"))
	before := string(aliases)
	assert.Equal(t, "delete_files 1", call("python", "o.remove('a')"))
	assert.Equal(t, "delete_files 1", call("python", "p.remove('a')"))
	assert.Equal(t, "delete_files 1", call("python", "rmtree('a')"))
	assert.Equal(t, "start_processes 1", call("python", "s.run('ls')"))
	assert.Empty(t, call("python", "o = [1]; o.remove(1)"))
	assert.Equal(t, before, string(aliases))

	var many strings.Builder
	for i := range 3000 {
		fmt.Fprintf(&many, "import os as o%d\n", i)
	}
	assert.Equal(t, "unanalysable 0", call("python", many.String()))
	assert.Equal(t, before, string(aliases))
}
