"""Compare the cuts of `hivemem partition` and gpmetis on a folder of METIS graph files."""

import argparse
import re
import statistics
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from alternate import figures

PARTS = (2, 4, 8, 16)
SEEDS = range(1, 6)


def gpmetis_cut(graph: Path, parts: int, seed: int) -> int:
    """The cut at 3% imbalance, with an edge and its reverse counted as two."""
    command: list[str | Path] = ["gpmetis", "-nooutput", "-ufactor=30", f"-seed={seed}", graph, str(parts)]
    report = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, timeout=900).stdout
    return 2 * int(re.findall(r"Edgecut: (\d+)", report)[0])


def write_arrays(graph: Path, folder: Path) -> None:
    """An edge of weight w becomes w edges, so that both programs lessen the same sum."""
    header, *lines = (line.split() for line in graph.read_text().splitlines() if not line.startswith("%"))
    weighted = len(header) > 2 and int(header[2]) == 1
    edges = []
    for node, words in enumerate(lines):
        for other, weight in zip(words[::2], words[1::2], strict=True) if weighted else ((w, "1") for w in words):
            edges += [(int(other) - 1, node)] * int(weight)
    np.save(folder / "edge_index.npy", np.array(edges).T)
    np.save(folder / "x.npy", np.zeros(int(header[0]), np.uint8))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graphs", type=Path)
    parser.add_argument("--hivemem", default="target/release/hivemem")
    args = parser.parse_args()
    ratios: dict[str, list[float]] = {"auto": [], "clustered": []}
    for graph in sorted(args.graphs.glob("*.graph")):
        with tempfile.TemporaryDirectory() as name:
            write_arrays(graph, Path(name))
            dataset = Path(name) / "dataset"
            subprocess.run([args.hivemem, "import", name, "--out", dataset], stdout=subprocess.DEVNULL, check=True)
            for parts in PARTS:
                theirs = statistics.mean(gpmetis_cut(graph, parts, seed) for seed in SEEDS)
                for method, found in ratios.items():
                    ours = [args.hivemem, "partition", dataset, f"--parts={parts}", f"--method={method}", "--json"]
                    found.append(statistics.mean(figures([*ours, f"--seed={s}"])["cut"] for s in SEEDS) / theirs)
                cells = ", ".join(f"{method} {found[-1]:.3f}" for method, found in ratios.items())
                print(f"{graph.stem}, {parts} parts: gpmetis cuts {theirs:.0f}; times that: {cells}")
    for method, found in ratios.items():
        print(f"{method}: {statistics.mean(found):.3f} times gpmetis's cut on average, and {max(found):.3f} at worst")


if __name__ == "__main__":
    main()
