package gateway

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/sandq-dev/sandq/internal/store"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

func loadMessage(ctx context.Context, db *store.Store, tenant string, content *fleetv1.Content, into proto.Message) error {
	data := bytes.NewBuffer(make([]byte, 0, content.GetSize()))
	if err := db.ReadContent(ctx, tenant, content, data); err != nil {
		return err
	}
	if proto.Unmarshal(data.Bytes(), into) != nil {
		return fmt.Errorf("reading a job's %s: %w", into.ProtoReflect().Descriptor().Name(), store.ErrContentDamaged)
	}
	return nil
}

// legible gives a member's content for a person to read. Cases, their results and what a program
// showed are stored as protobuf, and come as a line of the API's JSON for each.
func legible(ctx context.Context, db *store.Store, tenant string, m store.Member) (*fleetv1.Content, error) {
	switch {
	case m.Content == nil:
	case m.Name == "cases":
		stored := &fleetv1.Cases{}
		if err := loadMessage(ctx, db, tenant, m.Content, stored); err != nil {
			return nil, err
		}
		cases := make([]*sandqv1.Case, len(stored.GetCases()))
		for i, c := range stored.GetCases() {
			cases[i] = &sandqv1.Case{Args: c.GetArgs(), Limits: c.GetLimits()}
			cases[i].Stdin, cases[i].StdinBytes = textOrBytes(c.GetStdin())
			cases[i].ExpectedStdout, cases[i].ExpectedStdoutBytes = textOrBytes(c.GetExpectedStdout())
		}
		return jsonLines(cases)
	case m.Name == "case_results":
		stored := &fleetv1.CaseResults{}
		if err := loadMessage(ctx, db, tenant, m.Content, stored); err != nil {
			return nil, err
		}
		return jsonLines(stored.GetResults())
	case m.Name == "shown":
		stored := &fleetv1.Shown{}
		if err := loadMessage(ctx, db, tenant, m.Content, stored); err != nil {
			return nil, err
		}
		// Images come last, since the text may be cut.
		var parts []proto.Message
		if stored.GetValue() != "" || stored.GetError() != nil {
			parts = append(parts, &sandqv1.Result{Value: stored.GetValue(), Error: stored.GetError()})
		}
		for _, display := range stored.GetDisplays() {
			parts = append(parts, display)
		}
		return jsonLines(parts)
	}
	return m.Content, nil
}

func textOrBytes(data []byte) (string, []byte) {
	if utf8.Valid(data) {
		return string(data), nil
	}
	return "", data
}

func jsonLines[M proto.Message](messages []M) (*fleetv1.Content, error) {
	var lines bytes.Buffer
	for _, message := range messages {
		line, err := protojson.MarshalOptions{UseProtoNames: true}.Marshal(message)
		if err == nil {
			err = json.Compact(&lines, line) // protojson varies its spacing.
		}
		if err != nil {
			return nil, err
		}
		lines.WriteByte('\n')
	}
	return fleetv1.Inline(lines.Bytes()), nil
}
