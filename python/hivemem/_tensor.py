"""Tensors in shared memory."""

from __future__ import annotations

import numbers
import operator
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Literal, SupportsIndex, TypeAlias, overload

import numpy as np
import numpy.typing as npt

from . import _native
from ._arrays import (
    ArrayLike,
    DTypeLike,
    Elements,
    NDArray,
    dtype_name,
    elements,
    is_torch,
    lend_ids,
    members,
    to_torch,
)
from ._lending import Address, Loans, borrow, bundle
from ._sending import Reduced, Sendable

if TYPE_CHECKING:
    import torch

Update: TypeAlias = Literal["assign", "add", "min", "max"]
Rows: TypeAlias = "ArrayLike | slice | range"


def shape_of(shape: SupportsIndex | Sequence[SupportsIndex]) -> tuple[int, ...]:
    lengths = tuple(map(operator.index, shape if isinstance(shape, Iterable) else [shape]))
    if any(length < 0 for length in lengths):
        raise ValueError(f"a shape has no negative lengths, unlike {lengths}")
    return lengths


class Tensor(Sendable):
    """A dtype and a shape over shared memory. The first axis is rows.

    `tensor[ids]` pulls copies of rows, and `tensor[ids] = rows` pushes them. A *mutable* tensor may be pushed to by
    any process that has it. A *frozen* one is sealed by the kernel, and goes to NumPy and torch with no copy.

    A forked child's handle, an unpickled one and a copy are all handles to the same memory.
    """

    # Whether a dataset or a store has taken it in, and so has a handle of its own.
    _was_inserted = False
    # Those that share it, which last as long as it does.
    _hosts: tuple[object, ...] = ()

    def __init__(self, values: ArrayLike, dtype: DTypeLike | None = None, *, frozen: bool = False) -> None:
        """Copies `values` into shared memory."""
        lent = elements(values, None if dtype is None else dtype_name(dtype)).lend()
        self._hold(_native.Tensor.pack([lent])[0] if frozen else _native.Tensor.mutable(lent))

    def _hold(self, native: _native.Tensor) -> Tensor:
        self._native: _native.Tensor = native
        self._loans: Loans = Loans()
        return self

    @staticmethod
    def zeros(shape: int | Sequence[int], dtype: DTypeLike = "float32") -> Tensor:
        """Makes a mutable tensor of zeros in shared memory."""
        return wrap(_native.Tensor.zeros(dtype_name(dtype), shape_of(shape)))

    @staticmethod
    def attach(name: str) -> Tensor:
        """The tensor that the host `name` shares, or the only one of its dataset. Pulls see each write at once."""
        return wrap(_native.Tensor.attach(name))

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each axis. The first is the number of rows."""
        return tuple(self._native.shape)

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self._native.shape)

    @property
    def dtype(self) -> str:
        """The name of its dtype in NumPy and torch, such as `"float32"`."""
        return self._native.dtype

    @property
    def nbytes(self) -> int:
        """The size of all its elements, in bytes."""
        return self._native.bytes

    @property
    def frozen(self) -> bool:
        """Whether it is sealed, so that no process can write to it."""
        return self._native.frozen

    @property
    def writable(self) -> bool:
        """Whether this process may push to it: it is neither frozen nor shared as read-only."""
        return self._native.writable

    @property
    def on_disk(self) -> bool:
        """Whether it was left in its file. It is then frozen, and read only by copying."""
        return self._native.on_disk

    @property
    def sharded(self) -> bool:
        """Whether other machines have some of its rows, which pulls and pushes then ask them for."""
        return self._native.sharded

    @property
    def resident_bytes(self) -> int:
        """The memory that it takes on this machine. That is less than `nbytes` if it is on disk or sharded."""
        return self._native.resident_bytes

    @property
    def memory_budget(self) -> int | None:
        """For a tensor on disk, its share of the memory budget."""
        return self._native.memory_budget

    def __len__(self) -> int:
        return self._native.rows

    def __eq__(self, other: object) -> Any:
        """Compares each element with a number, a list or a torch tensor. NumPy does so for its own arrays."""
        if is_torch(other):
            return self.torch() == other
        return self.numpy() == other if isinstance(other, numbers.Number | list) else NotImplemented

    def __ne__(self, other: object) -> Any:
        equal = self.__eq__(other)
        return equal if equal is NotImplemented else ~equal

    __hash__ = object.__hash__

    def __repr__(self) -> str:
        kind = "frozen" if self.frozen else "mutable" if self.writable else "read-only"
        return f"Tensor({kind}, {self.dtype}, shape={self.shape})"

    def _ids(self, rows: object) -> NDArray:
        count = len(self)
        if isinstance(rows, slice) or rows is Ellipsis:
            return np.arange(*(slice(None) if rows is Ellipsis else rows).indices(count))
        if isinstance(rows, int | np.integer) and not isinstance(rows, bool) and -count <= rows < 0:
            return np.asarray(int(rows) + count)
        return members(rows, count)

    def _pull(self, rows: object, dtype: str | None = None) -> Elements:
        ids = self._ids(rows)
        out = Elements.empty(ids.shape + self.shape[1:], dtype or self.dtype)
        self._native.pull_into(lend_ids(ids), out.lend())
        return out

    @overload
    def pull(self, ids: torch.Tensor, dtype: DTypeLike | None = None) -> torch.Tensor: ...
    @overload
    def pull(self, ids: npt.ArrayLike | slice, dtype: DTypeLike | None = None) -> NDArray: ...
    def pull(self, ids: Rows, dtype: DTypeLike | None = None) -> Any:
        """Copies rows, in the order asked for. No row is ever half written.

        `ids` are integers of any shape, a slice or a boolean mask. The rows are a torch tensor if `ids` is one, and
        otherwise a NumPy array. `dtype` converts any tensor to floats of that type.
        """
        return self._pull(ids, None if dtype is None else dtype_name(dtype)).like(ids)

    def push(self, ids: Rows, values: ArrayLike, update: Update = "assign") -> None:
        """Assigns to rows, adds to them, or keeps the minimum or maximum. `values` are broadcast.

        Each row changes atomically, so ranks that add at once lose nothing. A push that is refused has written nothing.
        """
        rows = self._ids(ids)
        self._native.push(lend_ids(rows), elements(values, self.dtype, rows.shape + self.shape[1:]).lend(), update)

    @overload
    def __getitem__(self, ids: torch.Tensor) -> torch.Tensor: ...
    @overload
    def __getitem__(self, ids: npt.ArrayLike | slice | tuple[Any, ...]) -> NDArray: ...
    def __getitem__(self, ids: Any) -> Any:
        if not isinstance(ids, tuple):
            return self.pull(ids)
        if not ids or any(part is Ellipsis or part is None for part in ids[:1]):
            return self.pull(slice(None)).reshape(self.shape)[ids]
        # The rows are pulled whole, and then indexed as those of an array would be.
        rows = self.pull(ids[0])
        chosen = rows.shape[: rows.ndim - len(self.shape[1:])]
        places = slice(None) if isinstance(ids[0], slice) else np.indices(chosen, sparse=True)
        return rows[(*(places if isinstance(places, tuple) else [places]), *ids[1:])]

    def __setitem__(self, ids: Rows, values: ArrayLike) -> None:
        if isinstance(ids, tuple):
            raise IndexError("a push changes whole rows, so it takes one index; pull them, change them and push them")
        self.push(ids, values)

    def __iter__(self) -> Iterator[NDArray]:
        return (self.pull(row) for row in range(len(self)))

    def count_nonzero(self) -> int:
        """Counts the elements that are not zero, over all rows."""
        return self._native.count_nonzero()

    def to_frozen(self) -> Tensor:
        """Returns a copy that nobody can write to."""
        return wrap(self._native.copy(frozen=True))

    def to_mutable(self) -> Tensor:
        """Returns a copy that can be pushed to."""
        return wrap(self._native.copy(frozen=False))

    def _elements(self) -> Elements:
        return Elements.of(self._native.whole(copy=None))

    def numpy(self) -> NDArray:
        """A read-only array: the shared memory of a frozen tensor, or a copy of a mutable one or one on disk."""
        return self._elements().numpy()

    def torch(self) -> torch.Tensor:
        """A tensor over a copy-on-write mapping of a frozen tensor, or a copy of a mutable one.

        Writing to it changes nothing that anyone else sees.
        """
        return to_torch(self._native.whole(copy=None))

    def __array__(self, dtype: npt.DTypeLike | None = None, copy: bool | None = None) -> NDArray:
        array = Elements.of(self._native.whole(copy=False if copy is False else None)).numpy()
        return np.array(array, dtype) if copy else np.asarray(array, dtype)

    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        try:
            array = self._native.whole(copy=copy)
        except ValueError as error:
            if copy is False:
                raise BufferError(str(error)) from None
            raise
        return array.__dlpack__(stream=stream, max_version=max_version, dl_device=dl_device)

    def __dlpack_device__(self) -> tuple[int, int]:
        return 1, 0

    def __copy__(self) -> Tensor:
        return wrap(self._native)

    def __deepcopy__(self, memo: object) -> Tensor:
        return wrap(self._native)

    def _reduce(self, is_message: bool) -> Reduced:
        address, _ = self._loans.lend(lambda: bundle({(None, "unpickled"): self._native}), is_message)
        return _unpickle, (address,)


def wrap(native: _native.Tensor) -> Tensor:
    return Tensor.__new__(Tensor)._hold(native)


def _unpickle(address: Address) -> Tensor:
    return wrap(borrow(address).dataset().tensors()[0][2])


def as_tensors(all_values: Iterable[Tensor | ArrayLike], frozen: bool) -> list[Tensor]:
    """Tensors stay as they are, and arrays are copied. Frozen copies share one segment, and so one descriptor."""
    given = list(all_values)
    for values in given:
        if isinstance(values, Tensor):
            values._was_inserted = True
    if not frozen:
        return [values if isinstance(values, Tensor) else Tensor(values) for values in given]
    packed = iter(_native.Tensor.pack([elements(values).lend() for values in given if not isinstance(values, Tensor)]))
    return [values if isinstance(values, Tensor) else wrap(next(packed)) for values in given]
