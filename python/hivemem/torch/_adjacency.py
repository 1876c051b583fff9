"""Edges in compressed rows, with what the kernels need of them."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import torch

from .. import _native
from .._arrays import to_torch

_NAMES = {getattr(torch, name): name for name in ("int32", "int64", "float16", "bfloat16", "float32", "float64")}


def lend(tensor: torch.Tensor) -> _native.Lent:
    """The very memory of a contiguous tensor on the CPU, or else of a copy."""
    # With fewer than two elements, a contiguous tensor may have any stride.
    flat = tensor.detach().contiguous().as_strided((tensor.numel(),), (1,))
    # `numpy()` on the tensor itself would forbid resizing it for good.
    memory: Any = np.from_dlpack(flat.view(torch.uint8))
    return memory, _NAMES[tensor.dtype], tuple(tensor.shape)


def lend_output(tensor: torch.Tensor) -> _native.Lent:
    """The memory of a new tensor of our own, to write. Some releases of NumPy only read what comes through DLPack."""
    return tensor.detach().view(-1).view(torch.uint8).numpy(), _NAMES[tensor.dtype], tuple(tensor.shape)


class Adjacency:
    """Destination `i` has the neighbours `indices[indptr[i] : indptr[i + 1]]`. The arrays are on the CPU."""

    def __init__(
        self, indptr: torch.Tensor, indices: torch.Tensor, num_sources: int, order: torch.Tensor | None = None
    ) -> None:
        """`order` has each edge's position in the list that it came from, unless that is its position here."""
        self.indptr, self.indices, self.num_sources, self.order = indptr, indices, num_sources, order

    @classmethod
    def of_ends(
        cls, sources: torch.Tensor, destinations: torch.Tensor, num_sources: int, num_destinations: int
    ) -> Adjacency:
        indptr, order = _native.group_by_node(lend(destinations.long().cpu()), num_destinations)
        if order is None:
            return cls(to_torch(indptr), sources.long().cpu(), num_sources)
        positions = to_torch(order)
        return cls(to_torch(indptr), sources.long().cpu()[positions], num_sources, positions)

    @property
    def num_destinations(self) -> int:
        return len(self.indptr) - 1

    def between(self, first: int, last: int) -> tuple[Adjacency, slice]:
        """The edges into these destinations, which then count from 0, and where those edges are among its own."""
        indptr = self.indptr[first : last + 1]
        edges = slice(int(indptr[0]), int(indptr[-1]))
        return Adjacency(indptr - edges.start if first else indptr, self.indices[edges], self.num_sources), edges

    def pieces(self, edges: int) -> Iterator[tuple[int, int]]:
        """At least one run of destinations, each with about so many edges, or one node that has more."""
        first = 0
        while True:
            beyond = torch.searchsorted(self.indptr, int(self.indptr[first]) + edges)
            last = min(max(int(beyond) - 1, first + 1), self.num_destinations)
            yield first, last
            if (first := last) == self.num_destinations:
                return

    def first(self, destinations: int) -> Adjacency:
        """The edges into the first so many destinations, with only as many sources as those reach."""
        indices = self.indices[: int(self.indptr[destinations])]
        order = None if self.order is None else self.order[: len(indices)]
        return Adjacency(self.indptr[: destinations + 1], indices, int(indices.max()) + 1 if len(indices) else 0, order)

    def with_sources(self, num_sources: int) -> Adjacency:
        return Adjacency(self.indptr, self.indices, num_sources, self.order)

    def in_order(self, of_edges: torch.Tensor, edges: slice | None = None) -> torch.Tensor:
        """The rows for its edges, or some of them, of a tensor that has a row for each edge of the original list."""
        edges = edges or slice(0, len(self.indices))
        return of_edges[edges] if self.order is None else of_edges[self.order[edges].to(of_edges.device)]

    @cached_property
    def degrees(self) -> torch.Tensor:
        return self.indptr.diff()

    @cached_property
    def destinations(self) -> torch.Tensor:
        """Of each edge."""
        return torch.repeat_interleave(self.degrees.long(), output_size=len(self.indices))

    @cached_property
    def transposed(self) -> Adjacency:
        return Adjacency.of_ends(self.destinations, self.indices, self.num_destinations, self.num_sources)
