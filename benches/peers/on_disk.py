"""Time a loader whose features stay on disk, and print one JSON object.

With --cached, this process moves to a new cgroup below its own, whose memory holds only that share of the features.
That takes root and cgroups of version 1, or a version 2 cgroup that hands its memory controller down.
"""

import argparse
import contextlib
import itertools
import json
import os
import resource
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import hivemem

WARM_UP, SECONDS = 10, 6
# What the loader needs beside the graph.
BUFFERS = 64 << 20
UNMEASURED = 3


@contextlib.contextmanager
def capped(limit: int) -> Iterator[None]:
    """Cap what this process takes from here on, the page cache included."""
    groups = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
    controller, file = ("memory", "memory.limit_in_bytes") if "memory" in groups else ("", "memory.max")
    parent = Path("/sys/fs/cgroup", controller, groups[controller].lstrip("/"))
    own = parent / f"hivemem-bench-{os.getpid()}"
    with contextlib.ExitStack() as undo:
        try:
            own.mkdir()
            undo.callback(own.rmdir)
            (own / file).write_text(str(limit))
            (own / "cgroup.procs").write_text("0")
            undo.callback((parent / "cgroup.procs").write_text, "0")
        except OSError as error:
            print(f"memory cannot be capped: {error}", file=sys.stderr)
            sys.exit(UNMEASURED)
        yield


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--cached", type=float, help="the share of the features that fits in memory")
    args = parser.parse_args()
    [features] = args.dataset.glob("x.*.safetensors")
    data = hivemem.Dataset.open(args.dataset, on_disk=["x"])
    with features.open("rb") as file:
        if args.cached:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        while not args.cached and file.read(1 << 20):
            pass

    with capped(BUFFERS + int(args.cached * features.stat().st_size)) if args.cached else contextlib.nullcontext():
        batches = iter(hivemem.NeighborLoader(data, [15, 10], seeds="seeds", batch_size=128))
        for _ in itertools.islice(batches, WARM_UP):
            pass
        start, blocks, count = time.perf_counter(), resource.getrusage(resource.RUSAGE_SELF).ru_inblock, 0
        while time.perf_counter() < start + SECONDS and next(batches, None) is not None:
            count += 1
        seconds, read = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_inblock - blocks
        batches.close()
    print(json.dumps({"batches_per_s": count / seconds, "disk_mb_per_s": 512 * read / seconds / 1e6}))


if __name__ == "__main__":
    main()
