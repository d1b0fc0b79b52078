// Package batchfile owns the batch file: one job a line, in the JSON of the HTTP API.
package batchfile

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"os"
	"regexp"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"google.golang.org/protobuf/encoding/protodelim"

	"github.com/sandq-dev/sandq/internal/strictjson"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

const bufferBytes = 64 << 10

// A File is a batch file that was found well-formed to its end. Its jobs wait on disk, so memory
// does not grow with their number, and a later change to the original does not reach them.
type File struct {
	// Len is the number of jobs.
	Len int
	// Digest is the same for files that differ only in encoding, line ends and blank lines.
	Digest []byte
	spool  *os.File
}

// Read checks all of r. An error in it names the line.
func Read(r io.Reader) (*File, error) {
	spool, err := os.CreateTemp("", "sandq-batch-")
	if err != nil {
		return nil, fmt.Errorf("setting the jobs aside (TMPDIR says where): %w", err)
	}
	// Where an open file can be removed, not even a killed process leaves it behind.
	_ = os.Remove(spool.Name())
	file := &File{spool: spool}
	if err := file.fill(r); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func (f *File) fill(r io.Reader) error {
	lines := bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(make([]byte, bufferBytes), math.MaxInt)
	spool, digest := bufio.NewWriterSize(f.spool, bufferBytes), sha256.New()
	var job sandqv1.Job
	for number := 1; lines.Scan(); number++ {
		line := bytes.TrimSpace(lines.Bytes())
		if len(line) == 0 {
			continue
		}
		if err := strictjson.Unmarshal(line, &job); err != nil {
			return errors.Join(lines.Err(), malformed(number, err))
		}
		if _, err := protodelim.MarshalTo(spool, &job); err != nil {
			return fmt.Errorf("setting the jobs aside (TMPDIR says where): %w", err)
		}
		digest.Write(line)
		f.Len++
	}
	f.Digest = digest.Sum(nil)
	return errors.Join(lines.Err(), spool.Flush())
}

// The parser is given one line at a time, so the position in its errors is always on line 1.
var parserNoise = regexp.MustCompile(`^(syntax error )?\(line \d+:\d+\): `)

func malformed(number int, err error) error {
	return fmt.Errorf(`line %d: %s; each line must be one whole job, such as {"language": "python", "code": "print(1)"}`,
		number, parserNoise.ReplaceAllString(err.Error(), ""))
}

// Jobs yields the jobs in order, from the first each time.
func (f *File) Jobs() iter.Seq2[*sandqv1.Job, error] {
	return func(yield func(*sandqv1.Job, error) bool) {
		spool := bufio.NewReaderSize(io.NewSectionReader(f.spool, 0, math.MaxInt64), bufferBytes)
		for range f.Len {
			job := &sandqv1.Job{}
			err := protodelim.UnmarshalOptions{MaxSize: -1}.UnmarshalFrom(spool, job)
			if !yield(job, err) || err != nil {
				return
			}
		}
	}
}

// Close frees the disk space that the jobs take.
func (f *File) Close() error {
	return errors.Join(f.spool.Close(), os.RemoveAll(f.spool.Name()))
}
