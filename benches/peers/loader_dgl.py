"""Time DGL's DataLoader on a workload, after a warm-up, and print one JSON object."""

import argparse
import itertools
import json
import os
import time
from pathlib import Path

os.environ["DGLBACKEND"] = "pytorch"

import capped
import dgl
import numpy as np
import torch

WARM_UP, BATCHES, SECONDS = 4, 20, 4


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", type=Path)
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--workers", type=int, required=True)
    parser.add_argument("--batch-size", type=int, default=1024)
    parser.add_argument("--fanout", default="15,10,5")
    parser.add_argument("--no-features", action="store_true")
    parser.add_argument("--f16", action="store_true")
    parser.add_argument("--mapped", choices=["normal", "random"], help="map the features, with this advice")
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    dgl.utils.set_num_threads(args.threads)

    def load(name: str) -> torch.Tensor:
        return torch.from_numpy(np.load(args.workload / f"{name}.npy"))

    graph = dgl.graph(("csc", (load("csc/indptr"), load("csc/indices").long(), torch.empty(0).long()))).formats("csc")
    if args.mapped:
        x = torch.from_numpy(capped.mapped(args.workload / "arrays" / "x.npy", args.mapped))
    else:
        x = None if args.no_features else load("arrays/x").to(torch.float16 if args.f16 else torch.float32)
    # DGL lists the seeds' hop last.
    sampler = dgl.dataloading.NeighborSampler([int(most) for most in reversed(args.fanout.split(","))])
    options = {"batch_size": args.batch_size, "num_workers": args.workers, "persistent_workers": args.workers > 0}
    loader = dgl.dataloading.DataLoader(graph, load("arrays/seeds"), sampler, **options)

    ends, nodes = [], []
    warm_up, batches = (1, 2) if args.mapped else (WARM_UP, BATCHES)
    capped.begin()
    for n_id, _, _ in itertools.chain.from_iterable(itertools.repeat(loader)):
        if x is not None:
            x.index_select(0, n_id)
        ends.append(time.perf_counter())
        nodes.append(len(n_id))
        if len(ends) >= warm_up + batches and ends[-1] > ends[warm_up - 1] + SECONDS:
            break
    rate = (len(ends) - warm_up) / (ends[-1] - ends[warm_up - 1])
    print(json.dumps({"batches_per_s": rate, "nodes_per_batch": sum(nodes) / len(nodes)}))


if __name__ == "__main__":
    main()
