"""Moves content both ways, a piece at a time."""

from __future__ import annotations

import functools
import io
import os
from contextlib import ExitStack, closing
from typing import IO

from ._api import Api, Request
from ._connection import CHUNK_BYTES, Broken
from ._errors import Unavailable
from ._replies import File

Place = str | os.PathLike[str] | IO[bytes]


async def upload(api: Api, source: bytes | Place) -> File:
    if isinstance(source, bytes):
        return await upload(api, io.BytesIO(source))
    if isinstance(source, str | os.PathLike):
        with open(source, "rb") as file:
            return await upload(api, file)
    if isinstance(source, io.TextIOBase):
        raise TypeError("the file is open for text; open it with 'rb'")
    start, begun = source.tell() if source.seekable() else None, False

    async def next_piece() -> bytes:
        nonlocal begun
        begun = True
        return await api.waiting.offload(source.read, CHUNK_BYTES)

    async def attempt() -> File | Exception:
        if start is not None:
            source.seek(start)
        try:
            return File(await api.once(Request("POST", "/v1/files", next_piece)))
        except Exception as error:
            if start is None and begun:
                return error  # Another attempt would store the file without its start.
            raise

    outcome = await api.retry(attempt)
    if isinstance(outcome, Broken):
        raise Unavailable(f"the upload broke off, and its source cannot be read again: {outcome}") from outcome
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


async def download(api: Api, path: str, destination: Place) -> None:
    """For content that is the same each time it is asked for. A refusal leaves the destination as it was."""
    written = 0

    @functools.cache
    def sink() -> IO[bytes]:
        if isinstance(destination, str | os.PathLike):
            return opened.enter_context(open(destination, "wb"))
        return destination

    async def attempt() -> None:
        nonlocal written
        with closing(await api.open(Request("GET", path))) as reply:
            write, seen = sink().write, 0
            while piece := await reply.read():
                seen += len(piece)
                if seen > written:
                    await api.waiting.offload(write, piece[written - seen :])
                    written = seen

    with ExitStack() as opened:
        await api.retry(attempt)
