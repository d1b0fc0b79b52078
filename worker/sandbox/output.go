package sandbox

import (
	"slices"

	"golang.org/x/sys/unix"

	"github.com/sandq-dev/sandq/worker/mask"
)

// keptBytes is how much of a stream's start, and of its end, is kept when a job is stopped at its
// output limit.
const keptBytes = 64 << 10

// Output is what a job wrote to one stream.
type Output struct {
	Data []byte
	// Dropped is how many bytes are missing from Data, after its first head.
	Dropped int64
	head    int64
	mask    mask.Stream
}

func (o *Output) written() int64 { return int64(len(o.Data)) + o.Dropped }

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
		o.mask.Advance(o.Data, size)
	}
}

// keepEnds drops all but so many bytes at each end.
func (o *Output) keepEnds(each int64) {
	if extra := int64(len(o.Data)) - 2*each; extra > 0 {
		o.Data, o.Dropped, o.head = append(o.Data[:each], o.Data[each+extra:]...), o.Dropped+extra, each
	}
}

// since copies at most limit of the bytes that follow offset without a gap, and tells where they
// start, which is later than offset if some were dropped.
func (o *Output) since(offset, limit int64) (int64, []byte) {
	kept := o.Data[min(offset, o.head):o.head]
	if len(kept) == 0 {
		offset = max(offset, o.head+o.Dropped)
		kept = o.Data[offset-o.Dropped:]
		kept = kept[:max(0, len(kept)-o.mask.Held())]
	}
	return offset, slices.Clone(kept[:min(limit, int64(len(kept)))])
}

// printout is both of a job's streams, and what is done about their limit.
type printout struct {
	stdout, stderr Output
	limit          int64
	// endless says that the job goes on past the limit.
	endless bool
	// spilling says that it is being stopped but not killed, and must not be held up by a full pipe.
	spilling bool
}

func (p *printout) overflowed() bool { return p.stdout.written()+p.stderr.written() > p.limit }

// read takes what the pipes hold, but not without end: a job can write as fast.
func (p *printout) read(s streams) {
	if !p.endless && !p.spilling {
		limit := p.limit + keptBytes
		p.stdout.readFrom(s.stdout.reader, limit-int64(len(p.stderr.Data)))
		p.stderr.readFrom(s.stderr.reader, limit+keptBytes-int64(len(p.stdout.Data)))
		return
	}
	const largestPipe = 1 << 20
	for pipe, o := range map[int]*Output{s.stdout.reader: &p.stdout, s.stderr.reader: &p.stderr} {
		// Cutting only once there is as much to drop as to move copies each byte at most once.
		if p.overflowed() && int64(len(o.Data)) > 3*p.ends() {
			o.keepEnds(p.ends())
		}
		o.readFrom(pipe, int64(len(o.Data))+largestPipe)
	}
}

func (p *printout) ends() int64 {
	if p.endless {
		return p.limit / 4
	}
	return keptBytes
}

// final gives what is kept.
func (p *printout) final(cutShort bool) (stdout, stderr Output) {
	p.stdout.mask.End(p.stdout.Data, cutShort)
	p.stderr.mask.End(p.stderr.Data, cutShort)
	if p.overflowed() {
		p.stdout.keepEnds(p.ends())
		p.stderr.keepEnds(p.ends())
	}
	return p.stdout, p.stderr
}
