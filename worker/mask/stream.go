package mask

// A Stream masks, in place, a buffer that grows at its end. Its owner may drop any of the buffer but
// the bytes that are Held. The zero Stream masks nothing.
type Stream struct {
	masker *Masker
	at     int32
	// settled says that no byte has come since End.
	settled bool
	// length counts the bytes so far, and the last run of masked ones is from start to end.
	length, start, end int64
}

// Stream begins one.
func (m *Masker) Stream() Stream { return Stream{masker: m} }

// Advance is told that the last fresh bytes of buffer are new.
func (s *Stream) Advance(buffer []byte, fresh int) {
	m := s.masker
	if m == nil || fresh == 0 {
		return
	}
	at, before := s.at, s.length
	s.length += int64(fresh)
	for i, b := range buffer[len(buffer)-fresh:] {
		if at = m.step(at, b); at != 0 && m.nodes[at].match > 0 {
			end := before + int64(i+1)
			s.hide(buffer, end-int64(m.nodes[at].match), end)
		}
	}
	s.at, s.settled = at, false
}

// hide passes over what the last run covers, so that a secret which overlaps itself costs no more.
func (s *Stream) hide(buffer []byte, start, end int64) {
	if start < s.start || start > s.end {
		s.start = start
	} else {
		start = s.end
	}
	s.end = end
	dropped := s.length - int64(len(buffer))
	for i := max(start-dropped, 0); i < end-dropped; i++ {
		buffer[i] = cover
	}
}

// Held is how many bytes at the end may yet prove to begin a secret, and so cannot be shown.
func (s *Stream) Held() int {
	if s.masker == nil || s.settled {
		return 0
	}
	return int(s.masker.nodes[s.at].depth)
}

// End settles the bytes that are held: they are masked if the writer was cut short, or if they are too
// many for chance. The stream may go on in another buffer, where the rest of that secret is masked.
func (s *Stream) End(buffer []byte, cut bool) {
	if held := int64(s.Held()); cut && held > 0 || held >= minPart {
		s.hide(buffer, s.length-held, s.length)
	}
	s.settled = true
}
