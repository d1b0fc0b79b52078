// Package mask owns the hiding of secrets in what a job writes. Each byte of a secret becomes an
// asterisk, so that lengths, offsets and limits mean the same before and after.
//
// It guards against accidents. A job that wants to can always write a secret in some other form.
package mask

import (
	"slices"
	"sync"
)

const cover = '*'

// A Masker finds any number of texts in one pass, however they overlap (Aho and Corasick, 1975). It is
// safe for concurrent use. A nil one masks nothing.
type Masker struct {
	// nodes is a trie of the texts. The first is its root, and so 0 also stands for no node.
	nodes []node
	// first has the root's children, where most bytes of most output end their search.
	first [256]int32
	// backward finds the same texts from their ends. Few jobs need it.
	backward func() *Masker
}

type node struct {
	child, sibling int32
	// fallback is the longest proper suffix that is also in the trie.
	fallback int32
	// depth is the length of the text so far, and match that of the longest whole text that ends it.
	depth, match int32
	label        byte
}

// New masks the values, their longer parts, and the forms that quoting gives them.
func New(values []string) *Masker {
	if len(values) == 0 {
		return nil
	}
	m := build(values, func([]byte) {})
	m.backward = sync.OnceValue(func() *Masker { return build(values, slices.Reverse) })
	return m
}

func build(values []string, turn func([]byte)) *Masker {
	m := &Masker{nodes: []node{{}}}
	for _, value := range values {
		for _, form := range forms(value) {
			text := []byte(form)
			turn(text)
			m.insert(text)
		}
	}
	m.link()
	return m
}

func (m *Masker) insert(text []byte) {
	var at int32
	for i := range text {
		next := m.child(at, text[i])
		if next == 0 {
			next = int32(len(m.nodes))
			m.nodes = append(m.nodes, node{sibling: m.nodes[at].child, depth: int32(i + 1), label: text[i]})
			if m.nodes[at].child = next; at == 0 {
				m.first[text[i]] = next
			}
		}
		at = next
	}
	m.nodes[at].match = int32(len(text))
}

// link goes breadth first, since a node's fallback is shallower than itself.
func (m *Masker) link() {
	for queue := []int32{0}; len(queue) > 0; queue = queue[1:] {
		parent := queue[0]
		for at := m.nodes[parent].child; at != 0; at = m.nodes[at].sibling {
			if n := &m.nodes[at]; parent != 0 {
				n.fallback = m.step(m.nodes[parent].fallback, n.label)
				n.match = max(n.match, m.nodes[n.fallback].match)
			}
			queue = append(queue, at)
		}
	}
}

func (m *Masker) child(at int32, label byte) int32 {
	if at == 0 {
		return m.first[label]
	}
	next := m.nodes[at].child
	for next != 0 && m.nodes[next].label != label {
		next = m.nodes[next].sibling
	}
	return next
}

func (m *Masker) step(at int32, label byte) int32 {
	for ; at != 0; at = m.nodes[at].fallback {
		if next := m.child(at, label); next != 0 {
			return next
		}
	}
	return m.first[label]
}

// Text masks a whole text.
func (m *Masker) Text(text string) string {
	return m.Part(text, false, false)
}

// Bytes gives data masked, and leaves data as it is. cut says that more was to follow, so that an
// end which begins a secret is masked too.
func (m *Masker) Bytes(data []byte, cut bool) []byte {
	if m == nil {
		return data
	}
	masked, s := append([]byte(nil), data...), m.Stream()
	s.Advance(masked, len(masked))
	s.End(masked, cut)
	return masked
}

// Part masks a text that may have been cut out of a longer one, with what it has of a secret at a cut.
func (m *Masker) Part(text string, cutBefore, cutAfter bool) string {
	masked := m.Bytes([]byte(text), cutAfter)
	if m != nil && cutBefore {
		reversed := []byte(text)
		slices.Reverse(reversed)
		for i, b := range m.backward().Bytes(reversed, true) {
			if b == cover {
				masked[len(masked)-1-i] = cover
			}
		}
	}
	return string(masked)
}
