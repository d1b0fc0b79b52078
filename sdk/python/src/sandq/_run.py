"""Runs one job to its end, and puts it into words."""

from __future__ import annotations

import asyncio
from contextlib import suppress

from ._api import Api, Json, Request, encode, route
from ._errors import Error
from ._execution import Execution
from ._prepare import with_language, with_request_id


async def run_job(api: Api, job: Json) -> Execution:
    """If the caller is interrupted, the job is cancelled, unless the caller's own request id can find it again."""
    findable = bool(job.get("request_id"))
    request = Request("POST", "/v1/executions:run", encode(with_request_id(with_language(job))), patient=True)
    try:
        return Execution(await api.call(request))
    except (KeyboardInterrupt, SystemExit, asyncio.CancelledError):
        if request.delivered and not findable:
            with suppress(Error):
                # Only the reply would have told the id. The same request id tells it now.
                id = (await api.hasty().call(Request("POST", "/v1/executions", request.body)))["id"]
                await api.hasty().post(route("/v1/executions/{id}:cancel", id), {})
        raise


async def render(api: Api, id: str, max_bytes: int | None) -> str:
    return str((await api.get(route("/v1/executions/{id}:render", id, max_bytes=max_bytes)))["text"])
