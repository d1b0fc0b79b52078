package python

/*
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

// The part of tree-sitter's API that is used here. Its header is in another module, out of reach.
typedef struct { uint32_t context[4]; const void *id, *tree; } TSNode;
typedef struct { const void *tree, *id; uint32_t context[3]; } TSTreeCursor;
void ts_set_allocator(void *, void *, void *, void *);
void *ts_parser_new(void);
bool ts_parser_set_language(void *, const void *);
void *ts_parser_parse_string(void *, const void *, const char *, uint32_t);
TSNode ts_tree_root_node(const void *);
void ts_tree_delete(void *);
uint32_t ts_node_descendant_count(TSNode);
uint32_t ts_node_end_byte(TSNode);
uint32_t ts_node_start_byte(TSNode);
uint16_t ts_node_symbol(TSNode);
bool ts_node_has_error(TSNode);
bool ts_node_is_extra(TSNode);
bool ts_node_is_named(TSNode);
TSTreeCursor ts_tree_cursor_new(TSNode);
TSNode ts_tree_cursor_current_node(const TSTreeCursor *);
bool ts_tree_cursor_goto_first_child(TSTreeCursor *);
bool ts_tree_cursor_goto_next_sibling(TSTreeCursor *);
bool ts_tree_cursor_goto_parent(TSTreeCursor *);
void ts_tree_cursor_delete(TSTreeCursor *);

typedef struct { uint32_t start, end, depth; uint16_t symbol; } flat;
typedef struct { flat *nodes; uint32_t count; int64_t error; } flat_tree;

// Lists the named nodes, parents first and without comments, and finds the first error.
static flat_tree flatten(void *parser, _GoString_ source) {
	void *tree = ts_parser_parse_string(parser, NULL, _GoStringPtr(source), _GoStringLen(source));
	TSNode root = ts_tree_root_node(tree);
	flat_tree out = {malloc(ts_node_descendant_count(root) * sizeof(flat)), 0, -1};
	TSTreeCursor cursor = ts_tree_cursor_new(root);
	bool faulty = ts_node_has_error(root);
	uint32_t depth = 0, error_depth = 0;
	for (;;) {
		TSNode node = ts_tree_cursor_current_node(&cursor);
		bool error = faulty && ts_node_has_error(node);
		if (error && depth == error_depth) {
			out.error = ts_node_start_byte(node);
			error_depth++;
		} else if (depth + 1 < error_depth || (depth + 1 == error_depth && depth > 0)) {
			error_depth = UINT32_MAX;
		}
		if (ts_node_is_named(node) && (error || !ts_node_is_extra(node))) {
			out.nodes[out.count++] = (flat){ts_node_start_byte(node), ts_node_end_byte(node), depth, ts_node_symbol(node)};
		}
		if (ts_tree_cursor_goto_first_child(&cursor)) {
			depth++;
			continue;
		}
		while (!ts_tree_cursor_goto_next_sibling(&cursor) && ts_tree_cursor_goto_parent(&cursor)) depth--;
		if (depth == 0) break;
	}
	ts_tree_cursor_delete(&cursor);
	ts_tree_delete(tree);
	return out;
}
*/
import "C"

import (
	"sync"
	"unsafe"

	sitter "github.com/tree-sitter/go-tree-sitter"
	grammar "github.com/tree-sitter/tree-sitter-python/bindings/go"
)

// Missing says why this build cannot analyse Python, if it cannot.
const Missing = ""

// These do not compile unless the declarations above have the library's sizes.
var (
	_ [unsafe.Sizeof(sitter.Node{})]byte       = [C.sizeof_TSNode]byte{}
	_ [unsafe.Sizeof(sitter.TreeCursor{})]byte = [C.sizeof_TSTreeCursor]byte{}
)

var parser struct {
	sync.Mutex
	handle unsafe.Pointer
	kinds  []string
}

// parse returns the tree, and the offset of the first syntax error or -1. It goes round the Go
// binding, which calls into C several times for each node, and back into Go for each allocation.
func parse(source string) (root *node, fault int) {
	parser.Lock()
	defer parser.Unlock()
	if parser.handle == nil {
		C.ts_set_allocator(nil, nil, nil, nil)
		parser.handle = C.ts_parser_new()
		C.ts_parser_set_language(parser.handle, grammar.Language())
		python := sitter.NewLanguage(grammar.Language())
		for id := range python.NodeKindCount() {
			parser.kinds = append(parser.kinds, python.NodeKindForId(uint16(id)))
		}
	}
	tree := C.flatten(parser.handle, source)
	defer C.free(unsafe.Pointer(tree.nodes))
	flat := unsafe.Slice(tree.nodes, tree.count)
	nodes := make([]node, len(flat))
	var open []int
	for i, f := range flat {
		n := &nodes[i]
		n.start, n.end = int(f.start), int(f.end)
		if int(f.symbol) < len(parser.kinds) {
			n.kind = parser.kinds[f.symbol]
		}
		for len(open) > 0 && flat[open[len(open)-1]].depth >= f.depth {
			open = open[:len(open)-1]
		}
		if len(open) > 0 {
			nodes[open[len(open)-1]].adopt(n)
		}
		open = append(open, i)
	}
	return &nodes[0], int(tree.error)
}
