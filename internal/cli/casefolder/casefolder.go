// Package casefolder owns the folder of test cases: NAME.in, with NAME.out or NAME.ans beside it.
package casefolder

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// Options say how the cases will be judged.
type Options struct {
	// Exact leaves every byte as it is. Otherwise text loses its byte order mark and has CRLF made LF.
	Exact bool
	// Checked lets a case do without an expected output.
	Checked bool
}

type pair struct{ name, order, input, expected string }

// Read gives the cases in a folder and those beneath it, with their names, in which 2 comes before 10.
func Read(folder fs.FS, options Options) (names []string, cases []*sandqv1.Case, err error) {
	pairs, err := find(folder)
	if err != nil {
		return nil, nil, err
	}
	r := reader{folder: folder, exact: options.Exact, room: sandqv1.MaxJobBytes}
	for _, p := range pairs {
		switch {
		case p.input == "":
			return nil, nil, fmt.Errorf("%s has no input: add %s.in, which may be empty", p.expected, p.name)
		case p.expected == "" && !options.Checked:
			return nil, nil, fmt.Errorf("%s has no expected output: add %s.out or %[2]s.ans, or give --checker", p.input, p.name)
		}
		input, inputErr := r.read(p.input)
		expected, expectedErr := r.read(p.expected)
		if err := cmp.Or(inputErr, expectedErr); err != nil {
			return nil, nil, err
		}
		names, cases = append(names, p.name), append(cases, &sandqv1.Case{StdinBytes: input, ExpectedStdoutBytes: expected})
	}
	return names, cases, nil
}

var digits = regexp.MustCompile(`\d+`)

func find(folder fs.FS) (pairs []*pair, err error) {
	byName := map[string]*pair{}
	err = fs.WalkDir(folder, ".", func(file string, entry fs.DirEntry, err error) error {
		if err != nil || file == "." {
			return err
		}
		// Such as the ._1.in that macOS puts in an archive.
		hidden := strings.HasPrefix(entry.Name(), ".")
		if hidden && entry.IsDir() {
			return fs.SkipDir
		}
		name, kind := strings.TrimSuffix(file, path.Ext(file)), strings.ToLower(path.Ext(file))
		if hidden || entry.IsDir() || !slices.Contains([]string{".in", ".out", ".ans"}, kind) {
			return nil
		}
		if byName[name] == nil {
			byName[name] = &pair{name: name, order: digits.ReplaceAllStringFunc(name, func(n string) string { return fmt.Sprintf("%020s", n) })}
			pairs = append(pairs, byName[name])
		}
		place := &byName[name].expected
		if kind == ".in" {
			place = &byName[name].input
		}
		switch {
		case *place != "":
			return fmt.Errorf("there are both %s and %s: keep one", *place, file)
		case len(pairs) > sandqv1.MaxCases:
			return fmt.Errorf("there are over %d cases, the most that a job holds: split the folder", sandqv1.MaxCases)
		}
		*place = file
		return nil
	})
	if err == nil && len(pairs) == 0 {
		err = errors.New("it has no cases: name them NAME.in, each with NAME.out or NAME.ans")
	}
	slices.SortStableFunc(pairs, func(a, b *pair) int { return cmp.Compare(a.order, b.order) })
	return pairs, err
}

type reader struct {
	folder fs.FS
	exact  bool
	room   int64
}

func (r *reader) read(name string) ([]byte, error) {
	if name == "" {
		return nil, nil
	}
	file, err := r.folder.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, r.room+1))
	if err != nil {
		return nil, err
	}
	if r.room -= int64(len(data)); r.room < 0 {
		return nil, fmt.Errorf("with %s the cases are over %d MiB, the most that a job holds: split the folder", name, sandqv1.MaxJobBytes>>20)
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if isText := err == nil && utf8.Valid(text) && !bytes.ContainsAny(text, "\x00\uFFFD"); r.exact || !isText {
		return data, nil
	}
	return bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), nil
}
