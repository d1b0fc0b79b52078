package runner_test

import (
	"testing"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
)

// BenchmarkRun gives the sandbox's own cost for a job, with every processor busy.
func BenchmarkRun(b *testing.B) {
	for _, c := range []struct {
		name string
		spec *fleetv1.Spec
	}{
		{"print", python("print(1)")},
		{"imports", python("from typing import List\nimport math, random\ndef f(x: List[int]) -> int: return sum(x)\nassert f([random.randrange(9)]) < 9")},
		{"writes", python("with open('/tmp/x', 'w') as f: f.write('x')")},
		{"pandas", python("import pandas as pd\nprint(pd.DataFrame({'k': list('aba'), 'v': [1, 2, 3]}).groupby('k').v.sum())")},
		{"plot", python("import matplotlib.pyplot as plt\nplt.plot([1, 3, 2])\nplt.savefig('p.png')")},
		{"cold", python("print(1)", cold)},
		{"bash", bash("echo 1")},
		{"javascript", spec("javascript", "console.log(1)")},
	} {
		b.Run(c.name, func(b *testing.B) {
			printed(b, c.spec)
			b.ResetTimer()
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					printed(b, c.spec)
				}
			})
		})
	}
}
