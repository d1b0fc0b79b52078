"""A streamed reply, which is opened again wherever it breaks."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable

from ._api import Api, Json, Reply, Request
from ._errors import from_status


class Feed:
    """Reads lines of JSON. `path` is asked at each opening, and names the place after what has been read."""

    def __init__(self, api: Api, path: Callable[[], str]) -> None:
        self._api, self._path = api, path
        self._reply: Reply | None = None
        self._lines: deque[bytes] = deque()

    async def next(self) -> Json | None:
        """Gives the next message, or None at the stream's end."""
        return await self._api.retry(self._attempt, patient=True)

    async def _attempt(self) -> Json | None:
        try:
            line = await self._line()
            if not line:
                return None
            message = self._api.parse(line)
            if "error" in message:
                raise from_status(message["error"])
        except BaseException:
            self.close()
            raise
        result: Json = message["result"]
        return result

    async def _line(self) -> bytes:
        if self._reply is None:
            self._reply = await self._api.open(Request("GET", self._path(), patient=True))
        # The last of _lines is still unfinished.
        if len(self._lines) < 2:
            pieces = list(self._lines)
            while piece := await self._reply.read():
                pieces.append(piece)
                if b"\n" in piece:
                    break
            self._lines = deque(b"".join(pieces).split(b"\n"))
        return self._lines.popleft()

    def close(self) -> None:
        if self._reply:
            self._reply.close()
        self._reply = None
        self._lines.clear()
