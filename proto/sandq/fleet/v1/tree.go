package fleetv1

const (
	// ChunkSize is the length of every chunk of a file or a blob but its last.
	ChunkSize = 1 << 20
	// MaxEntries bounds the entries of all the folders that a job saves.
	MaxEntries = 100_000
	// MaxPathBytes bounds an entry's path.
	MaxPathBytes = 1024

	block = 4096
)

// Room is how many bytes a tree takes in a job's folders.
func (t *Tree) Room() (room int64) {
	for _, entry := range t.GetEntries() {
		room += entry.Room()
	}
	return room
}

// Room is how many bytes an entry takes in a job's folders.
func (e *Entry) Room() int64 { return max(block, (e.GetSize()+block-1)/block*block) }
