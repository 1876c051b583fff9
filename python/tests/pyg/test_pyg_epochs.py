"""The `DataLoader` arguments, and what an epoch costs."""

import gc
import itertools
import os
import re
from pathlib import Path

import pytest
import torch
import torch_geometric
from hivemem import _native
from hivemem.pyg import LinkNeighborLoader, NeighborLoader, NeighborSampler, from_data
from pyg_graphs import assert_same_epochs, check_rows, homogeneous
from torch.utils.data import BatchSampler, DistributedSampler, WeightedRandomSampler
from torch_geometric.loader import NodeLoader
from torch_geometric.sampler import BaseSampler, SamplerOutput


def seeds_of(loader):
    return [batch.input_id.tolist() for batch in loader]


@pytest.mark.parametrize(
    "options",
    [
        dict,
        lambda: {"batch_size": 7, "drop_last": True},
        lambda: {"batch_size": 7, "shuffle": True},
        lambda: {"batch_size": 7, "shuffle": True, "generator": torch.Generator().manual_seed(3)},
        lambda: {"batch_size": 7, "sampler": DistributedSampler(range(60), 2, 1), "drop_last": True},
        lambda: {"batch_size": 7, "sampler": WeightedRandomSampler(torch.ones(60), 90)},
        lambda: {"batch_sampler": [[3, 1], [], [59], list(range(20))]},
        lambda: {"batch_sampler": BatchSampler(range(59, 0, -1), 9, False)},
        lambda: {"batch_size": 7, "input_id": torch.arange(60) * 2, "input_nodes": torch.arange(60)},
    ],
)
@pytest.mark.parametrize("workers", [0, 2])
def test_seeds_come_in_the_order_that_torch_gives(options, workers):
    data = homogeneous()
    ours = NeighborLoader(data, [-1], num_workers=workers, **options())
    stock = NodeLoader(data, NeighborSampler(data, [-1]), **options())
    for _ in range(2):
        assert len(ours) == len(stock)
        torch.manual_seed(1)
        seeds = seeds_of(ours)
        torch.manual_seed(1)
        assert seeds == seeds_of(stock)


def test_manual_seed_decides_the_batches_whatever_the_workers():
    data = homogeneous(edges=2000)
    loaders = [NeighborLoader(data, [2, 2], batch_size=8, shuffle=True, num_workers=count) for count in (0, 3)]
    assert_same_epochs(*loaders)
    loader = NeighborLoader(data, [2, 2], batch_size=60)
    assert not torch.equal(next(iter(loader)).e_id, next(iter(loader)).e_id)


def test_a_sampler_may_never_end():
    loader = NeighborLoader(homogeneous(), [1], sampler=itertools.cycle([4, 5, 6]), batch_size=2)
    assert seeds_of(itertools.islice(loader, 3)) == [[4, 5], [6, 4], [5, 6]]


def test_persistent_workers_keep_the_order_that_torch_gives_and_draw_afresh():
    data, options = homogeneous(), {"batch_size": 30, "shuffle": True, "num_workers": 1, "persistent_workers": True}
    torch.manual_seed(2)
    plain = torch.utils.data.DataLoader(range(60), timeout=300, **options)
    orders = [[batch.tolist() for batch in plain] for _ in range(3)]
    torch.manual_seed(2)
    loader = NeighborLoader(data, [1], **options)
    assert [seeds_of(loader) for _ in range(3)] == orders
    loader = NeighborLoader(data, [1], **options | {"shuffle": False})
    assert len({tuple(next(iter(loader)).e_id.tolist()) for _ in range(3)}) == 3


def test_loaders_that_are_zipped_shuffle_as_those_of_torch_do():
    torch.manual_seed(2)
    plain = [torch.utils.data.DataLoader(range(60), batch_size=60, shuffle=True) for _ in range(2)]
    orders = [batch.tolist() for batch in next(zip(*plain, strict=True))]
    torch.manual_seed(2)
    loaders = [NeighborLoader(homogeneous(), [1], batch_size=60, shuffle=True) for _ in range(2)]
    assert seeds_of(next(zip(*loaders, strict=True))) == orders


def test_equal_lists_of_seeds_get_neighbours_and_negatives_of_their_own():
    data = homogeneous(edges=6000)
    assert len({tuple(batch.e_id.tolist()) for batch in NeighborLoader(data, [8], [5] * 6)}) == 6
    loader = LinkNeighborLoader(data, [0], torch.ones(2, 6, dtype=torch.long), neg_sampling_ratio=8)
    assert len({tuple(batch.n_id.tolist()) for batch in loader}) == 6


def loader_threads():
    return [name.read_text() for name in Path("/proc/self/task").glob("*/comm")].count("hivemem-loader\n")


def test_a_batch_sampler_has_just_the_workers_that_were_asked_for_and_is_read_only_so_far_ahead():
    gc.collect()
    drawn, before = [], len(os.listdir("/proc/self/task"))

    class Recorded:
        def __iter__(self):
            return (drawn.append(k) or [k] for k in range(60))

    batches = iter(NeighborLoader(homogeneous(), [2], batch_sampler=Recorded(), num_workers=2, prefetch_factor=8))
    assert len(drawn) == 16 and len(os.listdir("/proc/self/task")) <= before + 2
    assert seeds_of(itertools.islice(batches, 30)) == [[k] for k in range(30)] and loader_threads() == 2
    assert len(seeds_of(batches)) == 30 and loader_threads() == 0


@pytest.mark.parametrize("in_order", [False, True])
def test_a_slow_batch_is_overtaken_only_out_of_order(in_order):
    # Only node 0 has an edge, which it takes millions of times.
    data = torch_geometric.data.Data(edge_index=torch.tensor([[1], [0]]), num_nodes=3)
    options = {"batch_sampler": [[0], [1], [2]], "num_workers": 2, "in_order": in_order}
    order = seeds_of(NeighborLoader(data, [5_000_000], replace=True, **options))
    assert sorted(order) == [[0], [1], [2]] and (order[0] == [0]) == in_order


def test_the_default_workers_are_the_share_of_the_cores(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64))
    for cores, workers in [(3, 3), (32, 8)]:
        monkeypatch.setattr(_native, "cores_per_rank", lambda cores=cores: cores)
        assert NeighborLoader(homogeneous(), [2])._engine.loader.workers == workers


@pytest.mark.parametrize("seeds, count, size", [(60, 4, 5), (41, 4, 5), (57, 2, 7), (3, 4, 2), (5, 2, 1), (0, 2, 3)])
def test_shards_have_every_seed_once_and_as_many_batches(seeds, count, size):
    def share(index, **options):
        loader = NeighborLoader(homogeneous(), [1], range(seeds), batch_size=size, shard=(index, count), **options)
        batches = seeds_of(loader)
        assert len(batches) == len(loader) == len(list(loader.batch_sampler))
        return batches

    shares = [share(index, shuffle=True) for index in range(count)]
    assert len({len(batches) for batches in shares}) == 1
    batches = list(itertools.chain(*shares))
    assert sorted(itertools.chain(*batches)) == list(range(seeds))
    assert all(len(batch) <= size and (batch or seeds < len(batches)) for batch in batches)
    for index in range(count):
        assert [len(batch) for batch in share(index, drop_last=True)] == [size] * (seeds // (count * size))


def test_transforms_see_the_output_and_the_batch():
    def first_nodes_only(out):
        return SamplerOutput(out.node[:2], out.row[:0], out.col[:0], out.edge[:0], metadata=out.metadata)

    data = homogeneous()
    hooks = {"transform_sampler_output": first_nodes_only, "transform": lambda batch: (batch.x, batch.num_edges)}
    x, edges = next(iter(NeighborLoader(data, [-1], batch_size=5, **hooks)))
    assert torch.equal(x, data.x[:2]) and edges == 0


@pytest.mark.parametrize("method", ["filter_fn", "collate_fn"])
def test_a_subclass_has_its_methods_called(method):
    def marking(self, given):
        batch = getattr(NeighborLoader, method)(self, given)
        batch.marked = True
        return batch

    loader = type("Marking", (NeighborLoader,), {method: marking})(homogeneous(), [2], batch_size=30)
    assert isinstance(loader, torch_geometric.loader.NeighborLoader) and repr(loader) == "Marking()"
    assert [batch.marked for batch in loader] == [True, True]


def test_another_sampler_is_used_as_it_is():
    class SeedsOnly(BaseSampler):
        def sample_from_nodes(self, inputs):
            return SamplerOutput(inputs.node, *[inputs.node[:0]] * 3, metadata=(inputs.input_id, None))

        sample_from_edges = None

    loader = NeighborLoader(homogeneous(), [-1], neighbor_sampler=SeedsOnly(), batch_size=30)
    assert [(batch.num_nodes, batch.num_edges) for batch in loader] == [(30, 0)] * 2


def test_the_fanout_may_change_between_epochs():
    loader = NeighborLoader(homogeneous(), [0], batch_size=60)
    assert loader([1]).num_edges == 0
    loader.node_sampler.num_neighbors = [-1]
    assert next(iter(loader)).num_edges == loader(range(60)).num_edges == 200


def note_process(batch):
    batch.pid = os.getpid()
    return batch


@pytest.mark.parametrize("method, convert", [("fork", lambda data: data), ("spawn", from_data)])
def test_workers_are_processes_on_request(method, convert):
    data = homogeneous()
    options = {"num_workers": 1, "multiprocessing_context": method, "timeout": 300, "transform": note_process}
    batches = list(NeighborLoader(convert(data), [2, 2], batch_size=20, **options))
    assert len(batches) == 3
    for batch in batches:
        check_rows(batch, data)
        assert batch.pid != os.getpid()


def shared_bytes():
    spans = re.findall(r"^(\w+)-(\w+) .*memfd:", Path("/proc/self/maps").read_text(), re.MULTILINE)
    return sum(int(end, 16) - int(start, 16) for start, end in spans)


def test_loaders_over_one_graph_share_one_copy_of_its_edges_that_goes_with_them():
    data = homogeneous(nodes=200_000, edges=1_000_000)
    data.x = torch.ones(200_000, 32)
    gc.collect()
    before = shared_bytes()
    loaders = [NeighborLoader(data, [2], [0])]
    one = shared_bytes() - before
    assert data.edge_index.nbytes / 2 < one < data.edge_index.nbytes
    loaders += [NeighborLoader(data.clone(), [3], [1]), LinkNeighborLoader(data, [1], data.edge_index[:, :9])]
    assert shared_bytes() - before < 1.05 * one
    gc.disable()
    try:
        loaders.clear()
        assert shared_bytes() - before < 0.05 * one
    finally:
        gc.enable()


def test_memory_is_flat_over_200_epochs():
    def used():
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGE_SIZE") / 2**20, len(os.listdir("/proc/self/fd"))

    data = homogeneous(nodes=20_000, edges=200_000)
    data.x = torch.ones(20_000, 256)
    loader = NeighborLoader(data, [10], range(512), batch_size=128, shuffle=True, num_workers=4)
    # Holding a whole epoch has every buffer made that could ever be needed.
    assert min(batch.x.nbytes for batch in list(loader)) > 2**20
    mib, files = used()
    for epoch in range(200):
        for _ in itertools.islice(loader, None if epoch % 3 else 2):
            pass
    # The margin is for the workers' stacks and scratch, which are made when they first overlap.
    assert used()[0] - mib < 32 and used()[1] <= files
