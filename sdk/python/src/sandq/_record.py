"""Typed views of the server's JSON."""

from __future__ import annotations

import base64
import re
import reprlib
import types
from collections.abc import Callable
from datetime import datetime
from typing import Any, get_args, get_origin, get_type_hints

_brief = reprlib.Repr()
_brief.maxstring = _brief.maxother = 400


class Record:
    """Each annotation of a subclass becomes a property, which reads that field when it is asked for.

    So a result costs nothing to make, a field that an older server lacks is zero, and one that a
    newer server adds is in `raw`.
    """

    __slots__ = ("raw",)

    def __init__(self, raw: dict[str, Any]) -> None:
        self.raw = raw

    def __init_subclass__(cls, within: str = "") -> None:
        for name, kind in get_type_hints(cls).items():
            if not hasattr(cls, name):
                setattr(cls, name, _field(within, name, _reader(kind)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self.raw == other.raw

    def __repr__(self) -> str:
        return self._describe(*(name for name in get_type_hints(type(self)) if name in self.raw))

    def _describe(self, *names: str) -> str:
        """Leaves out what is zero. All is quoted, so nothing that a job wrote can steer a terminal."""
        fields = (f"{name}={_brief.repr(value)}" for name in names if (value := getattr(self, name)))
        return f"{type(self).__name__}({', '.join(fields)})"


def _field(within: str, name: str, read: Callable[[Any], Any]) -> property:
    if within:
        return property(lambda record: read(record.raw.get(within, {}).get(name)))
    return property(lambda record: read(record.raw.get(name)))


def _reader(kind: Any) -> Callable[[Any], Any]:
    origin = get_origin(kind)
    if origin is types.UnionType:
        present = _reader(get_args(kind)[0])
        return lambda value: None if value is None else present(value)
    if origin is list:
        item = _reader(get_args(kind)[0])
        return lambda values: [item(value) for value in values or ()]
    if origin is dict:
        return lambda values: values or {}
    if kind is bytes:
        return lambda value: base64.b64decode(value or "")
    if kind is datetime:
        return _time
    if issubclass(kind, Record):
        return lambda value: kind(value or {})
    # This also turns a 64-bit integer from text into a number.
    return lambda value: kind() if value is None else kind(value)


def _time(text: str) -> datetime:
    """Python 3.10 reads neither nanoseconds nor Z."""
    return datetime.fromisoformat(re.sub(r"(\.\d{6})\d+", r"\1", text).replace("Z", "+00:00"))
