"""What datasets and stores have in common."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, TypeVar, overload

import numpy.typing as npt

from ._arrays import ArrayLike, NDArray
from ._keys import Key, NativeKey, inward, missing, outward
from ._tensor import Rows, Tensor, Update

if TYPE_CHECKING:
    import torch

T = TypeVar("T")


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

    def __iter__(self) -> Iterator[Key]:
        return map(outward, sorted(self._tensors, key=lambda key: (key[0] or "", key[1])))

    def __contains__(self, key: Any) -> bool:
        return inward(key) in self._tensors

    @overload
    def get(self, key: Key, /) -> Tensor | None: ...
    @overload
    def get(self, key: Key, /, default: T) -> Tensor | T: ...
    def get(self, key: Key, /, default: object = None) -> object:
        """Returns the tensor of this key, or `default` if there is none."""
        return self._tensors.get(inward(key), default)

    def __len__(self) -> int:
        return len(self._tensors)

    @overload
    def pull(self, key: Key, ids: torch.Tensor) -> torch.Tensor: ...
    @overload
    def pull(self, key: Key, ids: npt.ArrayLike | slice) -> NDArray: ...
    def pull(self, key: Key, ids: Any) -> Any:
        """Copies the rows of `ids` out of the tensor of this key, as `Tensor.pull` does."""
        return self[key].pull(ids)

    def push(self, key: Key, ids: Rows, values: ArrayLike, update: Update = "assign") -> None:
        """Writes rows to the tensor of this key, as `Tensor.push` does."""
        self[key].push(ids, values, update)
