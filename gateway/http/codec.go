package http

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/sandq-dev/sandq/gateway/internal/check"
	"github.com/sandq-dev/sandq/gateway/internal/front"
	"github.com/sandq-dev/sandq/internal/strictjson"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

const byteOrderMark = "\uFEFF"

var errBodyTooLarge = fmt.Errorf("the body is past the limit of %d MiB, and a job may hold %d MiB; upload large content with POST %s and give its file_id",
	front.MaxBodyBytes>>20, sandqv1.MaxJobBytes>>20, filesPath)

var codec = jsonCodec{&runtime.JSONPb{MarshalOptions: protojson.MarshalOptions{UseProtoNames: true, EmitDefaultValues: true}}}

// jsonCodec is protobuf's JSON, strict about what it reads and plain in saying what is wrong.
type jsonCodec struct{ *runtime.JSONPb }

// Marshal ends a whole reply with a newline. The lines of a stream come wrapped in a map, and get
// theirs from the stream.
func (c jsonCodec) Marshal(v any) ([]byte, error) {
	data, err := c.JSONPb.Marshal(v)
	if _, whole := v.(proto.Message); whole && err == nil {
		data = append(data, '\n')
	}
	return data, err
}

func (jsonCodec) NewDecoder(r io.Reader) runtime.Decoder {
	body := bufio.NewReaderSize(r, len(byteOrderMark))
	// A failed Peek fails again when the decoder reads.
	if start, _ := body.Peek(len(byteOrderMark)); string(start) == byteOrderMark {
		_, _ = body.Discard(len(start))
	}
	return decoder{json.NewDecoder(body)}
}

// decoder keeps json.Decoder's Token, by which the generated routes refuse what follows a request.
type decoder struct{ *json.Decoder }

func (d decoder) Decode(v any) error {
	err := d.decode(v.(proto.Message))
	// The usual words quote what is wrong, which here may be the secret.
	if _, secret := v.(*sandqv1.SetSecretRequest); secret && err != nil && !errors.Is(err, io.EOF) {
		return errors.New(`the body is not a valid SetSecretRequest; send {"value": "..."}, with the secret as one JSON string`)
	}
	return err
}

func (d decoder) decode(message proto.Message) error {
	var raw json.RawMessage
	err := d.Decoder.Decode(&raw)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return errBodyTooLarge
	}
	if errors.Is(err, io.EOF) {
		return io.EOF
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("the body is not JSON: %w, at byte %d", err, syntax.Offset)
	}
	if err != nil {
		return fmt.Errorf("the body is not whole JSON: %w", err)
	}
	if commas(raw) >= sandqv1.MaxRequestValues {
		return check.ErrTooManyValues
	}
	if err := strictjson.Unmarshal(raw, message); err != nil {
		return explain(err, message.ProtoReflect().Descriptor())
	}
	return nil
}

// commas counts those outside strings in valid JSON, which is about how many values it holds.
func commas(raw []byte) (n int) {
	quoted := false
	for i := 0; i < len(raw); i++ {
		switch c := raw[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case c == ',' && !quoted:
			n++
		}
	}
	return n
}

func explain(err error, message protoreflect.MessageDescriptor) error {
	return fmt.Errorf("the body is not a valid %s: %s; its fields are %s", message.Name(), shorten(err.Error()),
		outline(message, map[protoreflect.FullName]bool{}))
}

// outline lists a message's fields with their shapes, such as: code, args[], limits{cpus}. A shape
// that has been told already is not told again.
func outline(message protoreflect.MessageDescriptor, told map[protoreflect.FullName]bool) string {
	if told[message.FullName()] {
		return "..."
	}
	told[message.FullName()] = true
	names := make([]string, message.Fields().Len())
	for i := range names {
		field := message.Fields().Get(i)
		names[i] = string(field.Name())
		if field.IsList() {
			names[i] += "[]"
		}
		if inner := field.Message(); field.IsMap() {
			names[i] += "{}"
		} else if inner != nil && inner.ParentFile().Package() == message.ParentFile().Package() {
			names[i] += "{" + outline(inner, told) + "}"
		}
	}
	return strings.Join(names, ", ")
}

// shorten bounds how much of a request an error repeats.
func shorten(text string) string {
	const most = 200
	if len(text) > most {
		text = text[:most] + "..."
	}
	return text
}
