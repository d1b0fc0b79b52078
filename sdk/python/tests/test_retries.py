import asyncio
import socket
import time

import pytest
import sandq
from rig import Dev, Fault, Relay, new_labels, refusal
from sandq import _connection, _waiting


@pytest.fixture
def pauses(monkeypatch: pytest.MonkeyPatch) -> list[float]:
    """Notes the blocking client's pauses instead of making them."""
    noted: list[float] = []

    async def note(seconds: float) -> None:
        noted.append(seconds)

    monkeypatch.setattr(_waiting.BLOCKING, "sleep", note)
    return noted


def test_a_job_whose_reply_is_lost_runs_once(relay: Relay) -> None:
    client, labels = relay.client(), new_labels()
    relay.faults += [Fault(b":run"), Fault(b":run", cut_after=300), Fault(b"POST /v1/executions ")]
    ran, submitted = client.run("print(1)", labels=labels), client.submit("print(2)", labels=labels)
    assert (ran.stdout, relay.faults) == ("1\n", [])
    assert [execution.id for execution in client.executions(labels=labels)] == [submitted.id, ran.id]


def test_a_proxys_outage_is_outlasted_and_its_delay_is_kept(relay: Relay, pauses: list[float]) -> None:
    client = relay.client()
    answers = [refusal(502), refusal(429, "Retry-After: 7\r\n"), refusal(504), refusal(503, "Retry-After: 9\r\n")]
    relay.faults += [Fault(b":run", answer=answer) for answer in answers]
    assert client.run("print(1)").ok
    assert (len(pauses), pauses[1], pauses[3]) == (4, 7, 9)


def test_what_waiting_cannot_mend_is_raised_at_once(relay: Relay, pauses: list[float]) -> None:
    client = relay.client()
    relay.faults += [
        Fault(b":run", answer=refusal(503, "Retry-After: 600\r\n")),
        Fault(b":run", answer=refusal(301, "Location: /elsewhere\r\n")),
        Fault(b":run", answer=refusal(200)),
    ]
    with pytest.raises(sandq.Unavailable) as raised:
        client.run("1")
    assert raised.value.retry_after == 600
    for _ in range(2):
        with pytest.raises(sandq.Error, match="not sandq"):
            client.run("1")
    assert not pauses


def test_an_outage_is_given_up_on(relay: Relay) -> None:
    client = relay.client(retry_for=0.1)
    relay.faults += [Fault(b":run", answer=b"")] * 100
    with pytest.raises(sandq.Unavailable, match="has been unavailable"):
        client.run("1")
    assert 0 < len(relay.faults) < 99


def test_an_address_that_never_answered_is_not_tried_again(pauses: list[float]) -> None:
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(sandq.Unavailable, match=r"no gateway answers at .* refused"):
            sandq.Client(f"http://127.0.0.1:{deaf.getsockname()[1]}", "key").run("1")
    assert not pauses


def test_a_server_that_says_nothing_is_not_awaited_for_ever(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(_connection, "SILENCE_SECONDS", 0.02)
    with socket.create_server(("127.0.0.1", 0)) as mute:
        url = f"http://127.0.0.1:{mute.getsockname()[1]}"
        with pytest.raises(sandq.Unavailable, match="nothing came"):
            sandq.Client(url, "key").runtimes()
        with pytest.raises(sandq.Unavailable, match="nothing came"):
            asyncio.run(sandq.AsyncClient(url, "key").runtimes())


def test_the_request_rate_is_waited_out(dev: Dev, monkeypatch: pytest.MonkeyPatch) -> None:
    client, pauses = dev.tenant(requests_per_second=2), []

    async def note(seconds: float) -> None:
        pauses.append(seconds)
        time.sleep(seconds)

    monkeypatch.setattr(_waiting.BLOCKING, "sleep", note)
    while not pauses:
        assert client.runtimes()
    assert pauses[0] == 0.5, "the exact delay, not the header's whole seconds"


def test_logs_go_on_where_they_broke_off(relay: Relay) -> None:
    client = relay.client()
    job = client.run("import sys; print('€' * 600_000); sys.stderr.buffer.write(b'bad \\xe2')")
    relay.faults += [Fault(b"/output", cut_after=1_500_000), Fault(b"/output", cut_after=100)]
    pieces = list(client.logs(job))
    assert not relay.faults
    assert "".join(piece.text for piece in pieces if piece.stream == "STDOUT") == job.stdout
    assert "".join(piece.text for piece in pieces if piece.stream == "STDERR") == "bad \ufffd"
    assert b"".join(piece.data for piece in pieces if piece.stream == "STDERR") == b"bad \xe2"
