"""Time building the CSC of a workload's edge list, which is in memory, and print one JSON object."""

import argparse
import json
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np


def with_hivemem() -> Callable[[Any, int], object]:
    import hivemem

    return lambda edges, nodes: hivemem.Dataset(edges, nodes)


def with_dgl() -> Callable[[Any, int], object]:
    os.environ["DGLBACKEND"] = "pytorch"
    import dgl
    import torch

    def build(edges: Any, nodes: int) -> object:
        graph = dgl.graph(tuple(torch.from_numpy(edges)), num_nodes=nodes).formats("csc")
        graph.create_formats_()
        return graph

    return build


def status(field: str) -> int:
    """A size from this process's status, in bytes."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(1024 * int(line.split()[1]) for line in lines if line.startswith(f"{field}:"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", choices=["hivemem", "dgl"])
    parser.add_argument("workload", type=Path)
    args = parser.parse_args()
    build = with_hivemem() if args.library == "hivemem" else with_dgl()
    edges = np.load(args.workload / "arrays" / "edge_index.npy")
    nodes = len(np.load(args.workload / "csc" / "indptr.npy", mmap_mode="r")) - 1

    before, start = status("VmRSS"), time.perf_counter()
    graph = build(edges, nodes)
    seconds = time.perf_counter() - start
    del graph
    # Offsets, sources and edge IDs, in 32 bits.
    least = 4 * (nodes + 1 + edges.size)
    print(json.dumps({"seconds": seconds, "peak_to_result": (status("VmHWM") - before) / least}))


if __name__ == "__main__":
    main()
