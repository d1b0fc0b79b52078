package policy

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/sandq-dev/sandq/internal/hosts"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

const (
	// MaxBytes is the size of the largest policy file.
	MaxBytes = 64 << 10
	maxRules = 100
	maxNames = 10_000
)

var actions = map[string]sandqv1.Action{"deny": sandqv1.Action_DENY, "approve": sandqv1.Action_APPROVE, "flag": sandqv1.Action_FLAG}

// Parse reads a policy file. Its errors are for the file's author, and give the line.
func Parse(text []byte) (*Policy, error) {
	if len(text) > MaxBytes {
		return nil, fmt.Errorf("the policy is %d bytes long; shorten it to %d or fewer", len(text), MaxBytes)
	}
	root, err := document(text)
	if err != nil {
		return nil, err
	}
	r := reader{Policy: &Policy{}}
	if root == nil {
		return r.Policy, nil
	}
	err = readMapping(root, "a policy", keys{
		"rules": func(value *yaml.Node) error { return readList(value, r.readRule) },
		"unanalysable": func(value *yaml.Node) (err error) {
			r.unanalysable, err = readAction(value)
			return err
		},
		"network": func(value *yaml.Node) error {
			return readMapping(value, "network", keys{"allow": func(list *yaml.Node) error { return readList(list, r.readHost) }})
		},
		"approval": func(value *yaml.Node) error { return readMapping(value, "approval", keys{"wait": r.readWait}) },
	})
	if err != nil {
		return nil, err
	}
	return r.Policy, nil
}

// A reader builds a Policy.
type reader struct {
	*Policy
	// How many names the rules have listed.
	names int
}

func readAction(node *yaml.Node) (sandqv1.Action, error) {
	word, err := readChoice(node, "an action", slices.Sorted(maps.Keys(actions)))
	return actions[word], err
}

func (r *reader) readHost(node *yaml.Node) error {
	text, err := readText(node, "a host")
	if err != nil {
		return err
	}
	pattern, err := hosts.Parse(text)
	if err != nil {
		return faultf(node, "%s: %v", quote(text), err)
	}
	r.hosts = append(r.hosts, pattern)
	return nil
}

func (r *reader) readWait(node *yaml.Node) error {
	text, err := readText(node, "a time")
	if err != nil {
		return err
	}
	if days, inDays := strings.CutSuffix(text, "d"); inDays {
		var count uint64
		count, err = strconv.ParseUint(days, 10, 16)
		r.wait = time.Duration(count) * 24 * time.Hour
	} else {
		r.wait, err = time.ParseDuration(text)
	}
	if err != nil || r.wait < time.Second || r.wait > longestWait {
		return faultf(node, "%s is not a time from 1s to 30d; write it like 90s, 15m, 8h or 7d", quote(text))
	}
	return nil
}
