"""The idle connections to one server."""

from __future__ import annotations

import os
import weakref
from collections import deque
from contextlib import suppress
from urllib.parse import urlsplit

from ._connection import Connection
from ._locate import Server
from ._waiting import Waiting

# As many as the threads of a large trainer.
_MOST_IDLE = 256


class Pool:
    """It has no lock, which a fork could leave held: a deque's ends are atomic."""

    def __init__(self, server: Server) -> None:
        self.server = server
        # Where nothing has ever answered, a failure is more likely a mistake than an outage.
        self.reached = False
        self._url, self._tls = urlsplit(server.url), server.tls()
        self.authority, self.prefix = self._url.netloc, self._url.path
        self._idle: deque[Connection] = deque()
        self._process = os.getpid()
        weakref.finalize(self, _close_all, self._idle)

    def __reduce__(self) -> tuple[type[Pool], tuple[Server]]:
        return Pool, (self.server,)

    async def take(self, waiting: Waiting, fresh: bool) -> Connection:
        if self._process != os.getpid():
            self.clear()  # They are the parent's.
            self._process = os.getpid()
        if not fresh:
            with suppress(IndexError):
                return self._idle.pop()
        port = self._url.port or (443 if self._tls else 80)
        return await Connection.open(waiting, self._url.hostname or "", port, self._tls)

    def give_back(self, connection: Connection) -> None:
        if connection.recycle() and len(self._idle) < _MOST_IDLE:
            self._idle.append(connection)
        else:
            connection.close()

    def clear(self) -> None:
        _close_all(self._idle)


def _close_all(idle: deque[Connection]) -> None:
    with suppress(IndexError):
        while True:
            idle.pop().close()
