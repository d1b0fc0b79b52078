"""A job's outcome, and how it looks in a REPL and a notebook."""

import base64
import html
from datetime import datetime

from ._record import Record
from ._replies import (
    Approval,
    CaseResult,
    CompileResult,
    Display,
    Finding,
    OutputFile,
    Progress,
    Snapshot,
    UncaughtException,
)

# A notebook is saved with all that it shows.
_SHOWN_CHARACTERS = 20_000


class Result(Record, within="result"):
    """The fields that an execution has once it is `done`. Until then they are zero."""

    stdout: str
    stderr: str
    signal: int
    stdout_dropped_bytes: int
    stderr_dropped_bytes: int
    files: list[OutputFile]
    files_truncated: bool
    queue_seconds: float
    wall_seconds: float
    cpu_seconds: float
    peak_memory_bytes: int
    warm_profile: str
    message: str
    compile: CompileResult | None
    cases: list[CaseResult]
    value: str
    error: UncaughtException | None
    displays: list[Display]
    session_ended: bool

    @property
    def exit_code(self) -> int:
        """As in a shell, or -1 if the program never ran or has not ended."""
        return int(self.raw.get("result", {}).get("exit_code", -1))

    @property
    def limit_hit(self) -> str | None:
        """The limit that the job ran into, such as WALL_TIME or MEMORY."""
        limit: str | None = self.raw.get("result", {}).get("limit_hit")
        return None if limit == "LIMIT_UNSPECIFIED" else limit

    @property
    def stdout_bytes(self) -> bytes:
        """Standard output exactly, whether or not it is text."""
        return base64.b64decode(self.raw.get("result", {}).get("stdout_bytes", "")) or self.stdout.encode()

    @property
    def stderr_bytes(self) -> bytes:
        """Standard error exactly, whether or not it is text."""
        return base64.b64decode(self.raw.get("result", {}).get("stderr_bytes", "")) or self.stderr.encode()


class Execution(Result):
    """A job and what became of it. `raw` is the server's JSON."""

    id: str
    state: str
    language: str
    runtime: str
    runtime_digest: str
    labels: dict[str, str]
    principal: str
    end_user: str
    limits: dict[str, float]
    batch_id: str
    batch_index: int
    session_id: str
    attempt: int
    worker: str
    create_time: datetime | None
    finish_time: datetime | None
    erase_time: datetime | None
    progress: Progress | None
    checkpoints: list[Snapshot]
    findings: list[Finding]
    policy_version: int
    approval: Approval | None

    @property
    def done(self) -> bool:
        return "result" in self.raw

    @property
    def ok(self) -> bool:
        """Whether it exited with 0, and passed its cases, tests or schema if it has any."""
        return self.state == "SUCCEEDED"

    @property
    def score(self) -> float | None:
        """The share of its cases that passed, or without cases 1 or 0. None if the program got no verdict."""
        if not self.done or self.erase_time or self.state in ("REJECTED", "CANCELLED", "LOST"):
            return None
        cases = self.cases
        return sum(case.passed for case in cases) / len(cases) if cases else float(self.ok)

    def file(self, path: str) -> OutputFile:
        """Finds one of `files`."""
        for file in self.files:
            if file.path == path:
                return file
        raise FileNotFoundError(f"{path!r} is not among the files of {self!r}")

    def __repr__(self) -> str:
        ended = ["exit_code"] if self.exit_code > 0 else []
        graded = ["score"] if self.cases else []
        built = ["compile"] if self.state == "COMPILE_FAILED" else []
        said = ["message", "findings", "stdout", "stderr", "value", "error", "displays", "files"]
        return self._describe("state", *ended, *graded, *built, *said, "id")

    def _repr_html_(self) -> str:
        """Whatever the job wrote is escaped, its own HTML included."""
        heading = [f"exit code {self.exit_code}", f"{self.wall_seconds:.3f} s"] if self.exit_code >= 0 else []
        if cases := self.cases:
            heading.append(f"{sum(case.passed for case in cases)} of {len(cases)} cases passed")
        texts = [
            self.message,
            "\n".join(f"{finding.rule}: {finding.reason}" for finding in self.findings),
            self.compile.output if self.compile else "",
            self.stdout,
            self.stderr,
            self.error.traceback if self.error else "",
            self.value,
        ]
        parts = [f"<b>{html.escape(self.state)}</b> {html.escape(', '.join([*heading, self.id]))}", *map(_pre, texts)]
        for display in self.displays:
            if png := display.png:
                parts.append(f'<img src="data:image/png;base64,{base64.b64encode(png).decode()}">')
            elif display.text != self.value:
                parts.append(_pre(display.text))
        parts.append(_pre("\n".join(f"{file.path} ({file.size:,} bytes)" for file in self.files)))
        return f"<div>{''.join(parts)}</div>"


def _pre(text: str) -> str:
    if len(text) > _SHOWN_CHARACTERS:
        half = _SHOWN_CHARACTERS // 2
        text = f"{text[:half]}\n[{len(text) - 2 * half:,} characters are not shown]\n{text[-half:]}"
    return text and f"<pre>{html.escape(text)}</pre>"
