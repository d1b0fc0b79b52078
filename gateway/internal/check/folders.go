package check

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

const maxVolumes = 8

var volumeName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)

// VolumeName checks the name of a volume.
func VolumeName(field, name string) error {
	if !volumeName.MatchString(name) {
		return Faultf(field, `%s is not a volume's name; use up to 63 letters, digits, ".", "_" and "-", starting with a letter or digit`, Quote(name))
	}
	return nil
}

func folders(job *sandqv1.Job, long bool) (saving *fleetv1.Saving, all []*fleetv1.Folder, err error) {
	if options := job.GetCheckpoint(); options != nil || long {
		interval, intervalErr := seconds("checkpoint.interval_seconds", options.GetIntervalSeconds(), 300, 1, 365*day)
		grace, graceErr := seconds("checkpoint.grace_seconds", options.GetGraceSeconds(), 10, 0, 600)
		if err := cmp.Or(intervalErr, graceErr); err != nil {
			return nil, nil, err
		}
		saving, all = &fleetv1.Saving{Interval: interval, Grace: grace}, []*fleetv1.Folder{{}}
	}
	if count := len(job.GetVolumes()); count > maxVolumes {
		return nil, nil, Faultf("volumes", "there are %d; give at most %d", count, maxVolumes)
	}
	for i, mount := range job.GetVolumes() {
		field, name := fmt.Sprintf("volumes[%d].name", i), mount.GetName()
		if err := VolumeName(field, name); err != nil {
			return nil, nil, err
		}
		if slices.ContainsFunc(all, func(f *fleetv1.Folder) bool { return f.GetVolume() == name }) {
			return nil, nil, Faultf(field, "%s is given twice; give each volume once", Quote(name))
		}
		all = append(all, &fleetv1.Folder{Volume: name, ReadOnly: mount.GetReadOnly()})
	}
	return saving, all, nil
}

func seconds(field string, asked, usual, least, most float64) (*durationpb.Duration, error) {
	// Written so that NaN fails it.
	if value := cmp.Or(asked, usual); value >= least && value <= most {
		return durationpb.New(time.Duration(value * float64(time.Second))), nil
	}
	return nil, Faultf(field, "is %s; give a number from %s to %s, or 0 for the default of %s", decimal(asked), decimal(least), decimal(most), decimal(usual))
}
