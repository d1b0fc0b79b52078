"""The AutoGen executor's logic, which needs no AutoGen."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

import pytest
import sandq
from rig import FOREVER, new_labels, started
from sandq._blocks import run_blocks
from sandq._waiting import BLOCKING, finish
from sandq._workbench import Workbench


@dataclass
class Block:
    code: str
    language: str = "python"


def run(workbench: Workbench, *blocks: Block) -> tuple[int, str]:
    return asyncio.run(run_blocks(workbench, blocks, lambda _: None))


def test_blocks_share_a_session_until_a_restart(client: sandq.Client) -> None:
    workbench = Workbench(client, True, None, {})
    assert run(workbench, Block("x = 1000"), Block("echo 234 > f", "sh"))[0] == 0
    code, text = run(workbench, Block("print('sum', x + int(open('f').read()))"))
    assert code == 0 and "sum 1234" in text
    finish(workbench.close(BLOCKING))
    code, text = run(workbench, Block("x"))
    assert code == 1 and "NameError" in text
    code, text = run(workbench, Block("1", "go"))
    assert code == 1 and "was not run" in text
    finish(workbench.close(BLOCKING))


def test_a_failure_stops_the_blocks_after_it(client: sandq.Client) -> None:
    labels = new_labels()
    code, text = run(
        Workbench(client, False, None, {"labels": labels}), Block("1"), Block("exit 4", "bash"), Block("3")
    )
    assert code == 4 and "Block 2 of 3:" in text and "Block 3 of 3 and any after it were not run" in text
    assert len(list(client.executions(labels=labels))) == 2


def test_a_program_that_exits_with_0_but_did_not_pass_is_a_failure(client: sandq.Client) -> None:
    assert run(Workbench(client, False, None, {"test_code": "assert False"}), Block("exit(0)"))[0] == 1


def test_cancelling_from_any_thread_and_at_any_time_stops_the_job(client: sandq.Client) -> None:
    labels = new_labels()
    workbench = Workbench(client, False, None, {"labels": labels})
    cancels: list[Callable[[], None]] = []

    async def main() -> sandq.Execution:
        with pytest.raises(asyncio.CancelledError):
            await run_blocks(workbench, [Block(FOREVER)], lambda cancel: cancel())
        assert not list(client.executions(labels=labels))
        running = asyncio.create_task(run_blocks(workbench, [Block(FOREVER)], cancels.append))
        job = await asyncio.to_thread(started, client, labels)
        await asyncio.to_thread(cancels[0])
        with pytest.raises(asyncio.CancelledError):
            await running
        return job

    assert client.wait(asyncio.run(main())).state == "CANCELLED"
    cancels[0]()
