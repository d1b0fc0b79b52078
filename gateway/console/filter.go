package console

import (
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// A filter is a listing's query. Its page and its export read the same one in the same way.
type filter struct {
	url.Values
	path string
	// fault is what is wrong with a field that has been read.
	fault error
}

func (v *visit) filter() *filter {
	f := &filter{Values: url.Values{}, path: v.r.URL.Path}
	for name, values := range v.r.URL.Query() {
		for _, value := range values {
			// In a search of code, spaces count.
			if name != "code" {
				value = strings.TrimSpace(value)
			}
			if value != "" {
				f.Add(name, value)
			}
		}
	}
	return f
}

// Narrows tells whether any field is set.
func (f *filter) Narrows() bool { return f.At("") != f.path }

// Labels are those that the form has a field for, which is at least one.
func (f *filter) Labels() []string {
	if !f.Has("label") {
		return []string{""}
	}
	return f.Values["label"]
}

// At is the address of a page of the same listing.
func (f *filter) At(pageToken string) string { return f.link(f.path, "page", pageToken) }

// Export is the address of all that the listing has, as a file.
func (f *filter) Export(format string) string { return f.link(f.path+"/export", "format", format) }

func (f *filter) link(path, name, value string) string {
	query := maps.Clone(f.Values)
	if query.Del("page"); value != "" {
		query.Set(name, value)
	}
	return (&url.URL{Path: path, RawQuery: query.Encode()}).String()
}

func (f *filter) refuse(format string, args ...any) {
	f.fault = status.Errorf(codes.InvalidArgument, format, args...)
}

func (f *filter) time(name string) *timestamppb.Timestamp {
	if !f.Has(name) {
		return nil
	}
	// These are all that the form's field can show, and it would drop any other at the next search.
	for _, layout := range []string{"2006-01-02T15:04", "2006-01-02T15:04:05"} {
		if t, err := time.Parse(layout, f.Get(name)); err == nil {
			return timestamppb.New(t)
		}
	}
	f.refuse("%s: %.40q is not a time; give one in UTC, such as 2030-01-31T09:00", name, f.Get(name))
	return nil
}

// id refuses the end of an id, which is all that a list shows, as it would seem to match nothing.
func (f *filter) id(name string) string {
	if !f.Has(name) {
		return ""
	}
	id, err := uuid.Parse(f.Get(name))
	if err != nil {
		f.refuse("%s: %.40q is not a whole id; copy all 36 characters, from its page or its link", name, f.Get(name))
	}
	return id.String()
}

func (f *filter) states() []sandqv1.State {
	if !f.Has("state") {
		return nil
	}
	state := sandqv1.State_value[strings.ToUpper(f.Get("state"))]
	if state == 0 {
		f.refuse("state: %.40q is not a state; choose one from the list", f.Get("state"))
	}
	f.Set("state", sandqv1.State(state).String())
	return []sandqv1.State{sandqv1.State(state)}
}

func (f *filter) labels() map[string]string {
	labels := map[string]string{}
	for _, pair := range f.Values["label"] {
		name, value, found := strings.Cut(pair, "=")
		if !found {
			f.refuse("label: %.40q has no value; write it as name=value", pair)
		} else if earlier, seen := labels[name]; seen && earlier != value {
			f.refuse("label: %.40q is given twice, and an execution has it only once; remove one", name)
		}
		labels[name] = value
	}
	return labels
}

// statesFrom lists the states in their order, from one on.
func statesFrom(first sandqv1.State) (states []sandqv1.State) {
	for _, number := range slices.Sorted(maps.Keys(sandqv1.State_name)) {
		if state := sandqv1.State(number); state >= first {
			states = append(states, state)
		}
	}
	return states
}

// A listing is what a page with a filter shows. Next is the token of the page after it.
type listing[T any] struct {
	Filter *filter
	States []sandqv1.State
	Rows   []T
	Next   string
	// Short is set if the search stopped before the page was full.
	Short bool
}
