"""Runs the job's main.py in a child, as `python3 main.py` would, and ends the process."""

import _signal  # type: ignore[import-not-found]
import _weakref
import ctypes
import io
import os
import sys
from _functools import partial
from _thread import _count as thread_count
from atexit import _run_exitfuncs as run_exit_handlers
from gc import get_objects

from confine import libc

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Generator, Iterator
    from typing import Any, NoReturn

    # The interpreter is handed each step that a Script yields, and closes it.
    Step = Generator[object, None, None]
    Script = Generator[Step, None, "BaseException | None"]

PATH = "/job/main.py"
INTERRUPTED = 256 + 128 + _signal.SIGINT  # No program's own status is this high.
GeneratorType = type(_ for _ in ())
PLAIN_TYPES = {dict, list, set, tuple, type, type(sys), type(lambda: None), partial}
exit_now, flush_c_streams, exit_in_full = os._exit, libc.fflush, ctypes.pythonapi.Py_Exit


def drive(script: "Iterator[Step]") -> None:
    """Have the interpreter itself take the script's steps, once the server's own file has ended.

    No Python frame is then left beneath the job's, where it would show in tracebacks and count
    against the recursion limit. The first thing that the interpreter does is flush sys.stderr.
    """
    sys.stderr = Calls("flush", partial(list, map(GeneratorType.close, script)))


class Calls:
    """An endless iterator with one method of the caller's choosing."""

    def __init__(self, method: str, function: "Callable[[], object]") -> None:
        setattr(self, method, function)

    def __iter__(self) -> "Calls":
        return self

    def __next__(self) -> None:
        return None


def execute(source: bytes, namespace: "dict[str, Any]") -> "Script":
    """Run source with no frame beneath it, and give the exception that ended it, if any."""
    endings: list[BaseException] = []

    # Closing a generator first closes what it delegates to, from C, and then throws in what
    # that raised.
    def step() -> "Step":
        try:
            yield from Calls("close", partial(exec, compile(source, PATH, "exec", dont_inherit=True), namespace))
        except BaseException as error:
            frames = error.__traceback__.tb_next if error.__traceback__ else None
            if frames or not isinstance(error, GeneratorExit):
                endings.append(error.with_traceback(frames))

    started = step()
    next(started, None)
    yield started
    return endings[0] if endings else None


def restore_headroom() -> "Script":
    """Before Python 3.12 the calls in C that lead to the job count as recursion. Take them off."""
    probe: dict[str, Any] = {}
    yield from execute(b"def f(n):\n try: return f(n + 1)\n except RecursionError: return n\ndepth = f(1)", probe)
    for _ in range(sys.getrecursionlimit() - 1 - probe["depth"]):
        ctypes.pythonapi.Py_LeaveRecursiveCall()
    return None


def exit_status(error: BaseException) -> int:
    """Report how the program ended, as the interpreter does."""
    if isinstance(error, SystemExit):
        if error.code is None or isinstance(error.code, int):
            return (error.code or 0) & 0xFF
        print(error.code, file=sys.stderr or sys.__stderr__)
        return 1
    sys.last_type, sys.last_value, sys.last_traceback = details = type(error), error, error.__traceback__
    try:
        sys.excepthook(*details)
    except SystemExit as leaving:
        return exit_status(leaving)
    except BaseException as second:
        print("Error in sys.excepthook:", file=sys.stderr)
        sys.__excepthook__(type(second), second, second.__traceback__ and second.__traceback__.tb_next)
        print("\nOriginal exception was:", file=sys.stderr)
        sys.__excepthook__(*details)
    return 1


def awaits_finalising(thing: "Any") -> bool:
    if isinstance(thing, _weakref.ReferenceType):
        return thing.__callback__ is not None and thing() is not None and is_the_jobs(thing.__callback__)
    if isinstance(thing, GeneratorType):
        return thing.gi_frame is not None and thing.gi_code.co_filename.startswith("/job/")
    if isinstance(thing, io.FileIO | io.BufferedReader):
        return False
    return not isinstance(thing, io.StringIO | io.BytesIO | io.TextIOWrapper) or is_open_for_writing(thing)


def is_the_jobs(callback: "Any") -> bool:
    code = getattr(callback, "__code__", None)
    return code.co_filename.startswith("/job/") if code else callback is print


def is_open_for_writing(stream: "Any") -> bool:
    return type(stream) is io.TextIOWrapper and not stream.closed and stream.writable()


def is_done() -> bool:
    """Flush, and tell whether tearing the interpreter down, which takes longer than most jobs, is idle work."""
    for stream in sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__:
        if stream is not None and not getattr(stream, "closed", False):
            stream.flush()
    if thread_count():
        return False
    made = get_objects()  # The server's are frozen, and not among them.
    kinds = set(map(type, made)) - PLAIN_TYPES
    if not kinds:
        return True
    kinds = {kind for kind in kinds if kind is _weakref.ReferenceType or hasattr(kind, "__del__")}
    return not any(
        awaits_finalising(thing) for thing in made if type(thing) in kinds and getattr(thing, "closed", False) is not True
    )


def wind_down(error: "BaseException | None") -> int:
    """Do what the interpreter does between a program's end and tearing its modules down."""
    status = 0 if error is None else exit_status(error)
    if threading := sys.modules.get("threading"):
        try:
            threading._shutdown()
        except BaseException:
            sys.__excepthook__(*sys.exc_info())  # type: ignore[arg-type]
    run_exit_handlers()
    return INTERRUPTED if isinstance(error, KeyboardInterrupt) else status


def leave(status: int) -> "NoReturn":
    """End the process. The caller holds on to nothing of the job's, which would keep it from its end."""
    try:
        if is_done() and status != INTERRUPTED:
            flush_c_streams(None)
            exit_now(status)
    finally:
        if status == INTERRUPTED:
            _signal.signal(_signal.SIGINT, _signal.SIG_DFL)
            libc.__cxa_atexit(libc["raise"], _signal.SIGINT, None)
        exit_in_full(status)
