package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"

	"github.com/gofrs/flock"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// A feed is an export that goes on from run to run. Lines are made durable before their cursor is,
// and those that a killed run left after its cursor are found again. So a file gets each entry once.
type feed struct {
	// request has the cursor.
	request *sandqv1.ExportAuditEntriesRequest
	// cursorPath is empty if the place is not kept, and file is nil for standard output.
	cursorPath string
	file       *os.File
}

// feedState is what a cursor file holds.
type feedState struct {
	Request json.RawMessage `json:"request"`
	// Written is how long the output file was.
	Written int64 `json:"written"`
}

func (s *session) feed(ctx context.Context, request *sandqv1.ExportAuditEntriesRequest, out, cursorPath string) error {
	f, lines := &feed{request: request, cursorPath: cursorPath}, s.stdout
	if !isStdout(out) {
		if info, err := os.Stat(out); err == nil && !info.Mode().IsRegular() {
			return fmt.Errorf("--out: %s is not a regular file; send standard output there instead", out)
		}
		file, err := os.OpenFile(out, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
		if err != nil {
			return fmt.Errorf("--out: %w", err)
		}
		defer file.Close()
		f.file, f.cursorPath, lines = file, cmp.Or(cursorPath, out+".cursor"), file
	}
	if f.cursorPath != "" {
		// The cursor file is replaced at each step, so it cannot hold the lock itself.
		lock := flock.New(f.cursorPath + ".lock")
		if locked, err := lock.TryLock(); !locked {
			return fmt.Errorf("%s: %w", f.cursorPath, cmp.Or(err, errors.New("another export is using it")))
		}
		defer lock.Close()
		if err := f.load(); err != nil {
			return fmt.Errorf("%s: %w", f.cursorPath, err)
		}
	}
	s.notePeriod(request.Filter)
	for served := false; ; {
		err := s.ExportAudit(ctx, request, func(part *sandqv1.ExportAuditEntriesResponse) error {
			if _, err := lines.Write(part.Data); err != nil {
				return err
			}
			request.Cursor, served = part.Cursor, true
			return f.save()
		})
		if !request.Follow || !served || status.Code(err) != codes.Unavailable {
			return err
		}
		s.note("%s; still trying", describe(err))
	}
}

// load takes up the place that the last run reached.
func (f *feed) load() error {
	length, err := f.length()
	if err != nil {
		return err
	}
	text, err := os.ReadFile(f.cursorPath)
	switch {
	case errors.Is(err, os.ErrNotExist) && length > 0:
		return fmt.Errorf("it does not exist, so what %s holds would be repeated; move that away, or name its cursor", f.file.Name())
	case errors.Is(err, os.ErrNotExist):
		return nil // The first part has no lines, so the cursor is saved before any is written.
	case err != nil:
		return err
	}
	var state feedState
	saved := &sandqv1.ExportAuditEntriesRequest{}
	if json.Unmarshal(bytes.TrimPrefix(text, []byte("\uFEFF")), &state) != nil || protojson.Unmarshal(state.Request, saved) != nil || state.Written < 0 {
		return errors.New("it is not a cursor that sandq wrote; name another file")
	}
	// "--since 7d" is another time at each run, and would leave a gap after a week's pause.
	f.request.Filter.StartTime, f.request.Cursor = saved.GetFilter().GetStartTime(), saved.Cursor
	if saved.Follow = f.request.Follow; !proto.Equal(saved, f.request) {
		return errors.New("it was made with another format or filter; repeat those, or start a new file with a new cursor")
	}
	// A shorter file has been rotated.
	if length > state.Written {
		return f.adopt(state.Written, length)
	}
	return nil
}

// adopt goes on after the whole lines that a killed run left, and drops a broken one. A program that
// tails the file may have read them, so they are not written again.
func (f *feed) adopt(from, to int64) error {
	// One part, whose last record may be large.
	const most = 64 << 20
	foreign := fmt.Errorf("%s has grown by lines that are not this export's; move it away", f.file.Name())
	if to-from > most {
		return foreign
	}
	left := make([]byte, to-from)
	if _, err := f.file.ReadAt(left, from); err != nil {
		return err
	}
	whole := left[:bytes.LastIndexByte(left, '\n')+1]
	if len(whole) > 0 {
		var last struct {
			Index    *int64
			Metadata struct{ Sequence *int64 }
		}
		err := json.Unmarshal(whole[bytes.LastIndexByte(whole[:len(whole)-1], '\n')+1:], &last)
		index := cmp.Or(last.Index, last.Metadata.Sequence)
		if err != nil || index == nil {
			return foreign
		}
		f.request.Cursor = strconv.FormatInt(*index+1, 10)
	}
	// By name, since Windows does not let a file that is open for appending be cut.
	return os.Truncate(f.file.Name(), from+int64(len(whole)))
}

func (f *feed) length() (int64, error) {
	if f.file == nil {
		return 0, nil
	}
	if err := f.file.Sync(); err != nil {
		return 0, err
	}
	return f.file.Seek(0, io.SeekEnd)
}

func (f *feed) save() (err error) {
	if f.cursorPath == "" {
		return nil
	}
	var state feedState
	if state.Written, err = f.length(); err != nil {
		return err
	}
	if state.Request, err = (protojson.MarshalOptions{UseProtoNames: true}).Marshal(f.request); err != nil {
		return err
	}
	return replaceFile(f.cursorPath, func(w io.Writer) error { return json.NewEncoder(w).Encode(state) })
}
