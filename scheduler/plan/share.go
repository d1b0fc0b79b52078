package plan

import (
	"cmp"
	"math"
	"time"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

const (
	// An interactive job goes ahead of other tenants' batches until its tenant leads by this much of
	// the whole fleet's time. Otherwise a tenant could take everything by never sending a batch.
	headStart = 5 * time.Second
	// A lead fades over about this long. Tenants whose jobs need different workers drift apart without
	// taking anything from each other, and that must not count for ever.
	leadMemory = 10 * time.Minute
)

// An account is a tenant's use of the fleet, in slot time: seconds of one processor. The tenant
// that has had the least for its weight is served next.
//
// A job's slot time is booked by a guess when it is assigned, so that jobs sent ahead count before
// they start. It is charged as it runs, and put right by what its worker measured.
type account struct {
	weight     float64
	maxRunning int
	// lead is how much more it has had, for its weight, than the least served of those that want more.
	lead float64
	// booked is what its open attempts are expected to take from now on.
	booked float64
	// usual is how many seconds its jobs have lately run, or zero before the first has ended.
	usual float64
	// wanting says that the last round left jobs waiting that its ceiling would let run.
	wanting bool
	// running leaves out sessions, or they could take the places that their own calls need.
	running, sessions, lines int
}

func (p *Plan) account(tenant string) *account {
	if p.accounts[tenant] == nil {
		p.accounts[tenant] = &account{weight: 1, maxRunning: math.MaxInt}
	}
	return p.accounts[tenant]
}

// Allow takes in a tenant's quota. The plan forgets an idle tenant, so this goes with any news of its jobs.
func (p *Plan) Allow(tenant string, quota *sandqv1.Quota) {
	if quota.GetWeight() > 0 {
		a := p.account(tenant)
		a.weight, a.maxRunning = float64(quota.GetWeight()), int(quota.GetRunningJobs())
	}
}

func (a *account) full() bool { return a.running >= a.maxRunning }

// guess is how many seconds its next job is expected to run.
func (a *account) guess() float64 { return cmp.Or(a.usual, horizon.Seconds()) }

// level measures every lead from the least among the tenants that want more. A tenant that wants
// nothing cannot fall behind those, so idle time earns no credit; and while none wants more, no
// use counts against anyone.
func (p *Plan) level() {
	least := math.Inf(1)
	for _, a := range p.accounts {
		if a.wanting {
			least = min(least, a.lead)
		}
	}
	for tenant, a := range p.accounts {
		if a.lead = max(0, a.lead-least); a.lead == 0 && a.running+a.sessions+a.lines == 0 {
			delete(p.accounts, tenant)
		}
	}
}

// accrue charges for d of whatever runs. An attempt's first tick is left to its worker's measure,
// since most attempts are far shorter than one.
func (p *Plan) accrue(d time.Duration) {
	for _, a := range p.accounts {
		a.lead *= math.Exp(-float64(d) / float64(leadMemory))
	}
	for _, w := range p.roster {
		for _, a := range w.running() {
			if a.started {
				a.charge(a.ran + d.Seconds())
				// One that outlasts its guess is expected to overrun by as much again.
				a.book(math.Abs(a.guess - a.ran))
			}
			a.started = true
		}
	}
}

func (a *attempt) open() {
	if a.job.Hosts {
		a.account.sessions++
		return
	}
	a.account.running++
	a.guess = a.account.guess()
	a.book(a.guess)
}

// book sets how many more seconds the attempt is expected to run.
func (a *attempt) book(seconds float64) {
	a.account.booked += float64(a.job.Slots()) * (seconds - a.booked)
	a.booked = seconds
}

// charge sets how many seconds the attempt has run in all.
func (a *attempt) charge(seconds float64) {
	a.account.lead += float64(a.job.Slots()) * (seconds - a.ran) / a.account.weight
	a.ran = seconds
}

// measured takes in how long the attempt's worker says that it ran.
func (a *attempt) measured(ran time.Duration) {
	a.charge(max(0, ran.Seconds()))
	switch usual := &a.account.usual; {
	case ran <= 0, a.job.Hosts:
	case *usual == 0:
		*usual = a.ran
	default:
		*usual = (*usual + a.ran) / 2
	}
}

func (a *attempt) settle() {
	if a.job.Hosts {
		a.account.sessions--
		return
	}
	a.book(0)
	if a.account.running--; a.account.running == 0 {
		a.account.booked = 0 // Rounding leaves a little.
	}
}
