"""What users call the things that hivemem numbers."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, overload

import numpy as np

from . import _native
from ._arrays import ArrayLike, NDArray, id_array, lend_ids


class Names(Sequence[int | str]):
    """The original IDs of nodes, or the names of classes, by their numbers. They stay in shared memory.

    `names[numbers]` looks names up, and `names.numbers(names)` goes the other way.
    """

    def __init__(self, native: _native.Names) -> None:
        """Use `Dataset.original_ids` or `Dataset.class_names`."""
        self._native = native

    def __len__(self) -> int:
        return len(self._native)

    @overload
    def __getitem__(self, numbers: int) -> int | str: ...
    @overload
    def __getitem__(self, numbers: slice | ArrayLike) -> list[int | str]: ...
    def __getitem__(self, numbers: Any) -> Any:
        """The name of a number, or a list of the names of several. -1 stands for an empty cell, and has none."""
        given = id_array(range(len(self))[numbers] if isinstance(numbers, slice) else numbers)
        names = self._native.get(lend_ids(given))
        return names if given.ndim else names[0]

    def find(self, names: Iterable[int | str]) -> NDArray:
        """The number of each name, or -1 where there is none. `7` and `"7"` are one name, and `"007"` is another."""
        return np.asarray(self._native.find(_listed(names)))

    def numbers(self, names: Iterable[int | str]) -> NDArray:
        """Returns the number of each name. An unknown name is a `ValueError`, which a servable answers with 400."""
        return np.asarray(self._native.numbers(_listed(names)))

    def index(self, value: Any, start: int = 0, stop: int | None = None) -> int:
        """The number of one name, by a binary search."""
        number = int(self.numbers([value])[0])
        if number not in range(len(self))[start:stop]:
            raise ValueError(f"{value!r} is not among the names")
        return number

    def __contains__(self, name: object) -> bool:
        return isinstance(name, int | str | np.integer) and bool(self.find([str(name)])[0] >= 0)

    def __repr__(self) -> str:
        return f"Names({len(self)})"


def _listed(names: Iterable[int | str]) -> list[int | str]:
    if isinstance(names, str):
        raise TypeError("this takes a list of names; put one name in brackets, or look it up with index")
    return names.tolist() if hasattr(names, "tolist") else list(names)
