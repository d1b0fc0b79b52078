"""Runs examples/ and the wheel as a user would. test/long_test.go runs the resumable simulation."""

import re
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import h11
import pytest
from rig import ROOT

pytestmark = pytest.mark.usefixtures("dev")

# Its second program is right only if the prompt told it why the first failed.
SCRIPTED_MODEL = """
import sys
prompt = sys.stdin.read()
if "That had no program" not in prompt:
    print("Easy.")
else:
    print("```python", "import math" if "NameError" in prompt else "", "print(math.factorial(5))", "```", sep="\\n")
"""


def run(*command: str | Path, cwd: Path = ROOT) -> str:
    return subprocess.run(command, cwd=cwd, stdout=subprocess.PIPE, text=True, check=True).stdout


def snippets() -> list[str]:
    return re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)


def test_the_agent_reads_the_error_and_tries_again() -> None:
    assert run(sys.executable, "examples/agent_loop.py", "5!", sys.executable, "-c", SCRIPTED_MODEL) == "120\n"


def test_a_csv_file_as_a_spreadsheet_saves_it_becomes_a_plot(tmp_path: Path) -> None:
    table = tmp_path / "saved.csv"
    table.write_text((ROOT / "examples/rainfall.csv").read_text(), encoding="utf-8-sig", newline="\r\n")
    assert re.search(r"mean +45.0 +80.0", run(sys.executable, "examples/csv_plot.py", table, tmp_path / "plot.png"))
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_samples_get_the_rewards_that_they_earned() -> None:
    printed = run(sys.executable, "examples/rl_reward.py")
    assert [line.split()[0] for line in printed.splitlines()] == ["1.0", "0.5", "0.0", "0.0"]


def test_the_wheel_runs_the_manuals_first_lines_in_a_new_environment(tmp_path: Path) -> None:
    source = shutil.copytree(ROOT / "sdk/python", tmp_path / "source")
    venv.create(tmp_path / "new", symlinks=True)
    python, [packages] = tmp_path / "new/bin/python", (tmp_path / "new").glob("lib/*/site-packages")
    # In place of an index, for the one dependency.
    for installed in Path(h11.__file__).parents[1].glob("h11*"):
        (packages / installed.name).symlink_to(installed)
    pip = [sys.executable, "-m", "pip", "--isolated", "--quiet", "--no-cache-dir", "--disable-pip-version-check"]
    run(*pip, "wheel", "--no-index", "--no-build-isolation", "--no-deps", source, cwd=tmp_path)
    run(*pip, "--python", python, "install", "--no-index", "--no-compile", *tmp_path.glob("sandq-*.whl"))
    assert (packages / "sandq/py.typed").exists()
    assert run(python, "-I", "-B", "-c", snippets()[0], cwd=tmp_path) == "42\n\n"


def test_the_manuals_snippets_run(tmp_path: Path) -> None:
    printed = run(sys.executable, "-c", "\n".join(snippets()), cwd=tmp_path)
    assert printed.startswith("42\n\n0\n1\n2\n0 0\n")
    assert (tmp_path / "sorted.txt").read_text() == "a\nb\n"
