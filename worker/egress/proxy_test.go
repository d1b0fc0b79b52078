package egress_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sandq-dev/sandq/worker/egress"
	"github.com/sandq-dev/sandq/worker/egress/egresstest"
)

var oneName = map[string]string{"a.test": egresstest.Public}

func TestPlainRequestsGoToTheHostOfTheirURLOverOneAuditedConnection(t *testing.T) {
	t.Parallel()
	r := newRig(t, web(t, oneName), "a.test")
	c := r.send("POST http://a.test/p?a;b=%zz HTTP/1.1\r\nHost: other.test\r\nProxy-Authorization: x\r\nContent-Length: 4\r\n\r\nbody")
	_, body := c.reply()
	require.Equal(t, "a.test /p?a;b=%zz body", body)
	c.send(get("http://a.test/again"))
	_, body = c.reply()
	require.Equal(t, "a.test /again ", body)
	c.send(get("http://other.test/"))
	require.Regexp(t, "^403", c.status())
	require.Equal(t, []string{"a.test"}, r.network.LookedUp(), "a second lookup could give another address")
	require.Equal(t, []string{egresstest.Public + ":80"}, r.network.Dialled())
	require.Equal(t, []string{"a.test:80 " + egresstest.Public, "NOT_ALLOWED other.test:80"}, r.end())
}

// tunnel opens one to a host that the test plays.
func tunnel(t *testing.T) (r *rig, job client, host net.Conn) {
	t.Helper()
	server := listen(t)
	r = newRig(t, egresstest.New(oneName, map[uint16]net.Listener{22: server}), "a.test:22")
	job = r.send(connect("a.test:22"))
	require.Equal(t, "200 Connected", job.status())
	host, err := server.Accept()
	require.NoError(t, err)
	t.Cleanup(func() { _ = host.Close() })
	return r, job, host
}

func TestInATunnelTheHostMaySpeakFirstAndLast(t *testing.T) {
	t.Parallel()
	_, job, host := tunnel(t)
	_, err := io.WriteString(host, "first\n")
	require.NoError(t, err)
	line, err := job.replies.ReadString('\n')
	require.NoError(t, err)
	job.send(line)
	require.NoError(t, job.CloseWrite())
	_, err = io.Copy(host, host)
	require.NoError(t, errors.Join(err, host.Close()))
	rest, err := io.ReadAll(job.replies)
	require.NoError(t, err)
	require.Equal(t, "first\n", string(rest))
}

func TestStoppingClosesEverything(t *testing.T) {
	t.Parallel()
	r, job, host := tunnel(t)
	silent := r.send("CONNECT")
	r.stop()
	for _, conn := range []net.Conn{job, host, silent} {
		_, err := conn.Read(make([]byte, 1))
		require.Error(t, err)
	}
}

func TestANameThatWasLookedUpIsRecordedThoughTheJobEndsFirst(t *testing.T) {
	t.Parallel()
	network, asked := egresstest.New(nil, nil), make(chan struct{})
	network.Lookup = func(ctx context.Context, _ string) ([]netip.Addr, error) {
		close(asked)
		<-ctx.Done()
		return nil, ctx.Err()
	}
	r := newRig(t, network, "*.a.test")
	r.send(get("http://data.a.test/"))
	<-asked
	require.Equal(t, []string{"UNRESOLVED data.a.test:80"}, r.end())
}

func TestConnectionsPastTheLimitWaitForAPlace(t *testing.T) {
	t.Parallel()
	r := newRig(t, web(t, oneName), "a.test")
	var open []client
	for range 128 {
		open = append(open, r.send(""))
	}
	waiting := r.send(connect("a.test:80"))
	open[0].send(get("http://a.test/"))
	require.Equal(t, "200 OK", open[0].status())
	require.Len(t, r.network.Dialled(), 1)
	require.NoError(t, open[1].Close())
	require.Equal(t, "200 Connected", waiting.status())
}

func TestNothingIsDialledUnlessItsEntryIsCommitted(t *testing.T) {
	t.Parallel()
	r := newRig(t, web(t, oneName), "a.test")
	r.auditWith(func() error {
		assert.Empty(t, r.network.Dialled())
		return errors.New("the attempt is over")
	})
	require.Regexp(t, "^503 .*could not audit", r.send(connect("a.test:443")).status())
	require.Regexp(t, "^503 .*could not audit", r.send(get("http://a.test/")).status())
	require.Empty(t, r.network.Dialled())
	r.stop()
	require.ErrorContains(t, r.Close(), "the attempt is over")
}

func TestAnOutageOfTheAuditIsToldApartFromTheJobsOwnTrouble(t *testing.T) {
	t.Parallel()
	for want, givesUp := range map[egress.Delay]bool{egress.Delayed: false, egress.GivenUp: true} {
		r := newRig(t, web(t, oneName), "a.test")
		mended := make(chan struct{})
		r.auditWith(func() error { <-mended; return nil })
		reaches := func(want egress.Delay) {
			require.Eventually(t, func() bool { _, delay := r.Trouble(); return delay == want }, time.Minute, 10*time.Millisecond)
		}
		c := r.send(connect("a.test:443"))
		reaches(egress.Delayed)
		if givesUp {
			require.NoError(t, c.Close())
			reaches(egress.GivenUp)
		}
		require.Empty(t, r.network.Dialled())
		if close(mended); !givesUp {
			require.Equal(t, "200 Connected", c.status())
		}
		require.Len(t, r.end(), 1)
		_, delay := r.Trouble()
		require.Equal(t, want, delay)
	}
}
