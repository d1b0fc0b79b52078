//go:build linux

package operations

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sandq-dev/sandq/client"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// trusting gives the TLS settings of the operator's shell.
func (o *operator) trusting() *tls.Config {
	roots := x509.NewCertPool()
	require.True(o.t, roots.AppendCertsFromPEM([]byte(o.run("cat $SANDQ_TLS_CA"))))
	return &tls.Config{RootCAs: roots}
}

func (o *operator) connect() *client.Client {
	c, err := client.New(client.Config{Address: o.run("echo $SANDQ_ADDRESS"), APIKey: o.run("echo $SANDQ_API_KEY"), TLS: o.trusting(), RetryFor: patience})
	require.NoError(o.t, err)
	o.t.Cleanup(func() { _ = c.Close() })
	return c
}

// job gives the one at a position, and what it must print. Some are too large for a message, and so
// go through a gateway both ways.
func job(position int) (*sandqv1.Job, string) {
	input := fmt.Sprintln(position)
	if position%20 == 0 {
		input = strings.Repeat(input, 400_000/len(input))
	}
	code := "import sys, time\ntime.sleep(0.4)\nprint(sys.stdin.read(), sys.argv[1])"
	return &sandqv1.Job{Language: "python", Code: code, Stdin: input, Args: []string{fmt.Sprint(position * 7)}}, fmt.Sprintln(input, position*7)
}

// duringABatch calls disturb while one batch keeps the workers busy, and checks each result. The
// batch grows until each worker has finished jobs both before and after.
func (o *operator) duringABatch(c *client.Client, disturb func()) (ended []*sandqv1.Execution) {
	const ahead = 8
	var enough atomic.Bool
	var added int
	var ran [2]atomic.Int32
	room, done := make(chan struct{}, ahead), make(chan error, 1)
	jobs := func(yield func(*sandqv1.Job, error) bool) {
		for ; !enough.Load(); added++ {
			select {
			case room <- struct{}{}:
			case <-o.t.Context().Done():
				return
			}
			if next, _ := job(added); !yield(next, nil) {
				return
			}
		}
	}
	go func() {
		defer close(done)
		for execution, err := range c.RunBatch(o.t.Context(), jobs) {
			if err != nil {
				done <- err
				return
			}
			ended = append(ended, execution)
			if i, ok := map[string]int{"worker1": 0, "worker2": 1}[execution.Worker]; ok {
				ran[i].Add(1)
			}
			<-room
		}
	}()
	bothWork := func() {
		// More than were under way, so that some were assigned since.
		first, second := ran[0].Load()+ahead, ran[1].Load()+ahead
		require.Eventually(o.t, func() bool { return len(done) > 0 || ran[0].Load() > first && ran[1].Load() > second }, patience, 20*time.Millisecond)
	}
	bothWork()
	disturb()
	bothWork()
	enough.Store(true)
	select {
	case err := <-done:
		require.NoError(o.t, err)
	case <-time.After(patience):
		o.t.Fatal("the batch did not end")
	}
	require.Len(o.t, ended, added)
	o.requireResults(c, ended)
	o.t.Logf("the batch had %d jobs", added)
	return ended
}

func (o *operator) requireResults(c *client.Client, batch []*sandqv1.Execution) {
	for position, listed := range batch {
		execution, err := c.Wait(o.t.Context(), listed.Id)
		require.NoError(o.t, err)
		_, want := job(position)
		require.Equal(o.t, sandqv1.State_SUCCEEDED, execution.State, "job %d: %s", position, execution.GetResult().GetStderr())
		require.True(o.t, execution.Result.Stdout == want, "job %d printed %.100q", position, execution.Result.Stdout)
	}
}
