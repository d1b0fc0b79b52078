TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any
del TYPE_CHECKING


def watch(path: str, tests: bytes, last_line: int) -> "Callable[[], bool]":
    """Watch for tests that fail, or never run, and yet leave the exit status at 0.

    What it returns is called at their end, and tells whether they passed. It imports the built-in names
    that it calls, since the solution may reuse them.
    """
    import ast
    import sys
    import threading
    import traceback
    from builtins import SystemExit, all, any, getattr, isinstance, set, setattr  # noqa: UP029
    from importlib.util import find_spec

    passes: list[bool] = []

    def listen(owner: object, name: str, passed: "Callable[[Any], bool]") -> None:
        original = getattr(owner, name)

        def heard(*args: object, **kwargs: object) -> object:
            result = original(*args, **kwargs)
            passes.append(passed(result))
            return result

        setattr(owner, name, heard)

    def suite_passed(result: "unittest.TestResult") -> bool:
        if result.wasSuccessful() and not result.testsRun:
            sys.exit("unittest found no tests")
        return result.wasSuccessful()

    def thread_died(death: "threading.ExceptHookArgs") -> None:
        frames = traceback.walk_tb(death.exc_traceback)
        if death.exc_type is not SystemExit and any(
            f.f_code.co_filename == path and line > last_line for f, line in frames
        ):
            passes.append(False)
        report(death)

    report, threading.excepthook = threading.excepthook, thread_died
    if b"unittest" in tests:
        import unittest

        listen(unittest.TextTestRunner, "run", suite_passed)
    if b"doctest" in tests:
        import doctest

        listen(doctest.DocTestRunner, "run", lambda result: not result.failed)
    if b"pytest" in tests and find_spec("pytest"):
        import pytest  # type: ignore[import-not-found, unused-ignore]

        listen(pytest, "main", lambda status: status == 0)

    def finish() -> bool:
        if passes:
            return all(passes)
        functions, classes, used = [], [], set()
        for node in ast.parse(tests).body:
            if isinstance(node, ast.ClassDef):
                if any(getattr(member, "name", "").startswith("test") for member in node.body):
                    classes.append(node.name)
                continue
            if (name := getattr(node, "name", "")).startswith("test"):
                functions.append(name)
            used |= {getattr(part, "id", None) or getattr(part, "attr", None) for part in ast.walk(node)}
        # Tests that are named, or may have been looked up, have had their turn.
        if not functions + classes or any(
            name in used for name in [*functions, *classes, "globals", "locals", "getmembers"]
        ):
            return True
        if (
            not functions
            and b"unittest" in tests
            and all(unittest.TestCase in getattr(sys.modules["__main__"], name).__mro__ for name in classes)
        ):
            return unittest.main(argv=[path], exit=False).result.wasSuccessful()
        import pytest

        # Without a plugin for them, an older pytest skips async tests with only this warning.
        return not pytest.main([path, "-q", "-p", "no:cacheprovider", "-W", "error:async def functions"])

    return finish
