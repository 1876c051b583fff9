"""Time pulls and the loader through libhivemem.so against the Rust API, on one hosted dataset.

Both programs stay on one core and take turns at the same small pieces of work. Each figure is the median of the
ratios of those pairs, over several starts of both, since a process's luck with its pages lasts as long as it does.
"""

import argparse
import os
import statistics
import subprocess
import tempfile
from pathlib import Path

from imported import imported

ROOT = Path(__file__).resolve().parents[2]
# The work, the rows of a pull, and how many pulls or batches make a piece.
PIECES = {
    "Pull of 1 row": ("pull", 1, 50_000),
    "Pull of 32 rows": ("pull", 32, 4_000),
    "Pull of 1,024 rows": ("pull", 1024, 128),
    "Pull of 100,000 rows": ("pull", 100_000, 2),
    "Loader": ("load", 0, 2),
}


def seconds(program: subprocess.Popen[str], piece: tuple[str, int, int], seed: int) -> tuple[float, str]:
    """How long a program takes over a piece, and its checksum."""
    assert program.stdin and program.stdout
    print(*piece, seed, file=program.stdin, flush=True)
    time, checksum = program.stdout.readline().split()
    return float(time), checksum


def compare(commands: list[list[str | Path]], pairs: int, times: dict[str, list[tuple[float, float]]]) -> None:
    """Start both programs, and add pairs of their times."""
    rust, c = (subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) for words in commands)
    with rust, c:
        for name, piece in PIECES.items():
            # The first two warm up.
            for seed in range(pairs + 2):
                timed = {program: seconds(program, piece, seed) for program in ([rust, c] if seed % 2 else [c, rust])}
                assert timed[rust][1] == timed[c][1], f"{name}: the results differ"
                if seed >= 2:
                    times[name].append((timed[rust][0], timed[c][0]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", type=Path, help="the folder that workload.py wrote")
    parser.add_argument("--built", type=Path, help="a folder that has the release builds already")
    parser.add_argument("--starts", type=int, default=8)
    parser.add_argument("--pairs", type=int, default=12)
    options = parser.parse_args()
    built = (options.built or ROOT / "target/release").resolve()
    if not options.built:
        subprocess.run(["make", "c"], cwd=ROOT, check=True)
        subprocess.run(
            ["cargo", "build", "--locked", "--release", "-p", "hivemem-ffi", "--example", "c_peer"],
            cwd=ROOT,
            check=True,
        )

    dataset = imported(built / "hivemem", options.workload / "arrays", options.workload / "dataset")
    times: dict[str, list[tuple[float, float]]] = {name: [] for name in PIECES}
    with tempfile.TemporaryDirectory() as folder:
        program, name = Path(folder, "c_abi"), f"c-abi-{os.getpid()}"
        flags = ["-O2", f"-I{ROOT / 'include'}", f"-L{built}", f"-Wl,-rpath,{built}", "-lhivemem"]
        subprocess.run(["cc", Path(__file__).with_suffix(".c"), *flags, "-o", program], check=True)
        command = [built / "hivemem", "host", dataset, "--name", name]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as host:
            try:
                assert host.stdout and host.stdout.readline(), "the host did not start"
                os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
                for _ in range(options.starts):
                    compare([[built / "examples/c_peer", "timing", name], [program, name]], options.pairs, times)
            finally:
                host.terminate()

    print("| Work | Rust, µs | C, µs | C's time over Rust's |\n|---|---|---|---|")
    for work, pairs in times.items():
        rust, c = (statistics.median(side) / PIECES[work][2] * 1e6 for side in zip(*pairs, strict=True))
        print(f"| {work} | {rust:.5g} | {c:.5g} | {statistics.median(c / rust for rust, c in pairs):.3f} |")


if __name__ == "__main__":
    main()
