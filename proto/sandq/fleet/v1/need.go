package fleetv1

import "cmp"

const (
	// A job that asks for more wall time than this is a long one.
	longSeconds = 5 * 60
	// A job's folders are in memory while it asks for no more room than this, and while its
	// checkpoint and volumes start with no more.
	inMemoryMB = 256
)

// RuntimeName is that of the runtime which runs the job.
func (s *Spec) RuntimeName() string { return cmp.Or(s.GetRuntime(), s.GetLanguage()) }

// Long tells whether the job has a checkpoint unasked, and is never stopped for its output.
func (s *Spec) Long() bool {
	return s.GetLimits().GetWallSeconds() > longSeconds && s.GetGrading() == nil && s.GetHosting() == nil && !s.IsCall()
}

// IsCall tells whether the job runs in a session, whose memory and disk it uses.
func (s *Spec) IsCall() bool { return len(s.GetSessionId()) > 0 }

// OnDisk tells whether the job's folders are on disk, and not in memory.
func (s *Spec) OnDisk() bool {
	return s.GetLimits().GetDiskMb() > inMemoryMB || s.FolderRoom() > inMemoryMB<<20
}

// FolderRoom is how many bytes the job's checkpoint and volumes take before its first attempt.
func (s *Spec) FolderRoom() (room int64) {
	for _, folder := range s.GetFolders() {
		room += folder.GetRoom()
	}
	return room
}

// NeedMemoryMB is how much of a worker's memory the job takes: its limit, and the input that is
// held in memory outside that limit. Placement and admission must agree on it.
func (s *Spec) NeedMemoryMB() int32 {
	if s.IsCall() {
		return 0
	}
	outside := s.GetStdin().GetSize()
	if !s.OnDisk() {
		outside += s.filesSize() + s.FolderRoom()
		if s.GetSaving() != nil || s.GetHosting() != nil {
			outside += int64(s.GetLimits().GetDiskMb()) << 20 // What an earlier attempt wrote is input too, as are the files of calls.
		}
	}
	// The compiler, each case and the checker run one after another.
	grading, checker := s.GetGrading(), s.GetGrading().GetChecker()
	most := max(s.GetLimits().GetMemoryMb(), s.GetCompile().GetLimits().GetMemoryMb(), grading.GetMemoryMb(),
		checker.GetLimits().GetMemoryMb(), checker.GetCompileLimits().GetMemoryMb())
	return most + int32((outside+2*grading.GetCases().GetSize())>>20)
}

// NeedDiskMB is how much of a worker's disk the job takes. One that is saved while it runs needs as
// much again, for the copy that is sent while it goes on.
func (s *Spec) NeedDiskMB() int32 {
	if !s.OnDisk() || s.IsCall() {
		return 0
	}
	room := s.GetLimits().GetDiskMb() + int32(s.FolderRoom()>>20)
	if s.GetSaving() != nil {
		room *= 2
	}
	return room + int32(s.filesSize()>>20)
}

func (s *Spec) filesSize() int64 {
	size := s.GetCode().GetSize() + s.GetTestCode().GetSize()
	for _, file := range s.GetFiles() {
		size += file.GetContent().GetSize()
	}
	return size
}
