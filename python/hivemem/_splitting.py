"""Dividing a dataset's nodes or links into those for training, for validation and for testing."""

from __future__ import annotations

from typing import Any, Generic, Literal, NamedTuple, TypeVar

import numpy as np

from . import _native
from ._arrays import NDArray
from ._dataset import Dataset, adopt
from ._keys import EdgeType, optional_type_name
from ._times import Time, seconds

_SHARE = 0.1
T = TypeVar("T")


class Split(NamedTuple, Generic[T]):
    """The three sides of a split. You can unpack it as `train, val, test`."""

    train: T
    val: T
    test: T


def split_nodes(
    data: Dataset,
    node_type: str | None = None,
    *,
    val: float = _SHARE,
    test: float = _SHARE,
    time: str | None = None,
    at: tuple[Time, Time] | None = None,
    random_seed: int = 0,
) -> Split[NDArray]:
    """The nodes of each side, in rising order. `val` and `test` are shares of them, which are drawn at random.

    With the name of the nodes' `time`, testing gets the latest share, and validation the one before. `at` gives the times
    at which those two begin, in place of the shares.
    """
    sides = _native.split_nodes(data._native, node_type, _options(val, test, time, at, random_seed))
    return Split(*map(np.asarray, sides))


def split_links(
    data: Dataset,
    edge_type: EdgeType | str | None = None,
    *,
    val: float = _SHARE,
    test: float = _SHARE,
    time: str | None = None,
    at: tuple[Time, Time] | None = None,
    negatives: float = 1,
    train_negatives: float = 0,
    reverse_type: EdgeType | Literal["auto"] | None = "auto",
    random_seed: int = 0,
) -> Split[Dataset]:
    """A dataset for each side, with all the nodes under their numbers and their original IDs.

    The graphs for training and validation have the training links, and the one for testing also those of validation. Each
    has its own links, and then so many `negatives` for each, in the edge type's tensors `edge_label_index`, `edge_label`
    and, by time, `edge_label_time`. The shares and the times are as for `split_nodes`.

    A link's reverses stay on its side. `reverse_type` says which other type has those, or that none has, where neither
    the names nor the edges tell. By time, the edges of every type are cut at the same times.
    """
    options = _options(val, test, time, at, random_seed) | {"negatives": negatives, "train_negatives": train_negatives}
    options |= {"states_reverse_type": reverse_type != "auto"}
    options |= {"reverse_type": None if reverse_type == "auto" else optional_type_name(reverse_type)}
    return Split(*map(adopt, _native.split_links(data._native, optional_type_name(edge_type), options)))


def _options(val: float, test: float, time: str | None, at: tuple[Time, Time] | None, seed: int) -> dict[str, Any]:
    if at is not None and time is None:
        raise ValueError('at gives times, so it needs the name of the dataset\'s, as in time="time"')
    if at is not None and (val, test) != (_SHARE, _SHARE):
        raise ValueError("at takes the place of the shares, so give either that or val and test")
    starts = None if at is None else tuple(map(seconds, at))
    return {"shares": (val, test), "time": time, "starts": starts, "random_seed": seed}
