package runner

import (
	"bytes"
	"encoding/json"
	"fmt"

	"google.golang.org/protobuf/proto"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/worker/runtimes"
	"github.com/sandq-dev/sandq/worker/sandbox"
)

const (
	maxDisplays     = 64
	maxDisplayBytes = 8 << 20
	// maxTextBytes is for a value, and for an exception. A program that keeps to sandq_shown.py is below it.
	maxTextBytes = 1 << 20
	// These bound the reading of what a program recorded.
	maxRecordBytes = 32 << 20
	maxRecords     = 4 * maxDisplays
	pngSignature   = "\x89PNG\r\n\x1a\n"
)

// readShown takes what is sound from the lines that sandq_shown.py writes, which a job can forge.
func readShown(records []byte) (shown *fleetv1.Shown, whole bool) {
	shown, whole = &fleetv1.Shown{}, true
	room, count := maxDisplayBytes, 0
	for line := range bytes.Lines(records) {
		var record struct {
			Value   string
			Error   *sandqv1.Exception
			Display *sandqv1.Display
		}
		if count++; count > maxRecords {
			return shown, false
		}
		if json.Unmarshal(line, &record) != nil {
			whole = false
			continue
		}
		if record.Value != "" && len(record.Value) <= maxTextBytes {
			shown.Value = record.Value
		}
		if record.Error != nil && proto.Size(record.Error) <= maxTextBytes {
			shown.Error = record.Error
		}
		display := record.Display
		if display == nil {
			continue
		}
		if !bytes.HasPrefix(display.GetPng(), []byte(pngSignature)) {
			display.Png = nil
		}
		if proto.Size(display) > room { // Its text may still fit.
			display.Html, display.Png, whole = "", nil, false
		}
		if size := proto.Size(display); size == 0 || size > room || len(shown.GetDisplays()) == maxDisplays {
			whole = false
		} else {
			shown.Displays, room = append(shown.Displays, display), room-size
		}
	}
	return shown, whole
}

// show gives an outcome what its program recorded.
func (out *outputs) show(outcome *fleetv1.Outcome, records []byte) error {
	if len(records) == 0 {
		return nil
	}
	shown, whole := readShown(records)
	out.access.hideShown(shown)
	if !whole {
		addMessage(outcome, fmt.Sprintf("some displays were left out (a result holds %d, of %d MiB in all)", maxDisplays, maxDisplayBytes>>20))
	}
	data, err := proto.Marshal(shown)
	if err == nil && len(data) > 0 {
		outcome.Shown, err = out.keep(int64(len(data)), bytes.NewReader(data))
	}
	return err
}

// watchFigures has a Python job's records of what it passed to plt.show() read, once it has ended.
func watchFigures(job *sandbox.Job, records *[]byte) {
	collect := job.Collect
	job.Collect = func(folder *sandbox.Folder) error {
		if *records = folder.InHome(runtimes.ShownFile, maxRecordBytes); collect == nil {
			return nil
		}
		return collect(folder)
	}
}
