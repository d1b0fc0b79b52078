package runner_test

import (
	"context"
	"crypto/rand"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/worker/runner"
)

// A session is one that a test has open.
type session struct {
	tb      testing.TB
	hosting *runner.Attempt
	close   context.CancelFunc
	// outcome waits for its end.
	outcome func() *fleetv1.Outcome
}

func idle(d time.Duration) option {
	return func(s *fleetv1.Spec) { s.Hosting = &fleetv1.Hosting{Idle: durationpb.New(d)} }
}

func hosting(options ...option) *runner.Attempt {
	a := attempt("tenant", python("", append([]option{idle(time.Hour), limits(&sandqv1.Limits{WallSeconds: 3600})}, options...)...))
	a.ID = rand.Text()
	return a
}

func open(tb testing.TB, options ...option) *session {
	tb.Helper()
	return host(tb, hosting(options...))
}

func host(tb testing.TB, a *runner.Attempt) *session {
	tb.Helper()
	ctx, cancel := context.WithCancel(tb.Context())
	var outcome *fleetv1.Outcome
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		var err error
		outcome, err = shared.Run(ctx, a)
		assert.NoError(tb, err)
	}()
	tb.Cleanup(func() { <-ended })
	return &session{tb: tb, hosting: a, close: cancel, outcome: func() *fleetv1.Outcome { <-ended; return outcome }}
}

// An answer is a call's outcome, opened.
type answer struct {
	*fleetv1.Outcome
	shown          *fleetv1.Shown
	stdout, stderr string
}

func answerOf(tb testing.TB, outcome *fleetv1.Outcome) answer {
	tb.Helper()
	a := answer{Outcome: outcome, shown: &fleetv1.Shown{}, stdout: text(outcome.GetStdout()), stderr: text(outcome.GetStderr())}
	require.NoError(tb, proto.Unmarshal([]byte(text(outcome.GetShown())), a.shown))
	return a
}

func (s *session) attempt(call *fleetv1.Spec) *runner.Attempt {
	call.SessionId, call.Limits.MemoryMb = []byte(s.hosting.ID), s.hosting.Spec.GetLimits().GetMemoryMb()
	a := attempt("tenant", call)
	a.ID = rand.Text()
	return a
}

func (s *session) call(call *fleetv1.Spec) answer {
	s.tb.Helper()
	outcome, err := shared.Run(s.tb.Context(), s.attempt(call))
	require.NoError(s.tb, err)
	return answerOf(s.tb, outcome)
}

// ok runs a call that has to succeed.
func (s *session) ok(call *fleetv1.Spec) answer {
	s.tb.Helper()
	a := s.call(call)
	require.Equal(s.tb, sandqv1.State_SUCCEEDED, a.GetState(), "%s\n%s%s", a.GetMessage(), a.stderr, a.shown.GetError().GetTraceback())
	return a
}

func (s *session) value(code string, options ...option) string {
	s.tb.Helper()
	return s.ok(python(code, options...)).shown.GetValue()
}

func TestASessionKeepsWhatANotebookDoes(t *testing.T) {
	t.Parallel()
	// Each step is a call and its value.
	steps := [][2]string{
		{"x = 20", ""},
		{"x += 1\nx * 2", "42"},
		{"_", "42"},
		{"'é', x ; # Quietly.", ""},
		{"x # Aloud;", "21"},
		{"", ""},
		{"\ufeffy = '''a\r\nb'''\r\ny\r\n", `'a\nb'`},
		{"__name__, [n for n in dir() if not n.startswith('_')]", "('__main__', ['x', 'y'])"},
		{"from __future__ import annotations", ""},
		{"def f(a: Missing): return a * x\nf.__annotations__", "{'a': 'Missing'}"},
		{"import inspect; inspect.getsource(f)", `'def f(a: Missing): return a * x\n'`},
		{"import pickle\nclass P: n = 3\npickle.loads(pickle.dumps(P())).n", "3"},
		{"import multiprocessing\nwith multiprocessing.Pool(2) as pool: r = pool.map(f, [1, 2])\nr", "[21, 42]"},
		{"import asyncio\ntask = asyncio.ensure_future(asyncio.sleep(0, 7))\nawait asyncio.sleep(0)", ""},
		{"await task", "7"},
		{"asyncio.run(asyncio.sleep(0, 8))", "8"},
		{"z = await asyncio.sleep(0, 9)\nz", "9"},
		{"try: import fresh\nexcept ImportError: open('fresh.py', 'w').write('n = 1')", ""},
		{"import fresh; fresh.n", "1"},
		{"import importlib; open('fresh.py', 'w').write('n = 2'); importlib.reload(fresh).n", "2"},
		{"import threading, queue\nq = queue.Queue(); t = threading.Thread(target=lambda: q.put(q.get() + 1)); t.start()", ""},
		{"q.put(1); t.join(); q.get()", "2"},
		{"import subprocess\ncat = subprocess.Popen(['cat'], stdin=-1, stdout=-1)", ""},
		{"cat.communicate(b'still here')[0]", "b'still here'"},
		{"import os\nif child := os.fork(): os.waitpid(child, 0)\nchild > 0 or None", "True"},
		{"import sys; sys.exit()", ""},
		{"exit(0)", ""},
		{"os.closerange(3, 256); sys.stdout = None; x", "21"},
		{"'\\udc80', type('T', (), {'__repr__': lambda _: '\\udc80'})()", `('\udc80', ?)`},
	}
	warmAndCold(t, func(t *testing.T, start option) {
		s := open(t, start)
		for _, step := range steps {
			assert.Equal(t, step[1], s.value(step[0]), step[0])
		}
	})
}

func BenchmarkSession(b *testing.B) {
	s := open(b)
	s.value("1")
	b.Run("call", func(b *testing.B) {
		for b.Loop() {
			s.value("1")
		}
	})
	b.Run("bash", func(b *testing.B) {
		for b.Loop() {
			s.ok(bash("echo 1"))
		}
	})
	for name, start := range map[string]option{"open and call": args(), "open cold and call": cold} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				s := open(b, start)
				s.value("1")
				s.close()
			}
		})
	}
}
