package console

import (
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// A setting is a field of a job, with each of its values in full.
type setting struct {
	Name   string
	Values []string
	// Reaches marks what takes a job beyond its sandbox.
	Reaches bool
}

// shownElsewhere are the fields that are parts, findings or among the execution's details. Every other
// is a setting, so a field that is added to Job cannot be kept from an approver by oversight.
var shownElsewhere = []string{
	"code", "test_code", "stdin", "stdin_bytes", "files", "grading.cases", "grading.checker.code",
	"language", "runtime", "limits", "labels", "end_user", "session_id", "require_approval",
}

var settingNames = map[string]string{"args": "Arguments", "env": "Environment", "hosts": "Network hosts", "outputs": "Files to return"}

func settings(job *sandqv1.Job) []setting {
	all := settingsOf("", job.ProtoReflect())
	reaching := slices.DeleteFunc(slices.Clone(all), func(s setting) bool { return !s.Reaches })
	return append(reaching, slices.DeleteFunc(all, func(s setting) bool { return s.Reaches })...)
}

func settingsOf(prefix string, m protoreflect.Message) (all []setting) {
	fields := m.Descriptor().Fields()
	for i := range fields.Len() {
		field := fields.Get(i)
		name, value := prefix+field.TextName(), m.Get(field)
		if !m.Has(field) || slices.Contains(shownElsewhere, name) {
			continue
		}
		s := setting{Name: settingNames[name], Reaches: name == "hosts" || name == "secrets" || name == "volumes"}
		if s.Name == "" {
			s.Name = label(name)
		}
		switch {
		case field.IsMap():
			for key, item := range value.Map().Range {
				s.Values = append(s.Values, key.String()+"="+valueText(field.MapValue(), item))
			}
			slices.Sort(s.Values)
		case field.IsList():
			for j := range value.List().Len() {
				s.Values = append(s.Values, valueText(field, value.List().Get(j)))
			}
		case slices.ContainsFunc(shownElsewhere, func(other string) bool { return strings.HasPrefix(other, name+".") }):
			all = append(all, settingsOf(name+".", value.Message())...)
			continue
		default:
			s.Values = []string{valueText(field, value)}
		}
		all = append(all, s)
	}
	return all
}

func valueText(field protoreflect.FieldDescriptor, value protoreflect.Value) string {
	switch field.Kind() {
	case protoreflect.EnumKind:
		if known := field.Enum().Values().ByNumber(value.Enum()); known != nil {
			return string(known.Name())
		}
	case protoreflect.MessageKind:
		message := value.Message().Interface()
		if volume, ok := message.(*sandqv1.VolumeMount); ok {
			return volume.GetName() + map[bool]string{true: " (read-only)", false: " (writable)"}[volume.GetReadOnly()]
		}
		return strings.TrimSpace(jsonLines([]proto.Message{message}))
	}
	return fmt.Sprint(value.Interface())
}
