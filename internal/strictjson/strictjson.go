// Package strictjson owns reading a user's JSON into a message, and saying plainly what is wrong.
package strictjson

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

var (
	// protojson starts with "proto:" and either kind of space.
	prefix = regexp.MustCompile(`^proto:[\s\x{a0}]*`)
	// Every escape is matched, so that the second backslash of a pair starts none.
	escape = regexp.MustCompile(`(?i)\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})|\\.`)
	// It names a field in camel case, where the API has memory_mb.
	fieldName = regexp.MustCompile(`invalid value for \w+ field \w+`)
	capital   = regexp.MustCompile(`[A-Z]`)
)

// Unmarshal refuses unknown fields, and text that is not Unicode.
func Unmarshal(data []byte, message proto.Message) error {
	err := protojson.Unmarshal(data, message)
	if err == nil {
		return nil
	}
	// protojson blames whatever follows a lone surrogate.
	if half := loneSurrogate(data); half != nil {
		return fmt.Errorf("%s is half of a character (a lone surrogate): remove it, or cut the text between characters", half)
	}
	return errors.New(fieldName.ReplaceAllStringFunc(strings.TrimSpace(prefix.ReplaceAllString(err.Error(), "")), snakeCase))
}

func snakeCase(text string) string {
	return strings.ToLower(capital.ReplaceAllString(text, "_$0"))
}

func loneSurrogate(data []byte) []byte {
	for {
		at := escape.FindSubmatchIndex(data)
		if at == nil {
			return nil
		}
		if at[2] >= 0 {
			return data[at[2]:at[3]]
		}
		data = data[at[1]:]
	}
}
