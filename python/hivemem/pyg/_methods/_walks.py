"""What `Node2Vec` and `MetaPath2Vec` share: the graph that they walk on, their table and their loader."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import torch

from ..._batch import Batch
from ..._dataset import Dataset
from ..._group import Rank
from ..._keys import EdgeType
from ..._loader import NeighborLoader
from ..._methods import SamplingMethod
from .. import _graphs
from .._copies import Copy
from .._sampler import random_number
from ._loader import Epoch, MethodLoader

MakeEmbedding: TypeAlias = Callable[[int, int], torch.nn.Embedding]
Windows: TypeAlias = tuple[torch.Tensor, torch.Tensor]


class Walker:
    """A graph to walk on. It is pickled by value, so that a saved model opens in any later process."""

    def __init__(self, graph: Copy[Dataset]) -> None:
        # It is held so that other models find it.
        self._copy, self.graph = graph, graph.value
        self._engine: NeighborLoader | None = None

    def engine(self, method: SamplingMethod) -> NeighborLoader:
        """A loader with no workers. It keeps the indexes."""
        if self._engine is None or self._engine.method != method:
            self._engine = NeighborLoader(self.graph, method=method, workers=0)
        return self._engine

    def sample(self, method: SamplingMethod, starts: Any) -> Windows:
        return _windows(self.engine(method).sample(starts, random_seed=random_number(None)).torch())

    def __deepcopy__(self, memo: object) -> Walker:
        return Walker(self._copy)

    def __reduce__(self) -> tuple[object, ...]:
        edges = {of: torch.from_numpy(self.graph.edge_index(of)) for of in self.graph.edge_types}
        return walker_of, (self.graph.node_types, edges)


def walker_of(nodes: Mapping[str, int], edges: Mapping[EdgeType, Any]) -> Walker:
    return Walker(_graphs.build(nodes, {of: _graphs.Edges.of(pair) for of, pair in edges.items()}))


def _windows(batch: Batch[torch.Tensor]) -> Windows:
    places = batch._layout.of_seeds
    return batch._array(places["walks"]), batch._array(places["negative_walks"])


def table(rows: int, width: int, sparse: bool, embedding: MakeEmbedding | None) -> torch.nn.Embedding:
    return torch.nn.Embedding(rows, width, sparse=sparse) if embedding is None else embedding(rows, width)


def rows_of(embedding: torch.nn.Embedding, start: int, end: int, batch: torch.Tensor | None) -> torch.Tensor:
    """The rows from `start` to `end`, or a `batch` of those. A shared table gives copies of only the latter."""
    if isinstance(embedding.weight, torch.Tensor):
        rows = embedding.weight[start:end]
        return rows if batch is None else rows[batch]
    ids = (
        torch.arange(start, end, device="cpu")
        if batch is None
        else _within(torch.as_tensor(batch), end - start) + start
    )
    looked_up: torch.Tensor = embedding(ids)
    return looked_up


def _within(batch: torch.Tensor, count: int) -> torch.Tensor:
    """The IDs that indexing so many rows would select."""
    if batch.dtype == torch.bool or batch.numel() and not 0 <= batch.min() <= batch.max() < count:
        return torch.arange(count, device=batch.device)[batch]
    return batch


class WalkLoader(MethodLoader):
    """The windows of positive and of negative walks, from every node at which a model's walks start."""

    def __init__(self, model: Any, *, shard: Rank | tuple[int, int] | None = None, **kwargs: Any) -> None:
        self.model = model
        super().__init__(torch.arange(model._starts(), device="cpu"), shard, kwargs)

    def _prepare(self, options: Mapping[str, Any]) -> Epoch:
        return Epoch(NeighborLoader(self.model._walker.graph, method=self.model._method(), **options), _windows)

    def _has_own_sampling(self) -> bool:
        return super()._has_own_sampling() or self.model._has_own_sampling()

    def _sample(self, seeds: torch.Tensor) -> Any:
        return self.model._sample(seeds)


def is_replaced(model: object, kind: type, names: list[str]) -> bool:
    """Whether a subclass of `kind`, or the instance, has another method of one of these names."""
    return any(name in vars(model) or getattr(type(model), name) is not getattr(kind, name) for name in names)
