"""Compare heterogeneous, weighted, temporal and link loading with tuned PyG. Run it with a Python that has pyg-lib."""

import argparse
import subprocess
import sys
from pathlib import Path
from statistics import median

from alternate import TUNED, Command, cores, figures, medians
from imported import imported

# The graph of each mode, and the options that make `hivemem sample` do what modes_pyg.py does.
MODES = {
    "heterogeneous": ("typed", "--seeds=seeds --fanout=5,3,2"),
    "weighted": ("rich", "--seeds=seeds --weights=edge_weight"),
    "temporal": ("rich", "--seeds=seeds --time=edge_time --seed-times=seed_times"),
    "link": ("rich", "--seeds=links --links --negatives=1 --batch-size=256 --exclude=nothing"),
}
SETTINGS = {
    "threads": f"--threads={cores()} --workers=0",
    "sampling-in-workers": f"--threads=1 --workers={cores()}",
    "all-in-workers": f"--threads=1 --workers={cores()} --gather-in-workers",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", type=Path, help="the folder that workload.py wrote")
    parser.add_argument("--hivemem", default="target/release/hivemem")
    parser.add_argument("--modes", nargs="+", choices=MODES, default=list(MODES))
    parser.add_argument("--settings", nargs="+", choices=SETTINGS, default=list(SETTINGS), help="PyG's, to try")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    here = Path(__file__).parent
    if not (args.workload / "typed").exists():
        subprocess.run([sys.executable, here / "modes_workload.py", args.workload], check=True)

    for mode in args.modes:
        graph, flags = MODES[mode]
        dataset = imported(args.hivemem, args.workload / graph, args.workload / f"{graph}-dataset")
        pyg: Command = [*TUNED, sys.executable, here / "modes_pyg.py", args.workload, mode]
        settings: dict[str, Command] = {f"PyG, {name}": [*pyg, *SETTINGS[name].split()] for name in args.settings}
        # The first round tries every setting, and the others keep to the best.
        tried = medians(settings, 1)
        best = max(tried, key=lambda name: tried[name]["batches_per_s"])
        ours = [args.hivemem, "sample", dataset, *flags.split(), "--json"]
        runs = {best: [tried[best]], "hivemem": [figures(ours)]}
        for _ in range(args.rounds - 1):
            runs[best].append(figures(settings[best]))
            runs["hivemem"].append(figures(ours))
        rates = {name: [run["batches_per_s"] for run in seen] for name, seen in runs.items()}
        for name, (first, *_) in runs.items():
            rate, each = median(rates[name]), ", ".join(f"{rate:.2f}" for rate in rates[name])
            size = f"{first['nodes_per_batch']:.0f} nodes and {first['edges_per_batch']:.0f} edges"
            print(f"{mode}: {name}: {rate:.2f} batches/s ({each}), {rate / median(rates[best]):.1f} times; {size}")


if __name__ == "__main__":
    main()
