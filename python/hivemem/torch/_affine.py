"""A sum of linear layers, with the ReLU and dropout that follow it, computed a piece at a time within the cache."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from .. import _native
from ._adjacency import lend_output
from ._aggregate import empty
from ._products import Products
from ._threads import on_torch_threads


class Term(NamedTuple):
    rows: torch.Tensor
    weight: torch.Tensor


class Activation(NamedTuple):
    has_relu: bool = False
    dropout: float = 0
    """The chance of a zero, which is below 1. There is dropout only after a ReLU."""


def affine(
    terms: Sequence[Term], bias: torch.Tensor | None, activation: Activation, buffers: _native.Buffers
) -> torch.Tensor:
    """All tensors are float32 on the CPU. The rows have two axes, and as many of them in each term."""
    out: torch.Tensor = _Affine.apply(activation, buffers, bias, *(part for term in terms for part in term))
    return out


class _Affine(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, activation: Activation, buffers: _native.Buffers, bias: torch.Tensor | None, *parts: torch.Tensor
    ) -> torch.Tensor:
        all_rows, weights = parts[::2], parts[1::2]
        out, products = empty((len(all_rows[0]), len(weights[0])), torch.float32, buffers), Products(len(weights[0]))
        seed = int(torch.randint(1 << 62, (), device="cpu")) if activation.dropout else 0
        for piece in products.pieces(len(out)):
            total = out[piece]
            products.write(total, all_rows[0][piece], weights[0], bias)
            for rows, weight in zip(all_rows[1:], weights[1:], strict=True):
                products.add(total, rows[piece], weight)
            if activation.dropout:
                with on_torch_threads() as count:
                    _native.relu_and_drop(lend_output(total), 1 - activation.dropout, seed + piece.start, count)
            elif activation.has_relu:
                total.relu_()
        ctx.activation, ctx.buffers = activation, buffers
        ctx.save_for_backward(out if activation.has_relu else None, *parts)
        return out

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> Any:
        out, *parts = ctx.saved_tensors
        needs_bias, *needed = ctx.needs_input_grad[2:]
        scale = 1 / (1 - ctx.activation.dropout)
        if torch.is_grad_enabled():
            return None, None, *_differentiable_gradients(gradient * scale, out, parts, needs_bias)

        of_bias = gradient.new_zeros(gradient.size(1)) if needs_bias else None
        of_parts = [
            None if not is_needed else torch.zeros_like(part) if at % 2 else empty(part.shape, part.dtype, ctx.buffers)
            for at, (part, is_needed) in enumerate(zip(parts, needed, strict=True))
        ]
        products = Products(gradient.size(1))
        pieces, transposed = (
            products.pieces(len(gradient)),
            [(weight.t() * scale).contiguous() for weight in parts[1::2]],
        )
        masked = empty(gradient[pieces[0]].shape, torch.float32, ctx.buffers) if pieces and out is not None else None
        for piece in pieces:
            above = gradient[piece]
            if masked is not None:
                # What ReLU or dropout has made zero has no gradient.
                above = torch.ops.aten.threshold_backward.grad_input(
                    above, out[piece], 0, grad_input=masked[: len(above)]
                )
            if of_bias is not None:
                of_bias.add_(above.sum(0), alpha=scale)
            for rows, weight, of_rows, of_weight in zip(
                parts[::2], transposed, of_parts[::2], of_parts[1::2], strict=True
            ):
                if of_rows is not None:
                    products.write(of_rows[piece], above, weight, None)
                if of_weight is not None:
                    products.add_weight_gradient(of_weight, above, rows[piece], scale)
        return None, None, of_bias, *of_parts


def _differentiable_gradients(
    gradient: torch.Tensor, out: torch.Tensor | None, parts: Sequence[torch.Tensor], needs_bias: bool
) -> list[torch.Tensor | None]:
    """Those of the bias, and of each term's rows and weight."""
    above = gradient if out is None else gradient * (out > 0)
    of_terms = ((above @ weight, above.t() @ rows) for rows, weight in zip(parts[::2], parts[1::2], strict=True))
    return [above.sum(0) if needs_bias else None, *(part for term in of_terms for part in term)]
