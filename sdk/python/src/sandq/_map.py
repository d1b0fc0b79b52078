"""Runs a stream of jobs as one batch, and yields their results."""

from __future__ import annotations

import atexit
import os
from collections.abc import AsyncGenerator, Callable, Mapping, Sized
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from typing import Any

from ._api import Api, route
from ._errors import Error
from ._execution import Execution
from ._feed import Feed
from ._intake import Intake, Source
from ._prepare import prepare, with_request_id
from ._progress import ProgressLine
from ._replies import Batch
from ._waiting import BLOCKING, finish


async def run_map(
    api: Api,
    jobs: Source,
    options: Mapping[str, Any],
    ordered: bool,
    ahead: int,
    progress: bool | Callable[[Batch], object],
) -> AsyncGenerator[Execution, None]:
    shared = await prepare(api, options)
    batch_id = (await api.post("/v1/batches", with_request_id({})))["id"]
    intake = Intake(api, batch_id, shared, ahead)
    order, process, settled = "BY_POSITION" if ordered else "BY_COMPLETION", os.getpid(), False

    def results() -> str:
        return route("/v1/batches/{id}/results", batch_id, order=order, offset=intake.delivered)

    async def cancel(api: Api) -> None:
        nonlocal settled
        # A forked child has a copy of this generator, but the batch is its parent's.
        if not settled and os.getpid() == process:
            with suppress(Error):
                await api.hasty().post(route("/v1/batches/{id}:cancel", batch_id), {})
            settled = True

    def cancel_at_exit() -> None:
        finish(cancel(replace(api, waiting=BLOCKING)))

    atexit.register(cancel_at_exit)
    try:
        with ExitStack() as stops, closing(Feed(api, results)) as feed:
            if progress is True:
                progress = stops.enter_context(closing(ProgressLine(len(jobs) if isinstance(jobs, Sized) else None)))
            stops.callback(intake.stop)
            stops.callback(api.waiting.spawn(intake.send()))
            stops.callback(api.waiting.spawn(intake.read(jobs)))
            while await intake.result_is_due():
                update = await feed.next()
                if update is None:
                    raise Error(f"the results of batch {batch_id} ended after {intake.delivered}, with more due")
                batch = Batch(update["batch"])
                # zip() drops the iterator after its last result, and that is no cause to cancel.
                settled = batch.closed and batch.finished == batch.size
                if progress:
                    progress(batch)
                for execution in update["executions"]:
                    yield Execution(execution)
                    intake.deliver()
        settled = intake.closed
        if intake.failure:
            raise intake.failure
    finally:
        await cancel(api)
        atexit.unregister(cancel_at_exit)
