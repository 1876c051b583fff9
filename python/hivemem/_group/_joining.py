"""Making this process a rank, in the place that a launcher, `torch.distributed` or the program gives it."""

from __future__ import annotations

import contextlib
import os
import sys
from multiprocessing.util import Finalize
from typing import TYPE_CHECKING

from .. import _torch_group
from .._errors import GroupError
from .._native import Rank as NativeRank
from ._rank import JOIN_LATER, Rank, Transport, current_rank, set_current_rank, stand_ins

if TYPE_CHECKING:
    from .._native import Job

JOIN_TIMEOUT = 300


def join(
    name: str | None = None,
    *,
    index: int | None = None,
    size: int | None = None,
    transport: Transport | None = None,
    timeout: float | None = None,
    join_timeout: float = JOIN_TIMEOUT,
) -> Rank:
    """Makes this process a rank of a group, once all of its ranks have come.

    Under a launcher, or once `torch.distributed` is initialised, it needs no arguments: each machine's ranks form one
    group. A process that nothing launched is a group of one, whose rank raises if other ranks appear later. With no
    `name` or `index`, a process that is a rank already gets that rank.

    `timeout` is the seconds that a rank waits for others that are alive, by default 30 minutes.
    """
    if (index is None) != (size is None) or index is not None and name is None:
        raise ValueError("to choose this process's place in a group, give all of name, index and size")
    if name is None and (own := current_rank()) is not None:
        own._check_place()
        if transport not in (None, own.transport) or timeout is not None:
            raise ValueError("this process is a rank already, so its group's transport and timeout are settled")
        return own
    place = None if index is None or size is None else (index, size)
    global_place, is_inferred = None, place is None
    has_no_options = name is None and transport is None and timeout is None
    if is_inferred and _torch_group.is_authority():
        found = _torch_group.find_place(join_timeout)
        name, place = found.name if name is None else name, (found.index, found.size)
        global_place = found.global_index, found.global_size
    elif has_no_options and os.getpid() in stand_ins and may_start_ranks(_torch_group.outer_job()):
        rank = stand_ins.pop(os.getpid())
        rank._is_inferred = True
        set_current_rank(rank)
        return rank
    elif is_inferred and (job := _torch_group.outer_job()) is not None:
        if job.is_lightning:
            raise RuntimeError(f"Lightning's first rank passed this point before it started the others; {JOIN_LATER}")
        is_inferred = not job.is_alone_by_choice
    elif name is None:
        name, place = _fresh_name(), (0, 1)
    rank = _rank_until_exit(NativeRank(name, place, global_place, transport, timeout, join_timeout), is_inferred)
    rank._chosen_size = size
    set_current_rank(rank)
    return rank


def _fresh_name() -> str:
    return f"alone-{os.urandom(12).hex()}"


def _rank_until_exit(native: NativeRank, is_inferred: bool) -> Rank:
    rank = Rank(native, is_inferred=is_inferred)
    # Unlike `atexit`, this also runs in the children of `multiprocessing`, and never in a forked copy of the rank.
    rank._at_exit = Finalize(None, _leave_at_exit, (rank,), exitpriority=0)
    return rank


def _leave_at_exit(rank: Rank) -> None:
    # A group that has failed has said so to whoever was waiting.
    with contextlib.suppress(GroupError, TimeoutError):
        rank._end(getattr(sys, "last_value", None))


def may_start_ranks(job: Job | None) -> bool:
    """Whether the process is alone and nobody has said that it will stay so, as in a Slurm job of one task."""
    return job is None or job.global_size == 1 and "HIVEMEM_SIZE" not in os.environ


def stand_in() -> Rank:
    """A group of one for what can move to the real group later. Unlike `join`, it settles nothing for the process."""
    if os.getpid() not in stand_ins:
        native = NativeRank(_fresh_name(), (0, 1), None, None, None, JOIN_TIMEOUT)
        stand_ins[os.getpid()] = _rank_until_exit(native, is_inferred=False)
    return stand_ins[os.getpid()]


def has_peers() -> bool:
    """Whether a launcher or `torch.distributed` makes this process one of several ranks."""
    return _torch_group.is_authority() or (job := _torch_group.outer_job()) is not None and job.global_size > 1


def or_own(rank: Rank | None) -> Rank:
    return join() if rank is None else rank


def collective(rank: Rank | None) -> contextlib.AbstractContextManager[NativeRank]:
    """The block in which the arguments of a collective are converted, and it is called."""
    return or_own(rank)._collective()
