package check

import (
	"fmt"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

const (
	maxFiles        = 1000
	maxPathBytes    = 1024
	maxElementBytes = 255
	maxAllPathBytes = 256 << 10
	ownPrefix       = ".sandq-"

	// MaxGlobs bounds a job's outputs.
	MaxGlobs = 64
	// Matching tries every combination of a glob's {a,b} choices, on the worker's time.
	maxGlobChoices = 4096
)

func inputFiles(inputs []*sandqv1.InputFile, source string) ([]*fleetv1.File, error) {
	if len(inputs) > maxFiles {
		return nil, Faultf("files", "there are %d; give at most %d, or an archive", len(inputs), maxFiles)
	}
	var files []*fleetv1.File
	taken, total := map[string]bool{}, 0
	for i, input := range inputs {
		field := fmt.Sprintf("files[%d]", i)
		if sources(input) > 1 {
			return nil, Faultf(field, "has more than one of text, data and file_id; set only one")
		}
		clean, err := filePath(field+".path", input.GetPath())
		if err != nil {
			return nil, err
		}
		if top, _, _ := strings.Cut(clean, "/"); top == source {
			return nil, Faultf(field+".path", "%s is where the job's code is saved; choose another name", source)
		}
		if strings.HasPrefix(clean, ownPrefix) {
			return nil, Faultf(field+".path", "%s starts with %s, which is kept for sandq's own files; choose another name", Quote(clean), ownPrefix)
		}
		if taken[clean] {
			return nil, Faultf(field+".path", "%s is given twice; give each path once", Quote(clean))
		}
		taken[clean], total = true, total+len(clean)
		files = append(files, &fleetv1.File{Path: clean, Executable: input.GetExecutable()})
	}
	if total > maxAllPathBytes {
		return nil, Faultf("files", "their paths hold %d bytes; shorten them to %d KiB in all", total, maxAllPathBytes>>10)
	}
	for i, file := range files {
		for end, c := range file.GetPath() {
			if folder := file.GetPath()[:end]; c == '/' && taken[folder] {
				return nil, Faultf(fmt.Sprintf("files[%d].path", i), "needs %s to be a folder, but that is a file; rename one", Quote(folder))
			}
		}
	}
	return files, nil
}

func sources(input *sandqv1.InputFile) int {
	return min(len(input.GetText()), 1) + min(len(input.GetData()), 1) + min(len(input.GetFileId()), 1)
}

func filePath(field, given string) (string, error) {
	clean, err := beneath(field, given)
	if err != nil {
		return "", err
	}
	if strings.HasSuffix(given, "/") {
		return "", Faultf(field, "%s names a folder; name a file, and its folders are created", Quote(given))
	}
	for element := range strings.SplitSeq(clean, "/") {
		if len(element) > maxElementBytes {
			return "", Faultf(field, "has a name of %d bytes; shorten it to %d or fewer", len(element), maxElementBytes)
		}
	}
	return clean, nil
}

// beneath cleans a path or glob, which must name something inside the job's folder.
func beneath(field, given string) (string, error) {
	if err := Text(field, given, maxPathBytes); err != nil {
		return "", err
	}
	clean := path.Clean(given)
	if clean == "." || path.IsAbs(given) || slices.Contains(strings.Split(given, "/"), "..") {
		return "", Faultf(field, `%s is not inside the job's folder; give a relative path without "..", such as "data/a.csv"`, Quote(given))
	}
	return clean, nil
}

func globs(given []string) (clean []string, err error) {
	if len(given) > MaxGlobs {
		return nil, Faultf("outputs", "there are %d; give at most %d globs", len(given), MaxGlobs)
	}
	for i, glob := range given {
		field := fmt.Sprintf("outputs[%d]", i)
		// Only files come back, so a folder can only mean what is in it.
		if strings.HasSuffix(glob, "/") {
			glob += "**"
		}
		if glob, err = beneath(field, glob); err != nil {
			return nil, err
		}
		if !doublestar.ValidatePattern(glob) {
			return nil, Faultf(field, `%s is not a glob; close its brackets and braces, or escape them with "\"`, Quote(glob))
		}
		if choices(glob) > maxGlobChoices {
			return nil, Faultf(field, "%s has too many {a,b} choices; split it into simpler globs", Quote(glob))
		}
		clean = append(clean, glob)
	}
	return clean, nil
}

// choices is an upper bound: it takes every group to be as wide as all of them together.
func choices(glob string) float64 {
	return math.Pow(float64(strings.Count(glob, ",")+1), float64(strings.Count(glob, "{")))
}
