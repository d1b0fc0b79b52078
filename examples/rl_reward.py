"""Grades a model's samples as one batch, to give each its reward.

python examples/rl_reward.py
"""

from collections.abc import Iterable, Sequence

import sandq

Sample = tuple[str, Sequence[sandq.Case]]


def rewards(client: sandq.Client, samples: Iterable[Sample]) -> list[float | None]:
    """Gives the share of its cases that each program passed.

    None means that a program got no verdict, because it was refused, cancelled or lost. Leave it
    out of the update: a 0 would punish the model for something that it did not do.
    """
    jobs = (sandq.Job(code=code, grading={"cases": cases}) for code, cases in samples)
    return [execution.score for execution in client.map(jobs, limits={"cpu_seconds": 1, "memory_mb": 256})]


SUM_CASES: list[sandq.Case] = [
    {"stdin": "1 2\n", "expected_stdout": "3\n"},
    {"stdin": "2 2\n", "expected_stdout": "4\n"},
]
COMPLETIONS = {
    "right": "print(sum(map(int, input().split())))",
    "right by luck": "a, b = map(int, input().split())\nprint(a * b)",
    "crashes": "print(sum(input().split()))",
    "exits before it can be wrong": "import os\nos._exit(0)",
}

if __name__ == "__main__":
    scores = rewards(sandq.Client(), ((code, SUM_CASES) for code in COMPLETIONS.values()))
    for name, score in zip(COMPLETIONS, scores, strict=True):
        print(score, name)
