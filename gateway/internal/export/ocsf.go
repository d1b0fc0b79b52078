package export

import (
	"bytes"
	"cmp"
	"fmt"
	"net/netip"
	"strings"

	"github.com/sandq-dev/sandq/audit"
	"github.com/sandq-dev/sandq/internal/language"
)

// OCSF is an event of the Open Cybersecurity Schema Framework for each entry.
type OCSF struct{ plain }

const (
	ocsfVersion = "1.8.0"
	product     = "sandq"
)

// An enum is a value of one of the schema's enumerations, with its caption.
type enum struct {
	id   int
	name string
}

// other is a value that the schema has no name for.
func other(name string) enum { return enum{99, name} }

var (
	scriptActivity  = enum{1009, "Script Activity"}
	processActivity = enum{1007, "Process Activity"}
	apiActivity     = enum{6003, "API Activity"}
	categories      = map[int]string{1: "System Activity", 4: "Network Activity", 6: "Application Activity"}

	unknown, success, failure = enum{0, "Unknown"}, enum{1, "Success"}, enum{2, "Failure"}
	informational, low        = enum{1, "Informational"}, enum{2, "Low"}

	scriptTypes = map[string]enum{
		"": unknown, language.Python.Name: {3, "Python"}, language.JavaScript.Name: {4, "JavaScript"}, language.Bash.Name: {6, "Unix Shell"},
	}

	// apiActivities goes by the last word of an entry's type.
	apiActivities = map[string]enum{
		"created": {1, "Create"},
		"read":    {2, "Read"},
		"updated": {3, "Update"}, "cancelled": {3, "Update"}, "drained": {3, "Update"}, "rotated": {3, "Update"},
		"set": {3, "Update"}, "held": {3, "Update"}, "approved": {3, "Update"}, "denied": {3, "Update"}, "approval_expired": {3, "Update"},
		"deleted": {4, "Delete"}, "revoked": {4, "Delete"}, "released": {4, "Delete"}, "erased": {4, "Delete"}, "expired": {4, "Delete"},
	}
)

// Room leaves out a job's input, output and environment, which are large and may hold secrets.
func (OCSF) Room(member string) int {
	switch member {
	case "code", "test_code", "checker_code", "address", "addresses", "end_user", "labels", "message", "request", "reason", "subject", "policy", "findings",
		"destination", "resolved":
		return 32 << 10
	}
	return 0
}

type event object

func (ev event) set(idName, captionName string, value enum) {
	ev[idName], ev[captionName] = value.id, value.name
}

func (ev event) classify(class, activity, status enum) {
	ev.set("category_uid", "category_name", enum{class.id / 1000, categories[class.id/1000]})
	ev.set("class_uid", "class_name", class)
	ev.set("activity_id", "activity_name", activity)
	ev["type_uid"] = class.id*100 + activity.id
	ev.set("status_id", "status", status)
}

// Append implements Format.
func (OCSF) Append(out *bytes.Buffer, r *Record) error {
	e, err := r.parse()
	if err != nil {
		return err
	}
	metadata := object{
		"version": ocsfVersion, "product": object{"name": product, "vendor_name": product}, "log_name": "audit",
		"tenant_uid": e.Log, "sequence": e.Index, "event_code": e.Type,
		// An index alone is used again after a restore from backup.
		"uid": fmt.Sprintf("%s/%d/%d", e.Log, e.Index, e.Time.UnixMicro()),
	}
	if e.Execution != "" {
		metadata["correlation_uid"] = e.Execution
	}
	ev := event{"time": e.Time.UnixMilli(), "metadata": metadata, "message": e.Type, "actor": actor(r, e), "raw_data": string(r.Body)}
	ev.set("severity_id", "severity", informational)
	switch e.Type {
	case audit.Accepted{}.Type():
		ev.script(r, e, success)
	case audit.Refused{}.Type():
		ev.script(r, e, failure)
		ev.set("severity_id", "severity", low)
	case audit.Assigned{}.Type():
		ev.process(r, e, enum{1, "Launch"}, success)
	case audit.Finished{}.Type(), audit.Lost{}.Type():
		ev.ending(r, e)
	case audit.Saved{}.Type():
		ev.process(r, e, other(e.Type), success)
	case audit.HandedBack{}.Type(), audit.Stale{}.Type():
		ev.process(r, e, other(e.Type), unknown)
	case audit.ConnectionAllowed{}.Type(), audit.ConnectionRefused{}.Type():
		ev.connection(r, e)
	default:
		ev.api(r, e)
	}
	if content := r.content("code"); len(content) > 0 {
		ev["unmapped"] = content
	}
	return appendJSON(out, ev)
}

func actor(r *Record, e entry) object {
	name := cmp.Or(e.By.Principal, r.Submitter)
	switch {
	case name != "":
		user := object{"name": name, "org": object{"name": cmp.Or(e.By.Tenant, e.Log)}}
		if e.By.Key == "" {
			return object{"user": user}
		}
		return object{"user": user, "session": object{"credential_uid": e.By.Key}}
	case e.Count > 0:
		return object{"user": object{"name": "(unknown)"}}
	}
	return object{"app_name": product}
}

// device is the worker, or sandq as a whole for what happens on none.
func device(e entry) object {
	if e.Worker == "" {
		return object{"name": product, "type_id": unknown.id}
	}
	return object{"name": e.Worker, "type_id": 1, "type": "Server"}
}

func (ev event) script(r *Record, e entry, status enum) {
	ev.classify(scriptActivity, enum{1, "Execute"}, status)
	code := r.value("code")
	// The schema requires the content, so it is empty if it is left out or gone.
	content := object{"value": string(code.start())}
	script := event{"uid": e.Execution, "script_content": content}
	script.set("type_id", "type", cmp.Or(scriptTypes[r.Language], other(r.Language)))
	if code.Size > 0 {
		script["hashes"] = []object{{"algorithm_id": 3, "algorithm": "SHA-256", "value": code.sha256()}}
	}
	if code.cut() {
		content["is_truncated"], content["untruncated_size"] = true, code.Size
	}
	ev["script"], ev["device"] = script, device(e)
}

// process describes an attempt.
func (ev event) process(r *Record, e entry, activity, status enum) {
	ev.classify(processActivity, activity, status)
	ev["device"] = device(e)
	ev["process"] = object{"uid": fmt.Sprintf("%s/%d", e.Execution, e.Attempt), "name": cmp.Or(r.Language, "job"), "sandbox": product}
}

func (ev event) ending(r *Record, e entry) {
	activity, status := enum{2, "Terminate"}, failure
	if e.Worker == "" { // No attempt was under way.
		activity = other(e.Type)
	}
	if e.State == "SUCCEEDED" {
		status = success
	}
	ev.process(r, e, activity, status)
	if e.Cause != "" {
		ev["status_detail"] = e.Cause
	}
	if e.ExitCode != nil {
		ev["status_code"], ev["exit_code"], ev["duration"] = e.State, *e.ExitCode, e.WallMicros/1000
	}
}

func (ev event) api(r *Record, e entry) {
	status := success
	if e.Count > 0 { // A summary of calls that were turned away.
		status = failure
		ev.set("severity_id", "severity", low)
		ev["status_code"], ev["count"], ev["start_time"], ev["end_time"] = e.Reason, e.Count, e.First.UnixMilli(), e.Last.UnixMilli()
	}
	_, verb, _ := strings.Cut(e.Type, ".")
	ev.classify(apiActivity, cmp.Or(apiActivities[verb], other(e.Type)), status)
	ev["api"] = object{"operation": cmp.Or(e.Method, e.Type), "service": object{"name": product}}
	ev["src_endpoint"] = object{"name": "(unknown)"}
	if address, err := netip.ParseAddr(r.address()); err == nil {
		ev["src_endpoint"] = object{"ip": address.String()}
	}
	if e.Execution != "" {
		ev["resources"] = []object{{"type": "execution", "uid": e.Execution}}
	}
}
