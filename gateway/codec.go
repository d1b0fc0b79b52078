package gateway

import (
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/sandq-dev/sandq/gateway/internal/check"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// boundedCodec is gRPC's own, but holds a request to MaxRequestValues before decoding it.
type boundedCodec struct{ encoding.CodecV2 }

func (c boundedCodec) Unmarshal(data mem.BufferSlice, v any) error {
	// A value takes at least two bytes, so a short request needs no counting.
	if message, ok := v.(proto.Message); ok && data.Len() > 2*sandqv1.MaxRequestValues {
		wire := data.Materialize()
		if countValues(wire, message.ProtoReflect().Descriptor()) > sandqv1.MaxRequestValues {
			return check.ErrTooManyValues
		}
		return proto.Unmarshal(wire, message)
	}
	return c.CodecV2.Unmarshal(data, v)
}

// countValues stops at whatever is malformed, as the decoder will. No request's type contains
// itself, so the recursion is shallow.
func countValues(wire []byte, message protoreflect.MessageDescriptor) (count int) {
	for len(wire) > 0 && count <= sandqv1.MaxRequestValues {
		number, kind, length := protowire.ConsumeField(wire)
		if length < 0 {
			break
		}
		count++
		if field := message.Fields().ByNumber(number); field != nil && field.Message() != nil && kind == protowire.BytesType {
			_, _, tagLength := protowire.ConsumeTag(wire)
			inner, _ := protowire.ConsumeBytes(wire[tagLength:])
			count += countValues(inner, field.Message())
		}
		wire = wire[length:]
	}
	return count
}
