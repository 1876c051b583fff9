"""Train PyG's GraphSAGE with DDP, on ranks that share one copy of the graph.

    python pyg_sage.py [DATASET] --ranks 2
    torchrun --nnodes M --nproc-per-node N ... pyg_sage.py DATASET

The dataset needs `x`, `y`, `train_idx` and `test_idx`. Without one, a graph is generated.
"""

import argparse
import os
import tempfile

import hivemem
import torch
import torch.distributed as dist
from hivemem.pyg import Blockwise, NeighborLoader
from torch.nn.functional import cross_entropy, normalize
from torch_geometric.nn import GraphSAGE


def train(rank: hivemem.Rank, args: argparse.Namespace, rendezvous: str) -> None:
    dist.init_process_group("gloo", rendezvous, rank=rank.global_index, world_size=rank.global_size)
    data = rank.share(lambda: load(args.dataset))
    torch.manual_seed(args.seed + rank.global_index)
    sage = Blockwise(GraphSAGE(data["x"].shape[1], 64, 2, int(data["y"].numpy().max()) + 1, dropout=0.5))
    batch_size = max(64 // rank.global_size, 1)
    training = NeighborLoader(data, [10, 10], "train_idx", batch_size=batch_size, shuffle=True, shard=rank, model=sage)
    testing = NeighborLoader(data, [-1, -1], "test_idx", batch_size=1024, shard=rank, model=sage)

    model = torch.nn.parallel.DistributedDataParallel(sage)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4)
    for _ in range(args.epochs):
        for batch in training:
            optimizer.zero_grad()
            loss = cross_entropy(model(batch), batch.y[: batch.batch_size].long(), ignore_index=-1, reduction="sum")
            (loss / batch_size).backward()
            optimizer.step()

    sage.eval()
    counts = torch.zeros(2)
    with torch.no_grad():
        for batch in testing:
            guesses = sage(batch).argmax(1)
            counts += torch.tensor([(guesses == batch.y[: batch.batch_size]).sum(), batch.batch_size])
    dist.all_reduce(counts)
    if rank.global_index == 0:
        print(f"test accuracy {counts[0] / counts[1]:.4f}")
    dist.destroy_process_group()


def load(folder: str | None) -> hivemem.Dataset:
    """Integer features are taken for counts, and scaled to sum to 1."""
    data = hivemem.Dataset.open(folder) if folder else hivemem.Dataset.generate(4000)
    if not (x := data["x"].torch()).is_floating_point():
        del data["x"]
        data.insert("x", normalize(x.float(), p=1), "node")
    return data


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dataset", nargs="?", help="a folder that `hivemem import` wrote")
    parser.add_argument("--ranks", type=int, default=2, help="unless torchrun starts them")
    parser.add_argument("--epochs", type=int, default=30)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    if dist.is_torchelastic_launched():
        with hivemem.join() as rank:
            return train(rank, args, "env://")
    os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
    torch.set_num_threads(max(torch.get_num_threads() // args.ranks, 1))
    with tempfile.TemporaryDirectory() as folder:
        hivemem.launch(train, args.ranks, (args, f"file://{folder}/store"), start_method="fork")


if __name__ == "__main__":
    main()
