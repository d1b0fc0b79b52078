package cgroup

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"

	"golang.org/x/sys/unix"
)

// A gauge is a number in a cgroup file that is kept open: the one after key, or the whole file.
type gauge struct {
	fd  int
	key string
}

// noGauge stands for a file that this kernel lacks, and reads as 0.
var noGauge = gauge{fd: -1}

// A reader reads gauges, and keeps their errors for the end.
type reader struct {
	buffer [1024]byte
	err    error
}

func (r *reader) read(g gauge) int64 {
	if g == noGauge {
		return 0
	}
	size, err := unix.Pread(g.fd, r.buffer[:], 0)
	if err != nil {
		r.err = errors.Join(r.err, fmt.Errorf("reading a cgroup counter: %w", err))
		return 0
	}
	for line := range bytes.Lines(r.buffer[:size]) {
		space := bytes.IndexByte(line, ' ')
		if string(line[:max(space, 0)]) == g.key {
			value, err := strconv.ParseInt(string(bytes.TrimSpace(line[space+1:])), 10, 64)
			r.err = errors.Join(r.err, err)
			return value
		}
	}
	r.err = errors.Join(r.err, fmt.Errorf("the kernel keeps no cgroup counter %q", g.key))
	return 0
}
