package cli

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var leadingDays = regexp.MustCompile(`^(\d+(?:\.\d+)?)d`)

// parseDuration is time.ParseDuration with days, as in 3d or 1d12h, of up to a century.
func parseDuration(text string) (_ time.Duration, ok bool) {
	const century = 100 * 365 * 24 * time.Hour
	var total float64
	if days := leadingDays.FindStringSubmatch(text); days != nil {
		count, _ := strconv.ParseFloat(days[1], 64) // One that is too large is infinite.
		total, text = count*float64(24*time.Hour), "0s"+text[len(days[0]):]
	}
	rest, err := time.ParseDuration(text)
	if total += float64(rest); err != nil || rest < 0 || total > float64(century) {
		return 0, false
	}
	return time.Duration(total), true
}

// secondsFlag takes a number of seconds, or a duration.
type secondsFlag float64

func (s *secondsFlag) Set(text string) error {
	seconds, err := strconv.ParseFloat(text, 64)
	if duration, ok := parseDuration(text); ok {
		seconds = duration.Seconds()
	} else if err != nil {
		return errors.New("give a number of seconds, or a duration such as 90m, 72h or 3d")
	}
	*s = secondsFlag(seconds)
	return nil
}

func (*secondsFlag) Type() string     { return "TIME" }
func (s *secondsFlag) String() string { return strconv.FormatFloat(float64(*s), 'f', -1, 64) }

// megabytesFlag takes a number of MiB, or a size. Its units are binary however they are written.
type megabytesFlag int32

var sizeInMB = regexp.MustCompile(`^(?i)(\d+(?:\.\d+)?)(?:([MGT])(?:i?B)?)?$`)

func (m *megabytesFlag) Set(text string) error {
	if parts := sizeInMB.FindStringSubmatch(text); parts != nil {
		count, _ := strconv.ParseFloat(parts[1], 64) // One that is too large is infinite.
		if count = math.Ceil(math.Ldexp(count, 10*strings.Index("MGT", strings.ToUpper(parts[2])))); count <= math.MaxInt32 {
			*m = megabytesFlag(count)
			return nil
		}
	}
	return errors.New("give a number of MiB, or a size such as 512M or 20G")
}

func (*megabytesFlag) Type() string     { return "SIZE" }
func (m *megabytesFlag) String() string { return strconv.Itoa(int(*m)) }
