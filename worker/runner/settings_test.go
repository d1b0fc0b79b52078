package runner_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sandq-dev/sandq/internal/language"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/worker/runner"
	"github.com/sandq-dev/sandq/worker/runtimes"
	"github.com/sandq-dev/sandq/worker/runtimes/image/imagetest"
)

// A custom is a runner with an operator's settings, and with none of the usual runtimes that they
// do not name.
type custom struct {
	*runner.Runner
	t *testing.T
}

func newCustom(t *testing.T, cache, settings string, changes ...func(*runner.Config)) custom {
	t.Helper()
	settings = "runtimes:" + settings + "\n"
	for _, name := range language.Names() {
		if !strings.Contains(settings, "\n  "+name+":") {
			settings += "  " + name + ": {disabled: true}\n"
		}
	}
	own := config
	own.Runtimes, own.Cache = filepath.Join(t.TempDir(), "runtimes.yaml"), runtimes.Cache(cache)
	write(t, own.Runtimes, settings)
	for _, change := range changes {
		change(&own)
	}
	r, err := runner.New(own)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, r.Close()) })
	return custom{r, t}
}

func write(t *testing.T, path, text string) {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, []byte(text), 0o644))
}

func (c custom) run(tenant string, s *fleetv1.Spec) *fleetv1.Outcome {
	outcome, err := c.Run(c.t.Context(), attempt(tenant, s))
	assert.NoError(c.t, err)
	return outcome
}

func (c custom) offered(name string) *sandqv1.Runtime {
	i := slices.IndexFunc(c.Runtimes(), func(r *sandqv1.Runtime) bool { return r.GetName() == name })
	require.GreaterOrEqual(c.t, i, 0, "%s: %v", name, c.Missing())
	return c.Runtimes()[i]
}

func TestVirtualenvInAPrivateFolderHasItsOwnPackagesAndProfiles(t *testing.T) {
	t.Parallel()
	private := t.TempDir()
	require.NoError(t, os.Chmod(private, 0o700))
	venv := filepath.Join(private, "venv")
	require.NoError(t, exec.Command("/usr/bin/python3", "-m", "venv", "--without-pip", venv).Run())
	sites, err := filepath.Glob(venv + "/lib/python3*/site-packages")
	require.NoError(t, err)
	write(t, sites[0]+"/heavy.py", "import os\nloaded_by = os.getpid()")
	write(t, sites[0]+"/heavy-1.0.dist-info/METADATA", "Name: heavy\nVersion: 1.0\n\nName: not this\n")
	write(t, private+"/beside", "secret")
	settings := fmt.Sprintf(`
  python:
  ml: {language: py, prefix: %s, profiles: {big: [heavy, absent]}, env: {THREADS: $CPUS}}`, venv)
	r := newCustom(t, t.TempDir(), settings)
	require.Len(t, r.offered("ml").GetPackages(), 1)
	assert.Equal(t, "heavy 1.0", r.offered("ml").GetPackages()[0].GetName()+" "+r.offered("ml").GetPackages()[0].GetVersion())

	code := fmt.Sprintf(`import heavy, os, sys
print(heavy.loaded_by == os.getpid(), sys.prefix == %q, os.listdir(%q), os.environ["THREADS"], os.access(heavy.__file__, os.W_OK))
for change in lambda: os.chmod(sys.prefix + "/..", 0), lambda: os.rename(sys.prefix, sys.prefix + "2"):
    try: change(); print("changed")
    except OSError: pass`, venv, private)
	outcome := r.run("a", spec("ml", code))
	assert.Equal(t, ending{Stdout: "False True ['venv'] 1 False\n"}, endingOf(outcome))
	assert.Equal(t, "big", outcome.GetWarmProfile())
	outcome = r.run("a", spec("ml", code, limits(&sandqv1.Limits{Cpus: 2})))
	assert.Equal(t, ending{Stdout: "True True ['venv'] 2 False\n"}, endingOf(outcome))
	assert.Contains(t, text(r.run("a", python(code)).GetStderr()), "No module named 'heavy'")

	write(t, sites[0]+"/heavy-1.0.dist-info/METADATA", "Name: heavy\nVersion: 1.1\n")
	upgraded := newCustom(t, t.TempDir(), settings)
	assert.NotEqual(t, r.offered("ml").GetDigest(), upgraded.offered("ml").GetDigest())
	assert.Equal(t, r.offered("python").GetDigest(), upgraded.offered("python").GetDigest())
}

func TestImageIsAllThatItsJobsSee(t *testing.T) {
	t.Parallel()
	outside := t.TempDir()
	require.NoError(t, os.Chmod(outside, 0o777))
	built := imagetest.Build(t, []string{"PATH=/bin", "FLAVOUR=image"}, imagetest.Programs(t, "/bin/sh"), imagetest.Layer{
		imagetest.Symlink("bin/bash", "sh"), imagetest.File("etc/motd", "of the image\n"), imagetest.File("etc/passwd", "replaced\n"), imagetest.File("tmp/left", ""),
		imagetest.Symlink("opt", "/.host"+outside), imagetest.Symlink("escape", "/.host/etc"),
	})
	reference := imagetest.Serve(t, built)
	tarball, digest := imagetest.Save(t, built)
	const shell = "language: posix, source: job.sh, probe: echo 1, run: [sh, $SOURCE]"
	r := newCustom(t, t.TempDir(), fmt.Sprintf(`
  pulled: {%s, image: {reference: %q}}
  saved: {%[1]s, image: {tarball: %[3]q, digest: %[4]q}}
  tampered: {%[1]s, image: {tarball: %[3]q, digest: "sha256:%064[5]d"}}
  plain: {language: bash, probe: echo 1, image: {reference: %[2]q}}
  python: {image: {reference: %[2]q}}`, shell, reference, tarball, digest, 0))

	assert.True(t, strings.HasSuffix(reference, "@"+r.offered("plain").GetDigest()))
	assert.NotEqual(t, r.offered("plain").GetDigest(), r.offered("pulled").GetDigest())
	assert.Error(t, r.Missing()["tampered"])
	assert.ErrorIs(t, r.Missing()["python"], runtimes.ErrNotInstalled)
	for _, name := range []string{"pulled", "saved"} {
		outcome := r.run("a", spec(name, `read motd </etc/motd; read user </etc/passwd
echo "$motd, $FLAVOUR, ${user%%:*}" /usr/bin/python* /escape/* /tmp/*
echo >/tmp/x && (echo >/etc/motd || echo >/bin/x || echo read-only) 2>/dev/null`))
		assert.Equal(t, ending{Stdout: "of the image, image, root /usr/bin/python* /escape/* /tmp/*\nread-only\n"}, endingOf(outcome))
	}
	written, err := os.ReadDir(outside)
	require.NoError(t, err)
	assert.Empty(t, written)
	assert.NoError(t, r.Probe("a"))
}

func TestSlowImageHoldsUpNeitherTheStartNorTheEnd(t *testing.T) {
	t.Parallel()
	serveAfter := func(open chan struct{}, env ...string) string {
		return imagetest.Serve(t, imagetest.Build(t, env, imagetest.Programs(t, "/bin/sh")), func(next http.Handler) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				select {
				case <-open:
					next.ServeHTTP(w, r)
				case <-r.Context().Done():
				}
			})
		})
	}
	open := make(chan struct{})
	r := newCustom(t, t.TempDir(), fmt.Sprintf(`
  bash:
  slow: {language: bash, probe: echo 1, run: [sh, $SOURCE], image: {reference: %q}}
  stuck: {language: bash, image: {reference: %q}}`, serveAfter(open), serveAfter(nil, "A=1")),
		func(c *runner.Config) { c.ImageWait = time.Nanosecond })
	require.Len(t, r.Runtimes(), 1)
	assert.Equal(t, "1\n", text(r.run("a", bash("echo 1")).GetStdout()))
	close(open)
	assert.Equal(t, "slow", (<-r.Late()).GetName())
	assert.Equal(t, "2\n", text(r.run("a", spec("slow", "echo 2")).GetStdout()))
}

func TestVirtualenvShowsNothingElseOfTheHomeThatItsPythonIsIn(t *testing.T) {
	t.Parallel()
	home, venv := t.TempDir(), filepath.Join(t.TempDir(), "venv")
	write(t, home+"/notes", "private")
	require.NoError(t, os.Mkdir(home+"/bin", 0o755))
	require.NoError(t, os.Symlink("/usr/bin/python3", home+"/bin/python3"))
	require.NoError(t, exec.Command(home+"/bin/python3", "-m", "venv", "--without-pip", venv).Run())
	write(t, venv+"/pyvenv.cfg", "home = "+home+"/bin\n")
	r := newCustom(t, t.TempDir(), "\n  python: {prefix: "+venv+"}")
	outcome := r.run("a", python(fmt.Sprintf("import os; print(os.listdir(%q))", home)))
	assert.Equal(t, ending{Stdout: "['bin']\n"}, endingOf(outcome))
}

func TestDigestFollowsTheCommandsAndEnvThatAnOperatorSets(t *testing.T) {
	t.Parallel()
	r := newCustom(t, t.TempDir(), `
  bash:
  same: {language: bash}
  env: {language: bash, env: {A: b}}
  env2: {language: bash, env: {A: c}}
  run: {language: bash, run: [bash, -e, $SOURCE]}
  compile: {language: bash, compile: bash -n $SOURCE}`)
	digests := map[string]bool{}
	for _, offered := range r.Runtimes() {
		digests[offered.GetDigest()] = true
	}
	assert.Len(t, digests, 5)
	assert.Equal(t, r.offered("bash").GetDigest(), r.offered("same").GetDigest())
}

func TestBrokenRuntimeIsLeftOutAlone(t *testing.T) {
	t.Parallel()
	r := newCustom(t, t.TempDir(), `
  bash:
  failing: {language: bash, probe: "echo no licence >&2; exit 3"}
  silent: {language: bash, probe: "true"}
  unmounted: {language: bash, mounts: [/no/such/folder]}
  rootless: {language: bash, root: /no/such/folder}
  misplaced: {language: bash, prefix: /usr/bin}
  absent: {language: bash, probe: [/no/such/program]}`)
	require.Len(t, r.Runtimes(), 1)
	for name, why := range map[string]string{
		"misplaced": "the folder above bin",
		"failing":   "exit status 3: no licence", "silent": "no version", "unmounted": "/no/such/folder", "rootless": "/no/such/folder", "absent": "/no/such/program",
	} {
		assert.ErrorContains(t, r.Missing()[name], why)
	}
	assert.Equal(t, "1\n", text(r.run("a", bash("echo 1")).GetStdout()))
}

// In this language the code is the compiler, and the program is what that prints.
const scripted = `
  scripted:
    source: build.sh
    probe: echo 1
    compile: . ./$SOURCE >$BUILD/main
    run: [sh, $BUILD/main]`

func compileLimits(l *sandqv1.Limits) option {
	return func(s *fleetv1.Spec) { s.Compile = &fleetv1.Compile{Limits: l} }
}

const unique = "echo echo $(cat /proc/sys/kernel/random/uuid)"

func TestBuildIsSharedOnlyByLikeRequestsOfOneTenant(t *testing.T) {
	t.Parallel()
	r := newCustom(t, t.TempDir(), scripted)
	const code = unique + "; echo 'echo echo poisoned >.build/main; exit'"
	outcomes := make([]*fleetv1.Outcome, 8)
	var running sync.WaitGroup
	for i := range outcomes {
		running.Go(func() { outcomes[i] = r.run("a", spec("scripted", code, file("f", "1"))) })
	}
	running.Wait()
	outcomes = append(outcomes, r.run("a", spec("scripted", code, file("f", "1"), stdin("other"), env("A=1"), args("x"), outputs("**"))))
	first, compiles := text(outcomes[0].GetStdout()), 0
	require.Len(t, first, 37)
	for _, outcome := range outcomes {
		assert.Equal(t, first, text(outcome.GetStdout()))
		if !outcome.GetCompilation().GetCached() {
			compiles++
		}
	}
	assert.Equal(t, 1, compiles)

	for name, outcome := range map[string]*fleetv1.Outcome{
		"tenant": r.run("b", spec("scripted", code, file("f", "1"))),
		"code":   r.run("a", spec("scripted", code+" ", file("f", "1"))),
		"file":   r.run("a", spec("scripted", code, file("f", "2"))),
		"path":   r.run("a", spec("scripted", code, file("g", "1"))),
		"flags":  r.run("a", spec("scripted", code, file("f", "1"), flags(""))),
	} {
		assert.Equal(t, sandqv1.State_SUCCEEDED, outcome.GetState(), name)
		assert.NotEqual(t, first, text(outcome.GetStdout()), name)
	}
}

func TestCompilerIsHeldToItsOwnLimits(t *testing.T) {
	t.Parallel()
	r := newCustom(t, t.TempDir(), scripted)
	const hungry = "head -c 40000000 /dev/zero >/tmp/x"
	for message, s := range map[string]*fleetv1.Spec{
		"the compiler ran out of time (compile.limits.wall_seconds is 0.05)": spec("scripted", "sleep 1000", compileLimits(&sandqv1.Limits{WallSeconds: 0.05})),
		"the compiler ran out of memory (compile.limits.memory_mb is 16)":    spec("scripted", hungry, compileLimits(&sandqv1.Limits{MemoryMb: 16})),
		"what was built is too large":                                        spec("scripted", "truncate -s 1T .build/holes"),
		"the code did not compile":                                           spec("scripted", "head -c 3000000 /dev/zero >&2; exit 1"),
	} {
		outcome := r.run("a", s)
		assert.Equal(t, sandqv1.State_COMPILE_FAILED, outcome.GetState(), message)
		assert.Contains(t, outcome.GetMessage(), message)
		assert.LessOrEqual(t, len(outcome.GetCompilation().GetOutput()), 128<<10)
	}
	outcome := r.run("a", spec("scripted", hungry+`; echo "echo [$A$(cat)]"`, memory(16), env("A=1"), stdin("x")))
	assert.Equal(t, ending{Stdout: "[]\n"}, endingOf(outcome), "the compiler has nothing of the run's")
	assert.Equal(t, sandqv1.State_SUCCEEDED, r.run("a", spec("scripted", hungry)).GetState(), "another's limits do not count")
	assert.Equal(t, sandqv1.State_REJECTED, r.run("a", spec("scripted", "", file(".build", ""))).GetState())

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	outcome, err := r.Run(ctx, attempt("a", spec("scripted", "sleep 1000")))
	require.NoError(t, err)
	assert.Equal(t, sandqv1.State_CANCELLED, outcome.GetState())
}

func TestStepIsRunOnceForWorkersThatShareACacheAndNoJobCanChangeIt(t *testing.T) {
	t.Parallel()
	cache := t.TempDir()
	settings := scripted + `
    prepare:
      - {name: first, wait: true, run: "` + unique + ` >$BUILD/part; ls >>$BUILD/seen"}
      - {name: failing, wait: true, run: "touch $BUILD/half; exit 1"}
      - {name: unasked, wait: true, when: "never said", run: "touch $BUILD/part"}
      - {name: slow, when: slow/part, run: "sleep 0.3; echo echo helped >$BUILD/part"}`
	workers := []custom{newCustom(t, cache, settings), newCustom(t, cache, settings)}
	const code = `cd /opt/sandq/prepared; echo changed >first/part; cat first/part; echo echo * $(cat first/seen)`
	var said [2]string
	var running sync.WaitGroup
	for i, r := range workers {
		running.Go(func() { said[i] = text(r.run("a", spec("scripted", code, file("mine", ""))).GetStdout()) })
	}
	running.Wait()
	assert.Regexp(t, `^[0-9a-f-]{36}\nfirst\n$`, said[0])
	assert.Equal(t, said[0], said[1])

	// Without the step's help this is far past its limit.
	needy := spec("scripted", "cat /opt/sandq/prepared/slow/part || head -c 99000000 /dev/zero >/tmp/x", compileLimits(&sandqv1.Limits{MemoryMb: 16}))
	assert.Equal(t, ending{Stdout: "helped\n"}, endingOf(workers[0].run("a", needy)))
}
