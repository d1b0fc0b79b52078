"""What the server answers with. The messages of the same names in proto/sandq/v1 describe each field."""

import base64
from datetime import datetime

from ._errors import Error
from ._record import Record


class File(Record):
    """An upload, which any number of jobs can take in `files`."""

    id: str
    size: int
    sha256: str


class OutputFile(Record):
    """A file that a job wrote. Another job can take it in `files`."""

    path: str
    size: int
    file_id: str
    executable: bool

    @property
    def data(self) -> bytes:
        """The content, if it fitted in the result. `Client.read` and `Client.download` give any file's."""
        data = base64.b64decode(self.raw.get("data", ""))
        if len(data) != self.size:
            raise Error(f"{self.path!r} did not fit in the result: get it with client.read or client.download")
        return data


class Display(Record):
    """A figure, or a value that a session showed. `html` is the job's own, and not safe to put in a page."""

    text: str
    html: str
    png: bytes

    def _repr_png_(self) -> bytes | None:
        return self.png or None


class UncaughtException(Record):
    """What ended a session's call."""

    name: str
    message: str
    traceback: str
    line: int


class CaseResult(Record):
    """What became of one test case."""

    verdict: str
    message: str
    exit_code: int
    signal: int
    stdout: str
    stderr: str
    output_truncated: bool
    wall_seconds: float
    cpu_seconds: float
    peak_memory_bytes: int

    @property
    def passed(self) -> bool:
        return self.verdict == "PASSED"


class CompileResult(Record):
    exit_code: int
    output: str
    wall_seconds: float
    cpu_seconds: float
    cached: bool


class Finding(Record):
    """A place where a job met a rule of its tenant's policy."""

    rule: str
    action: str
    file: str
    line: int
    reason: str


class Approval(Record):
    expire_time: datetime | None
    approver: str
    approved: bool
    reason: str
    decide_time: datetime | None


class Progress(Record):
    """What a running job has used so far."""

    wall_seconds: float
    cpu_seconds: float
    memory_bytes: int
    peak_memory_bytes: int
    disk_bytes: int
    save_error: str


class Snapshot(Record):
    """One save of a checkpoint."""

    id: str
    save_time: datetime | None
    execution_id: str
    attempt: int
    size: int
    files: int


class Batch(Record):
    """How far a `map` has come: `size` jobs are stored, and `finished` of them have ended, in these `states`."""

    id: str
    size: int
    finished: int
    states: dict[str, int]
    closed: bool
    cancelled: bool
    principal: str
    create_time: datetime | None


class SessionStatus(Record):
    """How a session stands: OPENING, OPEN, or ENDED for the reason in `message`."""

    id: str
    state: str
    message: str
    runtime: str
    limits: dict[str, float]
    labels: dict[str, str]
    principal: str
    end_user: str
    worker: str
    create_time: datetime | None
    finish_time: datetime | None


class Package(Record):
    name: str
    version: str


class Runtime(Record):
    """An environment that jobs can run in."""

    name: str
    language: str
    version: str
    digest: str
    source: str
    compiled: bool
    packages: list[Package]
    workers: int
