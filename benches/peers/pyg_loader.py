"""Time the `NeighborLoader` of PyG or of `hivemem.pyg` on the reference workload, and print one JSON object."""

import argparse
import json
import time
from pathlib import Path
from typing import Any

import capped
import numpy as np
import torch
import torch_geometric
from torch_geometric.data import Data

WARM_UP, SECONDS = 6, 4


def sorted_graph(workload: Path, features: bool = True) -> Any:
    """The edges are in the order of their destinations, which is PyG's best case."""
    degree = np.diff(np.load(workload / "csc" / "indptr.npy"))
    edges = np.empty((2, degree.sum()), np.int64)
    edges[0] = np.load(workload / "csc" / "indices.npy", mmap_mode="r")
    edges[1] = np.repeat(np.arange(len(degree), dtype=np.int32), degree)
    x = torch.from_numpy(np.load(workload / "arrays" / "x.npy")) if features else None
    return Data(x, torch.from_numpy(edges), num_nodes=len(degree))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", type=Path)
    parser.add_argument("side", choices=["hivemem", "pyg"])
    parser.add_argument("--batch-size", type=int, default=1024)
    parser.add_argument("--fanout", default="15,10,5")
    parser.add_argument("--no-features", action="store_true")
    parser.add_argument("--threads", type=int, help="of torch")
    parser.add_argument("--workers", type=int, help="by default PyG has none, and hivemem one for each core")
    parser.add_argument("--gather-in-workers", action="store_true", help="for PyG")
    parser.add_argument(
        "--batches", type=int, help="time only so many, after a warm-up, and not a whole epoch from cold"
    )
    parser.add_argument("--mapped", choices=["normal", "random"], help="map the features, and time a few seconds")
    args = parser.parse_args()
    if args.threads:
        torch.set_num_threads(args.threads)
    data, fanout = (
        sorted_graph(args.workload, not args.no_features and not args.mapped),
        [int(most) for most in args.fanout.split(",")],
    )
    if args.mapped:
        data.x = torch.from_numpy(capped.mapped(args.workload / "arrays" / "x.npy", args.mapped))
    seeds = np.load(args.workload / "arrays" / "seeds.npy")
    if args.batches:
        # The workers are still busy when the last timed batch comes.
        seeds = np.resize(seeds, max(len(seeds), (args.batches + 2 * WARM_UP) * args.batch_size))
    options = {
        "input_nodes": torch.from_numpy(seeds),
        "batch_size": args.batch_size,
        "shuffle": True,
        "is_sorted": True,
    }
    options |= {} if args.workers is None else {"num_workers": args.workers}
    if args.side == "hivemem":
        from hivemem.pyg import NeighborLoader

        loader = NeighborLoader(data, fanout, **options)
    else:
        assert torch_geometric.typing.WITH_PYG_LIB
        loader = torch_geometric.loader.NeighborLoader(
            data, fanout, filter_per_worker=args.gather_in_workers, **options
        )

    capped.begin()
    times, sizes = [time.perf_counter()], []
    for batch in loader:
        times.append(time.perf_counter())
        sizes.append((len(batch.n_id if args.no_features else batch.x), batch.edge_index.size(1)))
        if args.mapped and len(sizes) > 2 and times[-1] > times[1] + SECONDS:
            del times[0]
            break
        if args.batches and len(sizes) == WARM_UP + args.batches:
            del times[:WARM_UP]
            break
    (nodes, edges), batches, seconds = np.mean(sizes, axis=0), len(times) - 1, times[-1] - times[0]
    rates = {"batches": batches, "seconds": seconds, "batches_per_s": batches / seconds}
    print(json.dumps(rates | {"nodes_per_batch": nodes, "edges_per_batch": edges}))


if __name__ == "__main__":
    main()
