package check

import (
	"cmp"
	"slices"

	"github.com/google/uuid"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/sandq-dev/sandq/internal/language"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

const (
	defaultLifeSeconds = day
	defaultIdleSeconds = 900
)

// ErrCallInBatch refuses a batch's job that names a session.
var ErrCallInBatch = Faultf("session_id", "is set, but a batch's jobs run in any order and in no session; send each call by itself")

// SessionJob is the job that a session is checked and stored as.
func SessionJob(request *sandqv1.CreateSessionRequest, ceiling *sandqv1.Limits) *sandqv1.Job {
	limits := &sandqv1.Limits{WallSeconds: min(defaultLifeSeconds, ceiling.GetWallSeconds())}
	proto.Merge(limits, request.GetLimits())
	job := &sandqv1.Job{
		Runtime: request.GetRuntime(), Limits: limits, MaxAttempts: 1,
		Env: request.GetEnv(), Files: request.GetFiles(), Volumes: request.GetVolumes(), Hosts: request.GetHosts(), Secrets: request.GetSecrets(),
		Labels: request.GetLabels(), EndUser: request.GetEndUser(), WorkerLabels: request.GetWorkerLabels(),
	}
	if job.GetRuntime() == "" {
		job.Language = language.Python.Name
	}
	return job
}

// Session is Job for a SessionJob. A session has no code, so its files may have any name.
func Session(job *sandqv1.Job, idleSeconds float64, ceiling *sandqv1.Limits, runtimes *Runtimes) (*Checked, error) {
	if size := proto.Size(job); size > sandqv1.MaxJobBytes {
		return nil, Oversize(int64(size))
	}
	bare := proto.CloneOf(job)
	bare.Files = nil
	checked, err := Job(bare, ceiling, runtimes)
	if err != nil {
		return nil, err
	}
	checked.Files, err = inputFiles(job.GetFiles(), "")
	return checked, cmp.Or(err, host(checked.Spec, idleSeconds))
}

// host makes the spec of a SessionJob that of a session, which has no checkpoint however long it lives.
func host(spec *fleetv1.Spec, idleSeconds float64) error {
	if spec.GetLanguage() != language.Python.Name {
		return Faultf("runtime", "%s runs %s, but a session is Python's; give a Python runtime, or none", Quote(spec.RuntimeName()), spec.GetLanguage())
	}
	idle, err := seconds("idle_seconds", idleSeconds, defaultIdleSeconds, 1, 365*day)
	spec.Hosting, spec.Saving = &fleetv1.Hosting{Idle: idle}, nil
	spec.Folders = slices.DeleteFunc(spec.GetFolders(), func(f *fleetv1.Folder) bool { return f.GetVolume() == "" })
	return err
}

// A field that is added to Job is refused in a call until it is named here.
var (
	callFields = []protoreflect.Name{
		"session_id", "language", "code", "stdin", "stdin_bytes", "files", "outputs", "output_schema", "limits",
		"labels", "end_user", "request_id", "require_approval",
	}
	callLimits    = []protoreflect.Name{"wall_seconds", "cpu_seconds", "output_mb"}
	sessionFields = []protoreflect.Name{"runtime", "env", "volumes", "hosts", "secrets", "worker_labels", "memory_mb", "cpus", "processes", "disk_mb"}
)

// Call is Job for a call in a session.
func Call(job *sandqv1.Job, session *sandqv1.Session, ceiling *sandqv1.Limits) (*Checked, error) {
	if size := proto.Size(job); size > sandqv1.MaxJobBytes {
		return nil, Oversize(int64(size))
	}
	if err := cmp.Or(onlyFields("", job, callFields), onlyFields("limits.", job.GetLimits(), callLimits)); err != nil {
		return nil, err
	}
	spec := &fleetv1.Spec{Language: cmp.Or(ownName(job.GetLanguage()), language.Python.Name), SessionId: new(uuid.MustParse(session.GetId()))[:]}
	if spec.GetLanguage() != language.Python.Name && spec.GetLanguage() != language.Bash.Name {
		return nil, Faultf("language", "is %s, but a session runs python and bash; give one of those, or leave session_id out", Quote(job.GetLanguage()))
	}
	if session.GetRuntime() != spec.GetLanguage() {
		spec.Runtime = session.GetRuntime()
	}
	if job.GetStdin() != "" && len(job.GetStdinBytes()) > 0 {
		return nil, Faultf("stdin_bytes", "is set along with stdin; set only one")
	}
	usual := proto.CloneOf(session.GetLimits())
	usual.WallSeconds = defaultLimits.GetWallSeconds()
	checked := &Checked{Spec: spec, Attempts: 1}
	var faults [4]error
	spec.Limits, faults[0] = resolve("limits.", job.GetLimits(), usual, ceiling, true)
	spec.Files, faults[1] = inputFiles(job.GetFiles(), "")
	spec.Outputs, faults[2] = globs(job.GetOutputs())
	checked.Schema, faults[3] = outputSchema(job)
	if err := cmp.Or(cmp.Or(faults[:]...), Labels(job.GetLabels()), EndUser(job.GetEndUser())); err != nil {
		return nil, err
	}
	return checked, nil
}

func onlyFields(prefix string, message proto.Message, allowed []protoreflect.Name) error {
	m := message.ProtoReflect()
	for i := range m.Descriptor().Fields().Len() {
		switch field := m.Descriptor().Fields().Get(i); {
		case !m.Has(field) || slices.Contains(allowed, field.Name()):
		case slices.Contains(sessionFields, field.Name()):
			return Faultf(prefix+string(field.Name()), "belongs to the session, not to a call in it; set it when you open the session")
		default:
			return Faultf(prefix+string(field.Name()), "has no meaning for a call in a session; leave it out, or leave session_id out")
		}
	}
	return nil
}
