"""Run a loader's command with a file out of the page cache and its memory capped, and print its figures as JSON.

The cap covers the page cache. It takes root and cgroups of version 1, or a version 2 cgroup that hands its memory
controller down. A peer's script loads its graph first, and then calls `begin`.
"""

import argparse
import ctypes
import json
import mmap
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

UNMEASURED = 3
VARIABLE = "CAPPED_BY"


def begin() -> None:
    """Cap what this process takes from here on, if it runs under this script."""
    if VARIABLE in os.environ:
        # What loading has freed would otherwise serve its batches, and not count.
        ctypes.CDLL(None).malloc_trim(0)
        Path(os.environ[VARIABLE], "cgroup.procs").write_text("0")


def mapped(path: Path, advice: str) -> Any:
    """The array of an .npy file, for which the kernel reads ahead unless the `advice` is "random"."""
    array = np.load(path, mmap_mode="c")
    array._mmap.madvise(mmap.MADV_RANDOM if advice == "random" else mmap.MADV_NORMAL)
    return array


def new_cgroup(limit: int) -> Path:
    groups = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
    controller, file = ("memory", "memory.limit_in_bytes") if "memory" in groups else ("", "memory.max")
    own = Path("/sys/fs/cgroup", controller, groups[controller].lstrip("/"), f"hivemem-bench-{os.getpid()}")
    try:
        own.mkdir()
        (own / file).write_text(str(limit))
    except OSError as error:
        print(f"memory cannot be capped: {error}", file=sys.stderr)
        sys.exit(UNMEASURED)
    return own


def bandwidth(path: Path) -> float:
    """The MB/s of one pass over a file, past the page cache."""
    descriptor, piece, start = os.open(path, os.O_RDONLY | os.O_DIRECT), mmap.mmap(-1, 1 << 20), time.perf_counter()
    while os.readv(descriptor, [piece]) == len(piece):
        pass
    os.close(descriptor)
    return path.stat().st_size / (time.perf_counter() - start) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("features", type=Path)
    parser.add_argument("limit", type=int, help="in bytes")
    parser.add_argument(
        "--graph", type=int, help="cap the command from its start, with so many more bytes for its graph"
    )
    parser.add_argument("command", nargs="+")
    args = parser.parse_args()
    with args.features.open("rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    cgroup = new_cgroup(args.limit + (args.graph or 0))
    os.environ[VARIABLE] = str(cgroup)
    try:
        printed = subprocess.check_output(args.command, preexec_fn=begin if args.graph else None)
    finally:
        cgroup.rmdir()
    figures = json.loads(printed.splitlines()[-1])
    if on_disk := figures.get("on_disk"):
        figures |= on_disk | {"mb_per_s": on_disk["bytes_read"] / figures["seconds"] / 1e6}
        figures["disk_mb_per_s"] = bandwidth(args.features)
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
