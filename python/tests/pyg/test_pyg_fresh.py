"""A batch never has stale data, however the write was made."""

import ctypes
import os
import re
import signal
import threading
from pathlib import Path

import hivemem
import numpy as np
import pytest
import torch
from hivemem.pyg import LinkNeighborLoader, NeighborLoader, NeighborSampler
from pyg_graphs import check_rows, homogeneous
from torch_geometric.data import Data
from torch_geometric.loader import LinkLoader
from torch_geometric.sampler import NegativeSampling


def by_torch(values, index, new):
    values[index] = new


def by_data(values, index, new):
    values.data[index] = new


def by_numpy(values, index, new):
    values.numpy()[index] = new


def by_pointer(values, index, new):
    changed = values.clone()
    changed[index] = new
    ctypes.memmove(values.data_ptr(), changed.data_ptr(), values.nbytes)


every_write = pytest.mark.parametrize("write", [by_torch, by_data, by_numpy, by_pointer])


def wide():
    """Its batches are large enough for the engine to gather."""
    data = homogeneous()
    data.x = torch.arange(60 * 8192.0).view(60, -1)
    return data


@every_write
def test_a_new_loader_sees_one_changed_edge_time_or_weight(write):
    count = 100_000
    ring = torch.stack([torch.arange(count).roll(1), torch.arange(count)])
    data = Data(edge_index=ring, num_nodes=count, edge_time=torch.zeros(count).long(), edge_weight=torch.ones(count))
    loaders = []

    def neighbours(**options):
        loaders.append(NeighborLoader(data, [2], [12_345], **options))
        return next(iter(loaders[-1])).n_id[1:].tolist()

    timed, weighted = {"time_attr": "edge_time", "input_time": [5]}, {"weight_attr": "edge_weight"}
    assert neighbours() == neighbours(**timed) == neighbours(**weighted) == [12_344]
    write(data.edge_index, (0, 12_345), 7)
    assert neighbours() == neighbours(**timed) == neighbours(**weighted) == [7]
    write(data.edge_time, 12_345, 6)
    write(data.edge_weight, 12_345, 0)
    assert neighbours(**timed) == neighbours(**weighted) == []


@every_write
@pytest.mark.parametrize("options", [{}, {"num_workers": 0}, {"num_workers": 2, "prefetch_factor": 4}])
def test_each_batch_shows_the_writes_since_the_one_before(write, options):
    data = wide()
    batches = iter(NeighborLoader(data, [2], batch_size=10, **options))
    for first in range(0, 60, 10):
        if batches._has_workers:
            batches.has_batch()
            assert batches._queue.wait(300)
        write(data.x, (first, 4321), -1)
        write(data.y, first, -1)
        write(data.edge_attr, slice(None), first)
        batch = next(batches)
        check_rows(batch, data)
        assert batch.x[0, 4321] == batch.y[0] == -1


def test_attributes_may_be_replaced_moved_resized_added_and_deleted_between_batches():
    data = wide()
    batches = iter(NeighborLoader(data, [2], batch_size=6))
    for change in [
        lambda: None,
        lambda: data.x.resize_(60, 3 * 8192).fill_(2),
        lambda: data.x.share_memory_().neg_(),
        lambda: setattr(data.x, "data", torch.rand(60, 9000)),
        lambda: setattr(data, "x", torch.rand(60, 100, 70).bfloat16()),
        lambda: setattr(data, "x", torch.rand(9000, 60).t()),
        lambda: setattr(data, "x", torch.rand(60, 20_000) < 0.5),
    ]:
        change()
        check_rows(next(batches), data)
    del data.y
    data.hidden = np.random.default_rng(0).random((60, 5000))
    batch = next(batches)
    assert "y" not in batch and np.array_equal(batch.hidden, data.hidden[batch.n_id])


def test_a_tensor_that_is_replaced_in_a_dataset_shows_in_the_next_batch():
    data = hivemem.Dataset([[0], [1]], 3, node_data={"y": [1, 2, 3]})
    batches = iter(NeighborLoader(data, [0]))
    assert next(batches).y == 1
    del data["y"]
    data.insert("y", [-1, -2, -3], "node")
    assert next(batches).y == -2


def test_seeds_their_times_and_the_fanout_are_read_for_each_batch():
    data, seeds, times = homogeneous(), torch.arange(4), torch.full((4,), 200)
    data.edge_time = torch.arange(200)
    loader = NeighborLoader(data, [-1], seeds, times, time_attr="edge_time")
    batches = iter(loader)
    next(batches)
    by_numpy(seeds, 1, 33)
    assert next(batches).n_id[0] == 33
    by_numpy(times, 2, -1)
    assert next(batches).num_edges == 0 < loader([3]).num_edges
    loader.node_sampler.num_neighbors = [0]
    assert next(batches).num_edges == 0


@pytest.mark.parametrize("stock", [False, True])
def test_labels_and_the_weights_of_negatives_are_read_for_each_batch(stock):
    data, labels, weights = homogeneous(), torch.ones(200), torch.eye(60)[9].clone()
    options = {"edge_label": labels, "neg_sampling": NegativeSampling("binary", 1, dst_weight=weights)}
    loader = (
        LinkLoader(data, NeighborSampler(data, [1]), **options) if stock else LinkNeighborLoader(data, [1], **options)
    )
    batches = iter(loader)
    next(batches)
    by_numpy(labels, 1, 4)
    assert next(batches).edge_label.tolist() == [4, 0]
    by_numpy(weights, [9, 21], [0, 1])
    batch = next(batches)
    assert batch.n_id[batch.edge_label_index[1, 1]] == 21


def test_another_thread_may_write_while_rows_are_gathered():
    data, done = Data(x=torch.zeros(3000, 401, dtype=torch.int32)), threading.Event()
    data.x[:, 0] = torch.arange(3000)

    def scribble():
        while not done.is_set():
            data.x[:, 1:] ^= 1

    writer = threading.Thread(target=scribble)
    writer.start()
    try:
        loader = NeighborLoader(data, [], batch_size=3000, shuffle=True, num_workers=2)
        batches = [batch for _ in range(5) for batch in loader]
    finally:
        done.set()
        writer.join()
    for batch in batches:
        assert torch.equal(batch.x[:, 0].long(), batch.n_id) and 0 <= batch.x[:, 1:].min() <= batch.x[:, 1:].max() <= 1


def test_an_attribute_with_too_few_rows_is_an_error():
    data = wide()
    batches = iter(NeighborLoader(data, [0], range(59, -1, -1), batch_size=10))
    next(batches)
    data.x = data.x[:5]
    with pytest.raises(IndexError, match="49"):
        next(batches)


def private_bytes():
    return 1024 * int(re.search(r"Private_Dirty: +(\d+)", Path("/proc/self/smaps_rollup").read_text())[1])


@pytest.mark.filterwarnings("ignore:This process")
def test_a_loader_copies_no_features_even_in_a_forked_process():
    data = homogeneous(nodes=4096)
    data.x = torch.ones(4096, 4096)
    if not (child := os.fork()):
        try:
            signal.alarm(120)
            torch.set_num_threads(1)
            before = private_bytes()
            batch = next(iter(NeighborLoader(data, [2], batch_size=16)))
            os._exit(0 if batch.x.all() and private_bytes() - before < data.x.nbytes / 2 else 1)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
