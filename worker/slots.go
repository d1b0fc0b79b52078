package worker

import "slices"

// slots decides which waiting attempt starts next. Attempts start in order, interactive ones
// first, so that small ones never starve a large one. Memory is never overcommitted.
//
// Processors are overcommitted by one, for the spare slot: while no interactive attempt runs, one
// that needs a single processor may start regardless. So a caller never waits for long batch jobs.
type slots struct {
	// cpus and memoryMB are what is free.
	cpus, memoryMB     int32
	runningInteractive int
	interactive, batch []*attempt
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
	if a.cpus() <= s.cpus && a.memoryMB() <= s.memoryMB {
		(*line)[0], *line = nil, (*line)[1:]
	} else if a = s.takeSpare(); a == nil {
		return nil
	}
	s.cpus -= a.cpus()
	s.memoryMB -= a.memoryMB()
	if a.interactive() {
		s.runningInteractive++
	}
	return a
}

func (s *slots) takeSpare() *attempt {
	i := slices.IndexFunc(s.interactive, func(a *attempt) bool { return a.cpus() == 1 && a.memoryMB() <= s.memoryMB })
	if i < 0 || s.runningInteractive > 0 {
		return nil
	}
	a := s.interactive[i]
	s.interactive = slices.Delete(s.interactive, i, i+1)
	return a
}

// vacate gives back the room of an attempt that take returned.
func (s *slots) vacate(a *attempt) {
	s.cpus += a.cpus()
	s.memoryMB += a.memoryMB()
	if a.interactive() {
		s.runningInteractive--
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
