"""An execution's output, as it is printed."""

from __future__ import annotations

import base64
import codecs
from collections.abc import AsyncGenerator
from contextlib import closing
from dataclasses import dataclass

from ._api import Api, route
from ._feed import Feed


@dataclass(frozen=True)
class Output:
    """The next piece of one stream."""

    stream: str
    """STDOUT or STDERR."""
    text: str
    """The characters that `data` completes. What is not UTF-8 is replaced."""
    data: bytes
    attempt: int
    dropped_bytes: int
    """How many bytes of this stream are missing just before the piece."""


async def read_logs(api: Api, id: str, follow: bool) -> AsyncGenerator[Output, None]:
    place: dict[str, object] = {}
    decoders: dict[tuple[int, str], codecs.IncrementalDecoder] = {}
    path = "/v1/executions/{id}/output"
    with closing(Feed(api, lambda: route(path, id, follow=follow and "true", **place))) as feed:
        while (piece := await feed.next()) is not None:
            end, stream, data = piece["end"], piece["stream"], base64.b64decode(piece["data"])
            place = {f"offset.{name}": end[name] for name in ("attempt", "stdout", "stderr")}
            decoder = decoders.setdefault((end["attempt"], stream), codecs.getincrementaldecoder("utf-8")("replace"))
            dropped = int(piece["dropped_bytes"])
            cut = decoder.decode(b"", final=True) if dropped else ""
            yield Output(stream, cut + decoder.decode(data), data, end["attempt"], dropped)
    for (attempt, stream), decoder in decoders.items():
        if cut := decoder.decode(b"", final=True):
            yield Output(stream, cut, b"", attempt, 0)
