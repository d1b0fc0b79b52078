package client_test

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"pgregory.net/rapid"

	"github.com/sandq-dev/sandq/client"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

func TestARetryKeepsItsRequestIDAndASecondRunGetsAnother(t *testing.T) {
	t.Parallel()
	g := &flakyGateway{faults: []bool{true, true}}
	c, job := serve(t, g, client.Config{}), &sandqv1.Job{}
	for range 2 {
		_, err := c.Run(t.Context(), job)
		require.NoError(t, err)
	}
	first := g.requests[0]
	require.NotEmpty(t, first)
	require.Equal(t, []string{first, first, first}, g.requests[:3])
	require.NotEqual(t, first, g.requests[3])
}

func TestAnOutageIsNotWaitedOutForEver(t *testing.T) {
	t.Parallel()
	c := serve(t, &flakyGateway{faults: slices.Repeat([]bool{true}, 100)}, client.Config{RetryFor: time.Millisecond})
	_, err := c.Run(t.Context(), &sandqv1.Job{})
	require.ErrorContains(t, err, "has been unavailable")
	require.Equal(t, codes.Unavailable, status.Code(err))
}

func TestAnAddressThatNeverAnsweredIsNotRetried(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = conn.Close()
		}
	}()
	c, err := client.New(client.Config{Address: listener.Addr().String(), APIKey: "key", RetryFor: time.Hour})
	require.NoError(t, err)
	defer c.Close()
	_, err = c.Get(t.Context(), "id")
	require.ErrorContains(t, err, "no gateway answers at "+listener.Addr().String())
	require.ErrorContains(t, c.Download(t.Context(), "id", io.Discard), "no gateway answers")
}

func TestAURLIsNotTakenForAnAddress(t *testing.T) {
	t.Parallel()
	for _, address := range []string{"http://127.0.0.1:1", "http://localhost", "localhost", ""} {
		_, err := client.New(client.Config{Address: address, APIKey: "key"})
		require.ErrorContains(t, err, "HOST:PORT", address)
	}
}

func TestOutagesNeitherLoseNorRepeatNorReorderABatchsJobs(t *testing.T) {
	t.Parallel()
	for seed := range 20 {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			t.Parallel()
			faults := rapid.SliceOfN(rapid.Bool(), 6, 6)
			var want []string
			var jobs []*sandqv1.Job
			for i, size := range rapid.SliceOfN(rapid.SampledFrom([]int{0, 0, 0, 100, 700_000}), 0, 30).Example(seed) {
				want = append(want, strconv.Itoa(i))
				jobs = append(jobs, &sandqv1.Job{Code: want[i], StdinBytes: make([]byte, size)})
			}
			stored := rapid.IntRange(0, len(jobs)).Example(seed)
			g := &flakyGateway{faults: faults.Example(seed), jobs: slices.Clone(want[:stored])}
			c := serve(t, g, client.Config{})
			require.NoError(t, c.AddJobs(t.Context(), &sandqv1.Batch{Size: int32(stored / 2)}, client.Jobs(jobs...)))
			require.True(t, g.closed)

			g.faults = faults.Example(seed + 100)
			var got []string
			for execution, err := range c.Results(t.Context(), "id", sandqv1.Order_BY_POSITION) {
				require.NoError(t, err)
				got = append(got, execution.Result.Stdout)
			}
			require.Equal(t, want, got)
		})
	}
}

func TestAJobTooLargeToSendKeepsItsPosition(t *testing.T) {
	t.Parallel()
	g := &flakyGateway{}
	jobs := client.Jobs(&sandqv1.Job{Code: "a"}, &sandqv1.Job{StdinBytes: make([]byte, sandqv1.MaxRequestBytes)}, &sandqv1.Job{Code: "b"})
	require.NoError(t, serve(t, g, client.Config{}).AddJobs(t.Context(), &sandqv1.Batch{}, jobs))
	require.Equal(t, []string{"a", "oversize", "b"}, g.jobs)
}

func TestAFailingSourceLeavesTheBatchOpen(t *testing.T) {
	t.Parallel()
	g, broken := &flakyGateway{}, errors.New("broken")
	err := serve(t, g, client.Config{}).AddJobs(t.Context(), &sandqv1.Batch{}, func(yield func(*sandqv1.Job, error) bool) {
		yield(nil, broken)
	})
	require.ErrorIs(t, err, broken)
	require.False(t, g.closed)
}

func TestOutagesDoNotDamageAFile(t *testing.T) {
	t.Parallel()
	content := make([]byte, 1<<20)
	rand.Read(content)
	g := &flakyGateway{faults: []bool{false, true}}
	c := serve(t, g, client.Config{})
	_, err := c.Upload(t.Context(), bytes.NewReader(content))
	require.NoError(t, err)

	g.faults = []bool{false, false, true, false, true}
	var got bytes.Buffer
	require.NoError(t, c.Download(t.Context(), "id", &got))
	require.True(t, bytes.Equal(content, got.Bytes()))
}

func TestAFileThatCannotBeReadIsNotStoredInPart(t *testing.T) {
	t.Parallel()
	g := &flakyGateway{}
	content := io.MultiReader(strings.NewReader("start"), iotest.ErrReader(io.ErrUnexpectedEOF))
	_, err := serve(t, g, client.Config{}).Upload(t.Context(), content)
	require.ErrorIs(t, err, io.ErrUnexpectedEOF)
	g.mu.Lock()
	defer g.mu.Unlock()
	require.Empty(t, g.file)
}
