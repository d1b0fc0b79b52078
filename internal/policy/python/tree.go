package python

import "iter"

// A node is a named node of tree-sitter's grammar. One that the parser did not understand has no
// kind. Near a syntax error any child may be absent, so the methods take nil.
type node struct {
	kind              string
	start, end        int
	first, last, next *node
}

func (n *node) adopt(child *node) {
	if n.first == nil {
		n.first = child
	} else {
		n.last.next = child
	}
	n.last = child
}

func (n *node) is(kind string) bool { return n != nil && n.kind == kind }

func (n *node) child(i int) *node {
	for child := range n.children() {
		if i--; i < 0 {
			return child
		}
	}
	return nil
}

func (n *node) children() iter.Seq[*node] {
	return func(yield func(*node) bool) {
		if n != nil {
			for child := n.first; child != nil && yield(child); {
				child = child.next
			}
		}
	}
}
