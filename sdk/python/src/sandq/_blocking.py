"""The blocking client, whose methods are the asyncio client's with another way to wait."""

from __future__ import annotations

import functools
import os
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

from ._api import Api
from ._client import AsyncClient
from ._job import SessionOptions
from ._session import AsyncSession
from ._waiting import BLOCKING, finish, iterate

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

P = ParamSpec("P")
T = TypeVar("T")


def _call(method: Callable[Concatenate[Any, P], Coroutine[Any, Any, T]]) -> Callable[Concatenate[Any, P], T]:
    @functools.wraps(method)
    def blocking(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return finish(method(self._inner, *args, **kwargs))

    return blocking


def _stream(
    method: Callable[Concatenate[Any, P], AsyncGenerator[T, None]],
) -> Callable[Concatenate[Any, P], Generator[T, None, None]]:
    @functools.wraps(method)
    def blocking(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> Generator[T, None, None]:
        return iterate(method(self._inner, *args, **kwargs))

    return blocking


class Session:
    """Keeps variables and files between calls, which run one at a time. It opens when it is first used."""

    def __init__(self, inner: AsyncSession) -> None:
        self._inner = inner

    @property
    def id(self) -> str:
        """Empty until it is opened."""
        return self._inner.id

    def __repr__(self) -> str:
        return f"Session({self.id!r})"

    def __enter__(self) -> Self:
        finish(self._inner.__aenter__())
        return self

    __exit__ = _call(AsyncSession.__aexit__)
    run = _call(AsyncSession.run)
    shell = _call(AsyncSession.shell)
    write = _call(AsyncSession.write)
    read = _call(AsyncSession.read)
    download = _call(AsyncSession.download)
    status = _call(AsyncSession.status)
    close = _call(AsyncSession.close)


class Client:
    """Calls a sandq. Any number of threads and forked children may share one.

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
        self._inner = AsyncClient(url, api_key, tls_ca=tls_ca, retry_for=retry_for)
        self._inner._api = replace(self._inner._api, waiting=BLOCKING)

    @property
    def _api(self) -> Api:
        return self._inner._api

    def __repr__(self) -> str:
        return f"Client({self._api.pool.server.url!r})"

    def __enter__(self) -> Self:
        return self

    def session(self, id: str = "", **options: Unpack[SessionOptions]) -> Session:
        """Gives a new session, or the one that has this id. Use it in a `with`, which closes it."""
        return Session(self._inner.session(id, **options))

    __exit__ = _call(AsyncClient.__aexit__)
    close = _call(AsyncClient.close)
    run = _call(AsyncClient.run)
    submit = _call(AsyncClient.submit)
    get = _call(AsyncClient.get)
    wait = _call(AsyncClient.wait)
    cancel = _call(AsyncClient.cancel)
    render = _call(AsyncClient.render)
    logs = _stream(AsyncClient.logs)
    map = _stream(AsyncClient.map)
    upload = _call(AsyncClient.upload)
    download = _call(AsyncClient.download)
    read = _call(AsyncClient.read)
    download_snapshot = _call(AsyncClient.download_snapshot)
    executions = _stream(AsyncClient.executions)
    runtimes = _call(AsyncClient.runtimes)
