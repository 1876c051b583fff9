"""Compare `hivemem import` of a workload's edges as CSV with pandas and PyG.

Run it with a Python that has pandas, pyarrow and PyG. Without --peers it times hivemem alone.
"""

import argparse
import json
import os
import resource
import shutil
import subprocess
import sys
import time
from pathlib import Path

from alternate import TUNED, Command, medians

MEASURE = "--measure"


def measure(command: list[str]) -> None:
    """Run a command, and add its peak memory, and its whole time unless it times itself, to its figures."""
    if "--out" in command:
        shutil.rmtree(command[command.index("--out") + 1], ignore_errors=True)
        os.sync()
    # Whichever ran first would otherwise read the disk for the others.
    subprocess.run(["cat", *(word for word in command if word.endswith(".csv"))], stdout=subprocess.DEVNULL, check=True)
    start = time.perf_counter()
    output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20
    print(json.dumps({"seconds": seconds, "peak_gib": peak} | json.loads(output.splitlines()[-1])))


def write_csv(workload: Path, path: Path) -> None:
    # Imported here, since a measured child starts with the memory of the process that forks it.
    import numpy as np
    import pyarrow as pa
    from pyarrow import csv

    sources, destinations = np.load(workload / "arrays" / "edge_index.npy", mmap_mode="r")
    draft = path.with_suffix(".partial")
    csv.write_csv(pa.table({"source": sources, "target": destinations}), draft)
    draft.rename(path)


def main() -> None:
    if sys.argv[1:2] == [MEASURE]:
        return measure(sys.argv[2:])
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", type=Path, nargs="+", help="folders that workload.py wrote")
    parser.add_argument("--hivemem", default="target/release/hivemem")
    parser.add_argument("--peers", action="store_true")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()

    measured: Command = [sys.executable, __file__, MEASURE]
    for workload in args.workloads:
        edges = workload / "edges.csv"
        if not edges.exists():
            write_csv(workload, edges)
        peer: Command = [sys.executable, Path(__file__).with_name("import_pyg.py"), edges]
        commands = {"hivemem": [*measured, args.hivemem, "import", edges, "--out", workload / "from-csv", "--json"]}
        if args.peers:
            commands["pandas and PyG"] = [*measured, *peer]
            commands["pandas and PyG, tuned"] = [*measured, *TUNED, *peer]
            commands["pandas with pyarrow and PyG, tuned"] = [*measured, *TUNED, *peer, "--engine=pyarrow"]
        runs = medians(commands, args.rounds)
        ours = runs["hivemem"]
        for name, run in runs.items():
            print(
                f"{workload}: {name}: {run['seconds']:.2f} s, {1e9 * run['seconds'] / run['edges']:.1f} ns an edge, "
                f"{run['seconds'] / ours['seconds']:.2f} times hivemem's; "
                f"{run['peak_gib']:.2f} GiB, of which hivemem takes {ours['peak_gib'] / run['peak_gib']:.2f}"
            )


if __name__ == "__main__":
    main()
