"""The sum, mean or maximum of each node's neighbours' rows, with its gradient."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, cast

import torch

from .. import _native
from .._arrays import to_torch
from .._blocks import Block
from .._tensor import Tensor
from ._adjacency import Adjacency, lend, lend_output
from ._threads import on_torch_threads

Reduce: TypeAlias = Literal["sum", "mean", "max"]

_KERNEL_DTYPES = (torch.float32, torch.float16, torch.bfloat16)
# Smaller arrays come from the heap, whose pages are not fresh.
_POOLED_BYTES = 1 << 17
# Where torch does the work, it copies a row for each of so many edges at a time.
_EDGES_AT_ONCE = 1 << 20


def aggregate(
    x: torch.Tensor, block: Block[Any], reduce: Reduce = "mean", weights: torch.Tensor | None = None
) -> torch.Tensor:
    """For each of a block's destinations, the sum, mean or maximum of its neighbours' rows of `x`, or else zeros.

    `x` has a row for at least each of the block's sources. `weights` has one for at least each of its edges, by which
    the edge's row is multiplied first. Both get gradients. Ties for a maximum share theirs evenly.
    """
    if reduce not in ("sum", "mean", "max"):
        raise ValueError(f"reduce is 'sum', 'mean' or 'max', not {reduce!r}")
    if not isinstance(block, Block):
        raise TypeError(f"aggregate takes one Block of a batch, not {type(block).__name__}")
    if not x.is_floating_point():
        raise TypeError(f"the rows to aggregate are floats, not {x.dtype}")
    if x.ndim == 0 or len(x) < block.num_sources:
        raise ValueError(f"the block has {block.num_sources} sources, and x has shape {[*x.shape]}")
    if weights is not None and (weights.ndim != 1 or len(weights) < len(block.indices)):
        raise ValueError(f"the block has {len(block.indices)} edges, and the weights have shape {[*weights.shape]}")
    adjacency = Adjacency(torch.as_tensor(block.indptr).cpu(), torch.as_tensor(block.indices).cpu(), len(x))
    weights = None if weights is None else adjacency.in_order(weights)
    return aggregate_all(x, [Aggregation(adjacency, reduce, weights)], 0, block._buffers)[0][0]


@dataclass(frozen=True)
class Aggregation:
    adjacency: Adjacency
    reduce: Reduce
    weights: torch.Tensor | None = None
    """In the order of the adjacency's edges."""

    def between(self, first: int, last: int) -> Aggregation:
        """For these destinations, which then count from 0."""
        part, edges = self.adjacency.between(first, last)
        return Aggregation(part, self.reduce, None if self.weights is None else self.weights[edges])

    def reversed(self, num_sources: int) -> Aggregation:
        """The sum that takes the gradient of a sum or a mean back to so many sources."""
        transposed = self.adjacency.with_sources(num_sources).transposed
        weights = None if self.weights is None else transposed.in_order(self.weights).float()
        if self.reduce == "mean":
            shares = self.adjacency.degrees.float().reciprocal()[transposed.indices]
            weights = shares if weights is None else weights * shares
        return Aggregation(transposed, "sum", weights)

    def suits_the_kernels(self) -> bool:
        weights = self.weights
        if weights is None:
            return True
        return self.reduce != "max" and not weights.requires_grad and weights.dtype in _KERNEL_DTYPES


def aggregate_all(
    x: torch.Tensor, aggregations: Sequence[Aggregation], own_rows: int, buffers: _native.Buffers
) -> tuple[list[torch.Tensor], torch.Tensor]:
    """Several aggregates of `x`, and its first `own_rows` rows. They share one array for the gradient of `x`."""
    has_kernels = x.is_cpu and x.dtype in _KERNEL_DTYPES and x.layout == torch.strided
    if not has_kernels or not all(aggregation.suits_the_kernels() for aggregation in aggregations):
        return [_with_torch(x, aggregation) for aggregation in aggregations], x[:own_rows]
    if not (x.requires_grad and torch.is_grad_enabled()):
        return [with_kernel(x, aggregation, buffers) for aggregation in aggregations], x[:own_rows]
    own, *results = _Aggregates.apply(x, aggregations, own_rows, buffers)
    return results, own


def empty(shape: Sequence[int], dtype: torch.dtype, buffers: _native.Buffers) -> torch.Tensor:
    if torch.Size(shape).numel() * dtype.itemsize < _POOLED_BYTES:
        return torch.empty(shape, dtype=dtype, device="cpu")
    return to_torch(buffers.empty(shape, str(dtype).removeprefix("torch.")))


def with_kernel(
    x: torch.Tensor | Tensor,
    aggregation: Aggregation,
    buffers: _native.Buffers,
    dtype: torch.dtype | None = None,
    threads: int | None = None,
) -> torch.Tensor:
    """It has no gradient. By default the result has the dtype of `x`, and torch's number of threads works on it."""
    adjacency, weights = aggregation.adjacency, aggregation.weights
    out = empty((adjacency.num_destinations, *x.shape[1:]), dtype or cast(torch.dtype, x.dtype), buffers)
    lists = lend(adjacency.indptr), lend(adjacency.indices), None if weights is None else lend(weights.float())
    table = x._native if isinstance(x, Tensor) else lend(x)
    with on_torch_threads() as count:
        _native.aggregate(table, lists, aggregation.reduce, lend_output(out), threads or count)
    return out


class _Aggregates(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: torch.Tensor, aggregations: Sequence[Aggregation], own_rows: int, buffers: _native.Buffers
    ) -> tuple[torch.Tensor, ...]:
        results = [with_kernel(x, aggregation, buffers) for aggregation in aggregations]
        ctx.aggregations, ctx.buffers, ctx.shape = aggregations, buffers, x.shape
        ctx.set_materialize_grads(False)
        of_maxima = [x, *results] if any(aggregation.reduce == "max" for aggregation in aggregations) else []
        # The weights are saved only so that torch notices a write to them.
        ctx.save_for_backward(*of_maxima, *(aggregation.weights for aggregation in aggregations))
        # A view could not be written in place.
        return empty((own_rows, *x.shape[1:]), x.dtype, buffers).copy_(x[:own_rows]), *results

    @staticmethod
    def backward(ctx: Any, own: torch.Tensor | None, *gradients: torch.Tensor | None) -> Any:
        total, (x, *results) = None, ctx.saved_tensors
        for at, (aggregation, gradient) in enumerate(zip(ctx.aggregations, gradients, strict=True)):
            if gradient is None:
                continue
            if aggregation.reduce == "max":
                adjacency = aggregation.adjacency.with_sources(ctx.shape[0])
                part = _spread_to_maxima(gradient, x, results[at], adjacency, ctx.buffers)
            else:
                part = aggregate_all(gradient, [aggregation.reversed(ctx.shape[0])], 0, ctx.buffers)[0][0]
            total = part if total is None else total.add_(part)
        if own is not None:
            total = own.new_zeros(ctx.shape) if total is None else total
            total[: len(own)] += own
        return total, None, None, None


def _spread_to_maxima(
    gradient: torch.Tensor, x: torch.Tensor, maxima: torch.Tensor, adjacency: Adjacency, buffers: _native.Buffers
) -> torch.Tensor:
    if torch.is_grad_enabled():
        # This gradient is to have a gradient itself.
        again = _with_torch(x, Aggregation(adjacency, "max"))
        return torch.autograd.grad(again, x, gradient, create_graph=True)[0]

    def sum_where_equal(lists: Adjacency, own: torch.Tensor, others: torch.Tensor, values: Any) -> torch.Tensor:
        out = empty(own.shape, torch.float32, buffers)
        rows = lend(own), lend(others), None if values is None else lend(values)
        with on_torch_threads() as count:
            _native.sum_where_equal(rows, (lend(lists.indptr), lend(lists.indices)), lend_output(out), count)
        return out

    rows, maxima = x.float(), maxima.float()
    ties = sum_where_equal(adjacency, maxima, rows, None)
    shares = torch.div(gradient, ties.clamp_(min=1), out=ties)
    return sum_where_equal(adjacency.transposed, rows, maxima, shares).to(x.dtype)


def _with_torch(x: torch.Tensor, aggregation: Aggregation) -> torch.Tensor:
    """On any device, and with gradients for the weights."""
    pieces = aggregation.adjacency.pieces(_EDGES_AT_ONCE)
    parts = [_piece_with_torch(x, aggregation.between(first, last)) for first, last in pieces]
    return parts[0] if len(parts) == 1 else torch.cat(parts)


def _piece_with_torch(x: torch.Tensor, aggregation: Aggregation) -> torch.Tensor:
    adjacency, column = aggregation.adjacency, (-1, *[1] * (x.ndim - 1))
    messages = x.index_select(0, adjacency.indices.to(x.device))
    if aggregation.weights is not None:
        messages = messages * aggregation.weights.to(x.device).view(column)
    out = messages.new_zeros(adjacency.num_destinations, *x.shape[1:])
    destinations = adjacency.destinations.to(x.device)
    if aggregation.reduce == "max":
        # An initial value that equals the maximum would take a share of its gradient.
        out = out.fill_(torch.nan).scatter_reduce(
            0, destinations.view(column).expand_as(messages), messages, "amax", include_self=False
        )
        return out.masked_fill((adjacency.degrees == 0).to(x.device).view(column), 0)
    out = out.index_add_(0, destinations, messages)
    return out / adjacency.degrees.clamp(min=1).to(x.device).view(column) if aggregation.reduce == "mean" else out
