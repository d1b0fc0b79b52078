package runner

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/worker/sandbox"
	"github.com/sandq-dev/sandq/worker/sandbox/disk"
	"github.com/sandq-dev/sandq/worker/sandbox/rootfs"
	"github.com/sandq-dev/sandq/worker/saves"
)

// kept describes the job's checkpoint and volumes to the sandbox.
func (a *attendant) kept() sandbox.Kept {
	spec := a.attempt.Spec
	if len(spec.GetFolders()) == 0 {
		return sandbox.Kept{}
	}
	a.folders = saves.New(a.attempt.Gateway, spec)
	kept := sandbox.Kept{Room: spec.FolderRoom(), Collect: a.saveLast}
	for _, folder := range spec.GetFolders() {
		kept.Folders = append(kept.Folders, rootfs.Folder{Path: saves.Path(folder), ReadOnly: folder.GetReadOnly()})
	}
	if kept.Room > 0 || a.attempt.Resumed {
		kept.Fill = func(roots []*os.Root) error {
			if err := a.folders.Restore(a.ctx, roots); err != nil {
				return fmt.Errorf("%w: %w", errFetching, err)
			}
			return nil
		}
	}
	return kept
}

// keepSaving lets the job go on after a save that fails, since the next may not. However large its
// folders, it runs for at least as long as it was frozen.
func (a *attendant) keepSaving(interval time.Duration) {
	over := a.running.Over()
	for due := time.NewTimer(interval); ; {
		select {
		case <-over.Done():
			return
		case <-due.C:
		}
		began := time.Now()
		if err := a.saveRunning(func() { due.Reset(max(interval, time.Since(began))) }); over.Err() == nil {
			a.noteSave(err)
		}
	}
}

// saveRunning freezes the job only while what has changed is copied, so that it never waits for a gateway.
// What is being sent when the job ends is still finished, so that the last save has little to add.
func (a *attendant) saveRunning(thawed func()) error {
	var capture *saves.Capture
	stage, err := disk.Nameless(a.runner.diskDir)
	if err == nil {
		defer stage.Close()
		err = a.running.Frozen(func(roots []*os.Root) (err error) {
			capture, err = a.folders.Capture(a.running.Over(), roots, stage)
			return err
		})
	}
	if thawed(); err != nil {
		return err
	}
	return a.folders.Send(a.wanted, capture)
}

// saveLast saves what the job left, also if it was cancelled. Only a refusal is the job's own doing.
func (a *attendant) saveLast(roots []*os.Root) error {
	a.leave()
	capture, err := a.folders.Capture(a.wanted, roots, nil)
	if err == nil {
		err = a.folders.Send(a.wanted, capture)
	}
	if a.noteSave(err) {
		return nil
	}
	return err
}

// noteSave tells whether a save was refused.
func (a *attendant) noteSave(err error) bool {
	if err == nil {
		a.unsaved.Store(nil)
		return false
	}
	why := "the worker failed to; its log says why"
	_, refused := errors.AsType[saves.Refusal](err)
	if refused {
		why = err.Error()
	} else if a.wanted.Err() == nil {
		a.runner.logger.Warn("a job's folders were not saved", "error", err)
	}
	a.unsaved.Store(&why)
	return refused
}

// admitUnsaved keeps a job from passing for a success while what it wrote to a volume is lost.
func (a *attendant) admitUnsaved(outcome *fleetv1.Outcome) {
	why := a.unsaved.Load()
	if why == nil {
		return
	}
	addMessage(outcome, "what the job left in its checkpoint and volumes was not saved: "+*why)
	writes := func(folder *fleetv1.Folder) bool { return folder.GetVolume() != "" && !folder.GetReadOnly() }
	if outcome.GetState() == sandqv1.State_SUCCEEDED && slices.ContainsFunc(a.attempt.Spec.GetFolders(), writes) {
		outcome.State = sandqv1.State_FAILED
	}
}
