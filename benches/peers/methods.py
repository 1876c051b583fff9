"""Time one of PyG's other samplers, or hivemem's, on the reference workload.

Building a peer takes far longer than timing it. So it prints a line once it is built, and then times it for each line of
input, which may have a number of workers. Each answer is a JSON object.
"""

import argparse
import json
import os
import sys
import time
from pathlib import Path
from typing import Any

import hivemem
import hivemem.pyg
import numpy as np
import torch
import torch_geometric
from alternate import cores
from pyg_loader import sorted_graph
from torch_geometric.data import HeteroData

WARM_UP, SECONDS, STEPS = 1.0, 2.0, 1_000_000
# As in PyG's example for ogbn-products, of 15,000 parts.
NODES_IN_A_PART = 163


def owners(workload: Path) -> Any:
    """Both sides load the same parts."""
    if not (path := workload / "cluster-owners.npy").exists():
        graph = hivemem.Dataset(np.load(workload / "arrays" / "edge_index.npy", mmap_mode="r"))
        graph.partition(graph.num_nodes // NODES_IN_A_PART)
        np.save(staged := path.with_name(f"{os.getpid()}.npy"), graph["_owners"].numpy())
        staged.rename(path)
    return np.load(path)


def two_types(data: Any) -> Any:
    """The even nodes are papers and the odd ones authors."""
    typed, names, (sources, destinations) = HeteroData(), ("paper", "author"), data.edge_index
    kinds = (sources % 2 * 2 + destinations % 2).to(torch.int8)
    for one, name in enumerate(names):
        typed[name].x = data.x[one::2].contiguous()
        for other, other_name in enumerate(names):
            typed[name, "to", other_name].edge_index = data.edge_index[:, kinds == 2 * one + other] // 2
    return typed


def build(method: str, side: str, workload: Path) -> Any:
    """The settings are about those of PyG's examples."""
    library: Any = hivemem.pyg if side == "hivemem" else torch_geometric.loader
    models: Any = hivemem.pyg if side == "hivemem" else torch_geometric.nn
    data, seeds = sorted_graph(workload), torch.from_numpy(np.load(workload / "arrays" / "seeds.npy"))
    if method in ("hgt", "metapath2vec"):
        typed = two_types(data)
    else:
        # The graph is symmetric, so this sorts its edges by their sources, which these samplers are quickest to take.
        data.edge_index = data.edge_index.flip(0)
    match method.split("-"):
        case ["cluster"]:
            parts = owners(workload)
            given = {"_metis": lambda *_: torch.from_numpy(parts).long(), "_owners": lambda _: [parts]}
            clusters = type("Given", (library.ClusterData,), given)(data, int(parts.max()) + 1, log=False)
            return library.ClusterLoader(clusters, batch_size=32, shuffle=True)
        case ["saint", "nodes"]:
            return library.GraphSAINTNodeSampler(data, 20_000, STEPS)
        case ["saint", "edges"]:
            # PyG takes a float for each edge of the graph and each draw.
            return library.GraphSAINTEdgeSampler(data, 50, STEPS)
        case ["saint", "walks"]:
            return library.GraphSAINTRandomWalkSampler(data, 6000, 2, STEPS)
        case ["shadow"]:
            return library.ShaDowKHopSampler(data, 2, 5, seeds, batch_size=1024, shuffle=True)
        case ["hgt"]:
            papers = "paper", seeds // 2
            return library.HGTLoader(typed, [1024] * 4, papers, True, batch_size=1024, shuffle=True)
        case ["node2vec", p, q]:
            model = models.Node2Vec(data.edge_index, 1, 20, 10, 10, float(p), float(q), num_nodes=data.num_nodes)
        case _:
            metapath = [("author", "to", "paper"), ("paper", "to", "author")]
            edges = {of: typed[of].edge_index for of in metapath}
            model = models.MetaPath2Vec(edges, 1, metapath, 50, 7, 5, 5, typed.num_nodes_dict)
    return model.loader(batch_size=128, shuffle=True)


def rate(loader: Any) -> float:
    """Two workers hand their batches over in pairs, so an even number is timed."""
    batches, times = (batch for _ in range(STEPS) for batch in loader), []
    for seconds in WARM_UP, SECONDS:
        times = [time.perf_counter()]
        while times[-1] < times[0] + seconds or len(times) % 2 == 0:
            next(batches)
            times.append(time.perf_counter())
    return (len(times) - 1) / (times[-1] - times[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("side", choices=["hivemem", "pyg"])
    parser.add_argument("workload", type=Path)
    parser.add_argument("method")
    args = parser.parse_args()
    loader = build(args.method, args.side, args.workload)
    print("{}", flush=True)
    for line in sys.stdin:
        if line.strip():
            workers = int(line)
            vars(loader).update(num_workers=workers, prefetch_factor=2 if workers else None)
            torch.set_num_threads(1 if workers else cores())
        print(json.dumps({"batches_per_s": rate(loader)}), flush=True)


if __name__ == "__main__":
    main()
