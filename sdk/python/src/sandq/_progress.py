"""What `map(progress=True)` prints."""

from __future__ import annotations

import sys
import time

from ._replies import Batch


class ProgressLine:
    """Keeps one line up to date on a terminal or in a notebook. A log gets a new one now and then."""

    def __init__(self, total: int | None) -> None:
        self._total = total
        self._live = sys.stderr.isatty() or "ipykernel" in sys.modules
        self._start = self._shown = time.monotonic()
        self._batch: Batch | None = None
        self._width = 0

    def __call__(self, batch: Batch) -> None:
        self._batch = batch
        if time.monotonic() - self._shown >= (0.2 if self._live else 10):
            self._show("" if self._live else "\n")

    def close(self) -> None:
        self._show("\n")

    def _show(self, end: str) -> None:
        if (batch := self._batch) is None:
            return
        self._shown = time.monotonic()
        total = batch.size if batch.closed else self._total
        parts = [
            f"{batch.finished:,} jobs" if total is None else f"{batch.finished:,} of {total:,} jobs",
            f"{batch.finished / max(self._shown - self._start, 0.001):,.0f} a second",
            *(f"{count:,} {state}" for state, count in sorted(batch.states.items())),
        ]
        line = f"sandq: {', '.join(parts)}".ljust(self._width)
        self._width = len(line)
        print(f"\r{line}" if self._live else line, end=end, file=sys.stderr, flush=True)
