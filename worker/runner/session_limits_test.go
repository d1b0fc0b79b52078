package runner_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/worker/runner"
)

var briefly = limits(&sandqv1.Limits{WallSeconds: 0.3})

// others counts the session's live processes beside its interpreter.
const others = `import os
sum(p.isdigit() and ') Z' not in open(f'/proc/{p}/stat').read() for p in os.listdir('/proc')) - 1`

func TestACallPastALimitIsInterruptedAndTheStateSurvives(t *testing.T) {
	t.Parallel()
	s := open(t, cold, limits(&sandqv1.Limits{MemoryMb: 128}))
	s.value("import asyncio, os, subprocess, time\nkept, woken, elder = 7, asyncio.Event(), subprocess.Popen(['sleep', '999'])")
	little := limits(&sandqv1.Limits{OutputMb: 1})
	for name, c := range map[string]struct {
		call  *fleetv1.Spec
		limit sandqv1.Limit
	}{
		"a sleep":                 {python("time.sleep(999)", briefly), sandqv1.Limit_WALL_TIME},
		"a loop":                  {python("while True: pass", limits(&sandqv1.Limits{CpuSeconds: 0.1})), sandqv1.Limit_CPU_TIME},
		"an await":                {python("await woken.wait()\nkept = 0", briefly), sandqv1.Limit_WALL_TIME},
		"a repr":                  {python("type('T', (), {'__repr__': lambda _: time.sleep(999)})()", briefly), sandqv1.Limit_WALL_TIME},
		"os.system":               {python("os.system('sleep 999')", briefly), sandqv1.Limit_WALL_TIME},
		"one that catches it":     {python("try: time.sleep(999)\nexcept KeyboardInterrupt: time.sleep(999)", briefly), sandqv1.Limit_WALL_TIME},
		"a flood":                 {python("while True: print('x' * 9999)", little), sandqv1.Limit_OUTPUT},
		"a shell":                 {bash("setsid sleep 999 & sleep 999", briefly), sandqv1.Limit_WALL_TIME},
		"a shell that ignores it": {bash("trap '' INT; sleep 999", briefly), sandqv1.Limit_WALL_TIME},
		"a shell's flood":         {bash("yes", little), sandqv1.Limit_OUTPUT},
		"a shell's memory":        {bash("tail /dev/zero"), sandqv1.Limit_MEMORY},
	} {
		stopped := s.call(c.call)
		assert.Equal(t, c.limit, stopped.GetLimitHit(), name)
		require.Contains(t, stopped.GetMessage(), "the session goes on", name)
		assert.False(t, stopped.GetSessionEnded(), name)
		next := s.ok(python("kept, elder.poll()"))
		assert.Equal(t, "(7, None)", next.shown.GetValue(), name)
		assert.Empty(t, next.stdout+next.stderr, name)
	}
	assert.Equal(t, "7", s.value("woken.set(); await asyncio.sleep(0.01)\nkept"))
	assert.Equal(t, "1", s.value(others))
}

// A listener hears when a call has printed.
type listener struct {
	runner.Gateway
	heard func()
}

func (l listener) Append(context.Context, []*fleetv1.Printed) error {
	l.heard()
	return nil
}

// whenItPrints runs a call, and acts once its output has been passed on.
func (s *session) whenItPrints(ctx context.Context, code string, act func()) answer {
	a := s.attempt(python(code))
	a.Gateway = listener{a.Gateway, act}
	outcome, err := shared.Run(ctx, a)
	require.NoError(s.tb, err)
	return answerOf(s.tb, outcome)
}

func TestACancelledCallSaysWhereItWasAndKeepsWhatItDid(t *testing.T) {
	t.Parallel()
	s := open(t)
	ctx, cancel := context.WithCancel(t.Context())
	a := s.whenItPrints(ctx, "import time; x = 1; print('up')\ntime.sleep(999)", cancel)
	assert.Equal(t, sandqv1.State_CANCELLED, a.GetState())
	assert.Equal(t, "up\n", a.stdout)
	assert.Equal(t, "Traceback (most recent call last):\n  File \"<call 1>\", line 2, in <module>\n    time.sleep(999)\nKeyboardInterrupt\n", withoutCarets(a.shown.GetError()))
	assert.Equal(t, "1", s.value("x"))

	a = s.whenItPrints(t.Context(), "print('up'); time.sleep(999)", s.close)
	assert.Equal(t, sandqv1.State_CANCELLED, a.GetState())
	assert.True(t, a.GetSessionEnded())
	assert.Equal(t, sandqv1.State_CANCELLED, s.outcome().GetState())
}

func TestALostInterpreterIsNeverReplacedByAnEmptyOne(t *testing.T) {
	t.Parallel()
	const channel = "import os, time\nchannel = min(fd for fd in map(int, os.listdir('/proc/self/fd')) if fd > 99)\n"
	for name, c := range map[string]struct {
		call    *fleetv1.Spec
		session *sandqv1.Limits
		state   sandqv1.State
		why     string
	}{
		"an exit":           {python("import os; os._exit(0)"), nil, sandqv1.State_FAILED, "exited with status 0"},
		"a crash":           {python("import ctypes; ctypes.string_at(0)"), nil, sandqv1.State_FAILED, "signal 11"},
		"a shell's kill":    {bash("kill -9 $PPID; sleep 999"), nil, sandqv1.State_FAILED, "signal 9"},
		"memory":            {python("x = b'x' * 2**27"), &sandqv1.Limits{MemoryMb: 64}, sandqv1.State_MEMORY_EXCEEDED, "its limits.memory_mb is 64"},
		"deafness":          {python("import signal, time; signal.signal(2, signal.SIG_IGN); time.sleep(999)", limits(&sandqv1.Limits{WallSeconds: 2})), nil, sandqv1.State_TIMED_OUT, "did not stop"},
		"a closed channel":  {python(channel + "os.close(channel)"), nil, sandqv1.State_FAILED, "exited with status 1"},
		"a flooded channel": {python(channel + "while True: os.write(channel, b'x' * 999)"), nil, sandqv1.State_FAILED, "misused its channel"},
		"its life":          {python("import time; time.sleep(999)"), &sandqv1.Limits{WallSeconds: 2}, sandqv1.State_TIMED_OUT, "end of its life"},
		"its CPU time":      {python("while True: pass"), &sandqv1.Limits{CpuSeconds: 0.3}, sandqv1.State_TIMED_OUT, "all its processor time"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := open(t, limits(c.session))
			last := s.call(c.call)
			assert.Equal(t, c.state, last.GetState())
			late := s.call(python("1"))
			assert.Equal(t, sandqv1.State_REJECTED, late.GetState())
			for _, a := range []answer{last, late} {
				assert.True(t, a.GetSessionEnded())
				assert.Contains(t, a.GetMessage(), "the session ended: "+s.outcome().GetMessage()+"; its variables and files are gone")
			}
			assert.Contains(t, s.outcome().GetMessage(), c.why)
		})
	}
}

func TestASessionThatCannotStartSaysWhereToLook(t *testing.T) {
	t.Parallel()
	s := open(t, env("PYTHONHOME=/nowhere"))
	assert.Contains(t, s.call(python("1")).GetMessage(), "exited with status 1 as it started (the session's own execution")
	assert.Contains(t, text(s.outcome().GetStderr()), "/nowhere")
}

func TestAnIdleSessionCannotUseTheProcessor(t *testing.T) {
	t.Parallel()
	s := open(t, cold)
	// The thread notes the longest time for which it did not run.
	s.value(`import threading, time
gap, seen = 0, threading.Event()
def watch():
    global gap
    last = time.monotonic()
    while True:
        now = time.monotonic()
        gap, last = max(gap, now - last), now
        seen.set()
        time.sleep(0.001)
threading.Thread(target=watch).start()
seen.wait()`)
	time.Sleep(time.Second)
	assert.Equal(t, "True", s.value("for _ in range(2): seen.clear(); seen.wait()\ngap >= 1"))
}

func TestAnAlarmThatOutlastsItsCallHarmsNoOther(t *testing.T) {
	t.Parallel()
	s := open(t)
	for range 3 {
		s.call(python("import signal; signal.signal(signal.SIGALRM, lambda *_: 1 / 0); signal.setitimer(0, 0.3)"))
		time.Sleep(400 * time.Millisecond)
	}
	assert.Equal(t, "1", s.value("1"))
}

func TestACallThatOvertakesItsSessionWaitsAndOneWithoutIsTold(t *testing.T) {
	t.Parallel()
	early, never := &session{tb: t, hosting: hosting()}, &session{tb: t, hosting: hosting()}
	call := attemptInBackground(t, t.Context(), shared, early.attempt(python("print(1)")))
	host(t, early.hosting)
	assert.Equal(t, ending{Stdout: "1\n"}, endingOf(call.outcome()))
	assert.True(t, never.call(python("1")).GetSessionEnded())
}

func TestAnIdleSessionEndsUnlessItIsTouched(t *testing.T) {
	t.Parallel()
	s := open(t, idle(time.Second))
	s.value("x = 1")
	for range 30 {
		time.Sleep(50 * time.Millisecond)
		shared.Touch(s.hosting.ID)
	}
	assert.Equal(t, "1", s.value("x"))
	assert.Equal(t, sandqv1.State_SUCCEEDED, s.outcome().GetState())
	assert.Contains(t, s.call(python("x")).GetMessage(), "no call for 1 seconds")
}
