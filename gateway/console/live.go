package console

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
	"unicode/utf8"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/render"
)

const (
	// A pulse keeps a proxy from closing the stream, which would cost a new read on record, and ends
	// the stream of a sign-in that has ended.
	pulseInterval = 5 * time.Second
	offsetFormat  = "%d.%d.%d"
)

// live follows an execution's output as server-sent events. However long it lasts, it is one read.
func (v *visit) live() error {
	f := &follower{w: v.w, at: &sandqv1.OutputOffset{}, held: map[sandqv1.Stream]string{}}
	_, _ = fmt.Sscanf(v.r.Header.Get("Last-Event-ID"), offsetFormat, &f.at.Attempt, &f.at.Stdout, &f.at.Stderr) // Without one, from the start.
	pieces, ended := make(chan *sandqv1.OutputPiece), make(chan error, 1)
	go func(from *sandqv1.OutputOffset) {
		// Within the process even this call waits for the first piece.
		stream, err := v.api.StreamOutput(v.ctx, &sandqv1.StreamOutputRequest{Id: v.r.PathValue("id"), Offset: from, Follow: true})
		for err == nil {
			var piece *sandqv1.OutputPiece
			if piece, err = stream.Recv(); err == nil {
				select {
				case pieces <- piece:
				case <-v.ctx.Done():
				}
			}
		}
		ended <- err
	}(f.at)

	v.w.Header().Set("Content-Type", "text/event-stream")
	v.w.Header().Set("X-Accel-Buffering", "no")
	pulse := time.NewTicker(pulseInterval)
	defer pulse.Stop()
	for http.NewResponseController(v.w).Flush() == nil {
		select {
		case piece := <-pieces:
			f.send(piece)
		case <-pulse.C:
			if key, _ := v.token.open(v.ctx, v.SignIns.SignIn, asCookie); key == "" { // The browser comes back, and is told.
				return nil
			}
			fmt.Fprint(v.w, ":\n\n")
		case err := <-ended:
			if errors.Is(err, io.EOF) {
				fmt.Fprint(v.w, "event: end\ndata:\n\n")
			} else if status.Code(err) != codes.Unavailable { // After that one the browser comes back by itself.
				fmt.Fprint(v.w, "event: broken\ndata:\n\n")
			}
			return nil
		}
	}
	return nil
}

// A follower turns pieces, which may end inside a character, into text.
type follower struct {
	w  io.Writer
	at *sandqv1.OutputOffset
	// held is the unfinished end of each stream.
	held map[sandqv1.Stream]string
}

func (f *follower) send(piece *sandqv1.OutputPiece) {
	var notice string
	if attempt := piece.GetEnd().GetAttempt(); attempt != f.at.GetAttempt() && f.at.GetAttempt() > 0 {
		notice = fmt.Sprintf("\n[attempt %d]\n", attempt)
		clear(f.held)
	}
	if dropped := piece.GetDroppedBytes(); dropped > 0 {
		notice += fmt.Sprintf("\n[%s dropped]\n", size(dropped))
	}
	text := f.held[piece.GetStream()] + string(piece.GetData())
	end := len(text)
	if end > 0 {
		if last := characterStart(text, end-1); !utf8.FullRuneInString(text[last:]) || text[last] == '\r' {
			end = last
		}
	}
	f.at, f.held[piece.GetStream()] = piece.GetEnd(), text[end:]
	data, _ := json.Marshal(map[string]string{ // Strings always encode.
		"stream": strings.ToLower(piece.GetStream().String()), "text": notice + render.Visible(strings.ReplaceAll(text[:end], "\r\n", "\n")),
	})
	fmt.Fprintf(f.w, "id: "+offsetFormat+"\ndata: %s\n\n", f.at.GetAttempt(),
		f.at.GetStdout()-int64(len(f.held[sandqv1.Stream_STDOUT])), f.at.GetStderr()-int64(len(f.held[sandqv1.Stream_STDERR])), data)
}
