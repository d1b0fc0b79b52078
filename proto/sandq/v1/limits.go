// Package sandqv1 owns the public API: the code generated from its protos, and its size limits.
package sandqv1

// Sizes that clients and servers agree on, in bytes unless named otherwise.
const (
	// MaxJobBytes bounds a Job, as protobuf encodes it.
	MaxJobBytes = 32 << 20
	// MaxRequestBytes bounds a gRPC request. It is well above MaxJobBytes, so that a job a little
	// too large is told so in plain words instead of by the transport.
	MaxRequestBytes = 2 * MaxJobBytes
	// MaxRequestValues bounds how many fields and list items a request holds at any depth. Decoded,
	// an item of two bytes can take a hundred times that, so bytes alone would not bound memory.
	MaxRequestValues = 1 << 20
	// MaxJobsPerMessage bounds AddBatchJobsRequest.jobs, which are stored in one transaction.
	MaxJobsPerMessage = 10_000
	// MaxCases bounds Grading.cases.
	MaxCases = 10_000
	// MaxFileBytes bounds an uploaded file.
	MaxFileBytes = 1 << 30

	// MaxOutputMB bounds Limits.output_mb, whatever the tenant.
	MaxOutputMB = 64
	// MaxResultFileBytes bounds the file content that one Result carries.
	MaxResultFileBytes = 16 << 20
	// MaxReplyBytes bounds a gRPC reply. At worst each byte of output is sent four times over: as
	// itself, and as the three bytes of U+FFFD. The last term is room for everything else.
	MaxReplyBytes = 4*MaxOutputMB<<20 + MaxResultFileBytes + 16<<20
)

// DefaultCompileLimits are a compiler's, where a job sets none. Its cpus are the job's.
func DefaultCompileLimits() *Limits {
	return &Limits{WallSeconds: 60, CpuSeconds: 60, MemoryMb: 1024, Processes: 256, DiskMb: 256, OutputMb: 1}
}
