"""Runs a job's main.py, and ends the process, as `python3 main.py` would."""

import _signal  # type: ignore[import-not-found]
import ctypes
import io
import sys
from _thread import _count as thread_count
from _weakref import ReferenceType
from atexit import _run_exitfuncs as run_exit_handlers
from functools import partial
from gc import get_objects
from os import _exit as exit_now

from confine import libc
from frameless import GeneratorType, call
from preloads import BUILTINS, native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from frameless import Script

__builtins__ = BUILTINS  # type: ignore[assignment]
PATH = "/job/main.py"
INTERRUPTED = 256 + 128 + _signal.SIGINT  # No program's own status is this high.
PLAIN_TYPES = {dict, list, set, tuple, type, type(sys), type(lambda: None), partial}
HARMLESS_STREAMS = io.FileIO, io.BufferedReader, io.StringIO, io.BytesIO
flush_c_streams = partial(libc.fflush, None)


def run(source: bytes, namespace: "dict[str, Any]") -> "Script[int]":
    """Run source, with all that follows short of tearing down, and give its status."""
    error: BaseException | None
    try:
        code = compile(source, PATH, "exec", dont_inherit=True)
    except Exception as refusal:
        error = refusal.with_traceback(None)
    else:
        error = yield from call(partial(exec, code, namespace))
    status = 0 if error is None else (yield from report(error))
    if "threading" in sys.modules and (error := (yield from call(sys.modules["threading"]._shutdown))):
        show(error)
    run_exit_handlers()
    return status


def report(error: BaseException) -> "Script[int]":
    if isinstance(error, SystemExit):
        if error.code is None or isinstance(error.code, int):
            code = error.code or 0
            return code & 0xFF if -(2**63) <= code < 2**63 else 0xFF
        yield from call(partial(print, error.code, file=sys.stderr or sys.__stderr__))
        return 1
    sys.last_type, sys.last_value, sys.last_traceback = details = type(error), error, error.__traceback__
    second = yield from call(partial(sys.excepthook, *details))
    if isinstance(second, SystemExit):
        return (yield from report(second))
    if second is not None:
        print("Error in sys.excepthook:", file=sys.stderr)
        show(second)
        print("\nOriginal exception was:", file=sys.stderr)
        show(error)
    return INTERRUPTED if type(error) is KeyboardInterrupt else 1


def show(error: BaseException) -> None:
    sys.__excepthook__(type(error), error, error.__traceback__)


def exit_if_done(status: int) -> None:
    """Tearing the interpreter down takes longer than most jobs, and mostly does nothing that shows."""
    if status != INTERRUPTED and is_done():
        flush_c_streams()
        exit_now(status)


def tear_down(status: int) -> "Script[None]":
    if status == INTERRUPTED:
        _signal.signal(_signal.SIGINT, _signal.SIG_DFL)
        libc["__cxa_atexit"](libc["raise"], _signal.SIGINT, None)
    yield from call(partial(ctypes.pythonapi.Py_Exit, status))


def is_done() -> bool:
    """Flush the standard streams, and tell whether nothing of the job's is then left to happen."""
    try:
        for stream in sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__:
            stream.flush()  # type: ignore[union-attr]
        # An object of an unknown type in C, such as a database connection, may act when it is freed.
        if native or thread_count():
            return False
        made = get_objects()  # The server's are frozen, and not among them.
        kinds = set(map(type, made)) - PLAIN_TYPES
        if kinds:
            kinds = {kind for kind in kinds if kind is ReferenceType or hasattr(kind, "__del__")}
        return not kinds or not any(awaits_finalising(thing) for thing in made if type(thing) in kinds)
    except BaseException:
        return False  # The interpreter will meet the same, and knows what to say.


def awaits_finalising(thing: "Any") -> bool:
    kind = type(thing)
    if kind is ReferenceType:  # Libraries hold these by the thousand, to keep their caches tidy.
        return thing.__callback__ is print or is_the_jobs(getattr(thing.__callback__, "__code__", None))
    if kind is GeneratorType:
        return thing.gi_frame is not None and is_the_jobs(thing.gi_code)
    if kind in (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom):
        return bool(not thing.closed and thing.writable())
    return kind not in HARMLESS_STREAMS


def is_the_jobs(code: "Any") -> bool:
    return code is not None and not code.co_filename.startswith(("/usr/", "<frozen "))
