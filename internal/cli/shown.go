package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/sandq-dev/sandq/audit"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// shownText is what a result has besides its streams, as an interpreter's prompt would print it.
func shownText(result *sandqv1.Result) (out, traceback string) {
	for _, d := range result.GetDisplays() {
		if len(d.Png) == 0 && d.Text != "" && d.Text != result.Value {
			out += d.Text + "\n"
		}
	}
	if result.GetValue() != "" {
		out += result.Value + "\n"
	}
	return out, result.GetError().GetTraceback()
}

func (r *relay) passShown(result *sandqv1.Result) error {
	out, traceback := shownText(result)
	return errors.Join(r.pass(sandqv1.Stream_STDOUT, []byte(out)), r.pass(sandqv1.Stream_STDERR, []byte(traceback)))
}

// deliverFigures is deliverFiles for the images that a job showed. None takes the name of a file that it wrote.
func (s *session) deliverFigures(ctx context.Context, execution *sandqv1.Execution, dir string) error {
	var figures []*sandqv1.OutputFile
	for _, d := range execution.Result.GetDisplays() {
		if len(d.Png) == 0 {
			continue
		}
		name := fmt.Sprintf("figure-%d.png", len(figures)+1)
		for slices.ContainsFunc(execution.Result.Files, func(f *sandqv1.OutputFile) bool { return strings.EqualFold(f.Path, name) }) {
			name = "_" + name
		}
		figures = append(figures, &sandqv1.OutputFile{Path: name, Data: d.Png, Size: int64(len(d.Png))})
	}
	switch {
	case len(figures) == 0:
	case dir != "":
		return s.saveFiles(ctx, figures, dir)
	case !s.json:
		s.note("the job showed %s; to save: sandq get %s --save FOLDER", several(int64(len(figures)), "figure", "figures"), execution.Id)
	}
	return nil
}

// acceptedSentence tells a session and its calls from other jobs, in a story.
func acceptedSentence(e audit.Accepted) account {
	switch by := actorText(e.By); {
	case e.IdleSeconds > 0:
		return said("%s opened a session. It is recorded as one program that runs until the session ends, and each call as another.", by).
			with("Ends if idle", "for "+secondsText(e.IdleSeconds))
	case e.Session != uuid.Nil:
		return said("%s submitted a call in %s to a session, and it was accepted.", by, e.Language).with("Session", e.Session.String())
	default:
		return said("%s submitted a %s program, and it was accepted.", by, e.Language)
	}
}

// languageText tells a session and its calls from other jobs, in a listing.
func languageText(e *sandqv1.Execution) string {
	switch e.SessionId {
	case "":
		return e.Language
	case e.Id:
		return e.Language + " session"
	}
	return e.Language + " call"
}
