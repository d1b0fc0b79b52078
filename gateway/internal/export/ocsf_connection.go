package export

import (
	"fmt"
	"net"
	"net/netip"
	"strconv"

	"github.com/sandq-dev/sandq/audit"
	"github.com/sandq-dev/sandq/internal/hosts"
)

var networkActivity = enum{4001, "Network Activity"}

// connection describes what a job's proxy decided. An entry comes before its dial, so it cannot tell how that went.
func (ev event) connection(r *Record, e entry) {
	if e.Type == (audit.ConnectionAllowed{}).Type() {
		ev.classify(networkActivity, enum{1, "Open"}, unknown)
	} else {
		ev.classify(networkActivity, enum{5, "Refuse"}, failure)
		ev.set("severity_id", "severity", low)
		ev["status_code"], ev["count"] = e.Refusal, max(e.Count, 1)
	}
	// This class has an actor only by the host profile.
	ev["metadata"].(object)["profiles"] = []string{"host"}
	ev["src_endpoint"] = object{"name": product, "uid": fmt.Sprintf("%s/%d", e.Execution, e.Attempt)}
	ev["dst_endpoint"] = destination(string(r.value("destination").Data))
}

func destination(text string) object {
	host, digits, _ := net.SplitHostPort(text)
	port, portErr := strconv.ParseUint(digits, 10, 16)
	if _, err := hosts.Canonical(host); err != nil || portErr != nil {
		return object{"name": "(unknown)"}
	}
	if _, err := netip.ParseAddr(host); err == nil {
		return object{"ip": host, "port": port}
	}
	return object{"hostname": host, "port": port}
}
