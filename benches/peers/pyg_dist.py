"""Time the `DistNeighborLoader` of PyG or of `hivemem.pyg` on 2 ranks, and print one JSON object.

Both read one partition of the reference workload, which the first run writes. PyG runs in a network namespace that has
only loopback, since torch's store listens on every address. That takes the right to make one.
"""

import argparse
import ctypes
import json
import os
import sys
import tempfile
import time
from importlib import import_module
from pathlib import Path

import numpy as np
import psutil
import torch
from pyg_loader import sorted_graph

RANKS, WARM_UP = 2, 3
PACKAGES = {"hivemem": "hivemem.pyg", "pyg": "torch_geometric"}
LOOPBACK = ["unshare", "-n", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


def run_rank(rank: int, workload: Path, side: str, timed: int, is_async: bool, folder: str) -> None:
    torch.set_num_threads(1)
    torch.distributed.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=RANKS)
    package = import_module(f"{side}.distributed")
    if side == PACKAGES["hivemem"]:
        # pyg-lib is built for an older torch than hivemem reads folders with, and this script wrote the folder.
        package._folder._SAFE_TORCH = torch.__version__
    features, graph = (
        kind.from_partition(str(workload / "parts"), rank)
        for kind in (package.LocalFeatureStore, package.LocalGraphStore)
    )
    # No edge has features, so PyG is spared its two copies of the edges' parts.
    features.edge_feat_pb = graph.edge_pb = None
    seeds = torch.from_numpy(np.load(workload / "arrays" / "seeds.npy"))
    seeds = torch.from_numpy(np.resize(seeds[graph.node_pb[seeds] == rank].numpy(), (2 * WARM_UP + timed) * 1024))
    place = "127.0.0.1", 29500, package.DistContext(rank, rank, RANKS, RANKS, "bench")
    options = {"batch_size": 1024, "async_sampling": is_async}
    loader = package.DistNeighborLoader((features, graph), [15, 10, 5], *place, seeds, **options)
    # What loading has freed is not to count as memory in use.
    ctypes.CDLL(None).malloc_trim(0)

    torch.distributed.barrier()
    batches = iter(loader)
    for _ in range(WARM_UP):
        batch = next(batches)
    assert np.array_equal(
        batch.x[-99:], np.load(workload / "arrays" / "x.npy", mmap_mode="r")[batch.n_id[-99:].numpy()]
    )
    torch.distributed.barrier()
    start, nodes = time.perf_counter(), 0
    # The epoch is longer, so as many batches are made ahead at the end as were at the start.
    for _ in range(timed):
        nodes += len(next(batches).x)
    torch.distributed.barrier()
    rate = RANKS * timed / (time.perf_counter() - start)
    totals = torch.tensor([nodes / RANKS / timed, psutil.Process().memory_full_info().pss])
    torch.distributed.all_reduce(totals)
    if rank == 0:
        print(
            json.dumps({"batches_per_s": rate, "nodes_per_batch": float(totals[0]), "pss_bytes": float(totals[1])}),
            flush=True,
        )
    for _ in batches:
        pass
    torch.distributed.barrier()
    if side == "torch_geometric":
        package.rpc.shutdown_rpc()
    torch.distributed.destroy_process_group()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", type=Path, help="the folder that workload.py wrote")
    parser.add_argument("side", choices=[*PACKAGES, "partition"], help="the last only writes the partition")
    parser.add_argument("--batches", type=int, default=15, help="of each rank, after a warm-up")
    parser.add_argument("--sync", action="store_true", help="turn async_sampling off")
    args = parser.parse_args()
    if args.side == "pyg" and "PYG_DIST_ISOLATED" not in os.environ:
        os.execvpe(LOOPBACK[0], [*LOOPBACK, sys.executable, *sys.argv], os.environ | {"PYG_DIST_ISOLATED": "1"})
    os.environ.update(GLOO_SOCKET_IFNAME="lo", TP_SOCKET_IFNAME="lo")
    if not (args.workload / "parts" / "META.json").exists():
        from hivemem.pyg.distributed import Partitioner

        Partitioner(sorted_graph(args.workload), RANKS, args.workload / "parts").generate_partition()
    if args.side in PACKAGES:
        with tempfile.TemporaryDirectory() as folder:
            work = args.workload, PACKAGES[args.side], args.batches, not args.sync, folder
            torch.multiprocessing.spawn(run_rank, work, RANKS)


if __name__ == "__main__":
    main()
