"""What datasets and stores have in common."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, overload

import numpy.typing as npt

from ._arrays import ArrayLike, NDArray
from ._keys import Key, NativeKey, inward, missing, outward
from ._tensor import Rows, Tensor, Update

if TYPE_CHECKING:
    import torch


class Tensors(Mapping[Key, Tensor]):
    """Tensors by their keys. Like any handle, it is equal only to itself."""

    _tensors: dict[NativeKey, Tensor]

    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def __getitem__(self, key: Key) -> Tensor:
        try:
            return self._tensors[inward(key)]
        except KeyError:
            raise missing(f"tensor {key!r}", list(self)) from None

    def __contains__(self, key: Any) -> bool:
        return inward(key) in self._tensors

    def get(self, key: Key, default: Any = None) -> Any:
        """The tensor of this key, or `default` if there is none."""
        return self._tensors.get(inward(key), default)

    def __iter__(self) -> Iterator[Key]:
        return map(outward, list(self._tensors))

    def __len__(self) -> int:
        return len(self._tensors)

    @overload
    def pull(self, key: Key, ids: torch.Tensor) -> torch.Tensor: ...
    @overload
    def pull(self, key: Key, ids: npt.ArrayLike | slice) -> NDArray: ...
    def pull(self, key: Key, ids: Any) -> Any:
        """`Tensor.pull`, by key."""
        return self[key].pull(ids)

    def push(self, key: Key, ids: Rows, values: ArrayLike, update: Update = "assign") -> None:
        """`Tensor.push`, by key."""
        self[key].push(ids, values, update)
