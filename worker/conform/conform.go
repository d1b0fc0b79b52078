// Package conform owns the checking of a job's output against its schema. Some schemas take any time
// and memory, and a check cannot be interrupted, so it is made by a helper: this same program,
// started under another name, which lasts from one check to the next.
package conform

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"syscall"
)

// idle has the helpers that wait for a check. They end with this process, which closes their input.
var idle = make(chan *helper, 4)

// Check says what is wrong with output, or nothing if it satisfies the schema. An error says nothing
// of the output.
func Check(schema, output []byte) (wrong string, err error) {
	var h *helper
	select {
	case h = <-idle:
	default:
		if h, err = start(); err != nil {
			return "", fmt.Errorf("starting a check of the output: %w", err)
		}
	}
	var said answer
	if err = h.questions.Encode(question{schema, output}); err == nil {
		err = h.answers.Decode(&said)
	}
	if err != nil {
		return "", fmt.Errorf("checking the output: %w", errors.Join(err, h.end()))
	}
	if !said.Last {
		select {
		case idle <- h:
			return said.Wrong, nil
		default:
		}
	}
	return said.Wrong, h.end()
}

type helper struct {
	cmd       *exec.Cmd
	stdin     io.Closer
	questions *gob.Encoder
	answers   *gob.Decoder
}

func start() (*helper, error) {
	// In a group of its own it is spared the Ctrl-C that drains the worker.
	cmd := &exec.Cmd{Path: "/proc/self/exe", Args: []string{helperName}, Env: []string{}, SysProcAttr: &syscall.SysProcAttr{Setpgid: true}}
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	return &helper{cmd, stdin, gob.NewEncoder(stdin), gob.NewDecoder(stdout)}, cmd.Start()
}

func (h *helper) end() error { return errors.Join(h.stdin.Close(), h.cmd.Wait()) }
