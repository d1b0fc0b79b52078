"""All that the AutoGen executor does, in terms that need no AutoGen."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Protocol

from ._waiting import ASYNCIO
from ._workbench import Workbench


class Block(Protocol):
    code: str
    language: str


async def run_blocks(
    workbench: Workbench, blocks: Iterable[Block], on_cancel: Callable[[Callable[[], None]], object]
) -> tuple[int, str]:
    """Runs blocks in turn until one fails, and gives the last one's exit code with the text of all.

    `on_cancel` is handed a function that any thread may call, at any time, to cancel the job.
    """
    loop, task = asyncio.get_running_loop(), asyncio.create_task(_in_turn(workbench, list(blocks)))

    def cancel() -> None:
        with suppress(RuntimeError):  # The loop has closed, long after the task ended.
            loop.call_soon_threadsafe(task.cancel)

    on_cancel(cancel)
    return await task


async def _in_turn(workbench: Workbench, blocks: list[Block]) -> tuple[int, str]:
    await asyncio.sleep(0)  # So that what was cancelled beforehand sends nothing.
    exit_code, texts = 0, []
    for number, block in enumerate(blocks, 1):
        if exit_code:
            texts.append(f"Block {number} of {len(blocks)} and any after it were not run.")
            break
        seen = await workbench.run(ASYNCIO, block.code, block.language)
        exit_code = seen.exit_code
        texts.append(f"Block {number} of {len(blocks)}:\n{seen.text}" if len(blocks) > 1 else seen.text)
    return exit_code, "\n".join(texts)
