//go:build linux

package fleettest

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

func TestACancelStopsARunningJobEvenWithItsNoticeLost(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.startScheduler(f.bus, f.database)
	f.startWorker(f.bus, "w", 1)
	id := f.block(3)
	_, err := f.store.Cancel(t.Context(), submitter, submitter.Own(), id)
	require.NoError(t, err)
	f.requireStory(id, "accepted, assigned 1 w, cancelled, finished 1 w CANCELLED")
}

func TestADrainLetsARunningJobFinishAndTakesNoMore(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.startScheduler(f.bus, f.database)
	stop := f.startWorker(f.bus, "w", 2)
	running := f.block(1)

	draining := make(chan struct{})
	heard := sync.OnceFunc(func() { close(draining) })
	require.NoError(t, f.bus.OnHeartbeat(t.Context(), func(beat *fleetv1.Heartbeat) {
		if beat.GetPhase() == fleetv1.Phase_DRAINING {
			heard()
		}
	}))
	var stopping sync.WaitGroup
	stopping.Go(func() { stop(t.Context()) })
	<-draining
	later := f.submit(1, "later")[0]
	f.letGo()
	stopping.Wait()
	require.Equal(t, undisturbed, f.story(running), "Stop must wait for the commit")
	require.Zero(t, f.started(later))

	f.startWorker(f.bus, "next", 1)
	f.awaitEnd(later)
	require.Contains(t, f.story(later), "next SUCCEEDED")
}

func TestAJobKilledByADrainIsRetriedRatherThanCancelled(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.startScheduler(f.bus, f.database)
	stop := f.startWorker(f.bus, "old", 1)
	id := f.block(3)

	spent, cancel := context.WithCancel(t.Context())
	cancel()
	stop(spent)
	f.letGo()
	f.startWorker(f.bus, "new", 1)
	f.requireStory(id, "accepted, assigned 1 old, lost 1 old, assigned 2 new, finished 2 new SUCCEEDED")
}

func TestADrainOutlastsItsGraceAndTheSchedulerForAResultThatCannotBeRepeated(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.startScheduler(f.bus, f.database)
	l, b := f.natsLink()
	stop := f.startWorker(b, "w", 1)
	id := f.block(1)

	l.Cut()
	spent, cancel := context.WithCancel(t.Context())
	cancel()
	var stopping sync.WaitGroup
	stopping.Go(func() { stop(spent) })
	f.letGo()
	time.Sleep(3 * time.Second) // Longer than a worker waits to have any other result recorded.
	l.Mend()
	stopping.Wait()
	require.Equal(t, undisturbed, f.story(id))
}

func TestJobsStuckBehindALongOneAreHandedBackAndRunElsewhere(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	// The quick jobs earn the worker a waiting line, into which the last three then go together.
	// One of them blocks its processor, and one its spare slot.
	ids := f.submit(2, append(strings.Fields(strings.Repeat("quick ", 400)), blocks, blocks, "stuck")...)
	stuck := ids[len(ids)-1]
	f.startScheduler(f.bus, f.database)
	f.startWorker(f.bus, "busy", 1)
	f.await("the job is handed back", func() bool { return strings.Contains(f.story(stuck), "handed_back") })
	f.startWorker(f.bus, "idle", 1)
	f.requireStory(stuck, "accepted, assigned 1 busy, handed_back 1 busy, assigned 2 idle, finished 2 idle SUCCEEDED")
}

func TestAReportWithoutTheAttemptsTokenIsIgnored(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.startScheduler(f.bus, f.database)
	f.startWorker(f.bus, "w", 2)
	id := f.block(1)

	beats := make(chan *fleetv1.Heartbeat, 1000)
	require.NoError(t, f.bus.OnHeartbeat(t.Context(), func(beat *fleetv1.Heartbeat) { beats <- beat }))
	beat := <-beats
	failed := &fleetv1.Report_Outcome{Outcome: &fleetv1.Outcome{State: sandqv1.State_FAILED}}
	for _, token := range []string{"", f.keys.Token(uuid.New(), 1), f.keys.Token(id, 2)} {
		report := &fleetv1.Report{Number: beat.GetHeld()[0], Token: token, Ending: failed}
		f.bus.Report(uuid.UUID(beat.GetWorkerId()), &fleetv1.Reports{Reports: []*fleetv1.Report{report}, Urgent: true})
	}
	f.letGo()
	f.requireStory(id, undisturbed)
}
