"""The threads that carry a rank's requests for rows, and its answers to other machines.

They use point-to-point messages on a gloo group of their own. So no rank waits for another's training loop, and nothing
comes between the collectives of DDP. Only this module's functions import torch, which the program has done already.
"""

from __future__ import annotations

import contextlib
import sys
import threading
import time
import weakref
from collections.abc import Iterable
from datetime import timedelta
from multiprocessing.util import Finalize
from typing import Any

import numpy as np

from .. import _native
from .._arrays import NDArray, lend_ids

_REQUEST, _REPLY, _NEVER_SENT = 1, 2, 1 << 20
# In the place of a request's length, it says that no more will come.
_GOODBYE = -1
# gloo has no wait without a limit.
FOREVER = timedelta(days=3650)
# The seconds for which a rank that has ended keeps the connections of its other groups.
_GRACE = 5


class _Line:
    """Messages of 64-bit words to and from one rank. Each is sent after its length."""

    def __init__(self, group: Any, peer: int, timeout: timedelta) -> None:
        self._group, self._peer, self._timeout = group, peer, timeout
        self._length, self._inbox = np.zeros(1, np.int64), np.zeros(0, np.int64)

    def _start(self, call: Any, words: NDArray, tag: int) -> Any:
        import torch

        return call([torch.from_numpy(words)], self._peer, tag)

    def send(self, words: NDArray | None, tag: int) -> None:
        parts = [np.array([_GOODBYE])] if words is None else [np.array([len(words)]), words]
        for work in [self._start(self._group.send, part, tag) for part in parts]:
            work.wait(self._timeout)

    def receive(self, tag: int, patience: timedelta) -> NDArray | None:
        """The words last until the next call."""
        self._start(self._group.recv, self._length, tag).wait(patience)
        if (length := int(self._length[0])) == _GOODBYE:
            return None
        if length > len(self._inbox):
            self._inbox = np.empty(length + length // 4, np.int64)
        self._start(self._group.recv, self._inbox[:length], tag).wait(self._timeout)
        return self._inbox[:length]


class Carrier:
    """It works until the process ends, and keeps the process for as long as other machines still ask it for rows."""

    def __init__(self, group: Any, others: list[Any], exchange: _native.Exchange, timeout: timedelta) -> None:
        """`others` are the groups in whose collectives a rank may wait for this one."""
        self._group, self._others = group, [weakref.ref(other) for other in others]
        self._exchange, self._timeout = exchange, timeout
        self._last_request = time.monotonic()
        self._askers = [_start(self._ask, machine, server) for machine, server in exchange.servers()]
        self._answerers = [_start(self._answer, client) for client in exchange.clients()]
        # Unlike `atexit`, this also runs in the children of `multiprocessing`. It comes after the rank has left its group.
        Finalize(None, self._end, exitpriority=-1)

    def _ask(self, machine: int, server: int) -> None:
        line, start = _Line(self._group, server, self._timeout), time.monotonic()
        owner = f"machine {machine} (rank {server}), which has rows of a sharded tensor"
        try:
            while (request := self._exchange.next_request(machine)) is not None:
                start = time.monotonic()
                line.send(np.asarray(request), _REQUEST)
                reply = line.receive(_REPLY, self._timeout)
                assert reply is not None
                self._exchange.deliver(machine, lend_ids(reply))
            line.send(None, _REQUEST)
        except RuntimeError:
            if time.monotonic() - start >= self._timeout.total_seconds():
                self._exchange.time_out(machine, owner, self._timeout.total_seconds())
        finally:
            self._exchange.close(machine, f"the connection to {owner},")

    def _answer(self, client: int) -> None:
        line = _Line(self._group, client, self._timeout)
        # A client that has died needs no more answers, and this rank learns of it when it next needs that machine.
        with contextlib.suppress(RuntimeError):
            while (request := line.receive(_REQUEST, FOREVER)) is not None:
                self._last_request = time.monotonic()
                line.send(np.asarray(self._exchange.answer(lend_ids(request))), _REPLY)

    def _end(self) -> None:
        for machine, _ in self._exchange.servers():
            self._exchange.close(machine, "this rank's work")
        try:
            if not _is_failing():
                self._linger()
        finally:
            # A thread that came back from gloo while the interpreter is torn down would abort the process.
            if any(thread.is_alive() for thread in self._askers + self._answerers):
                _disconnect(self._group)
            _join(self._askers + self._answerers, _GRACE)

    def _linger(self) -> None:
        """Answers until the other machines have ended too, or have asked nothing for as long as the timeout."""
        self._last_request, threads = time.monotonic(), self._askers + self._answerers
        if not _join(threads, _GRACE):
            # Ranks that wait for this one in a collective get the error that its exit would have given them.
            for other in self._others:
                if (group := other()) is not None:
                    _disconnect(group)
        while (left := self._last_request + self._timeout.total_seconds() - time.monotonic()) > 0:
            if _join(threads, left):
                return


def _start(work: Any, *arguments: int) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, name="hivemem-rows", daemon=True)
    thread.start()
    return thread


def _join(threads: Iterable[threading.Thread], seconds: float) -> bool:
    """Whether all have ended in time."""
    deadline = time.monotonic() + seconds
    for thread in threads:
        thread.join(max(deadline - time.monotonic(), 0))
        if thread.is_alive():
            return False
    return True


def _is_failing() -> bool:
    """Whether an exception is ending the program, or a child of `multiprocessing`."""
    error = sys.exc_info()[1] or getattr(sys, "last_value", None)
    return error is not None and not (isinstance(error, SystemExit) and not error.code)


def _disconnect(group: Any) -> None:
    """gloo has no call for this, but it closes all of a group's connections when a wait times out."""
    import torch

    for peer in set(range(group.size())) - {group.rank()}:
        with contextlib.suppress(RuntimeError):
            group.recv([torch.empty(1, device="cpu")], peer, _NEVER_SENT).wait(timedelta(milliseconds=1))
