// Package holdback owns the way in which a streamed file that was cut short shows it.
package holdback

import "io"

// Enough for a line's ending and for the brace or quote before it.
const heldBytes = 3

// A Writer keeps back the end of what it is given until more follows or Finish is called. So a file
// of whole records that is abandoned stops inside one, which no parser takes for complete.
type Writer struct {
	To   io.Writer
	held []byte
}

func (w *Writer) Write(p []byte) (int, error) {
	w.held = append(w.held, p...)
	if ready := len(w.held) - heldBytes; ready > 0 {
		if _, err := w.To.Write(w.held[:ready]); err != nil {
			return 0, err
		}
		w.held = append(w.held[:0], w.held[ready:]...)
	}
	return len(p), nil
}

// Finish writes what was kept back.
func (w *Writer) Finish() error {
	_, err := w.To.Write(w.held)
	w.held = w.held[:0]
	return err
}
