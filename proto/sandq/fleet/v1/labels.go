package fleetv1

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

const maxLabels = 16

var labelPart = regexp.MustCompile(`^[A-Za-z0-9._:/-]{1,63}$`)

// JoinLabels checks a worker's labels, or those that a job asks for, and writes them as a Spec does.
func JoinLabels(labels map[string]string) (string, error) {
	switch {
	case len(labels) == 0:
		return "", nil
	case len(labels) > maxLabels:
		return "", fmt.Errorf("there are %d; give at most %d", len(labels), maxLabels)
	}
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		if !labelPart.MatchString(name) || !labelPart.MatchString(labels[name]) {
			return "", fmt.Errorf(`%.70q=%.70q is not a label; give a name and a value of 1 to 63 letters, digits, ".", "_", "-", ":" and "/"`,
				name, labels[name])
		}
		pairs = append(pairs, name+"="+labels[name])
	}
	return strings.Join(pairs, ","), nil
}

// HasLabels tells whether the offer has every label in what JoinLabels wrote.
func (o *Offer) HasLabels(joined string) bool {
	for joined != "" {
		var pair string
		pair, joined, _ = strings.Cut(joined, ",")
		if name, value, _ := strings.Cut(pair, "="); o.GetLabels()[name] != value {
			return false
		}
	}
	return true
}
