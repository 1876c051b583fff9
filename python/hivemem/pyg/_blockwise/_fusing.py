"""Joining linear layers with the sum, ReLU and dropout after them, into one step that makes one array."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any

import torch

from ... import _native
from ...torch._affine import Activation, Term, affine
from ._row_wise import named
from ._steps import RowWise, Step

_ADDS = named("add", "__add__", "__radd__")


@dataclass(frozen=True)
class _Form:
    """The activation of a sum of biases and of products, each of a step's rows with a weight."""

    products: tuple[tuple[Step, torch.Tensor], ...]
    biases: tuple[torch.Tensor, ...]
    activation: Activation = field(default_factory=Activation)


class Affine(Step):
    def __init__(self, replaced: Step, form: _Form, buffers: _native.Buffers) -> None:
        super().__init__(replaced.count, replaced.example, [step for step, _ in form.products])
        self._form, self._buffers = form, buffers

    def compute(self, rows: int, inputs: Sequence[torch.Tensor]) -> torch.Tensor:
        terms = [Term(values, weight) for values, (_, weight) in zip(inputs, self._form.products, strict=True)]
        bias = reduce(torch.add, self._form.biases) if self._form.biases else None
        return affine(terms, bias, self._form.activation, self._buffers)


def fuse(steps: Sequence[Step], wanted: Collection[Step], buffers: _native.Buffers) -> dict[Step, Step]:
    """For some `steps`, another that gives the same from earlier ones, skipping none that is `wanted` or shared."""
    uses = Counter([*wanted, *(source for step in steps for source in step.inputs)])
    forms: dict[Step, _Form] = {}

    def inner(value: Any) -> _Form | None:
        return forms.get(value) if isinstance(value, Step) and uses[value] == 1 else None

    for step in steps:
        if not isinstance(step, RowWise) or not _is_plain(step.example) or step.example.ndim != 2:
            continue
        first, form = inner(step.args[0]), None
        if step.function is torch.nn.functional.linear:
            form = _of_linear(step)
        elif step.function in _ADDS and len(step.args) == 2 and not step.kwargs and step.args[0] is not step.args[1]:
            form = _of_sum([first, inner(step.args[1]) or _of_bias(step.args[1], step)], step)
        elif (parts := _stacked_parts(step)) is not None and uses[step.args[0]] == 1:
            form = _of_sum([*map(inner, parts)], step)
        elif first is not None and step.function in named("relu") and not first.activation.has_relu:
            form = replace(first, activation=Activation(has_relu=True))
        elif first is not None and step.function is torch.nn.functional.dropout:
            # The caller may write what dropout gives, and the fused step needs that for its gradient.
            chance = step.kwargs.get("p", 1)
            if first.activation == Activation(has_relu=True) and 0 < chance < 1 and step not in wanted:
                form = replace(first, activation=Activation(has_relu=True, dropout=chance))
        if form is not None:
            forms[step] = form
    return {step: Affine(step, form, buffers) for step, form in forms.items()}


def _is_plain(tensor: Any) -> bool:
    is_dense = type(tensor) in (torch.Tensor, torch.nn.Parameter) and tensor.layout == torch.strided
    return is_dense and tensor.is_cpu and tensor.dtype == torch.float32


def _of_linear(step: RowWise) -> _Form | None:
    arguments: list[Any] = [*step.args, None, None]
    source, weight, bias = arguments[:3]
    if step.kwargs or not _is_plain(source.example) or not _is_plain(weight) or weight.ndim != 2:
        return None
    if bias is not None and _of_bias(bias, step) is None:
        return None
    return _Form(((source, weight),), () if bias is None else (bias,))


def _of_bias(value: Any, step: Step) -> _Form | None:
    return _Form((), (value,)) if _is_plain(value) and value.shape == step.example.shape[1:] else None


def _of_sum(parts: Sequence[_Form | None], step: Step) -> _Form | None:
    forms = [part for part in parts if part is not None and not part.activation.has_relu]
    products = tuple(product for form in forms for product in form.products)
    # A product of one column would be broadcast.
    if len(forms) != len(parts) or any(len(weight) != step.example.size(1) for _, weight in products):
        return None
    return _Form(products, tuple(bias for form in forms for bias in form.biases))


def _stacked_parts(step: RowWise) -> Sequence[Step] | None:
    """The tensors that it sums after they have been stacked, as `HeteroConv` does."""
    stack = step.args[0]
    if step.function in named("sum") and isinstance(stack, RowWise) and stack.axis == 1 and stack.value is None:
        parts: Sequence[Step] = stack.args[0]
        return parts if len(parts) == len(stack.inputs) else None
    return None
