"""Which seeds go into which batch."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from typing import Any

import torch
from torch.utils.data import BatchSampler, DataLoader, RandomSampler, SequentialSampler

from .._arrays import id_array, lend_ids, to_torch
from .._group import check_shard
from .._tensor import Tensor
from ._sampler import random_number


class Share:
    """A batch sampler over a share of the seeds. All shares have the same number of batches, and no seed is lost."""

    def __init__(
        self,
        nodes: torch.Tensor,
        sharded: Tensor | None,
        place: tuple[int, int],
        dealing: tuple[int, bool, bool],
        generator: Any,
    ) -> None:
        """It takes every `count`-th seed, or else those whose `nodes` this machine owns in the `sharded` tensor.

        `dealing` is the batch size, whether to shuffle, and whether to drop the last batch.
        """
        seeds, (batch_size, shuffle, drop_last) = len(nodes), dealing
        index, count = map(operator.index, place)
        if not 0 <= index < count:
            raise ValueError(f"there is no shard {index} of {count}, since they count from 0")
        if not isinstance(batch_size, int) or batch_size < 1:
            raise ValueError(f"the batch size must be at least 1, not {batch_size}")
        owned = None if sharded is None else sharded._native.share_by_owner(lend_ids(id_array(nodes)), (index, count))
        self._own: range | torch.Tensor = range(index, seeds, count) if owned is None else to_torch(owned)
        self._batch_size = batch_size
        self._place, self._shuffle, self._generator = place, shuffle, generator
        self._steps = seeds // (count * batch_size) if drop_last else -(-seeds // (count * batch_size))

    def __len__(self) -> int:
        return self._steps

    def positions(self) -> Iterator[torch.Tensor]:
        check_shard(self._place)
        size, own = self._batch_size, self._own
        order = _permutation(len(own), self._generator) if self._shuffle else torch.arange(len(own), device="cpu")
        order = order[: self._steps * size]
        order = own.start + own.step * order if isinstance(own, range) else own[order]
        if len(order) > (self._steps - 1) * size or not self._steps:
            yield from _cut(order, size)
            return
        # Another share has one more seed, and with it one more batch. Here the last batch is halved to match.
        full = max(self._steps - 2, 0) * size
        yield from _cut(order[:full], size)
        yield from order[full:].tensor_split(min(self._steps, 2))

    def __iter__(self) -> Iterator[list[int]]:
        return (batch.tolist() for batch in self.positions())


def positions(loader: DataLoader[Any]) -> Iterator[torch.Tensor]:
    """For each batch of one epoch, in the order that torch would give, the positions of its seeds."""
    batches: Any = loader.batch_sampler
    if isinstance(batches, Share):
        yield from batches.positions()
    elif type(batches) is BatchSampler and _is_usual(batches.sampler):
        yield from _usual_batches(batches)
    else:
        for batch in loader.sampler if batches is None else batches:
            # A sampler may write its next batch to the same tensor.
            yield torch.as_tensor(batch, dtype=torch.long, device="cpu").reshape(-1).clone()


def _is_usual(sampler: object) -> bool:
    if type(sampler) is RandomSampler:
        return not sampler.replacement and sampler._num_samples is None
    return type(sampler) is SequentialSampler


def _usual_batches(batches: Any) -> Iterator[torch.Tensor]:
    """The positions of the two usual samplers never become Python's integers."""
    sampler, size = batches.sampler, batches.batch_size
    shuffles = type(sampler) is RandomSampler
    order = _permutation(len(sampler), sampler.generator) if shuffles else torch.arange(len(sampler), device="cpu")
    yield from _cut(order[: len(order) - len(order) % size] if batches.drop_last else order, size)
    if shuffles and sampler.generator is not None:
        # `RandomSampler` draws a second one, of which it uses nothing.
        _permutation(len(sampler), sampler.generator)


def _cut(order: torch.Tensor, batch_size: int) -> Iterator[torch.Tensor]:
    return (order[first : first + batch_size] for first in range(0, len(order), batch_size))


def _permutation(count: int, generator: torch.Generator | None) -> torch.Tensor:
    if generator is None:
        generator = torch.Generator().manual_seed(random_number(None))
    return torch.randperm(count, generator=generator, device="cpu")
