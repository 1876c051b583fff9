"""Which calls of torch's functions keep rows apart, so that their first rows need only the first rows of their inputs.

A call that is not found here is no error. It only makes all rows be computed.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import torch
from torch.utils._pytree import tree_leaves

from ._steps import Given, Step

Function = Callable[..., Any]


@cache
def named(*names: str) -> set[Function]:
    """The functions, methods and functionals of these names."""
    places = torch, torch.Tensor, torch.nn.functional
    return {function for name in names for place in places if callable(function := getattr(place, name, None))}


_ARITHMETIC = ["add", "sub", "mul", "div", "truediv", "pow"]
_ACTIVATIONS = [
    "relu",
    "relu6",
    "leaky_relu",
    "elu",
    "selu",
    "celu",
    "gelu",
    "silu",
    "mish",
    "tanh",
    "sigmoid",
    "logsigmoid",
    "softplus",
    "softsign",
    "hardtanh",
    "hardswish",
    "hardsigmoid",
]
_OTHERS = [
    "neg",
    "abs",
    "sign",
    "square",
    "sqrt",
    "rsqrt",
    "exp",
    "log",
    "log1p",
    "clamp",
    "clamp_min",
    "clip",
    "maximum",
    "minimum",
    "where",
    "lerp",
    "masked_fill",
    "nan_to_num",
    "gt",
    "ge",
    "lt",
    "le",
    "clone",
    "zeros_like",
    "ones_like",
    "rand_like",
    "randn_like",
    "dropout",
]
_OPERATORS = [f"__{side}{name}__" for name in (*_ARITHMETIC, "neg", "gt", "ge", "lt", "le") for side in ("", "r")]
_ELEMENT_WISE = named(*_ARITHMETIC, *_ACTIVATIONS, *_OTHERS, *_OPERATORS)

CONVERSIONS = named("float", "double", "half", "bfloat16", "long", "to", "type_as")
"""They give their very argument where there is nothing to convert."""
VIEWS = named(
    "view", "reshape", "flatten", "squeeze", "unsqueeze", "__getitem__", "chunk", "split", "detach", "contiguous"
)
"""Their results may share their argument's memory."""

_OUT_OF_PLACE: dict[Function, Function] = {
    function: getattr(torch.Tensor, name, None) or getattr(torch.nn.functional, name)
    for name in (*_ARITHMETIC[:4], "pow", "clamp", "masked_fill", "relu", "leaky_relu", "elu", "tanh", "sigmoid")
    for function in named(f"{name}_", f"__i{'truediv' if name == 'div' else name}__")
}

# With the position of the argument `dim`, and its default.
_ALONG_A_DIM: dict[Function, tuple[int, int | None]] = {
    **dict.fromkeys(named("softmax", "log_softmax", "sum", "mean", "amax", "amin", "logsumexp"), (1, None)),
    **dict.fromkeys(named("max", "min", "argmax", "squeeze"), (1, None)),
    **dict.fromkeys(named("chunk", "split", "norm"), (2, None)),
    **dict.fromkeys(named("normalize"), (2, 1)),
}
_EXTREMES, _JOINS, _RESHAPES = named("max", "min"), named("cat", "concat", "stack"), named("view", "reshape")
_PRODUCTS = named("linear", "matmul", "mm", "__matmul__")


class Call(NamedTuple):
    """Steps stand among its arguments in the place of tensors that have a row for each node."""

    function: Function
    args: Sequence[Any]
    kwargs: Mapping[str, Any]

    def argument(self, position: int, name: str, default: Any = None) -> Any:
        return self.args[position] if position < len(self.args) else self.kwargs.get(name, default)

    def steps(self) -> list[Step]:
        """Each once."""
        return list(dict.fromkeys(leaf for leaf in tree_leaves((self.args, self.kwargs)) if isinstance(leaf, Step)))


def out_of_place(call: Call) -> Call | None:
    """If the call writes its first argument in place, and has such a twin, the one that gives a new tensor instead."""
    if call.kwargs.get("inplace"):
        return call._replace(kwargs={**call.kwargs, "inplace": False})
    return call._replace(function=_OUT_OF_PLACE[call.function]) if call.function in _OUT_OF_PLACE else None


def row_wise(call: Call) -> tuple[Call, int] | None:
    """If the call keeps rows apart: a form of it for any number of rows, and the axis of the rows in its result."""
    steps = call.steps()
    if not call.args or call.kwargs.get("out") is not None or len({step.count for step in steps}) != 1:
        return None
    first, function = call.args[0], call.function
    is_binary_extreme = function in _EXTREMES and isinstance(call.argument(1, "other"), Step | torch.Tensor)
    if function in _ALONG_A_DIM and not is_binary_extreme:
        return _along_a_dim(call) if steps == [first] else None
    if any(step.axis for step in steps):
        return None
    if function in _JOINS:
        return _joined(call, steps[0])
    if (function in _ELEMENT_WISE or is_binary_extreme) and (function is not torch.where or len(call.args) > 1):
        return _element_wise(call, steps)
    if steps != [first] or any(argument is first for argument in tree_leaves((call.args[1:], call.kwargs))):
        return None
    if function in _RESHAPES:
        return _reshaped(call, first)
    return (call, 0) if _keeps_rows_apart(call, first.example.ndim) else None


def _element_wise(call: Call, steps: Sequence[Step]) -> tuple[Call, int] | None:
    """Any other tensor must be the same for all rows, or have one for each node itself."""
    ndim, count = steps[0].example.ndim, steps[0].count

    def operand(value: Any) -> Any:
        has_rows = isinstance(value, torch.Tensor) and value.ndim == ndim and len(value) != 1
        return Given(value) if has_rows else value

    call = Call(
        call.function, [*map(operand, call.args)], {name: operand(value) for name, value in call.kwargs.items()}
    )
    tensors = [leaf for leaf in tree_leaves((call.args, call.kwargs)) if isinstance(leaf, torch.Tensor)]
    fit = all(step.example.ndim == ndim and step.count == count for step in call.steps())
    return (call, 0) if fit and all(tensor.ndim <= ndim for tensor in tensors) else None


def _dims(dim: Any, ndim: int) -> set[int] | None:
    dims: Iterable[Any] = dim if isinstance(dim, tuple | list) else [dim]
    return {at % ndim for at in dims} if dims and all(type(at) is int for at in dims) else None


def _along_a_dim(call: Call) -> tuple[Call, int] | None:
    step, (position, default) = call.args[0], _ALONG_A_DIM[call.function]
    dims = _dims(call.argument(position, "dim", default), step.example.ndim)
    if dims is None or step.axis in dims:
        return None
    # The rows are along another axis only in a stack of tensors, which is then summed or the like.
    is_reduction = call.function in named("sum", "mean", "amax", "amin", "max", "min")
    if step.axis and not (is_reduction and dims == {0} and not call.argument(2, "keepdim")):
        return None
    return call, 0


def _joined(call: Call, example: Step) -> tuple[Call, int] | None:
    is_stack = call.function is torch.stack
    parts = [part if isinstance(part, Step) or part.ndim == 0 else Given(part) for part in call.args[0]]
    dims = _dims(call.argument(1, "dim", 0), example.example.ndim + is_stack)
    fit = all(isinstance(part, Step) and part.count == example.count for part in parts)
    if not fit or dims is None or "axis" in call.kwargs or dims == {0} and not is_stack:
        return None
    return call._replace(args=[parts, *call.args[1:]]), int(dims == {0})


def _reshaped(call: Call, step: Step) -> tuple[Call, int] | None:
    if not step.count or isinstance(call.argument(1, "dtype"), torch.dtype):
        return None
    shape = call.function(torch.empty(step.shape(), device="meta"), *call.args[1:], **call.kwargs).shape
    return (Call(_with_row_shape, [step, shape[1:]], {}), 0) if shape[:1] == (step.count,) else None


def _with_row_shape(rows: torch.Tensor, shape: Sequence[int]) -> torch.Tensor:
    return rows.reshape(len(rows), *shape)


def _keeps_rows_apart(call: Call, ndim: int) -> bool:
    """For a function whose first argument alone has rows."""
    function, name = call.function, call.function.__name__
    if function in CONVERSIONS or function in named("detach", "contiguous"):
        return True
    if function in _PRODUCTS:
        return ndim >= 2 and all(other is None or other.ndim <= 2 for other in call.args[1:])
    if function in named("unsqueeze", "flatten"):
        first = call.argument(1, "dim" if name == "unsqueeze" else "start_dim", 0)
        return type(first) is int and first % (ndim + (name == "unsqueeze")) != 0
    if function is torch.Tensor.__getitem__:
        return _is_index_of_columns(call.args[1], ndim)
    if function is torch.nn.functional.batch_norm:
        return not call.argument(5, "training")
    if function is torch.nn.functional.embedding:
        return call.argument(3, "max_norm") is None
    if function in named("layer_norm", "rms_norm"):
        return len(call.argument(1, "normalized_shape")) < ndim
    return function in named("prelu", "group_norm") and ndim >= 2


def _is_index_of_columns(index: Any, ndim: int) -> bool:
    if not isinstance(index, tuple) or not index:
        return False
    first, *others = index
    if not all(part is None or type(part) in (int, slice) for part in others):
        return False
    if first is ...:
        return sum(part is not None for part in others) < ndim
    return isinstance(first, slice) and first == slice(None)
