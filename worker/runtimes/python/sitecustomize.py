"""Has a job hand over its buffered output when the worker asks, and the figures that it shows, and then hides.

Every Python that the worker starts, warm or cold, finds this file through PYTHONPATH. The worker
sends SIGURG while someone reads the output, and the two last calls, a moment apart, before it kills
a job for time.
"""

import _ctypes
import _signal  # type: ignore[import-not-found]  # The signal module would import enum.
import io
import os
import sys


def flush(*_: object) -> None:
    for stream in sys.stdout, sys.__stdout__:
        if type(stream) is io.TextIOWrapper and type(stream.buffer) is io.BufferedWriter:
            try:
                # This fails in the middle of a write, where the next would lose the text that waits.
                stream.buffer.flush()
                stream.flush()
            except Exception:
                continue


def instead(way: str) -> None:
    """Do without SIGURG."""
    _signal.signal(_signal.SIGURG, _signal.SIG_DFL)
    if way == "lines":
        sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]


def expect_packages() -> None:
    """Put pip's folder in the home on the path, as site would have if it had been there at the start."""
    site = sys.modules["site"]
    if site.ENABLE_USER_SITE and (folder := site.getusersitepackages()) not in sys.path:
        try:
            os.makedirs(folder, exist_ok=True)
        except OSError:
            return  # The job has moved its home.
        system = [place for place, entry in enumerate(sys.path) if entry in site.getsitepackages()]
        sys.path.insert(min(system, default=len(sys.path)), folder)


def last_call(*_: object) -> None:
    for stream in sys.stdout, sys.__stdout__, sys.stderr:
        try:
            stream.flush()  # type: ignore[union-attr]
        except BaseException:
            continue
    os.kill(os.getpid(), _signal.SIGKILL)


def after_import(message: str, *details: object, verbosity: int = 1) -> None:
    """The import system logs each module that it has run. A hook here puts no frame under that module's."""
    name = "matplotlib.backend_bases"
    if name in details and (managers := getattr(sys.modules.get(name), "FigureManagerBase", None)):
        if not (shown := sys.modules.get("sandq_shown")):  # A session has it. A job must not find it there.
            shown = type(sys)("sandq_shown")
            with open(here + "/sandq_shown.py") as source:
                exec(source.read(), vars(shown))
        shown.adopt(managers)
    if sys.flags.verbose:
        log_import(message, *details, verbosity=verbosity)


class Function(_ctypes.CFuncPtr):
    _flags_ = _ctypes.FUNCFLAG_CDECL
    _argtypes_ = ()
    _restype_ = None


class Process:
    _handle = _ctypes.dlopen(None)  # type: ignore[arg-type]


_signal.signal(_signal.SIGURG, flush)
vars(flush).update(instead=instead, expect_packages=expect_packages)  # This is how a warm child finds them.
if "PIP_BREAK_SYSTEM_PACKAGES" in os.environ:  # A job with hosts has it.
    expect_packages()
if "SANDQ_FLUSH" in os.environ:
    instead(os.environ.pop("SANDQ_FLUSH"))

# The first waits for the interpreter to be between two instructions. The second is for a job stuck
# in C, and runs Python right inside the signal handler: that is unsafe, but the job is lost anyway.
_signal.signal(_signal.SIGRTMAX - 1, last_call)
last_call_in_c = Function(last_call)
_ctypes.Py_INCREF(last_call_in_c)  # It has to outlive this module, which a job can make unreachable.
Function(("signal", Process))(_signal.SIGRTMAX, last_call_in_c)  # type: ignore[arg-type]

importlib = vars(sys.modules["_frozen_importlib"])
log_import, importlib["_verbose_message"] = importlib["_verbose_message"], after_import

here, _, job_path = os.environ.pop("PYTHONPATH").partition(":")
if job_path:
    os.environ["PYTHONPATH"] = job_path
sys.path.remove(here)
del sys.path_importer_cache[here], sys.modules["_ctypes"], sys.modules[__name__]

# The interpreter's own. If it has none, site expects just this ImportError.
__import__("sitecustomize")
