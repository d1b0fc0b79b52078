"""Runs one call's Python in a session's namespace, and records its value or its exception."""

import __future__

import ast
import builtins
import io
import linecache
import os
import traceback

import sandq_display
import sandq_shown

TYPE_CHECKING = False
if TYPE_CHECKING:
    from asyncio import AbstractEventLoop
    from collections.abc import Coroutine
    from types import CodeType
    from typing import Any

COROUTINE = 0x80
OWN_FILES = os.path.dirname(__file__) + "/"
# The flags that `from __future__` has turned on, in any call so far.
flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
loop: "AbstractEventLoop | None" = None


def run(source: str, name: str, namespace: "dict[str, Any]") -> None:
    lines = io.StringIO(source, None).readlines()
    linecache.cache[name] = len(source), None, lines, name
    namespace.pop("__warningregistry__", None)  # It knows a line by its number, whichever call that is in.
    tree = parse(source, name)
    last = take_value(tree, lines)
    statements, expression = build(tree, name, "exec"), build(last, name, "eval")
    interrupted = False
    try:
        if (statements.co_flags | expression.co_flags) & COROUTINE:
            value = run_in_loop(evaluate([statements, expression], namespace))
        else:
            exec(statements, namespace)
            value = eval(expression, namespace)
        if value is not None:
            vars(builtins)["_"], text = value, sandq_display.text_of(value)
            sandq_shown.record(value=sandq_shown.clip(text))
            sandq_display.show(value, text)
    except KeyboardInterrupt:
        interrupted = True  # There is no time left to draw.
        raise
    finally:
        sandq_display.close_figures(showing=not interrupted)


def parse(source: str, name: str) -> "Any":
    try:
        return compile(source, name, "exec", flags | ast.PyCF_ONLY_AST, dont_inherit=True)
    except SyntaxError as error:
        if (error.text or "").lstrip().startswith(("%", "!")):
            error.msg += "; this is not IPython: leave out %magics, and send !commands as a Bash call"
        raise


def take_value(tree: "Any", lines: "list[str]") -> ast.Expression:
    """Take the last statement off if it is an expression, and no semicolon after it asks for silence."""
    last: Any = tree.body and tree.body[-1]
    rest = last and lines[last.end_lineno - 1].encode()[last.end_col_offset :]
    if isinstance(last, ast.Expr) and not rest.lstrip().startswith(b";"):
        return ast.Expression(tree.body.pop().value)
    return ast.parse("None", mode="eval")


def build(tree: "Any", name: str, mode: str) -> "CodeType":
    global flags
    code: CodeType = compile(tree, name, mode, flags, dont_inherit=True)
    flags |= code.co_flags & (__future__.annotations.compiler_flag | __future__.barry_as_FLUFL.compiler_flag)
    return code


async def evaluate(parts: "list[CodeType]", namespace: "dict[str, Any]") -> object:
    for code in parts:
        value = await eval(code, namespace) if code.co_flags & COROUTINE else eval(code, namespace)
    return value


def run_in_loop(call: "Coroutine[Any, Any, object]") -> object:
    """The one loop runs only while a call awaits, so that the others can use asyncio.run."""
    global loop
    import asyncio

    if loop is None or loop.is_closed():
        loop = asyncio.new_event_loop()
    task = loop.create_task(call)
    try:
        return loop.run_until_complete(task)
    finally:
        if task.cancel():  # Or an interrupted call would go on during the next that awaits.
            loop.run_until_complete(asyncio.gather(task, return_exceptions=True))


def report(error: BaseException, name: str) -> int:
    """Record what ended a call, and give the call's exit status."""
    status = 128 + 2 if isinstance(error, KeyboardInterrupt) else 1
    if isinstance(error, SystemExit) and isinstance(error.code or 0, int):
        status = int(error.code or 0) & 0xFF
    if status == 0:
        return 0
    told = traceback.TracebackException.from_exception(error)
    hide_own_frames(told)
    lines = [frame.lineno for frame in told.stack if frame.filename == name]
    if isinstance(error, SyntaxError) and error.filename == name:
        lines.append(error.lineno)
    texts = {"name": type(error).__name__, "message": str(told), "traceback": "".join(told.format())}
    line = lines[-1] if lines else 0
    sandq_shown.record(error={key: sandq_shown.clip(text) for key, text in texts.items()} | {"line": line})
    return status


def hide_own_frames(first: traceback.TracebackException) -> None:
    chain = [first]
    for told in chain:
        chain += filter(None, [told.__cause__, told.__context__, *(getattr(told, "exceptions", None) or ())])
        # Those of the event loop lie between the session's and the call's.
        while told.stack and told.stack[0].filename.startswith(OWN_FILES):
            del told.stack[0]
            while told.stack and told.stack[0].filename.endswith(("/asyncio/base_events.py", "/asyncio/events.py")):
                del told.stack[0]
        told.stack[:] = [frame for frame in told.stack if not frame.filename.startswith(OWN_FILES)]
