"""A session's interpreter. Its channel to the worker is described at sandbox.Resident.

The worker keeps the time, interrupts, and freezes this process between calls.
"""

import _signal  # type: ignore[import-not-found]
import builtins
import ctypes
import fcntl
import gc
import io
import os
import select
import socket
import sys
from contextlib import suppress
from importlib.machinery import FileFinder

import sandq_calls
import sandq_display
import sandq_shown

# The session's own descriptors keep clear of those that programs name by number.
FIRST_OWN = 900
LONGEST_ARGUMENT = (128 << 10) - 1
flush_c_streams = ctypes.CDLL(None).fflush
interruptible = False


def serve() -> None:
    channel = socket.socket(fileno=fcntl.fcntl(0, fcntl.F_DUPFD_CLOEXEC, FIRST_OWN))
    code, records, stdout, stderr = (fcntl.fcntl(like, fcntl.F_DUPFD_CLOEXEC, FIRST_OWN) for like in (1, 1, 1, 2))
    sandq_shown.session = records
    main = sys.modules["__main__"] = type(sys)("__main__")
    vars(main)["__builtins__"] = builtins
    vars(builtins)["display"] = sandq_display.display
    sys.argv[:] = [""]
    sys.path[:] = ["/job", "", *(entry for entry in sys.path if entry not in ("/job", ""))]
    # Bytecode is matched to its source by the second, and a module may be rewritten sooner.
    sys.dont_write_bytecode = True
    pid, number, status = os.getpid(), 0, 0
    while True:
        _signal.signal(_signal.SIGINT, interrupt)
        sys.stdin = None  # One that the call opened closes its descriptor as it goes.
        reopen("stdout", 1, stdout)
        reopen("stderr", 2, stderr)
        flush()
        if os.getpid() != pid:  # A call forked, and its child came to the end of it.
            os._exit(status >> 8)
        answer_and_wait(channel, b"%d %d" % (number, status))
        request, descriptors, _, _ = socket.recv_fds(channel, 64, 3)
        if not request:
            flush_files()
            return
        number, language = int(request.split()[0]), request.split()[1]
        for received, place in zip(descriptors, (code, 0, records), strict=True):
            os.dup2(received, place, inheritable=place == 0)
            os.close(received)
        sys.stdin = open(0, errors="surrogateescape", closefd=False)  # noqa: SIM115
        sandq_shown.begin_call()
        status = run(language, code, f"<call {number}>", vars(main))


def answer_and_wait(channel: socket.socket, message: bytes) -> None:
    """Handlers of signals that come between calls run here, and what they raise belongs to no call."""
    unsent, events = [message], select.poll()
    events.register(channel, select.POLLIN)
    while True:
        with suppress(BaseException):
            if unsent:
                channel.send(unsent.pop())
            events.poll()
            return


def interrupt(*_: object) -> None:
    if interruptible:
        raise KeyboardInterrupt


def reopen(name: str, descriptor: int, spare: int) -> None:
    """Wrapping a stream anew, in two calls, closes it. No later call could then print."""
    try:
        os.fstat(descriptor)
    except OSError:
        os.dup2(spare, descriptor)
    with suppress(Exception):  # A call may have put anything there.
        if getattr(sys, name).closed:
            stream = open(descriptor, "w", buffering=1, errors="backslashreplace", closefd=False)  # noqa: SIM115
            vars(sys).update({name: stream, f"__{name}__": stream})


def flush() -> None:
    for stream in sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__:
        with suppress(Exception):
            stream.flush()  # type: ignore[union-attr]
    flush_c_streams(None)


def flush_files() -> None:
    """An exit waits for threads before it closes any file, and the worker does not wait that long."""
    buffered = io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom
    for file in gc.get_objects():
        if type(file) in buffered:
            with suppress(Exception):
                file.flush()


def run(language: bytes, code: int, name: str, namespace: "dict[str, object]") -> int:
    """Give a wait status."""
    global interruptible
    try:
        source = os.pread(code, os.fstat(code).st_size, 0).removeprefix(b"\xef\xbb\xbf")
        if language == b"bash":
            return run_bash(source, code)
        forget_listings()
        try:
            interruptible = True
            sandq_calls.run(source.decode(), name, namespace)
        finally:
            interruptible = False
    except BaseException as error:
        with suppress(BaseException):
            return sandq_calls.report(error, name) << 8
        return 1 << 8
    return 0


def forget_listings() -> None:
    """Let imports find new files. importlib.invalidate_caches would take many times a short call."""
    for folder, finder in list(sys.path_importer_cache.items()):
        if finder is None:
            del sys.path_importer_cache[folder]
        elif isinstance(finder, FileFinder):
            finder.invalidate_caches()


def run_bash(source: bytes, code: int) -> int:
    """Its own process group keeps a `kill 0` from the interpreter. The worker interrupts it directly."""
    fits = len(source) <= LONGEST_ARGUMENT and b"\0" not in source
    arguments = [b"bash", b"-c", source] if fits else [b"bash", b"/proc/%d/fd/%d" % (os.getpid(), code)]
    ignored_by_python = _signal.SIGPIPE, _signal.SIGXFSZ
    return os.waitpid(os.posix_spawnp("bash", arguments, os.environ, setpgroup=0, setsigdef=ignored_by_python), 0)[1]
