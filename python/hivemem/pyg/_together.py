"""Making one shared tensor of what several ranks hold."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from .. import _native
from .._arrays import Elements, NDArray, elements, id_array
from .._group import Rank, current_rank, has_peers, join
from .._partition import Policy
from .._shards import Machines, machines_of
from .._tensor import Tensor, wrap

T = TypeVar("T")

_PUTS = "puts a tensor in a sharded FeatureStore"


def find_rank(given: Rank | None) -> Rank | None:
    """This process among those that fill a store together, or `None` if it is alone."""
    rank = given or current_rank() or (join() if has_peers() else None)
    return rank if rank is not None and (rank.size > 1 or rank.global_size > 1) else None


def shared(rank: Rank | None, make: Callable[[], T], root: int = 0) -> T:
    return make() if rank is None else rank.share(make, root)


def gathered(rank: Rank | None, look: Callable[[], T], machines: Machines | None = None) -> list[T]:
    """What `look` gives on each rank of this machine, or of all `machines`. If it raises on any, all of them raise."""
    if machines is not None:
        return machines.all_gather(_PUTS, machines.agree(_PUTS, look))
    if rank is None:
        return [look()]
    value, error = None, None
    try:
        value = look()
    except (TypeError, ValueError, IndexError) as raised:
        error = raised
    results: list[tuple[Any, Exception | None]] = rank.all_gather_object((value, error))
    for index, (_, failure) in enumerate(results):
        if failure is not None:
            raise type(failure)(f"rank {index}: {failure}")
    return [value for value, _ in results]


def assemble(
    rank: Rank | None, values: Any, ids: Any = None, *, frozen: bool, rows: int = 0, sharded: bool = False
) -> Tensor:
    """A tensor of the ranks' slices, end to end or at their `ids`. Rows that no rank has, up to `rows`, are zeros.

    If it is `sharded`, the ranks are those of all machines, and each slice stays on its own.
    """
    machines = machines_of(rank) if sharded and rank is not None else None
    if rank is not None and rank.size != rank.global_size and machines is None:
        raise ValueError(
            "slices are joined within one machine; over several, have each machine put the whole, or make the store "
            "with sharded=True"
        )
    own: list[tuple[Elements, NDArray | None]] = []

    def look() -> tuple[tuple[str, tuple[int, ...]], int, int | None]:
        given, at = elements(values), None if ids is None else id_array(ids)
        own.append((given, at))
        if given.array.ndim == 0:
            raise ValueError("a tensor needs rows, and a single number has none")
        if at is not None and (at.shape != given.array.shape[:1] or at.min(initial=0) < 0):
            raise ValueError(f"{len(given.array)} rows need as many IDs, none of them negative")
        return (given.dtype, given.array.shape[1:]), len(given.array), None if at is None else at.max(initial=-1) + 1

    kinds, lengths, ends = zip(*gathered(rank, look, machines), strict=True)
    given, at = own[0]
    if rank is None and at is None:
        return Tensor(values, frozen=frozen)
    filled = list(dict.fromkeys(kind for kind, length in zip(kinds, lengths, strict=True) if length))
    if len(filled) > 1:
        found = " and ".join(f"{dtype} rows of shape {list(shape)}" for dtype, shape in filled)
        raise ValueError(f"the ranks' slices must be alike, but there are {found}")
    if len({end is None for end in ends}) > 1:
        raise ValueError("either every rank gives the IDs of its rows, or none does")
    dtype, shape = (filled or kinds)[0]
    shape = sum(lengths) if at is None else max(rows, *ends), *shape
    first = sum(lengths[: 0 if rank is None else rank.index if machines is None else rank.global_index])
    own_ids = np.arange(first, first + len(given.array)) if at is None else at

    def fill(whole: Tensor) -> None:
        if len(own_ids):
            whole.push(own_ids, values)

    if rank is not None and machines is not None:
        owners = np.repeat(np.array(machines.of_ranks, np.int16), lengths)
        if at is not None:
            listed, owners = owners, np.resize(np.arange(machines.count, dtype=np.int16), shape[0])
            owners[np.concatenate(machines.all_gather(_PUTS, at))] = listed
        return _shard(rank, machines, (dtype, shape), Policy.from_owners(owners, machines.count), fill, frozen)
    whole = shared(rank, lambda: Tensor.zeros(shape, dtype))
    fill(whole)
    if rank is not None:
        rank.barrier()
    return shared(rank, whole.to_frozen) if frozen else whole


def shard_whole(rank: Rank, machines: Machines, values: Any, root: int, frozen: bool) -> Tensor:
    """A sharded tensor of the rows that rank `root` of each machine has. It reads only that machine's range of them."""

    def describe() -> tuple[str, tuple[int, ...]]:
        if values is None or not np.shape(values):
            raise TypeError(f"rank {root} of each machine must give the tensor, with its rows")
        return elements(values[:0]).dtype, tuple(np.shape(values))

    layouts = gathered(rank, lambda: rank.share(describe, root), machines)
    if len(set(layouts)) > 1:
        raise ValueError(f"the machines must put the same tensor, but there are {sorted(set(layouts))}")
    policy = Policy.even(layouts[0][1][0], machines.count)

    def fill(whole: Tensor) -> None:
        if rank.index == root and len(own_ids := policy.ids(machines.own)):
            whole.push(own_ids, values[int(own_ids[0]) : int(own_ids[-1]) + 1])

    return _shard(rank, machines, layouts[0], policy, fill, frozen)


def _shard(
    rank: Rank,
    machines: Machines,
    layout: tuple[str, tuple[int, ...]],
    owners: Policy,
    fill: Callable[[Tensor], None],
    frozen: bool,
) -> Tensor:
    shards, store, key = (
        _native.Shards(machines.exchange, layout[1][0], owners._native),
        _native.Store(),
        (None, "rows"),
    )
    machines.make(_PUTS, shards, lambda: store.init_data(rank._native, key, (*layout, True), None, shards))
    whole = wrap(store.tensor(key))
    machines.agree(_PUTS, lambda: fill(whole))
    if not frozen:
        return whole
    own_rows = wrap(whole._native.rows_here())
    return wrap(machines.make(_PUTS, shards, lambda: shards.join(rank.share(own_rows.to_frozen)._native)))
