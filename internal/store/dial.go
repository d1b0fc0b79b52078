package store

import (
	"net"
	"time"
)

// A link that drops packets without a word is given up after this long. The kernel would take a
// quarter of an hour, and a gateway would hold its callers for all of it.
const deadLinkAfter = 20 * time.Second

var dialer = net.Dialer{
	KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: deadLinkAfter / 4, Interval: deadLinkAfter / 4, Count: 3},
	Control:         limitRetransmission,
}
