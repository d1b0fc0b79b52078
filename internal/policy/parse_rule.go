package policy

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/sandq-dev/sandq/internal/language"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

const (
	maxRuleName = 63
	maxMessage  = 300
)

// Findings have these names without a rule: the first from this package, the others from the gateway.
var reservedNames = []string{unanalysableRule, "require_approval", "network.allow"}

// The keys that list names. A rule has one of them, or a check.
var listKeys = map[string]struct {
	subject subject
	allows  bool
}{
	"imports": {imports, false}, "allowed_imports": {imports, true},
	"functions": {functions, false}, "allowed_functions": {functions, true},
	"commands": {commands, false}, "allowed_commands": {commands, true},
	"allowed_languages": {languages, true},
}

func (r *reader) readRule(node *yaml.Node) error {
	if len(r.rules) == maxRules {
		return faultf(node, "a policy has at most %d rules; list several names in one", maxRules)
	}
	rule := &rule{action: sandqv1.Action_DENY}
	// What the rule looks for, which is also its name unless it has another.
	var about []string
	readers := keys{
		"name":    rule.readName,
		"message": rule.readMessage,
		"action": func(value *yaml.Node) (err error) {
			rule.action, err = readAction(value)
			return err
		},
		"languages": func(value *yaml.Node) (err error) {
			rule.languages, err = r.readNames(value, "languages", readLanguage)
			return err
		},
		"check": func(value *yaml.Node) error {
			name, err := readChoice(value, "a check", slices.Sorted(maps.Keys(checks)))
			about, rule.subject = append(about, name), checks[name]
			return err
		},
	}
	for key, list := range listKeys {
		readers[key] = func(value *yaml.Node) (err error) {
			about, rule.subject, rule.allows = append(about, key), list.subject, list.allows
			rule.names, err = r.readNames(value, key, list.subject.readName)
			rule.owners = rule.names.owners()
			return err
		}
	}
	if err := readMapping(node, "a rule", readers); err != nil {
		return err
	}
	switch len(about) {
	case 0:
		return faultf(node, "this rule looks for nothing; give it one of check, %s", strings.Join(slices.Sorted(maps.Keys(listKeys)), ", "))
	case 1:
		return r.addRule(node, rule, about[0])
	}
	return faultf(node, "this rule has both %s and %s; make them two rules, each beginning with a dash", about[0], about[1])
}

func (r *reader) addRule(node *yaml.Node, added *rule, about string) error {
	taken := func(name string) bool {
		return slices.Contains(reservedNames, name) || slices.ContainsFunc(r.rules, func(other *rule) bool { return other.name == name })
	}
	if taken(added.name) {
		return faultf(node, "the name %s is taken; give this rule another", added.name)
	}
	if added.name == "" {
		added.name = about
		for n := 2; taken(added.name); n++ {
			added.name = about + "_" + strconv.Itoa(n)
		}
	}
	r.rules = append(r.rules, added)
	return nil
}

func (r *reader) readNames(node *yaml.Node, key string, read func(*yaml.Node) (string, error)) (names, error) {
	list := names{}
	err := readList(node, func(item *yaml.Node) error {
		if r.names++; r.names > maxNames {
			return faultf(item, "a policy lists at most %d names", maxNames)
		}
		name, err := read(item)
		list[name] = true
		return err
	})
	// An empty allowlist is of use, if it is plainly meant.
	if err == nil && len(list) == 0 && (isEmpty(node) || !listKeys[key].allows) {
		err = faultf(node, "%s lists nothing; add a name, or remove it", key)
	}
	return list, err
}

func (r *rule) readName(node *yaml.Node) (err error) {
	if r.name, err = readText(node, "a rule's name"); err == nil && (len(r.name) > maxRuleName || !spelledWith(r.name, "._-")) {
		return faultf(node, "a rule's name is up to %d letters, digits, dots, hyphens and underscores; put other words in message", maxRuleName)
	}
	return err
}

func (r *rule) readMessage(node *yaml.Node) error {
	text, err := readText(node, "a message")
	if text = strings.Join(strings.Fields(text), " "); len(text) > maxMessage {
		return faultf(node, "the message is %d bytes long; shorten it to %d or fewer", len(text), maxMessage)
	}
	r.message = plain(text, maxMessage)
	return err
}

// readName reads an entry of a list. One that could match nothing is refused, since a rule that
// silently does nothing is worse than none.
func (s subject) readName(node *yaml.Node) (string, error) {
	if s == languages {
		return readLanguage(node)
	}
	name, err := readText(node, "a name")
	if err != nil {
		return "", err
	}
	if s == commands {
		if !spelledWith(name, "._+-:[") {
			return "", faultf(node, "%s is not a command's name; list names such as [curl, wget], without folders, arguments or wildcards", quote(name))
		}
		return name, nil
	}
	name = strings.TrimPrefix(strings.TrimPrefix(strings.TrimSuffix(strings.TrimSuffix(name, "()"), ".*"), "node:"), "builtins.")
	if !spelledWith(name, "._-/@$") || strings.Trim(name, "./") != name || name == "" {
		return "", faultf(node, "%s is not a name; list names such as [socket, os.system], each of which covers all that is within it", quote(name))
	}
	if s == functions {
		name = strings.ReplaceAll(name, "/", ".")
	}
	return name, nil
}

// readLanguage takes a language that an operator has added only in quotes, since nothing else tells
// it from a misspelling.
func readLanguage(node *yaml.Node) (string, error) {
	name, err := readText(node, "a language")
	if err != nil {
		return "", err
	}
	if known, ok := language.Named(name); ok {
		return known.Name, nil
	}
	if node.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0 && spelledWith(name, "._+#-") {
		return strings.ToLower(name), nil
	}
	_, err = readChoice(node, "a built-in language", language.Names())
	return "", fmt.Errorf("%w (one that an operator has added goes in quotes)", err)
}

func spelledWith(name, punctuation string) bool {
	return !strings.ContainsFunc(name, func(c rune) bool {
		return !unicode.IsLetter(c) && !unicode.IsDigit(c) && !strings.ContainsRune(punctuation, c)
	})
}
