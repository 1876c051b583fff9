"""The machines of a job, and the collectives in which their ranks make and change sharded tensors."""

from __future__ import annotations

import contextlib
import os
import pickle
import secrets
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from datetime import timedelta
from typing import Any, TypeVar

import numpy as np

from .. import _native, _torch_group
from .._errors import GroupError
from .._group import Rank, portable
from ._carrier import FOREVER, Carrier

T = TypeVar("T")


class Machines:
    """Making one is a collective of all ranks of all machines, and so is each of its methods."""

    def __init__(self, rank: Rank) -> None:
        import torch.distributed as dist

        self._pid, self.own_rank, size = os.getpid(), rank.global_index, rank.global_size
        self._timeout = timedelta(seconds=min(rank._native.timeout, FOREVER.total_seconds()))
        first_here = rank.broadcast([self.own_rank])[0]
        # Unlike `new_group`, this needs no device under NCCL, and outlasts `destroy_process_group`.
        store = dist.distributed_c10d._get_default_store()
        attempt = store.add(f"hivemem/exchanges/{self.own_rank}", 1)
        prefixes = (f"hivemem/{purpose}/{attempt}" for purpose in ("collectives", "rows"))
        stores = (dist.PrefixStore(prefix, store) for prefix in prefixes)  # type: ignore[attr-defined]
        with self._naming_failures("meets the other machines"):
            groups: list[Any] = _within(
                self._timeout,
                lambda: [dist.ProcessGroupGloo(own, self.own_rank, size, self._timeout) for own in stores],
            )
        self._group = groups[0]

        firsts = self.all_gather("meets the other machines", first_here)
        self.of_ranks: list[int] = np.unique(firsts, return_inverse=True)[1].tolist()
        """The machine of each rank."""
        self.own, self.count = self.of_ranks[self.own_rank], max(self.of_ranks) + 1
        self.exchange = _native.Exchange(self.of_ranks, self.own_rank, self._timeout.total_seconds())
        Carrier(groups[1], [self._group, dist.group.WORLD], self.exchange, self._timeout)

    @contextlib.contextmanager
    def _naming_failures(self, action: str) -> Iterator[None]:
        """Turns the errors of gloo into hivemem's."""
        start = time.monotonic()
        try:
            yield
        except RuntimeError as error:
            if time.monotonic() - start >= self._timeout.total_seconds():
                raise TimeoutError(f"this rank {action}, and gave up waiting for all others to do so") from error
            raise GroupError(f"this rank {action}, and its connection to another rank has ended") from error

    def ranks_of(self, machine: int) -> list[int]:
        return [rank for rank, other in enumerate(self.of_ranks) if other == machine]

    def all_to_all(self, action: str, parts: Sequence[T]) -> list[T]:
        """Sends `parts[i]` to rank `i`. `action` says what the ranks have come for, as in "opens a dataset"."""
        import torch

        if self._pid != os.getpid():
            raise RuntimeError(f"a rank's forked child {action}, which only the rank itself can do")
        pickles = [pickle.dumps((action, part)) for part in parts]
        sizes, sizes_in = torch.from_numpy(np.array(list(map(len, pickles)))), np.zeros(len(parts), np.int64)
        with self._naming_failures(action):
            self._group.alltoall_base(torch.from_numpy(sizes_in), sizes, [], []).wait()
            sent, received = np.frombuffer(bytearray().join(pickles), np.uint8), np.empty(sizes_in.sum(), np.uint8)
            tensors = torch.from_numpy(received), torch.from_numpy(sent)
            self._group.alltoall_base(*tensors, sizes_in.tolist(), sizes.tolist()).wait()
        arrivals = [pickle.loads(part.data) for part in np.split(received, sizes_in.cumsum()[:-1])]
        for rank, (other, _) in enumerate(arrivals):
            if other != action:
                raise RuntimeError(f"this rank {action}, and rank {rank} {other}; make such calls on every rank")
        return [part for _, part in arrivals]

    def all_gather(self, action: str, value: T) -> list[T]:
        return self.all_to_all(action, [value] * self._group.size())

    def meet(self, action: str) -> int:
        """Waits for all ranks, and gives them one fresh number."""
        return self.all_gather(action, secrets.randbits(64))[0]

    def agree(self, action: str, work: Callable[[], T]) -> T:
        """Waits until `work` has ended on all ranks. If it raises on any, all of them raise."""
        try:
            result = work()
        except Exception as error:
            with contextlib.suppress(GroupError, TimeoutError):
                self.all_gather(action, portable(error))
            raise
        for rank, failure in enumerate(self.all_gather(action, None)):
            if isinstance(failure, BaseException):
                failure.add_note(f"It was raised on rank {rank}, of machine {self.of_ranks[rank]}.")
                raise failure
        return result

    def make(self, action: str, shards: _native.Shards, work: Callable[[], T]) -> T:
        """Has `work` make tensors with `shards`, which every rank may use afterwards."""
        tokens, checksums = zip(*self.all_gather(action, (secrets.randbits(64), shards.checksum())), strict=True)
        if len(set(checksums)) > 1:
            raise ValueError(f"this rank {action}, and another gives it other rows or other owners")
        shards.number_from(tokens[0])
        return self.agree(action, work)


def _within(timeout: timedelta, connect: Callable[[], T]) -> T:
    """If a rank dies while gloo connects to it, gloo itself waits for several times its timeout."""
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(connect())
        except Exception as error:  # noqa: BLE001
            outcome.set_exception(error)

    thread = threading.Thread(target=run, name="hivemem-connect", daemon=True)
    thread.start()
    thread.join(timeout.total_seconds())
    if not outcome.done():
        raise RuntimeError("gloo has not connected to every rank")
    return outcome.result()


def machines_of(rank: Rank) -> Machines | None:
    """The machines that `rank` works with, unless it is on the only one. The first call is a collective."""
    if rank.global_size == rank.size:
        return None
    if rank._machines is None:
        if _torch_group.size() != rank.global_size:
            raise RuntimeError(
                f"sharding needs torch.distributed among all of the {rank.global_size} ranks; call init_process_group "
                "first"
            )
        rank._machines = Machines(rank)
    machines: Machines = rank._machines
    return machines
