"""What a node loader's batches hold."""

import copy

import hivemem
import numpy as np
import pytest
import torch
from hivemem.pyg import NeighborLoader, NeighborSampler, from_data
from pyg_graphs import EDGE_TYPES, assert_same_epochs, check_rows, heterogeneous, homogeneous
from torch_geometric.data import Data, HeteroData
from torch_geometric.loader import NodeLoader
from torch_geometric.nn import GraphSAGE
from torch_geometric.sampler import NumNeighbors


def test_a_full_fanout_finds_each_hop_of_the_neighbourhood():
    data = homogeneous()
    sources, destinations = data.edge_index.tolist()
    for batch in NeighborLoader(data, [-1, -1], batch_size=7):
        seen = frontier = set(batch.input_id.tolist())
        nodes, edges = [frontier], []
        for _ in range(2):
            edges.append({k for k, end in enumerate(destinations) if end in frontier})
            frontier = {sources[k] for k in edges[-1]} - seen
            seen = seen | frontier
            nodes.append(frontier)
        assert [set(hop.tolist()) for hop in batch.n_id.split(batch.num_sampled_nodes)] == nodes
        assert [set(hop.tolist()) for hop in batch.e_id.split(batch.num_sampled_edges)] == edges
        check_rows(batch, data)


def test_a_model_gives_the_seeds_what_it_gives_them_on_the_whole_graph():
    torch.manual_seed(0)
    data, model = homogeneous(), GraphSAGE(3, 8, 2)
    batch = NeighborLoader(data, [-1, -1])([5, 6, 7])
    assert torch.allclose(model(batch.x, batch.edge_index)[:3], model(data.x, data.edge_index)[5:8], atol=1e-4)


@pytest.mark.parametrize("options", [{}, {"disjoint": True}, {"subgraph_type": "bidirectional"}, {"directed": True}])
def test_every_kind_of_attribute_is_carried_as_pyg_carries_it(options):
    data = homogeneous()
    data.edge_index = data.edge_index.int().t().contiguous().t()
    data.x = torch.randn(8, 60).t()[:, ::2]
    data.mask, data.half_rows = torch.arange(60) % 2 == 0, torch.randn(60, 2, 2).bfloat16()
    data.complex, data.array = torch.randn(60, dtype=torch.complex64), np.arange(60.0)
    data.edge_weight, data.pair_index = torch.ones(1).expand(200), torch.arange(120).view(2, 60)
    data.name, data.scalar, data.other, data.short = "graph", torch.tensor(3), torch.ones(7), ["a", "b"]
    data.n_id, data.num_nodes = torch.arange(60) + 100, 60
    common = {"input_nodes": data.mask, "batch_size": 8, "shuffle": True}
    stock = NodeLoader(data, NeighborSampler(data, [-1, -1], **options), **common)
    assert_same_epochs(NeighborLoader(data, [-1, -1], **options, **common), stock)


@pytest.mark.filterwarnings("ignore:Cannot convert to bidirectional")
@pytest.mark.parametrize("kind", ["directional", "bidirectional", "induced"])
def test_typed_attributes_are_carried_as_pyg_carries_them(kind):
    data = heterogeneous()
    data.name, data["alone"].num_nodes, data["v1"].note = "graph", 4, "text"
    data["v0", "none", "v1"].edge_index = torch.empty(2, 0, dtype=torch.long)
    common = {"input_nodes": "v1", "batch_size": 16}
    stock = NodeLoader(data, NeighborSampler(data, [-1, -1], kind), **common)
    assert_same_epochs(NeighborLoader(data, [-1, -1], subgraph_type=kind, **common), stock)


def test_lists_and_strings_follow_their_nodes_and_edges():
    data = homogeneous()
    data.title, data.word = [f"n{k}" for k in range(60)], np.array([f"w{k}" for k in range(60)])
    data.edge_note = [{"k": k} for k in range(200)]
    batch = next(iter(NeighborLoader(data, [2], [4, 9], batch_size=2)))
    assert batch.title == [f"n{k}" for k in batch.n_id.tolist()]
    assert batch.word.tolist() == [f"w{k}" for k in batch.n_id.tolist()]
    assert batch.edge_note == [{"k": k} for k in batch.e_id.tolist()] != []


@pytest.mark.parametrize(
    "seeds, input_id",
    [
        ([9, 4], [0, 1]),
        (torch.tensor([9, 0, 4], dtype=torch.int32)[::2], [0, 1]),
        (np.array([9, 4], np.uint8), [0, 1]),
        (range(9, 3, -5), [0, 1]),
        (np.isin(np.arange(60), [4, 9]), [4, 9]),
    ],
)
def test_seeds_may_be_any_list_of_integers_or_a_mask(seeds, input_id):
    (batch,) = NeighborLoader(homogeneous(), [1], seeds, batch_size=5)
    assert batch.input_id.tolist() == input_id and batch.batch_size == 2
    assert batch.n_id[:2].tolist() == ([9, 4] if input_id == [0, 1] else [4, 9])


def test_graphs_with_no_edges_and_loaders_with_no_seeds_work():
    x = torch.randn(5, 2)
    (batch,) = NeighborLoader(Data(x, torch.empty(2, 0, dtype=torch.long), torch.empty(0, 3)), [2, 2], batch_size=5)
    assert torch.equal(batch.x, x) and batch.edge_index.shape == (2, 0) and batch.edge_attr.shape == (0, 3)
    (batch,) = NeighborLoader(Data(x), [2], batch_size=5)
    assert torch.equal(batch.x, x) and "edge_index" not in batch
    (batch,) = NeighborLoader(HeteroData(a={"x": x}), [2], "a", batch_size=5)
    assert torch.equal(batch["a"].x, x)
    loader = NeighborLoader(homogeneous(), [2], [])
    assert len(loader) == 0 and list(loader) == [] and loader([]).x.shape == (0, 3)


def test_each_edge_type_has_its_own_fanout():
    data = heterogeneous()
    fanouts = NumNeighbors({EDGE_TYPES[0]: [0], EDGE_TYPES[2]: [1]}, default=[-1])
    (batch,) = NeighborLoader(data, fanouts, "v0", batch_size=70)
    check_rows(batch, data)
    assert batch[EDGE_TYPES[0]].num_edges == 0
    assert batch[EDGE_TYPES[2]].num_edges == len(data[EDGE_TYPES[2]].edge_index[1].unique())


def test_weights_and_times_choose_the_edges():
    data = homogeneous()
    data.weight, data.time = (torch.arange(200) % 2).float(), torch.arange(60)
    (batch,) = NeighborLoader(data, [2], weight_attr="weight", batch_size=60)
    assert batch.num_edges > 0 and batch.weight.all()
    (batch,) = NeighborLoader(data, [-1, -1], [7, 8], torch.tensor([20, 59]), time_attr="time", batch_size=2)
    assert batch.seed_time.tolist() == [20, 59]
    assert batch.time[batch.batch == 0].max() <= 20 < batch.time[batch.batch == 1].max()


def test_changes_to_the_data_show_in_the_next_batch():
    data = homogeneous()
    loader = NeighborLoader(copy.copy(data), [2], batch_size=10)
    batches = iter(loader)
    next(batches)
    data.x.neg_()
    check_rows(next(batches), data)
    data.x.numpy()[17] = 5
    for batch in loader:
        check_rows(batch, data)
    del loader.data.y
    loader.data.hidden = torch.arange(60)
    batch = next(iter(loader))
    assert "y" not in batch and torch.equal(batch.hidden, batch.n_id)


def test_gradients_reach_features_that_need_them():
    data = homogeneous()
    data.x = torch.nn.Parameter(data.x)
    batch = next(iter(NeighborLoader(data, [2], batch_size=3)))
    batch.x.sum().backward()
    assert set(data.x.grad[:, 0].nonzero().view(-1).tolist()) == set(batch.n_id.tolist())


def test_batches_may_be_held_and_written_to():
    data = homogeneous()
    loader = NeighborLoader(data, [3, 3], batch_size=5)
    held = list(loader)
    for batch in loader:
        batch.x.zero_(), batch.edge_index.zero_()
    for batch in [*held, *loader]:
        check_rows(batch, homogeneous())


@pytest.mark.filterwarnings("ignore:Sparse")
@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr])
def test_a_sparse_adjacency_gives_one(layout):
    dense = torch.rand(20, 20) * (torch.rand(20, 20) < 0.3)
    data = Data(x=torch.ones(20, 1), adj_t=dense.to_sparse(layout=layout))
    batch = next(iter(NeighborLoader(data, [-1], batch_size=4)))
    assert batch.adj_t.layout == layout
    assert torch.equal(batch.adj_t.to_dense()[:4], dense[:4, batch.n_id])


@pytest.mark.parametrize("make, seeds", [(homogeneous, "train"), (heterogeneous, ("v1", "train"))])
def test_a_dataset_gives_the_batches_of_its_data(make, seeds):
    data = make()
    nodes = data.node_stores[-1]
    nodes.train = torch.arange(nodes.num_nodes) % 3 == 0
    for store in data.node_stores:
        store.num_nodes = store.num_nodes
    given = nodes.train if isinstance(seeds, str) else ("v1", nodes.train)
    ours = NeighborLoader(from_data(data), [2, 2], seeds, batch_size=8)
    assert_same_epochs(ours, NeighborLoader(data, [2, 2], given, batch_size=8))


def test_a_graph_of_one_named_type_stays_heterogeneous():
    data, of = HeteroData(), ("a", "to", "a")
    data["a"].x, data[of].edge_index, data[of].edge_attr = homogeneous().x, homogeneous().edge_index, torch.rand(200)
    for given in (data, from_data(data)):
        check_rows(next(iter(NeighborLoader(given, [2], "a", batch_size=9))), data)


def test_pushes_to_a_dataset_show_in_the_next_batch():
    data = hivemem.Dataset([[0, 1], [1, 2]], 3)
    state = data.insert("state", np.zeros(3), "node", frozen=False)
    batches = iter(NeighborLoader(data, [0]))
    next(batches)
    state[1] = 7
    assert next(batches).state.tolist() == [7]


@pytest.mark.parametrize(
    "options, error, words",
    [
        ({"input_nodes": [60]}, IndexError, "60"),
        ({"input_nodes": [0.5]}, TypeError, "integers"),
        ({"input_nodes": torch.ones(3, dtype=torch.bool)}, ValueError, "60 nodes"),
        ({"input_nodes": "train"}, TypeError, "by name"),
        ({"input_time": torch.zeros(60)}, ValueError, "conflicting"),
        ({"time_attr": "when"}, ValueError, "when"),
        ({"weight_attr": "x"}, KeyError, "weight"),
        ({"subgraph_type": "round"}, ValueError, "round"),
        ({"num_neighbors": {("a", "to", "a"): [1]}}, ValueError, "homogeneous"),
        ({"num_neighbors": [-2]}, ValueError, "-2"),
        ({"collate_fn": list}, ValueError, "collate_fn"),
        ({"colour": 1}, TypeError, "colour"),
        ({"shard": (2, 2)}, ValueError, "shard 2"),
        ({"shard": (0, 2), "sampler": [0]}, ValueError, "sampler"),
        ({"data": [1]}, TypeError, "list"),
        ({"data": heterogeneous()}, ValueError, "heterogeneous"),
        ({"data": heterogeneous(), "input_nodes": "v2"}, KeyError, "v2"),
        ({"data": Data(torch.ones(2, 1), torch.tensor([[0], [2]]))}, IndexError, "edge 0"),
        ({"data": Data(torch.ones(2, 1), torch.ones(2, 1))}, TypeError, "float32"),
    ],
)
def test_a_bad_argument_raises_at_once(options, error, words):
    with pytest.raises(error, match=words):
        NeighborLoader(**{"data": homogeneous(), "num_neighbors": [1]} | options)


def test_a_batch_of_many_types_does_not_list_them_for_each(monkeypatch):
    data = hivemem.Dataset({(f"n{at}", "to", "n0"): [[0], [0]] for at in range(100)})
    listings, listed = [], HeteroData.node_types.fget
    monkeypatch.setattr(HeteroData, "node_types", property(lambda batch: listings.append(1) or listed(batch)))
    [batch] = NeighborLoader(data, [1], input_nodes="n0")
    assert len(listings) < 10 and len(batch.node_types) == 100
