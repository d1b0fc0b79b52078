package sandbox

import (
	"errors"
	"fmt"
	"path"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sandq-dev/sandq/worker/sandbox/link"
)

// An Obstacle is a call's file that could not be written, for what the job has made of its folder.
type Obstacle struct {
	// File is its place among the call's.
	File  int
	Cause unix.Errno
}

func (o *Obstacle) Error() string { return fmt.Sprintf("writing file %d: %v", o.File, o.Cause) }

// deliver writes a call's files while the job is frozen.
func (r *Resident) deliver(files []File) error {
	s := &r.cell.scratch
	for i, file := range files {
		s.unlink(file.Path)
		// Dated back like a job's input, a source would pass for older than what was built from the last.
		err := s.put(file, unix.Timespec{Nsec: unix.UTIME_NOW})
		if r.touched = fileTime(); err == nil {
			continue
		}
		s.unlink(file.Path)
		for _, cause := range []unix.Errno{unix.ENOSPC, unix.EEXIST, unix.ENOTDIR, unix.ELOOP, unix.EACCES, unix.EMLINK} {
			if errors.Is(err, cause) {
				return &Obstacle{i, cause}
			}
		}
		return err
	}
	// The clock for files is coarse. Until it ticks, a rewrite could leave a file's version as it is.
	for r.touched == fileTime() {
		time.Sleep(time.Millisecond)
	}
	return nil
}

func fileTime() int64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &now) // Every kernel has this clock.
	return now.Nano()
}

// unlink removes a file or a link, if there is one. What stays is in the way of put, which says so.
func (s *scratch) unlink(name string) {
	if parent, err := s.open(path.Dir(name), unix.O_PATH|unix.O_DIRECTORY, 0); err == nil {
		_ = unix.Unlinkat(parent, path.Base(name), 0)
		link.CloseAll(parent)
	}
}

// What a survey finds is held in the worker's own memory, for as long as the job is idle.
const surveyRoom, findingBytes = 24 << 20, 128

// A finding is one step of a walk.
type finding struct {
	Written
	err error
}

// survey shows the job's folder to look, and then makes all that is in it the next call's input.
// One walk serves both.
func (r *Resident) survey(look func(*Folder) error) error {
	s := &r.cell.scratch
	folder, inputs, found := &Folder{s}, map[string]version{}, []finding{}
	room := surveyRoom
	for file, err := range folder.all() {
		if room -= findingBytes + len(file.Path); room < 0 {
			found = append(found, finding{file, errors.New("the folder has too many files")})
			break
		}
		found, inputs[file.Path], r.touched = append(found, finding{file, err}), file.version, max(r.touched, file.touched)
	}
	s.surveyed = found
	defer func() { s.surveyed, s.inputs = nil, inputs }()
	return look(folder)
}
