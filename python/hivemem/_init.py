"""What the rows of a new tensor start as."""

from __future__ import annotations

import math
import numbers
import operator
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import TypeAlias

import numpy as np

from . import _native
from ._arrays import ArrayLike, NDArray, elements


@dataclass(frozen=True)
class Normal:
    """Normal floats. A row follows from the seed and its ID, so it is the same at any group size."""

    mean: float = 0.0
    std: float = 1.0
    _: KW_ONLY
    random_seed: int = 0


@dataclass(frozen=True)
class Uniform:
    """Uniform floats. A row follows from the seed and its ID, so it is the same at any group size."""

    low: float = 0.0
    high: float = 1.0
    _: KW_ONLY
    random_seed: int = 0


Init: TypeAlias = "float | Normal | Uniform | Callable[[NDArray], ArrayLike] | ArrayLike"
"""A number, a distribution, all the rows, or a function that gives the rows of some IDs."""


def native_init(init: Init, shape: tuple[int, ...], dtype: str) -> _native.Init:
    if isinstance(init, Normal | Uniform) and not 0 <= operator.index(init.random_seed) < 2**64:
        raise ValueError(f"a seed is from 0 to 2**64 - 1, unlike {init.random_seed}")
    if isinstance(init, Normal):
        return "normal", float(init.mean), float(init.std), init.random_seed
    if isinstance(init, Uniform):
        return "uniform", float(init.low), float(init.high), init.random_seed
    if isinstance(init, numbers.Real) and (float(init) == init or math.isnan(init)):
        return "constant", float(init), 0.0, 0
    if callable(init):
        rows_of = init
        return lambda ids: elements(rows_of(np.asarray(ids)), dtype, (*ids.shape, *shape[1:])).lend()
    whole = elements(init, dtype, shape)
    return lambda ids: whole._replace(array=whole.array[np.asarray(ids)]).lend()
