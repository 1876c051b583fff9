"""Predict held-out links with GraphSAGE. The dataset needs `x`. Without one, a graph is generated."""

import argparse

import hivemem
import torch
from hivemem.pyg import Blockwise, LinkNeighborLoader
from torch.nn.functional import binary_cross_entropy_with_logits
from torch_geometric.data import Data
from torch_geometric.nn import GraphSAGE
from torch_geometric.transforms import RandomLinkSplit
from torch_geometric.utils import to_undirected


def scores(rows: torch.Tensor, links: torch.Tensor) -> torch.Tensor:
    sources, destinations = rows[links]
    return (sources * destinations).sum(1)


def area_under_curve(scores: torch.Tensor, labels: torch.Tensor) -> float:
    """The chance that a link scores above a pair that is none."""
    negatives = scores[labels == 0].sort().values
    return float(torch.searchsorted(negatives, scores[labels == 1]).float().mean()) / len(negatives)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", nargs="?", help="a folder that `hivemem import` wrote")
    parser.add_argument("--epochs", type=int, default=5)
    args = parser.parse_args()
    torch.manual_seed(0)
    dataset = hivemem.Dataset.open(args.dataset) if args.dataset else hivemem.Dataset.generate(3000, degree=10)
    data = Data(x=dataset["x"].torch().float(), edge_index=to_undirected(torch.from_numpy(dataset.edge_index())))
    train, _, test = RandomLinkSplit(num_val=0, num_test=0.1, is_undirected=True, add_negative_train_samples=False)(
        data
    )
    model = Blockwise(GraphSAGE(data.num_features, 64, 2))
    # The training links are edges of the graph too. A model that saw them there would learn only to look them up.
    training = LinkNeighborLoader(
        train,
        [10, 5],
        train.edge_label_index,
        neg_sampling="binary",
        exclude="answers",
        batch_size=512,
        shuffle=True,
        model=model,
    )
    optimizer = torch.optim.Adam(model.parameters(), lr=0.005)
    for _ in range(args.epochs):
        for batch in training:
            optimizer.zero_grad()
            binary_cross_entropy_with_logits(scores(model(batch), batch.edge_label_index), batch.edge_label).backward()
            optimizer.step()

    found = scores(model.inference(test), test.edge_label_index)
    print(f"test AUC {area_under_curve(found, test.edge_label):.4f}")


if __name__ == "__main__":
    main()
