"""An AutoGen CodeExecutor that runs a model's code in sandq. Its logic is in _blocks and _workbench."""

# AutoGen is not installed where the types are checked.
# mypy: disable-error-code="import-not-found, misc"

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from autogen_core import CancellationToken, Component
from autogen_core.code_executor import CodeBlock, CodeExecutor, CodeResult
from pydantic import BaseModel

from ._blocking import Client
from ._blocks import run_blocks
from ._client import AsyncClient
from ._job import JobOptions, SessionOptions
from ._waiting import ASYNCIO
from ._workbench import Workbench

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

__all__ = ["SandqCodeExecutor", "SandqCodeExecutorConfig"]


class SandqCodeExecutorConfig(BaseModel):
    """It holds neither address nor key: an executor that is loaded finds them as a new client does."""

    session: Any = True
    max_bytes: int | None = None
    job: dict[str, Any] = {}


class SandqCodeExecutor(CodeExecutor, Component[SandqCodeExecutorConfig]):
    """Runs code blocks in a sandq sandbox.

    Blocks share a session's variables and files, unless `session` is False. `job` is added to each.
    """

    component_config_schema = SandqCodeExecutorConfig

    def __init__(
        self,
        client: Client | AsyncClient | None = None,
        *,
        session: bool | SessionOptions = True,
        max_bytes: int | None = None,
        **job: Unpack[JobOptions],
    ) -> None:
        self._workbench = Workbench(client, session, max_bytes, job)
        self._config = SandqCodeExecutorConfig(session=session, max_bytes=max_bytes, job=dict(job))

    async def execute_code_blocks(
        self, code_blocks: list[CodeBlock], cancellation_token: CancellationToken
    ) -> CodeResult:
        exit_code, output = await run_blocks(self._workbench, code_blocks, cancellation_token.add_callback)
        return CodeResult(exit_code=exit_code, output=output)

    async def start(self) -> None:
        """Needs to do nothing: the session opens with the first block."""

    async def stop(self) -> None:
        await self._workbench.close(ASYNCIO)

    async def restart(self) -> None:
        await self.stop()

    def _to_config(self) -> SandqCodeExecutorConfig:
        return self._config

    @classmethod
    def _from_config(cls, config: SandqCodeExecutorConfig) -> Self:
        return cls(session=config.session, max_bytes=config.max_bytes, **config.job)
