"""Compare the two `DistNeighborLoader`s on 2 ranks, over one partition of the reference workload.

Run it with a Python that has hivemem, PyG and pyg-lib, as a user who may make a network namespace. PyG's ranks get one
with only loopback, since torch's store listens on every address.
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
from alternate import TUNED, Command, medians
from pyg_loader_run import sorted_graph

RANKS, WARM_UP = 2, 3
TIMED = {"hivemem.pyg": 80, "torch_geometric": 15}
LOOPBACK = ["unshare", "-n", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


def run_rank(rank: int, workload: Path, side: str, is_async: bool, folder: str) -> None:
    torch.set_num_threads(1)
    torch.distributed.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=RANKS)
    package = import_module(f"{side}.distributed")
    features, graph = (
        kind.from_partition(str(workload / "parts"), rank)
        for kind in (package.LocalFeatureStore, package.LocalGraphStore)
    )
    # No edge has features, so PyG is spared its two copies of the edges' parts.
    features.edge_feat_pb = graph.edge_pb = None
    seeds = torch.from_numpy(np.load(workload / "arrays" / "seeds.npy"))
    seeds = torch.from_numpy(np.resize(seeds[graph.node_pb[seeds] == rank].numpy(), (WARM_UP + TIMED[side]) * 1024))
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
    for batch in batches:
        nodes += len(batch.x)
    torch.distributed.barrier()
    rate = RANKS * TIMED[side] / (time.perf_counter() - start)
    totals = torch.tensor([nodes / RANKS / TIMED[side], psutil.Process().memory_full_info().pss / 2**30])
    torch.distributed.all_reduce(totals)
    if rank == 0:
        print(json.dumps({"batches_per_s": rate, "nodes": float(totals[0]), "pss_gib": float(totals[1])}), flush=True)
    if side == "torch_geometric":
        package.rpc.shutdown_rpc()
    torch.distributed.destroy_process_group()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", type=Path, help="the folder that workload.py wrote")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--side", choices=list(TIMED), help="run this one once")
    parser.add_argument("--sync", action="store_true", help="with --side, turn async_sampling off")
    args = parser.parse_args()
    os.environ.update(GLOO_SOCKET_IFNAME="lo", TP_SOCKET_IFNAME="lo")
    if args.side:
        with tempfile.TemporaryDirectory() as folder:
            torch.multiprocessing.spawn(run_rank, (args.workload, args.side, not args.sync, folder), RANKS)
        return
    if not (args.workload / "parts" / "META.json").exists():
        from hivemem.pyg.distributed import Partitioner

        Partitioner(sorted_graph(args.workload), RANKS, args.workload / "parts").generate_partition()
    run: Command = [sys.executable, __file__, args.workload]
    commands: dict[str, Command] = {
        "PyG": [*LOOPBACK, *TUNED, *run, "--side=torch_geometric", "--sync"],
        "PyG, async_sampling": [*LOOPBACK, *TUNED, *run, "--side=torch_geometric"],
        "hivemem": [*run, "--side=hivemem.pyg"],
    }
    for name, result in medians(commands, args.rounds).items() if args.rounds else []:
        print(f"{name}: {result['batches_per_s']:.1f} batches/s, {result['pss_gib']:.2f} GiB")


if __name__ == "__main__":
    main()
