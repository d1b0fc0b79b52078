package fleetv1

// NeedMemoryMB is how much of a worker's memory the job takes: its limit, and its input, which is
// held in memory outside that limit. Placement and admission must agree on it.
func (s *Spec) NeedMemoryMB() int32 {
	input := s.GetCode().GetSize() + s.GetStdin().GetSize()
	for _, file := range s.GetFiles() {
		input += file.GetContent().GetSize()
	}
	return s.GetLimits().GetMemoryMb() + int32(input>>20)
}
