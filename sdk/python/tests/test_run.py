import asyncio
import multiprocessing
import pickle
import signal
import subprocess
import sys
from collections import ChainMap
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pytest
import sandq
from hypothesis import given, settings
from hypothesis import strategies as st
from rig import FOREVER, Dev, Relay, new_labels, started


def test_a_program_that_fails_is_a_result(client: sandq.Client) -> None:
    execution = client.run(
        'echo "$1 $GREETING $(cat)"; echo oops >&2; exit 3',
        language="sh",
        args=["a"],
        env=ChainMap({"GREETING": "b"}),
        stdin="c",
        limits={"wall_seconds": 20},
    )
    assert (execution.state, execution.exit_code, execution.ok, execution.done) == ("FAILED", 3, False, True)
    assert (execution.stdout, execution.stderr, execution.limits["wall_seconds"]) == ("a b c\n", "oops\n", 20)
    assert execution.peak_memory_bytes > 0
    assert execution.create_time and execution.finish_time and execution.create_time <= execution.finish_time


@settings(max_examples=15)
@given(st.binary(max_size=200) | st.text(max_size=200))
def test_input_and_output_arrive_exactly(client: sandq.Client, content: str | bytes) -> None:
    code = (
        "import sys; sys.stdout.buffer.write(sys.stdin.buffer.read()); sys.stderr.buffer.write(open('f', 'rb').read())"
    )
    execution = client.run(code, stdin=content, files={"f": content})
    assert (
        execution.stdout_bytes == execution.stderr_bytes == (content.encode() if isinstance(content, str) else content)
    )


def test_half_a_surrogate_pair_does_not_fail_the_request(client: sandq.Client) -> None:
    assert client.run("print('a\ud83db')").stdout == "a\ufffdb\n"


def test_refusals_have_their_own_types_and_the_servers_words(client: sandq.Client, dev: Dev) -> None:
    with pytest.raises(sandq.InvalidArgument, match="language"):
        client.run("", language="cobol")
    misspelt: Any = {"timeout": 3}
    with pytest.raises(sandq.InvalidArgument, match="timeout"):
        client.run("", **misspelt)
    with pytest.raises(sandq.ResourceExhausted, match="memory_mb"):
        client.run("", limits={"memory_mb": 1 << 30})
    with pytest.raises(sandq.NotFound):
        client.get("../caller?x#")
    with pytest.raises(sandq.NotFound):
        next(client.logs("nothing"))
    with pytest.raises(sandq.Unauthenticated):
        sandq.Client(dev.url, "wrong").run("#" * (4 << 20))


def test_a_request_id_gives_the_first_execution_again(client: sandq.Client) -> None:
    name = new_labels()["test"]
    assert client.run("1", request_id=name).id == client.submit("1", request_id=name).id != client.run("1").id
    with pytest.raises(sandq.AlreadyExists):
        client.run("2", request_id=name)


def test_a_submitted_job_can_be_watched_and_cancelled(client: sandq.Client) -> None:
    job = client.submit(FOREVER)
    assert (job.done, job.exit_code, job.stdout, job.score) == (False, -1, "", None)
    assert next(client.logs(job)).text.startswith("started")
    assert not client.wait(job, timeout=0.01).done
    assert not client.wait(job.id, timeout=0).done
    client.cancel(job)
    ended = client.wait(job)
    assert (ended.state, ended.stdout, ended.score) == ("CANCELLED", "started\n", None)


def test_grading_gives_a_score_and_each_verdict(client: sandq.Client) -> None:
    cases: list[sandq.Case] = [{"stdin": b"\xff", "expected_stdout": b"\xff"}, {"stdin": "a", "expected_stdout": "b"}]
    graded = client.run("cat", language="bash", grading={"cases": cases, "comparison": "EXACT"})
    assert ([case.verdict for case in graded.cases], graded.score) == (["PASSED", "WRONG_ANSWER"], 0.5)
    assert client.run("x = 1", test_code="assert x == 1").score == 1
    assert client.run("x = 1; exit(0)", test_code="assert x == 2").score == 0


def test_the_rendering_keeps_the_error_within_its_bound(client: sandq.Client) -> None:
    execution = client.run("print('x' * 50_000); 1 / 0")
    text = client.render(execution, max_bytes=2000)
    assert "ZeroDivisionError" in text
    assert len(text.encode()) <= 2000 < len(client.render(execution))


def test_ctrl_c_cancels_the_job(client: sandq.Client) -> None:
    labels = new_labels()
    script = f"""
import sandq, signal
signal.signal(signal.SIGINT, signal.default_int_handler)
sandq.Client().run({FOREVER!r}, labels={labels})"""
    with subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.PIPE) as process:
        job = started(client, labels)
        process.send_signal(signal.SIGINT)
        assert b"KeyboardInterrupt" in process.communicate()[1]
    assert client.wait(job).state == "CANCELLED"


@pytest.mark.parametrize("findable", [False, True])
def test_cancelling_the_task_cancels_only_a_job_that_nobody_could_find(client: sandq.Client, findable: bool) -> None:
    labels = new_labels()

    async def give_up() -> sandq.Execution:
        name = labels["test"] if findable else ""
        task = asyncio.create_task(sandq.AsyncClient().run(FOREVER, labels=labels, request_id=name))
        job = await asyncio.to_thread(started, client, labels)
        task.cancel()
        await asyncio.wait([task])
        assert task.cancelled()
        return job

    job = asyncio.run(give_up())
    if findable:
        assert client.wait(job, timeout=0.3).state == "RUNNING"
        client.cancel(job)
    assert client.wait(job).state == "CANCELLED"
    assert len(list(client.executions(labels=labels))) == 1


def test_threads_get_their_own_results_and_share_connections(relay: Relay) -> None:
    client = relay.client()
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda n: int(client.run(f"print({n})").stdout), range(60))) == list(range(60))
    assert relay.connections <= 4


def run_one(client: sandq.Client, n: int) -> sandq.Execution:
    return client.run(f"print({n})")


def test_a_forked_child_leaves_its_parents_connection_alone(relay: Relay) -> None:
    client = relay.client()
    child = multiprocessing.get_context("fork").Process(target=lambda: sys.exit(int(run_one(client, 7).stdout)))
    child.start()
    child.join()
    assert (child.exitcode, run_one(client, 8).stdout, relay.connections) == (7, "8\n", 2)


def test_clients_results_and_errors_can_be_sent_to_other_processes(client: sandq.Client) -> None:
    execution = run_one(pickle.loads(pickle.dumps(client)), 5)
    assert pickle.loads(pickle.dumps(execution)) == execution
    error = sandq.SessionEnded("gone")
    error.execution = execution
    assert pickle.loads(pickle.dumps(error)).execution.stdout == "5\n"


class LoopThatCannotWatch(asyncio.SelectorEventLoop):
    """As Windows's default loop."""

    def add_reader(self, *args: Any) -> None:  # type: ignore[override]
        raise NotImplementedError

    add_writer = add_reader  # type: ignore[assignment]


def test_one_client_serves_many_tasks_on_one_loop_after_another(client: sandq.Client) -> None:
    shared = sandq.AsyncClient()

    async def many() -> list[int]:
        assert run_one(client, 1).ok, "the blocking client works inside a loop too, as in a notebook"
        return [int(e.stdout) for e in await asyncio.gather(*(shared.run(f"print({n})") for n in range(20)))]

    for loop in (asyncio.new_event_loop(), asyncio.new_event_loop(), LoopThatCannotWatch()):
        assert loop.run_until_complete(many()) == list(range(20))
        loop.close()


def test_the_blocking_classes_lack_nothing() -> None:
    for blocking, other in ((sandq.Client, sandq.AsyncClient), (sandq.Session, sandq.AsyncSession)):
        assert {name for name in dir(blocking) if name[0] != "_"} == {name for name in dir(other) if name[0] != "_"}
