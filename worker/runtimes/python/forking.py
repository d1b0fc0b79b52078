"""The server's loop. The protocol is described at sandbox.Launch and in inside/control.go."""

import _signal  # type: ignore[import-not-found]
import _socket
import ctypes
import os
import select
import sys
from functools import partial
from os import close, closerange, fork, read, write

from confine import CONTROL, FIRST_DOOR, FIRST_KEPT, aim, entrance, failure, libc

F_DUPFD, PEAK_RESIDENT = 0, 4
RIGHTS_ROOM = _socket.CMSG_SPACE(4 * FIRST_KEPT)
keep = partial(libc.fcntl, CONTROL, F_DUPFD, FIRST_KEPT)
status, usage = (ctypes.c_int * 1)(), (ctypes.c_long * 18)()
wait = partial(libc.wait4, -1, status, os.WNOHANG, usage)  # os.wait4 imports a module each time.
call = partial.__call__
controls: "dict[int, int]" = {}

# These are not locals of serve, since a child would pay for freeing them when that returns.
link = _socket.socket(fileno=keep())  # The launcher leaves it where control sockets will arrive.
close(CONTROL)
events = select.poll()
entrances = {4 * count: entrance(count - FIRST_DOOR) for count in range(FIRST_DOOR + 1, FIRST_KEPT)}


def serve(greeting: str) -> bool:
    """Fork children until the link closes.

    It returns only in a child, which is then confined, and tells whether that has time to spare.
    """
    link.send(f'"{greeting}"'.encode())
    _signal.pthread_sigmask(_signal.SIG_BLOCK, [_signal.SIGCHLD])
    libc.signalfd(-1, (1 << _signal.SIGCHLD - 1).to_bytes(128, "little"), 0)
    exits = keep()
    events.register(link, select.POLLIN)
    events.register(exits, select.POLLIN)
    linked = True
    while linked or controls:
        closerange(0, FIRST_KEPT)
        for source, _ in events.poll():
            if source == exits:
                read(exits, 128)
                reap()
            elif not (request := link.recvmsg(16, RIGHTS_ROOM))[1]:
                events.unregister(link)
                linked = False
            elif is_child(entrances[len(request[1][0][2])]):
                link.detach()
                return request[0] == b"true"
    os._exit(0)


def is_child(steps: "list[partial[int]]") -> bool:
    pid = None
    try:
        if aim() == -1:
            raise failure()
        if pid := fork():
            controls[pid] = keep()
            return False
        if -1 in map(call, steps):
            raise failure()
    except OSError as error:
        tell(CONTROL, f"fault {error}\n".encode())
        if pid == 0:
            os._exit(1)
        return False
    return True


def reap() -> None:
    """Wait for any child, since a job can give the server one more with CLONE_PARENT."""
    while (pid := wait()) > 0:
        if control := controls.pop(pid, 0):
            tell(control, b"exit %d %d\n" % (status[0], usage[PEAK_RESIDENT]))


def tell(control: int, line: bytes) -> None:
    try:
        write(control, line)
    except OSError:
        return  # The worker has given the job up.
    finally:
        close(control)


def await_job() -> None:
    """Wait for the job's command, and take on its arguments and environment."""
    command = read(CONTROL, 2)
    if command == b"0":
        close(CONTROL)
    elif command:
        count, *words = (command + read_all(CONTROL)).split(b"\0")
        arguments = [os.fsdecode(word) for word in words[: int(count)]]
        sys.argv += arguments
        sys.orig_argv += arguments
        hooks = _signal.getsignal(_signal.SIGURG)
        for word in words[int(count) :]:
            name, _, value = word.partition(b"=")
            if name == b"SANDQ_FLUSH":
                hooks.instead(value.decode())
            else:
                os.environb[name] = value
            if name == b"PIP_BREAK_SYSTEM_PACKAGES":
                hooks.expect_packages()
    else:
        os._exit(0)


def read_all(descriptor: int) -> bytes:
    data = b""
    while more := read(descriptor, 1 << 16):
        data += more
    close(descriptor)
    return data
