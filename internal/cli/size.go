package cli

import (
	"errors"
	"math"
	"strconv"
	"strings"
)

// A byteSize is a number of bytes, written with a binary unit. It serves as a flag.
type byteSize int64

var sizeUnits = []string{"B", "KiB", "MiB", "GiB", "TiB", "PiB"}

func (b *byteSize) Set(text string) error {
	digits, shift := text, 0
	for i, unit := range sizeUnits {
		if rest, ok := strings.CutSuffix(text, unit); ok {
			digits, shift = rest, 10*i
		}
	}
	n, err := strconv.ParseInt(digits, 10, 64)
	if err != nil || n < 0 || n > math.MaxInt64>>shift {
		return errors.New("give a whole number of bytes, or of " + strings.Join(sizeUnits[1:], ", "))
	}
	*b = byteSize(n << shift)
	return nil
}

func (byteSize) Type() string { return "SIZE" }

func (b byteSize) String() string {
	if b == 0 {
		return "0"
	}
	n, unit := float64(b), 0
	for ; n >= 1024 && unit < len(sizeUnits)-1; unit++ {
		n /= 1024
	}
	return strings.TrimSuffix(strconv.FormatFloat(n, 'f', 1, 64), ".0") + sizeUnits[unit]
}
