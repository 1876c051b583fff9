"""Time one of PyG's loaders on the graphs of modes_workload.py, after a warm-up, and print one JSON object."""

import argparse
import json
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch_geometric
from torch_geometric.data import Data, HeteroData
from torch_geometric.loader import LinkNeighborLoader, NeighborLoader

WARM_UP, SECONDS = 4, 4.0


def load(path: Path) -> torch.Tensor:
    return torch.from_numpy(np.load(path))


def typed_loader(folder: Path, options: dict[str, Any]) -> NeighborLoader:
    data = HeteroData()
    for path in sorted(folder.glob("x_*.npy")):
        data[path.stem.removeprefix("x_")].x = load(path)
    for path in sorted(folder.glob("edge_index__*.npy")):
        data[tuple(path.stem.split("__")[1:])].edge_index = load(path)
    return NeighborLoader(data, [5, 3, 2], input_nodes=("a", load(folder / "seeds_a.npy")), batch_size=1024, **options)


def rich_loader(mode: str, folder: Path, options: dict[str, Any]) -> NeighborLoader | LinkNeighborLoader:
    data, fanout = Data(x=load(folder / "x.npy"), edge_index=load(folder / "edge_index.npy")), [15, 10, 5]
    if mode == "link":
        links = load(folder / "links.npy")
        return LinkNeighborLoader(data, fanout, links, neg_sampling_ratio=1.0, batch_size=256, **options)
    if mode == "weighted":
        name, options = "edge_weight", {**options, "weight_attr": "edge_weight"}
    else:
        name, options = (
            "edge_time",
            {**options, "time_attr": "edge_time", "input_time": load(folder / "seed_times.npy")},
        )
    data[name] = load(folder / f"{name}.npy")
    loader = NeighborLoader(data, fanout, input_nodes=load(folder / "seeds.npy"), batch_size=1024, **options)
    # The sampler keeps it. Batches are to gather x alone, as hivemem's do.
    del data[name]
    return loader


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", type=Path)
    parser.add_argument("mode", choices=["heterogeneous", "weighted", "temporal", "link"])
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--workers", type=int, required=True)
    parser.add_argument("--gather-in-workers", action="store_true")
    args = parser.parse_args()
    assert torch_geometric.typing.WITH_PYG_LIB
    torch.set_num_threads(args.threads)
    options = {"is_sorted": True, "num_workers": args.workers, "filter_per_worker": args.gather_in_workers}
    if args.mode == "heterogeneous":
        loader = typed_loader(args.workload / "typed", options)
    else:
        loader = rich_loader(args.mode, args.workload / "rich", options)

    ends: list[float] = []
    sizes: list[tuple[int, int]] = []
    for batch in loader:
        ends.append(time.perf_counter())
        sizes.append((sum(len(nodes.x) for nodes in batch.node_stores), batch.num_edges))
        timed = len(ends) - WARM_UP
        # Workers deliver in bursts of one batch each, so whole bursts are timed.
        if timed > 0 and timed % WARM_UP == 0 and ends[-1] - ends[WARM_UP - 1] > SECONDS:
            break
    nodes, edges = np.mean(sizes, axis=0)
    rate = (len(ends) - WARM_UP) / (ends[-1] - ends[WARM_UP - 1])
    print(json.dumps({"batches_per_s": rate, "nodes_per_batch": nodes, "edges_per_batch": edges}))


if __name__ == "__main__":
    main()
