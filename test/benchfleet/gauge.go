//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// The unit of the times in /proc, on every architecture that sandq runs on.
const clockTick = 10 * time.Millisecond

// A reading is how many jobs have been recorded, and the processor time used so far.
type reading struct {
	at   time.Time
	jobs int
	// own is this process: NATS, the simulated workers and the client.
	postgres, scheduler, gateway, own time.Duration
}

// A cost is the difference between two readings. Load on the machine changes its processor times
// far less than its rate.
type cost struct {
	reading
	elapsed time.Duration
}

func (s *site) gauge(jobs int) reading {
	r := reading{at: time.Now(), jobs: jobs}
	all := processes()
	self := os.Getpid()
	r.scheduler, r.gateway, r.own = all[s.Scheduler].used, all[s.Gateway].used, all[self].used
	for _, p := range all {
		if p.name == "postgres" && (p.parent == self || all[p.parent].parent == self) {
			r.postgres += p.used + p.reaped
		}
	}
	return r
}

func (r reading) since(before reading) cost {
	r.jobs, r.postgres, r.own = r.jobs-before.jobs, r.postgres-before.postgres, r.own-before.own
	r.scheduler, r.gateway = r.scheduler-before.scheduler, r.gateway-before.gateway
	return cost{r, r.at.Sub(before.at)}
}

func (c cost) rate() float64 { return float64(c.jobs) / c.elapsed.Seconds() }

func (c cost) String() string {
	each := func(d time.Duration) int64 { return d.Microseconds() / int64(max(c.jobs, 1)) }
	return fmt.Sprintf("%.0f jobs/s; CPU a job %d µs (Postgres %d, scheduler %d, gateway %d, NATS with workers and client %d)",
		c.rate(), each(c.postgres+c.scheduler+c.gateway+c.own), each(c.postgres), each(c.scheduler), each(c.gateway), each(c.own))
}

type process struct {
	name         string
	parent       int
	used, reaped time.Duration
}

func processes() map[int]process {
	all := map[int]process{}
	paths, _ := filepath.Glob("/proc/[0-9]*/stat") // The pattern is well formed.
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			continue // It has just exited.
		}
		pid, rest, _ := strings.Cut(string(data), " (")
		end := strings.LastIndexByte(rest, ')')
		fields := strings.Fields(rest[end+1:])
		ticks := func(i int) time.Duration { return time.Duration(number(fields[i])+number(fields[i+1])) * clockTick }
		all[number(pid)] = process{name: rest[:end], parent: number(fields[1]), used: ticks(11), reaped: ticks(13)}
	}
	return all
}

func number(field string) int {
	n, _ := strconv.Atoi(field) // The kernel wrote it.
	return n
}
