"""A rank's share of a loader's seeds, which raises if the process turns out to be one of more ranks."""

from __future__ import annotations

from ._rank import Rank, check_chosen_size, check_size


class _ChosenShard(tuple[int, int]):
    """The place of a rank in a group of this size, which `torch.distributed` may turn out to exceed."""

    group_size: int


class _InferredShard(tuple[int, int]):
    """The place of a rank that a later launch can overturn. It stays one through a fork or a pickle."""

    pid: int


def shard_of(shard: Rank | tuple[int, int]) -> tuple[int, int]:
    """The index and the count of a loader's share."""
    if not isinstance(shard, Rank):
        return shard
    place = shard.global_index, shard.global_size
    if shard._chosen_size is not None:
        chosen = _ChosenShard(place)
        chosen.group_size = shard._chosen_size
        check_shard(chosen)
        return chosen
    if not shard._is_inferred:
        return place
    inferred = _InferredShard(place)
    inferred.pid = shard._pid
    return inferred


def check_shard(shard: tuple[int, int] | None) -> None:
    """Raises if there are more ranks than there seemed to be when the seeds were shared out."""
    if isinstance(shard, _InferredShard):
        check_size(shard[1], shard.pid)
    if isinstance(shard, _ChosenShard):
        check_chosen_size(shard.group_size)
