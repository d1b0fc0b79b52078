package egress_test

import (
	"crypto/tls"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sandq-dev/sandq/worker/egress"
	"github.com/sandq-dev/sandq/worker/egress/egresstest"
)

func TestNoSpecialAddressIsDialledByNameOrByNumber(t *testing.T) {
	t.Parallel()
	for address := range strings.FieldsSeq(`127.0.0.1 127.9.9.9 0.0.0.0 0.1.2.3 10.0.0.1 172.16.0.1 172.31.255.255 192.168.1.1 169.254.169.254
		100.64.0.1 100.127.255.255 168.63.129.16 192.0.0.192 198.18.0.1 224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 ::ffff:127.0.0.1 ::ffff:a00:1
		::7f00:1 ::ffff:0:7f00:1 64:ff9b::7f00:1 64:ff9b::102:304 64:ff9b:1::1 2002:7f00:1:: 2001::1 fe80::1 fec0::1 fd00:ec2::254 ff02::1
		::ffff:` + egresstest.Own + " " + egresstest.Own) {
		r := newRig(t, egresstest.New(map[string]string{"a.test": egresstest.Public + " " + address}, nil), "*")
		numeric := address
		if strings.Contains(address, ":") {
			numeric = "[" + address + "]"
		}
		for _, request := range []string{connect("a.test:443"), get("http://a.test/"), connect(numeric + ":443"), get("http://" + numeric)} {
			require.Regexp(t, "^403 .*private or reserved", r.send(request).status(), "%s: %s", address, request)
		}
		require.Empty(t, r.network.Dialled())
		require.Len(t, r.end(), 4)
	}
}

func TestListingARangeOpensNothingElse(t *testing.T) {
	t.Parallel()
	network := egresstest.New(map[string]string{"zoned.test": "fe80::1%eth0"}, nil)
	require.NoError(t, network.Listed.Set("10.1.0.0/16, 64:ff9b::/96,"+egresstest.Own))
	r := newRig(t, network, "*")
	open := []string{"10.1.2.3:443", "[64:ff9b::102:304]:443", egresstest.Own + ":443", "[2600::1]:443", "172.32.0.1:443"}
	for _, to := range open {
		require.Regexp(t, "^502 .*connection refused", r.send(connect(to)).status())
	}
	for _, to := range []string{"10.2.0.1:443", "[64:ff9b::7f00:1]:443", "zoned.test:443", "10.1.2.3:22"} {
		require.Regexp(t, "^403", r.send(connect(to)).status(), to)
	}
	require.Equal(t, open, network.Dialled())
	for _, bad := range []string{"", "10.0.0.0/33", "intranet", "::ffff:10.0.0.0/104"} {
		require.ErrorContains(t, new(egress.Ranges).Set(bad), "is not a range")
	}
}

func TestARefusalIsExplainedAndRecordedWithoutALookup(t *testing.T) {
	t.Parallel()
	r := newRig(t, web(t, nil), "*.example.com")
	for _, c := range [][2]string{
		{connect("badexample.com:443"), "badexample.com:443: it is not among the job's hosts"},
		{get("http://a.example.com:8080/"), "a.example.com:8080: it is not among the job's hosts"},
		{get("http://a.example.com@evil.test/"), "evil.test:80: it is not among the job's hosts"},
		{connect("2130706433:80"), `"2130706433:80": write an IPv4 address as four decimal numbers without leading zeros`},
		{connect("a.example.com"), `"a.example.com": that is not a host and a port`},
		{get("/"), `"": this is a proxy, so send it CONNECT or a whole http:// URL`},
		{connect(secret + ".test:443"), "****************.test:443: it is not among the job's hosts"},
		{connect("gone.example.com:443"), "gone.example.com:443: no address was found for it"},
	} {
		status, body := r.send(c[0]).reply()
		require.Equal(t, "403 sandq refused a connection to "+c[1], status)
		require.Equal(t, status[4:]+"\n", body)
	}
	require.Regexp(t, "^431", r.send("GET http://a.example.com/ HTTP/1.1\r\nX: "+strings.Repeat("x", 70<<10)).status())
	first, _ := r.Trouble()
	require.Contains(t, first, "badexample.com")
	require.Equal(t, []string{"gone.example.com"}, r.network.LookedUp())
	require.Empty(t, r.network.Dialled())
	require.Equal(t, []string{
		"NOT_ALLOWED badexample.com:443", "NOT_ALLOWED a.example.com:8080", "NOT_ALLOWED evil.test:80", `MALFORMED "2130706433:80"`,
		`MALFORMED "a.example.com"`, `MALFORMED ""`, "NOT_ALLOWED ****************.test:443", "UNRESOLVED gone.example.com:443",
	}, r.end())
}

func TestATunnelCannotAskForAnotherSiteByTLS(t *testing.T) {
	t.Parallel()
	r := newRig(t, web(t, map[string]string{"a.test": egresstest.Public}), "a.test")
	handshake := func(name string) error {
		c := r.send(connect("a.test:443"))
		require.Equal(t, "200 Connected", c.status())
		return tls.Client(c, &tls.Config{ServerName: name, InsecureSkipVerify: true}).HandshakeContext(t.Context())
	}
	require.NoError(t, handshake("A.test"))
	require.NoError(t, handshake(""))
	require.ErrorContains(t, handshake("b.test"), "access denied")
	const allowed = "a.test:443 " + egresstest.Public
	require.Equal(t, []string{allowed, allowed, allowed, "TLS_NAME b.test:443"}, r.end())
}

func TestAFloodOfRefusalsIsCountedAndHidesNoLookup(t *testing.T) {
	t.Parallel()
	r := newRig(t, egresstest.New(map[string]string{"inner.a.test": "10.0.0.1"}, nil), "*.a.test")
	for range 250 {
		c := r.send(connect("b.test:443"))
		require.Regexp(t, "^403", c.status())
		require.NoError(t, c.Close())
	}
	for _, to := range []string{"data.a.test:443", "inner.a.test:443"} {
		require.Regexp(t, "^403", r.send(connect(to)).status())
	}
	require.Equal(t, []string{"UNRESOLVED data.a.test:443", "PRIVATE_ADDRESS inner.a.test:443 10.0.0.1", "NOT_ALLOWED 150"}, r.end()[100:])
}
