"""PyG's other samplers. The engine's tests have their distributions."""

import copy
import gc
import pickle
import runpy
import weakref
from pathlib import Path

import hivemem
import hivemem.torch
import pytest
import torch
import torch_geometric
from hivemem import pyg
from pyg_graphs import assert_same, check_rows, heterogeneous, homogeneous
from torch_geometric.data import Batch, Data
from torch_geometric.utils import sort_edge_index

METAPATH = [("v1", "e0", "v0"), ("v0", "e0", "v1")]
LOADERS = {
    "clusters": lambda data, **options: pyg.ClusterLoader(pyg.ClusterData(data, 8, log=False), batch_size=2, **options),
    "nodes": lambda data, **options: pyg.GraphSAINTNodeSampler(data, 20, 4, 5, log=False, **options),
    "edges": lambda data, **options: pyg.GraphSAINTEdgeSampler(data, 10, 4, **options),
    "walks": lambda data, **options: pyg.GraphSAINTRandomWalkSampler(data, 5, 3, 4, **options),
    "shadow": lambda data, **options: pyg.ShaDowKHopSampler(data, 2, 2, batch_size=15, **options),
}


def epoch(loader):
    torch.manual_seed(1)
    return list(loader)


@pytest.mark.parametrize("name", LOADERS)
def test_batches_have_their_rows_whatever_the_workers_and_the_kind_of_data(name):
    data = homogeneous()
    loader = LOADERS[name](data, shuffle=True)
    batches = epoch(loader)
    assert len(batches) == len(loader) == 4
    others = [epoch(LOADERS[name](data, shuffle=True, num_workers=workers)) for workers in (0, 3)]
    shared = epoch(LOADERS[name](pyg.from_data(data), shuffle=True))
    for batch, of_dataset, *same in zip(batches, shared, *others, strict=True):
        check_rows(batch, data)
        check_rows(of_dataset, data)
        assert torch.equal(batch.n_id, of_dataset.n_id) and torch.equal(batch.y, of_dataset.y)
        for other in same:
            assert_same(batch, other)
    assert not torch.equal(torch.cat([batch.n_id for batch in batches]), torch.cat([batch.n_id for batch in loader]))

    data.x.neg_()
    for batch in *pickle.loads(pickle.dumps(loader)), *loader:
        check_rows(batch, data)
    gc.disable()
    try:
        gone = weakref.ref(loader)
        del loader
        assert gone() is None
    finally:
        gc.enable()


@pytest.mark.parametrize("name", LOADERS)
def test_shards_have_as_many_batches_and_other_ones(name):
    shares = [epoch(LOADERS[name](homogeneous(), shard=(index, 3))) for index in range(3)]
    assert [len(share) for share in shares] == [2, 2, 2]
    batches = [batch for share in shares for batch in share]
    assert len({tuple(batch.n_id.tolist()) for batch in batches}) == 6
    if name in ("clusters", "shadow"):
        own = torch.cat([batch.n_id[batch.root_n_id] if name == "shadow" else batch.n_id for batch in batches])
        assert sorted(own.tolist()) == list(range(60))


@pytest.mark.parametrize("name", LOADERS)
def test_edges_that_are_replaced_never_lend_their_attributes_to_the_old_ones(name):
    data = homogeneous()
    loader = LOADERS[name](data)
    data.edge_index = data.edge_index.clone()
    check_rows(next(iter(loader)), data)
    data.edge_index, data.edge_attr = sort_edge_index(data.edge_index, data.edge_attr)
    if name in ("clusters", "shadow"):
        check_rows(next(iter(loader)), homogeneous())
    else:
        with pytest.raises(RuntimeError, match="edges have been replaced"):
            iter(loader)


def test_torchs_processes_can_be_the_workers():
    data = homogeneous()
    for batch in LOADERS["shadow"](data, num_workers=1, multiprocessing_context="fork"):
        check_rows(batch, data)


@pytest.mark.parametrize("sparse_format", ["csr", "csc"])
def test_clusters_are_those_that_pygs_loader_makes_of_the_same_partition(sparse_format):
    data = homogeneous()
    data.edge_index, data.edge_attr = torch_geometric.utils.coalesce(data.edge_index, data.edge_attr)
    clusters = pyg.ClusterData(data, 6, log=False, sparse_format=sparse_format)
    ours, parts = list(pyg.ClusterLoader(clusters, batch_size=2)), list(clusters)
    assert "data" not in vars(clusters) and len(parts) == 6
    theirs = torch_geometric.loader.ClusterLoader(clusters, batch_size=2)
    for batch, expected in zip(ours, theirs, strict=True):
        check_rows(batch, data)
        del batch.n_id, batch.e_id
        assert_same(batch, expected)

    clusters.data.x = clusters.data.x + 1
    data.x = data.x + 1
    for batch in *pyg.ClusterLoader(clusters, batch_size=2), clusters[-1], pickle.loads(pickle.dumps(clusters))[0]:
        check_rows(batch, data)


def test_a_saved_partition_and_saved_norms_serve_only_their_own_graph(tmp_path, capsys):
    def made(data, batch_size=10):
        clusters = pyg.ClusterData(data, 4, save_dir=tmp_path)
        sampler = pyg.GraphSAINTNodeSampler(data, batch_size, sample_coverage=5, save_dir=tmp_path)
        printed = capsys.readouterr().err
        return ["METIS" in printed, "normalization" in printed], [
            clusters[0].n_id,
            sampler.node_norm,
            sampler.edge_norm,
        ]

    of_pyg = tmp_path / "part_4" / "metis.pt"
    of_pyg.parent.mkdir()
    of_pyg.write_bytes(b"of another graph")
    computed, first = made(homogeneous())
    assert computed == [True, True]
    assert made(homogeneous(seed=1))[0] == [True, True] and made(homogeneous(), batch_size=11)[0] == [False, True]
    computed, again = made(homogeneous())
    assert computed == [False, False] and all(map(torch.equal, first, again))

    for path in tmp_path.rglob("*.npz"):
        damaged = bytearray(path.read_bytes())
        damaged[200] ^= 1
        path.write_bytes(damaged)
    computed, again = made(homogeneous())
    assert computed == [True, True] and all(map(torch.equal, first, again))
    assert of_pyg.read_bytes() == b"of another graph"


def test_graph_saint_carries_the_norms_of_its_nodes_and_edges():
    loader = LOADERS["nodes"](homogeneous())
    for batch in loader:
        assert torch.equal(batch.node_norm, loader.node_norm[batch.n_id])
        assert torch.equal(batch.edge_norm, loader.edge_norm[batch.e_id])


def test_shadow_gives_a_batch_of_graphs_with_the_labels_of_their_roots():
    data, roots = homogeneous(), torch.tensor([9, 3, 9])
    (batch,) = pyg.ShaDowKHopSampler(data, 2, -1, roots, batch_size=3)
    assert isinstance(batch, Batch) and batch.num_graphs == 3
    assert torch.equal(batch.n_id[batch.root_n_id], roots) and torch.equal(batch.y, data.y[roots])
    for number, root in enumerate(roots.tolist()):
        nodes, edges, *_ = torch_geometric.utils.k_hop_subgraph(root, 2, data.edge_index, relabel_nodes=True)
        assert torch.equal(batch.n_id[batch.batch == number], nodes)
        own = batch.edge_index[:, batch.batch[batch.edge_index[0]] == number]
        assert torch.equal(own - batch.ptr[number], sort_edge_index(edges))


def test_hgt_gives_the_batches_of_a_node_loader():
    data = heterogeneous()
    samples = {"v0": [4, 3], "v1": [0, 5]}
    batches = epoch(pyg.HGTLoader(data, samples, "v0", batch_size=35, transform=lambda batch: (batch, "seen")))
    assert [note for _, note in batches] == ["seen"] * 2
    for batch, _ in batches:
        check_rows(batch, data)
        assert batch.num_nodes_dict == {"v0": 35 + 7, "v1": 5}
        assert set(batch["v0"].keys()) == {"x", "n_id", "input_id", "batch_size"}
        assert torch.equal(batch["v0"].n_id[:35], batch["v0"].input_id)
    (batch,) = torch_geometric.loader.NodeLoader(data, pyg.HGTSampler(data, [6]), "v1", batch_size=50)
    check_rows(batch, data)


def test_metapath2vec_has_pygs_numbers_and_weights():
    # Each node has at most one edge, so there is no chance in a walk.
    edges = {METAPATH[0]: torch.tensor([[0, 1], [1, 2]]), METAPATH[1]: torch.tensor([[1, 3], [1, 0]])}
    arguments = edges, 4, METAPATH, 5, 3, 2, 3, {"v0": 4, "v1": 3, "other": 2}
    ours, theirs = pyg.MetaPath2Vec(*arguments), torch_geometric.nn.MetaPath2Vec(*arguments)
    ours.load_state_dict(theirs.state_dict())
    assert (str(ours), ours.start, ours.end) == (str(theirs), theirs.start, theirs.end)
    assert torch.equal(ours("v1"), theirs("v1"))
    for batch, expected in zip(ours.loader(batch_size=2), theirs.loader(batch_size=2), strict=True):
        assert torch.equal(batch[0], expected[0]) and torch.equal(batch[1] < 4, expected[1] < 4)


def test_node2vec_follows_its_attributes_and_a_subclass():
    model = pyg.Node2Vec(torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]]), 4, 3, 3, walks_per_node=20, p=1e-9)
    loader = model.loader(batch_size=3)
    assert all(torch.equal(walks[:, 0], walks[:, 2]) for walks in (model.pos_sample([0, 2]), next(iter(loader))[0]))
    model.p = float("inf")
    assert model.sample([0])[0].tolist() == [[0, 1, 2]] * 20
    assert next(iter(loader))[0][::3].tolist() == [[0, 1, 2]] * 20

    class NoNegatives(pyg.Node2Vec):
        def neg_sample(self, batch):
            return None

    assert next(iter(NoNegatives(torch.tensor([[0], [1]]), 4, 2, 2).loader()))[1] is None


def test_a_whole_model_that_is_saved_opens_in_a_later_process(tmp_path, run_python):
    model = pyg.Node2Vec(hivemem.Dataset([[0, 1], [1, 2]]), 4, 3, 3)
    torch.save(copy.deepcopy(model), tmp_path / "model.pt")
    del model
    load = "import torch; print(torch.load('model.pt', weights_only=False).pos_sample([0]).tolist())"
    assert run_python("-c", load) == "[[0, 1, 2]]\n"


def train_one_table(rank, name):
    torch.manual_seed(rank.index)
    if name == "node2vec":
        model, of = pyg.Node2Vec(homogeneous().edge_index, 8, 4, 3, 4, embedding=hivemem.torch.Embedding), ()
    else:
        edges, of = heterogeneous().edge_index_dict, ("v1",)
        model = pyg.MetaPath2Vec(edges, 8, METAPATH, 4, 3, 4, embedding=hivemem.torch.Embedding)
    optimizer, losses = hivemem.torch.SparseAdam([model.embedding], lr=0.1), []
    loader = model.loader(batch_size=10, shard=rank)
    for _ in range(8):
        for walks in loader:
            optimizer.zero_grad()
            losses.append(model.loss(*walks))
            losses[-1].backward()
            optimizer.step()
    assert losses[-1] < 0.7 * losses[0]
    assert torch.equal(model(*of)[[3, -1]], model(*of, [3, -1]))
    return model(*of).tolist()


@pytest.mark.parametrize("name", ["node2vec", "metapath2vec"])
def test_two_ranks_train_one_table(name):
    one, other = hivemem.launch(train_one_table, 2, (name,), start_method="fork")
    assert one == other


@pytest.mark.parametrize(
    ("make", "error", "words"),
    [
        (lambda: pyg.ClusterData(homogeneous(), 61, log=False), ValueError, "more parts than nodes"),
        (lambda: pyg.ClusterData(heterogeneous(), 2), TypeError, "takes a homogeneous graph"),
        (lambda: pyg.ClusterLoader([homogeneous()]), TypeError, "hivemem.pyg.ClusterData"),
        (lambda: pyg.GraphSAINTNodeSampler(Data(num_nodes=3), 2), ValueError, "the graph has none"),
        (lambda: LOADERS["nodes"](homogeneous().update({"node_norm": torch.ones(60)})), ValueError, "node_norm"),
        (lambda: type("Own", (pyg.GraphSAINTNodeSampler,), {"_sample_nodes": 0})(None, 1), TypeError, "never"),
        (lambda: pyg.ShaDowKHopSampler(homogeneous(), 2, 2, [60]), IndexError, "60"),
        (lambda: pyg.ShaDowKHopSampler(homogeneous(), 2.5, 2), TypeError, "depth"),
        (lambda: pyg.HGTLoader(heterogeneous(), {"v0": [1]}, "v0"), ValueError, '"v1" has no numbers'),
        (lambda: pyg.HGTLoader(heterogeneous(), [1], "v0", time_attr="time"), TypeError, "time_attr is an option"),
        (lambda: pyg.HGTLoader(heterogeneous(), 4, "v0"), TypeError, "a number for each hop"),
        (lambda: pyg.LightningNodeData(pyg.from_data(homogeneous()), loader="full"), TypeError, "no Dataset"),
        (lambda: pyg.Node2Vec(homogeneous(), 4, 3, 2), TypeError, "not Data"),
        (lambda: pyg.Node2Vec(homogeneous().edge_index, 4, 3, 4), ValueError, "context_size 4"),
        (lambda: pyg.Node2Vec(homogeneous().edge_index, 4, 3, 2, q=0), ValueError, "q must be"),
        (lambda: pyg.MetaPath2Vec(heterogeneous().edge_index_dict, 4, METAPATH[:1], 3, 2), ValueError, "longer"),
        (lambda: pyg.MetaPath2Vec({}, 4, METAPATH, 3, 2), KeyError, "of the metapath"),
        (
            lambda: hivemem.NeighborLoader(hivemem.Dataset([[0], [1]]), [1], method=hivemem.Hgt([1])),
            ValueError,
            "fanout",
        ),
        (lambda: hivemem.LinkNeighborLoader(hivemem.Dataset([[0], [1]]), method=hivemem.Hgt([1])), ValueError, "links"),
    ],
)
def test_a_bad_argument_raises_at_once(make, error, words):
    with pytest.raises(error, match=words):
        make()


def test_every_model_of_the_example_learns_with_no_extension(capsys):
    runpy.run_path(Path(__file__).resolve().parents[2] / "examples" / "pyg_samplers.py", run_name="__main__")
    scores = [float(line.split()[-1]) for line in capsys.readouterr().out.splitlines()]
    # The features alone give about 0.55.
    assert len(scores) == 8 and min(scores) > 0.7, scores
