"""What the client raises. A program that fails is a result, never one of these."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._execution import Execution


class Error(Exception):
    """The base of all that sandq raises."""

    retry_after: float | None = None
    """The seconds after which the server said that the call may succeed."""
    ceiling: tuple[str, int] | None = None
    """The name and value of the tenant's ceiling that the call met."""


class InvalidArgument(Error):
    """The request is wrong. The message names the field and the remedy."""


class NotFound(Error):
    """There is no such thing, or it is not this key's to see."""


class AlreadyExists(Error):
    """The request id was used for a different job."""


class PermissionDenied(Error):
    """The key's principal lacks the role."""


class ResourceExhausted(Error):
    """The call is past one of the tenant's ceilings, and a short wait would not help."""


class FailedPrecondition(Error):
    """The call does not fit how things stand: a volume has a writer, say."""


class Unavailable(Error):
    """The server could not be reached for as long as the client tries."""


class Unauthenticated(Error):
    """The key is missing, unknown, expired or revoked."""


class SessionEnded(Error):
    """The session's variables and files are gone. Open a new one."""

    execution: Execution
    """The call that met the end: REJECTED if it never ran, and otherwise with its output so far."""


_BY_CODE: dict[int, type[Error]] = {
    3: InvalidArgument,
    5: NotFound,
    6: AlreadyExists,
    7: PermissionDenied,
    8: ResourceExhausted,
    9: FailedPrecondition,
    14: Unavailable,
    16: Unauthenticated,
}


def from_status(status: dict[str, Any]) -> Error:
    """Reads a google.rpc.Status."""
    error = _BY_CODE.get(status["code"], Error)(status["message"])
    for detail in status.get("details", ()):
        if delay := detail.get("retry_delay"):
            error.retry_after = float(delay.removesuffix("s"))
        for past in detail.get("violations", ()):
            if "quota_id" in past:
                error.ceiling = past["quota_id"], int(past["quota_value"])
    return error


def from_reply(status: int, retry_after: bytes, body: bytes) -> Error:
    """Reads a refusal, which may be that of a proxy on the way."""
    try:
        reply = json.loads(body)
        error = from_status(reply.get("error", reply))
    except (ValueError, LookupError, TypeError, AttributeError):
        kind = Unavailable if status in (408, 429, 502, 503, 504) else Error
        error = kind(f"HTTP status {status} came from something that is not sandq: {body[:200]!r}")
    if error.retry_after is None and retry_after.isdigit():
        error.retry_after = float(retry_after)
    return error
