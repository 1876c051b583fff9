"""Pickling by name. A process that pickles a handle serves its memory for as long as that handle lives."""

import os
from collections.abc import Callable, Mapping
from multiprocessing.context import get_spawning_popen

from . import _native
from ._keys import NativeKey


class Lender:
    """The host behind one handle's pickles. It starts with the first of them."""

    def __init__(self) -> None:
        # By process, since a forked child inherits the host and not its thread.
        self._hosts: dict[int, _native.Host] = {}

    def name(self, contents: Callable[[], _native.Dataset]) -> str:
        pid = os.getpid()
        host = self._hosts.get(pid) or self._hosts.setdefault(pid, _native.Host.lend(contents()))
        # `Process.start` drops its arguments before the child has unpickled them.
        if (starting := get_spawning_popen()) is not None:
            vars(starting).setdefault("_hivemem_hosts", []).append(host)
        return host.name

    def update(self, contents: Callable[[], _native.Dataset]) -> None:
        """Follows a change of the handle, so that nothing is kept that it has let go of."""
        if host := self._hosts.get(os.getpid()):
            try:
                host.publish(contents())
            except ValueError:
                # It can no longer be lent, and its next pickle says why.
                self._hosts.pop(os.getpid()).close()


def bundle(tensors: Mapping[NativeKey, _native.Tensor]) -> _native.Dataset:
    """Tensors with no graph, in the form that a host serves."""
    return _native.Dataset([], []).bundle(list(tensors.items()))


def borrow(name: str, otherwise: str | None = None) -> _native.Dataset:
    """What a pickle names or, once that is gone, what the host `otherwise` serves."""
    try:
        return _native.Client(name).dataset()
    except FileNotFoundError:
        if otherwise is not None:
            return _native.Client(otherwise).dataset()
        raise FileNotFoundError(
            "the handle that was pickled is gone, or its process is; a pickle holds only the name of shared memory, "
            "so keep the handle until it is unpickled, or use save"
        ) from None
