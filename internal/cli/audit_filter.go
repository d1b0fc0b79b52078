package cli

import (
	"errors"
	"fmt"
	"regexp"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"
	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sandq-dev/sandq/audit"
	"github.com/sandq-dev/sandq/internal/language"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// auditFilterFlags gives a command the flags that choose entries. They fill in the filter that it returns.
func auditFilterFlags(cmd *cobra.Command) *sandqv1.AuditFilter {
	f, flags := &sandqv1.AuditFilter{}, cmd.Flags()
	flags.Var(periodEnd{&f.StartTime, false}, "since", "from then on: a day in UTC (2026-03-01), a month (2026-03), a time with its zone, or how long ago (7d)")
	flags.Var(periodEnd{&f.EndTime, true}, "until", "up to then; a day or a month is included whole")
	flags.StringSliceVar(&f.Types, "type", nil, "only entries of one of these types, such as execution.finished")
	flags.Var(wholeID{utf8Text{&f.ExecutionId}}, "execution", "only the execution with this `ID`")
	flags.Var(utf8Text{&f.Principal}, "principal", "only what this principal submitted or did")
	flags.Var(utf8Text{&f.EndUser}, "end-user", "only executions run for this end user")
	flags.Var((*pairs)(&f.Labels), "label", "only executions with this label")
	flags.VarP(utf8Text{&f.Language}, "language", "l", "only executions in this language")
	enumsFlag(cmd, &f.States, sandqv1.State_value, "state", "only executions that ended in one of these states")
	flags.Var(utf8Text{&f.CodeSha256}, "code-sha256", "only executions whose code has this SHA-256, in `HEX`")
	flags.Var(utf8Text{&f.CodeContains}, "code-contains", "only executions whose code has exactly this text in it")
	offer(cmd, "language", language.Names())
	offer(cmd, "type", audit.Types())
	return f
}

// notePeriod says which times the flags came to, if any were given.
func (s *session) notePeriod(f *sandqv1.AuditFilter) {
	if f.GetStartTime() != nil || f.GetEndTime() != nil {
		s.note("period: %s", periodText(f))
	}
}

func periodText(f *sandqv1.AuditFilter) string {
	from, to := "the start of the trail", "to now"
	if f.GetStartTime() != nil {
		from = f.GetStartTime().AsTime().Format(time.RFC3339Nano)
	}
	if f.GetEndTime() != nil {
		to = "up to but not including " + f.GetEndTime().AsTime().Format(time.RFC3339Nano)
	}
	return "from " + from + " " + to
}

// periodEnd is a flag for the start of a period or, if last, its end.
type periodEnd struct {
	time **timestamppb.Timestamp
	last bool
}

var (
	localDate = regexp.MustCompile(`^\d{1,2}[-/. ]\d{1,2}([-/. ]\d{1,4})?$`)
	localTime = regexp.MustCompile(`^\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?)?$`)
)

func (p periodEnd) Set(text string) error {
	for _, form := range []struct {
		layout       string
		months, days int
	}{{time.DateOnly, 0, 1}, {"2006-01", 1, 0}, {time.RFC3339, 0, 0}, {"2006-01-02T15:04Z07:00", 0, 0}} {
		if t, err := time.Parse(form.layout, text); err == nil {
			if p.last {
				t = t.AddDate(0, form.months, form.days)
			}
			*p.time = timestamppb.New(t)
			return nil
		}
	}
	switch {
	case localDate.MatchString(text):
		return errors.New("that date is ambiguous, since countries differ on the order of day and month; write YEAR-MONTH-DAY, as in 2026-03-31")
	case localTime.MatchString(text):
		return fmt.Errorf("that time is ambiguous without a zone; write %sT%sZ for UTC, or end it with an offset such as +01:00", text[:10], text[11:])
	case moment{p.time, -1}.Set(text) != nil:
		return errors.New("give a day of the calendar (2026-03-31), a month (2026-03), a time (2026-03-31T09:00:00Z), or how long ago in days, hours or minutes (7d, 12h, 90m)")
	}
	(*p.time).Nanos = 0
	return nil
}

func (periodEnd) Type() string   { return "TIME" }
func (periodEnd) String() string { return "" }

// utf8Text is a flag for text that the API can carry. It refuses none at all, as from a script's unset
// variable, which would switch a filter off, and a second value, which would silently replace the first.
type utf8Text struct{ text *string }

func (u utf8Text) Set(text string) error {
	if text == "" || !utf8.ValidString(text) {
		return errors.New("give some text, in UTF-8")
	}
	if *u.text != "" && *u.text != text {
		return errors.New("it takes one value; run the command once for each")
	}
	*u.text = text
	return nil
}

func (utf8Text) Type() string   { return "TEXT" }
func (utf8Text) String() string { return "" }

// wholeID refuses what cannot be an id, since an empty answer would pass for "nothing happened".
type wholeID struct{ utf8Text }

func (w wholeID) Set(text string) error {
	if uuid.Validate(text) != nil {
		return errors.New("that is not an id; give all 36 characters of one")
	}
	return w.utf8Text.Set(text)
}
