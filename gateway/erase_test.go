//go:build linux

package gateway

import (
	"crypto/sha256"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/sandq-dev/sandq/audit"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

const marker = "zq7marker"

// plantMarkers runs jobs that have the marker wherever a caller or a job can write. It returns the
// upload that one of them took.
func (r *rig) plantMarkers() (upload string) {
	t, large := r.t, strings.Repeat(marker, 20_000)
	upload = must(r.upload(r.admin, []byte(marker+" uploaded")))(t).Id
	job := &sandqv1.Job{
		Language: "python", Code: marker, Stdin: large, Args: []string{marker}, Env: map[string]string{marker: marker},
		Files:   []*sandqv1.InputFile{{Path: marker, Text: marker}, {Path: "up", FileId: upload}},
		Outputs: []string{marker}, Labels: map[string]string{marker: marker + "<é"}, EndUser: marker, RequestId: marker,
		WorkerLabels: map[string]string{marker: marker}, Checkpoint: &sandqv1.CheckpointOptions{IntervalSeconds: 60},
	}
	job.OutputSchema = must(structpb.NewStruct(map[string]any{"title": marker}))(t)
	// A secret's name is its tenant's, as a volume's is, and so has no marker.
	job.Hosts, job.Secrets = []string{marker + ".test"}, []string{"TOKEN"}
	must(r.api.SetPolicy(r.admin, &sandqv1.SetPolicyRequest{Yaml: `network: {allow: ["*.test"]}`}))(t)
	require.NoError(t, r.setSecret("TOKEN", marker))
	tested := &sandqv1.Job{Language: "python", TestCode: marker, EndUser: marker}
	graded := &sandqv1.Job{Runtime: "c", Compile: &sandqv1.CompileOptions{Flags: []string{marker}}, EndUser: marker, Grading: &sandqv1.Grading{
		Cases: []*sandqv1.Case{{Stdin: large + "!", Args: []string{marker}, ExpectedStdout: marker}}, Checker: &sandqv1.Checker{Language: "bash", Code: marker},
	}}
	planted := &sandqv1.Job{}
	for _, each := range []*sandqv1.Job{job, tested, graded} {
		proto.Merge(planted, each)
	}
	// A field that is added to Job has to be planted here, or be known to hold nothing to erase.
	for i, fields := 0, job.ProtoReflect().Descriptor().Fields(); i < fields.Len(); i++ {
		exempt := []protoreflect.Name{"stdin_bytes", "limits", "max_attempts", "cold_start", "volumes", "require_approval", "session_id"}
		require.True(t, planted.ProtoReflect().Has(fields.Get(i)) || slices.Contains(exempt, fields.Get(i).Name()), fields.Get(i).Name())
	}
	id := r.submit(job)
	r.assign(id)
	worker, blobs := r.as(r.keys.Token(uuid.MustParse(id), 1)), fleetv1.NewBlobServiceClient(r.conn)
	must(send[fleetv1.Content]([]byte(marker + " that no result names"))(blobs.WriteBlob(worker)))(t)
	written := must(send[fleetv1.Content]([]byte(marker + " written"))(blobs.WriteBlob(worker)))(t)
	must(blobs.AppendOutput(worker, &fleetv1.AppendOutputRequest{Pieces: []*fleetv1.Printed{{Stream: sandqv1.Stream_STDOUT, Data: []byte(marker)}}}))(t)
	must(blobs.RecordConnections(worker, &fleetv1.RecordConnectionsRequest{Connections: []*fleetv1.Connection{
		{Number: 1, Destination: marker, Resolved: marker}, {Number: 2, Destination: marker, Refusal: fleetv1.Connection_NOT_ALLOWED},
	}}))(t)
	r.saveMarker(id)
	r.record(id, &fleetv1.Outcome{
		State: sandqv1.State_FAILED, Stdout: inline(marker), Stderr: written, Message: marker,
		Files: []*fleetv1.File{{Path: marker, Content: inline(marker)}}, Shown: fleetv1.Inline(must(proto.Marshal(&fleetv1.Shown{Value: marker}))(t)),
	})

	r.finish(r.submit(tested), printed("1"))
	results := must(proto.Marshal(&fleetv1.CaseResults{Results: []*sandqv1.CaseResult{{Stdout: marker, Message: marker}}}))(t)
	r.finish(r.submit(graded), &fleetv1.Outcome{
		State: sandqv1.State_FAILED, Compilation: &fleetv1.Compilation{Output: []byte(marker), Cached: true}, Cases: fleetv1.Inline(results),
	})

	r.batch(true, &sandqv1.Job{Language: marker, Code: marker, EndUser: marker})
	must(r.api.ListAuditEntries(r.admin, &sandqv1.ListAuditEntriesRequest{Filter: &sandqv1.AuditFilter{EndUser: marker}}))(t)
	r.releaseHold(r.placeHold(&sandqv1.HoldScope{EndUser: marker}))
	require.Subset(t, r.columnsWithMarker(), []string{
		"audit_addresses.address", "chunks.data", "connections.destination", "connections.resolved", "executions.labels", "executions.spec",
		"output_pieces.data", "results.summary",
	}, "the search finds what is there")
	return upload
}

// saveMarker saves one file in the first folder of a job that has been assigned.
func (r *rig) saveMarker(id string) {
	saved := []byte(marker + " saved")
	save := must(fleetv1.NewBlobServiceClient(r.conn).SaveFolders(r.as(r.keys.Token(uuid.MustParse(id), 1))))(r.t)
	entry := &fleetv1.Entry{Path: []byte(marker), Size: int64(len(saved)), Chunks: [][]byte{new(sha256.Sum256(saved))[:]}}
	require.NoError(r.t, save.Send(&fleetv1.FolderPart{Entries: []*fleetv1.Entry{entry}, Chunks: [][]byte{saved}}))
	must(save.CloseAndRecv())(r.t)
}

func TestAVolumeOutlastsItsErasedWriterAndIsNamedInTheReport(t *testing.T) {
	t.Parallel()
	r, job, volume := newRig(t), jobFor("ann"), &sandqv1.DeleteVolumeRequest{Name: "data"}
	job.Volumes = []*sandqv1.VolumeMount{{Name: volume.Name}}
	id := r.submit(job)
	r.assign(id)
	r.saveMarker(id)
	r.record(id, printed("1"))
	hold := r.placeHold(&sandqv1.HoldScope{EndUser: "ann"})
	requireStatus(t, errorOf(r.api.DeleteVolume(r.admin, volume)), codes.FailedPrecondition, "legal hold")
	r.releaseHold(hold)

	require.Equal(t, []string{volume.Name}, r.eraseContent(&sandqv1.EraseContentRequest{EndUser: "ann"}).Volumes)
	require.Equal(t, []string{"chunks.data"}, r.columnsWithMarker())
	must(r.api.DeleteVolume(r.admin, volume))(t)
	r.awaitCollected()
	require.Empty(t, r.columnsWithMarker())
}

func TestErasingLeavesNoTraceInAnyColumn(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	upload, bystander := r.plantMarkers(), r.ranToEnd(jobFor("bystander"))
	before := r.columnsWithMarker()
	want := &sandqv1.EraseContentResponse{Erased: 4, Shared: 1, FileIds: []string{upload}, Mentions: 2}
	requireSame(t, want, r.eraseContent(&sandqv1.EraseContentRequest{EndUser: marker, DryRun: true}))
	require.Equal(t, before, r.columnsWithMarker())
	require.Empty(t, eventsOfType[audit.ContentErased](r))

	report := r.eraseContent(&sandqv1.EraseContentRequest{EndUser: marker, Reason: "request 7"})
	want.Id = report.Id
	requireSame(t, want, report)
	must(r.api.DeleteFile(r.admin, &sandqv1.DeleteFileRequest{Id: upload}))(t)
	r.awaitCollected()
	require.Empty(t, r.columnsWithMarker())
	require.Equal(t, "1", r.get(bystander).Result.Stdout)

	events := eventsOfType[audit.ContentErased](r)
	require.Equal(t, []int{4, 2}, []int{len(events[0].Executions), len(events[1].Values)})
	require.Equal(t, 4, r.count(`executions e JOIN removals m ON m.id = e.removal JOIN audit_entries a ON a.index = m.entry
		WHERE strpos(a.body, e.id::text) > 0`), "each names the entry that lists it")
	r.eraseContent(&sandqv1.EraseContentRequest{ExecutionIds: []string{bystander}})
	r.requireUsageOfTombstones()
}

func TestExpiryLeavesNoTraceInAnyColumn(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.plantMarkers()
	r.expireAll(false)
	require.Equal(t, []string{"audit_addresses.address"}, r.columnsWithMarker(), "a search goes with its entry")
	r.pretendSealed()
	r.expireAll(true)
	r.eraseContent(&sandqv1.EraseContentRequest{EndUser: marker}) // The entry of a hold never expires.
	require.Empty(t, r.columnsWithMarker())
	require.Zero(t, r.count("executions")+r.count("results")+r.count("batches")+r.count("uploads")+r.count("holders"))
	r.requireUsageOfTombstones()
}

func TestAnErasedExecutionSaysSoToItsReaders(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	batch := r.batch(true, jobFor("ann"), jobFor("bob"))
	ids := r.members(batch)
	for _, id := range ids {
		r.finish(id, &fleetv1.Outcome{State: sandqv1.State_FAILED, ExitCode: 3, Stdout: inline("out"), Files: []*fleetv1.File{{Path: "a"}}})
	}
	r.eraseContent(&sandqv1.EraseContentRequest{Labels: map[string]string{"of": "ann"}})
	results := must(r.results(batch, sandqv1.Order_BY_POSITION, 0))(t)
	require.Equal(t, "out", results[1].Result.Stdout)
	require.Nil(t, results[1].EraseTime)
	for _, e := range []*sandqv1.Execution{results[0], must(r.api.WaitExecution(r.admin, &sandqv1.WaitExecutionRequest{Id: ids[0]}))(t)} {
		require.NotNil(t, e.EraseTime)
		require.Contains(t, e.Result.Message, "erased")
		requireSame(t, &sandqv1.Result{ExitCode: 3, Message: e.Result.Message}, e.Result)
	}
	requireStatus(t, errorOf(r.download(r.admin, ids[0]+".0")), codes.NotFound)
	requireStatus(t, errorOf(drain(r.api.StreamOutput(r.admin, &sandqv1.StreamOutputRequest{Id: ids[0]}))), codes.NotFound, "erased")
}

func TestAnErasureReportsWhatItHasToLeave(t *testing.T) {
	t.Parallel()
	r, large := newRig(t), string(noise(200_000))
	withInput := func(endUser, stdin string) *sandqv1.Job {
		job := jobFor(endUser)
		job.StdinBytes = []byte(stdin)
		return job
	}
	r.ranToEnd(withInput("ann", large+"only hers"))
	r.ranToEnd(withInput("ann", large+"only hers"))
	r.ranToEnd(withInput("ann", large))
	held, waiting := r.ranToEnd(withInput("ann", large)), r.submit(jobFor("ann"))
	hold := r.placeHold(&sandqv1.HoldScope{ExecutionIds: []string{held}})

	report := r.eraseContent(&sandqv1.EraseContentRequest{EndUser: "ann"})
	requireSame(t, &sandqv1.EraseContentResponse{
		Id: report.Id, Erased: 3, Held: 1, HoldIds: []string{hold}, Unfinished: 1, UnfinishedIds: []string{waiting}, Shared: 1,
	}, report)
	r.awaitCollected()
	require.Equal(t, 1, r.count("chunks"))
	require.Equal(t, "print(1)", string(r.assign(waiting).Code.Inline))
}

func TestABatchsRequestIdGoesWithTheLastOfItsJobs(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	batch := must(r.api.CreateBatch(r.admin, &sandqv1.CreateBatchRequest{RequestId: "ann and bob"}))(t).Id
	jobs := []*sandqv1.Job{{Language: "none", EndUser: "ann"}, {Language: "none", EndUser: "bob"}}
	must(r.add(r.admin, &sandqv1.AddBatchJobsRequest{BatchId: batch, Jobs: jobs, Close: true}))(t)
	r.eraseContent(&sandqv1.EraseContentRequest{EndUser: "bob"})
	require.Equal(t, 1, r.count("batches WHERE request_hash IS NOT NULL"))
	r.eraseContent(&sandqv1.EraseContentRequest{EndUser: "ann"})
	require.Zero(t, r.count("batches WHERE request_hash IS NOT NULL"))
}

func TestErasingReachesTheCheckpointThatAJobStartedFrom(t *testing.T) {
	t.Parallel()
	r, job := newRig(t), jobFor("ann")
	job.Checkpoint = &sandqv1.CheckpointOptions{}
	first := r.submit(job)
	r.assign(first)
	r.saveMarker(first)
	r.record(first, printed("1"))
	job.Checkpoint.From = first
	second := r.submit(job)
	r.exec(`UPDATE pins SET due_time = now() + interval '5 minutes'`) // As for a long job.
	r.finish(second, printed("1"))
	require.Zero(t, r.eraseContent(&sandqv1.EraseContentRequest{EndUser: "ann"}).Shared)
	r.awaitCollected()
	require.Empty(t, r.columnsWithMarker())
}

func TestAnErasureOfManyGoesInGroupsAndMissesNone(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	const count = audit.MaxListed + 50
	refused := &sandqv1.Job{Language: "none", EndUser: "ann"}
	r.batch(true, slices.Repeat([]*sandqv1.Job{refused}, count)...)
	require.EqualValues(t, count, r.eraseContent(&sandqv1.EraseContentRequest{EndUser: "ann"}).Erased)
	require.Len(t, eventsOfType[audit.ContentErased](r), 2)
	r.exec(`UPDATE results SET worker = 'forged' WHERE completion % 2 = 0`)
	differing := 0
	require.NoError(t, r.store.CheckExecutions(t.Context(), tenant, func(uuid.UUID, string) { differing++ }))
	require.Equal(t, count/2, differing, "a check too goes in groups, and names each once")
	r.requireUsageOfTombstones()
	r.pretendSealed()
	r.expireAll(true)
	require.Zero(t, r.count("executions"))
	r.requireUsageOfTombstones()
}

func TestAnErasureStaysWithinItsTenantAndItsChoice(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	id, other := r.ranToEnd(jobFor("ann")), r.otherTenant()
	requireStatus(t, errorOf(r.api.EraseContent(other, &sandqv1.EraseContentRequest{ExecutionIds: []string{id}})), codes.NotFound, id)
	require.Zero(t, must(r.api.EraseContent(other, &sandqv1.EraseContentRequest{EndUser: "ann"}))(t).Erased)
	require.Zero(t, r.eraseContent(&sandqv1.EraseContentRequest{EndUser: "ann", Labels: map[string]string{"of": "bob"}}).Erased)
	for words, request := range map[string]*sandqv1.EraseContentRequest{
		"nothing is chosen": {Reason: "why"}, "NUL": {EndUser: "a\x00"}, "at most 1000": {ExecutionIds: make([]string, 1001)},
	} {
		requireStatus(t, errorOf(r.api.EraseContent(r.admin, request)), codes.InvalidArgument, words)
	}
	require.True(t, r.hasContent(id))
	require.Len(t, eventsOfType[audit.ContentErased](r), 2, "one that finds nothing is recorded too")
}

func TestADeletedUploadStaysForTheJobThatTookIt(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	file := must(r.upload(r.admin, []byte("data")))(t)
	job, request := jobFor("ann"), &sandqv1.DeleteFileRequest{Id: file.Id}
	job.Files = []*sandqv1.InputFile{{Path: "a", FileId: file.Id}}
	id := r.submit(job)
	requireStatus(t, errorOf(r.api.DeleteFile(r.principal("bob", sandqv1.Role_SUBMITTER), request)), codes.NotFound)
	hold := r.placeHold(&sandqv1.HoldScope{Principal: "admin"})
	requireStatus(t, errorOf(r.api.DeleteFile(r.admin, request)), codes.FailedPrecondition, "legal hold")
	r.releaseHold(hold)
	requireSame(t, file, must(r.api.DeleteFile(r.admin, request))(t))
	requireStatus(t, errorOf(r.download(r.admin, file.Id)), codes.NotFound)
	r.awaitCollected()
	input := &fleetv1.ReadBlobRequest{Digest: r.assign(id).Files[0].Content.Digest}
	require.Equal(t, "data", string(must(joined(fleetv1.NewBlobServiceClient(r.conn).ReadBlob(r.as(r.keys.Token(uuid.MustParse(id), 1)), input)))(t)))
}
