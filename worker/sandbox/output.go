package sandbox

import (
	"slices"

	"golang.org/x/sys/unix"
)

// keptBytes is how much of a stream's start, and of its end, is kept past the output limit.
const keptBytes = 64 << 10

// Output is what a job wrote to one stream.
type Output struct {
	Data []byte
	// Dropped is how many bytes are missing from the middle of Data.
	Dropped int64
}

// readFrom reads a pipe until it is empty, or until there are limit bytes in all.
func (o *Output) readFrom(pipe int, limit int64) {
	for int64(len(o.Data)) < limit {
		if len(o.Data) == cap(o.Data) {
			o.Data = slices.Grow(o.Data, max(256, int(min(int64(len(o.Data)), limit-int64(len(o.Data))))))
		}
		size, _ := unix.Read(pipe, o.Data[len(o.Data):cap(o.Data)])
		if size <= 0 {
			return
		}
		o.Data = o.Data[:len(o.Data)+size]
	}
}

func (o *Output) keepEnds() {
	if extra := len(o.Data) - 2*keptBytes; extra > 0 {
		o.Data = slices.Concat(o.Data[:keptBytes], o.Data[keptBytes+extra:])
		o.Dropped = int64(extra)
	}
}
