"""Pickling by name. One thread serves the memory of all the handles that a process has pickled."""

from __future__ import annotations

import functools
import multiprocessing
import os
from collections.abc import Callable, Iterable, Mapping
from multiprocessing import util
from multiprocessing.context import get_spawning_popen
from typing import TypeAlias

from . import _native
from ._keys import NativeKey

# The lender's name, the loan's ID, and whether the lender waits for this pickle to be unpickled.
Address: TypeAlias = tuple[str, int, bool]
# A host's name, and the ID of one of its generations.
Hosted: TypeAlias = tuple[str, int]

# How long a worker that ends waits for its messages to be received, in seconds.
_LAST_WAIT = 10

# By process, since a forked child inherits a lender and not its thread.
_lenders: dict[int, _native.Lender] = {}


def _lender() -> _native.Lender:
    return _lenders.get(os.getpid()) or _lenders.setdefault(os.getpid(), _native.Lender())


def _await_receivers() -> None:
    # A `DataLoader` ends its workers only when it wants no more from them.
    target = getattr(multiprocessing.current_process(), "_target", None)
    if str(getattr(target, "__module__", "")).startswith("torch.utils.data."):
        return
    if multiprocessing.parent_process() is not None and (lender := _lenders.get(os.getpid())):
        lender.await_receivers(_LAST_WAIT)


def _at_exit(function: Callable[[], None]) -> None:
    """It comes after a `Queue` has sent what it holds, which has the priority -5."""
    util.Finalize(None, function, exitpriority=-10)


_at_exit(_await_receivers)
util.register_after_fork(_await_receivers, _at_exit)


class Loans:
    """What serves one handle's pickles: a loan for its messages, and one that follows the handle for all others."""

    def __init__(self) -> None:
        self._loans: dict[tuple[int, bool], _native.Loan] = {}

    def lend(self, contents: Callable[[], _native.Dataset], is_message: bool) -> tuple[Address, int]:
        """Where a pickle finds the contents, and how often those have been set."""
        starting = get_spawning_popen()
        in_transit = is_message and starting is None
        lender, key = _lender(), (os.getpid(), in_transit)
        loan = self._loans.get(key) or self._loans.setdefault(key, lender.lend(contents(), in_transit))
        if in_transit:
            loan.send()
        elif starting is not None:
            # `Process.start` drops its arguments before the child has unpickled them.
            vars(starting).setdefault("_hivemem_loans", []).append(loan)
        return (lender.name, loan.id, in_transit), loan.generation

    def update(self, changed: Iterable[NativeKey], source: Callable[[], _native.Dataset]) -> None:
        """Follows a change of the handle, so that only a message in transit keeps what it has let go of.

        `source` has those of the `changed` keys that the handle has now.
        """
        key = os.getpid(), False
        loan, self._loans = self._loans.get(key), {}
        if loan is not None:
            try:
                loan.follow(source(), list(changed))
            except (ValueError, OSError, MemoryError):
                # It can no longer be lent, and its next pickle says why.
                return
            self._loans[key] = loan


def take_back(tensor: _native.Tensor) -> None:
    """Lets go of a tensor that is kept for messages which nobody has received, once those are 5 seconds old."""
    if lender := _lenders.get(os.getpid()):
        lender.take_back(tensor)


@functools.cache
def _no_graph() -> _native.Dataset:
    return _native.Dataset([], [])


def bundle(tensors: Mapping[NativeKey, _native.Tensor]) -> _native.Dataset:
    """Tensors with no graph, in the form that a lender serves."""
    return _no_graph().bundle(list(tensors.items()))


def borrow(address: Address, hosted: Hosted | None = None) -> _native.Client:
    """What a pickle names or, once that is gone, the same generation from the host that it came from."""
    try:
        return _native.Client.borrow(*address)
    except (FileNotFoundError, ConnectionResetError):
        pass
    if address[2]:
        reason = "the process that sent this handle has ended, or has let go of it since nobody received it in time"
        cure = "keep that process until its handles are received"
    else:
        reason = "the handle that was pickled is gone, or its process is"
        cure = "keep the handle until it is unpickled"
    if hosted is not None:
        if (client := _attach(hosted)) is not None:
            return client
        reason += f", and no host {hosted[0]!r} serves its generation any more"
    raise FileNotFoundError(f"{reason}; a pickle holds only the name of shared memory, so {cure}, or use save")


def _attach(hosted: Hosted) -> _native.Client | None:
    try:
        client = _native.Client(hosted[0])
    except (FileNotFoundError, ConnectionError):
        return None
    return client if client.id == hosted[1] else None
