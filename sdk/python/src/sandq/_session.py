"""A Python interpreter and a folder that last from call to call."""

from __future__ import annotations

import io
import posixpath
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ._api import Api, Json, route
from ._errors import Error, SessionEnded
from ._execution import Execution
from ._files import Place, download
from ._job import Content, JobOptions
from ._prepare import prepare, with_request_id
from ._replies import SessionStatus
from ._run import run_job

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack


@dataclass
class Opening:
    """Which session is meant. Its request id makes it one session, however many open it at once."""

    options: Mapping[str, Any]
    id: str = ""
    # Callers that race may each prepare one. All send the first.
    requests: list[Json] = field(default_factory=list)


class AsyncSession:
    """Keeps variables and files between calls, which run one at a time. It opens when it is first used."""

    def __init__(self, api: Api, opening: Opening) -> None:
        self._api, self._opening = api, opening

    @property
    def id(self) -> str:
        """Empty until it is opened."""
        return self._opening.id

    def __repr__(self) -> str:
        return f"AsyncSession({self.id!r})"

    async def __aenter__(self) -> Self:
        await self._open()
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error is None:
            await self.close()
        else:
            with suppress(Error):  # It must not hide the first error, and the session expires in any case.
                await AsyncSession(self._api.hasty(), self._opening).close()

    async def _open(self) -> str:
        opening = self._opening
        if not opening.id:
            if not opening.requests:
                opening.requests.append(with_request_id(await prepare(self._api, opening.options)))
            opening.id = (await self._api.post("/v1/sessions", opening.requests[0], patient=True))["id"]
        return opening.id

    async def run(self, code: str, **options: Unpack[JobOptions]) -> Execution:
        """Runs Python, as a notebook's cell does. It raises SessionEnded if the state is gone."""
        job = await prepare(self._api, options) | {"code": code, "session_id": await self._open()}
        execution = await run_job(self._api, job)
        if execution.session_ended:
            ended = SessionEnded(f"session {self.id} is gone, with its variables and files: {execution.message}")
            ended.execution = execution
            raise ended
        return execution

    async def shell(self, command: str, **options: Unpack[JobOptions]) -> Execution:
        """Runs Bash in the session's folder."""
        options["language"] = "bash"
        return await self.run(command, **options)

    async def write(self, path: str, content: Content) -> None:
        """Puts a file in the session's folder."""
        await self._move_files(files={path: content})

    async def download(self, path: str, destination: Place) -> None:
        """Writes a file of the session's folder to a local path or a binary file."""
        path = posixpath.normpath(path).removeprefix("/job/")
        literal = "".join(f"\\{c}" if c in "*?[]{}\\" else c for c in path)
        file = (await self._move_files(outputs=[literal])).file(path)
        await download(self._api, route("/v1/files/{id}", file.file_id), destination)

    async def read(self, path: str) -> bytes:
        """Gives the content of a file in the session's folder."""
        content = io.BytesIO()
        await self.download(path, content)
        return content.getvalue()

    async def _move_files(self, **options: Unpack[JobOptions]) -> Execution:
        call = await self.run("None", **options)
        if not call.ok:
            raise Error(f"the file was not moved: {call!r}")
        return call

    async def status(self) -> SessionStatus:
        return SessionStatus(await self._api.get(route("/v1/sessions/{id}", await self._open())))

    async def close(self) -> None:
        """Ends the session, and returns once its volumes are saved."""
        if self.id:
            await self._api.post(route("/v1/sessions/{id}:close", self.id), {}, patient=True)
