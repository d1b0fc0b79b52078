package hosts_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sandq-dev/sandq/internal/hosts"
)

func TestAPatternHasOneSpelling(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"Example.COM.": "example.com", "*.Example.com:08443": "*.example.com:8443", "*": "*", "*:*": "*:*",
		"192.0.2.1:80": "192.0.2.1:80", "[::ffff:192.0.2.1]": "192.0.2.1", "[2001:DB8:0::1]:*": "[2001:db8::1]:*",
		"_acme.1a": "_acme.1a",
	} {
		p, err := hosts.Parse(text)
		require.NoError(t, err, text)
		require.Equal(t, want, p.String())
	}
}

func TestABadPatternIsRefusedWithItsCause(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"": "1 to 63", "a..b": "1 to 63", ".a": "1 to 63", strings.Repeat("a.", 130) + "a": "253",
		"https://example.com": "not a URL", "10.0.0.0/8": "range", "a@example.com": "not a URL", "a:1,b:1": "by itself",
		"*example.com": "first label", "a.*.com": "first label", "*.*.com": "first label", "*.192.0.2.1": "not an address",
		"a:0": "port", "a:65536": "port", "a:": "port", "a:+1": "port", "2001:db8::1": "brackets", "[fe80::1%eth0]": "zone",
		"2130706433": "four decimal", "0x7f.1": "four decimal", "0177.0.0.1": "four decimal", "127.1": "four decimal",
		"0X7F000001": "four decimal", "127.0.0.1.": "four decimal", "\u212Aey.com": "xn--", "a b": "only letters", "[a]": "only letters",
	} {
		_, err := hosts.Parse(text)
		require.ErrorContains(t, err, want, text)
	}
}

func TestAWildcardMatchesWholeLabelsOnly(t *testing.T) {
	t.Parallel()
	list, err := hosts.ParseList([]string{"*.example.com", "db.test:5432"})
	require.NoError(t, err)
	require.True(t, list.Allows("a.example.com", 443))
	require.True(t, list.Allows("a.b.example.com", 80))
	require.True(t, list.Allows("db.test", 5432))
	for _, host := range []string{"example.com", "badexample.com", "a.example.com.bad.test", "db.test", "a.db.test"} {
		require.False(t, list.Allows(host, 443), host)
	}
	require.False(t, list.Allows("a.example.com", 22))
	require.False(t, list.Allows("a.example.com", 0))
}

func TestCoveringIsExactlyAllowingAllThatAPatternMatches(t *testing.T) {
	t.Parallel()
	patterns := rapid.Custom(func(t *rapid.T) hosts.Pattern {
		host := rapid.SampledFrom([]string{"*", "*.b", "*.a.b", "b", "a.b", "aa.b", "a.a.b", "192.0.2.1", "[2001:db8::1]"}).Draw(t, "host")
		p, err := hosts.Parse(host + rapid.SampledFrom([]string{"", ":80", ":443", ":22", ":*"}).Draw(t, "port"))
		require.NoError(t, err)
		again, err := hosts.Parse(p.String())
		require.NoError(t, err)
		require.Equal(t, p, again)
		return p
	})
	rapid.Check(t, func(t *rapid.T) {
		list, p := hosts.List(rapid.SliceOfN(patterns, 0, 4).Draw(t, "list")), patterns.Draw(t, "pattern")
		all := true
		for _, host := range []string{"z", "b", "z.b", "a.b", "aa.b", "a.a.b", "z.a.b", "192.0.2.1", "2001:db8::1"} {
			for _, port := range []uint16{22, 80, 443, 999} {
				all = all && (list.Allows(host, port) || !hosts.List{p}.Allows(host, port))
			}
		}
		require.Equal(t, all, list.Covers(p))
	})
}
