"""Classify papers by their authors, with a heterogeneous GraphSAGE."""

import torch
from hivemem.pyg import Blockwise, NeighborLoader
from torch.nn.functional import cross_entropy, one_hot
from torch_geometric.data import HeteroData
from torch_geometric.nn import GraphSAGE, to_hetero
from torch_geometric.transforms import ToUndirected

PAPERS, AUTHORS, FIELDS = 3000, 1200, 4


def generate() -> HeteroData:
    """A paper's own features are noise. Its 4 authors are of its field, which their features hint at."""
    data = HeteroData()
    data["paper"].x, data["paper"].y = torch.randn(PAPERS, 8), torch.arange(PAPERS) % FIELDS
    data["author"].x = one_hot(torch.arange(AUTHORS) % FIELDS) + 0.5 * torch.randn(AUTHORS, FIELDS)
    papers = torch.arange(PAPERS).repeat(4)
    authors = torch.randint(AUTHORS // FIELDS, papers.shape) * FIELDS + papers % FIELDS
    data["author", "writes", "paper"].edge_index = torch.stack([authors, papers])
    return ToUndirected()(data)


def main() -> None:
    torch.manual_seed(0)
    data, is_training = generate(), torch.rand(PAPERS) < 0.8
    fanouts = {("author", "writes", "paper"): [4, 4], ("paper", "rev_writes", "author"): [0, 5]}
    model = Blockwise(to_hetero(GraphSAGE(-1, 32, 2, FIELDS), data.metadata()))
    training = NeighborLoader(data, fanouts, ("paper", is_training), batch_size=128, shuffle=True, model=model)

    # A first batch tells the layers their widths.
    model(next(iter(training)))
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for _ in range(3):
        for batch in training:
            optimizer.zero_grad()
            papers = batch["paper"]
            cross_entropy(model(batch)["paper"], papers.y[: papers.batch_size]).backward()
            optimizer.step()

    is_right = model.inference(data)["paper"].argmax(1) == data["paper"].y
    print(f"test accuracy {is_right[~is_training].float().mean():.4f}")


if __name__ == "__main__":
    main()
