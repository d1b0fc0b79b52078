"""What the adapters for agent frameworks share: running a model's code, and telling it what happened."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, replace

from ._api import Api
from ._blocking import Client
from ._client import AsyncClient
from ._errors import InvalidArgument, SessionEnded
from ._execution import Execution
from ._job import JobOptions, SessionOptions
from ._prepare import prepare
from ._run import render, run_job
from ._session import AsyncSession, Opening
from ._waiting import Waiting

_STATE_GONE = "The next call starts a new, empty session: define again whatever you need.\n"


@dataclass(frozen=True)
class Observation:
    text: str
    """For the model."""
    execution: Execution | None
    """None if the code was not accepted."""

    @property
    def exit_code(self) -> int:
        """0 only for success, which an exit with 0 need not be."""
        if self.execution is None:
            return 1
        return 0 if self.execution.ok else max(self.execution.exit_code, 1)


class Workbench:
    """Runs each conversation's code in a session of its own, or with no session each piece in a new sandbox.

    What the model can put right is told to it. Anything else, such as a wrong key, is raised.
    """

    def __init__(
        self,
        client: Client | AsyncClient | None,
        session: bool | SessionOptions,
        max_bytes: int | None,
        job: JobOptions,
    ) -> None:
        self._session: SessionOptions | None = {} if session is True else None if session is False else session
        if "request_id" in job or "request_id" in (self._session or {}):
            raise TypeError("a request_id names one job or session, and an agent has many; leave it out")
        self._api: Api = (client or AsyncClient())._api
        self._max_bytes, self._job = max_bytes, job
        self._openings: dict[Hashable, Opening] = {}

    async def run(self, waiting: Waiting, code: str, language: str, conversation: Hashable = None) -> Observation:
        api, job = replace(self._api, waiting=waiting), self._job.copy()
        if language:
            job["language"] = language
        opening = None if self._session is None else self._openings.setdefault(conversation, Opening(self._session))
        try:
            if opening:
                execution = await AsyncSession(api, opening).run(code, **job)
            else:
                execution = await run_job(api, await prepare(api, job) | {"code": code})
        except InvalidArgument as refusal:
            if not str(refusal).startswith(("language", "code")):
                raise
            return Observation(f"The code was not run: {refusal}", None)
        except SessionEnded as ended:
            # Calls made together all meet the end, and only the first may forget the session.
            if self._openings.get(conversation) is opening:
                self._openings.pop(conversation, None)
            execution = ended.execution
        text = await render(api, execution.id, self._max_bytes)
        return Observation(text + _STATE_GONE if execution.session_ended else text, execution)

    async def close(self, waiting: Waiting, *conversations: Hashable) -> None:
        """Ends these conversations' sessions, or all."""
        for conversation in conversations or list(self._openings):
            if opening := self._openings.pop(conversation, None):
                await AsyncSession(replace(self._api, waiting=waiting), opening).close()
