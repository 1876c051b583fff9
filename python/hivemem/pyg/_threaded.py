"""What hivemem's loaders do in place of a `DataLoader`'s worker processes."""

from __future__ import annotations

import os
import warnings
from typing import Any

import torch

from .. import _native
from .._group import Rank, shard_of
from .._tensor import Tensor
from . import _order
from ._sampler import random_number

_MOST_DEFAULT_WORKERS = 8
# The batches of an epoch have the random seeds from its random number on, and are fewer than this.
_BATCHES_IN_AN_EPOCH = 1 << 40


def default_workers(ranks: int = 1) -> int:
    """This process's share of the cores. The caller may know of `ranks` that no launcher has told of."""
    return min(_native.cores_per_rank(), -(-len(os.sched_getaffinity(0)) // ranks), _MOST_DEFAULT_WORKERS)


class Given(int):
    """Lightning builds a loader again without the arguments that are the very objects of their defaults, as 0 is."""


class ThreadedLoader(torch.utils.data.DataLoader[Any]):
    """A `DataLoader` whose options are for the engine's threads."""

    _number: int | None = None

    def _settle_workers(self, options: dict[str, Any]) -> None:
        collate = options.get("collate_fn")
        # Frameworks that build a loader again pass it the collation of the first.
        if collate is not None and not isinstance(getattr(collate, "__self__", None), ThreadedLoader):
            warnings.warn("this loader ignores collate_fn, as PyG's does; use transform if it has one", stacklevel=4)
        self._threads: int = options.get("num_workers", default_workers())
        self._prefetch: int | None = options.get("prefetch_factor")
        if options.get("num_workers") == 0:
            options["num_workers"] = Given(0)

    def _workers(self) -> int:
        return self.num_workers or self._threads

    def _ahead(self) -> int:
        """The most batches that are sampled before they are asked for."""
        return self._workers() * self._prefetch if self._prefetch else self._workers() + 1

    def _is_in_order(self) -> bool:
        return getattr(self, "in_order", True)

    def _prefetching(self) -> dict[str, Any]:
        """As the engine's options."""
        workers = self._workers()
        options = {"workers": workers, "prefetch": self._ahead() if workers else None, "in_order": self._is_in_order()}
        return options | ({"timeout": self.timeout} if self.timeout else {})

    def _wants_processes(self) -> bool:
        return bool(self.num_workers and (self.worker_init_fn or self.multiprocessing_context))

    def _epoch_number(self) -> int:
        """torch draws a number for each epoch, but for persistent workers only once."""
        if self._number is None or not (self.persistent_workers and self.num_workers):
            self._number = random_number(self.generator)
        else:
            self._number = (self._number + _BATCHES_IN_AN_EPOCH) % (1 << 63)
        return self._number

    def _pinned(self, batch: Any) -> Any:
        pins = self.pin_memory and torch.cuda.is_available()
        return torch.utils.data._utils.pin_memory.pin_memory(batch) if pins else batch


def take_share(
    options: dict[str, Any], shard: Rank | tuple[int, int], nodes: torch.Tensor, sharded: Tensor | None
) -> None:
    """Has a `DataLoader`'s options take a share of the seeds, which belong to these `nodes` of the `sharded` tensor."""
    if options.get("sampler") is not None or options.get("batch_sampler") is not None:
        raise ValueError("shard chooses the seeds of each batch, so it takes no sampler or batch_sampler")
    dealing = options.pop("batch_size", 1), options.pop("shuffle", False), options.pop("drop_last", False)
    options["batch_sampler"] = _order.Share(nodes, sharded, shard_of(shard), dealing, options.get("generator"))
