"""A `DataLoader` over one of the engine's methods."""

from __future__ import annotations

import copy
import operator
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import torch
from torch_geometric.data import Data

from ... import _native
from ..._batch import Batch
from ..._dataset import Dataset
from ..._group import Rank
from ..._loader import NeighborLoader, request
from ..._statistics import LoaderStatistics
from ..._tensor import Tensor
from .. import _graphs, _order
from .._attributes import Subgraph, attributes_of
from .._batches import QueuedBatches, describe_ids
from .._engine import with_tensors
from .._groups import EDGES, NODES, Field, is_hetero
from .._sampler import random_number
from .._threaded import ThreadedLoader, take_share


class Epoch(NamedTuple):
    """The engine's loader for one epoch, and what makes PyG's batch of one of its own."""

    engine: NeighborLoader
    finish: Callable[[Batch[torch.Tensor]], Any]


class MethodLoader(ThreadedLoader):
    # The latest epoch's. It keeps the indexes and buffers for the next.
    _latest: Epoch | None = None

    def __init__(
        self,
        seeds: torch.Tensor,
        shard: Rank | tuple[int, int] | None,
        options: dict[str, Any],
        sharded: Tensor | None = None,
    ) -> None:
        """`options` are a `DataLoader`'s. Where the seeds are nodes, a shard keeps to its machine's rows of `sharded`."""
        self._seeds = seeds
        self._settle_workers(options)
        if shard is not None:
            take_share(options, shard, seeds, sharded)
        options.pop("dataset", None)
        positions: Any = range(len(seeds))
        options["collate_fn"] = self.collate_fn
        super().__init__(positions, **options)
        # torch stores the bound method, and that cycle would keep the graph until the collector runs.
        del self.collate_fn
        # This checks the seeds and makes the indexes, so that ranks that are forked later inherit them.
        self._prepared().engine._native.check(request(seeds, None, 0))

    def _prepare(self, options: Mapping[str, Any]) -> Epoch:
        """`options` are those of the engine's workers."""
        raise NotImplementedError

    def _prepared(self) -> Epoch:
        self._latest = self._prepare(self._prefetching() | {"reuse_buffers": self._latest and self._latest.engine})
        return self._latest

    def _has_own_sampling(self) -> bool:
        return "collate_fn" in vars(self) or type(self).collate_fn is not MethodLoader.collate_fn

    def _sample(self, seeds: torch.Tensor) -> Any:
        engine, finish = self._latest or self._prepared()
        return finish(engine.sample(seeds, random_seed=random_number(None)).torch())

    def collate_fn(self, positions: Any) -> Any:
        """The batch of the seeds at these positions, made on this thread."""
        return self._sample(self._seeds[torch.as_tensor(positions, dtype=torch.long, device="cpu").reshape(-1)])

    def __iter__(self) -> Iterator[Any]:  # type: ignore[override]
        epoch = self._prepared()
        if self._wants_processes() or self._has_own_sampling():
            return super().__iter__()
        return _Batches(self, epoch)

    def statistics(self) -> LoaderStatistics:
        """The hit rate and the traffic of the latest epoch, for tensors on disk and sharded ones."""
        return (self._latest or self._prepared()).engine.statistics()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_latest": None}


class _Batches(QueuedBatches[None]):
    def __init__(self, loader: MethodLoader, epoch: Epoch) -> None:
        self._finish = epoch.finish
        super().__init__(loader, epoch.engine, _order.positions(loader), loader._epoch_number())

    def _request(self, positions: torch.Tensor, random_seed: int) -> tuple[_native.Request, None]:
        return request(self._loader._seeds[positions], None, random_seed), None

    def _complete(self, batch: Batch[torch.Tensor], kept: None) -> Any:
        return self._loader._pinned(self._finish(batch))


def snapshot(data: _graphs.Input) -> Any:
    """As in PyG, attributes that a program assigns to its `Data` later do not count. No tensor is copied."""
    return copy.copy(data) if isinstance(data, Data) else data


def _edges_in(data: _graphs.Input) -> list[object]:
    return [data._store.get(name) for name in ("edge_index", "adj_t")] if isinstance(data, Data) else []


class Homogeneous:
    """A homogeneous graph's edges as they were, and its attributes as they are when a batch is made."""

    def __init__(self, data: _graphs.Input, user: object) -> None:
        # It is held so that other loaders find it.
        self._copy = attributes_of(_graphs.checked(data)).graph()
        self.graph: Dataset = self._copy.value
        self._given = _edges_in(data)
        if is_hetero(self.graph):
            raise TypeError(f"{type(user).__name__} takes a homogeneous graph; HeteroData.to_homogeneous makes one")

    def epoch(self, data: _graphs.Input, options: Mapping[str, Any], guides: Mapping[Field, Tensor] = {}) -> Epoch:
        """Its batches have the attributes of `data`, with `n_id` and `e_id`. `options` are the engine's."""
        attributes = attributes_of(_graphs.checked(data))
        if any(map(operator.is_not, _edges_in(data), self._given)):
            if attributes.graph() is not self._copy:
                raise RuntimeError(
                    "the graph's edges have been replaced, so their attributes would not fit; make a new loader"
                )
            self._given = _edges_in(data)
        tensors = attributes.begin_epoch(self.graph, options["workers"])
        gathered, keys = with_tensors(self.graph, tensors, attributes.ragged, guides)

        def finish(sampled: Batch[torch.Tensor]) -> Any:
            rows = {field: sampled[key] for field, key in keys.items()}
            subgraph = Subgraph({NODES: sampled.n_id, EDGES: sampled.e_id}, {EDGES: sampled.edge_index}, rows, tensors)
            batch = attributes.batch(subgraph, None)
            describe_ids(batch, subgraph)
            return batch

        return Epoch(NeighborLoader(gathered, tensors=list(keys.values()), **options), finish)
