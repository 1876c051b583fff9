"""The build backend: maturin, which builds either an extension or a program, with the `hivemem` command added.

The command is the real executable and no Python script, since it forks, and runs itself again as a sampler.
"""

import base64
import hashlib
import itertools
import json
import shutil
import subprocess
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import maturin
from maturin import (
    build_sdist,
    get_requires_for_build_editable,
    get_requires_for_build_sdist,
    get_requires_for_build_wheel,
    prepare_metadata_for_build_editable,
    prepare_metadata_for_build_wheel,
)

__all__ = [
    "build_editable",
    "build_sdist",
    "build_wheel",
    "get_requires_for_build_editable",
    "get_requires_for_build_sdist",
    "get_requires_for_build_wheel",
    "prepare_metadata_for_build_editable",
    "prepare_metadata_for_build_wheel",
]

Settings = Mapping[str, Any] | None


def build_wheel(wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None) -> str:
    name = maturin.build_wheel(wheel_directory, config_settings, metadata_directory)
    return _add_command(Path(wheel_directory, name), config_settings)


def build_editable(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    name = maturin.build_editable(wheel_directory, config_settings, metadata_directory)
    return _add_command(Path(wheel_directory, name), config_settings)


def _build_command(settings: Settings) -> Path:
    """Builds it for the profile and the target that maturin was given."""
    options = {"--profile": "release"}
    given = [word for argument in maturin.get_maturin_pep517_args(settings) for word in argument.split("=", 1)]
    options |= {flag: value for flag, value in itertools.pairwise(given) if flag in ("--profile", "--target")}
    if shutil.which("cargo") is None:
        raise RuntimeError("hivemem is built with cargo, which is not on PATH; install Rust first")
    # With the extension among the packages, the dependencies have the features that they were just built with.
    command = ["cargo", "build", "--locked", "--package=hivemem", "--package=hivemem-python", "--bin=hivemem"]
    command += ["--message-format=json-render-diagnostics", *(f"{flag}={value}" for flag, value in options.items())]
    messages = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()
    return Path(next(filter(None, (json.loads(message).get("executable") for message in messages))))


def _add_command(wheel: Path, settings: Settings) -> str:
    program, without = _build_command(settings).read_bytes(), wheel.rename(wheel.with_suffix(".part"))
    digest = base64.urlsafe_b64encode(hashlib.sha256(program).digest()).rstrip(b"=").decode()
    with zipfile.ZipFile(without) as old, zipfile.ZipFile(wheel, "w") as new:
        record = next(entry for entry in old.infolist() if entry.filename.endswith(".dist-info/RECORD"))
        script = zipfile.ZipInfo(record.filename.replace(".dist-info/RECORD", ".data/scripts/hivemem"))
        script.external_attr, script.date_time = 0o100755 << 16, record.date_time
        new.writestr(script, program, zipfile.ZIP_DEFLATED)
        for entry in old.infolist():
            line = f"{script.filename},sha256={digest},{len(program)}\n" if entry is record else ""
            new.writestr(entry, line.encode() + old.read(entry))
    without.unlink()
    return wheel.name
