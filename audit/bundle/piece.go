package bundle

import (
	"bytes"
	"encoding/base64"
	"strings"
	"unicode/utf8"
)

// A value is written in pieces, each of which ends a line. A piece is text if it can be, so that a
// person can read it. That takes only these of JSON's escapes, which are much faster to undo than all.
const (
	pieceBytes   = 64 << 10
	maxLineBytes = 1 << 20

	escaped, escapes = "\"\\\n\r\t", `"\nrt`
	textMember       = `"text":"`
	base64Member     = `"base64":"`
	lineEnd          = "\"}\n"
)

// cutPiece ends a piece between characters where it can.
func cutPiece(value []byte) (piece, rest []byte) {
	end := min(len(value), pieceBytes)
	for end < len(value) && end > pieceBytes-utf8.UTFMax && !utf8.RuneStart(value[end]) {
		end--
	}
	return value[:end], value[end:]
}

func appendPiece(line, piece []byte) []byte {
	start, ok := len(line), utf8.Valid(piece)
	line = append(line, textMember...)
	for i := 0; ok && i < len(piece); i++ {
		if b := piece[i]; b >= ' ' && b != '"' && b != '\\' {
			line = append(line, b)
		} else if which := strings.IndexByte(escaped, b); which >= 0 {
			line = append(line, '\\', escapes[which])
		} else {
			ok = false
		}
	}
	if !ok {
		line = base64.StdEncoding.AppendEncode(append(line[:start], base64Member...), piece)
	}
	return append(line, lineEnd...)
}

// decodePiece appends to value the piece that is the rest of a line.
func decodePiece(value, line []byte) ([]byte, bool) {
	line, ended := bytes.CutSuffix(line, []byte(lineEnd))
	if encoded, ok := bytes.CutPrefix(line, []byte(base64Member)); ok {
		value, err := base64.StdEncoding.AppendDecode(value, encoded)
		return value, ended && err == nil
	}
	text, ok := bytes.CutPrefix(line, []byte(textMember))
	for ok {
		plain, rest, found := bytes.Cut(text, []byte{'\\'})
		// With a bare quote, another reader of JSON would see something else than what is hashed.
		if value, ok = append(value, plain...), bytes.IndexByte(plain, '"') < 0; !found {
			break
		}
		which := -1
		if len(rest) > 0 {
			which = strings.IndexByte(escapes, rest[0])
		}
		if which < 0 {
			return nil, false
		}
		value, text = append(value, escaped[which]), rest[1:]
	}
	return value, ok && ended
}
