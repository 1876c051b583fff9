"""What all the Python tests share. `pyproject.toml` gives each test a timeout."""

import os
import re
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
# For a process that a test starts. Only a hang takes this long.
TIMEOUT = 300

# Ranks outnumber cores here, and threads that spin would only slow each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")


def terminate(process):
    """Sends SIGTERM once the process has a handler for it."""
    status = Path(f"/proc/{process.pid}/status")
    while not int(re.search(r"SigCgt:\s*(\w+)", status.read_text())[1], 16) >> (signal.SIGTERM - 1) & 1:
        time.sleep(0.01)
    process.terminate()


@pytest.fixture(scope="session")
def real_data():
    """Gives the folder of a real graph by its name, or skips the test."""

    def find(name):
        path = Path(os.environ.get("HIVEMEM_TEST_DATA", ROOT.parent / "shared" / "data")) / name
        if not path.exists():
            (pytest.fail if "HIVEMEM_REQUIRE_DATA" in os.environ else pytest.skip)(f"{path} is absent")
        return path

    return find


@pytest.fixture
def script(tmp_path):
    """Writes a program to the test's folder, and gives its path."""

    def write(source, name="script.py"):
        (tmp_path / name).write_text(textwrap.dedent(source))
        return tmp_path / name

    return write


@pytest.fixture
def run_python(tmp_path):
    """Runs the interpreter in the test's folder, checks its status, and gives what it printed."""

    def run(*arguments, status=0, env=None):
        command = [sys.executable, *map(str, arguments)]
        done = subprocess.run(
            command,
            cwd=tmp_path,
            env=os.environ | (env or {}),
            capture_output=True,
            text=True,
            timeout=TIMEOUT,
            check=False,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout if status == 0 else done.stdout + done.stderr

    return run
