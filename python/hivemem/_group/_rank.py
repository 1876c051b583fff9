"""A rank with its collectives and messages, and which rank this process is."""

from __future__ import annotations

import contextlib
import operator
import os
import pickle
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.util import Finalize
from typing import Any, Literal, NoReturn, Self, TypeAlias, TypeVar, cast

import numpy as np

from .. import _torch_group
from .._arrays import elements
from .._errors import GroupError
from .._native import Rank as NativeRank
from ._arrays import in_place, shaped
from ._exceptions import portable, summary

T = TypeVar("T")
Transport: TypeAlias = Literal["shared", "channel"]

JOIN_LATER = (
    "call hivemem.join, and make loaders and whatever else uses a rank, after torch.distributed.init_process_group; "
    "under Lightning, do so in the module's setup or later"
)

_own: Rank | None = None
# By process, since a forked child cannot act as its parent's.
stand_ins: dict[int, Rank] = {}


class Rank:
    """One process of a group on this machine, or of a role or subgroup within it.

    Every rank must call the same collectives in the same order, from one thread at a time. When one dies, raises or
    leaves too soon, every wait in the group ends with a `RankError` that names it. Collectives stay on this machine.
    """

    members: list[int]
    """Each rank's number in the whole group. In a role or subgroup, that is not its index."""
    transport: Transport
    _at_exit: Finalize[None] | None = None
    _has_left = False
    # What `machines_of` has made for it.
    _machines: Any = None
    # The size of the whole group, if the program chose its places, which then say nothing of other machines.
    _chosen_size: int | None = None

    def __init__(self, native: NativeRank, *, is_inferred: bool = False) -> None:
        """Use `launch` or `join`."""
        self._handle, self._pid = native, os.getpid()
        self._index, self.members, self.transport = native.describe()
        self._global_index, self._global_size = native.global_place()
        # Whether `join` took this place from what the process knew then, which a later launch can overturn.
        self._is_inferred = is_inferred

    @property
    def index(self) -> int:
        """This rank's number on this machine, from 0."""
        self._check_place()
        return self._index

    @property
    def size(self) -> int:
        """The number of ranks on this machine."""
        self._check_place()
        return len(self.members)

    @property
    def global_index(self) -> int:
        """This rank's number over all machines, by which loaders share seeds out."""
        self._check_global_place()
        return self._global_index

    @property
    def global_size(self) -> int:
        """The number of ranks on all machines."""
        self._check_global_place()
        return self._global_size

    @property
    def _native(self) -> NativeRank:
        self._check_place()
        return self._handle

    def _check_place(self) -> None:
        """Raises if the process has turned out to be one of more ranks than it joined."""
        if self._is_inferred:
            check_size(self._global_size, self._pid)

    def _check_global_place(self) -> None:
        self._check_place()
        # A process may choose to work alone beside torch's ranks.
        if self._chosen_size is not None and self._chosen_size > 1:
            check_chosen_size(self._chosen_size)

    def _part(self, native: NativeRank) -> Rank:
        """A role or a subgroup."""
        part = Rank(native, is_inferred=self._is_inferred and self._global_size == 1)
        part._chosen_size = self._chosen_size
        return part

    @property
    def _is_alone_so_far(self) -> bool:
        """Whether it is a group of one only because no other rank was known."""
        return self._global_size == 1 and (self._is_inferred or self is stand_ins.get(self._pid))

    @contextlib.contextmanager
    def _collective(self) -> Iterator[NativeRank]:
        """A rank whose arguments are bad still meets the others, lest their call be paired with its next one."""
        native = self._native
        before = native.calls
        try:
            yield native
        except Exception:
            if native.calls == before:
                native.refuse()
            raise

    def barrier(self) -> None:
        """Waits for every rank. What any of them pushed before, all of them can pull after."""
        self._native.barrier()

    def all_reduce(self, values: T, reduce: Literal["sum", "mean", "min", "max"] = "sum") -> T:
        """Combines the ranks' values element by element, to the same bits on each.

        An array or torch tensor is changed in place, and given back. A number or a list gives a new one.
        """
        is_mean = reduce == "mean" and not hasattr(values, "dtype")
        with self._collective() as native:
            dtype = "float64" if is_mean else None
            return cast(T, in_place(values, lambda lent: native.all_reduce(lent, reduce), dtype))

    def broadcast(self, values: T, root: int = 0) -> T:
        """Overwrites every rank's values with those of rank `root`, and returns them.

        All ranks pass the same number of values, of one dtype. As in `all_reduce`, an array or tensor is changed in
        place.
        """
        with self._collective() as native:
            return cast(T, in_place(values, lambda lent: native.broadcast(lent, root)))

    def all_gather(self, values: T) -> list[T]:
        """Returns every rank's array or torch tensor, in rank order. Their numbers of rows may differ."""
        with self._collective() as native:
            given = elements(values)
            return [shaped(part, given, values) for part in native.all_gather(given.lend())]

    def all_to_all(self, parts: Sequence[T]) -> list[T]:
        """Sends `parts[i]` to rank `i`, and gives what each rank sent to this one. Any may have no rows."""
        with self._collective() as native:
            given = [elements(part) for part in parts]
            first = max(range(len(given)), key=lambda at: given[at].array.size > 0, default=0)
            lent = [(part if part.array.size else elements([], given[first].dtype)).lend() for part in given]
            return [shaped(part, given[first], parts[first]) for part in native.all_to_all(lent)]

    def all_gather_object(self, value: T) -> list[T]:
        """Returns every rank's value, in rank order. A value may be anything that can be pickled."""
        with self._collective():
            parts = self.all_gather(np.frombuffer(pickle.dumps(value), np.uint8))
        values = [value if index == self.index else pickle.loads(part.data) for index, part in enumerate(parts)]
        # A handle's pickle is good only while its owner waits.
        self.barrier()
        return values

    def share(self, make: Callable[[], T], root: int = 0) -> T:
        """Calls `make` on rank `root` alone, and gives every rank the result, or raises its exception on each.

        The others get it by pickle, so a dataset, store or tensor stays one copy.
        """
        if not 0 <= root < self.size:
            self._native.refuse()
            raise ValueError(f"there is no rank {root}, since the ranks are 0 to {self.size - 1}")
        made: Any = None
        error, pickled = None, b""
        if self.index == root:
            try:
                made = make()
                pickled = pickle.dumps((made, None))
            except Exception as raised:  # noqa: BLE001
                error, pickled = raised, pickle.dumps((None, portable(raised)))
        part = self.all_gather(np.frombuffer(pickled, np.uint8))[root]
        if self.index != root:
            made, error = pickle.loads(part.data)
        self.barrier()
        if error is not None:
            raise error
        return cast(T, made)

    def send(self, to: int, value: object) -> None:
        """Sends a value of any size to a rank. Messages from one rank to another keep their order.

        `bytes`, a `bytearray` or a `memoryview` reaches a rank in any language as those bytes. The rest is pickled.
        """
        if type(value) in (bytes, bytearray, memoryview):
            self._native.send(to, "bytearray" if type(value) is bytearray else "bytes", bytes(cast(bytes, value)))
        else:
            self._native.send(to, "pickle", pickle.dumps(value))

    def receive(self, source: int) -> Any:
        """Waits for the next message from a rank. One from another language is `bytes`."""
        return self._receive(operator.index(source), None)[1]

    def receive_any(self, timeout: float | None = None) -> tuple[int, Any]:
        """The sender and the next message from any rank. After `timeout` seconds it raises `TimeoutError`."""
        return self._receive(None, timeout)

    def _receive(self, source: int | None, timeout: float | None) -> tuple[int, Any]:
        received = self._native.receive(source, timeout)
        if received is None:
            raise TimeoutError(f"no message came within {timeout} seconds")
        sender, kind, message = received
        if kind == "pickle":
            return sender, pickle.loads(message)
        return sender, bytearray(message) if kind == "bytearray" else message

    def role(self, name: str) -> Rank:
        """A collective in which every rank names its role. It gives this process as a rank among those of that role."""
        with self._collective() as native:
            return self._part(native.role(name))

    def ranks_in_role(self, name: str) -> list[int]:
        """Returns the indexes of the ranks that have named this role."""
        return self._native.ranks_in_role(name)

    def subgroup(self, indices: Sequence[int]) -> Rank | None:
        """A collective in which every rank gives the same list. Those in it get a rank among them."""
        with self._collective() as native:
            made = native.subgroup(list(indices))
        return None if made is None else self._part(made)

    def check(self) -> None:
        """Raises if the group has failed. A long loop with no collective can call it."""
        self._native.check()

    def group_pss_bytes(self) -> int:
        """The memory that the group's processes use, with each shared page counted once."""
        return self._native.group_pss_bytes()

    def leave(self) -> None:
        """Leaves the group, once no other rank needs this one. The end of a `with` block or of the program does so."""
        global _own
        if _own is self:
            _own = None
        if self._at_exit is not None:
            self._at_exit.cancel()
        self._has_left = True
        self._handle.leave()

    def _end(self, error: BaseException | None) -> None:
        """Leaves, after telling the others of an exception that ends this rank's work."""
        if error is None or isinstance(error, SystemExit) and not error.code:
            return self.leave()
        self._handle.fail(summary(error))
        with contextlib.suppress(GroupError, TimeoutError, ValueError):
            self.leave()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        self._end(error)

    def __eq__(self, other: object) -> bool:
        """In torch a rank is a number, so a ported `if rank == 0` would otherwise never be true."""
        if isinstance(other, int):
            raise TypeError("a Rank is not a number; compare rank.index, or rank.global_index over several machines")
        return self is other

    __hash__ = object.__hash__

    def __repr__(self) -> str:
        return f"Rank({self._index} of {len(self.members)})"

    def __reduce__(self) -> NoReturn:
        cure = "pass its index and size instead"
        if self._is_inferred and self._global_size == 1:
            cure += f", or if it is on its way to new ranks, {JOIN_LATER}"
        raise TypeError(f"a rank is its own process and cannot be pickled; {cure}")


def check_size(size: int, pid: int) -> None:
    """Raises if there are more ranks than the `size` that process `pid` inferred."""
    known = _torch_group.size()
    if known == 1 and size == 1 and (job := _torch_group.outer_job()):
        known = job.global_size
    if known == 1 and size == 1 and pid != os.getpid() and (own := current_rank()):
        known = own._global_size
    if known > size:
        raise RuntimeError(
            f"this process became a rank of {size} before it was known to be one of {known}; {JOIN_LATER}"
        )


def check_chosen_size(size: int) -> None:
    """Raises if `torch.distributed` has more ranks than a group that `launch` made, or whose places were given."""
    known = _torch_group.own_size()
    if known <= size or (job := _torch_group.outer_job()) is not None and job.is_alone_by_choice:
        return
    raise RuntimeError(
        f"torch.distributed has {known} ranks, and this process's group was made with {size} and knows of no others; "
        "to work with them all, use the rank that hivemem.join(name) gives after init_process_group, with no index, "
        "or to keep the group apart, set HIVEMEM_RANK=0 and HIVEMEM_SIZE=1"
    )


def current_rank() -> Rank | None:
    """The rank that this process last became through `launch` or `join`, unless it has left."""
    if _own is not None and _own._is_inferred and _own._global_size == 1 and _own._pid != os.getpid():
        # The forks of a process that was alone may be the ranks of a job, as under Lightning's `ddp_fork`.
        return None
    return _own


def set_current_rank(rank: Rank) -> None:
    global _own
    _own = rank
