//go:build linux

package gateway

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// mounting is a job with volumes, each given as NAME or NAME:ro.
func mounting(volumes ...string) *sandqv1.Job {
	job := python("")
	for _, volume := range volumes {
		name, readOnly := strings.CutSuffix(volume, ":ro")
		job.Volumes = append(job.Volumes, &sandqv1.VolumeMount{Name: name, ReadOnly: readOnly})
	}
	return job
}

// volumeV is the content of the volume that most tests use.
func (r *rig) volumeV() flat {
	return must(r.unpacked(r.admin, must(r.api.GetVolume(r.admin, &sandqv1.GetVolumeRequest{Name: "v"}))(r.t).GetContent().GetId()))(r.t)
}

func TestAVolumeChangesOnlyWhenItsWriterEndsAndReadersKeepTheirVersion(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	requireStatus(t, errorOf(r.api.SubmitExecution(r.admin, mounting("v:ro"))), codes.NotFound, `"v"`)
	r.start(mounting("v")).save(flat{"a": "first"}).end(printed(""))

	writer := r.start(mounting("v"))
	require.Equal(t, []flat{{"a": "first"}}, writer.restore())
	writer.save(flat{"a": "second"})
	reader := r.start(mounting("v:ro"))
	requireStatus(t, reader.trySave(partOf(0, flat{"a": "by a reader"})), codes.InvalidArgument, "read-only")
	require.Equal(t, flat{"a": "first"}, r.volumeV())
	remove := func() error { return errorOf(r.api.DeleteVolume(r.admin, &sandqv1.DeleteVolumeRequest{Name: "v"})) }
	requireStatus(t, remove(), codes.FailedPrecondition, writer.id)

	writer.end(&fleetv1.Outcome{State: sandqv1.State_FAILED})
	require.Equal(t, flat{"a": "second"}, r.volumeV())
	requireStatus(t, errorOf(r.api.GetVolume(r.otherTenant(), &sandqv1.GetVolumeRequest{Name: "v"})), codes.NotFound)
	require.NoError(t, remove())
	r.awaitChunks(map[string]bool{"second": false})
	require.Equal(t, []flat{{"a": "first"}}, reader.restore())
	reader.end(printed(""))
	r.awaitChunks(map[string]bool{"first": false})
	require.Equal(t, 1, r.count("audit_entries WHERE type = 'volume.deleted'"))
}

func TestARetryNeverAppliesAChangeTwice(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	before, changed, lost := flat{"n": "0"}, flat{"n": "1"}, &fleetv1.Outcome{State: sandqv1.State_LOST}
	r.start(mounting("v")).save(before).end(printed(""))

	r.start(mounting("v")).save(changed).end(lost)
	require.Equal(t, before, r.volumeV(), "no attempt gave a result")
	second := r.start(mounting("v")).retry().save(changed).retry()
	require.Equal(t, 1, r.count("queue WHERE losses = 2"), "a job that starts afresh has made no progress")
	require.Equal(t, []flat{before}, second.restore())
	second.save(before).end(printed(""))
	require.Equal(t, before, r.volumeV(), "the save was another attempt's")
	r.start(mounting("v")).save(changed).retry().save(changed).end(printed(""))
	require.Equal(t, changed, r.volumeV())

	job := mounting("v")
	job.Checkpoint = &sandqv1.CheckpointOptions{}
	resumed := r.start(job).save(flat{"step": "2"}, flat{"n": "2"}).retry()
	require.Equal(t, []flat{{"step": "2"}, {"n": "2"}}, resumed.restore())
	resumed.end(lost)
	require.Equal(t, flat{"n": "2"}, r.volumeV(), "the volume agrees with the checkpoint")
	require.Equal(t, 1, r.count("snapshots WHERE volume = 'v'"))
}

func TestASecondWriterIsRefusedButARepeatIsNot(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	other := r.startGateway()
	named := func(id string) *sandqv1.Job {
		job := mounting("a", "b")
		job.RequestId = id
		return job
	}
	var rivals []func() (*sandqv1.Execution, error)
	for i := range 8 {
		api := []sandqv1.SandqServiceClient{r.api, other.api}[i%2]
		rivals = append(rivals, later(func() (*sandqv1.Execution, error) { return api.SubmitExecution(r.admin, named(fmt.Sprint(i))) }))
	}
	writer, winner := r.awaitQueued(), ""
	for i, rival := range rivals {
		if execution, err := rival(); err != nil {
			requireStatus(t, err, codes.FailedPrecondition, writer)
		} else {
			require.Equal(t, writer, execution.Id)
			winner = fmt.Sprint(i)
		}
	}
	require.Equal(t, writer, r.submit(named(winner)))

	batch := must(r.api.CreateBatch(r.admin, &sandqv1.CreateBatchRequest{}))(t)
	stream := must(r.api.AddBatchJobs(r.admin))(t)
	require.NoError(t, stream.Send(&sandqv1.AddBatchJobsRequest{BatchId: batch.Id, Jobs: []*sandqv1.Job{
		mounting("c", "b"), mounting("c"), mounting("c"), mounting("c:ro"), checkpointed(writer),
	}}))
	require.Equal(t, map[string]int32{"REJECTED": 3}, must(stream.CloseAndRecv())(t).States)

	r.begin(writer).end(printed(""))
	must(r.api.DeleteVolume(r.admin, &sandqv1.DeleteVolumeRequest{Name: "a"}))(t)
	require.Equal(t, writer, r.submit(named(winner)))
	var names []string
	for request := (&sandqv1.ListVolumesRequest{PageSize: 1}); len(names) == 0 || request.PageToken != ""; {
		page := must(r.api.ListVolumes(r.admin, request))(t)
		names, request.PageToken = append(names, page.Volumes[0].Name), page.NextPageToken
	}
	require.Equal(t, []string{"c", "b"}, names, "the repeat made no volume")
	r.submit(mounting("b"))
}

func TestErasingAJobTakesItsOutputAndCheckpointsButNotWhatOthersHaveOfIt(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	job := mounting("v")
	job.Checkpoint = &sandqv1.CheckpointOptions{}
	a := r.start(job).save(flat{"a": "older"}, flat{"a": "shared"}).save(flat{"a": "seed"}, flat{"a": "shared"})
	a.print(standardOutput, 0, "private")
	a.end(printed("private"))
	seeded := r.start(checkpointed(a.id))
	must(r.api.EraseContent(r.admin, &sandqv1.EraseContentRequest{ExecutionIds: []string{a.id}, Reason: "asked"}))(t)

	require.Zero(t, r.count("output_pieces")+r.count("saves"))
	requireStatus(t, errorOf(r.unpacked(r.admin, a.id)), codes.NotFound)
	r.awaitChunks(map[string]bool{"older": false})
	require.Equal(t, flat{"a": "shared"}, r.volumeV())
	require.Equal(t, []flat{{"a": "seed"}}, seeded.restore())
	seeded.end(printed(""))
	r.awaitChunks(map[string]bool{"seed": false})
}
