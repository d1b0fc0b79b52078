package analyst

import (
	"context"
	"strings"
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
	analyst, err := start()
	require.NoError(t, err)
	_, alive, err := analyst.ask(t.Context(), request)
	require.True(t, alive, err)
	analyst.kill()
	_, alive, err = analyst.ask(t.Context(), request)
	assert.False(t, alive)
	assert.ErrorContains(t, err, "killed")
}

func TestATenantsSlowSourcesNeitherHoldUpAnothersNorOutliveTheCall(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	p, slow := thePool(), "slow"
	for p.shareOf(slow) == p.shareOf(t.Name()) {
		slow += "er"
	}
	ended := make(chan error)
	for range cap(p.turns) {
		go func() {
			_, err := Analyse(ctx, slow, &Request{Language: "typescript", Source: endless, Budget: time.Hour})
			ended <- err
		}()
	}
	require.Eventually(t, func() bool { return len(p.turns) == cap(p.shareOf(slow)) }, time.Minute, time.Millisecond)
	requireWorking(t)
	cancel()
	for range cap(p.turns) {
		assert.ErrorIs(t, <-ended, context.Canceled)
	}
}
