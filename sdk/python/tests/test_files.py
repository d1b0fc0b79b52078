import asyncio
import hashlib
import io
import os
import random
import tarfile
import tracemalloc
from pathlib import Path

import pytest
import sandq
from rig import Dev, Fault, Relay

CONTENT = random.Random(1).randbytes(1_000_000)


def test_every_kind_of_content_can_be_a_jobs_file(client: sandq.Client, tmp_path: Path) -> None:
    (script := tmp_path / "script").write_text("#!/bin/sh\necho local")
    script.chmod(0o755)
    earlier = client.run("open('out', 'w').write('earlier ')").file("out")
    job = client.run(
        "cat a in/b c d; ./e",
        language="bash",
        files={"a": "text ", "in/b": b"bytes ", "c": client.upload(b"upload "), "d": earlier, "e": script},
    )
    assert job.stdout == "text bytes upload earlier local\n"
    assert client.run("cat a", language="bash", files=[{"path": "a", "data": b"listed"}]).stdout == "listed"
    assert earlier.data == client.read(earlier) == b"earlier "


def test_text_is_weighed_in_bytes_and_mended_however_it_travels(client: sandq.Client) -> None:
    text = "\U0001f600" * ((8 << 20) - 1) + "\ud800"
    assert client.run("tail -c 3 a", language="bash", files={"a": text}).stdout == "\ufffd"


def test_a_file_larger_than_a_job_goes_in_and_out_in_little_memory(client: sandq.Client, tmp_path: Path) -> None:
    with (large := tmp_path / "large").open("wb") as file:
        file.truncate(33 << 20)
    tracemalloc.start()
    try:
        copy = client.run("cp in out", language="bash", files={"in": large}).file("out")
        client.download(copy, tmp_path / "copy")
        assert tracemalloc.get_traced_memory()[1] < 8 << 20
    finally:
        tracemalloc.stop()
    assert (tmp_path / "copy").read_bytes() == large.read_bytes()
    with pytest.raises(sandq.Error, match="did not fit"):
        _ = copy.data


def test_transfers_that_break_off_come_out_whole(relay: Relay) -> None:
    client, source = relay.client(), io.BytesIO(b"skipped" + CONTENT)
    source.seek(7)
    relay.faults += [Fault(b"POST /v1/files", cut_after=30)]
    relay.faults += [Fault(b"GET /v1/files", cut_after=size) for size in (600_000, 100_000, 900_000)]
    file = client.upload(source)
    assert (file.size, file.sha256) == (len(CONTENT), hashlib.sha256(CONTENT).hexdigest())
    assert (client.read(file), relay.faults) == (CONTENT, [])


def test_a_pipe_is_never_stored_without_its_start(relay: Relay) -> None:
    def upload() -> sandq.File:
        out, into = os.pipe()
        os.write(into, b"piped")
        os.close(into)
        with open(out, "rb") as pipe:
            return client.upload(pipe)

    client = relay.client()
    relay.faults += [Fault(b"POST /v1/files", answer=b"")]
    assert client.read(upload()) == b"piped"
    relay.faults += [Fault(b"POST /v1/files", cut_after=30)]
    with pytest.raises(sandq.Unavailable, match="cannot be read again"):
        upload()


def test_a_refusal_in_mid_upload_is_heard(dev: Dev) -> None:
    with pytest.raises(sandq.ResourceExhausted, match="stored_bytes"):
        dev.tenant(stored_bytes=1000).upload(random.Random(2).randbytes(24 << 20))


def test_local_failures_are_not_taken_for_outages(client: sandq.Client, tmp_path: Path) -> None:
    (kept := tmp_path / "kept").write_text("kept")
    with pytest.raises(sandq.NotFound):
        client.download("nothing", kept)
    assert kept.read_text() == "kept"
    with pytest.raises(IsADirectoryError):
        client.download(client.upload(kept), tmp_path)


def test_asyncio_moves_files_and_checkpoints(dev: Dev, tmp_path: Path) -> None:
    async def main() -> None:
        async with sandq.AsyncClient() as client:
            job = await client.run(
                "cp f /checkpoint", language="bash", files={"f": await client.upload(CONTENT)}, checkpoint={}
            )
            await client.download_snapshot(job.checkpoints[0], tmp_path / "saved.tar")

    asyncio.run(main())
    with tarfile.open(tmp_path / "saved.tar") as archive:
        saved = archive.extractfile("f")
        assert saved and saved.read() == CONTENT
