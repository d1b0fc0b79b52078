"""Modules that the server has imported, kept out of sight until a job imports them too.

So a job finds in sys.modules what it would in a new interpreter, and a module of its own wins
over a preloaded one of the same name.
"""

import atexit
import builtins
import os
import sys
import time
from os import access, listdir

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import ModuleType
    from typing import Any

# What the server does in a job's process goes by these, whatever the job has patched.
BUILTINS = dict(vars(builtins))
__builtins__ = BUILTINS  # type: ignore[assignment]
importlib: "Any" = sys.modules["_frozen_importlib"]
# The folders on the path that are the runtime's, and so hold nothing of a job's.
SYSTEM_PATH = frozenset(
    entry
    for entry in sys.path
    if entry.startswith(sys.base_prefix + "/") or (access(entry, os.F_OK) and not access(entry, os.W_OK))
)
find_and_load: "Callable[[str, object], Any]" = importlib._find_and_load
real_import, real_at_fork, real_at_exit = builtins.__import__, os.register_at_fork, atexit.register

# What a module would draw anew if it were imported now. Most do it in a fork handler instead.
REFRESH: "dict[str, Callable[[Any], object]]" = {
    "numpy.random.mtrand": lambda module: module._rand.seed(),
    "threading": lambda module: module.main_thread()._set_native_id(),
    "logging": lambda module: setattr(
        module, "_startTime", time.time() if isinstance(module._startTime, float) else time.time_ns()
    ),
}

known = set(sys.modules)
loading = ["__main__"]
needs: "dict[str, set[str]]" = {}
effects: "list[tuple[str, Callable[[], object]]]" = []
closures: "dict[str, set[str]]" = {}
packages: "set[str]" = set()
hidden: "dict[str, ModuleType]" = {}
# Submodules that importing their package does not bring, and so are not its attributes yet.
detached: "set[str]" = set()
# Modules in C that the job has loaded for itself.
native: "list[str]" = []


def need(*names: str) -> None:
    needs.setdefault(loading[-1], set()).update(names)


def claim_arrivals() -> None:
    """Credit the module being loaded with whatever else has turned up in sys.modules."""
    arrivals = sys.modules.keys() - known
    known.update(arrivals)
    need(*arrivals)


class Loading:
    """While in it, what is imported counts as needed by the named module."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __enter__(self) -> None:
        claim_arrivals()
        need(self.name)
        loading.append(self.name)
        need(self.name.rpartition(".")[0])

    def __exit__(self, *_: object) -> None:
        claim_arrivals()
        loading.pop()


def recording_load(name: str, importer: object) -> "Any":
    with Loading(name):
        return find_and_load(name, importer)


def recording_import(
    name: str, globals: "Any" = None, locals: "Any" = None, fromlist: "Any" = (), level: int = 0
) -> "Any":
    module = real_import(name, globals, locals, fromlist, level)
    full_name = module.__name__ if level else name
    need(full_name, *(f"{full_name}.{item}" for item in fromlist or ()))
    return module


def defer(effect: "Callable[[], object]") -> None:
    effects.append((loading[-1], effect))


def deferred_at_fork(**handlers: "Callable[[], object]") -> None:
    defer(lambda: real_at_fork(**handlers))
    # Only these hold nothing that a "before" handler took.
    if handlers.keys() == {"after_in_child"}:
        defer(handlers["after_in_child"])


def deferred_at_exit(function: "Any", *args: object, **keywords: object) -> "Any":
    defer(lambda: real_at_exit(function, *args, **keywords))
    return function


def record() -> None:
    """From now on note which module needs which, and hold back their fork and exit handlers."""
    importlib._find_and_load, builtins.__import__ = recording_load, recording_import
    os.register_at_fork, atexit.register = deferred_at_fork, deferred_at_exit  # type: ignore[assignment]


def hide(baseline: "set[str]") -> None:
    """Stop recording, and take all but the baseline out of sys.modules."""
    claim_arrivals()
    importlib._find_and_load, builtins.__import__ = load, real_import
    os.register_at_fork, atexit.register = real_at_fork, real_at_exit
    hidden.update({name: sys.modules.pop(name) for name in list(sys.modules) if name not in baseline})
    for names in needs.values():
        names.intersection_update(hidden)
    effects.extend((name, refresh.__get__(hidden[name])) for name, refresh in REFRESH.items() if name in hidden)
    closures.update(
        {
            name: closure(name)
            for name, module in hidden.items()
            if "." not in name or "__path__" in getattr(module, "__dict__", ())
        }
    )
    packages.update(name.partition(".")[0] for name in hidden)
    for name, module in hidden.items():
        package, _, attribute = name.rpartition(".")
        owner = hidden.get(package) or sys.modules.get(package)
        if name not in closures.get(package, ()) and getattr(owner, "__dict__", {}).get(attribute) is module:
            delattr(owner, attribute)
            detached.add(name)


def closure(name: str) -> "set[str]":
    """The hidden modules that importing this one would load."""
    found, fresh = {name}, [name]
    for member in fresh:
        for needed in needs.get(member, ()):
            if needed not in found and needed in hidden:
                found.add(needed)
                fresh.append(needed)
    return found


def overridden() -> "set[str]":
    """The preloaded packages that the job's own folders would supply."""
    names: set[str] = set()
    for entry in sys.path:
        if entry not in SYSTEM_PATH:
            try:
                for file in listdir(entry or "."):
                    name, dot, _ = file.partition(".")
                    if name in packages and (
                        file in (f"{name}.py", f"{name}.pyc") or file.endswith(".so")
                        if dot
                        else access(f"{entry or '.'}/{name}/__init__.py", os.F_OK)
                    ):
                        names.add(name)
            except (OSError, TypeError, ValueError):
                continue
    return names


def reveal(name: str) -> bool:
    names = (closures.get(name) or closure(name)) & hidden.keys()
    own = overridden()
    if replaced := names & sys.modules.keys() | (
        own and {member for member in names if member.partition(".")[0] in own}
    ):
        # The standard library can be loaded a second time around a job's own module. Libraries
        # with native code cannot, and stay as they are unless they are themselves replaced.
        package = name.partition(".")[0]
        if package in sys.stdlib_module_names or package in replaced:
            return False
        names -= replaced
    sys.modules.update(zip(names, map(hidden.pop, names), strict=True))
    for member in names & detached:
        package, _, attribute = member.rpartition(".")
        setattr(sys.modules[package], attribute, sys.modules[member])
    for member, effect in effects:
        if member in names:
            effect()
    return True


def load(name: str, importer: object) -> "Any":
    if name in hidden and reveal(name):
        return sys.modules[name]
    module = find_and_load(name, importer)
    if type(module) is type(sys) and str(module.__dict__.get("__file__")).endswith(".so"):
        native.append(name)
    return module


# Tracebacks and warnings leave out the frames that carry this file name.
load.__code__ = load.__code__.replace(co_filename=find_and_load.__code__.co_filename)
