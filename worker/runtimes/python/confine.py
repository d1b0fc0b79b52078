"""The system calls by which a child enters its cell. What a cell is was settled in Go."""

import ctypes
import os

libc = ctypes.PyDLL(None, use_errno=True)
setns, unshare, capset, prctl = libc.setns, libc.unshare, libc.capset, libc.prctl

MOUNT, CGROUP, IPC, USER, PID, NETWORK = 0x20000, 0x2000000, 0x8000000, 0x10000000, 0x20000000, 0x40000000
PR_SET_DUMPABLE = 4
JOB_ID = 1000
CAPABILITY_HEADER = (0x20080522).to_bytes(8, "little")
NO_CAPABILITIES = bytes(24)


def check(result: int, step: str) -> None:
    if result:
        raise OSError(ctypes.get_errno(), step)


def aim_at(cell: int) -> None:
    """Have the next child born in the pid namespace of the init that this pidfd names."""
    check(setns(cell, PID), "joining the cell's pid namespace")


def enter(cell: int, streams: list[int], doors: list[int]) -> None:
    for door in doors:
        os.write(door, b"0")
    check(setns(cell, USER | MOUNT | NETWORK), "joining the cell")
    check(unshare(IPC | CGROUP), "making the job's namespaces")
    os.setpgid(0, 0)  # Or kill(0) would reach the server.
    os.setresgid(JOB_ID, JOB_ID, JOB_ID)
    os.setresuid(JOB_ID, JOB_ID, JOB_ID)
    # No exec follows to drop the capabilities, or to give /proc/self back to its owner.
    check(capset(CAPABILITY_HEADER, NO_CAPABILITIES), "dropping capabilities")
    check(prctl(PR_SET_DUMPABLE, 1, 0, 0, 0), "becoming dumpable")
    os.chdir("/job")
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
