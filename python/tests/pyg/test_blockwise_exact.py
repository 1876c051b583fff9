"""`Blockwise` gives the plain model's outputs and gradients."""

import random

import hivemem
import pytest
import torch
from blockwise_twins import EDGE_WIDTH, WIDTH, assert_close, assert_twins, first_batch, graph, typed_graph
from hivemem.pyg import Blockwise, LinkNeighborLoader, NeighborLoader
from hivemem.torch._products import Products
from torch_geometric import nn
from torch_geometric.data import Data

SHARED = {
    "jk": [None, None, None, "last", "cat", "max", "lstm"],
    "norm": [None, None, None, "batch_norm", "layer_norm", "graph_norm"],
    "act": ["relu", "relu", "elu", None],
    "act_first": [False, True],
}
OWN = {
    nn.GraphSAGE: {
        "aggr": ["mean", "mean", "sum", "max", "min", ["mean", "max"]],
        "normalize": [False, False, True],
        "root_weight": [True, True, False],
        "project": [False, False, True],
        "bias": [True, False],
    },
    nn.GIN: {"train_eps": [False, True], "eps": [0.0, 0.3], "aggr": ["sum", "mean"]},
    nn.GAT: {
        "v2": [False, True],
        "heads": [1, 2],
        "concat": [True, False],
        "add_self_loops": [True, False],
        "residual": [False, True],
        "edge_dim": [None, EDGE_WIDTH],
    },
    nn.GCN: {"improved": [False, True], "add_self_loops": [None, False], "normalize": [True, True, False]},
}


def seeded(seed):
    torch.manual_seed(seed)
    return random.Random(seed)


def random_model(rng, kind, layers):
    options = {name: rng.choice(values) for name, values in (SHARED | OWN[kind]).items()}
    if options["norm"] == "layer_norm":
        options["norm_kwargs"] = {"mode": rng.choice(["node", "graph"])}
    attributes = ["edge_attr"] if options.get("edge_dim") else []
    attributes += ["edge_weight"] if kind is nn.GCN and rng.random() < 0.5 else []
    return kind(WIDTH, 8, layers, 4, **options).train(rng.random() < 0.7), graph(rng, *attributes)


def on_all_rows(model, batch):
    return model(batch.x, batch.edge_index, batch.edge_weight, batch.edge_attr)


def on_seeds(model, batch):
    return on_all_rows(model, batch)[: batch.batch_size]


@pytest.mark.parametrize("kind", OWN)
@pytest.mark.parametrize("seed", range(30))
def test_models_options_and_graphs(kind, seed):
    rng = seeded(seed)
    layers = rng.randint(1, 3)
    model, data = random_model(rng, kind, layers)
    # Rounding grows through a normalisation of nearly equal rows.
    model, data.x = (model.double(), data.x.double()) if model.norms and "Norm" in str(model.norms) else (model, data.x)
    data = data.apply(lambda values: values.to(data.x.dtype), "edge_weight", "edge_attr")
    fanout = [rng.choice([-1, 1, 3]) for _ in range(rng.choice([layers, layers, layers, 1, 3]))]
    options = {"batch_size": rng.randint(3, 9), "shuffle": True, "num_workers": rng.choice([0, 2])}
    options |= rng.choice([{}, {}, {}, {"replace": True}, {"disjoint": True}, {"subgraph_type": "bidirectional"}])
    source = rng.choice([data, hivemem.pyg.from_data(data)])
    assert_twins(model, on_seeds, lambda model: first_batch(NeighborLoader, source, fanout, model=model, **options))


@pytest.mark.parametrize(
    ("make", "is_summed"),
    [
        *[(lambda aggr=aggr: nn.GraphSAGE(WIDTH, 8, 2, aggr=aggr), True) for aggr in ("mean", "sum", "max")],
        (lambda: nn.GraphSAGE(WIDTH, 8, 2, jk="cat", dropout=0.5).eval(), True),
        (lambda: nn.GIN(WIDTH, 8, 2, train_eps=True), True),
        (lambda: nn.GCN(WIDTH, 8, 2), True),
        (lambda: nn.GraphSAGE(WIDTH, 8, 2, project=True), False),
        (lambda: nn.GraphSAGE(WIDTH, 8, 2, norm="batch_norm"), False),
        (lambda: nn.GraphSAGE(WIDTH, 8, 3), False),
        (lambda: nn.GAT(WIDTH, 8, 2), False),
    ],
)
@pytest.mark.parametrize("is_shared", [False, True])
def test_the_loader_sums_the_last_hop_wherever_that_is_exact(make, is_summed, is_shared):
    data = graph(seeded(3), "edge_weight")
    source = hivemem.pyg.from_data(data) if is_shared else data
    run = lambda model, batch: model(batch.x, batch.edge_index, batch.edge_weight)[: batch.batch_size]
    batch = assert_twins(make(), run, lambda m: first_batch(NeighborLoader, source, [3, 3], batch_size=4, model=m))
    assert len(batch.num_sampled_nodes) == (2 if is_summed else 3)
    assert len(batch.x) == len(batch.y) == sum(batch.num_sampled_nodes) and ("edge_index" not in batch) == is_summed


def test_each_layer_computes_only_the_rows_that_the_next_reads(monkeypatch):
    data, rows, pieces = graph(seeded(3)), [], Products.pieces
    monkeypatch.setattr(Products, "pieces", lambda self, count: rows.append(count) or pieces(self, count))
    batch = first_batch(NeighborLoader, data, [2, 2, 2], batch_size=4)
    Blockwise(nn.GraphSAGE(WIDTH, 8, 3))(batch)
    assert rows == [sum(batch.num_sampled_nodes[:hops]) for hops in (3, 2, 1)] and rows[0] < batch.num_nodes


@pytest.mark.parametrize("kind", [nn.GraphSAGE, nn.GCN])
@pytest.mark.parametrize("convolves", [False, True])
def test_batches_of_many_pieces_and_gradients_of_gradients(kind, convolves, monkeypatch):
    monkeypatch.setattr("hivemem.torch._products._is_convolution_faster", lambda: convolves)
    torch.manual_seed(0)
    data = Data(torch.randn(6000, WIDTH), torch.randint(6000, (2, 50_000)), edge_weight=torch.rand(50_000))
    model = kind(WIDTH, 700, 3, 3).double()
    batch = first_batch(NeighborLoader, data, [8, 2, 2], batch_size=300)

    def gradients(model, output):
        first = torch.autograd.grad(output.square().mean(), [*model.parameters()], retain_graph=True)
        again = torch.autograd.grad(output.square().mean(), [*model.parameters()], create_graph=True)
        second = torch.autograd.grad(sum(one.square().sum() for one in again), [*model.parameters()])
        return [one.float() for one in (output, *first, *second)]

    expected = gradients(model, model(batch.x.double(), batch.edge_index, batch.edge_weight.double())[:300])
    assert_close(gradients(model.float(), Blockwise(model)(batch)), expected)


class Typed(torch.nn.Module):
    def __init__(self, edge_types, layer, aggr):
        super().__init__()
        self.convs = torch.nn.ModuleList(nn.HeteroConv({of: layer() for of in edge_types}, aggr) for _ in range(2))

    def forward(self, x_dict, edge_index_dict):
        for conv in self.convs:
            x_dict = {of: x.relu() for of, x in conv(x_dict, edge_index_dict).items()}
        return x_dict


@pytest.mark.parametrize("seed", range(24))
def test_heterogeneous_models(seed):
    rng = seeded(seed)
    data, aggr = typed_graph(rng), rng.choice(["sum", "sum", "mean", "max"])
    if seed % 2:
        layers = [nn.SAGEConv, nn.GraphConv, lambda *sizes: nn.GATConv(*sizes, add_self_loops=False)]
        layer = rng.choice(layers)
        model = Typed(data.edge_types, lambda: layer((-1, -1), 6), aggr)
    else:
        sage = nn.GraphSAGE((-1, -1), 6, 2, aggr=rng.choice(["mean", "max"]), norm=rng.choice([None, "batch_norm"]))
        plain = rng.choice([sage, sage, nn.GAT((-1, -1), 6, 2, add_self_loops=False)])
        model = nn.to_hetero(plain, data.metadata(), aggr)
    model(data.x_dict, data.edge_index_dict)
    source, of = rng.choice([data, hivemem.pyg.from_data(data)]), rng.choice(data.node_types)
    assert_twins(
        model,
        lambda model, batch: model(batch.x_dict, batch.edge_index_dict)[of][: batch[of].batch_size],
        lambda model: first_batch(NeighborLoader, source, [3, 2], of, batch_size=6, model=model),
        lambda output: output[of],
    )


class Handwritten(torch.nn.Module):
    """It has an encoder, a skip, a write in place, and between its layers whatever `middle` does."""

    def __init__(self, conv, middle):
        super().__init__()
        self.encoder, self.first, self.second, self.middle = torch.nn.Linear(WIDTH, 6), conv(), conv(), middle

    def forward(self, x, edge_index):
        x = self.encoder(x)
        h = self.first(x, edge_index).clone()
        h += x
        h.relu_()
        return self.second(self.middle(h), edge_index).log_softmax(-1)


CONVS = {
    "graph": lambda: nn.GraphConv(6, 6),
    "transformer": lambda: nn.TransformerConv(6, 3, heads=2, beta=True),
    "edge": lambda: nn.EdgeConv(torch.nn.Linear(12, 6)),
    "two hops": lambda: nn.TAGConv(6, 6, K=2),
    "against the edges": lambda: nn.SAGEConv(6, 6, flow="target_to_source"),
}
MIDDLES = {
    "columns": lambda h: torch.cat([h[:, 3:], h[:, :3].tanh()], dim=1).view(-1, 2, 3).softmax(2).flatten(1),
    "mean of all rows": lambda h: h - h.mean(0),
    "softmax over rows": lambda h: h.softmax(0),
    "rows reversed": lambda h: h.flip(0),
    "number of rows": lambda h: h / len(h),
    "write to a copy": lambda h: h + h[:, :3].contiguous().mul_(2).repeat(1, 2),
    "first row": lambda h: h * h[0],
}


@pytest.mark.parametrize("conv", CONVS)
@pytest.mark.parametrize("middle", MIDDLES)
def test_models_that_are_written_by_hand(conv, middle):
    data = graph(seeded(3))
    run = lambda model, batch: model(batch.x, batch.edge_index)[: batch.batch_size]
    model = Handwritten(CONVS[conv], MIDDLES[middle])
    assert_twins(model, run, lambda model: first_batch(NeighborLoader, data, [3, 3], batch_size=4, model=model))


@pytest.mark.parametrize("negatives", [None, "binary", "triplet"])
@pytest.mark.parametrize("disjoint", [False, True])
def test_batches_of_links(negatives, disjoint):
    data, options = graph(seeded(3)), {"neg_sampling": negatives, "disjoint": disjoint, "exclude": "answers"}
    make = lambda model: first_batch(LinkNeighborLoader, data, [3, 2], batch_size=5, model=model, **options)
    batch = make(None)
    ends = batch.edge_label_index if negatives != "triplet" else torch.stack([batch.src_index, batch.dst_neg_index])
    run = lambda model, batch: on_all_rows(model, batch)[ends]
    assert "edge_index" not in assert_twins(nn.GraphSAGE(WIDTH, 8, 2), run, make, lambda output: output[ends])


def test_features_that_need_gradients_get_them():
    data, model = graph(seeded(3)), nn.GraphSAGE(WIDTH, 8, 2)
    data.x.requires_grad_()
    batch = first_batch(NeighborLoader, data, [3, 3], batch_size=4, model=Blockwise(model))
    found, expected = (
        torch.autograd.grad(output.square().sum(), data.x, retain_graph=True)
        for output in (Blockwise(model)(batch), on_seeds(model, batch))
    )
    assert_close(found, expected)


@pytest.mark.parametrize("kind", OWN)
@pytest.mark.parametrize("seed", range(8))
def test_inference_gives_every_node_its_output(kind, seed, monkeypatch):
    monkeypatch.setattr(hivemem.pyg._blockwise._steps, "_EDGES_AT_ONCE", 40)
    rng = seeded(seed)
    model, data = random_model(rng, kind, 2)
    was_training, found = model.training, Blockwise(model).inference(rng.choice([data, hivemem.pyg.from_data(data)]))
    assert model.training == was_training and not found.requires_grad
    assert_close(found, on_all_rows(model.eval(), data))


def test_inference_of_several_types_shows_its_progress(capsys):
    data = typed_graph(seeded(0))
    model = nn.to_hetero(nn.GraphSAGE(-1, 6, 2), data.metadata())
    assert_close(Blockwise(model).inference(data), model(data.x_dict, data.edge_index_dict))
    assert "100%" in capsys.readouterr().err
