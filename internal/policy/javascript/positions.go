package javascript

import (
	"bytes"
	"encoding/json"
	"sort"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// A cursor finds where in the text a walk is, since the tree has no positions. The walk passes
// every name and literal, and between those the text has only keywords, punctuation and comments.
type cursor struct {
	text []byte
	// Where the last token passed begins, from 1, and where the search for the next does.
	here, next int
}

// No more than this lies between two tokens, spaces and comments aside. If one is not found, only a
// line is wrong.
const reach = 256

func (c *cursor) pass(token []byte) {
	for at, passed := c.next, 0; len(token) > 0 && at < len(c.text) && passed < reach; at++ {
		switch rest := c.text[at:]; {
		case rest[0] <= ' ':
		case bytes.HasPrefix(rest, []byte("//")):
			at += max(bytes.IndexByte(rest, '\n'), 1)
		case bytes.HasPrefix(rest, []byte("/*")):
			at += max(bytes.Index(rest, []byte("*/")), 0) + 1
		case bytes.HasPrefix(rest, token) && !c.isWithinWord(at) && !c.isWithinWord(at+len(token)):
			c.here, c.next = at+1, at+len(token)
			return
		default:
			passed++
		}
	}
}

func (c *cursor) isWithinWord(at int) bool {
	return at > 0 && at < len(c.text) && isWord(c.text[at-1]) && isWord(c.text[at])
}

func isWord(c byte) bool {
	return c == '_' || c == '$' || c >= utf8.RuneSelf || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z'
}

// A lineTable gives the line of the source for each stretch of the text that was parsed.
type lineTable []stretch

type stretch struct{ offset, line int }

func linesOf(source string) (table lineTable) {
	offset := 0
	for line := range strings.Lines(source) {
		table, offset = append(table, stretch{offset, len(table) + 1}), offset+len(line)
	}
	return table
}

func (t lineTable) at(offset int) int {
	if after := sort.Search(len(t), func(i int) bool { return t[i].offset > offset }); after > 0 {
		return t[after-1].line
	}
	return 0
}

func readSourceMap(sourceMap, printed []byte) lineTable {
	var parsed struct {
		Mappings string `json:"mappings"`
	}
	if json.Unmarshal(sourceMap, &parsed) != nil {
		return nil
	}
	var table lineTable
	offset, line := 0, 1
	for printedLine := range strings.SplitSeq(parsed.Mappings, ";") {
		for segment := range strings.SplitSeq(printedLine, ",") {
			fields := readSegment(segment)
			// Columns count UTF-16 units.
			for columns := fields[0]; columns > 0 && offset < len(printed); {
				c, size := utf8.DecodeRune(printed[offset:])
				offset, columns = offset+size, columns-utf16.RuneLen(c)
			}
			if line += fields[2]; len(table) == 0 || table[len(table)-1].line != line {
				table = append(table, stretch{offset, line})
			}
		}
		offset += bytes.IndexByte(printed[offset:], '\n') + 1
	}
	return table
}

// readSegment decodes the changes in printed column, file and source line.
func readSegment(segment string) (fields [3]int) {
	const digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
	field, value, shift := 0, 0, 0
	for i := 0; i < len(segment) && field < len(fields); i++ {
		digit := strings.IndexByte(digits, segment[i])
		value, shift = value|digit&31<<shift, shift+5
		if digit < 32 {
			fields[field] = value >> 1 * (1 - 2*(value&1))
			field, value, shift = field+1, 0, 0
		}
	}
	return fields
}
