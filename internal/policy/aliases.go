package policy

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/sandq-dev/sandq/internal/policy/facts"
)

func decodeAliases(encoded []byte) (aliases []facts.Alias) {
	// They are this package's own, and none at all is no error.
	_ = json.Unmarshal(encoded, &aliases)
	return aliases
}

// remember adds a call's aliases to its session's. None is ever dropped, since a call that binds a
// name afresh may fail before it gets that far.
func (in *inspection) remember(call *source, bound []facts.Alias) {
	all := slices.Clone(call.inherited)
	known := map[facts.Alias]bool{}
	for _, alias := range all {
		known[alias] = true
	}
	slices.SortFunc(bound, func(a, b facts.Alias) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.For, b.For)) })
	for _, alias := range bound {
		if !known[alias] {
			known[alias] = true
			all = append(all, alias)
		}
	}
	if len(all) == len(call.inherited) {
		return
	}
	if encoded, err := json.Marshal(all); err == nil && len(encoded) <= MaxAliasesBytes {
		in.aliases = encoded
	} else {
		in.unreadable(call, 0, "The session has more names for modules and functions than can be followed. Open a new one.", func(*rule) bool { return true })
	}
}
