package bundle

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/sandq-dev/sandq/audit"
	"github.com/sandq-dev/sandq/audit/signing"
	"github.com/sandq-dev/sandq/audit/tree"
)

// A verifier takes no claim on the strength of the bundle's signature, which the server can put on
// anything. That only shows that the file is unchanged. Every claim is proved from the seal.
type verifier struct {
	in *bufio.Reader
	// line is the one in hand, with its newline. digest is of all before it.
	line   []byte
	number int64
	digest hash.Hash

	trust  signing.Trust
	seal   signing.Seal
	period Period
	// cited is the head that removals are proved in.
	cited    tlog.Tree
	removals Removals
	files    Files
	covered  tree.Frontier
	// omitted says that entries were left out, for no stated cause, before the first that is given.
	omitted bool
	// lastTime is empty until an entry is given.
	lastTime []byte
	report   Report

	// Scratch space.
	body, piece []byte
	value       hash.Hash
}

// Verify reads a bundle to its end, in constant memory. If it does not hold, the error is a *Failure.
func Verify(r io.Reader, trust signing.Trust) (*Report, error) {
	v := &verifier{in: bufio.NewReaderSize(r, maxLineBytes), digest: sha256.New(), value: sha256.New(), files: Files{}}
	if err := v.begin(trust); err != nil {
		return nil, err
	}
	for {
		var err error
		switch {
		case v.at(`{"leaf":"`):
			err = v.entry()
		case v.at(`{"subtree":`):
			err = decoded(v, v.subtree)
		case v.at(`{"removal":`):
			err = decoded(v, v.removal)
		case v.at(`{"later_seal":`):
			err = decoded(v, v.laterSeal)
		case v.at(`{"signature":`):
			if err := v.finish(); err != nil {
				return nil, err
			}
			return &v.report, nil
		default:
			err = v.fail(-1, "a line is damaged or out of place, after %d of the log's entries were accounted for", v.covered.Size())
		}
		if err != nil {
			return nil, err
		}
	}
}

func (v *verifier) begin(trust signing.Trust) error {
	h, line, err := readHeader(v.in)
	if err != nil {
		return err
	}
	v.line, v.number = line, 1
	v.trust, v.period = trust.Follow(h.Handovers), h.Period()
	if v.seal, err = v.trust.OpenSeal(h.Seal); err != nil {
		return distrust("the seal", err)
	}
	v.cited = v.seal.Head
	v.report = Report{
		Log: v.seal.Log, Epoch: v.seal.Epoch, SealedSize: v.seal.Head.N, Root: v.seal.Head.Hash.String(),
		Claim: h.Claim, Content: h.Content, Start: h.Start, End: h.End, Execution: h.Execution, Filter: string(h.Filter),
	}
	return v.advance()
}

func distrust(what string, cause error) error {
	problem := what + " cannot be trusted: " + cause.Error()
	if _, unknown := errors.AsType[*signing.UnknownKeyError](cause); unknown {
		problem += ". Check that the key is this installation's; a bundle made before a rotation needs a key from before it"
	}
	return failure(problem)
}

func (v *verifier) at(prefix string) bool { return bytes.HasPrefix(v.line, []byte(prefix)) }

func (v *verifier) advance() (err error) {
	v.digest.Write(v.line)
	v.number++
	switch v.line, err = v.in.ReadSlice('\n'); {
	case errors.Is(err, io.EOF):
		return v.fail(-1, "the file is cut short: it ends before its signature does")
	case errors.Is(err, bufio.ErrBufferFull):
		return v.fail(-1, "a line is longer than any in a bundle")
	}
	return err
}

func (v *verifier) fail(entry int64, format string, args ...any) error {
	return &Failure{Entry: entry, Line: v.number, Problem: fmt.Sprintf(format, args...)}
}

func decoded[T any](v *verifier, take func(T) error) error {
	var line T
	if json.Unmarshal(v.line, &line) != nil {
		return v.fail(-1, "a line is damaged")
	}
	if err := take(line); err != nil {
		return err
	}
	return v.advance()
}

const unaccounted = "is missing, and nothing in the log accounts for that"

func (v *verifier) subtree(line subtreeLine) error {
	start := v.covered.Size()
	if start == v.seal.Head.N || line.Height < 0 || line.Height > tree.Tallest(start, v.seal.Head.N) {
		return v.fail(start, "is missing, or the hash that stands for it is out of place")
	}
	v.covered.Add(line.Height, line.Subtree)
	switch {
	case line.Expired:
		if end, _ := v.removals.Expired(start); end < v.covered.Size() {
			return v.fail(max(start, end), unaccounted)
		}
		v.report.ExpiredEntries += v.covered.Size() - start
	case v.report.Claim != Complete || v.report.Closed:
	case len(v.lastTime) > 0 || v.report.Start.IsZero():
		return v.fail(start, unaccounted)
	default:
		v.omitted = true
	}
	return nil
}

func (v *verifier) removal(line removalLine) error {
	h, ok := audit.ReadHeader(line.Removal)
	if !ok || tlog.CheckRecord(line.Proof, v.cited.N, v.cited.Hash, h.Index, tlog.RecordHash(line.Removal)) != nil {
		return v.fail(-1, "an entry that is cited to account for a removal is not in the sealed log")
	}
	if !v.removals.Cite(line.Removal) {
		return v.fail(h.Index, "is cited to account for a removal, but records none, or an expiry that the retention did not allow")
	}
	return nil
}

func (v *verifier) laterSeal(line laterSealLine) error {
	v.trust = v.trust.Follow(line.Handovers)
	later, err := v.trust.OpenSeal(line.Seal)
	if err != nil {
		return distrust("a later seal", err)
	}
	if later.Log != v.seal.Log || tlog.CheckTree(line.Proof, later.Head.N, later.Head.Hash, v.cited.N, v.cited.Hash) != nil {
		return v.fail(-1, "a later seal does not extend the one before it")
	}
	v.cited = later.Head
	return nil
}

func (v *verifier) finish() error {
	switch covered := v.covered.Head(); {
	case covered.N < v.seal.Head.N:
		return v.fail(covered.N, unaccounted)
	case covered != v.seal.Head:
		return failure("the entries and hashes do not add up to the sealed root: a hash was changed, or an entry together with its hash")
	case v.omitted && len(v.lastTime) == 0:
		return failure("no entry shows where the period begins")
	}
	// No digest covers this line, so it may be spelt in only one way.
	var last signatureLine
	err := json.Unmarshal(v.line, &last)
	if again, _ := json.Marshal(last); err != nil || string(again)+"\n" != string(v.line) {
		return v.fail(-1, "the signature is damaged")
	}
	if err := v.trust.CheckBundle(last.Signature, v.digest.Sum(nil)); err != nil {
		return distrust("the file has been changed since it was exported, or its signature", err)
	}
	if _, err := v.in.ReadByte(); err == nil {
		return failure("something has been added after the signature")
	} else if !errors.Is(err, io.EOF) {
		return err
	}
	v.report.LastTime = string(v.lastTime)
	return nil
}
