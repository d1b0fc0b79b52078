"""Holds the client's types to the server's OpenAPI document, and looks at how results are shown."""

import collections.abc
import re
import types
from datetime import datetime, timezone
from typing import Any, Literal, get_args, get_origin, get_type_hints, is_typeddict

import pytest
import sandq
from rig import ROOT, Dev
from sandq._record import Record

SCALARS: dict[object, set[tuple[str, str | None]]] = {
    str: {("string", None)},
    bytes: {("string", "byte")},
    datetime: {("string", "date-time")},
    bool: {("boolean", None)},
    int: {("integer", "int32"), ("string", "int64")},
    float: {("number", "double")},
}


def fields_of(kind: Any) -> dict[str, Any]:
    fields = get_type_hints(kind)
    if issubclass(kind, Record):
        for name in dir(kind):
            if isinstance(made := getattr(kind, name), property) and name not in fields:
                fields[name] = get_type_hints(made.fget)["return"]
    # Where the API has a field for text and one for bytes, the client takes either in one.
    for name in [name for name in fields if fields[name] == str | bytes]:
        fields |= {name: str, f"{name}_bytes": bytes}
    return fields


def check(definitions: dict[str, Any], kind: Any, schema: dict[str, Any], where: str) -> None:
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rsplit("/")[-1]]
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is types.UnionType:
        check(definitions, arguments[0] if arguments[-1] is type(None) else arguments[-1], schema, where)
    elif origin is Literal:
        assert list(arguments) == schema["enum"][1:], where
    elif origin in (list, collections.abc.Sequence):
        check(definitions, arguments[0], schema["items"], where)
    elif origin in (dict, collections.abc.Mapping):
        assert schema["type"] == "object", where
        if "additionalProperties" in schema and arguments[1] is not Any:
            check(definitions, arguments[1], schema["additionalProperties"], where)
    elif is_typeddict(kind) or issubclass(kind, Record):
        ours, theirs = fields_of(kind), dict(schema["properties"])
        if kind is sandq.Execution:
            del theirs["result"]
            assert not theirs.keys() & definitions["Result"]["properties"].keys()
            theirs |= definitions["Result"]["properties"]
        assert ours.keys() - {"done", "ok", "score", "passed"} == theirs.keys(), where
        for name in theirs:
            check(definitions, ours[name], theirs[name], f"{where}.{name}")
    else:
        assert (schema["type"], schema.get("format")) in SCALARS[kind], where


@pytest.mark.parametrize(
    ("name", "kind"),
    {
        "Job": sandq.Job,
        "CreateSessionRequest": sandq.SessionOptions,
        "Execution": sandq.Execution,
        "Session": sandq.SessionStatus,
        "Batch": sandq.Batch,
        "File": sandq.File,
        "Runtime": sandq.Runtime,
    }.items(),
)
def test_a_type_has_the_servers_fields(dev: Dev, name: str, kind: type) -> None:
    definitions = dev.call("/openapi.json")["definitions"]
    check(definitions, kind, definitions[name], name)


def test_every_route_is_one_of_the_servers(dev: Dev) -> None:
    source = "".join(path.read_text() for path in (ROOT / "sdk/python/src/sandq").glob("*.py"))
    routes = set(re.findall(r'"(/v1/[^"]*)"', source))
    assert "/v1/executions:run" in routes
    assert routes <= dev.call("/openapi.json")["paths"].keys()


def test_a_newer_or_older_servers_reply_is_read() -> None:
    execution = sandq.Execution(
        {
            "state": "NOVEL",
            "novel": 1,
            "create_time": "2030-01-02T03:04:05.123456789Z",
            "result": {"cases": [{"new": 2}]},
        }
    )
    assert (execution.state, execution.done, execution.ok, execution.raw["novel"]) == ("NOVEL", True, False, 1)
    assert (execution.stdout, execution.files, execution.error, execution.cases[0].passed) == ("", [], None, False)
    assert execution.create_time == datetime(2030, 1, 2, 3, 4, 5, 123456, timezone.utc)


def test_what_a_job_wrote_is_shown_briefly_and_inertly(client: sandq.Client) -> None:
    execution = client.run("open('<i>', 'w'); print('<script>\\x1b[2J' + 'x' * 1_000_000); exit(3)")
    shown, page = repr(execution), execution._repr_html_()
    assert shown.startswith(r"Execution(state='FAILED', exit_code=3, stdout='<script>\x1b[2Jxxx")
    assert "OutputFile(path='<i>'" in shown
    assert "&lt;script&gt;" in page and "&lt;i&gt;" in page and "<script>" not in page
    assert len(shown) < 1000 and len(page) < 30_000
