"""One real `sandq dev` for all the tests, from the binary that TEST_SANDQ names, or bin/sandq."""

import os
import re
import subprocess
import tempfile
from collections.abc import Iterator

import pytest
import sandq
from hypothesis import configuration, settings
from rig import ROOT, Dev, Relay

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")
# The tests run as root, which must leave no files in the checkout.
_scratch = tempfile.TemporaryDirectory()
configuration.set_hypothesis_home_dir(_scratch.name)


def pytest_unconfigure() -> None:
    _scratch.cleanup()


@pytest.fixture(scope="session")
def dev() -> Iterator[Dev]:
    binary = os.environ.get("TEST_SANDQ") or str(ROOT / "bin/sandq")
    with (
        pytest.MonkeyPatch.context() as patch,
        tempfile.TemporaryDirectory(dir="/var/tmp") as data,
        tempfile.TemporaryDirectory() as cache,
    ):
        # The server is published where only these tests look, and they look for no other.
        for name in [name for name in os.environ if name.startswith(("SANDQ_", "SUDO_", "LANGSMITH_", "LANGCHAIN_"))]:
            patch.delenv(name)
        patch.setenv("XDG_CACHE_HOME", cache)
        patch.setenv("PYTHONPATH", str(ROOT / "sdk/python/src"))
        patch.setenv("PYTHONDONTWRITEBYTECODE", "1")
        command = [binary, "dev", "--data-dir", data, "--grpc-listen", "127.0.0.1:0", "--http-listen", "127.0.0.1:0"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            try:
                assert process.stdout
                said: dict[str, str] = {}
                while "API_KEY" not in said:
                    line = process.stdout.readline()
                    assert line, "sandq dev did not start"
                    said.update(re.findall(r"SANDQ_(\w+)=(\S+)", line))
                patch.setenv("SANDQ_URL", said["URL"])
                patch.setenv("SANDQ_API_KEY", said["API_KEY"])
                yield Dev(said["URL"], said["API_KEY"])
            finally:
                process.terminate()
                process.communicate()


@pytest.fixture(scope="session")
def client(dev: Dev) -> sandq.Client:
    return sandq.Client()


@pytest.fixture
def relay(dev: Dev) -> Iterator[Relay]:
    with Relay(dev) as relay:
        yield relay
