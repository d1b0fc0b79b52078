package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/sandq-dev/sandq/audit/watch"
	"github.com/sandq-dev/sandq/render"
)

func (w *watcher) keep(history, before watch.History) error {
	if err := w.writeWhole(w.path, func(out io.Writer) error { return json.NewEncoder(out).Encode(history) }); err != nil {
		return err
	}
	w.told = history[len(history)-1]
	text := "it extends all that was seen before"
	if len(before) == 0 {
		text = "this is the first seal seen, so there is nothing to compare it with yet"
	} else if before[len(before)-1].Epoch != w.told.Epoch {
		text = "the restore is accepted, so it is watched from here on"
	}
	if w.bundle != "" {
		text += ", and it extends the bundle's"
	}
	return w.say("OK", fmt.Sprintf("the log %q has %s sealed; %s", w.told.Log, entriesText(w.told.Size), text))
}

// tell reports what a look has found against the log, and gives the status to exit with.
func (w *watcher) tell(err error) error {
	if _, ok := errors.AsType[watch.Alarm](err); ok {
		return errors.Join(w.say("ALARM", err.Error()), disproved)
	}
	r, ok := errors.AsType[*watch.Restored](err)
	if !ok {
		return err
	}
	lines := []string{"the operator has declared a restore from backup."}
	for _, event := range r.Events {
		lines = append(lines, fmt.Sprintf("Epoch %s: %q", event.Epoch, event.Explanation))
	}
	lines = append(lines, fmt.Sprintf("The log came back with %s, of which the first %d are proved to be as they were seen here.", entriesText(r.Kept), r.Proved))
	if r.Seen > r.Kept {
		lines = append(lines, fmt.Sprintf("At least %s lost, from entry %d on.", counted(r.Seen-r.Kept, "entry was", "entries were"), r.Kept))
	}
	lines = append(lines, "Once you have looked into it, go on with --accept-epoch "+r.Events[len(r.Events)-1].Epoch)
	return errors.Join(w.say("RESTORED", strings.Join(lines, "\n")), restored)
}

func (w *watcher) say(finding, text string) error {
	now := time.Now().UTC().Format(time.RFC3339)
	if w.json {
		return w.printValue(map[string]string{"time": now, "finding": finding, "message": text})
	}
	_, err := fmt.Fprintf(w.stdout, "%s %s: %s\n", now, finding, render.Visible(text))
	return err
}
