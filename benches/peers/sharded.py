"""Time `hivemem.pyg.NeighborLoader` over features that are sharded among machines, and print one JSON object.

Each machine is one rank with a torchrun agent of its own, in a network namespace that has only loopback. The first run
for a number of machines partitions a copy of the dataset.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

from pyg_dist import LOOPBACK

WARM_UP, BATCHES = 4, 60


def run_rank(dataset: Path, machines: int) -> None:
    import hivemem
    import torch
    import torch.distributed as dist
    from hivemem.pyg import NeighborLoader

    dist.init_process_group("gloo")
    rank = hivemem.join()
    data = hivemem.Dataset.open(dataset, rank=rank, sharded=["x"])
    # The machines share these cores, and cannot know it.
    workers = max(len(os.sched_getaffinity(0)) // machines, 1)
    loader = NeighborLoader(data, [15, 10, 5], "seeds", batch_size=1024, shuffle=True, shard=rank, num_workers=workers)
    batches, timed = iter(loader), min(BATCHES, len(loader) - 2 * WARM_UP)
    for _ in range(WARM_UP):
        next(batches)
    dist.barrier()
    start = time.perf_counter()
    for _ in range(timed):
        next(batches)
    dist.barrier()
    rate = machines * timed / (time.perf_counter() - start)
    for _ in batches:
        pass
    made = loader.statistics()
    means = torch.tensor([made.hit_rate, (made.bytes_sent + made.bytes_received) / len(loader)]) / machines
    most = torch.tensor([made.resident_bytes / data["x"].nbytes])
    dist.all_reduce(means)
    dist.all_reduce(most, dist.ReduceOp.MAX)
    if rank.global_index == 0:
        names = "batches_per_s", "hit_rate", "bytes_per_batch", "resident_share"
        print(json.dumps(dict(zip(names, [rate, *means.tolist(), *most.tolist()], strict=True))))
    dist.destroy_process_group()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("machines", type=int)
    args = parser.parse_args()
    parted = args.dataset.with_name(f"{args.dataset.name}-in-{args.machines}")
    if "RANK" in os.environ:
        return run_rank(parted, args.machines)
    if "SHARDED_ISOLATED" not in os.environ:
        variables = os.environ | {"SHARDED_ISOLATED": "1", "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
        os.execvpe(LOOPBACK[0], [*LOOPBACK, sys.executable, *sys.argv], variables)
    if not parted.exists():
        # A dataset's files never change, so the copy can share them.
        shutil.copytree(args.dataset, parted, copy_function=os.link)
        command = [Path(sys.executable).with_name("hivemem"), "partition", parted, f"--parts={args.machines}"]
        subprocess.run([*map(str, command), "--balance=seeds"], check=True, stdout=sys.stderr)
    torchrun = [sys.executable, "-m", "torch.distributed.run", f"--nnodes={args.machines}", "--master-addr=127.0.0.1"]
    agents = [subprocess.Popen([*torchrun, f"--node-rank={number}", *sys.argv]) for number in range(args.machines)]
    sys.exit(max(abs(agent.wait()) for agent in agents))


if __name__ == "__main__":
    main()
