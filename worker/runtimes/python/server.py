"""The fork server. It imports a profile's modules and then forks a child for each job.

It runs as `python3 main.py` in /job, just as a job does, so that most of what the interpreter
knows about itself is already true for its children. It never reads anything of a job's.
"""

# ruff: noqa: E402  # The imports below are recorded, so that they can be hidden from jobs.
import sys

FRESH_GLOBALS = {name: value for name, value in globals().items() if name not in ("sys", "__doc__")}
baseline = set(sys.modules)
import preloads

preloads.record()

import gc
import os

import forking
import frameless
import memory
import program

REHEARSAL = b"""
from rehearsal import __name__ as name
def f(xs: list, k=1.5) -> bool:
    "Text."
    return [x * k for x in xs if x] != sorted({1: f"{k}"})
assert f([1]) == True, None
print(str(1)[1:], end="")
"""


def load_profile() -> None:
    """Run each paragraph of the profile, and credit what it loads to the module it first names."""
    with open("profile.txt") as file:
        paragraphs = file.read().split("\n\n")
    for paragraph in paragraphs:
        with preloads.Loading(paragraph.partition("import ")[2].split()[0]):
            try:
                exec(paragraph, {})
            except ImportError:
                continue  # A job that needs it will say so.


def own_program() -> bytes:
    """A server may be given what its children run, in place of their main.py."""
    return forking.read_all(os.open("program.txt", os.O_RDONLY))


def forget_self() -> str:
    """Leave a job no sign of the server's own code, and give the names of the preloaded packages."""
    for file in os.listdir():
        sys.modules.pop(file.removesuffix(".py"), None)
    preloads.hide(baseline)
    del sys.path_importer_cache["/job"], os.environ["LD_BIND_NOW"]
    return " ".join(preloads.packages)


def new_main() -> None:
    main = sys.modules["__main__"] = type(sys)("__main__")
    vars(main).update(FRESH_GLOBALS, **({"__annotations__": {}} if "__annotations__" in FRESH_GLOBALS else {}))


def rehearse() -> "frameless.Script[None]":
    """Go the way of a job, leaving no trace.

    In the server this fills the interpreter's caches, which each child would otherwise write to.
    In a child it takes the page faults that the job would otherwise wait for.
    """
    preloads.hidden["rehearsal"] = type(sys)("rehearsal")
    forking.read_all(os.open(os.devnull, os.O_RDONLY))
    namespace: dict[str, object] = {}
    yield from program.run(REHEARSAL, namespace)
    program.is_done()
    namespace.clear()
    del sys.modules["rehearsal"]


def script() -> "frameless.Script[None]":
    sys.stderr = sys.__stderr__
    try:
        yield from frameless.keep_stop_iteration()
        yield from frameless.restore_headroom()
        load_profile()
        source = own_program()
        gc.collect()
        memory.refuse_sharing()
        packages = forget_self()
        memory.gather_code()
        memory.plug_holes()
        for _ in range(16):
            gc.freeze()
            yield from rehearse()
        gc.freeze()
        new_main()
        if forking.serve(packages):
            yield from rehearse()
    except BaseException as error:  # The interpreter would swallow it.
        program.show(error)
        os._exit(1)
    forking.await_job()
    source = source or forking.read_all(os.open(program.PATH, os.O_RDONLY))
    status = yield from program.run(source, sys.modules["__main__"].__dict__)
    program.exit_if_done(status)
    yield from program.tear_down(status)


frameless.drive(script())
