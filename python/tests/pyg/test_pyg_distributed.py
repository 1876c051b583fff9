"""Scripts that were written against `torch_geometric.distributed`."""

import errno
import fcntl
import json
import multiprocessing
import os
import time
from collections import defaultdict
from pathlib import Path

import hivemem
import pytest
import torch
from hivemem.pyg.distributed import (
    DistContext,
    DistLinkNeighborLoader,
    DistNeighborLoader,
    DistNeighborSampler,
    LocalFeatureStore,
    LocalGraphStore,
    Partitioner,
    _folder,
)
from pyg_graphs import EDGE_TYPES, check_rows, heterogeneous, homogeneous
from torch.torch_version import TorchVersion
from torch_geometric.data import Data

ALONE = ("127.0.0.1", 29500, DistContext(0, 0, 2, 2, "test"))


def open_part(root, part):
    return LocalFeatureStore.from_partition(root, part), LocalGraphStore.from_partition(root, part)


def segments():
    """The shared memory that this process has mapped."""
    return {line.split()[4] for line in Path("/proc/self/maps").read_text().splitlines() if "memfd:" in line}


def load_own_nodes(rank, root):
    context, seeds = DistContext(rank.index, rank.index, 2, 2, "test"), {}
    for data, types in (homogeneous(), [None]), (heterogeneous(), ["v0", "v1"]):
        before = segments()
        features, graph = stores = open_part(root / type(data).__name__, rank.index)
        one, other = rank.all_gather_object(segments() - before)
        assert one == other != set()
        assert graph.meta["is_hetero"] is features.meta["is_hetero"] is (types != [None])
        for of, is_async in [(of, is_async) for of in types for is_async in (True, False)]:
            own = seeds[of] = features.get_global_id(of)
            options = {"batch_size": 10, "drop_last": True, "concurrency": 10, "async_sampling": is_async}
            loader = DistNeighborLoader(stores, [1], "127.0.0.1", 29500, context, (of, own) if of else own, **options)
            assert str(loader).startswith("DistNeighborLoader") and str(os.getpid()) in str(loader)
            assert isinstance(loader.dist_sampler, DistNeighborSampler)
            batches = list(loader)
            assert len(batches) == len(own) // 10 > 0
            for step, batch in enumerate(batches):
                check_rows(batch, data)
                assert torch.equal((batch[of] if of else batch).n_id[:10], own[10 * step :][:10])
                for edge_type in EDGE_TYPES if of else [None]:
                    edges, e_id = (
                        (data[edge_type].edge_index, batch[edge_type].e_id) if of else (data.edge_index, batch.e_id)
                    )
                    assert torch.equal(graph._edge_index[(edge_type, "coo")][:, e_id], edges[:, e_id])
    return {of: own.tolist() for of, own in seeds.items()}


def test_two_processes_load_their_own_nodes_from_one_copy_of_the_whole_graph(tmp_path):
    for data in homogeneous(), heterogeneous():
        Partitioner(data, 2, tmp_path / type(data).__name__).generate_partition()
    one, other = hivemem.launch(load_own_nodes, 2, (tmp_path,), timeout=300)
    for of, count in (None, 60), ("v0", 70), ("v1", 50):
        assert sorted(one[of] + other[of]) == list(range(count))


def test_one_process_reads_a_folder_that_has_no_locks_and_another_takes_over_if_it_dies(tmp_path, monkeypatch):
    Partitioner(homogeneous(), 3, tmp_path).generate_partition()
    context, read = multiprocessing.get_context("fork"), _folder._read
    reads, start, end = context.Value("i"), context.Barrier(4), context.Barrier(3)

    def read_slowly(root):
        with reads.get_lock():
            reads.value += 1
            is_first = reads.value == 1
        time.sleep(0.2)
        return os._exit(7) if is_first else read(root)

    def refuse(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    def body(part):
        start.wait(300)
        stores = open_part(tmp_path, part)
        end.wait(300)
        del stores

    monkeypatch.setattr(_folder, "_read", read_slowly)
    monkeypatch.setattr(fcntl, "flock", refuse)
    processes = [context.Process(target=body, args=(number % 3,), daemon=True) for number in range(4)]
    for process in processes:
        process.start()
    for process in processes:
        process.join(300)
    assert sorted(process.exitcode for process in processes) == [0, 0, 0, 7] and reads.value == 2


def join_parts_made_in_memory(rank):
    data = homogeneous()
    nodes = torch.arange(rank.index, 60, 2)
    edges = (data.edge_index[1] % 2 == rank.index).nonzero().view(-1)
    features = LocalFeatureStore.from_data(nodes, data.x[nodes], data.y[nodes], edges, data.edge_attr[edges])
    graph = LocalGraphStore.from_data(edges, data.edge_index[:, edges], 60)
    features.num_partitions = graph.num_partitions = 2
    assert torch.equal(features.get_tensor_from_global_id(None, "x", nodes.flip(0)), data.x[nodes.flip(0)])
    context = DistContext(rank.index, rank.index, 2, 2, "test")
    # The port only names the group.
    (batch,) = DistNeighborLoader((features, graph), [-1], "127.0.0.1", os.getppid(), context, batch_size=60)
    check_rows(batch, data)
    assert hivemem.current_rank() is rank
    return batch.num_edges


def test_parts_that_were_made_in_memory_are_joined():
    assert hivemem.launch(join_parts_made_in_memory, 2, start_method="fork", timeout=300) == [200, 200]


def test_a_part_has_its_own_rows_and_reaches_all(tmp_path):
    data = homogeneous()
    Partitioner(data, 3, tmp_path).generate_partition()
    features, graph = open_part(tmp_path, 2)
    own, edges = features.get_global_id(None), features.get_global_id((None, None))
    assert torch.equal(features.get_tensor(None, "x"), data.x[own]) and features.get_tensor_size(None, "y") == own.shape
    assert torch.equal(features.get_tensor((None, None), "edge_attr"), data.edge_attr[edges])
    assert torch.equal(features.lookup_features(torch.arange(60)).wait(), data.x)
    assert graph.get_partition_ids_from_nids(data.edge_index[1, edges]).unique().tolist() == [2]
    assert graph.get_partition_ids_from_eids(edges).unique().tolist() == [2]
    with pytest.raises(ValueError, match="no part 3"):
        open_part(tmp_path, 3)


def test_links_labels_and_times_work_and_a_with_block_ends_the_epoch(tmp_path):
    data = homogeneous()
    data.edge_time = torch.randperm(200)
    Partitioner(data, 2, tmp_path).generate_partition()
    stores = open_part(tmp_path, 0)
    stores[0].labels = -torch.arange(60)
    options = {"edge_label_time": data.edge_time, "time_attr": "edge_time", "neg_sampling_ratio": 1, "batch_size": 20}
    loader = DistLinkNeighborLoader(stores, [2, 2], *ALONE, **options)
    with loader as batches:
        batch, deadline = next(batches), time.monotonic() + 60
        while loader.channel.empty():
            assert time.monotonic() < deadline, "no batch was prepared ahead"
            time.sleep(0.001)
    assert loader.channel.empty() and list(batches) == []
    check_rows(batch, data)
    assert torch.equal(batch.y, -batch.n_id) and batch.edge_label.tolist() == [1] * 20 + [0] * 20
    assert (batch.edge_time <= batch.edge_label_time[batch.batch[batch.edge_index[1]]]).all()


def test_links_may_have_the_type_none(tmp_path):
    data = homogeneous()
    Partitioner(data, 2, tmp_path).generate_partition()
    for given, expected in (data.edge_index[:, 5:9], data.edge_index[:, 5:9]), (None, data.edge_index):
        (batch,) = DistLinkNeighborLoader(open_part(tmp_path, 0), [1], *ALONE, (None, given), batch_size=200)
        assert torch.equal(batch.n_id[batch.edge_label_index], expected)


@pytest.mark.parametrize("name", ["META.json", "node_map.pt", "part_1/node_feats.pt"])
@pytest.mark.parametrize("share", [0, 0.5])
def test_a_truncated_file_is_named(tmp_path, name, share):
    Partitioner(homogeneous(), 2, tmp_path).generate_partition()
    os.truncate(tmp_path / name, int(share * (tmp_path / name).stat().st_size))
    with pytest.raises(ValueError, match=name):
        open_part(tmp_path, 0)


class MakesAFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


@pytest.mark.parametrize(
    ("version", "error", "cause"),
    [
        (torch.__version__, ValueError, "cannot read .*node_map.pt"),
        (TorchVersion("2.5.1"), RuntimeError, "install torch 2.10 or later"),
        (TorchVersion("2.9.1+cpu"), RuntimeError, "install torch 2.10 or later"),
    ],
)
def test_no_code_runs_from_a_folder_and_a_torch_that_cannot_promise_that_is_refused(
    tmp_path, monkeypatch, version, error, cause
):
    Partitioner(homogeneous(), 2, tmp_path).generate_partition()
    torch.save(MakesAFolder(tmp_path / "made"), tmp_path / "node_map.pt")
    monkeypatch.setattr(torch, "__version__", version)
    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")
    with pytest.raises(error, match=cause):
        open_part(tmp_path, 0)
    assert not (tmp_path / "made").exists()


def test_a_folder_that_is_written_again_is_read_again(tmp_path):
    Partitioner(homogeneous(), 2, tmp_path).generate_partition()
    earlier = open_part(tmp_path, 0)
    Partitioner(homogeneous(seed=1), 2, tmp_path).generate_partition()
    for stores, seed in (earlier, 0), (open_part(tmp_path, 0), 1):
        check_rows(DistNeighborLoader(stores, [-1], *ALONE)(stores[0].get_global_id(None)), homogeneous(seed=seed))


def test_a_folder_in_the_form_that_pyg_writes_is_read(tmp_path):
    """It has IDs with their types' offsets, a `defaultdict`, and `None` for features that are absent."""
    types, ids = [("a", "to", "b"), ("b", "to", "a")], torch.tensor
    meta = {"num_parts": 2, "node_types": ["a", "b"], "edge_types": types, "node_offset": [0, 2]}
    (tmp_path / "META.json").write_text(json.dumps(meta | {"is_hetero": True, "is_sorted": True}))
    files = {
        f"{name}.pt": ids([1, 0]) for name in ("node_map/a", "node_map/b", "edge_map/a__to__b", "edge_map/b__to__a")
    }
    for part, own in enumerate([1, 0]):
        graph, edge_feats = {}, defaultdict(dict)
        for k, of in enumerate(types):
            graph[of] = {"edge_id": ids([2 * k + own]), "row": ids([1 - own]), "col": ids([own]), "size": (2, 2)}
            edge_feats[of] |= {"global_id": ids([own]), "feats": {"edge_attr": ids([10.0 * k + own])}}
        a = {"global_id": ids([own]), "id": ids([own]), "feats": {"x": None}}
        b = {"global_id": ids([2 + own]), "id": ids([own]), "feats": {"x": ids([[5.0 + own]])}}
        files |= {f"part_{part}/graph.pt": graph, f"part_{part}/edge_feats.pt": edge_feats}
        files[f"part_{part}/node_feats.pt"] = {"a": a, "b": b}
    for name, contents in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        torch.save(contents, tmp_path / name)
    torch.serialization.add_safe_globals([defaultdict])
    batch = DistNeighborLoader(open_part(tmp_path, 0), [-1], *ALONE, "a")([0, 1])
    assert defaultdict in torch.serialization.get_safe_globals()
    assert batch["b"].n_id.tolist() == [1, 0] and batch["b"].x.tolist() == [[6], [5]] and "x" not in batch["a"]
    assert batch[types[1]].e_id.tolist() == [0, 1] and batch[types[1]].edge_attr.tolist() == [10, 11]


def test_a_partition_that_fails_leaves_the_earlier_one_and_a_new_one_is_no_more_open(tmp_path, monkeypatch):
    def files():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    turns, save = iter(range(3)), torch.save

    def fill_the_disk(contents, file):
        if next(turns, None) is None:
            raise OSError("the disk is full")
        save(contents, file)

    def partition(value):
        data = Data(x=torch.full((4, 1), value), edge_index=torch.tensor([[0, 2], [1, 3]]))
        Partitioner(data, 2, tmp_path).generate_partition()

    partition(1.0)
    before = files()
    with monkeypatch.context() as patch, pytest.raises(OSError, match="full"):
        patch.setattr(torch, "save", fill_the_disk)
        partition(2.0)
    assert files() == before

    features = tmp_path / "part_0/node_feats.pt"
    features.chmod(0o600)
    partition(2.0)
    assert (features.stat().st_mode & 0o777, files().keys()) == (0o600, before.keys())
    assert torch.load(features, weights_only=True)["feats"]["x"].tolist() == [[2.0]] * 2


def test_a_new_loader_sees_a_write_to_a_part_in_memory():
    x, edges = torch.zeros(3, 1), torch.tensor([[1], [0]])
    stores = LocalFeatureStore.from_data(torch.arange(3), x), LocalGraphStore.from_data(None, edges, 3, is_sorted=True)
    assert DistNeighborLoader(stores, [1], *ALONE)([0]).n_id.tolist() == [0, 1]
    x.numpy()[2], edges.numpy()[0] = 7, 2
    assert DistNeighborLoader(stores, [1], *ALONE)([0]).x.tolist() == [[0], [7]]


def test_a_type_in_a_folder_may_have_a_colon(tmp_path):
    data, of = heterogeneous().rename("v0", "ns:v0"), "ns:v0"
    Partitioner(data, 2, tmp_path).generate_partition()
    assert (tmp_path / "node_map" / f"{of}.pt").exists()
    stores = open_part(tmp_path, 0)
    assert {attr.edge_type for attr in stores[1].get_all_edge_attrs()} == set(data.edge_types)
    check_rows(next(iter(DistNeighborLoader(stores, [2, 2], *ALONE, (of, stores[0].get_global_id(of))))), data)
