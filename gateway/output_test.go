//go:build linux

package gateway

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"pgregory.net/rapid"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

const (
	standardOutput = sandqv1.Stream_STDOUT
	standardError  = sandqv1.Stream_STDERR
)

func (a *running) tryPrint(stream sandqv1.Stream, offset int, data []byte) error {
	return errorOf(a.blobs.AppendOutput(a.token, &fleetv1.AppendOutputRequest{Pieces: []*fleetv1.Printed{{Stream: stream, Offset: int64(offset), Data: data}}}))
}

func (a *running) print(stream sandqv1.Stream, offset int, text string) {
	require.NoError(a.t, a.tryPrint(stream, offset, []byte(text)))
}

func (a *running) output(from *sandqv1.OutputOffset) []*sandqv1.OutputPiece {
	return must(receiveAll(a.api.StreamOutput(a.admin, &sandqv1.StreamOutputRequest{Id: a.id, Offset: from})))(a.t)
}

func pieceText(p *sandqv1.OutputPiece) string {
	return fmt.Sprintf("%d %v -%d %s", p.End.Attempt, p.Stream, p.DroppedBytes, p.Data)
}

func TestAFollowerGetsEachAttemptInOrderAndCanResumeAnywhere(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	first := r.start(python(""))
	first.print(standardOutput, 0, "one ")
	stream := must(r.startGateway().api.StreamOutput(r.admin, &sandqv1.StreamOutputRequest{Id: first.id, Follow: true}))(t)
	var got []*sandqv1.OutputPiece
	expect := func(want ...string) {
		for _, text := range want {
			got = append(got, must(stream.Recv())(t))
			require.Equal(t, text, pieceText(got[len(got)-1]))
		}
	}
	expect("1 STDOUT -0 one ")
	first.print(standardError, 0, "oh")
	first.print(standardOutput, 0, "one two")
	first.print(standardOutput, 10, "four")
	expect("1 STDERR -0 oh", "1 STDOUT -0 two", "1 STDOUT -3 four")

	second := first.retry()
	requireStatus(t, first.tryPrint(standardOutput, 14, []byte("late")), codes.PermissionDenied)
	requireStatus(t, second.tryPrint(0, 0, nil), codes.InvalidArgument)
	second.print(standardOutput, 0, "head")
	expect("2 STDOUT -0 head")
	second.end(&fleetv1.Outcome{State: sandqv1.State_SUCCEEDED, Stdout: inline("header" + "footer"), StdoutDroppedBytes: 100, Stderr: inline("last")})
	expect("2 STDOUT -0 er", "2 STDOUT -100 footer", "2 STDERR -0 last")
	require.Empty(t, must(receiveAll(stream, nil))(t))

	for i, piece := range got {
		rest := second.output(piece.End)
		require.Len(t, rest, len(got)-i-1)
		for j, again := range rest {
			requireSame(t, got[i+1+j], again)
		}
	}
	request := &sandqv1.StreamOutputRequest{Id: first.id}
	requireStatus(t, errorOf(receiveAll(r.api.StreamOutput(r.principal("bob", sandqv1.Role_SUBMITTER), request))), codes.NotFound)
}

func TestEveryByteThatIsOnRecordIsSentOnceAtItsPlace(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	const alphabet = "abcdefghijklmnopqrstuvwxyz"
	for seed := range 15 {
		spans := rapid.SliceOfN(rapid.SliceOfN(rapid.IntRange(0, len(alphabet)), 2, 2), 0, 6).Example(seed)
		half, from := rapid.IntRange(1, len(alphabet)/2).Example(seed), rapid.IntRange(0, 10).Example(seed+100)
		a, want, stored := r.start(python("")), bytes.Repeat([]byte("."), len(alphabet)), 0
		for _, span := range spans {
			start, stop := min(span[0], span[1]), max(span[0], span[1])
			if a.print(standardOutput, start, alphabet[start:stop]); start < stop && stored < stop {
				copy(want[max(start, stored):], alphabet[max(start, stored):stop])
				stored = stop
			}
		}
		head, tail := alphabet[:half], alphabet[len(alphabet)-half:]
		copy(want, head)
		copy(want[len(alphabet)-half:], tail)
		a.end(&fleetv1.Outcome{State: sandqv1.State_SUCCEEDED, Stdout: inline(head + tail), StdoutDroppedBytes: int64(len(alphabet) - 2*half)})
		var got []byte
		for _, p := range a.output(&sandqv1.OutputOffset{Attempt: 1, Stdout: int64(from)}) {
			got = append(append(got, bytes.Repeat([]byte("."), int(p.DroppedBytes))...), p.Data...)
			require.EqualValues(t, from+len(got), p.End.Stdout)
		}
		require.Equal(t, string(want[from:]), string(got), "seed %d", seed)
	}
}

func TestStoredOutputIsBoundedWithinAnAttemptAndOverMany(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	const limit, step, steps, attempts = 1 << 20, 300_000, 6, 6
	noise := make([]byte, step)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	a := r.start(&sandqv1.Job{Language: "python", Limits: &sandqv1.Limits{WallSeconds: 301, OutputMb: 1}})
	stored := func() (n int) {
		require.NoError(t, r.sql.QueryRow(t.Context(),
			`SELECT stored - (SELECT coalesce(sum(octet_length(data)), 0) FROM output_pieces) FROM audit_logs WHERE tenant = $1`, tenant).Scan(&n))
		return n
	}
	besideOutput := stored()
	for range attempts {
		for i := range steps {
			require.NoError(t, a.tryPrint(standardOutput, i*step, noise))
		}
		a = a.retry()
	}
	require.Equal(t, besideOutput, stored(), "output is counted as it comes and goes")

	var kept, dropped [attempts + 1]int
	for _, p := range a.output(nil) {
		kept[p.End.Attempt] += len(p.Data)
		dropped[p.End.Attempt] += int(p.DroppedBytes)
	}
	for attempt := 1; attempt <= attempts; attempt++ {
		require.Equal(t, steps*step, kept[attempt]+dropped[attempt], "attempt %d", attempt)
	}
	require.Zero(t, kept[1])
	require.Equal(t, limit/2+2*step, kept[attempts], "the start, and the pieces that reach into the last half")
}
