package worker

import "slices"

// slots decides which waiting attempt starts next. Attempts start in order, interactive ones
// first, so that small ones never starve a large one. Memory and disk are never overcommitted.
//
// Processors are overcommitted by one, for the spare slot: while no more are in use than the worker
// has, an interactive attempt that needs one may start. So a caller does not wait for long jobs.
// A session needs none, and starts as soon as it has its memory.
type slots struct {
	// cpus, memoryMB and diskMB are what is free.
	cpus, memoryMB, diskMB int32
	interactive, batch     []*attempt
	// passer is the running attempt that went by a larger one. Were there two, that might never fit.
	passer *attempt
}

func (s *slots) enqueue(a *attempt) {
	if a.interactive() {
		s.interactive = append(s.interactive, a)
	} else {
		s.batch = append(s.batch, a)
	}
}

func (s *slots) waiting() int { return len(s.interactive) + len(s.batch) }

// take returns the next attempt to start, with its room set aside, or nil if none can.
func (s *slots) take() *attempt {
	line := &s.interactive
	if len(*line) == 0 {
		line = &s.batch
	}
	if len(*line) == 0 {
		return nil
	}
	a := (*line)[0]
	if a.cpus() <= s.cpus && s.holds(a) {
		(*line)[0], *line = nil, (*line)[1:]
	} else if i := slices.IndexFunc(s.interactive, func(a *attempt) bool { return a.hosts() && s.holds(a) }); i >= 0 {
		a = s.interactive[i]
		s.interactive = slices.Delete(s.interactive, i, i+1)
	} else if a = s.takeSpare(); a == nil {
		return nil
	}
	s.cpus -= a.cpus()
	s.memoryMB -= a.memoryMB()
	s.diskMB -= a.diskMB()
	return a
}

func (s *slots) holds(a *attempt) bool { return a.memoryMB() <= s.memoryMB && a.diskMB() <= s.diskMB }

func (s *slots) takeSpare() *attempt {
	i := slices.IndexFunc(s.interactive, func(a *attempt) bool { return a.cpus() == 1 && s.holds(a) })
	if i < 0 || s.cpus < 0 || i > 0 && s.passer != nil {
		return nil
	}
	a := s.interactive[i]
	if i > 0 {
		s.passer = a
	}
	s.interactive = slices.Delete(s.interactive, i, i+1)
	return a
}

// vacate gives back the room of an attempt that take returned.
func (s *slots) vacate(a *attempt) {
	s.cpus += a.cpus()
	s.memoryMB += a.memoryMB()
	s.diskMB += a.diskMB()
	if a == s.passer {
		s.passer = nil
	}
}

// withdraw removes the waiting attempts that match, and returns them.
func (s *slots) withdraw(matches func(*attempt) bool) (withdrawn []*attempt) {
	for _, line := range []*[]*attempt{&s.interactive, &s.batch} {
		*line = slices.DeleteFunc(*line, func(a *attempt) bool {
			if !matches(a) {
				return false
			}
			withdrawn = append(withdrawn, a)
			return true
		})
	}
	return withdrawn
}
