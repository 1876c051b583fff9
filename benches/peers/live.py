"""Time how soon another process sees a write, and how long a test of four ranks takes, beside the peers.

Run it with a Python that has hivemem and torch. It needs a C compiler, and MPICH's `mpicc` and `mpiexec` on the PATH.
"""

import argparse
import json
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from multiprocessing.shared_memory import SharedMemory
from pathlib import Path
from typing import Any

from alternate import Command, medians

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
ROUND_TRIPS, RANKS = 50_000, 4

Cells = tuple[Callable[[int], int], Callable[[int, int], None]]
"""How to read and write one of some integers."""


def in_view(view: Any) -> Cells:
    return view.__getitem__, view.__setitem__


def attach(side: str, name: str) -> tuple[Cells, object]:
    """The cells, and what keeps them."""
    if side == "shared_memory":
        segment: Any = SharedMemory(name)
        return in_view(segment.buf.cast("q")), segment
    if side == "mapped":
        sys.path.append(str(ROOT / "python/examples"))
        from plain_client import attach as attach_plainly

        return in_view(attach_plainly(name)[0]), None
    import hivemem

    tensor = hivemem.Tensor.attach(name)
    return (lambda at: int(tensor.pull(at)), tensor.push), tensor


def bounce(side: str, name: str, index: int, results: Any) -> None:
    """Two processes answer each other's writes, in cells that are a cache line apart."""
    os.sched_setaffinity(0, [sorted(os.sched_getaffinity(0))[index]])
    (read, write), _kept = attach(side, name)
    own, other, start = 16 * index, 16 - 16 * index, 0.0
    for count in range(1, ROUND_TRIPS + 2):
        if index == 0:
            write(own, count)
        while read(other) != count:
            pass
        if index == 1:
            write(own, count)
        start = start or time.perf_counter()
    results.put((time.perf_counter() - start) / ROUND_TRIPS / 2 * 1e6)
    results.close()
    results.join_thread()
    os._exit(0)


def write_to_sight(side: str) -> float:
    import hivemem

    context = multiprocessing.get_context("spawn")
    owner: Any = SharedMemory(create=True, size=256) if side == "shared_memory" else None
    owner = owner or hivemem.Host.share(hivemem.Tensor.zeros(32, "int64"), access="writable")
    results = context.Queue()
    for index in range(2):
        context.Process(target=bounce, args=(side, owner.name, index, results)).start()
    microseconds: float = max(results.get(timeout=120) for _ in range(2))
    if side == "shared_memory":
        owner.unlink()
    return microseconds


def meet(rank: Any) -> None:
    rank.barrier()


def do_nothing(index: int) -> None:
    pass


def start_to_end(side: str) -> float:
    """The median milliseconds of five tests in one process."""
    if side.startswith("torch"):
        import torch.multiprocessing

        start: Any = torch.multiprocessing.start_processes
    else:
        import hivemem
    method: Any = side.split("-")[1]
    times = []
    for _ in range(5):
        before = time.perf_counter()
        if side.startswith("torch"):
            start(do_nothing, nprocs=RANKS, start_method=method)
        else:
            hivemem.testing.run(meet, RANKS, start_method=method)
        times.append(1000 * (time.perf_counter() - before))
    return statistics.median(times)


def whole_command(command: list[str]) -> float:
    before = time.perf_counter()
    subprocess.run(command, check=True, timeout=120)
    return 1000 * (time.perf_counter() - before)


def compare(library: Path, rounds: int) -> None:
    def own(*arguments: str | Path) -> Command:
        return [sys.executable, __file__, library, "--one", *arguments]

    with tempfile.TemporaryDirectory() as folder:
        ours, theirs = Path(folder, "ours"), Path(folder, "theirs")
        linking = [f"-I{ROOT}/include", f"-L{library}", f"-Wl,-rpath,{library.resolve()}", "-lhivemem"]
        subprocess.run(["cc", "-O2", HERE / "live.c", *linking, "-o", ours], check=True)
        subprocess.run(["mpicc", "-O2", HERE / "live_mpi.c", "-o", theirs], check=True)
        mpiexec = ["mpiexec", "-hosts", "127.0.0.1", "-launcher", "fork", "-n", str(RANKS)]
        commands = {f"µs, {side}": own("write", side) for side in ("shared_memory", "mapped", "pulled")}
        commands["µs, pulled in C"] = [ours, "write"]
        sides = "hivemem-fork", "hivemem-spawn", "torch-fork", "torch-spawn"
        commands |= {f"ms, {side}": own("test", side) for side in sides}
        commands |= {"ms, C": own("command", ours), "ms, mpiexec": own("command", *mpiexec, theirs)}
        for name, run in medians(commands, rounds).items():
            print(f"{run['value']:.3g} {name}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path, help="the folder of libhivemem.so")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--one", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if not args.one:
        return compare(args.library, args.rounds)
    work, *rest = args.one
    value = whole_command(rest) if work == "command" else {"write": write_to_sight, "test": start_to_end}[work](rest[0])
    print(json.dumps({"value": value}))


if __name__ == "__main__":
    main()
