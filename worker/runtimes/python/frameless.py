"""Calls with no Python frame beneath them.

A frame of the server's under the job's would show in tracebacks and warnings, and count against
the recursion limit. So the server is a generator, a Script, and the interpreter itself makes the
calls that it yields.
"""

import ctypes
import sys
from functools import partial
from opcode import opmap

from preloads import BUILTINS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Generator
    from typing import Any, TypeVar

    T = TypeVar("T")
    Step = Generator[object, None, None]
    Script = Generator[Step, None, T]

__builtins__ = BUILTINS  # type: ignore[assignment]
GeneratorType = type(_ for _ in ())


class Calls:
    """An endless iterator with one method of the caller's choosing."""

    def __init__(self, method: str, function: "Callable[[], object]") -> None:
        setattr(self, method, function)

    def __iter__(self) -> "Calls":
        return self

    def __next__(self) -> None:
        return None


def drive(script: "Script[None]") -> None:
    """Have a script run once the main file has ended, when the interpreter flushes sys.stderr."""
    sys.stderr = Calls("flush", partial(list, map(GeneratorType.close, script)))


def call(function: "Callable[[], object]") -> "Script[BaseException | None]":
    """Call a function, and give the exception that it raised, if any."""
    raised: list[BaseException] = []
    step = catching(function, raised)
    next(step)
    yield step
    return raised.pop() if raised else None


def catching(function: "Callable[[], object]", raised: "list[BaseException]") -> "Step":
    """Closing a generator first closes what it delegates to, from C, and throws in what that raised."""
    try:
        yield from Calls("close", function)
    except BaseException as error:
        frames = error.__traceback__ and error.__traceback__.tb_next
        if frames or not isinstance(error, GeneratorExit):
            raised.append(error.with_traceback(frames))


def keep_stop_iteration() -> "Script[None]":
    """Since Python 3.12 `yield from` takes a StopIteration thrown into it for its delegate's return.

    A job that died of one would pass. The instruction that does so is made to raise it again.
    """
    code = bytearray(catching.__code__.co_code)
    for at in range(0, len(code), 2):
        if code[at] == opmap.get("CLEANUP_THROW"):
            code[at : at + 2] = opmap["RERAISE"], 0
    catching.__code__ = catching.__code__.replace(co_code=bytes(code))
    if type((yield from call(iter(()).__next__))) is not StopIteration:
        raise RuntimeError("this interpreter would hide a job's StopIteration")


def restore_headroom() -> "Script[None]":
    """Before Python 3.12 the calls in C that lead to a step count as recursion. Take them off."""
    probe: dict[str, Any] = {}
    source = "def f(n):\n try: return f(n + 1)\n except RecursionError: return n\ndepth = f(1)"
    yield from call(partial(exec, source, probe))
    for _ in range(sys.getrecursionlimit() - 1 - probe["depth"]):
        ctypes.pythonapi.Py_LeaveRecursiveCall()
