"""One HTTP/1.1 connection. Its socket never blocks and belongs to no event loop, so any thread or loop may use it."""

from __future__ import annotations

import errno
import os
import socket
import ssl
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import h11

from ._waiting import Waiting

T = TypeVar("T")

CONNECT_SECONDS = 10
SILENCE_SECONDS = 60
CHUNK_BYTES = 256 << 10

# A call may wait in silence for days. These notice within a minute that the other end has gone.
_KEEPALIVE = {"TCP_KEEPIDLE": 30, "TCP_KEEPALIVE": 30, "TCP_KEEPINTVL": 10, "TCP_KEEPCNT": 3}


class Broken(Exception):
    """The network failed. It is no OSError, so that it is never taken for a local file's failure, nor one for it."""


class Connection:
    def __init__(self, sock: socket.socket) -> None:
        self._socket = sock
        self._http = h11.Connection(h11.CLIENT)

    @classmethod
    async def open(cls, waiting: Waiting, host: str, port: int, tls: ssl.SSLContext | None) -> Connection:
        try:
            connection = cls(await _dial(waiting, host, port))
            if tls:
                await connection._secure(waiting, host, tls)
        except OSError as error:
            raise Broken(error) from error
        return connection

    async def _secure(self, waiting: Waiting, host: str, tls: ssl.SSLContext) -> None:
        try:
            self._socket = tls.wrap_socket(self._socket, server_hostname=host, do_handshake_on_connect=False)
            await self._once_ready(waiting, self._socket.do_handshake, False, CONNECT_SECONDS)
        except BaseException:
            self.close()
            raise

    async def send(self, waiting: Waiting, *events: h11.Event) -> None:
        rest = memoryview(b"".join(self._http.send(event) or b"" for event in events))

        def send_some() -> int:
            return self._socket.send(rest[:CHUNK_BYTES])

        try:
            while rest:
                rest = rest[await self._once_ready(waiting, send_some, True, SILENCE_SECONDS) :]
        except OSError as error:
            raise Broken(error) from error

    async def receive(self, waiting: Waiting, patient: bool) -> h11.Event:
        timeout = None if patient else SILENCE_SECONDS
        try:
            while not isinstance(event := self._http.next_event(), h11.Event):
                # Waiting first gives other tasks their turn, however fast the bytes come.
                if not (isinstance(self._socket, ssl.SSLSocket) and self._socket.pending()):
                    await waiting.ready(self._socket, False, timeout)
                data = await self._once_ready(waiting, lambda: self._socket.recv(CHUNK_BYTES), False, timeout)
                if not data and self._http.their_state is h11.SEND_RESPONSE:
                    raise Broken("the connection was closed without a reply")
                self._http.receive_data(data)
        except (OSError, h11.RemoteProtocolError) as error:
            raise Broken(error) from error
        return event

    async def _once_ready(self, waiting: Waiting, attempt: Callable[[], T], write: bool, timeout: float | None) -> T:
        while True:
            try:
                return attempt()
            except BlockingIOError:
                for_writing = write
            except (ssl.SSLWantReadError, ssl.SSLWantWriteError) as want:
                for_writing = isinstance(want, ssl.SSLWantWriteError)
            await waiting.ready(self._socket, for_writing, timeout)

    def recycle(self) -> bool:
        """Readies the connection for another request, if it can take one."""
        if self._http.our_state is not h11.DONE or self._http.their_state is not h11.DONE:
            return False
        self._http.start_next_cycle()
        return True

    def close(self) -> None:
        """Sends nothing, so a forked child's close leaves its parent's connection whole."""
        self._socket.close()


async def _dial(waiting: Waiting, host: str, port: int) -> socket.socket:
    failure = OSError(f"{host} has no address")
    for family, kind, _, _, address in await waiting.offload(socket.getaddrinfo, host, port, 0, socket.SOCK_STREAM):
        sock = None
        try:
            sock = socket.socket(family, kind)
            _configure(sock)
            if (code := sock.connect_ex(address)) in (errno.EINPROGRESS, errno.EWOULDBLOCK):
                await waiting.ready(sock, True, CONNECT_SECONDS)
                code = sock.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)
            if code:
                raise OSError(code, os.strerror(code))
            return sock
        except BaseException as error:
            if sock:
                sock.close()
            if not isinstance(error, OSError):
                raise
            failure = error
    raise failure


def _configure(sock: socket.socket) -> None:
    sock.setblocking(False)
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for name, value in _KEEPALIVE.items():
        with suppress(AttributeError, OSError):  # Each system has only some of them.
            sock.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
