"""The fork server. It imports a profile's modules and then forks a child for each job.

It runs as `python3 main.py` in /job, just as a job does, so that most of what the interpreter
knows about itself is already true for its children. It never reads anything of a job's.
"""

import sys

baseline = set(sys.modules)
import preloads

preloads.record()

import gc
import os

import forking
import memory
import program

REHEARSAL = b"""
def f(xs: list, k=1.5) -> bool:
    "Text."
    return [x * k for x in xs if x] != sorted({1: f"{k}"})
assert f([1]) == True, None
print(1, "a")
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


def forget_self() -> str:
    """Leave a job no sign of the server's own code, and give the names of the preloaded packages."""
    for file in os.listdir():
        sys.modules.pop(file.removesuffix(".py"), None)
    preloads.hide(baseline)
    del sys.path_importer_cache["/job"], os.environ["LD_BIND_NOW"]
    return " ".join(preloads.packages)


def new_main() -> None:
    main = sys.modules["__main__"] = type(sys)("__main__")
    inherited = "__annotations__", "__loader__", "__builtins__", "__file__", "__cached__"
    vars(main).update({name: globals()[name] for name in inherited if name in globals()})


def rehearse() -> "program.Script":
    """Fill the interpreter's caches now, or each child would write to them."""
    for _ in range(16):
        gc.freeze()
        forking.read_all(os.open(program.PATH, os.O_RDONLY))
        program.wind_down((yield from program.execute(REHEARSAL, {})))
        program.is_done()
    return None


def script() -> "program.Script":
    sys.stderr = sys.__stderr__
    try:
        yield from program.restore_headroom()
        load_profile()
        gc.collect()
        memory.refuse_sharing()
        packages = forget_self()
        memory.gather_code()
        memory.plug_holes()
        yield from rehearse()
        gc.freeze()
        new_main()
        forking.serve(packages)
    except BaseException as error:  # The interpreter would swallow it.
        sys.__excepthook__(type(error), error, error.__traceback__)
        os._exit(1)
    forking.await_job()
    source = forking.read_all(os.open(program.PATH, os.O_RDONLY))
    program.leave(program.wind_down((yield from program.execute(source, sys.modules["__main__"].__dict__))))


program.drive(script())
