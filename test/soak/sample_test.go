//go:build linux

package soak

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestGrowthOfAnyMeasureIsToldFromNoise(t *testing.T) {
	t.Parallel()
	usual := Sample{100, 100, 100, 100, 100, 100, 100, 100}
	for i, m := range measures {
		high := usual
		high[i] = 150
		assert.EqualError(t, Growth([]Sample{usual, usual}, []Sample{high, high}), m.name+" grew from at most 100 to at least 150")
		assert.NoError(t, Growth([]Sample{usual, usual}, []Sample{usual, high}))
	}
}
