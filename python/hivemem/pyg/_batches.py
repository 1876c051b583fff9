"""One epoch of a loader, from the engine's threads to PyG's batches."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, Generic, NamedTuple, TypeVar

import torch
from torch_geometric import sampler as pyg

from .. import _native
from .._arrays import to_torch
from .._batch import Batch
from .._loader import Loader
from ._attributes import Subgraph, store_of
from ._engine import EngineLoader, Inputs, Output, request, seeds_of
from ._groups import EDGES, NODES, Group

S = TypeVar("S")


class QueuedBatches(Iterator[Any], Generic[S]):
    """It fills the engine's queue from torch's sampler. Its workers stop when it ends, is dropped or has raised."""

    def __init__(self, loader: Any, engine: Loader, positions: Iterator[torch.Tensor], random_seed: int) -> None:
        """`positions` are those of each batch's seeds. Each batch has the random seed after that of the one before."""
        self._loader, self._layout = loader, engine._layout
        self._coming: Iterator[tuple[int, torch.Tensor]] | None = enumerate(positions, random_seed)
        self._queue, self._has_workers = engine._native.queue(), bool(loader._workers())
        self._submitted: dict[int, S] = {}
        # Without `num_workers`, torch shuffles only when the first batch is asked for.
        if loader.num_workers:
            self._fill()

    @abstractmethod
    def _request(self, positions: torch.Tensor, random_seed: int) -> tuple[_native.Request, S]:
        """What to ask the engine for, and what to keep until that batch comes."""

    @abstractmethod
    def _complete(self, batch: Batch[torch.Tensor], kept: S) -> Any:
        """What the loader gives for one of the engine's batches."""

    def _fill(self) -> None:
        while self._coming is not None and self._queue.has_room():
            if (coming := next(self._coming, None)) is None:
                self._coming = None
                return
            random_seed, positions = coming
            asked, kept = self._request(positions, random_seed)
            self._submitted[self._queue.submit(asked)] = kept

    def _take(self) -> tuple[Batch[torch.Tensor], S]:
        self._fill()
        if (arrays := self._queue.next()) is None:
            raise StopIteration
        batch = Batch(arrays, self._layout, to_torch)
        kept = self._submitted.pop(batch.step)
        if self._has_workers:
            self._fill()
        if self._coming is None and not self._submitted:
            self.close()
        return batch, kept

    def __next__(self) -> Any:
        try:
            batch, kept = self._take()
        except Exception:
            self.close()
            raise
        return self._complete(batch, kept)

    def has_batch(self) -> bool:
        """Whether a batch is ready, and has not been taken."""
        if not self._has_workers:
            return False
        self._fill()
        return bool(self._submitted) and self._queue.wait(0)

    def close(self) -> None:
        self._coming, self._submitted = None, {}
        self._queue.close()

    def __len__(self) -> int:
        return len(self._loader)


class _Submitted(NamedTuple):
    """The seeds of a batch that is under way, as they were when it was begun."""

    positions: torch.Tensor
    inputs: Inputs


class Batches(QueuedBatches[_Submitted]):
    """The batches of a neighbour loader."""

    def __init__(
        self,
        loader: Any,
        engine: EngineLoader,
        positions: Iterator[torch.Tensor],
        random_seed: int,
        finish: Callable[[Batch[torch.Tensor], Output], Any],
    ) -> None:
        self._engine, self._finish = engine, finish
        super().__init__(loader, engine.loader, positions, random_seed)

    def _request(self, positions: torch.Tensor, random_seed: int) -> tuple[_native.Request, _Submitted]:
        inputs = self._loader.input_data[positions]
        return request(inputs, random_seed), _Submitted(positions, inputs)

    def _complete(self, batch: Batch[torch.Tensor], kept: _Submitted) -> Any:
        # The seeds, their times or the sampler's options may have been written since the batch was sampled.
        loader, (positions, then) = self._loader, kept
        now = loader.input_data[positions]
        are_unchanged = torch.equal(seeds_of(then), seeds_of(now)) and _are_equal(then.time, now.time)
        if not are_unchanged or not self._engine.is_current(loader._sampler(), loader._negatives()):
            return loader._pinned(loader(positions))
        return self._finish(batch, self._engine.output(batch, now))


def _are_equal(one: torch.Tensor | None, other: torch.Tensor | None) -> bool:
    return one is other if one is None or other is None else torch.equal(one, other)


def by_group(values: Any, only: Group) -> dict[Group, Any]:
    """A member of a sampler's output, for a graph of either kind."""
    return {} if values is None else values if isinstance(values, dict) else {only: values}


def subgraph_of(out: Output) -> Subgraph:
    if not isinstance(out, pyg.SamplerOutput | pyg.HeteroSamplerOutput):
        raise TypeError(f"a batch is made from a SamplerOutput or a HeteroSamplerOutput, not {type(out).__name__}")
    rows, cols, e_ids = (by_group(part, EDGES) for part in (out.row, out.col, out.edge))
    ids = by_group(out.node, NODES) | {group: e_ids.get(group) for group in rows}
    return Subgraph(ids, {group: _paired(row, cols[group]) for group, row in rows.items()})


def _paired(row: torch.Tensor, col: torch.Tensor) -> torch.Tensor:
    """Both as one tensor, with no copy where they are the rows of one."""
    both = row._base
    if both is None or both.shape != (2, len(row)) or not (row.is_set_to(both[0]) and col.is_set_to(both[1])):
        return torch.stack([row, col])
    return both


def describe_ids(batch: Any, subgraph: Subgraph) -> None:
    """An `n_id` or `e_id` of the graph's own stays."""
    for group, ids in subgraph.ids.items():
        store, name = store_of(batch, group), "e_id" if group in subgraph.edge_index else "n_id"
        if ids is not None and name not in store:
            store[name] = ids


def describe(batch: Any, subgraph: Subgraph, out: Output) -> None:
    """Adds the IDs and the counts."""
    describe_ids(batch, subgraph)
    for name, only in [("batch", NODES), ("num_sampled_nodes", NODES), ("num_sampled_edges", EDGES)]:
        values = getattr(out, name)
        for group, value in ({only: values} if NODES in subgraph.ids else values or {}).items():
            store_of(batch, group)[name] = value


def describe_original_edges(batch: Any, out: Output) -> None:
    """Adds the edges as they were sampled, where `to_bidirectional` has kept them."""
    cols = by_group(getattr(out, "orig_col", None), EDGES)
    for group, row in by_group(getattr(out, "orig_row", None), EDGES).items():
        store_of(batch, group)._orig_edge_index = torch.stack([row, cols[group]])
