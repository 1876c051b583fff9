"""What the loaders of a part have in common."""

from __future__ import annotations

import os
import weakref
from collections.abc import Iterator
from typing import Any

from .._attributes import Subgraph, store_of
from .._batches import Batches
from .._loaders import _Loader
from .._threaded import default_workers
from ._joining import Stores, checked, join_parts
from .dist_context import DistContext
from .dist_neighbor_sampler import DistNeighborSampler


class Channel:
    """A view of the batches that the workers have made ahead."""

    def __init__(self, loader: _Loader) -> None:
        self._loader = weakref.ref(loader)

    def empty(self) -> bool:
        loader = self._loader()
        batches = None if loader is None or loader._batches is None else loader._batches()
        return batches is None or not batches.has_batch()


class DistLoader(_Loader):
    """The base of both loaders. As a context manager it gives one epoch, and ends it.

    The master's address and port only name the group that joins parts which were made in memory, and `rpc_timeout` is
    how long a rank waits for the others to come. No rank waits for another while it loads.
    """

    dist_sampler: DistNeighborSampler
    _entered: Iterator[Any] | None = None

    def _join(
        self,
        data: Stores,
        context: DistContext,
        master: tuple[str | None, int | str | None],
        concurrency: int,
        async_sampling: bool,
        options: dict[str, Any],
    ) -> Stores:
        if concurrency < 1:
            raise ValueError(f"the concurrency must be at least 1, not {concurrency}")
        self.current_ctx, self.pid, self.rpc_timeout = context, os.getpid(), options.pop("rpc_timeout", 180)
        self.master_addr = os.environ.get("MASTER_ADDR") if master[0] is None else master[0]
        self.master_port = os.environ.get("MASTER_PORT") if master[1] is None else master[1]
        stores = checked(data)
        join_parts(stores, context, f"{self.master_addr}:{self.master_port}", self.rpc_timeout)
        self._concurrency = concurrency if async_sampling else 0
        return stores

    def _settle(self, seeds: Any, shard: Any, options: dict[str, Any]) -> None:
        super()._settle(seeds, shard, options)
        if self._concurrency:
            self._threads = max(self._concurrency, default_workers(self.current_ctx.world_size))
        else:
            self._threads = 0

    @property
    def channel(self) -> Channel:
        """Stands for the message queue of PyG. Its `empty()` says whether no batch is ready."""
        return Channel(self)

    def _carry(self, subgraph: Subgraph) -> Any:
        batch, labels = super()._carry(subgraph), self.data[0].labels
        if labels is not None and (ids := subgraph.ids.get(self.input_data.input_type)) is not None:
            store_of(batch, self.input_data.input_type)["y"] = labels[ids]
        return batch

    def __enter__(self) -> Iterator[Any]:
        self._entered = iter(self)
        return self._entered

    def __exit__(self, *exception: object) -> None:
        if isinstance(self._entered, Batches):
            self._entered.close()
        self._entered = None

    def __repr__(self) -> str:
        return f"{type(self).__name__}(pid={self.pid})"
