package policy

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// document returns the file's one document, or nil if it has none.
func document(text []byte) (*yaml.Node, error) {
	var only *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var next yaml.Node
		switch err := decoder.Decode(&next); {
		case errors.Is(err, io.EOF):
			return only, nil
		case err != nil:
			return nil, syntaxFault(text, err)
		case isEmpty(next.Content[0]):
		case only != nil:
			return nil, faultf(&next, "a second document begins here; a policy is one, so remove the ---")
		default:
			only = next.Content[0]
		}
	}
}

// syntaxFault adds the usual causes, which the library's messages do not name.
func syntaxFault(text []byte, err error) error {
	message := plain(strings.TrimPrefix(err.Error(), "yaml: "), 200)
	for i, line := range bytes.Split(text, []byte("\n")) {
		rest := bytes.TrimLeft(line, " \t-")
		switch {
		case bytes.ContainsRune(line[:len(line)-len(rest)], '\t') && len(bytes.TrimSpace(rest)) > 0:
			return fmt.Errorf("line %d: YAML is indented with spaces; replace the tab", i+1)
		case bytes.HasPrefix(rest, []byte("```")):
			return fmt.Errorf("line %d: this is Markdown's fence around the YAML; remove it", i+1)
		case bytes.ContainsRune(line, '\u00a0') && !bytes.HasPrefix(rest, []byte("#")):
			return fmt.Errorf("line %d: YAML does not take a no-break space for a space; type it again", i+1)
		}
	}
	switch {
	case strings.Contains(message, "UTF-8"), strings.Contains(message, "control characters"):
		message += "; save the file as plain text in UTF-8"
	case strings.Contains(message, "alphabetic or numeric"), strings.Contains(message, "unknown anchor"):
		message += `; put a value that begins with * in quotes, as in "*.example.com"`
	}
	return errors.New(message)
}

func faultf(at *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("line %d: %s", at.Line, fmt.Sprintf(format, args...))
}

func isEmpty(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

// followed returns what an alias stands for. The file's shape is fixed and its names are counted,
// so aliases can neither recurse nor multiply.
func followed(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// keys maps each key that a mapping may have to what reads its value.
type keys map[string]func(value *yaml.Node) error

func readMapping(node *yaml.Node, what string, readers keys) error {
	known := slices.Sorted(maps.Keys(readers))
	if node = followed(node); isEmpty(node) {
		return nil
	} else if node.Kind != yaml.MappingNode {
		return faultf(node, "%s is written as key: value, with the keys %s", what, strings.Join(known, ", "))
	}
	seen := map[string]int{}
	for pair := range slices.Chunk(node.Content, 2) {
		key, err := readChoice(pair[0], "a key of "+what, known)
		if err != nil {
			return err
		}
		if line, twice := seen[key]; twice {
			return faultf(pair[0], "%s is on line %d already; keep one", key, line)
		}
		seen[key] = pair[0].Line
		if err := readers[key](followed(pair[1])); err != nil {
			return err
		}
	}
	return nil
}

// readList takes a lone value for a list of one.
func readList(node *yaml.Node, read func(item *yaml.Node) error) error {
	if isEmpty(node) {
		return nil
	} else if node.Kind != yaml.SequenceNode {
		return read(node)
	}
	for _, item := range node.Content {
		if err := read(followed(item)); err != nil {
			return err
		}
	}
	return nil
}

func readText(node *yaml.Node, what string) (string, error) {
	if node.Kind != yaml.ScalarNode {
		return "", faultf(node, "expected %s, not a list or a mapping", what)
	}
	text := strings.TrimSpace(node.Value)
	if text == "" {
		return "", faultf(node, "expected %s, and found nothing", what)
	}
	return text, nil
}

func readChoice(node *yaml.Node, what string, choices []string) (string, error) {
	word, err := readText(node, what)
	if err != nil || slices.Contains(choices, word) {
		return word, err
	}
	if meant, ok := nearest(word, choices); ok {
		return "", faultf(node, "%s is not %s; did you mean %s?", quote(word), what, meant)
	}
	return "", faultf(node, "%s is not %s; use one of %s", quote(word), what, strings.Join(choices, ", "))
}

var denying = []string{"deny", "denied", "block", "blocked", "forbidden", "banned", "disallowed"}

// nearest returns the choice that word could be a misspelling of.
func nearest(word string, choices []string) (string, bool) {
	word = strings.ToLower(word[:min(len(word), maxQuoted)])
	// The list that denies has no prefix, and the nearest word would be its opposite.
	if prefix, rest, _ := strings.Cut(word, "_"); !strings.HasPrefix(prefix, "al") && slices.Contains(choices, "allowed_"+rest) {
		return rest, rest != "languages" && slices.Contains(denying, prefix)
	}
	best := slices.MinFunc(choices, func(a, b string) int { return edits(word, a) - edits(word, b) })
	return best, edits(word, best) <= (len(best)+1)/2
}

// edits is the Levenshtein distance.
func edits(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal = 1 + min(diagonal, row[j], row[j+1])
			}
			diagonal, row[j+1] = row[j+1], diagonal
		}
	}
	return row[len(b)]
}
