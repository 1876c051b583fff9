"""One rank of a job that shards tensors over machines, each of which is a torchrun agent.

sharded_job.py work|wait FOLDER
"""

import os
import pickle
import sys
import time
from pathlib import Path

import hivemem
import numpy as np
import pytest
import torch
import torch.distributed as dist

FOLDER, STEPS = Path(sys.argv[2]), 20


def from_all(value):
    values = [None] * dist.get_world_size()
    dist.all_gather_object(values, value)
    return values


def assert_equal_batches(one, other):
    for ours, theirs in zip(one, other, strict=True):
        assert ours.tensors.keys() == theirs.tensors.keys()
        assert all(np.array_equal(ours[key], theirs[key]) for key in ours.tensors)


def check_loaders(rank, data, whole):
    assert data["x"].sharded and not data["y"].sharded and data["x"].resident_bytes < 0.7 * whole["x"].nbytes
    for options in [{}, {"workers": 0}, {"processes": True, "workers": 1}, {"dtypes": {"x": "float64"}}]:
        options |= {"seeds": range(rank.global_index * 100, 600), "batch_size": 100}
        assert_equal_batches(*(hivemem.NeighborLoader(of, [4, 4], **options) for of in (data, whole)))
    options = {"seeds": range(400), "batch_size": 100, "tensors": ["x"], "aggregate": {"x": "mean"}}
    sums = [hivemem.NeighborLoader(of, [4, 4], **options) for of in (data, whole)]
    assert_equal_batches(*sums)
    statistics = sums[0].statistics()
    assert statistics.requests == 4 and 0.5 < statistics.hit_rate < 1 and statistics.bytes_received > 0
    assert_equal_batches(*(hivemem.LinkNeighborLoader(of, [2], seeds=range(50)) for of in (data, whole)))


def check_seeds(rank, data, seeds):
    """The first machine has two ranks and half of the nodes, so the second keeps to its own."""
    assert sorted(np.concatenate(from_all(seeds))) == list(range(data.num_nodes))
    own_share = np.mean(data.partition_book().nodes().owners(seeds) == int(os.environ["GROUP_RANK"]))
    assert own_share == 1 if rank.size == 1 else own_share > 0.7


def check_refusals(rank, data):
    with pytest.raises(ValueError, match="sharded, and only its ranks"):
        pickle.dumps(data)
    with pytest.raises(ValueError, match="frozen"):
        data["x"][0] = 1
    with pytest.raises(ValueError, match="differ in the rows or the partition of 'x'"):
        hivemem.Dataset.open(FOLDER / ("data" if rank.size == 1 else "repartitioned"), rank=rank, sharded="x")
    with pytest.raises(FileNotFoundError, match="absent"):
        hivemem.Dataset.open(FOLDER / ("data" if rank.size == 1 else "absent"), rank=rank, sharded="x")
    if (child := os.fork()) == 0:
        with pytest.raises(ValueError, match="forked child"):
            data["x"][:]
        os._exit(7)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7


def check_feature_store(rank):
    from hivemem.pyg import FeatureStore

    rows, index = torch.arange(600.0).reshape(200, 3), rank.global_index
    for frozen in False, True:
        store = FeatureStore(sharded=True, frozen=frozen)
        store.put_tensor(rows.tensor_split([0, 120])[index], group_name=None, attr_name="slices", index=None)
        store.put_tensor(rows[index::3], group_name=None, attr_name="listed", index=torch.arange(index, 200, 3))
        store.put_whole_tensor(rows if rank.index == 0 else None, None, "whole")
        for name, tensor in store._tensors.items():
            assert tensor.frozen == frozen and tensor.resident_bytes < 0.75 * rows.nbytes
            assert torch.equal(store.get_tensor(*name, index=torch.arange(199, -1, -1)), rows.flip(0))
        if not frozen:
            dist.barrier()
            store._tensors[None, "whole"].push([0, 199], 1, "add")
            dist.barrier()
            assert torch.equal(store._tensors[None, "whole"][torch.tensor([0, 199])], rows[[0, 199]] + 3)


class Model(torch.nn.Module):
    def __init__(self, data, name, **options):
        from hivemem.torch import Embedding

        super().__init__()
        torch.manual_seed(0)
        self.nodes, self.head = Embedding(data.num_nodes, 8, name, **options), torch.nn.Linear(8 + 16, 4)

    def forward(self, batch):
        rows = torch.cat([self.nodes(batch.n_id), batch.x], 1)
        summed = rows.index_add(0, batch.edge_index[1], rows[batch.edge_index[0]])
        return torch.nn.functional.cross_entropy(self.head(summed)[: batch.batch_size], batch.y[: batch.batch_size])


def train(rank, data, name, steps, resume=None, **options):
    """Every weight after these steps, of which every fifth is clipped. Halfway it saves a checkpoint."""
    from hivemem.pyg import NeighborLoader
    from hivemem.torch import SparseAdam

    model = Model(data, name, **options)
    if resume:
        model.nodes.store.restore(FOLDER / resume)
        model.head.load_state_dict(torch.load(FOLDER / "head.pt"))
    optimizers = SparseAdam([model.nodes], 0.05), torch.optim.SGD(model.parameters(), 0.05)
    wrapped = torch.nn.parallel.DistributedDataParallel(model)
    seeds = torch.arange(rank.global_index, data.num_nodes, 3)[steps.start * 16 : steps.stop * 16]
    for step, batch in zip(steps, NeighborLoader(data, [-1], seeds, batch_size=16), strict=True):
        wrapped(batch).backward()
        if step % 5 == 0:
            torch.nn.utils.clip_grad_norm_(model.parameters(), 0.5)
        for optimizer in optimizers:
            optimizer.step()
            optimizer.zero_grad()
        if step == STEPS // 2 - 1 and options.get("sharded"):
            model.nodes.store.checkpoint(FOLDER / "checkpoint")
            if rank.global_index == 0:
                torch.save(model.head.state_dict(), FOLDER / "head.pt")
    weights = model.state_dict()
    if options.get("sharded"):
        assert sum(tensor.resident_bytes / tensor.nbytes for tensor in model.nodes.store.values()) < 4 * 0.6
    for key in list(model.nodes.store):
        model.nodes.store.delete_data(key)
    dist.barrier()
    return weights


def check_training(rank, data, whole):
    expected = train(rank, whole, "nodes", range(STEPS))
    runs = [train(rank, data, "nodes", range(STEPS), sharded=True, policy=data.partition_book().nodes())]
    for sharded in False, True:
        runs.append(train(rank, data, "nodes", range(STEPS // 2, STEPS), "checkpoint", sharded=sharded))
    assert not torch.equal(expected["nodes.weight"], Model(data, "untrained").nodes.weight.torch())
    stale = hivemem.Store()
    stale.restore(FOLDER / ("checkpoint" if rank.size == 1 else "data"))
    with pytest.raises(ValueError, match="different checkpoints"):
        Model(data, "stale", sharded=True, store=stale)
    for weights in runs:
        torch.testing.assert_close(weights, expected, rtol=0, atol=1e-5)


def work():
    from hivemem.pyg import NeighborLoader

    rank = hivemem.join()
    data, whole = (hivemem.Dataset.open(FOLDER / "data", rank=rank, sharded=names) for names in (["x", "w"], []))
    check_loaders(rank, data, whole)
    loader = hivemem.NeighborLoader(data, [1], shard=rank)
    check_seeds(rank, data, np.concatenate([batch.n_id[: batch.batch_size] for batch in loader]))
    loader = NeighborLoader(data, [1], batch_size=100, shuffle=True, shard=rank)
    check_seeds(rank, data, torch.cat([batch.n_id[: batch.batch_size] for batch in loader]).numpy())
    check_refusals(rank, data)
    check_feature_store(rank)
    check_training(rank, data, whole)

    # The others leave their loop early, drop the dataset and end, while one rank goes on to evaluate.
    next(iter(loader))
    dist.destroy_process_group()
    if rank.global_index == 0:
        while not (FOLDER / "done-2").exists():
            time.sleep(0.05)
        time.sleep(0.5)
        assert_equal_batches(*(hivemem.NeighborLoader(of, [4], batch_size=200) for of in (data, whole)))
    return rank.global_index


def wait():
    """Loads batches until the other machine is killed."""
    rank = hivemem.join()
    loader = hivemem.NeighborLoader(hivemem.Dataset.open(FOLDER / "data", rank=rank, sharded="x"), [4], shard=rank)
    (FOLDER / f"pid-{rank.global_index}-{os.getpid()}").touch()
    while True:
        list(loader)


dist.init_process_group("gloo")
(FOLDER / f"done-{work() if sys.argv[1] == 'work' else wait()}").touch()
