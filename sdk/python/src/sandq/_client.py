"""The client's methods. `Client` has the same, and blocks instead."""

from __future__ import annotations

import io
import os
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from ._api import Api, route, with_query
from ._execution import Execution
from ._files import Place, download, upload
from ._intake import Source
from ._job import JobOptions, SessionOptions
from ._locate import locate
from ._logs import Output, read_logs
from ._map import run_map
from ._pool import Pool
from ._prepare import prepare, with_language, with_request_id
from ._replies import Batch, File, OutputFile, Runtime, Snapshot
from ._run import render, run_job
from ._session import AsyncSession, Opening
from ._waiting import ASYNCIO

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack


class AsyncClient:
    """Calls a sandq from asyncio. Any number of tasks, loops, threads and forked children may share one.

    The defaults are SANDQ_URL, SANDQ_API_KEY and SANDQ_TLS_CA, and then a running `sandq dev`.
    `tls_ca` is a PEM file of the certificates to trust. A call outlasts an outage of `retry_for`
    seconds, and no job runs twice for it.
    """

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        tls_ca: str | os.PathLike[str] | None = None,
        retry_for: float = 60,
    ) -> None:
        self._api = Api(Pool(locate(url, api_key, tls_ca)), ASYNCIO, retry_for)

    def __repr__(self) -> str:
        return f"AsyncClient({self._api.pool.server.url!r})"

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Closes the idle connections, as dropping the client also does."""
        self._api.pool.clear()

    async def run(self, code: str, **options: Unpack[JobOptions]) -> Execution:
        """Runs a program and waits for its end. One that fails is a result, not an exception.

        Interrupting the call cancels the job, unless you gave it a `request_id`.
        """
        return await run_job(self._api, await prepare(self._api, options) | {"code": code})

    async def submit(self, code: str, **options: Unpack[JobOptions]) -> Execution:
        """Returns as soon as the job is durably stored."""
        job = await prepare(self._api, options) | {"code": code}
        return Execution(await self._api.post("/v1/executions", with_request_id(with_language(job))))

    async def get(self, execution: Execution | str) -> Execution:
        """Reads an execution as it stands."""
        return Execution(await self._api.get(route("/v1/executions/{id}", _id(execution))))

    async def wait(self, execution: Execution | str, timeout: float | None = None) -> Execution:
        """Waits for an execution's end. After `timeout` seconds it gives the execution as it stands, not `done`."""
        if timeout is not None and timeout <= 0:
            return await self.get(execution)
        path = route("/v1/executions/{id}:wait", _id(execution), timeout_seconds=timeout)
        return Execution(await self._api.get(path, patient=True))

    async def cancel(self, execution: Execution | str) -> Execution:
        """Cancels an execution. One that is running ends shortly after, and `wait` gives its output so far."""
        return Execution(await self._api.post(route("/v1/executions/{id}:cancel", _id(execution)), {}))

    async def render(self, execution: Execution | str, max_bytes: int | None = None) -> str:
        """Puts an execution into words for a model: bounded, inert, and marked as untrusted."""
        return await render(self._api, _id(execution), max_bytes)

    def logs(self, execution: Execution | str, follow: bool = True) -> AsyncGenerator[Output, None]:
        """Yields the output from its start until the execution ends, or without `follow` what there is now."""
        return read_logs(self._api, _id(execution), follow)

    def map(
        self,
        jobs: Source,
        *,
        ordered: bool = True,
        ahead: int = 10_000,
        progress: bool | Callable[[Batch], object] = False,
        **shared: Unpack[JobOptions],
    ) -> AsyncGenerator[Execution, None]:
        """Runs jobs as one batch, and yields their executions in input order, or else as they end.

        Each job is its code, or a dict whose fields replace those of `shared`. `jobs` may be endless:
        it is read in the background, at most `ahead` past the results that you have taken. An
        execution's `batch_index` is its job's position. `progress` prints a line, or is called with
        the counts. Closing or dropping the iterator cancels the jobs that are left.
        """
        if isinstance(jobs, str | bytes | Mapping):
            raise TypeError("map takes many jobs; give a list of them, or use run for one")
        if ahead < 1:
            raise ValueError(f"ahead is {ahead}; give 1 or more")
        return run_map(self._api, jobs, shared, ordered, ahead, progress)

    def session(self, id: str = "", **options: Unpack[SessionOptions]) -> AsyncSession:
        """Gives a new session, or the one that has this id. Use it in a `with`, which closes it."""
        if id and options:
            raise TypeError("a session that exists takes no options")
        return AsyncSession(self._api, Opening(options, id))

    async def upload(self, source: bytes | Place) -> File:
        """Stores bytes, the file at a path, or what a binary file gives, for any number of jobs to take."""
        return await upload(self._api, source)

    async def download(self, file: File | OutputFile | str, destination: Place) -> None:
        """Writes an upload or an output file to a path or a binary file."""
        await download(self._api, route("/v1/files/{id}", _id(file)), destination)

    async def read(self, file: File | OutputFile | str) -> bytes:
        """Gives the content of an upload or an output file."""
        content = io.BytesIO()
        await self.download(file, content)
        return content.getvalue()

    async def download_snapshot(self, snapshot: Snapshot | str, destination: Place) -> None:
        """Writes a checkpoint, or a volume's content, as a tar archive."""
        await download(self._api, route("/v1/snapshots/{id}", _id(snapshot)), destination)

    async def executions(
        self, *, states: Sequence[str] = (), labels: Mapping[str, str] | None = None, batch_id: str = ""
    ) -> AsyncGenerator[Execution, None]:
        """Yields the executions that match, newest first, without their output."""
        query = {"states": states, "batch_id": batch_id, "page_size": 200}
        query |= {f"labels[{name}]": [value] for name, value in (labels or {}).items()}
        while True:
            page = await self._api.get(with_query("/v1/executions", query))
            for execution in page["executions"]:
                yield Execution(execution)
            if not page["next_page_token"]:
                return
            query["page_token"] = page["next_page_token"]

    async def runtimes(self) -> list[Runtime]:
        """Lists the environments that jobs can run in, with their packages."""
        return [Runtime(runtime) for runtime in (await self._api.get("/v1/runtimes"))["runtimes"]]


def _id(thing: Execution | File | OutputFile | Snapshot | str) -> str:
    if isinstance(thing, str):
        return thing
    return thing.file_id if isinstance(thing, OutputFile) else thing.id
