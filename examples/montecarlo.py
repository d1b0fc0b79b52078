"""Estimates the volume of the ten-dimensional unit ball, and goes on where it was after any break.

sandq run --detach --wall-seconds 3d --checkpoint-every 1m examples/montecarlo.py 500000
"""

import json
import math
import random
import signal
import sys
from dataclasses import asdict, dataclass
from pathlib import Path

DIMENSIONS = 10
STATE_FILE = Path("/checkpoint/state.json")


@dataclass
class State:
    rounds: int = 0
    hits: int = 0


def load() -> State:
    return State(**json.loads(STATE_FILE.read_text())) if STATE_FILE.exists() else State()


def save(state: State) -> None:
    """Writes, then renames: the folder may be captured at any instant, and has a whole file at each."""
    draft = STATE_FILE.with_suffix(".tmp")
    draft.write_text(json.dumps(asdict(state)))
    draft.replace(STATE_FILE)


def count_hits(seed: int, points: int) -> int:
    """Each round has its own seed, so one that is run again comes out the same."""
    draw = random.Random(seed).random
    return sum(math.hypot(*(draw() for _ in range(DIMENSIONS))) <= 1 for _ in range(points))


def main(rounds: int = 100, points: int = 100_000) -> None:
    told_to_stop: list[int] = []
    signal.signal(signal.SIGTERM, lambda number, _: told_to_stop.append(number))

    state = load()
    print(f"starting after round {state.rounds}")
    while state.rounds < rounds:
        state = State(state.rounds + 1, state.hits + count_hits(state.rounds, points))
        save(state)
        if state.rounds % max(rounds // 100, 1) == 0:
            print(f"round {state.rounds} of {rounds}")
        if told_to_stop:
            print(f"stopping after round {state.rounds}")
            sys.exit(128 + signal.SIGTERM)

    exact = math.pi ** (DIMENSIONS / 2) / math.gamma(DIMENSIONS / 2 + 1)
    estimate = 2**DIMENSIONS * state.hits / (state.rounds * points)
    print(f"volume {estimate:.6f} from {state.hits} hits; exactly, it is {exact:.6f}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
