//go:build linux

package soak

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// A measure is something of a worker's that must not grow with the jobs that it has run.
type measure struct {
	name string
	// slack is the growth that is taken for noise: so much, and so many hundredths.
	slack, percent int
}

var measures = [...]measure{
	{"worker KiB", 0, 10},
	{"helpers KiB", 0, 10},
	{"descriptors", 8, 0},
	{"processes", 2, 0},
	{"threads", 8, 0},
	{"mounts", 4, 0},
	{"cgroups", 0, 0},
	// A removed cgroup lingers while any page that it was the first to read stays cached.
	{"dying", 32, 0},
}

// A Sample has a value for each measure.
type Sample [len(measures)]int

func (s Sample) String() string {
	words := make([]string, len(s))
	for i, m := range measures {
		words[i] = fmt.Sprintf("%s %d", m.name, s[i])
	}
	return strings.Join(words, ", ")
}

// Take measures a worker together with all its descendants.
func Take(worker int) (Sample, error) {
	own := "/proc/" + strconv.Itoa(worker)
	helpers := descendants(own)
	if len(helpers) == 0 {
		return Sample{}, errors.New("the worker has no helpers")
	}
	var helperKiB, descriptors, threads, mounts int
	for _, process := range append(helpers, own) {
		open, _ := os.ReadDir(process + "/fd")
		descriptors += len(open)
		threads += field(process+"/status", "Threads:", 1)
		// A child that waits for a job shares nearly all that it has with its server and its cell.
		if process != own && !isWaitingChild(process) {
			helperKiB += field(process+"/status", "RssAnon:", 1)
		}
		if !isWaitingChild(process) {
			mounts += strings.Count(read(process+"/mountinfo"), "\n")
		}
	}
	cgroups, dying := countCgroups(helpers[0])
	sample := Sample{field(own+"/status", "RssAnon:", 1), helperKiB, descriptors, len(helpers), threads, mounts, cgroups, dying}
	if slices.Contains(sample[:len(sample)-1], 0) {
		return sample, fmt.Errorf("a measure could not be read: %v", sample)
	}
	return sample, nil
}

// descendants lists folders in /proc, each before its children's.
func descendants(process string) (found []string) {
	lists, _ := filepath.Glob(process + "/task/*/children")
	for _, list := range lists {
		for child := range strings.FieldsSeq(read(list)) {
			found = append(append(found, "/proc/"+child), descendants("/proc/"+child)...)
		}
	}
	return found
}

func isWaitingChild(process string) bool { return strings.Contains(read(process+"/cgroup"), "/job-") }

// countCgroups counts those in the warden's tree, and those removed that the kernel still keeps.
func countCgroups(warden string) (live, dying int) {
	above, _, _ := strings.Cut(read(warden+"/cgroup"), "/helpers")
	tree, hostMemoryGroups := "/"+filepath.Base(above), 0
	_ = filepath.WalkDir("/sys/fs/cgroup", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			if strings.Contains(path, tree) {
				live++
			}
			if strings.HasSuffix(path, tree) {
				dying += field(path+"/cgroup.stat", "nr_dying_descendants", 1)
			}
			if strings.HasPrefix(path, "/sys/fs/cgroup/memory") {
				hostMemoryGroups++
			}
		}
		return nil
	})
	if hostMemoryGroups > 0 { // v1 has only a count for the whole machine, of the dying and the live.
		dying = max(0, field("/proc/cgroups", "memory", 2)-hostMemoryGroups)
	}
	return live, dying
}

// read gives nothing for a file that has gone with its process.
func read(path string) string {
	text, _ := os.ReadFile(path)
	return string(text)
}

// field gives a number from the line of a file that starts with key.
func field(path, key string, column int) (number int) {
	for line := range strings.Lines(read(path)) {
		if words := strings.Fields(line); len(words) > column && words[0] == key {
			number, _ = strconv.Atoi(words[column])
		}
	}
	return number
}

// Growth names each measure whose least late value is above its greatest early one. Which cells
// happen to be idle, and when garbage was last collected, then cannot pass for a leak.
func Growth(early, late []Sample) (err error) {
	for i, m := range measures {
		by := func(a, b Sample) int { return a[i] - b[i] }
		before, after := slices.MaxFunc(early, by)[i], slices.MinFunc(late, by)[i]
		if after > before+m.slack+before*m.percent/100 {
			err = errors.Join(err, fmt.Errorf("%s grew from at most %d to at least %d", m.name, before, after))
		}
	}
	return err
}
