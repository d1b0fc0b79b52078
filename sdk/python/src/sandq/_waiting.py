"""The two ways to wait, which are all that tells the blocking client from the asyncio one.

Everything else is written once, as coroutines. With BLOCKING they never suspend, so `finish` runs
them in the calling thread with no event loop, and Ctrl-C reaches them as it does any function.
"""

from __future__ import annotations

import asyncio
import selectors
import socket
import sys
import threading
import time
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator
from typing import Any, Protocol, TypeVar

T = TypeVar("T")

# select() fails for descriptors past 1,023, and epoll costs a descriptor of its own.
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)


class Signal(Protocol):
    """Wakes those who wait for shared state to change."""

    def notify(self) -> None: ...
    async def until(self, holds: Callable[[], object]) -> None: ...


class Waiting(Protocol):
    async def ready(self, sock: socket.socket, write: bool, timeout: float | None) -> None:
        """Returns once the socket can be read or written, or raises TimeoutError."""

    async def sleep(self, seconds: float) -> None: ...

    async def offload(self, call: Callable[..., T], *args: Any) -> T:
        """Makes a call that may block."""

    def spawn(self, work: Coroutine[Any, Any, None]) -> Callable[[], object]:
        """Starts work beside the caller. The function returned stops it, if that can be done."""

    def signal(self) -> Signal: ...


def finish(work: Coroutine[Any, Any, T]) -> T:
    """Runs a coroutine that waits only with BLOCKING."""
    try:
        work.send(None)
    except StopIteration as end:
        result: T = end.value
        return result
    work.close()
    raise TypeError("Client cannot await anything; use AsyncClient")


def iterate(items: AsyncGenerator[T, None]) -> Generator[T, None, None]:
    """Does for a generator what `finish` does for a coroutine."""
    try:
        while True:
            yield finish(items.asend(None))
    except StopAsyncIteration:
        return
    finally:
        finish(items.aclose())


def _poll(sock: socket.socket, write: bool, timeout: float | None) -> bool:
    with _Selector() as selector:
        selector.register(sock, selectors.EVENT_WRITE if write else selectors.EVENT_READ)
        return bool(selector.select(timeout))


def _silence(timeout: float | None) -> TimeoutError:
    return TimeoutError(f"nothing came for {timeout} seconds")


class _ThreadSignal:
    def __init__(self) -> None:
        self._condition = threading.Condition()

    def notify(self) -> None:
        # By then the other threads are stopped, and one may have the lock.
        if not sys.is_finalizing():
            with self._condition:
                self._condition.notify_all()

    async def until(self, holds: Callable[[], object]) -> None:
        with self._condition:
            self._condition.wait_for(holds)


class _Blocking:
    async def ready(self, sock: socket.socket, write: bool, timeout: float | None) -> None:
        if not _poll(sock, write, timeout):
            raise _silence(timeout)

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def offload(self, call: Callable[..., T], *args: Any) -> T:
        return call(*args)

    def spawn(self, work: Coroutine[Any, Any, None]) -> Callable[[], object]:
        threading.Thread(target=finish, args=(work,), name="sandq", daemon=True).start()
        return lambda: None

    def signal(self) -> Signal:
        return _ThreadSignal()


class _TaskSignal:
    def __init__(self) -> None:
        self._event = asyncio.Event()

    def notify(self) -> None:
        self._event.set()
        self._event.clear()

    async def until(self, holds: Callable[[], object]) -> None:
        while not holds():
            await self._event.wait()


class _Asyncio:
    async def ready(self, sock: socket.socket, write: bool, timeout: float | None) -> None:
        loop, woken = asyncio.get_running_loop(), asyncio.Event()
        watch, unwatch = (loop.add_writer, loop.remove_writer) if write else (loop.add_reader, loop.remove_reader)
        timer = None if timeout is None else loop.call_later(timeout, woken.set)
        descriptor = sock.fileno()
        try:
            watch(descriptor, woken.set)
        except NotImplementedError:  # Windows's default loop cannot watch a socket.
            while not (woken.is_set() or _poll(sock, write, 0)):
                await asyncio.sleep(0.005)
        else:
            try:
                await woken.wait()
            finally:
                unwatch(descriptor)
        finally:
            if timer:
                timer.cancel()
        if timer and loop.time() >= timer.when() and not _poll(sock, write, 0):
            raise _silence(timeout)

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def offload(self, call: Callable[..., T], *args: Any) -> T:
        return await asyncio.to_thread(call, *args)

    def spawn(self, work: Coroutine[Any, Any, None]) -> Callable[[], object]:
        return asyncio.create_task(work).cancel

    def signal(self) -> Signal:
        return _TaskSignal()


BLOCKING: Waiting = _Blocking()
ASYNCIO: Waiting = _Asyncio()
