"""A batch's edges as one bipartite block for each layer of a model."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from . import _native
from ._arrays import NDArray, id_array, lend_ids

A = TypeVar("A")

# More than a training step of a deep heterogeneous model has in use at once.
_MOST_IDLE_BUFFERS = 64


def new_buffers(most_idle: int = _MOST_IDLE_BUFFERS) -> _native.Buffers:
    """Memory for the large arrays of training steps, which is used again from one step to the next."""
    return _native.Buffers(most_idle)


@dataclass(frozen=True, eq=False)
class Block(Generic[A]):
    """The edges that one layer of a model reads, in compressed rows. `hivemem.torch.aggregate` sums rows over one.

    The layer reads the batch's first `num_sources` nodes, and gives an output for the first `num_destinations`. Those
    are all that the next layer reads.
    """

    indptr: A
    """Destination `i` has the neighbours `indices[indptr[i] : indptr[i + 1]]`."""
    indices: A
    """Positions among the batch's nodes. These are the batch's first edges, so edge tensors need only be cut short."""
    num_sources: int
    """How many of the batch's first nodes the layer reads."""
    _buffers: _native.Buffers = field(default_factory=new_buffers, repr=False)

    @property
    def num_destinations(self) -> int:
        """How many of the batch's first nodes the layer gives an output for."""
        return len(self.indptr) - 1  # type: ignore[arg-type]


def blocks_of(
    expanded: NDArray,
    neighbors: Any,
    counts: Sequence[Sequence[int]],
    convert: Callable[[_native.Array], Any],
    buffers: _native.Buffers,
) -> list[Block[Any]]:
    """One edge type's, from both ends of its edges, and each hop's counts of edges, neighbours and expanded nodes."""
    pointers, sizes = _native.blocks(lend_ids(id_array(expanded)), counts)
    indptr = convert(pointers)
    return [Block(indptr[: nodes + 1], neighbors[:edges], sources, buffers) for sources, nodes, edges in sizes]
