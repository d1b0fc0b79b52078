"""Lays the server's memory out for forking. Page faults are most of what a short job costs."""

import ctypes
import os
from ctypes import c_size_t, c_void_p

from confine import libc

HUGE_PAGE = 2 << 20
READ_WRITE, READ_EXECUTE, PRIVATE_ANONYMOUS, MADV_HUGEPAGE, MREMAP_ONTO = 3, 5, 0x22, 14, 3


def gather_code() -> None:
    """Move the interpreter's code into huge pages, which a child inherits with no fault at all.

    Mapped from its file, each child has to fault it in again. This is only ever a saving: where a
    step fails, the code stays where it is.
    """
    executable = os.path.realpath("/proc/self/exe")
    spans = [span for span, mode, path in mappings() if path == executable and "w" not in mode]
    start = -(-spans[0].start // HUGE_PAGE) * HUGE_PAGE
    size = (spans[-1].stop - start) // HUGE_PAGE * HUGE_PAGE
    if size <= 0 or sum(map(len, spans)) != spans[-1].stop - spans[0].start:
        return
    room = pointing(libc["mmap"])(None, size + HUGE_PAGE, READ_WRITE, PRIVATE_ANONYMOUS, -1, c_size_t(0))
    copy = c_void_p(-(-room // HUGE_PAGE) * HUGE_PAGE)
    if libc.madvise(copy, size, MADV_HUGEPAGE) == 0:
        ctypes.memmove(copy, start, size)
        if libc.mprotect(copy, size, READ_EXECUTE) == 0:
            libc.mremap(copy, size, size, MREMAP_ONTO, c_void_p(start))


def plug_holes() -> None:
    """Use up the free blocks strewn over the heap, so that a child's objects share a few new pages."""
    small, large = pointing(ctypes.pythonapi["PyObject_Malloc"]), pointing(libc["malloc"])
    for allocate, sizes in (large, (4088, 1016, 504, 248, 120, 56, 24)), (small, range(512, 0, -16)):
        for size in sizes:
            previous = adjacent = 0
            for _ in range(1 << 16):
                address = allocate(size)
                adjacent = adjacent + 1 if size <= address - previous <= size + 8 else 0
                previous = address
                if adjacent == 16:
                    break


def refuse_sharing() -> None:
    """Fail if a library has left anything that children would have in common, or find closed."""
    if len(descriptors := os.listdir("/proc/self/fd")) > 5:  # The streams, the link and this listing.
        raise RuntimeError(f"the profile leaves files open: {descriptors}")
    for _, mode, path in mappings():
        if "w" in mode and "s" in mode:
            raise RuntimeError(f"jobs would share writable memory: {path}")


def mappings() -> "list[tuple[range, str, str]]":
    with open("/proc/self/maps") as lines:
        rows = [line.split() for line in lines]
    return [(range(*(int(end, 16) for end in row[0].split("-"))), row[1], row[-1]) for row in rows]


def pointing(function: "ctypes._NamedFuncPointer") -> "ctypes._NamedFuncPointer":
    function.restype = c_void_p
    return function
