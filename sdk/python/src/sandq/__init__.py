"""The client of sandq, which runs untrusted code in sandboxes.

>>> import sandq
>>> sandq.Client().run("print(6 * 7)").stdout
'42\\n'
"""

from ._blocking import Client, Session
from ._client import AsyncClient
from ._errors import (
    AlreadyExists,
    Error,
    FailedPrecondition,
    InvalidArgument,
    NotFound,
    PermissionDenied,
    ResourceExhausted,
    SessionEnded,
    Unauthenticated,
    Unavailable,
)
from ._execution import Execution
from ._job import Case, Grading, Job, JobOptions, Limits, SessionOptions
from ._logs import Output
from ._replies import Batch, CaseResult, Display, File, Finding, OutputFile, Runtime, SessionStatus
from ._session import AsyncSession

__all__ = [
    "AlreadyExists",
    "AsyncClient",
    "AsyncSession",
    "Batch",
    "Case",
    "CaseResult",
    "Client",
    "Display",
    "Error",
    "Execution",
    "FailedPrecondition",
    "File",
    "Finding",
    "Grading",
    "InvalidArgument",
    "Job",
    "JobOptions",
    "Limits",
    "NotFound",
    "Output",
    "OutputFile",
    "PermissionDenied",
    "ResourceExhausted",
    "Runtime",
    "Session",
    "SessionEnded",
    "SessionOptions",
    "SessionStatus",
    "Unauthenticated",
    "Unavailable",
]
