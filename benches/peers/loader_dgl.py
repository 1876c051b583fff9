"""Time DGL's DataLoader on the reference workload, after a warm-up, and print one JSON object."""

import argparse
import itertools
import json
import os
import time
from pathlib import Path

os.environ["DGLBACKEND"] = "pytorch"

import dgl
import numpy as np
import torch

WARM_UP, BATCHES = 6, 60


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", type=Path)
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--workers", type=int, required=True)
    parser.add_argument("--no-features", action="store_true")
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    dgl.utils.set_num_threads(args.threads)

    def load(name: str) -> torch.Tensor:
        return torch.from_numpy(np.load(args.workload / f"{name}.npy"))

    graph = dgl.graph(("csc", (load("csc/indptr"), load("csc/indices").long(), torch.empty(0).long()))).formats("csc")
    x = None if args.no_features else load("arrays/x")
    # DGL lists the seeds' hop last.
    sampler = dgl.dataloading.NeighborSampler([5, 10, 15])
    loader = dgl.dataloading.DataLoader(graph, load("arrays/seeds"), sampler, batch_size=1024, num_workers=args.workers)

    ends, nodes = [], []
    for n_id, _, _ in itertools.islice(loader, WARM_UP + BATCHES):
        if x is not None:
            x.index_select(0, n_id)
        ends.append(time.perf_counter())
        nodes.append(len(n_id))
    rate = (len(ends) - WARM_UP) / (ends[-1] - ends[WARM_UP - 1])
    print(json.dumps({"batches_per_s": rate, "nodes_per_batch": sum(nodes) / len(nodes)}))


if __name__ == "__main__":
    main()
