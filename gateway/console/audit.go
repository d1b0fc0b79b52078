package console

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sandq-dev/sandq/audit"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

type auditPage struct {
	listing[entry]
	Types []string
	Seal  *sandqv1.AuditSeal
}

// An entry comes with its most telling members, and with its body laid out for reading.
type entry struct {
	*sandqv1.AuditEntry
	Gist     []fact
	Indented string
}

func (f *filter) audit() *sandqv1.AuditFilter {
	chosen := &sandqv1.AuditFilter{
		StartTime: f.time("from"), EndTime: f.time("to"), ExecutionId: f.id("execution"), Principal: f.Get("principal"), EndUser: f.Get("end_user"),
		Labels: f.labels(), Language: f.Get("language"), States: f.states(), CodeSha256: f.Get("sha256"), CodeContains: f.Get("code"),
	}
	if f.Has("type") {
		chosen.Types = []string{f.Get("type")}
	}
	return chosen
}

func (v *visit) audit() (err error) {
	f := v.filter()
	page := auditPage{listing: listing[entry]{Filter: f, States: statesFrom(sandqv1.State_SUCCEEDED)}, Types: slices.Sorted(slices.Values(audit.Types()))}
	// Asked for later, the seal would always lag by the record of this very read.
	if page.Seal, err = v.api.GetAuditSeal(v.ctx, &sandqv1.GetAuditSealRequest{}); err != nil {
		return err
	}
	request := &sandqv1.ListAuditEntriesRequest{Filter: f.audit(), PageToken: f.Get("page")}
	if f.fault != nil {
		return v.showDespite(f.fault, "audit", page)
	}
	reply, err := v.api.ListAuditEntries(v.ctx, request)
	for _, e := range reply.GetEntries() {
		page.Rows = append(page.Rows, readEntry(e))
	}
	page.Next = reply.GetNextPageToken()
	return v.showDespite(err, "audit", page)
}

// inColumns are the members that a row shows anyway, or that say little.
var inColumns = []string{"v", "log", "index", "time", "type", "execution", "state", "max_attempts", "cpu_us", "peak_memory_bytes", "warm_profile", "first_time", "last_time"}

func readEntry(e *sandqv1.AuditEntry) entry {
	const longestGist, mostGist = 40, 4
	var members map[string]any
	var indented bytes.Buffer
	if json.Unmarshal([]byte(e.GetBody()), &members) != nil || json.Indent(&indented, []byte(e.GetBody()), "", "  ") != nil {
		return entry{e, []fact{{"damaged", "not JSON"}}, e.GetBody()}
	}
	read := entry{AuditEntry: e, Indented: indented.String()}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		var text string
		switch value := members[name].(type) {
		case string:
			text = value
		case float64:
			if text = fmt.Sprintf("%.15g", value); name == "wall_us" {
				name, text = "ran", duration(value/1e6)
			}
		case []any:
			if text = strings.Trim(fmt.Sprint(value), "[]"); name == "executions" || len(text) > longestGist {
				text = count(int64(len(value)))
			}
		}
		// Commitments and digests are longer than that.
		if text != "" && len(text) <= longestGist && len(read.Gist) < mostGist && !slices.Contains(inColumns, name) {
			read.Gist = append(read.Gist, fact{strings.ReplaceAll(name, "_", " "), text})
		}
	}
	return read
}

func (v *visit) exportAudit() error {
	f := v.filter()
	chosen, format := f.audit(), f.Get("format")
	name, known := map[string]string{"csv": "audit.csv", "jsonl": "audit.jsonl", "ocsf": "audit.ocsf.jsonl"}[format]
	switch {
	case f.fault != nil:
		return f.fault
	case format == "bundle":
		return attachStream(v, "audit.bundle.jsonl", v.api.ExportAuditBundle, &sandqv1.ExportAuditBundleRequest{Filter: chosen})
	case !known:
		return status.Error(codes.InvalidArgument, "format: give csv, jsonl, ocsf or bundle")
	}
	return attachStream(v, name, v.api.ExportAuditEntries, &sandqv1.ExportAuditEntriesRequest{
		Filter: chosen, Format: sandqv1.ExportFormat(sandqv1.ExportFormat_value[strings.ToUpper(format)]),
	})
}
