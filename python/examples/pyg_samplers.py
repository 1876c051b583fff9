"""Train a model with each of PyG's other samplers, on generated graphs. Only the import is not PyG's."""

from typing import Any

import torch
from hivemem.pyg import (  # was torch_geometric.loader and torch_geometric.nn
    ClusterData,
    ClusterLoader,
    GraphSAINTEdgeSampler,
    GraphSAINTNodeSampler,
    GraphSAINTRandomWalkSampler,
    HGTLoader,
    MetaPath2Vec,
    Node2Vec,
    ShaDowKHopSampler,
)
from torch.nn.functional import cross_entropy
from torch_geometric.data import Data, HeteroData
from torch_geometric.nn import GraphConv, GraphSAGE, to_hetero
from torch_geometric.utils import degree, to_undirected

WIDTH = 64


def sage(y: torch.Tensor) -> Any:
    return GraphSAGE(-1, WIDTH, 2, int(y.max()) + 1, dropout=0.5)


def fit(model: torch.nn.Module, loader: Any, loss_of: Any, epochs: int) -> None:
    # The first batch gives lazy layers their sizes.
    loss_of(next(iter(loader)))
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4)
    for _ in range(epochs):
        for batch in loader:
            optimizer.zero_grad()
            loss_of(batch).backward()
            optimizer.step()
    model.eval().requires_grad_(False)


def accuracy(scores: torch.Tensor, nodes: Any) -> float:
    return float((scores.argmax(1) == nodes.y)[nodes.test_mask].float().mean())


def cluster_gcn(data: Any, epochs: int) -> float:
    model, loader = sage(data.y), ClusterLoader(ClusterData(data, 16, log=False), batch_size=8, shuffle=True)

    def loss_of(batch: Any) -> torch.Tensor:
        return cross_entropy(model(batch.x, batch.edge_index)[batch.train_mask], batch.y[batch.train_mask])

    fit(model, loader, loss_of, epochs)
    return accuracy(model(data.x, data.edge_index), data)


def graph_saint(data: Any, epochs: int, draw: str) -> float:
    data, nodes = data.clone(), data.num_nodes
    data.edge_weight = 1 / degree(data.edge_index[1], nodes)[data.edge_index[1]]
    options: dict[str, Any] = {"num_steps": 3, "sample_coverage": 50, "log": False}
    loader: Any
    if draw == "walks":
        loader = GraphSAINTRandomWalkSampler(data, nodes // 3, walk_length=2, **options)
    else:
        loader = (GraphSAINTNodeSampler if draw == "nodes" else GraphSAINTEdgeSampler)(data, nodes // 2, **options)
    model = torch.nn.ModuleList([GraphConv(-1, WIDTH), torch.nn.Dropout(), GraphConv(WIDTH, int(data.y.max()) + 1)])

    def scores(batch: Any, weights: torch.Tensor) -> Any:
        return model[2](model[1](model[0](batch.x, batch.edge_index, weights).relu()), batch.edge_index, weights)

    def loss_of(batch: Any) -> Any:
        losses = cross_entropy(scores(batch, batch.edge_norm * batch.edge_weight), batch.y, reduction="none")
        return (losses * batch.node_norm)[batch.train_mask].sum() / data.train_mask.float().mean()

    fit(model, loader, loss_of, epochs)
    return accuracy(scores(data, data.edge_weight), data)


def shadow(data: Any, epochs: int) -> float:
    model = sage(data.y)
    loader = ShaDowKHopSampler(data, depth=2, num_neighbors=5, node_idx=data.train_mask, batch_size=128, shuffle=True)
    fit(model, loader, lambda batch: cross_entropy(model(batch.x, batch.edge_index)[batch.root_n_id], batch.y), epochs)
    tests = ShaDowKHopSampler(data, depth=2, num_neighbors=5, node_idx=data.test_mask, batch_size=256)
    right = [model(batch.x, batch.edge_index)[batch.root_n_id].argmax(1) == batch.y for batch in tests]
    return float(torch.cat(right).float().mean())


def hgt(data: Any, epochs: int) -> float:
    model, papers = to_hetero(sage(data["paper"].y), data.metadata()), data["paper"]
    loader = HGTLoader(data, [512] * 2, ("paper", papers.train_mask), batch_size=128, shuffle=True)

    def loss_of(batch: Any) -> torch.Tensor:
        size = batch["paper"].batch_size
        return cross_entropy(model(batch.x_dict, batch.edge_index_dict)["paper"][:size], batch["paper"].y[:size])

    fit(model, loader, loss_of, epochs)
    return accuracy(model(data.x_dict, data.edge_index_dict)["paper"], papers)


def embed(model: Any, nodes: Any, epochs: int, *node_type: str) -> float:
    loader, optimizer = model.loader(batch_size=128, shuffle=True), torch.optim.SparseAdam(model.parameters(), lr=0.05)
    for _ in range(epochs):
        for pos_rw, neg_rw in loader:
            optimizer.zero_grad()
            model.loss(pos_rw, neg_rw).backward()
            optimizer.step()
    z, train, test = model(*node_type), nodes.train_mask, nodes.test_mask
    return float(model.test(z[train], nodes.y[train], z[test], nodes.y[test], max_iter=500))


def node2vec(data: Any, epochs: int) -> float:
    model = Node2Vec(data.edge_index, 16, walk_length=10, context_size=5, walks_per_node=4, p=0.5, q=2, sparse=True)
    return embed(model, data, epochs)


def metapath2vec(data: Any, epochs: int) -> float:
    metapath = [("paper", "to", "author"), ("author", "rev_to", "paper")]
    model = MetaPath2Vec(data.edge_index_dict, 16, metapath, 10, context_size=5, walks_per_node=4, sparse=True)
    return embed(model, data["paper"], epochs, "paper")


def generated(nodes: int = 800, classes: int = 4) -> tuple[Any, Any]:
    """Papers that mostly cite those of their own class, and the same papers with authors in place of citations."""
    ids = torch.arange(nodes)
    y, ends = ids % classes, ids.repeat(4)
    others = torch.randint(nodes, ends.shape)
    others = torch.where(torch.rand(ends.shape) < 0.9, others - others % classes + y[ends], others)
    papers = {"x": torch.eye(classes)[y] + torch.randn(nodes, classes), "y": y}
    papers |= {"train_mask": ids < nodes // 4, "test_mask": ids >= nodes // 4}
    typed = HeteroData(paper=papers, author={"x": torch.ones(nodes // 4, 1)})
    typed["paper", "to", "author"].edge_index = written = torch.stack([ends, others % (nodes // 4)])
    typed["author", "rev_to", "paper"].edge_index = written.flip(0)
    return Data(edge_index=to_undirected(torch.stack([ends, others])), **papers), typed


def train_all(data: Any, typed: Any, epochs: int) -> dict[str, float]:
    """Each method's accuracy."""
    return {
        "Cluster-GCN": cluster_gcn(data, epochs),
        **{f"GraphSAINT's {draw}": graph_saint(data, epochs, draw) for draw in ("nodes", "edges", "walks")},
        "ShaDow": shadow(data, epochs),
        "HGT": hgt(typed, epochs),
        "Node2Vec": node2vec(data, epochs),
        "MetaPath2Vec": metapath2vec(typed, epochs),
    }


if __name__ == "__main__":
    torch.manual_seed(0)
    for name, score in train_all(*generated(), epochs=10).items():
        print(f"{name}: accuracy {score:.3f}")
