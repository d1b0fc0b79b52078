package bus

import (
	"bytes"
	"errors"
	"strings"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"
)

// NATS checks where a client publishes, but not where it asks for replies. So a worker can have the
// server send to any subject: a status, JSON that repeats its request, or its own assignments. None
// of these can begin with that subject, and every message of sandq's does.

var errDiverted = errors.New("it was not written for this subject")

func enclose(subject string, message proto.Message) ([]byte, error) {
	return proto.MarshalOptions{}.MarshalAppend([]byte(subject+" "), message)
}

func unwrap(m *nats.Msg, message proto.Message) error {
	subject, body, found := bytes.Cut(m.Data, []byte(" "))
	if !found || string(subject) != m.Subject {
		return errDiverted
	}
	return proto.Unmarshal(body, message)
}

// A pointer is a pointer to a generated message.
type pointer[M any] interface {
	*M
	proto.Message
}

// decoding passes on the messages that were published to a subject, in which * is any token. What
// comes out of a stream keeps the subject that it went in with, wherever it is sent.
func decoding[M any, P pointer[M]](b *Bus, subject string, handle func(*nats.Msg, P)) nats.MsgHandler {
	wanted := strings.Split(subject, ".")
	return func(m *nats.Msg) {
		if !matches(wanted, m.Subject) {
			return
		}
		message := P(new(M))
		if err := unwrap(m, message); err != nil {
			b.log.Warn("dropped an unreadable message", "subject", m.Subject, "error", err)
			return
		}
		handle(m, message)
	}
}

func matches(wanted []string, subject string) bool {
	for token := range strings.SplitSeq(subject, ".") {
		if len(wanted) == 0 || wanted[0] != "*" && wanted[0] != token {
			return false
		}
		wanted = wanted[1:]
	}
	return len(wanted) == 0
}
