package console

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// The pages in this file refresh themselves, so they call only methods that put no read on record.

type period struct {
	Name   string
	length time.Duration
}

var periods = []period{{"1h", time.Hour}, {"6h", 6 * time.Hour}, {"24h", 24 * time.Hour}, {"7d", 7 * 24 * time.Hour}, {"30d", 30 * 24 * time.Hour}}

type overviewPage struct {
	Periods             []period
	Period              period
	Total               *sandqv1.ActivityStep
	Succeeded           string
	Outcomes            []outcome
	Throughput, Latency *chart
	Batches             []batch
	Workers             []*sandqv1.Worker
	Seal                *sandqv1.AuditSeal
}

// An outcome is how many of some executions ended in one state. Start and Share are percentages of them all.
type outcome struct {
	State        sandqv1.State
	Count        int64
	Start, Share float64
}

func outcomes[N int32 | int64](counts map[string]N, of N) (all []outcome) {
	start := 0.0
	for _, state := range statesFrom(sandqv1.State_SUCCEEDED) {
		if n := counts[state.String()]; n > 0 {
			share := 100 * float64(n) / float64(of)
			all, start = append(all, outcome{state, int64(n), start, share}), start+share
		}
	}
	return all
}

// Percent says neither "0%" nor "100%" unless that is so.
func (o outcome) Percent() string {
	if o.Share > 0 && o.Share < 0.1 {
		return "<0.1%"
	}
	return fmt.Sprintf("%.1f%%", math.Floor(10*o.Share+1e-9)/10)
}

type batch struct {
	*sandqv1.Batch
	Outcomes []outcome
}

func (v *visit) overview() error {
	chosen := slices.IndexFunc(periods, func(p period) bool { return p.Name == v.r.FormValue("period") })
	page := overviewPage{Periods: periods, Period: periods[max(chosen, 0)]}
	activity, err := v.api.GetActivity(v.ctx, &sandqv1.GetActivityRequest{PeriodSeconds: int32(page.Period.length.Seconds())})
	if err != nil {
		return err
	}
	page.Total, page.Throughput, page.Latency = activity.GetTotal(), throughputChart(activity), latencyChart(activity)
	page.Outcomes = outcomes(page.Total.GetStates(), page.Total.GetExecutions())
	if page.Succeeded = "–"; len(page.Outcomes) > 0 {
		page.Succeeded = outcome{Share: 100 * float64(page.Total.GetStates()[sandqv1.State_SUCCEEDED.String()]) / float64(page.Total.GetExecutions())}.Percent()
	}
	var failures [3]error
	page.Batches, _, failures[0] = v.listBatches(&sandqv1.ListBatchesRequest{PageSize: 5})
	if v.Offers("workers") {
		page.Workers, failures[1] = v.listWorkers()
	}
	if v.Offers("audit") {
		page.Seal, failures[2] = v.api.GetAuditSeal(v.ctx, &sandqv1.GetAuditSealRequest{})
	}
	return v.showDespite(cmp.Or(failures[:]...), "overview", page)
}

func (v *visit) listBatches(request *sandqv1.ListBatchesRequest) (batches []batch, next string, err error) {
	reply, err := v.api.ListBatches(v.ctx, request)
	for _, b := range reply.GetBatches() {
		batches = append(batches, batch{b, outcomes(b.GetStates(), b.GetSize())})
	}
	return batches, reply.GetNextPageToken(), err
}

func (v *visit) batches() (err error) {
	page := listing[batch]{Filter: v.filter()}
	page.Rows, page.Next, err = v.listBatches(&sandqv1.ListBatchesRequest{PageToken: page.Filter.Get("page")})
	return v.showDespite(err, "batches", page)
}

func (v *visit) listWorkers() ([]*sandqv1.Worker, error) {
	reply, err := v.api.ListWorkers(v.ctx, &sandqv1.ListWorkersRequest{})
	return reply.GetWorkers(), err
}

func (v *visit) workers() error {
	workers, err := v.listWorkers()
	return v.showDespite(err, "workers", workers)
}
