"""A LangChain tool that runs a model's code in sandq."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal

from langchain_core.runnables import RunnableConfig
from langchain_core.tools import ArgsSchema, BaseTool
from pydantic import BaseModel, Field, PrivateAttr

from ._blocking import Client
from ._client import AsyncClient
from ._job import JobOptions, SessionOptions
from ._waiting import ASYNCIO, BLOCKING, Waiting, finish
from ._workbench import Workbench

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["SandqTool"]

_ONE_OFF = (
    "Runs a whole program in a new sandbox, and tells how it ended and what it printed. "
    "Nothing is kept between calls, so print what you need. "
    "The languages are python, bash, javascript, typescript, c, cpp, go, java and rust, where installed."
)
_IN_SESSION = (
    "Runs python or bash in a sandbox, as a notebook's cell does, and tells how it ended, what it printed, "
    "and the value of its last expression. Variables and files are kept between calls."
)


class _Arguments(BaseModel):
    code: str = Field(description="The source code, without Markdown fences.")
    language: str = Field("", description="Leave it out for Python.")


class SandqTool(BaseTool):
    """The model gets the server's rendering of each execution, and the message's artifact is its JSON.

    With `session`, each `thread_id` has its own variables and files. `job` is added to every call.
    """

    name: str = "run_code"
    description: str = _ONE_OFF
    args_schema: ArgsSchema | None = _Arguments
    response_format: Literal["content", "content_and_artifact"] = "content_and_artifact"
    _workbench: Workbench = PrivateAttr()

    def __init__(
        self,
        client: Client | AsyncClient | None = None,
        *,
        session: bool | SessionOptions = False,
        max_bytes: int | None = None,
        name: str = "run_code",
        description: str = "",
        **job: Unpack[JobOptions],
    ) -> None:
        super().__init__(name=name, description=description or (_ONE_OFF if session is False else _IN_SESSION))
        self._workbench = Workbench(client, session, max_bytes, job)

    def _run(self, code: str, language: str = "", *, config: RunnableConfig) -> tuple[str, dict[str, Any] | None]:
        return finish(self._observe(BLOCKING, code, language, config))

    async def _arun(
        self, code: str, language: str = "", *, config: RunnableConfig
    ) -> tuple[str, dict[str, Any] | None]:
        return await self._observe(ASYNCIO, code, language, config)

    async def _observe(
        self, waiting: Waiting, code: str, language: str, config: RunnableConfig
    ) -> tuple[str, dict[str, Any] | None]:
        seen = await self._workbench.run(waiting, code, language, config.get("configurable", {}).get("thread_id"))
        # Plain JSON, since a checkpointer has to store it.
        return seen.text, seen.execution.raw if seen.execution else None

    def close(self, *thread_ids: str) -> None:
        """Ends these threads' sessions, or all."""
        finish(self._workbench.close(BLOCKING, *thread_ids))

    async def aclose(self, *thread_ids: str) -> None:
        """Ends these threads' sessions, or all."""
        await self._workbench.close(ASYNCIO, *thread_ids)
