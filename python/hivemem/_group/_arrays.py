"""The arrays of collectives, between NumPy or torch and the extension."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from .._arrays import Elements, elements, is_torch
from .._native import Array

if TYPE_CHECKING:
    from .._native import Lent


def in_place(values: Any, call: Callable[[Lent], None], dtype: str | None = None) -> Any:
    """Has `call` change the elements of `values`. A number or a list gives a new one."""
    given = elements(values, dtype)
    if not (isinstance(values, np.ndarray) or is_torch(values)):
        if hasattr(values, "_elements"):
            raise TypeError("a collective changes an array of this process's own; pull the tensor's rows for it")
        given = given._replace(array=given.array.copy())
        call(given.lend())
        return given.array[()] if isinstance(values, np.generic) else given.array.tolist()
    if isinstance(values, np.ndarray) and not values.flags.writeable:
        raise ValueError("a collective changes its array in place, and this one is read-only")
    if not given.array.flags.writeable:
        # An embedding's parameter gives a read-only copy of its rows, and takes them back through `copy_`.
        given = given._replace(array=given.array.copy())
    call(given.lend())
    if not isinstance(values, np.ndarray):
        if given.array.ctypes.data != values.data_ptr():
            values.detach().copy_(given.torch())
    elif not np.may_share_memory(given.array, values):
        np.copyto(values, given.array.view(values.dtype) if given.dtype == "bfloat16" else given.array)
    return values


def shaped(part: Array, given: Elements, example: object) -> Any:
    """Another rank's elements, in rows like this rank's own."""
    flat, row = Elements.of(part), given.array.shape[1:]
    rows, rest = divmod(flat.array.size, math.prod(row) or 1)
    if rest or flat.array.size and not all(row):
        raise ValueError(f"another rank's {flat.array.size} values are no rows of shape {row}")
    shape = () if given.array.ndim == 0 and rows == 1 else (rows, *row)
    result = flat._replace(array=flat.array.reshape(shape)).like(example)
    return result if hasattr(example, "dtype") else result.tolist()
