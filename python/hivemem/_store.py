"""Named tensors, which ranks may make together."""

from __future__ import annotations

import os
import weakref
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from . import _native
from ._arrays import ArrayLike, DTypeLike, Elements, NDArray, dtype_name, elements
from ._group import Rank, collective, or_own
from ._init import Init, native_init
from ._keys import Key, NativeKey, inward, outward
from ._lending import Address, Loans, borrow, bundle, take_back
from ._partition import Policy
from ._sending import Reduced, Sendable
from ._shards import Machines, machines_of
from ._tensor import Tensor, as_tensors, shape_of, wrap
from ._tensors import Tensors


class Store(Tensors, Sendable):
    """Named tensors. `store["x"][ids]` pulls rows, and `store["x"][ids] = rows` pushes them.

    A process that inherits or unpickles a store shares the tensors that it holds at that time. One that is inserted
    later is that process's alone, so running ranks make tensors together, with `init_data` and `put`.

    The methods that take a `rank` are collectives. By default it is the one that `hivemem.join()` gives.
    """

    def __init__(self, tensors: Mapping[Any, Tensor | ArrayLike] | None = None) -> None:
        """A store of these tensors. Arrays are copied into mutable ones."""
        self._native, self._tensors, self._loans = _native.Store(), {}, Loans()
        # Those of its embeddings, each of which gives the group of one that its table is in, if it is in any.
        self._early_ranks: list[weakref.WeakMethod[Callable[[], Rank | None]]] = []
        self._was_restored = False
        self._restored_id: int | None = None
        for key, values in (tensors or {}).items():
            self.insert(key, values)

    @staticmethod
    def open(folder: str | os.PathLike[str]) -> Store:
        """Loads the tensors of a saved store or dataset, and verifies their checksums."""
        store = Store()
        with store._changing_all():
            store._native = _native.Store.open(folder)
        return store

    def save(self, folder: str | os.PathLike[str], *, force: bool = False) -> None:
        """Saves to a folder that is new or empty, or that this store was opened from or has saved to.

        Tensors there that it never held stay, and those that were deleted from it go. Another store's folder, or a
        tensor that another store has changed meanwhile, raises `FileExistsError`. `force` replaces those, and a damaged
        folder too. The folder ends up with all the old contents or all the new.
        """
        self._native.save(folder, force)

    @contextmanager
    def _changing(self, key: NativeKey) -> Iterator[None]:
        """Reads never wait for a collective, since they go to handles of their own. This renews that of one key."""
        try:
            yield
        finally:
            if self._native.contains(key):
                self._tensors[key] = wrap(self._native.tensor(key))
            else:
                self._tensors.pop(key, None)
            self._loans.update([key], lambda: self._contents([key]))

    @contextmanager
    def _changing_all(self, *renewed: NativeKey) -> Iterator[None]:
        """Like `_changing`, for a call that may add or drop any key. The handles of others than `renewed` stay."""
        try:
            yield
        finally:
            kept = {key: self._tensors[key] for key in self._tensors.keys() - set(renewed)}
            before, now = list(self._tensors), self._native.keys()
            self._tensors = {key: kept[key] if key in kept else wrap(self._native.tensor(key)) for key in now}
            self._loans.update({*before, *now}, self._contents)

    def _contents(self, keys: Iterable[NativeKey] | None = None) -> _native.Dataset:
        """Those of `keys` that it has, by default all."""
        found = {key: self._tensors.get(key) for key in (list(self._tensors) if keys is None else keys)}
        return bundle({key: tensor._native for key, tensor in found.items() if tensor is not None})

    def insert(self, key: Key, values: Tensor | ArrayLike, *, frozen: bool = False) -> Tensor:
        """Adds a tensor, or a copy of an array, under a key that is not yet taken."""
        with self._changing(inward(key)):
            self._native.insert(inward(key), as_tensors([values], frozen)[0]._native)
        return self[key]

    def __setitem__(self, key: Key, values: Tensor | ArrayLike) -> None:
        self.insert(key, values)

    def __delitem__(self, key: Key) -> None:
        """Takes a tensor out of this store alone. Its memory goes with the last handle to it."""
        with self._changing(inward(key)):
            self._native.remove(inward(key))

    def init_data(
        self,
        key: Key,
        shape: int | Sequence[int],
        dtype: DTypeLike = "float32",
        *,
        init: Init | None = None,
        policy: Policy | None = None,
        graph_data: bool = True,
        rank: Rank | None = None,
    ) -> Tensor:
        """Makes a mutable tensor, by default of zeros. Each rank initialises the rows that `policy` gives it."""
        with collective(rank) as native, self._changing(inward(key)):
            shape, dtype = shape_of(shape), dtype_name(dtype)
            start = None if init is None else native_init(init, shape, dtype)
            owners = None if policy is None else policy._native
            self._native.init_data(native, inward(key), (dtype, shape, graph_data), start, owners)
        return self[key]

    def put(self, key: Key, values: ArrayLike, *, frozen: bool = False, rank: Rank | None = None) -> Tensor:
        """Makes a tensor of the ranks' slices, end to end. An empty slice's dtype and shape do not count."""
        with collective(rank) as native, self._changing(inward(key)):
            self._native.put(native, inward(key), elements(values).lend())
        return self.freeze(key, rank=rank) if frozen else self[key]

    def freeze(self, key: Key, *, rank: Rank | None = None) -> Tensor:
        """Makes a tensor frozen, with no copy. No process may hold a handle to it, other than the store's own."""
        with collective(rank) as native, self._changing(inward(key)):
            self._tensors.pop(inward(key), None)
            self._loans.update([inward(key)], lambda: bundle({}))
            if self._native.contains(inward(key)):
                take_back(self._native.tensor(inward(key)))
            self._native.freeze(native, inward(key))
        return self[key]

    def delete_data(self, key: Key, *, rank: Rank | None = None) -> None:
        """Frees the key of a tensor that these ranks made. A handle that is still held keeps working."""
        with collective(rank) as native, self._changing(inward(key)):
            self._native.delete_data(native, inward(key))

    def map_shared_data(self, *, rank: Rank | None = None) -> None:
        """Maps the tensors that other roles have made, and drops those that they have deleted."""
        with collective(rank) as native, self._changing_all(*self._tensors):
            self._native.map_shared_data(native)

    def union(self, a: Key, b: Key, out: Key, *, rank: Rank | None = None) -> None:
        """Sets `out` to the bitwise OR of two tensors of booleans or integers."""
        with collective(rank) as native:
            self._native.union(native, inward(a), inward(b), inward(out))

    def set_pull_handler(
        self, key: Key, handler: Callable[[Tensor, NDArray], ArrayLike], *, rank: Rank | None = None
    ) -> None:
        """Has pulls give `handler(plain_tensor, ids)`. On the channel transport it runs at the rows' owner."""

        def call(tensor: _native.Tensor, ids: _native.Array) -> _native.Lent:
            rows = handler(wrap(tensor), np.asarray(ids))
            return elements(rows, tensor.dtype, (*ids.shape, *tensor.shape[1:])).lend()

        with collective(rank) as native, self._changing(inward(key)):
            self._native.set_pull_handler(native, inward(key), call)

    def set_push_handler(
        self, key: Key, handler: Callable[[Tensor, NDArray, NDArray], object], *, rank: Rank | None = None
    ) -> None:
        """Has pushes call `handler(plain_tensor, ids, rows)`. Several may run at once. bfloat16 comes as float32."""

        def call(tensor: _native.Tensor, ids: _native.Array, rows: _native.Array) -> None:
            given = Elements.of(rows)
            values = elements(given, "float32") if given.dtype == "bfloat16" else given
            handler(wrap(tensor), np.asarray(ids), values.array)

        with collective(rank) as native, self._changing(inward(key)):
            self._native.set_push_handler(native, inward(key), call)

    def checkpoint(self, folder: str | os.PathLike[str], *, force: bool = False, rank: Rank | None = None) -> None:
        """Saves the mutable tensors, with all that any rank pushed before.

        Tensors of other keys stay in the folder, so several stores may share one. One of the same key is replaced if
        this store saved it or restored it, or with `force`, and otherwise raises `FileExistsError`.

        With a sharded tensor, the ranks of all machines call it, and the first machine writes all the rows.
        """
        rank = self._with_embeddings(rank)

        def save() -> None:
            with collective(rank) as native:
                self._native.checkpoint(native, folder, force)

        if (machines := self._machines(rank)) is None:
            return save()
        machines.meet("saves a checkpoint")
        machines.agree("saves a checkpoint", save if machines.own == 0 else lambda: None)

    def restore(self, folder: str | os.PathLike[str], *, rank: Rank | None = None) -> None:
        """Overwrites every mutable tensor, or none, from a checkpoint that a group of any size may have made.

        An embedding or its optimizer that is made afterwards, and before the embedding's next step, starts from the
        checkpoint too. It reads the folder again, which must not have changed.

        With a sharded tensor, the ranks of all machines call it, and each machine reads its own rows from the folder.
        """
        rank = self._with_embeddings(rank)

        def load() -> None:
            with collective(rank) as native:
                self._native.restore(native, folder)

        if (machines := self._machines(rank)) is None:
            load()
        else:
            action = "restores a checkpoint"
            check_same_checkpoint(machines, action, machines.agree(action, lambda: _checkpoint_id(folder)))
            machines.agree(action, load)
        self._was_restored, self._restored_id = True, _checkpoint_id(folder)

    def _machines(self, rank: Rank | None) -> Machines | None:
        """Those that the store's mutable tensors are spread over, if any is."""
        is_sharded = any(tensor.sharded and not tensor.frozen for tensor in self._tensors.values())
        return machines_of(or_own(rank)) if is_sharded else None

    def _with_embeddings(self, rank: Rank | None) -> Rank | None:
        """The rank for a call on all tensors. Embeddings that were made before the ranks met first follow them."""
        early = [early_rank() for method in self._early_ranks if (early_rank := method())]
        return rank or next(filter(None, early), None)

    def policy(self, key: Key) -> Policy:
        """Who owns the rows of a tensor that ranks made together."""
        return Policy(self._native.policy(inward(key)))

    def graph_data_keys(self) -> list[Key]:
        """The keys, but for those of tensors that were made as no graph data, such as an optimizer's state."""
        return [outward(key) for key in self._native.graph_data_keys()]

    def __repr__(self) -> str:
        return f"Store({dict(self)})"

    def __copy__(self) -> Store:
        return _with_origin(Store(self), self._native.origin())

    def __deepcopy__(self, memo: object) -> Store:
        return self.__copy__()

    def _reduce(self, is_message: bool) -> Reduced:
        address, _ = self._loans.lend(self._contents, is_message)
        return _unpickle, (address, self._native.origin())


def _checkpoint_id(folder: str | os.PathLike[str]) -> int:
    """Each save writes another manifest."""
    return zlib.crc32(Path(folder, "manifest.json").read_bytes())


def check_same_checkpoint(machines: Machines, action: str, checkpoint_id: int | None) -> None:
    """A collective that keeps the shards of a tensor from coming from different checkpoints."""
    if len(set(machines.all_gather(action, checkpoint_id))) > 1:
        raise ValueError(
            f"this rank {action}, and the ranks have different checkpoints for it; restore on every rank, from a shared "
            "file system or from a fresh copy of the first machine's folder"
        )


def _with_origin(store: Store, origin: bytes) -> Store:
    """Lets a copy replace in a folder what its original may."""
    store._native.set_origin(origin)
    return store


def _unpickle(address: Address, origin: bytes) -> Store:
    tensors = borrow(address).dataset().tensors()
    return _with_origin(Store({outward(key): wrap(tensor) for key, _, tensor in tensors}), origin)
