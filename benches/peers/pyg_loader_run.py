"""Time one `NeighborLoader` over a `Data` of the reference workload, and print one JSON object."""

import argparse
import json
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch_geometric
from torch_geometric.data import Data
from torch_geometric.nn import GraphSAGE

WARM_UP, TIMED, CLASSES = 6, 30, 47


def sorted_graph(workload: Path) -> Any:
    """The edges are in the order of their destinations, which is PyG's best case."""
    degree = np.diff(np.load(workload / "csc" / "indptr.npy"))
    edges = np.empty((2, degree.sum()), np.int64)
    edges[0] = np.load(workload / "csc" / "indices.npy", mmap_mode="r")
    edges[1] = np.repeat(np.arange(len(degree), dtype=np.int32), degree)
    return Data(torch.from_numpy(np.load(workload / "arrays" / "x.npy")), torch.from_numpy(edges))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", type=Path)
    parser.add_argument("side", choices=["hivemem", "pyg"])
    parser.add_argument("--workers", type=int, default=0, help="of PyG; hivemem has its default")
    parser.add_argument("--gather-in-workers", action="store_true")
    parser.add_argument("--train", action="store_true")
    args = parser.parse_args()
    data, seeds = sorted_graph(args.workload), torch.from_numpy(np.load(args.workload / "arrays" / "seeds.npy"))
    options = {"input_nodes": seeds, "batch_size": 1024, "shuffle": True, "is_sorted": True}
    if args.side == "hivemem":
        from hivemem.pyg import NeighborLoader

        loader = NeighborLoader(data, [15, 10, 5], **options)
    else:
        assert torch_geometric.typing.WITH_PYG_LIB
        if args.workers and not args.train:
            torch.set_num_threads(1)
        options |= {"num_workers": args.workers, "filter_per_worker": args.gather_in_workers}
        loader = torch_geometric.loader.NeighborLoader(data, [15, 10, 5], **options)
    model = GraphSAGE(data.num_features, 64, 3, CLASSES)
    optimizer = torch.optim.Adam(model.parameters())

    # Whole epochs are timed from cold, but for PyG's loading alone, which is spared its start.
    is_whole = args.train or args.side == "hivemem"
    times, sizes = [time.perf_counter()], []
    for batch in loader:
        if args.train:
            optimizer.zero_grad()
            hops = {f"num_sampled_{kind}_per_hop": batch[f"num_sampled_{kind}"] for kind in ("nodes", "edges")}
            scores = model(batch.x, batch.edge_index, **hops)[: batch.batch_size]
            torch.nn.functional.cross_entropy(scores, batch.n_id[: batch.batch_size] % CLASSES).backward()
            optimizer.step()
        times.append(time.perf_counter())
        sizes.append((len(batch.x), batch.edge_index.size(1)))
        if not is_whole and len(sizes) == WARM_UP + TIMED:
            break
    times = times if is_whole else times[WARM_UP:]
    (nodes, edges), seconds = np.mean(sizes, axis=0), times[-1] - times[0]
    print(json.dumps({"batches_per_s": (len(times) - 1) / seconds, "seconds": seconds, "nodes": nodes, "edges": edges}))


if __name__ == "__main__":
    main()
