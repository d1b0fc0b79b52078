package runtimes

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestLightestProfileThatFitsIsChosen(t *testing.T) {
	for source, want := range map[string]Profile{
		"print('pandas')":                        Bare,
		"import sys, os.path":                    Bare,
		"from typing import List\r\n":            Std,
		"def f():\n\timport math;import json":    Wide,
		"import re\nfrom scipy.stats import t":   Data,
		"try: import numpy as np\nexcept: pass":  Data,
		"import pandas, matplotlib.pyplot":       Plot,
		"import os, numpy\nos.environ['OMP_X']":  Wide,
		"import os, numpy\nos.environ['SAMPLE']": Data,
		"import os\nos.getppid()":                "",
	} {
		assert.Equal(t, want, Traits{Source: source, CPUs: 1, MemoryMB: 1024}.wants(nil), source)
	}
}

func TestSettingsThatAServerHasAlreadyReadRuleItOut(t *testing.T) {
	numpy := func(t Traits) Profile {
		t.Source, t.CPUs, t.MemoryMB = "import numpy", max(t.CPUs, 1), 1024
		return t.wants(nil)
	}
	assert.Equal(t, Data, numpy(Traits{Env: []string{"HOMEWORK=1"}}))
	assert.Equal(t, Wide, numpy(Traits{Env: []string{"OPENBLAS_NUM_THREADS=2"}}))
	assert.Equal(t, Wide, numpy(Traits{CPUs: 2}))
	assert.Empty(t, numpy(Traits{Env: []string{"HOME=/tmp"}}))
	assert.Empty(t, numpy(Traits{Unread: true}))
}
