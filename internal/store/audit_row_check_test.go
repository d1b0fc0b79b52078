//go:build linux

package store

import (
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/sandq-dev/sandq/audit"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
)

// setEveryField leaves out only lists and maps.
func setEveryField(m protoreflect.Message) {
	values := map[protoreflect.Kind]any{
		protoreflect.BoolKind: true, protoreflect.EnumKind: protoreflect.EnumNumber(1), protoreflect.Int32Kind: int32(1), protoreflect.Int64Kind: int64(1),
		protoreflect.DoubleKind: 1.0, protoreflect.StringKind: "a", protoreflect.BytesKind: []byte("a"),
	}
	for i, fields := 0, m.Descriptor().Fields(); i < fields.Len(); i++ {
		switch field := fields.Get(i); {
		case field.IsList() || field.IsMap():
		case field.Message() != nil:
			setEveryField(m.Mutable(field).Message())
		default:
			m.Set(field, protoreflect.ValueOf(values[field.Kind()]))
		}
	}
}

func TestAnErasedResultStillAgreesWithItsEntry(t *testing.T) {
	t.Parallel()
	whole, erased := &Ending{Outcome: &fleetv1.Outcome{}}, &Ending{Outcome: &fleetv1.Outcome{}}
	setEveryField(whole.Outcome.ProtoReflect())
	summary, _, err := splitOutcome(whole.Outcome)
	require.NoError(t, err)
	summary, err = withoutText(summary)
	require.NoError(t, err)
	require.NoError(t, proto.Unmarshal(summary, erased.Outcome))
	require.Empty(t, differingMember(finishedEvent(whole, audit.NewSalt()), finishedEvent(erased, audit.Salt{}), true, false))
}
