"""A session's interpreter. Its channel to the worker is described at sandbox.Resident.

The worker keeps the time, interrupts, and freezes this process between calls.
"""

import _signal  # type: ignore[import-not-found]
import builtins
import ctypes
import fcntl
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
    sandq_shown.session = records = fcntl.fcntl(1, fcntl.F_DUPFD_CLOEXEC, FIRST_OWN)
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
        flush()
        if os.getpid() != pid:  # A call forked, and its child came to the end of it.
            os._exit(status >> 8)
        answer_and_wait(channel, b"%d %d" % (number, status))
        request, descriptors, _, _ = socket.recv_fds(channel, 64, 3)
        if not request:
            return
        number, language = int(request.split()[0]), request.split()[1]
        code, stdin, answer = descriptors
        with open(code, "rb") as file:
            source = file.read().removeprefix(b"\xef\xbb\xbf")
        move(stdin, 0)
        move(answer, records)
        sys.stdin = open(0, errors="surrogateescape", closefd=False)  # noqa: SIM115
        sandq_shown.displays = sandq_shown.recorded = 0
        status = run(language, source, f"<call {number}>", vars(main))


def move(descriptor: int, to: int) -> None:
    os.dup2(descriptor, to, inheritable=to == 0)
    os.close(descriptor)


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


def flush() -> None:
    for stream in sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__:
        with suppress(Exception):
            stream.flush()  # type: ignore[union-attr]
    flush_c_streams(None)


def run(language: bytes, source: bytes, name: str, namespace: "dict[str, object]") -> int:
    """Give a wait status."""
    global interruptible
    try:
        if language == b"bash":
            return run_bash(source)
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


def run_bash(source: bytes) -> int:
    """Its own process group keeps a `kill 0` from the interpreter. The worker interrupts it directly."""
    with open(os.memfd_create("script"), "wb", buffering=0) as script:
        arguments: list[str | bytes] = ["bash", "-c", source]
        if len(source) > LONGEST_ARGUMENT or b"\0" in source:
            script.write(source)
            arguments = ["bash", f"/proc/{os.getpid()}/fd/{script.fileno()}"]
        ignored_by_python = _signal.SIGPIPE, _signal.SIGXFSZ
        return os.waitpid(os.posix_spawnp("bash", arguments, os.environ, setpgroup=0, setsigdef=ignored_by_python), 0)[1]
