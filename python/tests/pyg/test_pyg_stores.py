"""The stores, alone and among ranks, and loading from stores of any kind."""

import hivemem
import numpy as np
import pytest
import torch
import torch_geometric.data as pyg
from hivemem.pyg import FeatureStore, GraphStore, LinkNeighborLoader, NeighborLoader, NeighborSampler, from_data
from pyg_graphs import EDGE_TYPES, check_rows, heterogeneous, homogeneous
from torch_geometric.loader import LinkLoader, NodeLoader
from torch_geometric.testing import MyFeatureStore, MyGraphStore


def filled(data, features, graph):
    for store in data.node_stores:
        features.put_tensor(store.x, store._key, "x", None)
    for store in data.edge_stores:
        features.put_tensor(store.edge_attr, store._key, "edge_attr", None)
        graph.put_edge_index(tuple(store.edge_index), store._key, "coo", size=store.size())
    return features, graph


def test_tensors_are_put_got_updated_and_removed():
    store, x = FeatureStore(), torch.arange(12.0).view(4, 3)
    assert store.put_tensor(x, "a", "x", None)
    assert torch.equal(store.get_tensor("a", "x", None), x) and torch.equal(store["a", "x", 2], x[2])
    assert torch.equal(store["a", "x", torch.tensor([3, 0])], x[[3, 0]]) and torch.equal(store["a"].x[1:3], x[1:3])
    assert store.get_tensor_size("a", "x") == (4, 3) and store.get_tensor_size("a", "x", slice(1)) == (1, 3)
    assert store.update_tensor(-x[:1], "a", "x", torch.tensor([2])) and store.put_tensor(x[3], "a", "x", 0)
    assert store["a", "x", None][:, 1].tolist() == [10, 4, -1, 10]
    store.put_tensor(np.array([7, 8]), "a", "y", torch.tensor([3, 1]))
    assert store["a", "y", None].tolist() == [0, 8, 0, 7]
    assert [attr.attr_name for attr in store.get_all_tensor_attrs()] == ["x", "y"]
    assert store.remove_tensor("a", "x", None) and not store.remove_tensor("a", "x", None)
    assert store.get_tensor_size("a", "x") is None
    with pytest.raises(KeyError, match="'x'"):
        store.get_tensor("a", "x", None)


def test_a_frozen_store_never_changes():
    store = FeatureStore(frozen=True)
    store["a", "x", None] = torch.ones(4)
    store["a", "x", None].zero_()
    with pytest.raises(Exception, match="frozen"):
        store.update_tensor(torch.zeros(4), "a", "x")
    assert store["a", "x", None].tolist() == [1] * 4


@pytest.mark.parametrize("kind", [GraphStore, MyGraphStore])
@pytest.mark.parametrize("layout, edges", [("csr", ([0, 2, 2, 3], [1, 3, 0])), ("csc", ([2, 0, 0], [0, 1, 2, 2, 3]))])
def test_compressed_layouts_come_back_and_are_sampled(kind, layout, edges):
    graph, of = kind(), ("a", "to", "b")
    graph.put_edge_index(tuple(map(torch.tensor, edges)), of, layout, size=(3, 4))
    assert [end.tolist() for end in graph.get_edge_index(of, layout, size=(3, 4))] == list(edges)
    (batch,) = NeighborLoader((FeatureStore(), graph), [-1], "b", batch_size=4)
    sources, destinations = batch[of].edge_index
    assert list(zip(batch["a"].n_id[sources].tolist(), destinations.tolist(), strict=True)) == [(2, 0), (0, 1), (0, 3)]


def test_a_further_layout_leaves_the_first_alone():
    data, of = heterogeneous(), EDGE_TYPES[1]
    features, graph = filled(data, FeatureStore(), GraphStore())
    rows, pointers, _ = graph.csc([of], store=True)
    assert torch.equal(torch.stack(graph.get_edge_index(of, "coo")), data[of].edge_index)
    check_rows(next(iter(NeighborLoader((features, graph), [2], "v1", batch_size=9))), data)
    assert graph.remove_edge_index(of, "coo") and not graph.remove_edge_index(of, "coo")
    assert all(map(torch.equal, graph.get_edge_index(of, "csc"), (rows[of], pointers[of])))
    with pytest.raises(KeyError):
        graph.get_edge_index(of, "coo")
    with pytest.raises(ValueError, match="pointers"):
        graph.put_edge_index((torch.tensor([0]), torch.tensor([0, 2])), of, "csc")


@pytest.mark.parametrize("features", [FeatureStore, lambda: FeatureStore(frozen=True), MyFeatureStore])
@pytest.mark.parametrize("graph", [GraphStore, MyGraphStore])
@pytest.mark.parametrize("make, seeds, links", [(homogeneous, None, None), (heterogeneous, "v1", EDGE_TYPES[2])])
def test_node_and_edge_rows_follow_their_ids_through_any_stores(features, graph, make, seeds, links):
    stores = filled(make(), features(), graph())
    for loader in (
        NeighborLoader(stores, [2, 2], seeds, batch_size=32),
        LinkNeighborLoader(stores, [2], links, batch_size=99),
    ):
        assert len(loader) > 1
        for batch in loader:
            check_rows(batch, make())


def test_features_tell_the_number_of_nodes_where_the_edges_do_not():
    for graph in GraphStore(), MyGraphStore():
        features = FeatureStore()
        features["a", "x", None], features["b", "x", None] = torch.arange(5), torch.arange(2)
        graph.put_edge_index((torch.tensor([0]), torch.tensor([1])), ("a", "to", "a"), "coo")
        for of, count in ("a", 5), ("b", 2):
            (batch,) = NeighborLoader((features, graph), [1], of, batch_size=9)
            assert batch[of].x.tolist() == list(range(count))


def test_stock_loaders_run_on_a_dataset_and_get_no_misplaced_edge_rows():
    data, dataset = homogeneous(), from_data(homogeneous())
    stores, sampler = (FeatureStore(dataset), GraphStore(dataset)), NeighborSampler(dataset, [2, 2])
    nodes = NodeLoader(stores, sampler, torch.arange(60), batch_size=9)
    links = LinkLoader(stores, sampler, (None, data.edge_index), neg_sampling="binary", batch_size=99)
    for batch in [*nodes, *links]:
        assert torch.equal(batch.x, data.x[batch.n_id]) and "edge_attr" not in batch
        assert torch.equal(batch.n_id[batch.edge_index], data.edge_index[:, batch.e_id])


def test_a_batch_from_stores_may_have_a_class_of_its_own():
    class Mine(pyg.Data):
        pass

    stores = filled(homogeneous(), FeatureStore(), GraphStore())
    assert type(NeighborLoader(stores, [1], custom_cls=Mine)([0])) is Mine


def put_together(rank):
    data, features, graph = homogeneous(), FeatureStore(), GraphStore()
    # The middle rank has nothing, and its dtype does not count.
    nodes, edges = [(slice(25), slice(150)), (slice(0), slice(0)), (slice(25, 60), slice(150, 200))][rank.index]
    features.put_tensor(data.x[nodes] if rank.index != 1 else torch.empty(0, dtype=torch.int8), None, "x", None)
    features.put_tensor(data.y[nodes].flip(0), None, "y", torch.arange(60)[nodes].flip(0))
    features.put_whole_tensor(data.edge_attr if rank.index == 2 else None, (None, None), "edge_attr", root=2)
    graph.put_edge_index(data.edge_index[:, edges], None, "coo", size=(60, 60))
    seeds = []
    for batch in NeighborLoader((features, graph), [2, 2], batch_size=7, shuffle=True, shard=rank):
        check_rows(batch, data)
        assert torch.equal(batch.y, data.y[batch.n_id])
        seeds += batch.input_id.tolist()
        rank.barrier()

    features.update_tensor(torch.tensor([100 + rank.index]), None, "y", torch.tensor([rank.index]))
    rank.barrier()
    assert features.get_tensor(None, "y", slice(3)).tolist() == [100, 101, 102]
    with pytest.raises(ValueError, match="alike"):
        features.put_tensor(torch.ones(1, 1 + rank.index), None, "z", None)
    with pytest.raises(TypeError, match="rank 1"):
        features.put_tensor(["text"] if rank.index == 1 else [1], None, "z", None)
    with pytest.raises(IndexError, match="edge 2"):
        graph.put_edge_index(torch.tensor([[0], [30 * rank.index]]), None, "coo", size=(60, 60))
    assert torch.equal(torch.stack(graph.get_edge_index(None, "coo")), data.edge_index)
    graph.put_whole_edge_index(None if rank.index else data.edge_index[:, :5], None, "coo")
    assert len(graph.get_edge_index(None, "coo")[0]) == 5
    return seeds


def test_ranks_put_their_slices_and_all_see_the_whole():
    assert sorted(np.concatenate(hivemem.launch(put_together, 3, start_method="fork", timeout=300))) == list(range(60))


def test_ranks_of_torch_distributed_put_together(script, run_python):
    program = """
        import os, torch, torch.distributed as dist
        from hivemem.pyg import FeatureStore

        def work(index):
            dist.init_process_group("gloo", f"file://{os.getcwd()}/store", rank=index, world_size=2)
            store = FeatureStore()
            store["a", "x", None] = torch.full((index + 1,), index)
            assert store["a", "x", None].tolist() == [0, 1, 1]
            dist.barrier()
            dist.destroy_process_group()

        torch.multiprocessing.start_processes(work, nprocs=2, start_method="fork")
    """
    run_python(script(program))


def test_a_thousand_relations_are_put_one_by_one_while_their_node_types_grow():
    graph, features, relations = GraphStore(), FeatureStore(), 1000
    for number in range(relations):
        graph.put_edge_index((torch.tensor([number]), torch.tensor([number // 2])), ("a", f"r{number}", "b"), "coo")
        if number in (10, relations - 1):
            ends = [graph.get_edge_index(("a", f"r{other}", "b"), "coo") for other in range(number + 1)]
            assert [(row.item(), col.item()) for row, col in ends] == [(n, n // 2) for n in range(number + 1)]
    features.put_tensor(torch.arange(relations), "a", "x", None)
    seeds = ("b", torch.tensor([0, relations // 2 - 1]))
    [batch] = NeighborLoader((features, graph), [1], input_nodes=seeds, batch_size=2)
    assert sorted(batch["a"].x.tolist()) == [0, 1, relations - 2, relations - 1]
