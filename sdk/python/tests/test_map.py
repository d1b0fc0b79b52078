import asyncio
import itertools
import queue
import subprocess
import sys
import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing
from typing import Any

import pytest
import sandq
from hypothesis import given, settings
from hypothesis import strategies as st
from rig import FOREVER, Dev, Fault, Relay, eventually, new_labels, refusal
from sandq import _intake


def programs(count: int) -> list[str]:
    return [f"print({n})" for n in range(count)]


@settings(max_examples=12)
@given(count=st.integers(0, 25), ahead=st.integers(1, 30), ordered=st.booleans())
def test_each_job_has_one_result_and_the_source_is_never_too_far_ahead(
    client: sandq.Client, count: int, ahead: int, ordered: bool
) -> None:
    results: list[sandq.Execution] = []

    def source() -> Iterator[str]:
        for taken, code in enumerate(programs(count), 1):
            assert taken - len(results) <= ahead
            yield code

    for execution in client.map(source(), ahead=ahead, ordered=ordered):
        results.append(execution)
    positions = [execution.batch_index for execution in results]
    assert (positions if ordered else sorted(positions)) == list(range(count))
    assert [int(execution.stdout) for execution in results] == positions


def test_a_jobs_own_fields_replace_the_shared_and_a_bad_job_fails_alone(client: sandq.Client) -> None:
    jobs: list[str | sandq.Job] = ["cat", {"code": "cat", "stdin": b"own"}, {"language": "cobol"}, "cat f"]
    results = list(client.map(jobs, language="bash", stdin="shared", files={"f": b"file"}))
    assert [execution.stdout for execution in results] == ["shared", "own", "", "file"]
    assert (results[2].state, results[2].score) == ("REJECTED", None)


def test_a_job_too_large_for_any_request_fails_alone(client: sandq.Client, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(_intake, "_REQUEST_BYTES", 32 << 20)
    results = client.map(["1", "#" * (33 << 20), "2"])
    assert [execution.state for execution in results] == ["SUCCEEDED", "REJECTED", "SUCCEEDED"]


def test_a_slow_job_holds_nothing_back_in_completion_order(client: sandq.Client) -> None:
    results = client.map([{"code": "1", "require_approval": True}, "2"], ordered=False)
    first = next(results)
    assert first.batch_index == 1
    [held] = client.executions(batch_id=first.batch_id, states=["AWAITING_APPROVAL"])
    client.cancel(held)
    assert [(execution.batch_index, execution.state) for execution in results] == [(0, "CANCELLED")]


def test_a_source_may_wait_for_the_results_of_its_earlier_jobs(client: sandq.Client) -> None:
    jobs: queue.Queue[str] = queue.Queue()
    jobs.put("print(1)")
    seen = []
    for execution in client.map(iter(jobs.get, "")):
        seen.append(int(execution.stdout))
        jobs.put(f"print({seen[-1]} * 2)" if len(seen) < 4 else "")
    assert seen == [1, 2, 4, 8]


def test_broken_connections_lose_and_repeat_nothing(relay: Relay) -> None:
    client, labels = relay.client(), new_labels()
    relay.faults += [Fault(b"POST /v1/batches "), Fault(b":addJobs"), Fault(b":addJobs", answer=refusal(503))]
    relay.faults += [Fault(b"/results", cut_after=size) for size in (0, 500, 20_000, 20_000)]
    assert [int(e.stdout) for e in client.map(programs(220), ahead=10, labels=labels)] == list(range(220))
    assert not relay.faults
    assert len(list(client.executions(labels=labels))) == 220


def test_a_batch_larger_than_the_tenants_queue_flows(dev: Dev) -> None:
    assert [int(e.stdout) for e in dev.tenant(queued_jobs=8).map(programs(20))] == list(range(20))


def test_the_sources_error_comes_after_the_results_before_it(client: sandq.Client) -> None:
    results = client.map(f"print({6 // n})" for n in (3, 2, 0, 1))
    assert [next(results).stdout, next(results).stdout] == ["2\n", "3\n"]
    with pytest.raises(ZeroDivisionError):
        next(results)


def test_mistakes_are_raised_and_do_not_hang(client: sandq.Client) -> None:
    misspelt: Any = itertools.repeat({"source": "1"})
    with pytest.raises(sandq.InvalidArgument, match="source"):
        list(client.map(misspelt))
    numbers: Any = [1]
    with pytest.raises(TypeError, match="job 0"):
        list(client.map(numbers))
    with pytest.raises(TypeError, match="many jobs"):
        client.map("print(1)")


def assert_cancelled(dev: Dev, batch_id: str) -> None:
    assert dev.call(f"/v1/batches/{batch_id}")["cancelled"]
    batch = eventually(lambda: (now := dev.call(f"/v1/batches/{batch_id}"))["finished"] == now["size"] and now)
    assert batch["states"] == {"SUCCEEDED": 1, "CANCELLED": batch["size"] - 1}
    assert 1 < batch["size"] <= 10


def test_leaving_the_loop_cancels_the_rest_and_ends_the_threads(client: sandq.Client, dev: Dev) -> None:
    for first in client.map(itertools.chain(["1"], itertools.repeat(FOREVER)), ahead=10):
        eventually(lambda: dev.call(f"/v1/batches/{first.batch_id}")["size"] > 1)  # noqa: B023
        break
    assert_cancelled(dev, first.batch_id)
    eventually(lambda: all(thread.name != "sandq" for thread in threading.enumerate()))


def test_exiting_cancels_the_rest(dev: Dev) -> None:
    script = f"import sandq; kept = sandq.Client().map(['1'] + [{FOREVER!r}] * 3); print(next(kept).batch_id); input()"
    with subprocess.Popen([sys.executable, "-c", script], stdin=-1, stdout=-1, stderr=-1, text=True) as process:
        assert process.stdout
        batch_id = process.stdout.readline().strip()
        eventually(lambda: dev.call(f"/v1/batches/{batch_id}")["closed"])
        assert process.communicate("\n") == ("", "")
    assert_cancelled(dev, batch_id)


def test_asyncio_takes_an_asynchronous_source_and_cancels_the_rest(dev: Dev) -> None:
    async def main() -> str:
        client = sandq.AsyncClient()

        async def source() -> AsyncIterator[str]:
            yield "1"
            while True:
                yield FOREVER

        assert [int(e.stdout) async for e in client.map(programs(30), ahead=7)] == list(range(30))
        async with aclosing(client.map(source(), ahead=10)) as results:
            first = await anext(results)
        await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()}, return_exceptions=True)
        return first.batch_id

    assert_cancelled(dev, asyncio.run(main()))


def test_progress_is_told_to_the_end(client: sandq.Client, capsys: pytest.CaptureFixture[str]) -> None:
    told: list[sandq.Batch] = []
    list(client.map(["1", "1 / 0"], progress=told.append))
    assert (told[-1].finished, told[-1].states) == (2, {"SUCCEEDED": 1, "FAILED": 1})
    list(client.map(["1", "1 / 0"], progress=True))
    line = capsys.readouterr().err.splitlines()[-1]
    assert line.startswith("sandq: 2 of 2 jobs") and line.endswith("1 FAILED, 1 SUCCEEDED")
