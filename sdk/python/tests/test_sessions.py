import asyncio
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import sandq
from rig import Dev, Fault, Relay


def test_variables_and_files_last_until_the_block_ends(client: sandq.Client) -> None:
    with client.session(files={"start": "6"}, env={"FACTOR": "7"}) as session:
        session.run("import os; x = int(open('start').read())")
        assert session.run("x * int(os.environ['FACTOR'])").value == "42"
        error = session.run("\n{}['k']").error
        assert error and (error.name, error.line) == ("KeyError", 2)
        assert session.shell("cat start").stdout == "6"
        assert client.session(session.id).run("x").value == "6"
    assert session.status().state == "ENDED"
    with pytest.raises(sandq.SessionEnded) as raised:
        session.run("x")
    assert raised.value.execution.state == "REJECTED"


def test_files_go_in_and_out_whatever_their_names(client: sandq.Client, tmp_path: Path) -> None:
    with client.session() as session:
        for name in ("a/[1]{2,3}*?.bin", "plain"):
            session.write(name, b"\xff" + name.encode())
            assert session.read(name) == b"\xff" + name.encode()
        session.download("/job/./plain", tmp_path / "plain")
        assert (tmp_path / "plain").read_bytes() == b"\xffplain"
        with pytest.raises(FileNotFoundError):
            session.read("pl*")


def test_a_figure_is_shown_in_a_notebook(client: sandq.Client) -> None:
    with client.session() as session:
        call = session.run("import matplotlib.pyplot as plt; plt.plot([1, 2]); plt.show()")
    assert call.displays[0].png.startswith(b"\x89PNG")
    assert '<img src="data:image/png;base64,iVBOR' in call._repr_html_()


def test_a_timeout_keeps_the_state_and_a_death_says_that_it_is_gone(client: sandq.Client) -> None:
    with client.session() as session:
        session.run("import os, signal; x = 1")
        assert session.run("signal.pause()", limits={"wall_seconds": 0.1}).state == "TIMED_OUT"
        assert session.run("x").value == "1"
        with pytest.raises(sandq.SessionEnded) as raised:
            session.run("print('last words', flush=True); os._exit(3)")
        assert raised.value.execution.stdout == "last words\n"


def test_lost_replies_open_one_session_and_run_each_call_once(relay: Relay, dev: Dev) -> None:
    client = relay.client()
    before = len(dev.call("/v1/sessions")["sessions"])
    relay.faults += [Fault(b"POST /v1/sessions "), Fault(b"n += 1"), Fault(b":close")]
    with client.session() as session:
        session.run("n = 0")
        assert session.run("n += 1; n").value == "1"
    assert (relay.faults, len(dev.call("/v1/sessions")["sessions"])) == ([], before)


def test_threads_that_race_to_open_get_one_session(client: sandq.Client) -> None:
    session = client.session()
    with ThreadPoolExecutor(4) as pool:
        counts = pool.map(lambda _: session.run("n = globals().get('n', 0) + 1; n").value, range(4))
        assert sorted(counts) == ["1", "2", "3", "4"]
    session.close()


def test_asyncio_closes_its_session_after_an_error(dev: Dev) -> None:
    async def main() -> None:
        with pytest.raises(ZeroDivisionError):
            async with sandq.AsyncClient().session() as session:
                await session.write("f", "0")
                print(1 / int(await session.read("f")))
        assert (await session.status()).state == "ENDED"

    asyncio.run(main())


def test_a_call_to_a_session_not_yet_opened_does_not_run_as_a_job(client: sandq.Client) -> None:
    with pytest.raises(ValueError, match="session_id is empty"):
        client.submit("x", session_id=client.session().id)
