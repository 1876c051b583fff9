"""Train the models of python/examples/pyg_samplers.py on Cora and acm, with hivemem's classes and then with PyG's."""

import argparse
import runpy
import statistics
from pathlib import Path
from typing import Any

import torch
import torch_geometric
from pyg_accuracy import acm, cora

EXAMPLE = Path(__file__).resolve().parents[2] / "python" / "examples" / "pyg_samplers.py"


def with_masks(data: Any, train: Any, test: Any) -> Any:
    nodes = data["paper"] if isinstance(train, tuple) else data
    for name, ids in ("train_mask", train), ("test_mask", test):
        nodes[name] = torch_geometric.utils.index_to_mask(ids[1] if isinstance(ids, tuple) else ids, nodes.num_nodes)
    return data


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="it has the arrays of cora and of acm, each in a folder of that name")
    parser.add_argument("side", choices=["hivemem", "pyg"])
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--epochs", type=int, default=20)
    args = parser.parse_args()
    train_all = runpy.run_path(str(EXAMPLE))["train_all"]
    if args.side == "pyg":
        theirs = vars(torch_geometric.loader) | vars(torch_geometric.nn)
        for name, value in train_all.__globals__.items():
            if isinstance(value, type) and value.__module__.startswith("hivemem"):
                train_all.__globals__[name] = theirs[name]
    graphs, runs = [with_masks(*read(args.folder / read.__name__)) for read in (cora, acm)], []
    for seed in range(args.seeds):
        torch.manual_seed(seed)
        runs.append(train_all(*graphs, args.epochs))
    for name in runs[0]:
        scores = [100 * run[name] for run in runs]
        print(f"{name}: {statistics.mean(scores):.1f}%, from {min(scores):.1f} to {max(scores):.1f}")


if __name__ == "__main__":
    main()
