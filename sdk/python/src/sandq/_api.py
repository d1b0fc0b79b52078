"""Calls of the HTTP API, and when they are repeated. Every request that the client makes is safe to repeat."""

from __future__ import annotations

import json
import random
import re
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, TypeVar
from urllib.parse import quote, urlencode

import h11

from ._connection import CHUNK_BYTES, Broken, Connection
from ._errors import Error, Unavailable, from_reply
from ._pool import Pool
from ._waiting import Waiting

T = TypeVar("T")
Json = dict[str, Any]

_FIRST_PAUSE = 0.05
_LONGEST_PAUSE = 2.0
# A reply that was awaited for this long was being served, so its failure begins a new outage.
_SERVED_SECONDS = 10.0


def _plain(value: object) -> object:
    """Lets in what json does not know, such as os.environ. Bytes where text belongs stay an error."""
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Sequence) and not isinstance(value, bytes | bytearray | memoryview):
        return list(value)
    raise TypeError(f"a request cannot hold {type(value)} there")


_to_json = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_plain).encode


def encode(message: Mapping[str, Any]) -> bytes:
    return utf8(_to_json(message))


def utf8(text: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError:
        # A model may write half of a surrogate pair, for which the server would refuse the whole request.
        return re.sub("[\ud800-\udfff]", "\ufffd", text).encode()


def route(template: str, id: str, **query: object) -> str:
    """Fills in a path's {id}, and adds those parameters that are set."""
    if not id:
        raise ValueError("the id is empty")
    return with_query(template.format(id=quote(id, safe="")), query)


def with_query(path: str, query: Mapping[str, object]) -> str:
    given = urlencode({name: value for name, value in query.items() if value}, doseq=True)
    return f"{path}?{given}" if given else path


@dataclass
class Request:
    method: str
    path: str
    # The content, or a function that gives its next piece until that is empty.
    body: bytes | Callable[[], Awaitable[bytes]] = b""
    # Whether the reply waits for a job, and so may take any time.
    patient: bool = False
    # Whether the server may have acted on it.
    delivered: bool = False


class Reply:
    """A reply's body. Read it to its end, or close it."""

    def __init__(self, api: Api, connection: Connection, patient: bool) -> None:
        self._api, self._patient = api, patient
        self._connection: Connection | None = connection

    async def read(self) -> bytes:
        """Gives the next bytes, or none at the end."""
        try:
            if self._connection:
                event = await self._connection.receive(self._api.waiting, self._patient)
                if isinstance(event, h11.Data):
                    return bytes(event.data)
                connection, self._connection = self._connection, None
                self._api.pool.give_back(connection)
        except BaseException:
            self.close()
            raise
        return b""

    async def read_all(self) -> bytes:
        pieces = []
        while piece := await self.read():
            pieces.append(piece)
        return b"".join(pieces)

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None


@dataclass(frozen=True)
class Api:
    pool: Pool
    waiting: Waiting
    retry_for: float

    def hasty(self) -> Api:
        """For cleaning up: whoever has given up is not kept long by an outage."""
        return replace(self, retry_for=min(self.retry_for, 5.0))

    async def get(self, path: str, patient: bool = False) -> Json:
        return await self.call(Request("GET", path, patient=patient))

    async def post(self, path: str, message: Mapping[str, Any], patient: bool = False) -> Json:
        return await self.call(Request("POST", path, encode(message), patient))

    async def call(self, request: Request) -> Json:
        return await self.retry(lambda: self.once(request), request.patient)

    async def once(self, request: Request) -> Json:
        return self.parse(await (await self.open(request)).read_all())

    def parse(self, data: bytes) -> Json:
        with suppress(ValueError):
            if isinstance(message := json.loads(data), dict):
                return message
        raise Error(f"what answers at {self.pool.server.url} is not sandq; it said {data[:200]!r}")

    async def retry(self, attempt: Callable[[], Awaitable[T]], patient: bool = False) -> T:
        """Outlasts an outage of up to retry_for, and any number of delays that are each within it."""
        url, outage, pause = self.pool.server.url, None, _FIRST_PAUSE
        while True:
            began = time.monotonic()
            try:
                return await attempt()
            except (Broken, Error) as error:
                now, delay = time.monotonic(), getattr(error, "retry_after", None) or 0.0
                if isinstance(error, Broken):
                    self.pool.clear()  # What broke one has most likely broken the others.
                    if not self.pool.reached:
                        raise Unavailable(
                            f"no gateway answers at {url}: {error}; check that this is its HTTP address, whether it "
                            "uses https, and that SANDQ_TLS_CA names its CA if that is a private one"
                        ) from error
                if patient and now - began > _SERVED_SECONDS and not isinstance(error.__cause__, TimeoutError):
                    outage, pause = None, _FIRST_PAUSE
                if delay > self.retry_for:
                    raise
                if isinstance(error, Broken | Unavailable):
                    outage = now if outage is None else outage
                    if now - outage >= self.retry_for:
                        raise Unavailable(f"{url} has been unavailable for {now - outage:.0f} s: {error}") from error
                elif delay:
                    outage = None
                else:
                    raise
            # The system's randomness leaves a seeded program's own sequence alone.
            await self.waiting.sleep(max(delay, pause * random.SystemRandom().uniform(0.5, 1)))
            pause = min(2 * pause, _LONGEST_PAUSE)

    async def open(self, request: Request) -> Reply:
        """Makes one attempt, and raises unless its status is 200."""
        # A body that is read as it is sent may not be had again, so it is not risked on an old connection.
        connection = await self.pool.take(self.waiting, fresh=callable(request.body))
        try:
            head = await self._send(connection, request)
            while not isinstance(head, h11.Response):
                head = await connection.receive(self.waiting, request.patient)
        except BaseException:
            connection.close()
            raise
        self.pool.reached = True
        reply = Reply(self, connection, request.patient)
        if head.status_code == 200:
            return reply
        request.delivered = head.status_code >= 500
        raise from_reply(head.status_code, dict(head.headers).get(b"retry-after", b""), await reply.read_all())

    async def _send(self, connection: Connection, request: Request) -> h11.Event | None:
        """Gives the reply's head if that comes before the body is sent."""
        pool, body = self.pool, request.body
        headers = [("Host", pool.authority), ("Authorization", f"Bearer {pool.server.api_key}")]
        if callable(body):
            headers += [("Content-Type", "application/octet-stream"), ("Transfer-Encoding", "chunked")]
        elif body:
            headers += [("Content-Type", "application/json"), ("Content-Length", str(len(body)))]
        large = callable(body) or len(body) > CHUNK_BYTES
        if large:  # A refusal then costs no upload.
            headers.append(("Expect", "100-continue"))
        unsent: list[h11.Event] = [
            h11.Request(method=request.method, target=pool.prefix + request.path, headers=headers)
        ]
        if large:
            await connection.send(self.waiting, unsent.pop())
            if isinstance(head := await connection.receive(self.waiting, False), h11.Response):
                return head
        try:
            if callable(body):
                while piece := await body():
                    await connection.send(self.waiting, h11.Data(piece))
            elif body:
                unsent.append(h11.Data(body))
            request.delivered = True
            await connection.send(self.waiting, *unsent, h11.EndOfMessage())
        except Broken as broken:
            if isinstance(broken.__cause__, TimeoutError):
                raise
            # A server that stops listening midway has left a reply that says why.
            return await connection.receive(self.waiting, False)
        return None
