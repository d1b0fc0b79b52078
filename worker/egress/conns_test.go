package egress

import (
	"io"
	"net"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAConnectionEndsOnlyAfterSilenceBothWays(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		defer near.Close()
		host, start := &upstream{Conn: near}, time.Now()
		go func() { _, _ = io.Copy(io.Discard, far) }()
		go func() {
			<-time.After(idleTimeout - time.Second)
			_, err := host.Write([]byte("an upload, with no answer yet"))
			assert.NoError(t, err)
		}()
		_, err := host.Read(make([]byte, 1))
		require.ErrorIs(t, err, os.ErrDeadlineExceeded)
		require.Equal(t, 2*idleTimeout-time.Second, time.Since(start), "by the bubble's clock")
	})
}
