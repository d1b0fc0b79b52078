package bundle

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"strings"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/sandq-dev/sandq/audit"
)

// A list of files is the one value that is held whole. No job or result has one this long.
const maxListBytes = 64 << 20

// cutHash reads 32 bytes in base64 from between two texts at the start of a line.
func cutHash(line []byte, before, after string) (hash [tlog.HashSize]byte, rest []byte, ok bool) {
	const width = 44
	if line, ok = bytes.CutPrefix(line, []byte(before)); !ok || len(line) < width {
		return hash, nil, false
	}
	var decoded [tlog.HashSize + 1]byte
	n, err := base64.StdEncoding.Decode(decoded[:], line[:width])
	rest, ok = bytes.CutPrefix(line[width:], []byte(after))
	return [tlog.HashSize]byte(decoded[:]), rest, ok && err == nil && n == len(hash)
}

// entry verifies an entry with its values. Its leaf hash is vouched for only by the root, at the
// end, but comparing the two now is what tells which entry is bad.
func (v *verifier) entry() error {
	index := v.covered.Size()
	leaf, body, ok := cutHash(v.line, `{"leaf":"`, `","entry":`)
	v.body = append(v.body[:0], bytes.TrimSuffix(body, []byte("}\n"))...)
	h, readable := audit.ReadHeader(v.body)
	switch {
	case index == v.seal.Head.N:
		return v.fail(index, "is beyond the seal: it was added")
	case !ok || tlog.RecordHash(v.body) != leaf:
		return v.fail(index, "is not the entry that was sealed: it has been changed")
	case !readable:
		return v.fail(index, "is in a format that this sandq does not know")
	case h.Index != index || string(h.Log) != v.seal.Log:
		return v.fail(index, "is missing: in its place is entry %d of the log %q", h.Index, h.Log)
	case bytes.Compare(h.Time, v.lastTime) < 0:
		return v.fail(index, "is dated before an entry that it follows")
	case v.omitted && len(v.lastTime) == 0 && !v.period.Early(h):
		return v.fail(index-1, "is missing, and may be within the period")
	case v.report.Claim == Receipt && h.Execution != v.report.Execution:
		return v.fail(index, "is not about the receipt's execution")
	}
	v.covered.Add(0, leaf)
	v.lastTime = append(v.lastTime[:0], h.Time...)
	v.report.Closed = v.period.Late(h)
	if err := v.advance(); err != nil || v.report.Closed || v.period.Early(h) {
		return err
	}
	digests := v.list(h)
	for name, commitment := range h.Commitments() {
		if v.report.Content.Discloses(name) {
			if err := v.member(h, name, commitment, digests); err != nil {
				return err
			}
		}
	}
	return nil
}

// list counts an entry. If the report lists it as a step, it returns the map for its digests.
func (v *verifier) list(h audit.Header) (digests map[string]string) {
	r := &v.report
	r.Entries++
	var restore Restore
	if string(h.Type) == (audit.LogRestored{}).Type() && len(r.Restores) < maxListed && json.Unmarshal(v.body, &restore) == nil {
		r.Restores = append(r.Restores, restore)
	}
	if r.Claim == Receipt && len(r.Steps) < maxListed {
		digests = map[string]string{}
		r.Steps = append(r.Steps, Step{h.Index, string(h.Time), string(h.Type), digests})
	}
	return digests
}

func (v *verifier) member(h audit.Header, name string, commitment audit.Commitment, digests map[string]string) error {
	rest, ok := bytes.CutPrefix(v.line, []byte(`{"member":"`+name+`",`))
	if !ok {
		return v.fail(h.Index, "lacks its %s, which the bundle claims to disclose", name)
	}
	if string(rest) == removedEnd {
		erased, found := v.removals.Value(h, name, commitment)
		switch {
		case !found:
			return v.fail(h.Index, "has lost its %s, and no erasure, or expiry within the retention, accounts for that", name)
		case erased:
			v.report.ErasedValues++
		default:
			v.report.ExpiredValues++
		}
		return v.advance()
	}
	opening, rest, ok := cutHash(rest, `"opening":"`, `",`)
	mismatch := Failure{Entry: h.Index, Line: v.number}
	listsFiles := v.report.Content == AllContent && ListsFiles(name)
	digest, list, err := v.disclosed(rest, listsFiles)
	if err != nil {
		return err
	}
	if !ok || audit.Opening(opening).Commit(digest) != commitment {
		mismatch.Problem = "commits to something other than the " + name + " given for it: the " + name + " has been changed"
		return new(mismatch)
	}
	if v.report.Values++; digests != nil {
		digests[name] = hex.EncodeToString(digest[:])
	}
	if listsFiles {
		return v.listedFiles(h.Index, list)
	}
	return nil
}

// ListsFiles tells whether a member is a list of files, whose contents follow it.
func ListsFiles(member string) bool { return strings.HasSuffix(member, "put_files") }

// disclosed digests the value that begins with the rest of the line in hand, and moves past it.
// What cannot be read gives the zero digest, which matches nothing.
func (v *verifier) disclosed(rest []byte, keep bool) (digest audit.Digest, kept []byte, err error) {
	if text, ok := bytes.CutPrefix(rest, []byte(`"sha256":"`)); ok && v.report.Content == BriefContent {
		decoded, _ := hex.DecodeString(string(bytes.TrimSuffix(text, []byte(lineEnd))))
		copy(digest[:], decoded)
		return digest, nil, v.advance()
	}
	for v.value.Reset(); ; rest = v.line[1:] {
		var ok bool
		if v.piece, ok = decodePiece(v.piece[:0], rest); !ok || len(kept) > maxListBytes {
			return audit.Digest{}, nil, nil
		}
		if v.value.Write(v.piece); keep {
			kept = append(kept, v.piece...)
		}
		if err := v.advance(); err != nil {
			return audit.Digest{}, nil, err
		}
		if !v.at("{"+textMember) && !v.at("{"+base64Member) {
			v.piece = v.value.Sum(v.piece[:0])
			return audit.Digest(v.piece), kept, nil
		}
	}
}

// FileDigest reads a digest from a list of each file's path, SHA-256 and mode.
func FileDigest(items []string, file int) (digest audit.Digest) {
	decoded, _ := hex.DecodeString(items[3*file+1])
	copy(digest[:], decoded)
	return digest
}

func (v *verifier) listedFiles(index int64, list []byte) error {
	items, ok := audit.DecodeList(string(list))
	if !ok || len(items)%3 != 0 {
		return v.fail(index, "has a list of files in a format that this sandq does not know")
	}
	for ; len(items) > 0; items = items[3:] {
		want := FileDigest(items, 0)
		if v.report.Files++; !v.files.First(want) {
			continue
		}
		rest, ok := bytes.CutPrefix(v.line, []byte(`{"file":"`+items[1]+`",`))
		if !ok {
			return v.fail(index, "lacks its file %q, which the bundle claims to disclose", items[0])
		}
		if digest, _, err := v.disclosed(rest, false); err != nil {
			return err
		} else if digest != want {
			return v.fail(index, "commits to other contents for its file %q: the file has been changed or lost", items[0])
		}
	}
	return nil
}
