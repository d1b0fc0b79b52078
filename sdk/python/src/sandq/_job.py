"""What a caller can ask for. The messages of the same names in proto/sandq/v1 describe each field."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

from ._replies import File, OutputFile

Content = str | bytes | os.PathLike[str] | File | OutputFile
"""A file's text, its bytes, the local file to read it from, or what the server has already."""


class InputFile(TypedDict, total=False):
    path: str
    text: str
    data: bytes
    file_id: str
    executable: bool


class Limits(TypedDict, total=False):
    wall_seconds: float
    cpu_seconds: float
    memory_mb: int
    cpus: int
    processes: int
    disk_mb: int
    output_mb: int


class CompileOptions(TypedDict, total=False):
    flags: Sequence[str]
    limits: Limits


class Case(TypedDict, total=False):
    stdin: str | bytes
    args: Sequence[str]
    expected_stdout: str | bytes
    limits: Limits


class Checker(TypedDict, total=False):
    language: str
    runtime: str
    code: str
    limits: Limits


class Grading(TypedDict, total=False):
    cases: Sequence[Case]
    comparison: Literal["EXACT", "TOKENS", "FLOATS"]
    tolerance: float
    checker: Checker
    stop_at_first_failure: bool


CheckpointOptions = TypedDict(
    "CheckpointOptions", {"interval_seconds": float, "grace_seconds": float, "from": str}, total=False
)


class VolumeMount(TypedDict, total=False):
    name: str
    read_only: bool


class _Surroundings(TypedDict, total=False):
    runtime: str
    limits: Limits
    env: Mapping[str, str]
    files: Mapping[str, Content] | Sequence[InputFile]
    volumes: Sequence[VolumeMount]
    hosts: Sequence[str]
    secrets: Sequence[str]
    labels: Mapping[str, str]
    end_user: str
    worker_labels: Mapping[str, str]
    request_id: str


class SessionOptions(_Surroundings, total=False):
    """`limits["wall_seconds"]` is the session's whole life."""

    idle_seconds: float


class JobOptions(_Surroundings, total=False):
    """All of a job but its code. The language is Python unless it or a runtime is given."""

    language: str
    stdin: str | bytes
    args: Sequence[str]
    outputs: Sequence[str]
    max_attempts: int
    cold_start: bool
    checkpoint: CheckpointOptions
    compile: CompileOptions
    grading: Grading
    test_code: str
    require_approval: bool
    output_schema: Mapping[str, Any]
    session_id: str


class Job(JobOptions, total=False):
    code: str
