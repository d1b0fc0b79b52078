package policy_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sandq-dev/sandq/internal/policy"
)

// Programs of the size that a model writes for one step.
var typical = map[string]string{
	"python": `import csv
from collections import defaultdict


def totals(path: str) -> dict[str, float]:
    """Add up the amount that each region sold."""
    sums = defaultdict(float)
    with open(path, newline="") as rows:
        for row in csv.DictReader(rows):
            if row["amount"].strip():
                sums[row["region"]] += float(row["amount"])
    return sums


ranked = sorted(totals("sales.csv").items(), key=lambda pair: -pair[1])
for place, (region, amount) in enumerate(ranked[:5], 1):
    print(f"{place}. {region}: {amount:,.2f}")
`,
	"javascript": `const fs = require("fs");

// Adds up the amount that each region sold.
function totals(path) {
  const sums = new Map();
  const [, ...rows] = fs.readFileSync(path, "utf8").trim().split("\n");
  for (const row of rows) {
    const [region, amount] = row.split(",");
    if (amount.trim()) sums.set(region, (sums.get(region) ?? 0) + Number(amount));
  }
  return sums;
}

const ranked = [...totals("sales.csv")].sort((a, b) => b[1] - a[1]);
ranked.slice(0, 5).forEach(([region, amount], i) => console.log(i + 1, region, amount.toFixed(2)));
`,
	"bash": `set -euo pipefail
# Adds up the amount that each region sold.
declare -A sums
while IFS=, read -r region amount; do
  if [[ -n $amount ]]; then
    sums[$region]=$((${sums[$region]:-0} + amount))
  fi
done < <(tail -n +2 sales.csv)
for region in "${!sums[@]}"; do
  printf '%s %s\n' "${sums[$region]}" "$region"
done | sort -rn | head -n 5
`,
}

// BenchmarkCheck includes the exchange with the process that parses.
func BenchmarkCheck(b *testing.B) {
	run := func(name string, p *policy.Policy, j *policy.Job) {
		b.Run(name, func(b *testing.B) {
			require.Empty(b, check(b, p, j).Findings)
			for b.Loop() {
				if _, err := p.Check(b.Context(), j); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	run("no rules", &policy.Policy{}, job("python", typical["python"]))
	for _, language := range []string{"python", "javascript", "bash"} {
		run(language, strict(b), job(language, typical[language]))
	}
	run("typescript", strict(b), job("typescript", typical["javascript"]))
}
