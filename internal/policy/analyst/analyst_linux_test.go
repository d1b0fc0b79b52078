package analyst

import (
	"context"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sandq-dev/sandq/internal/policy/facts"
)

// esbuild tries each of these both ways, so its time doubles with each.
var endless = strings.Repeat("a ? (b) : c => ", 60) + "1"

func requireWorking(t *testing.T) {
	reply, err := Analyse(t.Context(), t.Name(), &Request{Language: "bash", Source: "ls", Budget: time.Minute})
	require.NoError(t, err)
	require.Equal(t, []facts.Use{{Kind: facts.Command, Name: "ls", Line: 1}}, reply.Uses)
}

func TestNoSourceOutlastsItsBudgetOrTakesTheCallerDown(t *testing.T) {
	t.Parallel()
	for name, request := range map[string]*Request{
		"a stack in Go":  {Language: "typescript", Source: strings.Repeat("[", 1<<20), Budget: time.Minute},
		"time in a walk": {Language: "bash", Source: strings.Repeat("xargs ", 170_000), Budget: 50 * time.Millisecond},
		"time in Go":     {Language: "typescript", Source: endless, Budget: 50 * time.Millisecond},
		"time in C":      {Language: "python", Source: strings.Repeat("(def [: f'{", 90_000), Budget: 50 * time.Millisecond},
	} {
		reply, err := Analyse(t.Context(), t.Name(), request)
		require.NoError(t, err, name)
		assert.Equal(t, TooComplex, reply.Fault, name)
		requireWorking(t)
	}
}

func TestAnAnalystThatIsKilledIsNotBlamedOnTheSource(t *testing.T) {
	t.Parallel()
	request := &Request{Language: "bash", Source: "ls", Budget: time.Minute}
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGQUIT} {
		analyst, err := start()
		require.NoError(t, err)
		_, alive, err := analyst.ask(t.Context(), request)
		require.True(t, alive, err)
		require.NoError(t, analyst.command.Process.Signal(signal))
		_, alive, err = analyst.ask(t.Context(), &Request{Language: "typescript", Source: endless, Budget: time.Hour})
		assert.False(t, alive)
		assert.ErrorIs(t, err, ErrUnavailable, signal)
	}
}

func TestAnAnalystEndsAtItsMemoryLimit(t *testing.T) {
	t.Parallel()
	const name, value = "a%d = a + '%[1]d'\n", 16_000
	var source strings.Builder
	source.WriteString("a = '" + strings.Repeat("a", value) + "'\n")
	// The strings come to half as much again as the limit, and none of them is reported.
	for i := range 3 * maxMemory / 2 / value {
		fmt.Fprintf(&source, name, i)
	}
	reply, err := Analyse(t.Context(), t.Name(), &Request{Language: "python", Source: source.String(), Budget: time.Hour})
	require.NoError(t, err)
	assert.Equal(t, TooComplex, reply.Fault)
}

func TestASmallSourceCannotMakeAHugeReport(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("a", 100_000)
	repeated := analyse(&Request{Language: "python", Source: "a = '" + long + "'\n" + strings.Repeat("exec(a)\n", 200)})
	assert.Len(t, repeated.Runs, 1)

	// Each alias repeats the name.
	source := []byte(long + " = os.a0")
	for i := range 100 {
		source = fmt.Append(source, " or os.b", i)
	}
	assert.Equal(t, facts.Report{Fault: TooComplex}, analyse(&Request{Language: "python", Source: string(source)}))
}

func TestATenantsSlowSourcesNeitherHoldUpAnothersNorOutliveTheCall(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	p := thePool()
	ended := make(chan error)
	for range cap(p.turns) {
		go func() {
			_, err := Analyse(ctx, "slow", &Request{Language: "typescript", Source: endless, Budget: time.Hour})
			ended <- err
		}()
	}
	require.Eventually(t, func() bool { return len(p.turns) == cap(p.turns)/2 }, time.Minute, time.Millisecond)
	requireWorking(t)
	cancel()
	for range cap(p.turns) {
		assert.ErrorIs(t, <-ended, context.Canceled)
	}
	assert.Empty(t, p.shares)
}
