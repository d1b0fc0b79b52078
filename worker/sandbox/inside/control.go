package inside

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Each job has a control socket, a stream between the worker and whatever starts the job: its
// cell's init, or a fork server and its child. The worker writes a Command and shuts its side.
// The other side writes one line, and closes:
//
//	exit WAIT_STATUS PEAK_RESIDENT_KIB     the job's process has ended
//	fault TEXT                             it could not be started
//
// The job itself never holds the socket.

// A Command is a program's arguments, the first being its path, and its environment.
type Command struct {
	Args []string
	Env  []string
}

// Encode gives the number of arguments, the arguments and the environment, with NULs between.
func (c Command) Encode() []byte {
	encoded := strconv.AppendInt(nil, int64(len(c.Args)), 10)
	for _, words := range [][]string{c.Args, c.Env} {
		for _, word := range words {
			encoded = append(append(encoded, 0), word...)
		}
	}
	return encoded
}

func decodeCommand(encoded []byte) (Command, error) {
	words := strings.Split(string(encoded), "\x00")
	count, err := strconv.Atoi(words[0])
	if err != nil || count < 1 || count >= len(words) {
		return Command{}, errors.New("the command is cut short")
	}
	return Command{Args: words[1 : 1+count], Env: words[1+count:]}, nil
}

// An Exit is how a job's process ended.
type Exit struct {
	Status          unix.WaitStatus
	PeakResidentKiB int64
}

func (e Exit) encode() []byte { return fmt.Appendf(nil, "exit %d %d\n", e.Status, e.PeakResidentKiB) }

// DecodeExit reads the line from a control socket.
func DecodeExit(line string) (Exit, error) {
	var e Exit
	if text, failed := strings.CutPrefix(line, "fault "); failed {
		text, _, _ = strings.Cut(text, "\n")
		return e, fmt.Errorf("starting the job: %s", text)
	}
	if _, err := fmt.Sscanf(line, "exit %d %d\n", &e.Status, &e.PeakResidentKiB); err != nil {
		return e, errors.New("the process that started the job died")
	}
	return e, nil
}
