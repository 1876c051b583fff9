"""Compare `hivemem sample` with tuned DGL on the reference workload. Run it with a Python that has DGL."""

import argparse
import subprocess
import sys
from pathlib import Path

from alternate import TUNED, Command, cores, figures, medians


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", type=Path, help="the folder that workload.py wrote")
    parser.add_argument("--hivemem", default="target/release/hivemem")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    dataset = args.workload / "dataset"
    if not dataset.exists():
        subprocess.run([args.hivemem, "import", args.workload / "arrays", "--out", dataset], check=True)

    ours = [args.hivemem, "sample", dataset, "--seeds=seeds", "--fanout=15,10,5", "--batch-size=1024", "--json"]
    dgl = [*TUNED, sys.executable, Path(__file__).with_name("loader_dgl.py"), args.workload]
    for work, flags in [("with features", []), ("sampling only", ["--no-features"])]:
        commands: dict[str, Command] = {
            "DGL, threads": [*dgl, f"--threads={cores()}", "--workers=0", *flags],
            "hivemem, 1 rank": [*ours, "--ranks=1", *flags],
            "DGL, worker processes": [*dgl, "--threads=1", f"--workers={cores()}", *flags],
            f"hivemem, {cores()} ranks": [*ours, f"--ranks={cores()}", *flags],
        }
        rates = {name: run["batches_per_s"] for name, run in medians(commands, args.rounds).items()}
        best = max(rate for name, rate in rates.items() if name.startswith("DGL"))
        for name, rate in rates.items():
            print(f"{work}: {name}: {rate:.1f} batches/s, {rate / best:.1f} times DGL's best")

    run = figures([*ours, "--ranks=4"])
    pss, data, buffers = (run[f"{part}_bytes"] / 2**30 for part in ("pss", "dataset", "batch_buffer"))
    print(
        f"4 ranks: PSS {pss:.2f} GiB, buffers {buffers:.2f} GiB, the rest {(pss - buffers) / data:.3f} times the dataset"
    )


if __name__ == "__main__":
    main()
