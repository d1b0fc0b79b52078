"""Turns a job as Python writes it into the API's JSON. Checking it is left to the server."""

from __future__ import annotations

import base64
import os
import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ._api import Api, Json, utf8
from ._files import upload
from ._replies import File, OutputFile

# Past this much, a job's files are uploaded instead of riding in it.
_INLINE_BYTES = 8 << 20


async def prepare(api: Api, options: Mapping[str, Any]) -> Json:
    if options.get("session_id") == "":  # The server would run it in no session, with none of its variables.
        raise ValueError("session_id is empty: a session has no id until it is entered with `with`, or first used")
    job = _binary_apart(options, "stdin")
    if files := job.get("files"):
        job["files"] = await _named_files(api, files) if isinstance(files, Mapping) else [*map(_listed_file, files)]
    elif files is not None:
        job["files"] = []
    if (grading := job.get("grading")) and "cases" in grading:
        cases = [_binary_apart(case, "stdin", "expected_stdout") for case in grading["cases"]]
        job["grading"] = {**grading, "cases": cases}
    return job


def with_language(job: Json) -> Json:
    if not job.get("runtime"):
        job.setdefault("language", "python")
    return job


def with_request_id(message: Json) -> Json:
    if not message.get("request_id"):
        message["request_id"] = secrets.token_urlsafe(16)
    return message


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _bytes(content: str | bytes) -> bytes:
    return utf8(content) if isinstance(content, str) else content


def _binary_apart(message: Mapping[str, Any], *names: str) -> Json:
    """The API has a field for text and one for bytes. Both are set, so that they replace a map's shared ones."""
    copy = dict(message)
    for name in names:
        if isinstance(content := copy.get(name), bytes):
            copy |= {name: "", f"{name}_bytes": _base64(content)}
        elif content is not None:
            copy.setdefault(f"{name}_bytes", "")
    return copy


def _listed_file(file: object) -> Mapping[str, Any]:
    if not isinstance(file, Mapping):
        raise TypeError(f"files: give a dict from each path in the job to its content, not a list of {type(file)}")
    return {**file, "data": _base64(file["data"])} if isinstance(file.get("data"), bytes) else file


async def _named_files(api: Api, files: Mapping[str, Any]) -> list[Json]:
    entries, room = [], _INLINE_BYTES
    for path, content in files.items():
        entry: Json = {"path": path}
        if isinstance(content, os.PathLike):
            local = Path(content)
            status = local.stat()
            entry["executable"] = bool(status.st_mode & 0o100)
            small = local.is_file() and status.st_size <= room
            content = await (api.waiting.offload(local.read_bytes) if small else upload(api, local))
        elif isinstance(content, str | bytes) and len(data := _bytes(content)) > room:
            content = await upload(api, data)
        if isinstance(content, File):
            entry["file_id"] = content.id
        elif isinstance(content, OutputFile):
            entry.update(file_id=content.file_id, executable=content.executable)
        elif isinstance(content, str | bytes):
            entry.update({"text": content} if isinstance(content, str) else {"data": _base64(content)})
            room -= len(_bytes(content))
        else:
            raise TypeError(f"files[{path!r}] is {type(content)}; give str, bytes, a Path, a File or an OutputFile")
        entries.append(entry)
    return entries
