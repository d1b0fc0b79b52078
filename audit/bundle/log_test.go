package bundle_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/sandq-dev/sandq/audit"
	"github.com/sandq-dev/sandq/audit/bundle"
	"github.com/sandq-dev/sandq/audit/signing"
	"github.com/sandq-dev/sandq/audit/tree"
)

var (
	signer   = signing.NewSigner([6]byte{1}, [32]byte{1})
	trust, _ = signing.NewTrust(signer.Key())
	salt     = audit.Salt{7}
	dawn     = time.Date(2035, 3, 1, 0, 0, 0, 0, time.UTC)
)

// A log is one in memory, with an entry a second. Its owner has the key, and may lie.
type log struct {
	t       require.TestingT
	entries [][]byte
	// values are by commitment, and files by digest.
	values map[[32]byte][]byte
}

func newLog(t require.TestingT) *log { return &log{t: t, values: map[[32]byte][]byte{}} }

func second(index int) time.Time { return dawn.Add(time.Duration(index) * time.Second) }

func execution(n int) uuid.UUID { return uuid.UUID{1, byte(n), byte(n >> 8), byte(n >> 16)} }

func (l *log) add(id uuid.UUID, event audit.Event) {
	line, err := audit.Entry{Log: "acme", Index: int64(len(l.entries)), Time: second(len(l.entries)), Execution: id, Event: event}.Marshal()
	require.NoError(l.t, err)
	l.entries = append(l.entries, line)
}

func (l *log) commit(name string, value []byte) audit.Commitment {
	c := salt.Opening(name).Commit(sha256.Sum256(value))
	l.values[c] = value
	return c
}

// job adds three entries.
func (l *log) job(n int, stdout, file []byte) {
	accepted := audit.Accepted{
		By:       audit.Actor{Principal: "agent", Key: uuid.Max, Address: l.commit("address", []byte("192.0.2.1"))},
		Language: "python", Limits: audit.Limits{WallSeconds: 30, CPUSeconds: 30, MemoryMB: 1024}, MaxAttempts: 3,
		Code: l.commit("code", fmt.Appendf(nil, "print(\"job %d\")\n", n)),
	}
	if file != nil {
		digest := sha256.Sum256(file)
		l.values[digest] = file
		accepted.InputFiles = l.commit("input_files", audit.EncodeList([]string{"a.csv", hex.EncodeToString(digest[:]), "false"}))
	}
	l.add(execution(n), accepted)
	l.add(execution(n), audit.Assigned{Attempt: 1, Worker: "w1", Runtime: "sha256:" + hex.EncodeToString(salt[:])})
	l.add(execution(n), audit.Finished{State: "SUCCEEDED", Attempt: 1, Worker: "w1", WallMicros: 1234, Stdout: l.commit("stdout", stdout)})
}

func (l *log) tree() *tree.Tree {
	grown, err := tree.Open(tlog.Tree{}, nil)
	require.NoError(l.t, err)
	for _, entry := range l.entries {
		grown.Append(tlog.RecordHash(entry))
	}
	tiles := map[tree.TileID][]byte{}
	for _, tile := range grown.Grown() {
		tiles[tile.TileID] = tile.Hashes
	}
	stored, err := tree.Open(grown.Head(), func(id tree.TileID) ([]byte, error) { return tiles[id], nil })
	require.NoError(l.t, err)
	return stored
}

// A pen writes one bundle.
type pen struct {
	*bundle.Writer
	log    *log
	header bundle.Header
	tree   *tree.Tree
	files  bundle.Files
}

func (l *log) bundle(header bundle.Header, write func(pen)) []byte {
	var out bytes.Buffer
	sealed := l.tree()
	header.Seal = signer.Seal(signing.Seal{Log: "acme", Head: sealed.Head()})
	p := pen{bundle.NewWriter(&out, header, sealed), l, header, sealed, bundle.Files{}}
	write(p)
	require.NoError(l.t, p.Finish(signer))
	return out.Bytes()
}

// entries writes a range honestly, but for saying that what the log has no value for was removed.
func (p pen) entries(start, end int) {
	p.Omit(int64(start), false)
	for _, entry := range p.log.entries[start:end] {
		p.Entry(entry)
		h, _ := audit.ReadHeader(entry)
		if period := p.header.Period(); period.Early(h) || period.Late(h) {
			continue
		}
		for name, commitment := range h.Commitments() {
			if p.header.Content.Discloses(name) {
				p.member(name, commitment)
			}
		}
	}
}

func (p pen) member(name string, commitment audit.Commitment) {
	value, kept := p.log.values[commitment]
	if !kept {
		p.Removed(name)
		return
	}
	p.Value(name, salt.Opening(name))
	_, _ = p.Write(value)
	if items, _ := audit.DecodeList(string(value)); bundle.ListsFiles(name) && p.files.First(bundle.FileDigest(items, 0)) {
		p.File(bundle.FileDigest(items, 0))
		_, _ = p.Write(p.log.values[bundle.FileDigest(items, 0)])
	}
}

func (p pen) cite(index int) {
	proof, err := tlog.ProveRecord(p.tree.Size(), int64(index), p.tree)
	require.NoError(p.log.t, err)
	p.Cite(p.log.entries[index], proof)
}

func verify(file []byte) (*bundle.Report, error) { return bundle.Verify(bytes.NewReader(file), trust) }
