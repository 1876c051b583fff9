"""One epoch of a loader, from the engine's threads to PyG's batches."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch_geometric import sampler as pyg

from .._batch import Batch
from .._loader import Epoch
from ._attributes import Subgraph, store_of
from ._groups import EDGES, NODES, Group
from ._order import Run
from ._sampler import Inputs, Output, Runner


@dataclass
class _Started:
    epoch: Epoch
    inputs: Inputs
    left: int


class Batches(Iterator[Any]):
    """Its workers start at once, and stop when it is dropped or has raised."""

    def __init__(
        self,
        loader: Any,
        runner: Runner,
        runs: Iterator[Run],
        number: int,
        ahead: int,
        finish: Callable[[Batch[torch.Tensor], Output], Any],
    ) -> None:
        self._loader, self._runner, self._finish = loader, runner, finish
        self._runs, self._ahead = enumerate(runs, number), ahead
        self._started: deque[_Started] = deque()
        self._start(ahead)

    def _start(self, batches: int) -> None:
        """Starts further runs, until so many batches are on their way."""
        while sum(run.left for run in self._started) < batches and (coming := next(self._runs, None)):
            number, (positions, batch_size) = coming
            inputs = self._loader.input_data[positions]
            engine = self._runner.loader(inputs, batch_size)
            self._started.append(_Started(engine.epoch(number), inputs, len(engine)))
            if self._ahead:
                self._started[-1].epoch.wait(0)

    def __next__(self) -> Any:
        try:
            self._start(1)
            if not self._started:
                raise StopIteration
            run = self._started[0]
            batch = next(run.epoch).torch()
            run.left -= 1
            if not run.left:
                self._started.popleft().epoch.close()
            self._start(self._ahead)
        except Exception:
            self.close()
            raise
        return self._finish(batch, self._runner.output(batch, run.inputs))

    def has_batch(self) -> bool:
        """Whether a batch is ready, and has not been taken."""
        return bool(self._ahead and self._started and self._started[0].epoch.wait(0))

    def close(self) -> None:
        self._runs = enumerate(())
        while self._started:
            self._started.pop().epoch.close()

    def __len__(self) -> int:
        return len(self._loader)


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


def describe(batch: Any, subgraph: Subgraph, out: Output) -> None:
    """Adds the IDs and the counts. An `n_id` or `e_id` of the graph's own stays."""
    for group, ids in subgraph.ids.items():
        store, name = store_of(batch, group), "e_id" if group in subgraph.edge_index else "n_id"
        if ids is not None and name not in store:
            store[name] = ids
    for name, only in [("batch", NODES), ("num_sampled_nodes", NODES), ("num_sampled_edges", EDGES)]:
        values = getattr(out, name)
        for group, value in ({only: values} if NODES in subgraph.ids else values or {}).items():
            store_of(batch, group)[name] = value
