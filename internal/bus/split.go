package bus

import (
	"iter"

	"google.golang.org/protobuf/proto"
)

const (
	// maxMessage is the default limit of a NATS server.
	maxMessage = 1 << 20
	// maxGroup leaves room for a message's other fields.
	maxGroup = maxMessage - 64<<10
	// framing is the most that a repeated field adds to each element: its tag and length.
	framing = 4
)

// split cuts items, in order, into runs that each fit one message.
func split[M proto.Message](items []M) iter.Seq[[]M] {
	return func(yield func([]M) bool) {
		start, total := 0, 0
		for i, item := range items {
			size := proto.Size(item) + framing
			if total+size > maxGroup && i > start {
				if !yield(items[start:i]) {
					return
				}
				start, total = i, 0
			}
			total += size
		}
		if start < len(items) {
			yield(items[start:])
		}
	}
}
