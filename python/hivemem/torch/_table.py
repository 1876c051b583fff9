"""An embedding's rows and its optimizer's state, and the group that has them.

A table that is made before the ranks have met is in a group of one. Once they have, it moves into theirs, with the
first rank's rows, as DDP's broadcast would leave them.
"""

from __future__ import annotations

import enum
import os
import weakref
import zlib
from collections.abc import Callable, Iterator
from multiprocessing.context import get_spawning_popen
from typing import Any, NamedTuple

import torch

from .. import _native, _torch_group
from .._group import JOIN_TIMEOUT, Rank, current_rank, has_peers, join, may_start_ranks, stand_in
from .._init import Init, Normal, native_init
from .._keys import Key, NativeKey, inward, outward
from .._partition import Policy
from .._shards import Machines, machines_of
from .._store import Store, check_same_checkpoint
from .._tensor import Tensor, shape_of
from . import _machines
from ._machines import from_all, from_first, meet, spans_machines

_BLOCK_BYTES = 16 << 20
_MAKE_LATER = (
    "make the embedding after torch.distributed.init_process_group, or under Lightning in the module's setup or "
    "configure_model"
)


class Purpose(enum.Enum):
    READ = "reads the gradient"
    STEP = "takes a step"
    STEP_AFTER_LOAD = "takes a step after a load"
    WRITE = "changes all the rows"
    MOVE = "makes the first use since the ranks met"


class Arrival(NamedTuple):
    """What a rank tells the others when it needs them."""

    key: Key
    purpose: Purpose
    has_gradient: bool = False
    may_differ: bool = False

    def __str__(self) -> str:
        return f"{self.purpose.value} of embedding {self.key!r}"


class Table:
    native: _native.Embedding
    # Both are there while the rows are spread over several machines.
    machines: Machines | None = None
    shards: _native.Shards | None = None

    def __init__(
        self,
        key: Key,
        shape: tuple[int, int],
        init: Init | None,
        ownership: tuple[Policy | None, bool],
        store: Store,
        rank: Rank | None,
    ) -> None:
        """`ownership` is the policy, and whether to shard the table by it."""
        self.key, self.store, (self._policy, self._is_to_be_sharded) = key, store, ownership
        self.rank = _rank_for_now(JOIN_TIMEOUT) if rank is None else rank
        self._may_move = rank in (None, current_rank()) and self.rank._is_alone_so_far
        self._pid = os.getpid()
        self._options: dict[str, object] | None = None
        self._state_keys: list[NativeKey] = []
        self._has_lost_restore = self.has_stepped = False
        # Whether the machines' copies are to be compared at the next step.
        self.may_differ = True
        is_seeded_alike = init is None
        with self.rank._collective():
            self.shape = shape_of(shape)
            # Before any memory is taken, this raises if the machines cannot reach each other.
            spans_machines(self.rank)
            if init is None:
                seed = int(torch.randint(2**62, ()))
                init = Normal(random_seed=from_all(self.rank, seed)[0])
        self._make(init)
        if not is_seeded_alike:
            self.broadcast()
        store._early_ranks.append(weakref.WeakMethod(self._early_rank))

    def _make(self, init: Init) -> None:
        key, sizes = inward(self.key), [*self.shape, self.rank.global_size]
        policy = None if self._policy is None else self._policy._native
        self.machines = machines_of(self.rank) if self._is_to_be_sharded else None
        self.shards = None if self.machines is None else _native.Shards(self.machines.exchange, self.shape[0], policy)

        def make() -> None:
            with self.rank._collective() as native, self.store._changing(key):
                start = native_init(init, self.shape, "float32")
                self.native = _native.Embedding(native, self.store._native, key, sizes, start, self.shards or policy)

        self._make_tensors(f"makes embedding {self.key!r} of shape {self.shape}", make)

    def _make_tensors(self, action: str, make: Callable[[], None]) -> None:
        if self.machines is None or self.shards is None:
            return make()
        check_same_checkpoint(self.machines, action, self.store._restored_id)
        self.machines.make(action, self.shards, make)

    @property
    def rows(self) -> Tensor:
        return self.store[self.key]

    def states(self, names: list[str]) -> dict[str, Tensor]:
        return {name: self.store[outward(self._state_key(name))] for name in names}

    def _state_key(self, name: str) -> NativeKey:
        group, own_name = inward(self.key)
        return group, f"{own_name}.{name}"

    def set_optimizer(self, options: dict[str, object], states: list[str]) -> None:
        """A collective that drops the optimizer's state, and makes the `states` of another."""
        if self._has_lost_restore and states and not self.store._was_restored:
            raise RuntimeError(
                f"the store of embedding {self.key!r} was restored in another process, which kept the optimizer's "
                "state; restore it in the ranks, as in the setup of a Lightning module"
            )
        self._make_state(options, [self._state_key(name) for name in states])

    def _make_state(self, options: dict[str, object], keys: list[NativeKey]) -> None:
        def make() -> None:
            with self.rank._collective() as native, self.store._changing_all(*keys):
                self.native.set_optimizer(native, self.store._native, options)

        self._make_tensors(f"makes an optimizer for embedding {self.key!r} with the state {keys}", make)
        self._options, self._state_keys = options, keys

    def rewrite(self, change: Callable[[torch.Tensor], object]) -> None:
        """A collective that changes a copy of the rows in place, and keeps the first rank's result."""
        complaint = (
            f"this rank changes all the rows of embedding {self.key!r}; do so on every rank, or on one rank of each "
            "machine assign them, as in embedding.weight[:] = rows"
        )
        self.settle(complaint)
        self._meet(self.rank, Purpose.WRITE, complaint)
        # Every rank draws the random numbers, so that generators that were in step stay so.
        with self.rank._collective(), torch.no_grad():
            rows = self.rows.torch()
            change(rows)
        self.rank.barrier()
        self._fill(self.rows, rows)

    def broadcast(self) -> None:
        """A collective that gives every machine the first one's rows, as DDP does."""
        if self._copies_differ():
            self._fill(self.rows, self.rows)

    def check_copies(self) -> None:
        """A collective that raises if the machines have different rows."""
        if self._copies_differ():
            raise RuntimeError(
                f"the machines have different rows in embedding {self.key!r}; assign the same ones on every machine, "
                "or call embedding.weight.data.copy_(rows) on every rank, which keeps the first rank's"
            )
        self.may_differ = False

    def _copies_differ(self) -> bool:
        if self.shards is not None or not spans_machines(self.rank):
            return False
        self.rank.barrier()
        checksum = _checksum(self.rows) if self.rank.index == 0 else None
        return len(set(from_all(self.rank, checksum)) - {None}) > 1

    def _meet(self, rank: Rank, purpose: Purpose, complaint: str | None) -> None:
        own = Arrival(self.key, purpose)
        if others := [other for other in meet(rank, own, complaint) if other != own]:
            raise out_of_step(own, others[0])

    def _fill(self, tensor: Tensor, source: Tensor | torch.Tensor) -> None:
        """A collective that gives the tensor of each machine the rows of the first rank's `source`."""
        rank = self.rank
        if self.machines is not None:
            action, blocks = f"changes all the rows of {self.key!r}", _blocks(tensor) if rank.global_index == 0 else ()

            def push_all() -> None:
                for block in blocks:
                    tensor.push(block, source[block])

            self.machines.meet(action)
            self.machines.agree(action, push_all)
            return
        for block in _blocks(tensor):
            rows = source[block] if rank.global_index == 0 else None
            if spans_machines(rank):
                # A slice of a torch tensor would be pickled with all the rest.
                rows = from_first(rows.numpy() if isinstance(rows, torch.Tensor) else rows)
            if rank.index == 0:
                tensor.push(block, rows)  # type: ignore[arg-type]
        rank.barrier()

    def settle(self, complaint: str | None = None) -> None:
        """Comes ahead of a collective, and moves the table if the ranks have met since it was made.

        With a `complaint`, the others may not be coming.
        """
        if not self._may_move:
            return
        is_inherited = self._pid != os.getpid()
        if not is_inherited and self.rank._is_inferred and _torch_group.size() == 1:
            return
        try:
            rank = _rank_for_now(JOIN_TIMEOUT if complaint is None else _machines.PATIENCE)
        except TimeoutError as error:
            if complaint is None:
                raise
            raise TimeoutError(_machines.waited_in_vain(complaint)) from error
        if is_inherited or rank.global_size > 1:
            self._meet(rank, Purpose.MOVE, complaint)
            self._move(rank)

    def settle_for_lookup(self) -> None:
        if self._may_move and _torch_group.size() > 1:
            self.settle(
                f"embedding {self.key!r} was made before the ranks met, and its first use afterwards is a collective; "
                f"wrap its model in DistributedDataParallel first, or {_MAKE_LATER}"
            )

    def settle_for_step(self) -> None:
        """Raises where the ranks are known to be several and cannot meet yet, since each would train on its own."""
        self.settle()
        if self._may_move and has_peers():
            spans_machines(join())

    def _early_rank(self) -> Rank | None:
        if _torch_group.size() > 1:
            self.settle()
        return self.rank if self._may_move and self._pid == os.getpid() else None

    def part_from_siblings(self) -> None:
        """Comes ahead of a write by one rank. Forked ranks share their parent's rows, where torch's have their own."""
        if self._may_move and self._pid != os.getpid() and _torch_group.size() > 1:
            self._move(stand_in())

    def _move(self, rank: Rank) -> None:
        keys = [inward(self.key), *self._state_keys]
        handles = [self.store[outward(key)] for key in keys]
        self._check_move(rank, handles)
        sources = [handle.__copy__() for handle in handles]
        has_maker = self._pid == os.getpid() and not self.rank._has_left
        with self.store._changing_all():
            self.store._native.give_up(self.rank._handle if has_maker else None, keys)
        self.rank, self._pid, self._may_move = rank, os.getpid(), rank._is_alone_so_far
        self._make(0.0)
        if self._options is not None:
            self._make_state(self._options, self._state_keys)
        for key, handle, source in zip(keys, handles, sources, strict=True):
            # The handles that the program and the optimizer hold follow the table.
            self.store._tensors[key] = handle._hold(self.store._tensors[key]._native)
            self._fill(handle, source)

    def _check_move(self, rank: Rank, handles: list[Tensor]) -> None:
        if any(from_all(rank, handles[0]._was_inserted)):
            raise self._left_behind()
        if rank.global_size > 1 and len(set(from_all(rank, tuple(map(_checksum, handles[1:]))))) > 1:
            raise RuntimeError(
                f"the ranks' optimizers of embedding {self.key!r} have different states from before the ranks met, and "
                "a table has only one; load the same state on every rank, or make the optimizer afterwards"
            )

    def _left_behind(self) -> RuntimeError:
        return RuntimeError(
            f"embedding {self.key!r} was put in a dataset or another store before the ranks met, which would keep the "
            f"rows of that time; put it there afterwards, or {_MAKE_LATER}"
        )

    def cannot_be_updated_by_hand(self) -> RuntimeError:
        return RuntimeError(
            f"the gradient of embedding {self.key!r} has only the rows that were used, so it cannot be applied by "
            "hand; leave its parameter out, and use an optimizer of hivemem.torch, such as SparseSGD([embedding])"
        )

    def cannot_be_copied(self) -> TypeError:
        return TypeError(
            f"embedding {self.key!r} lies in shared memory, so it cannot be pickled or copied; use its state_dict"
        )

    def __getstate__(self) -> dict[str, Any]:
        if get_spawning_popen() is None:
            raise self.cannot_be_copied()
        if not self._may_move:
            raise TypeError(
                f"embedding {self.key!r} belongs to its ranks, so a new process cannot have it; {_MAKE_LATER}"
            )
        if self.rows._was_inserted:
            raise self._left_behind()
        awaits_state = self.store._was_restored and not self.has_stepped and self._options is None
        return vars(self) | {"rank": None, "native": None, "_has_lost_restore": self._has_lost_restore or awaits_state}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.store._early_ranks.append(weakref.WeakMethod(self._early_rank))
        self._move(stand_in())


def out_of_step(own: Arrival, other: Arrival) -> RuntimeError:
    return RuntimeError(f"this rank {own}, and another {other}; make such calls on every rank, in the same order")


def _rank_for_now(join_timeout: float) -> Rank:
    """This process's rank, or a stand-in for as long as it cannot work with the others."""
    if _torch_group.size() > 1:
        return join(join_timeout=join_timeout)
    if (rank := current_rank()) is None:
        try:
            job = _torch_group.outer_job()
        except ValueError:
            # `init_process_group` may still settle what the variables leave open.
            return stand_in()
        if may_start_ranks(job) or job is not None and job.is_lightning:
            return stand_in()
        rank = join(join_timeout=join_timeout)
    return rank if rank.size == rank.global_size else stand_in()


def _blocks(tensor: Tensor) -> Iterator[slice]:
    rows = max(_BLOCK_BYTES * len(tensor) // max(tensor.nbytes, 1), 1)
    return (slice(start, start + rows) for start in range(0, len(tensor), rows))


def _checksum(tensor: Tensor) -> int:
    checksum = 0
    for block in _blocks(tensor):
        checksum = zlib.crc32(tensor[block].data, checksum)
    return checksum
