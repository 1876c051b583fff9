import dataclasses
import datetime
import gc
import os
import pickle
import signal
from pathlib import Path

import hivemem
import numpy as np
import pandas as pd
import pytest
import torch
from hivemem import Dataset, LinkNeighborLoader, Negatives, NeighborLoader, Tensor

WRITES, CITES = ("author", "writes", "paper"), ("paper", "cites", "paper")
WORKERS = [{"workers": 0}, {"workers": 2}, {"workers": 2, "processes": True}]


@pytest.fixture(scope="module")
def data():
    return Dataset.generate(2000, degree=10, features=16)


def cycle(**tensors):
    """Edge `i` runs from node `i` to the next of six."""
    return Dataset([range(6), [1, 2, 3, 4, 5, 0]], **tensors)


def contents(batches):
    return [(b.n_id.tolist(), b.edge_index.tolist(), b.e_id.tolist(), b["x"].tobytes()) for b in batches]


def test_a_batch_is_laid_out_as_pygs():
    data = cycle(node_data={"x": np.arange(6) * 10}, edge_data={"w": np.arange(6) / 2})
    (batch,) = NeighborLoader(data, [-1, -1], seeds=[3, 0])
    assert (batch.n_id.tolist(), batch.e_id.tolist()) == ([3, 0, 2, 5, 1, 4], [2, 5, 1, 4])
    assert batch.edge_index.tolist() == [[2, 3, 4, 5], [0, 1, 2, 3]]
    assert (batch.num_sampled_nodes, batch.num_sampled_edges, batch.batch_size) == ([2, 2, 2], [2, 2], 2)
    assert (batch["x"].tolist(), batch["w"].tolist()) == ([30, 0, 20, 50, 10, 40], [1, 2.5, 0.5, 2])
    assert batch.batch is batch.seed_time is batch.edge_label_index is None
    with pytest.raises(KeyError, match="there are 'w', 'x'"):
        batch["y"]


@pytest.mark.parametrize(
    "seeds",
    [
        [1, 2],
        range(1, 3),
        torch.tensor([1, 0, 2], dtype=torch.int32)[::2],
        [False, True, True, False, False, False],
        torch.tensor([0, 1, 1, 0, 0, 0]).bool(),
        Tensor([1, 2]),
        "chosen",
    ],
)
def test_seeds_come_in_many_forms(seeds):
    (batch,) = NeighborLoader(cycle(other_data={"chosen": [1, 2]}), [], seeds=seeds)
    assert batch.n_id.tolist() == [1, 2]


@pytest.mark.parametrize(
    "options, n_id, e_id",
    [
        ({"direction": "out"}, [1, 2, 3], [1, 2]),
        ({"replace": True}, [1, 2, 0], [0, 0, 1, 1]),
        ({"disjoint": True}, [1, 2, 0, 1], [0, 1]),
        ({"weights": "w"}, [1, 2], [1]),
        ({"time": "t", "seed_times": [0, 0]}, [1, 2, 0], [0]),
        ({"time": "t", "seed_times": [0, 2], "strictly_before": True}, [1, 2, 1], [1]),
        ({"subgraph_type": "bidirectional"}, [1, 2, 0], [0, 0, 1, 1]),
        ({"shard": (1, 2), "batch_size": 1}, [2, 1], [1]),
    ],
)
def test_options_reach_the_sampler(options, n_id, e_id):
    data = cycle(edge_data={"w": np.arange(6.0), "t": np.arange(6)})
    (batch,) = NeighborLoader(data, [2], seeds=[1, 2], **options)
    assert (batch.n_id.tolist(), sorted(batch.e_id.tolist())) == (n_id, e_id)


def test_a_heterogeneous_batch_has_every_type():
    edges = {WRITES: ([0, 1, 1], [2, 0, 2]), CITES: ([0], [2])}
    data = Dataset(edges, node_data={("author", "age"): [30, 40]}, edge_data={(WRITES, "share"): [1, 2, 3]})
    (batch,) = NeighborLoader(data, {WRITES: [-1], CITES: [0]}, seeds=[2], seed_type="paper")
    assert {name: nodes.n_id.tolist() for name, nodes in batch.nodes.items()} == {"author": [0, 1], "paper": [2]}
    assert {name: edges.e_id.tolist() for name, edges in batch.edges.items()} == {WRITES: [0, 2], CITES: []}
    assert (batch.n_id.tolist(), batch["author", "age"].tolist()) == ([2], [30, 40])
    assert batch.torch().tensors[WRITES, "share"].tolist() == [1, 3]
    assert batch.torch().edges[CITES].edge_index.shape == (2, 0)


def test_the_weights_of_negatives_are_read_when_each_loader_is_made():
    weights = np.eye(6)[2]
    negatives = Negatives("triplet", 1, destination_weights=weights)
    first = LinkNeighborLoader(cycle(), [0], seeds=[0], negatives=negatives)
    weights[:] = np.eye(6)[4]
    second = LinkNeighborLoader(cycle(), [0], seeds=[0], negatives=negatives)
    loaders = [first, pickle.loads(pickle.dumps(first)), second]
    assert [batch.n_id[batch.dst_neg_index].item() for loader in loaders for batch in loader] == [2, 2, 4]


def test_link_batches_have_their_seeds_and_negatives():
    negatives = Negatives("binary", 2, destination_weights=[0, 0, 0, 0, 0, 1.0])
    (batch,) = LinkNeighborLoader(cycle(), [-1], seeds=[0, 1], labels=[3, 4], negatives=negatives, exclude="seeds")
    sources, destinations = batch.n_id[batch.edge_label_index].tolist()
    assert (sources[:2], destinations, batch.edge_label.tolist()) == ([0, 1], [1, 2, 5, 5, 5, 5], [3, 4, 0, 0, 0, 0])
    assert not {0, 1} & set(batch.e_id)
    (batch,) = LinkNeighborLoader(cycle(), [1], edge_label_index=[[4], [2]], negatives=Negatives("triplet", 3))
    assert (batch.n_id[batch.src_index], batch.n_id[batch.dst_pos_index], batch.dst_neg_index.shape) == (4, 2, (1, 3))


def test_a_seed_link_stays_out_of_its_batch_unless_it_is_asked_for():
    data = Dataset([[0, 1, 0, 1], [1, 0, 1, 0]], 2, edge_data={"time": [1, 1, 2, 2]})

    def edges(**options):
        (batch,) = LinkNeighborLoader(data, [-1], **options)
        return sorted(batch.e_id.tolist())

    assert edges(seeds=[2]) == edges(edge_label_index=[[0], [1]]) == []
    assert edges(seeds=[2], time="time") == edges(edge_label_index=[[0], [1]], time="time", seed_times=[2]) == [0, 1]
    assert edges(seeds=[2], time="time", exclude="nothing") == [0, 1, 2, 3]
    assert edges(seeds=[2], time="time", exclude="nothing", strictly_before=True) == [0, 1]


def test_half_floats_are_widened_and_edge_ids_left_out_on_request():
    data = cycle(node_data={"x": torch.arange(6).bfloat16()})
    (batch,) = NeighborLoader(data, [1], seeds=[3], dtypes={"x": torch.float32}, edge_ids=False)
    assert (batch["x"].dtype, batch["x"].tolist()) == (np.float32, [3, 2])
    assert (batch.edge_index.tolist(), batch.e_id.size) == ([[1], [0]], 0)


def test_a_graph_with_no_edges_gives_its_seeds():
    (batch,) = NeighborLoader(Dataset([], 3), [5])
    assert (batch.n_id.tolist(), batch.edge_index.shape) == ([0, 1, 2], (2, 0))
    assert list(NeighborLoader(cycle(), [5], seeds=[])) == []


@pytest.mark.parametrize(
    "error, message, options",
    [
        (IndexError, "ID 6 is out of range", {"seeds": [6]}),
        (KeyError, "absent", {"seeds": "absent"}),
        (TypeError, "seeds are integers", {"seeds": [0.5]}),
        (ValueError, "batch_size cannot be -1", {"batch_size": -1}),
        (TypeError, "batch_size cannot be 1.5", {"batch_size": 1.5}),
        (ValueError, "direction cannot be .up.* expected `in` or `out`", {"direction": "up"}),
        (ValueError, "fanout", {"fanout": [-2]}),
        (ValueError, "timeout", {"timeout": -1}),
        (ValueError, "timeout cannot be NaN", {"timeout": float("nan")}),
        (TypeError, "workers cannot be <object", {"workers": object()}),
        (TypeError, "takes an earlier loader", {"reuse_buffers": True}),
        (TypeError, "num_neighbors", {"num_neighbors": [1]}),
    ],
)
def test_bad_options_are_refused_at_once(error, message, options):
    with pytest.raises(error, match=message):
        NeighborLoader(cycle(), **{"fanout": [1]} | options)


def test_options_may_be_numbers_of_numpy_or_torch_and_the_timeout_infinite():
    options = {"batch_size": torch.tensor(4), "shuffle": 1, "random_seed": np.uint64(2**64 - 1), "workers": False}
    options["timeout"] = np.float32("inf")
    assert [batch.batch_size for batch in NeighborLoader(cycle(), np.array([1]), **options)] == [4, 2]


def test_a_loader_samples_the_seeds_that_it_is_given(data):
    loader = NeighborLoader(data, [3, 3])
    for seeds in [7, 9], (7, 9), range(7, 10, 2), np.array([7, 9], np.uint8), torch.tensor([7, 0, 9])[::2]:
        batch = loader.sample(seeds)
        assert (batch.n_id[:2].tolist(), batch.input_id.tolist()) == ([7, 9], [0, 1])
        assert (batch["x"] == data["x"].pull(batch.n_id)).all()
    assert (loader.sample(7).batch_size, loader.sample([]).n_id.size) == (1, 0)
    assert contents([loader.sample([7, 9])]) != contents([loader.sample([7, 9])])
    assert contents([loader.sample([7, 9], random_seed=3)]) == contents(loader.with_options(seeds=[7, 9]).epoch(3))


def test_copies_of_a_loader_do_not_draw_alike(data):
    loader = NeighborLoader(data, [3, 3])

    def in_a_child():
        reading, writing = os.pipe()
        if (child := os.fork()) == 0:
            os._exit(os.write(writing, loader.sample([7, 9]).n_id.tobytes()) == 0)
        os.close(writing)
        with open(reading, "rb") as pipe:
            return pipe.read(), os.waitpid(child, 0)[1]

    (one, status), (other, _) = in_a_child(), in_a_child()
    assert one != other and status == 0
    one, other = (pickle.loads(pickle.dumps(loader)).sample([7, 9]).n_id.tolist() for _ in range(2))
    assert one != other


def test_a_subclass_may_have_options_of_its_own():
    @dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
    class OnDevice(NeighborLoader):
        device: str = "cpu"

    assert len(OnDevice(cycle(), [1], device="cuda", batch_size=4)) == 2


def test_given_seeds_may_have_times_and_be_links():
    data = cycle(edge_data={"time": [10, 20, 30, 40, 50, 60]})
    batch = NeighborLoader(data, [1], time="time").sample([2, 2], times=[19.5, 20])
    assert (batch.n_id.tolist(), batch.batch.tolist(), batch.seed_time.tolist()) == ([2, 2, 1], [0, 1, 1], [19.5, 20])
    links = LinkNeighborLoader(data, [0])
    for seeds in [4], [[4], [5]]:
        batch = links.sample(seeds)
        assert batch.n_id[batch.edge_label_index].tolist() == [[4], [5]] and batch.edge_label is None


@pytest.mark.parametrize(
    "error, message, arguments",
    [
        (IndexError, "ID 6 is out of range", {"seeds": [6], "times": [1]}),
        (TypeError, "seeds are integers", {"seeds": [True] * 6}),
        (ValueError, "need a link loader", {"seeds": [[0], [1]]}),
        (ValueError, "a list of IDs", {"seeds": [[0, 1, 2]]}),
        (ValueError, "need seed times", {"seeds": [0]}),
        (ValueError, "a time for each of 2 seeds", {"seeds": [0, 1], "times": [5]}),
        (ValueError, "times are a list", {"seeds": [0, 1], "times": [[5, 6]]}),
        (ValueError, "random_seed is from 0", {"seeds": [0], "random_seed": -1}),
    ],
)
def test_bad_seeds_are_refused(error, message, arguments):
    with pytest.raises(error, match=message):
        NeighborLoader(cycle(edge_data={"time": range(6)}), [1], time="time").sample(**arguments)


def test_a_batch_lists_its_arrays_by_their_keys():
    arrays = NeighborLoader(cycle(), [1]).sample([1]).arrays
    assert {key: array.tolist() for key, array in arrays.items()} == {
        "n_id": [1, 0],
        "num_sampled_nodes": [1, 1],
        "input_id": [0],
        "edge_index": [[1], [0]],
        "e_id": [0],
        "num_sampled_edges": [1],
    }
    typed = NeighborLoader(Dataset({WRITES: [[0], [1]]}), [1], seed_type="paper").sample([1]).torch().arrays
    assert (typed["author", "n_id"].tolist(), typed[WRITES, "e_id"].tolist()) == ([0], [0])


@pytest.mark.parametrize("workers", WORKERS)
def test_batches_depend_on_the_epoch_and_never_on_workers(data, workers):
    loader = NeighborLoader(data, [4, 3], seeds="train_idx", batch_size=32, shuffle=True, **workers)
    plain = loader.with_options(workers=0, processes=False)
    first, second = contents(loader), contents(loader)
    assert first == contents(plain.epoch(0)) != second == contents(plain.epoch(1))
    assert second[2:] == contents(loader.epoch(1, first=2)) and len(first) == len(loader) > 3
    assert contents(pickle.loads(pickle.dumps(loader))) == contents(plain.epoch(2))


@pytest.mark.parametrize("workers", WORKERS)
def test_arrays_stay_valid_while_later_batches_are_made(data, workers):
    loader = NeighborLoader(data, [4], batch_size=50, **workers)
    held = [(batch.n_id, batch.torch()["x"]) for batch in loader]
    assert sum(batch.batch_size for batch in loader) == 2000
    del loader
    gc.collect()
    assert all(torch.equal(x, data["x"].torch()[n_id]) for n_id, x in held)


@pytest.mark.parametrize("workers", WORKERS)
def test_writing_to_a_batch_harms_nothing_else(data, workers):
    loader = NeighborLoader(data, [4, 3], batch_size=100, **workers)
    expected = contents(loader.epoch(0))
    for batch, before in zip(loader.epoch(0), expected, strict=True):
        assert contents([batch]) == [before]
        tensors = batch.torch()
        for array in [tensors["x"], tensors.n_id, tensors.edge_index, tensors.e_id, tensors.input_id]:
            array.fill_(-(2**20))
        assert (batch["x"] == -(2**20)).all()
    assert contents(loader.epoch(0)) == expected


def test_a_pickled_batch_has_the_values(data):
    batch = next(iter(NeighborLoader(data, [3])))
    assert contents([pickle.loads(pickle.dumps(batch))]) == contents([batch])


def test_a_mutable_tensor_is_gathered_as_it_is_when_the_batch_is_taken():
    data = cycle(node_data={"h": Tensor.zeros(6, "int64")})
    for step, batch in enumerate(NeighborLoader(data, [], batch_size=1, workers=2)):
        assert batch["h"].tolist() == [step]
        data["h"].push(range(6), 1, "add")


def test_a_loader_takes_up_the_buffers_of_an_earlier_one(data):
    first = NeighborLoader(data, [3], workers=0)
    expected = contents(first)
    second = NeighborLoader(data, [3], workers=0, reuse_buffers=first)
    assert second.buffer_bytes == first.buffer_bytes > 0 == first.with_options().buffer_bytes
    assert contents(second) == expected


def children():
    return {int(pid) for tasks in Path("/proc/self/task").glob("*/children") for pid in tasks.read_text().split()}


def test_a_closed_epoch_stops_its_workers(data):
    before = children()
    with iter(NeighborLoader(data, [3], batch_size=10, workers=2, processes=True)) as epoch:
        assert epoch.wait(300) and len(children() - before) == 2
    assert list(epoch) == [] and children() <= before


def test_a_killed_sampler_ends_the_epoch_and_not_the_loader(data):
    before, loader = children(), NeighborLoader(data, [3], batch_size=10, workers=1, processes=True)
    epoch = iter(loader)
    next(epoch)
    os.kill(*children() - before, signal.SIGKILL)
    with pytest.raises(hivemem.SamplerError, match="killed by SIGKILL"):
        list(epoch)
    assert sum(1 for _ in loader) == 200


def test_memory_is_flat_over_200_epochs(script, run_python):
    source = """
        import hivemem, os, sys, numpy as np
        data = hivemem.Dataset.generate(4000)
        loader = hivemem.NeighborLoader(data, [5, 5], seeds="train_idx", batch_size=100, workers=2)
        def use(epochs):
            for _ in range(epochs):
                for batch in loader:
                    batch["x"], batch.edge_index, batch._arrays[0].__dlpack__()
            return int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGESIZE"), sys.getallocatedblocks()
        (early, objects), (late, later) = use(20), use(200)
        print(late - early, later - objects, sum(batch["x"].nbytes for batch in loader))
    """
    growth, objects, epoch = map(int, run_python(script(source)).split())
    # A pool may still gain a buffer or two. A leak of one batch in each epoch would be 50 epochs' worth.
    assert growth < 10 * epoch and objects < 200


def test_integer_features_are_gathered_as_floats():
    data = hivemem.Dataset([[0], [1]], node_data={"x": np.array([[-3], [100]], np.int8)})
    rows = hivemem.NeighborLoader(data, [1], dtypes={"x": "float32"}).sample([1])["x"]
    assert rows.dtype == np.float32 and rows.tolist() == [[100], [-3]]


@pytest.mark.parametrize(
    "dates",
    [
        [datetime.date(1970, 1, 2)],
        [datetime.datetime.fromisoformat("1970-01-02T01:00+01:00")],
        np.array(["1970-01-02"], "datetime64[us]"),
        pd.Series(pd.to_datetime(["1970-01-02"])),
        pd.Series(pd.to_datetime(["1970-01-01 19:00-05:00"])),
    ],
)
def test_dates_of_seeds_count_as_seconds_since_1970(dates):
    data = hivemem.Dataset([[1, 2], [0, 0]], edge_data={"time": [86_400, 86_401]})
    [batch] = hivemem.NeighborLoader(data, [-1], seeds=[0], time="time", seed_times=dates)
    assert batch.n_id.tolist() == [0, 1]
    assert hivemem.NeighborLoader(data, [-1], time="time").sample([0], dates).n_id.tolist() == [0, 1]
