"""Compare `hivemem partition` with KaMinPar on the reference workload. Run it with a Python that has kaminpar."""

import argparse
import shutil
import sys
import tempfile
from itertools import pairwise
from pathlib import Path

import numpy as np
from alternate import TUNED, Command, medians
from imported import imported
from partition_metis import gpmetis_cut


def write_metis(csc: Path, path: Path) -> None:
    indptr, indices = np.load(csc / "indptr.npy"), np.load(csc / "indices.npy") + 1
    draft = path.with_suffix(".draft")
    with draft.open("w") as file:
        print(len(indptr) - 1, len(indices) // 2, file=file)
        file.writelines(" ".join(map(str, indices[start:end].tolist())) + "\n" for start, end in pairwise(indptr))
    draft.rename(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", type=Path, help="the folder that workload.py wrote")
    parser.add_argument("--hivemem", default="target/release/hivemem")
    parser.add_argument("--parts", type=int, default=4)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--gpmetis", action="store_true", help="also run gpmetis once, which needs 8 GiB")
    args = parser.parse_args()
    dataset = imported(args.hivemem, args.workload / "arrays", args.workload / "dataset")
    graph = args.workload / "graph.metis"
    if not graph.exists():
        write_metis(args.workload / "csc", graph)

    here = Path(__file__).parent
    peak: Command = [sys.executable, here / "peak.py"]
    peer: Command = [sys.executable, here / "partition_kaminpar.py", graph, str(args.parts)]
    with tempfile.TemporaryDirectory(dir=args.workload) as folder:
        # The other benchmarks want the dataset with no parts.
        copy = shutil.copytree(dataset, Path(folder) / "dataset")
        commands: dict[str, Command] = {
            "hivemem": [*peak, args.hivemem, "partition", copy, f"--parts={args.parts}", "--json"],
            "KaMinPar": [*peak, *TUNED, *peer],
        }
        for name, run in medians(commands, args.rounds).items():
            print(f"{name}: {run['seconds']:.1f} s, {run['peak_bytes'] / 2**30:.2f} GiB, cut {run['cut']:.0f}")
    if args.gpmetis:
        print(f"gpmetis: cut {gpmetis_cut(graph, args.parts, 1)}")


if __name__ == "__main__":
    main()
