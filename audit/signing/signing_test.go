package signing_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/sandq-dev/sandq/audit/signing"
)

func signer(n byte) *signing.Signer { return signing.NewSigner([6]byte{0xab}, [32]byte{n}) }

func TestTrustRunsOnlyForwardsThroughHandovers(t *testing.T) {
	t.Parallel()
	seal := signing.Seal{Log: "acme", Epoch: "20350301T000000.000Z", Head: tlog.Tree{N: 3, Hash: tlog.Hash{1}}}
	handovers := []string{
		signer(9).HandOver(signer(8).Key()), signer(0).HandOver(signer(1).Key()), "", signer(1).HandOver(signer(2).Key()),
	}
	for held := range byte(3) {
		trust, err := signing.NewTrust(signer(held).Key())
		require.NoError(t, err)
		for _, by := range []byte{0, 1, 2, 8} {
			opened, err := trust.Follow(handovers).OpenSeal(signer(by).Seal(seal))
			if by >= held && by != 8 {
				require.NoError(t, err)
				require.Equal(t, seal, opened)
			} else {
				require.ErrorAs(t, err, new(*signing.UnknownKeyError))
			}
		}
		require.Len(t, trust.Keys(), 1, "following must leave the original alone")
	}
}

func TestNoKindOfNotePassesForAnother(t *testing.T) {
	t.Parallel()
	s := signer(0)
	trust, err := signing.NewTrust(s.Key())
	require.NoError(t, err)
	seal, bundle, handover := s.Seal(signing.Seal{Log: "acme", Head: tlog.Tree{N: 1}}), s.Bundle([]byte{1}), s.HandOver(signer(1).Key())
	require.Regexp(t, `^sandq/ab0000000000/acme\n1\nA{43}=\n\n— sandq/ab0000000000 \S{92}\n$`, seal)
	require.NoError(t, trust.CheckBundle(bundle, []byte{1}))
	require.Error(t, trust.CheckBundle(seal, []byte{1}))
	require.Len(t, trust.Follow([]string{seal, bundle}).Keys(), 1)
	for _, other := range []string{bundle, handover} {
		_, err := trust.OpenSeal(other)
		require.ErrorContains(t, err, "not a seal")
	}
}
