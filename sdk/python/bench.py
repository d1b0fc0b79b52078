"""Compares the rate of `map` with that of `sandq batch`, and measures the CPU time that each takes itself.

    make bench-python [BENCH_FLAGS='--jobs N --rounds N']

They take turns on the same one-line jobs, and every result is checked.
"""

import argparse
import asyncio
import json
import resource
import statistics
import subprocess
import time
from collections.abc import Callable

import sandq

Contender = Callable[[list[str]], Callable[[], list[str]]]


def command_line(binary: str) -> Contender:
    def run(programs: list[str]) -> Callable[[], list[str]]:
        lines = "".join(f'{{"language": "python", "code": "{code}"}}\n' for code in programs).encode()
        printed = subprocess.run([binary, "batch", "-"], input=lines, capture_output=True, check=True).stdout
        # Reading its output is off the clock.
        return lambda: [json.loads(line)["result"]["stdout"] for line in printed.splitlines()]

    return run


def blocking(programs: list[str]) -> Callable[[], list[str]]:
    return [execution.stdout for execution in sandq.Client().map(programs)].copy


def with_asyncio(programs: list[str]) -> Callable[[], list[str]]:
    async def collect() -> list[str]:
        return [execution.stdout async for execution in sandq.AsyncClient().map(programs)]

    return asyncio.run(collect()).copy


def cpu_seconds() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def turn(contender: Contender, jobs: int) -> tuple[float, float]:
    """Gives jobs a second, and the client's CPU microseconds a job."""
    programs = [f"print({n})  # {time.time_ns()}" for n in range(jobs)]
    began, cpu = time.perf_counter(), cpu_seconds()
    outputs = contender(programs)
    figures = jobs / (time.perf_counter() - began), (cpu_seconds() - cpu) / jobs * 1e6
    if outputs() != [f"{n}\n" for n in range(jobs)]:
        raise SystemExit("a result was wrong")
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sandq", default="bin/sandq")
    parser.add_argument("--jobs", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=5)
    flags = parser.parse_args()
    contenders = {"sandq batch": command_line(flags.sandq), "Client.map": blocking, "AsyncClient.map": with_asyncio}
    turn(blocking, flags.jobs // 10 + 1)  # Warms the worker up.
    rounds = [[turn(contender, flags.jobs) for contender in contenders.values()] for _ in range(flags.rounds)]
    medians = [
        [statistics.median(figure) for figure in zip(*turns, strict=True)] for turns in zip(*rounds, strict=True)
    ]
    print("| Client | Jobs/s | Of `sandq batch` | Its own CPU a job |\n|---|---|---|---|")
    for name, (rate, cpu) in zip(contenders, medians, strict=True):
        print(f"| `{name}` | {rate:,.0f} | {rate / medians[0][0]:.0%} | {cpu:.0f} µs |")


if __name__ == "__main__":
    main()
