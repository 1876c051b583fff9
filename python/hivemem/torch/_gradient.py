"""An embedding's gradient, from `backward` to the step.

Each rank keeps its own gradients, and a step sends each row's to its owner. Only when a program reads the gradient
before that, as clipping and `GradScaler` do, do the ranks combine theirs into the one that DDP would give them all.
"""

from __future__ import annotations

import weakref
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch

from .._arrays import NDArray, elements, lend_ids
from .._keys import Key
from .._shards import Machines
from ._machines import from_all, meet, spans_machines
from ._table import Arrival, Purpose, Table, out_of_step


class _Lookup(NamedTuple):
    """The gradients of the rows of one call."""

    ids: NDArray
    values: NDArray


class _Combined(NamedTuple):
    """One gradient for each row that has any, which is the same on all ranks."""

    ids: NDArray
    values: torch.Tensor
    counts: NDArray


class Gradient:
    def __init__(self, table: Table) -> None:
        self.table, self.key, self._width = table, table.key, table.shape[1]
        self._lookups: list[_Lookup] = []
        self._combined: _Combined | None = None
        # Whether no rank should have gradients that are not yet combined, so that reading needs no other rank.
        self._is_settled = False
        self._was_read = False
        # DDP announces each forward on every rank. Without it, `zero_grad` is the only sign that a round begins.
        self.is_under_ddp = False
        _all.add(self)

    def add(self, ids: NDArray, values: torch.Tensor) -> None:
        self._lookups.append(_Lookup(ids, values.numpy(force=True).copy()))
        self.expect_more()

    def expect_more(self) -> None:
        """Notes that any rank may get gradients from now on, though this one may not."""
        self._is_settled = self._was_read = False

    def clear(self) -> None:
        self._lookups, self._combined = [], None
        if not self.is_under_ddp:
            self.expect_more()

    def may_exist(self, is_trained: bool) -> bool:
        """Whether any rank may have one. No other rank is asked."""
        if self._exists():
            return True
        if not is_trained or self.table.rank._global_size == 1:
            return False
        if self.is_under_ddp and self._is_settled:
            self._was_read = True
            return False
        return True

    def _exists(self) -> bool:
        return bool(self._lookups) or (self._combined is not None and self._combined.ids.size > 0)

    def read(self) -> torch.Tensor:
        """The combined gradients, which may be changed in place. The first call after `backward` is a collective."""
        if not self._is_settled:
            self.table.settle_for_lookup()
            self.meet(Purpose.READ)
        self._was_read = True
        if self._combined is None or not self._combined.ids.size:
            # An empty tensor has no largest element, and so no infinity norm.
            return torch.zeros(1, self._width, dtype=torch.float32, device="cpu")
        return self._combined.values

    def ids_read(self) -> NDArray:
        """The ID of each row that `read` has given. The row that stands in where there is none has no valid one."""
        if self._combined is None or not self._combined.ids.size:
            return np.array([-1])
        return self._combined.ids

    def step(self, arrivals: list[Arrival]) -> None:
        """A collective of ranks that have met for it, which applies the gradients of all and forgets them."""
        rank, lookups, combined = self.table.rank, self._lookups, self._combined
        self.clear()
        self._is_settled, self._was_read = True, False
        # As in torch, a step with no gradient is not counted.
        if not any(arrival.has_gradient for arrival in arrivals):
            return
        if self.table.machines is not None:
            return self._step_shards(self.table.machines, lookups, combined)
        # A machine's ranks share out the gradients of all, so each copy of the table gets every one once.
        share = slice(rank.index, None, rank.size)
        try:
            with rank._collective() as native:
                if spans_machines(rank):
                    lookups = [lookup for of_rank in from_all(rank, lookups)[share] for lookup in of_rank]
                self._hand_over(lookups, combined, share)
                self.table.native.step(native)
        finally:
            self.table.native.clear_gradients()

    def _step_shards(self, machines: Machines, lookups: list[_Lookup], combined: _Combined | None) -> None:
        """Each gradient goes to the machine that owns its row, and there to the rank that would add it without shards."""
        table, action = self.table, f"takes a step of embedding {self.key!r}"
        parts: list[list[_Lookup]] = [[] for _ in machines.of_ranks]
        takers = [ranks[machines.own_rank % len(ranks)] for ranks in map(machines.ranks_of, range(machines.count))]
        for lookup in lookups:
            ids, values = lookup.ids.reshape(-1), lookup.values.reshape(-1, self._width)
            owners = self._owners(ids)
            for machine, taker in enumerate(takers):
                parts[taker].append(_Lookup(ids[owners == machine], values[owners == machine]))
        table_step = table.native.count_table_step() if machines.own_rank == 0 else None
        table_steps, received = zip(*machines.all_to_all(action, [(table_step, part) for part in parts]), strict=True)
        if combined is not None:
            is_own = self._owners(combined.ids) == machines.own
            combined = _Combined(combined.ids[is_own], combined.values[is_own], combined.counts[is_own])

        def apply() -> None:
            with table.rank._collective() as native:
                share = slice(table.rank.index, None, table.rank.size)
                self._hand_over([lookup for part in received for lookup in part], combined, share)
                table.native.step_shard(native, table_steps[0])

        try:
            machines.agree(action, apply)
        finally:
            table.native.clear_gradients()

    def _owners(self, ids: NDArray) -> NDArray:
        assert self.table.shards is not None
        return np.asarray(self.table.shards.machines_of(lend_ids(ids)))

    def meet(self, purpose: Purpose) -> list[Arrival]:
        """Ranks that have come to take a step first help those that read, so one rank alone may log a norm."""
        complaint = None
        if purpose is Purpose.READ:
            complaint = (
                f"this rank reads the gradient of embedding {self.key!r}, which is a collective; read it on every "
                "rank, as to compute a norm, and then log the result on one"
            )
        while True:
            own = Arrival(self.key, purpose, self._exists(), self.table.may_differ)
            arrivals = meet(self.table.rank, own, complaint)
            if others := [arrival for arrival in arrivals if arrival.purpose in (Purpose.WRITE, Purpose.MOVE)]:
                raise out_of_step(own, others[0])
            wanted = [arrival.key for arrival in arrivals if arrival.purpose is Purpose.READ]
            if not wanted:
                break
            if wanted[0] != self.key:
                _find(wanted[0])._combine()
                continue
            self._combine()
            if purpose is Purpose.READ:
                return arrivals
        if others := [arrival for arrival in arrivals if arrival.key != self.key]:
            raise out_of_step(own, others[0])
        return arrivals

    def _combine(self) -> None:
        has_read_too_soon = self._is_settled and self._was_read
        of_ranks = from_all(self.table.rank, None if has_read_too_soon else self._lookups)
        if None in of_ranks:
            raise RuntimeError(
                f"rank {of_ranks.index(None)} had no gradient for embedding {self.key!r}, and could not know that "
                "others had when it read it; call zero_grad on every rank between a step and the next backward, and "
                "clip or unscale only after the last backward of a step"
            )
        try:
            self._hand_over([lookup for lookups in of_ranks for lookup in lookups or []], self._combined, slice(None))
            ids, values, counts = map(np.asarray, self.table.native.take_combined())
        finally:
            self.table.native.clear_gradients()
        # Where all rows have a gradient, this makes it the one that torch would have.
        order = np.argsort(ids)
        self._combined = _Combined(ids[order], torch.from_numpy(values.reshape(-1, self._width)[order]), counts[order])
        self._lookups, self._is_settled = [], True

    def _hand_over(self, lookups: Iterable[_Lookup], combined: _Combined | None, share: slice) -> None:
        if combined is not None:
            ids, values, counts = (elements(part[share]).lend() for part in combined)
            self.table.native.add_gradients(ids, values, counts)
        for lookup in lookups:
            self.table.native.add_gradients(lend_ids(lookup.ids), elements(lookup.values, "float32").lend(), None)


_all = weakref.WeakSet[Gradient]()


def _find(key: Key) -> Gradient:
    found = [gradient for gradient in _all if gradient.key == key]
    if len(found) != 1:
        raise RuntimeError(f"another rank reads the gradient of embedding {key!r}; read it on every rank, or on none")
    return found[0]
