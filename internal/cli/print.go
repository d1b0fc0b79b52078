package cli

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
	"text/tabwriter"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sandq-dev/sandq/render"
)

// A jsonWriter prints one message a line.
type jsonWriter struct {
	*bufio.Writer
	loose   []byte
	compact bytes.Buffer
}

func newJSONWriter(w io.Writer) *jsonWriter {
	return &jsonWriter{Writer: bufio.NewWriterSize(w, 64<<10)}
}

func (w *jsonWriter) print(message proto.Message) (err error) {
	options := protojson.MarshalOptions{UseProtoNames: true, EmitDefaultValues: true}
	if w.loose, err = options.MarshalAppend(w.loose[:0], message); err != nil {
		return err
	}
	// protojson varies its spacing from one build to the next, on purpose.
	w.compact.Reset()
	if err := json.Compact(&w.compact, w.loose); err != nil {
		return err
	}
	return w.printLine(w.compact.Bytes())
}

// printLine takes compact JSON, which escapes only some of what a terminal obeys.
func (w *jsonWriter) printLine(line []byte) error {
	for i := bytes.IndexFunc(line, render.Hidden); i >= 0; i = bytes.IndexFunc(line, render.Hidden) {
		r, size := utf8.DecodeRune(line[i:])
		_, _ = w.Write(line[:i])
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(w, `\u%04x`, unit)
		}
		line = line[i+size:]
	}
	_, _ = w.Write(line)
	return w.WriteByte('\n') // A bufio.Writer repeats its first error.
}

func (s *session) printJSON(message proto.Message) error {
	w := newJSONWriter(s.stdout)
	return errors.Join(w.print(message), w.Flush())
}

// printValue is printJSON for what is no message.
func (s *session) printValue(value any) error {
	line, err := json.Marshal(value)
	if err != nil {
		return err
	}
	w := newJSONWriter(s.stdout)
	return errors.Join(w.printLine(line), w.Flush())
}

// A table says how messages of one type are shown to a person.
type table[T proto.Message] struct {
	header []string
	row    func(T) []string
}

// Aligning columns takes all their cells, so a long table is aligned in parts.
const rowsAligned = 1000

// stream prints up to limit items, or all if limit is 0.
func (t table[T]) stream(s *session, items iter.Seq2[T, error], limit int) (err error) {
	asJSON, asText := newJSONWriter(s.stdout), tabwriter.NewWriter(s.stdout, 0, 0, 2, ' ', 0)
	var count int
	for item, itemErr := range items {
		if err = itemErr; err != nil {
			break
		}
		if count == limit && limit > 0 {
			defer s.note("these are the newest %d; --limit 0 lists all", limit)
			break
		}
		if s.json {
			err = asJSON.print(item)
		} else {
			err = t.printRow(asText, item, count)
		}
		if count++; err != nil {
			break
		}
	}
	if count == 0 && err == nil && !s.json {
		s.note("none found")
	}
	return errors.Join(err, asJSON.Flush(), asText.Flush())
}

func (t table[T]) printRow(w *tabwriter.Writer, item T, index int) error {
	if index == 0 {
		fmt.Fprintln(w, strings.Join(t.header, "\t"))
	}
	cells := t.row(item)
	for i, cell := range cells {
		cells[i] = render.VisibleLine(cell)
	}
	fmt.Fprintln(w, strings.Join(cells, "\t"))
	if (index+1)%rowsAligned == 0 {
		return w.Flush()
	}
	return nil
}

func (t table[T]) print(s *session, items ...T) error {
	return t.stream(s, func(yield func(T, error) bool) {
		for _, item := range items {
			if !yield(item, nil) {
				return
			}
		}
	}, 0)
}

// describe words an error for a person: a gRPC status gives its message, without its framing.
func describe(err error) string {
	type rpcError interface {
		error
		GRPCStatus() *status.Status
	}
	if rpc, ok := errors.AsType[rpcError](err); ok {
		return strings.Replace(err.Error(), rpc.Error(), rpc.GRPCStatus().Message(), 1)
	}
	return err.Error()
}

func timeText(t *timestamppb.Timestamp) string {
	if t == nil {
		return "-"
	}
	return t.AsTime().Format(time.RFC3339)
}

func secondsText(seconds float64) string {
	return time.Duration(seconds * float64(time.Second)).Round(100 * time.Microsecond).String()
}
