"""Train the same models from hivemem's loader and from PyG's. Run it with a Python that has both, and pyg-lib."""

import argparse
import functools
import statistics
from pathlib import Path
from typing import Any

import hivemem.pyg
import numpy as np
import torch
import torch_geometric
from torch.nn.functional import cross_entropy, normalize
from torch_geometric.data import Data, HeteroData
from torch_geometric.nn import GraphSAGE, to_hetero
from torch_geometric.transforms import ToUndirected


def load(path: Path) -> Any:
    array = np.load(path)
    return torch.from_numpy(array[array.files[0]] if path.suffix == ".npz" else array)


def cora(folder: Path) -> tuple[Any, Any, Any]:
    x, edges, y, train, test = (load(folder / f"{n}.npy") for n in ("x", "edge_index", "y", "train_idx", "test_idx"))
    return Data(normalize(x.float(), p=1), edges.long(), y=y.long()), train.long(), test.long()


def acm(folder: Path) -> tuple[Any, Any, Any]:
    """Authors and subjects get a constant feature, so all that they add comes through their papers."""
    data = HeteroData()
    # Which words occur. The file's rows add up to 1, and the constant would drown them.
    data["paper"].x = (load(folder / "x_paper.npz") > 0).float()
    data["paper"].y = load(folder / "y_paper.npy").long()
    for other in "author", "subject":
        edges = data["paper", "to", other].edge_index = load(folder / f"edge_index__paper__to__{other}.npy").long()
        data[other].x = torch.ones(int(edges[1].max()) + 1, 1)
    train, test = (("paper", load(folder / f"{name}_idx_paper.npy").long()) for name in ("train", "test"))
    return ToUndirected()(data), train, test


def accuracy(loader: Any, data: Any, train: Any, test: Any, seed: int, epochs: int, is_blockwise: bool) -> float:
    torch.manual_seed(seed)
    hetero = isinstance(data, HeteroData)
    model = GraphSAGE(-1, 64, 2, int((data["paper"] if hetero else data).y.max()) + 1, dropout=0.5)
    model = to_hetero(model, data.metadata()) if hetero else model
    if is_blockwise:
        model = hivemem.pyg.Blockwise(model)
        loader = functools.partial(loader, model=model)

    def predict(batch: Any) -> tuple[Any, Any]:
        if is_blockwise:
            output = model(batch)
        else:
            output = model(batch.x_dict, batch.edge_index_dict) if hetero else model(batch.x, batch.edge_index)
        scores, nodes = (output["paper"], batch["paper"]) if hetero else (output, batch)
        return scores[: nodes.batch_size], nodes.y[: nodes.batch_size]

    training = loader(data, [10, 10], train, batch_size=64, shuffle=True)
    predict(next(iter(training)))
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4)
    for _ in range(epochs):
        for batch in training:
            optimizer.zero_grad()
            cross_entropy(*predict(batch)).backward()
            optimizer.step()
    model.eval()
    with torch.no_grad():
        scores, labels = predict(next(iter(loader(data, [-1, -1], test, batch_size=1 << 20))))
    return float((scores.argmax(1) == labels).float().mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="it has the arrays of cora and of acm, each in a folder of that name")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--epochs", type=int, default=30)
    args = parser.parse_args()
    ours, theirs = hivemem.pyg.NeighborLoader, torch_geometric.loader.NeighborLoader
    for read in cora, acm:
        task = read(args.folder / read.__name__)
        for name, loader in ("Blockwise", ours), ("hivemem", ours), ("PyG", theirs):
            runs = [100 * accuracy(loader, *task, seed, args.epochs, name == "Blockwise") for seed in range(args.seeds)]
            print(f"{read.__name__}: {name}: {statistics.mean(runs):.1f}%, from {min(runs):.1f} to {max(runs):.1f}")


if __name__ == "__main__":
    main()
