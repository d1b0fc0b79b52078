package console

import (
	"fmt"
	"html/template"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// A fact is a name with its value.
type fact struct{ Name, Value string }

// words are the functions that templates call.
func words() template.FuncMap {
	integer := func(n any) int64 { return reflect.ValueOf(n).Int() }
	return template.FuncMap{
		"text":     inertHTML,
		"label":    label,
		"tone":     tone,
		"when":     when,
		"duration": duration,
		"count":    func(n any) string { return count(integer(n)) },
		"size":     func(n any) string { return size(integer(n)) },
		"mib":      func(n any) string { return size(integer(n) << 20) },
		// An id begins with the time, which its neighbours share.
		"short": func(id string) string { return id[max(0, len(id)-8):] },
	}
}

// label makes words of a name such as TIMED_OUT, end_user or execution.accepted.
func label(name any) string {
	text := strings.ToLower(strings.NewReplacer("_", " ", ".", " ").Replace(fmt.Sprint(name)))
	if text == "" {
		return ""
	}
	return strings.ToUpper(text[:1]) + text[1:]
}

// tone is the class that colours a state.
func tone(state sandqv1.State) string {
	switch state {
	case sandqv1.State_SUCCEEDED:
		return "good"
	case sandqv1.State_FAILED, sandqv1.State_COMPILE_FAILED:
		return "bad"
	case sandqv1.State_TIMED_OUT, sandqv1.State_MEMORY_EXCEEDED, sandqv1.State_OUTPUT_EXCEEDED, sandqv1.State_AWAITING_APPROVAL:
		return "warn"
	case sandqv1.State_RUNNING:
		return "busy"
	case sandqv1.State_LOST:
		return "lost"
	}
	return "quiet"
}

func when(t *timestamppb.Timestamp) string {
	if t == nil {
		return ""
	}
	return t.AsTime().Format(time.DateTime)
}

func duration(seconds float64) string {
	switch {
	case seconds <= 0:
		return "–"
	case seconds < 0.9995:
		return rounded(seconds*1000) + " ms"
	case seconds < 120:
		return rounded(seconds) + " s"
	case seconds < 2*3600:
		return rounded(seconds/60) + " min"
	case seconds < 48*3600:
		return rounded(seconds/3600) + " h"
	}
	return rounded(seconds/86400) + " days"
}

// rounded gives one decimal to a number below 10, and none to others.
func rounded(n float64) string {
	if n >= 10 {
		return count(int64(math.Round(n)))
	}
	return strings.TrimSuffix(strconv.FormatFloat(n, 'f', 1, 64), ".0")
}

// count groups the digits of a number that is not negative.
func count(n int64) string {
	if n < 1000 {
		return strconv.FormatInt(n, 10)
	}
	return fmt.Sprintf("%s,%03d", count(n/1000), n%1000)
}

func size(bytes int64) string {
	n, units := float64(bytes), []string{"B", "KiB", "MiB", "GiB", "TiB", "PiB"}
	for n >= 1024 && len(units) > 1 {
		n, units = n/1024, units[1:]
	}
	return rounded(n) + " " + units[0]
}
