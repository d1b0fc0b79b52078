package runner

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sandq-dev/sandq/worker/sandbox"
)

func buildOf(size int64) func() (*build, error) {
	return func() (*build, error) {
		return &build{files: []sandbox.File{{Content: sandbox.Content{Size: size}}}}, nil
	}
}

func TestCancelOfTheCompileThatOthersWaitForFailsOnlyItsOwnJob(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, key := newBuilds(time.Minute, 1<<20), buildKey{tenant: "a"}
		ctx, cancel := context.WithCancel(t.Context())
		results := make(chan error)
		get := func(ctx context.Context, compile func() (*build, error)) {
			go func() {
				_, _, err := b.get(ctx, key, compile)
				results <- err
			}()
			synctest.Wait()
		}
		get(ctx, func() (*build, error) { <-ctx.Done(); return nil, ctx.Err() })
		get(t.Context(), buildOf(1))
		get(t.Context(), buildOf(1))
		cancel()
		assert.ElementsMatch(t, []error{context.Canceled, nil, nil}, []error{<-results, <-results, <-results})
	})
}

func TestBuildIsDroppedOnTimeHoweverOftenItIsUsed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBuilds(time.Minute, 1<<20)
		for i := range 6 {
			_, cached, err := b.get(t.Context(), buildKey{tenant: "a"}, buildOf(1))
			require.NoError(t, err)
			assert.Equal(t, i > 0, cached)
			time.Sleep(11 * time.Second)
		}
		b.mu.Lock()
		defer b.mu.Unlock()
		assert.Empty(t, b.kept)
		assert.Empty(t, b.tenants)
	})
}

func TestBuildsStayInTheirRoomAndSpareASmallTenant(t *testing.T) {
	const room = 1 << 20
	rapid.Check(t, func(t *rapid.T) {
		b, small := newBuilds(time.Hour, room), buildKey{tenant: "small"}
		_, _, err := b.get(t.Context(), small, buildOf(1))
		require.NoError(t, err)
		for _, size := range rapid.SliceOfN(rapid.Int64Range(0, room/3), 0, 60).Draw(t, "sizes") {
			key := buildKey{tenant: fmt.Sprint(size % 3), content: [32]byte{byte(size)}}
			_, _, err := b.get(t.Context(), key, buildOf(size))
			require.NoError(t, err)
			var held int64
			for _, kept := range b.kept {
				held += kept.size()
			}
			require.Equal(t, held, b.size)
			require.LessOrEqual(t, held, int64(room))
		}
		assert.Contains(t, b.kept, small)
	})
}
