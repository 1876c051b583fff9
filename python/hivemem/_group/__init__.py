"""Processes that work together, and fail together instead of hanging."""

from ._exceptions import portable, summary
from ._joining import JOIN_TIMEOUT, collective, has_peers, join, may_start_ranks, or_own, stand_in
from ._rank import Rank, Transport, current_rank
from ._shards import check_shard, shard_of

__all__ = [
    "JOIN_TIMEOUT",
    "Rank",
    "Transport",
    "check_shard",
    "collective",
    "current_rank",
    "has_peers",
    "join",
    "may_start_ranks",
    "or_own",
    "portable",
    "shard_of",
    "stand_in",
    "summary",
]
