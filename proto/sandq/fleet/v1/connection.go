package fleetv1

// Limits on a RecordConnectionsRequest.
const (
	MaxConnections         = 256
	MaxConnectionTextBytes = 2048
)
