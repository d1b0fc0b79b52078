"""The system calls by which a child enters its cell. What a cell is was settled in Go."""

import ctypes
import os
from functools import partial

libc = ctypes.PyDLL(None, use_errno=True)

# The server keeps its lowest descriptors free, so those of a request always arrive as these, after
# the three standard streams.
CONTROL, CELL, FIRST_DOOR, FIRST_KEPT = 3, 4, 5, 16

MOUNT, CGROUP, IPC, USER, PID, NETWORK = 0x20000, 0x2000000, 0x8000000, 0x10000000, 0x20000000, 0x40000000
SIG_SETMASK, PR_SET_DUMPABLE, CLOSE_RANGE = 2, 4, 436
CAPABILITY_HEADER = (0x20080522).to_bytes(8, "little")
JOB_ID = 1000

# Has the next child born in the cell's pid namespace.
aim = partial(libc.setns, CELL, PID)


def entrance(doors: int) -> "list[partial[int]]":
    """The calls that a child makes, of which none may give -1.

    They are made up beforehand because each object that a child handles costs it a page fault.
    """
    return [
        *(partial(libc.write, FIRST_DOOR + door, b"0", 1) for door in range(doors)),
        partial(libc.setns, CELL, USER | MOUNT | NETWORK),
        partial(libc.unshare, IPC | CGROUP),
        partial(libc.setpgid, 0, 0),  # Or kill(0) would reach the server.
        partial(libc.setresgid, JOB_ID, JOB_ID, JOB_ID),
        partial(libc.setresuid, JOB_ID, JOB_ID, JOB_ID),
        # No exec follows to drop the capabilities, or to give /proc/self back to its owner.
        partial(libc.capset, CAPABILITY_HEADER, bytes(24)),
        partial(libc.prctl, PR_SET_DUMPABLE, 1, 0, 0, 0),
        partial(libc.chdir, b"/job"),
        partial(libc.sigprocmask, SIG_SETMASK, bytes(128), None),
        # Some builds of Python lack this call, and their os.closerange would try every number.
        partial(libc.syscall, CLOSE_RANGE, CELL, -1, 0),
    ]


def failure() -> OSError:
    return OSError(ctypes.get_errno(), "entering the cell: " + os.strerror(ctypes.get_errno()))
