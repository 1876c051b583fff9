"""Epochs of mini-batches."""

from __future__ import annotations

import copy
import dataclasses
import datetime
import json
import operator
import os
import secrets
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, InitVar, dataclass, field
from typing import Any, Literal, Self, TypeAlias

import numpy as np

from . import _native
from ._arrays import ArrayLike, DTypeLike, NDArray, dtype_name, elements, id_array, lend_ids
from ._batch import Batch, Layout, to_numpy
from ._dataset import Dataset, several
from ._group import Rank, check_shard, shard_of
from ._keys import EdgeType, Key, inward, optional_type_name, type_name
from ._methods import SamplingMethod
from ._sending import Reduced, Sendable
from ._statistics import LoaderStatistics
from ._tensor import Tensor
from ._times import dates_as_seconds

Aggregate: TypeAlias = Literal["sum", "mean", "max"]

Values: TypeAlias = "Key | Tensor | ArrayLike"
"""An array, a tensor, or the key of one in the dataset. It is read once, when the loader is made."""

# A sampler process loads the extension alone, so it starts with no NumPy and none of the user's code.
_SAMPLER = "import sys; sys.path.append(sys.argv[1]); import _native; _native.enter_sampler()"
# The options that hold arrays.
_ARRAYS = ("seeds", "seed_times", "edge_label_index", "labels")
_WEIGHTS = ("source_weights", "destination_weights")
# All but these reach the engine as JSON, under their own names.
_NO_JSON = {"data", "dtypes", "method", "processes", *_ARRAYS}


@dataclass(frozen=True, eq=False)
class Negatives:
    """How a link loader draws negative links. With node times, they are no later than their seed."""

    mode: Literal["binary", "triplet"] = "binary"
    """Whether to draw random pairs of nodes, or random destinations for each seed's source."""
    amount: float = 1
    """Random pairs for each seed, rounded up over a batch or, in triplets, destinations for each seed's source."""
    _: KW_ONLY
    source_weights: Values | None = None
    """A weight for each node, in proportion to which sources are drawn."""
    destination_weights: Values | None = None
    """The same for destinations."""
    reject_true_edges: bool = False
    """Whether to draw again where the graph has the pair as an edge of the seeds' type."""


class Epoch(Iterator[Batch[NDArray]]):
    """The batches of one epoch. It ends after an error. Closing it, or dropping it, stops its workers at once."""

    def __init__(self, native: _native.Epoch, layout: Layout) -> None:
        """Use `Loader.epoch`."""
        self._native, self._layout = native, layout

    def __next__(self) -> Batch[NDArray]:
        parts = self._native.next()
        if parts is None:
            raise StopIteration
        return Batch(parts, self._layout, to_numpy)

    def wait(self, timeout: float = 0) -> bool:
        """Starts the workers, waits for up to `timeout` seconds, and says whether the next batch is there."""
        return self._native.wait(timeout)

    def close(self) -> None:
        """Ends the epoch, and stops its workers at once. Batches that you hold stay valid."""
        self._native.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


@dataclass(frozen=True, eq=False, repr=False)
class Loader(Sendable):
    """What `NeighborLoader` and `LinkNeighborLoader` have in common. Each iteration over one is a new epoch.

    A batch depends on `random_seed`, the epoch and its seeds, and never on workers or ranks. Loaders over the same
    frozen tensors share their indexes by source, time and weight for as long as one of them lives.
    """

    data: Dataset
    """The dataset to sample from."""
    fanout: Sequence[int] | Mapping[EdgeType, Sequence[int]] | None = None
    """The most edges of each type at each node, hop by hop, or that for each edge type. -1 takes all."""
    _: KW_ONLY
    method: SamplingMethod | None = None
    """Another method than that of neighbours, such as `Shadow(2, 10)`. It takes the place of the fanout."""
    seeds: Values | range | None = None
    """IDs or a boolean mask of nodes or, in a link loader, of edges. The default is all of their type."""
    seed_type: str | EdgeType | None = None
    """Their type, in a heterogeneous graph, unless their key names it."""
    batch_size: int = 1024
    """The most seeds in one batch of one rank."""
    shuffle: bool = False
    """Gives the seeds a new order in each epoch."""
    drop_last: bool = False
    """Leaves out the seeds that do not fill a batch on every rank."""
    random_seed: int = 0
    """The number from which all shuffling and sampling follows."""
    shard: Rank | tuple[int, int] | None = None
    """Takes a rank's share among the ranks of all machines, or share `(index, count)`. All have as many batches."""
    local_seeds: bool | None = None
    """Keeps each shard of a partitioned dataset to the seeds of its own parts, as far as the shards stay even.

    Where a tensor of the seeds' nodes is sharded, that means the seeds of the rank's machine, and is the default.
    """
    fanout_of: Mapping[EdgeType, Sequence[int]] = field(default_factory=dict)
    """The fanouts of the edge types that differ from `fanout`."""
    direction: Literal["in", "out"] = "in"
    """Whether to follow the edges that enter a node, or those that leave it."""
    replace: bool = False
    """Draws with replacement, so a node that has any edge gets its whole fanout."""
    weights: str | None = None
    """The name of the edge tensors in proportion to which edges are drawn."""
    labor: bool = False
    """Has nodes tend to choose the same neighbours, so that a batch has fewer nodes."""
    disjoint: bool = False
    """Gives each seed a subgraph of its own."""
    subgraph_type: Literal["directional", "bidirectional", "induced"] = "directional"
    """Whether a batch has the sampled edges, those and their reverses, or all edges between its nodes."""
    last_hop: Literal["listed", "ids", "places"] = "listed"
    """Unless it is listed, its neighbours are no nodes of the batch, and `Batch.arrays` has their IDs."""
    reverse_types: Mapping[EdgeType, EdgeType] = field(default_factory=dict)
    """Edge types that hold each other's reverses, where their names do not tell."""
    time: str | None = None
    """The name of the node and edge tensors of times. Nothing is sampled that is later than its seed.

    Beside an edge tensor `time`, the nodes' may be named `node_time`.
    """
    seed_times: Values | None = None
    """A time or a date for each seed, or the key of a tensor of times. The default is each seed's own time."""
    temporal_strategy: Literal["uniform", "last"] = "uniform"
    """Whether to draw from all the edges that the time allows, or to take the latest."""
    strictly_before: bool = False
    """Leaves out what is at the seed's very time too."""
    time_window: float | datetime.timedelta | None = None
    """Leaves out what is older than the seed by more than this. A `timedelta` is for times in seconds."""
    tensors: Iterable[Key] | None = None
    """What to gather. The default is all node and edge tensors."""
    dtypes: Mapping[Any, DTypeLike] = field(default_factory=dict)
    """By key, the floats to gather a tensor as, such as float32 for one that is stored as float16 or int8."""
    aggregate: Mapping[Any, Aggregate | Sequence[Aggregate]] = field(default_factory=dict)
    """By a node tensor's name, how to combine its rows over each node's neighbours, for a model's first layer.

    `{"x": "mean"}` gives the batch a tensor `"x.mean"`, and leaves the last hop unlisted. A key `(edge_type, "x")` asks
    for one edge type's.
    """
    edge_ids: bool = True
    """Whether batches need `e_id`. If not, sampling reads half as much, and it is empty."""
    workers: int | None = None
    """With 0 the caller makes the batches. The default is this process's share of the cores, and at most 8."""
    processes: bool = False
    """Makes the workers processes, and not threads."""
    prefetch: int | None = None
    """The most batches that are prepared ahead. The default is one more than the workers."""
    in_order: bool = True
    """If false, you get each batch as soon as it is ready."""
    timeout: float = 1800
    """The seconds to wait for a batch from workers that are alive."""
    reuse_buffers: InitVar[Loader | None] = None
    """An earlier loader whose batch buffers to share, if they suit. That loader is not kept."""

    _native: _native.Loader = field(init=False)
    _layout: Layout = field(init=False)
    _share: tuple[int, int] | None = field(init=False)
    _next_epoch: int = field(init=False, default=0)
    _is_unpickled: bool = field(init=False, default=False)

    def __post_init__(self, reuse_buffers: Loader | None) -> None:
        if not isinstance(self.data, Dataset):
            raise TypeError(f"a loader takes a Dataset, not {type(self.data).__name__}; hivemem.pyg takes PyG's data")
        # What a pickle or `with_options` builds again is then what was given, whatever has changed since.
        tensors = None if self.tensors is None else list(several(self.tensors))
        vars(self).update(data=self.data.__copy__(), tensors=tensors)
        vars(self).update(_share=None if self.shard is None else shard_of(self.shard))
        vars(self).update(seed_times=dates_as_seconds(self.seed_times))
        _freeze(self, *_ARRAYS)
        rank = self.shard._native if isinstance(self.shard, Rank) else None
        if not isinstance(reuse_buffers, Loader | None):
            raise TypeError(f"reuse_buffers takes an earlier loader, not {reuse_buffers!r}")
        earlier = None if reuse_buffers is None else reuse_buffers._native
        if not isinstance(self.method, SamplingMethod | None):
            raise TypeError(f"method takes one such as hivemem.Shadow(2, 10), not {self.method!r}")
        plain = self._plain_options(), {} if self.method is None else self.method._options()
        options = [[(name, _json(name, value)) for name, value in part.items()] for part in plain]
        native = _native.Loader(self.data._native, options, self._inputs(), rank, earlier)
        vars(self).update(_native=native, _layout=Layout(native, [*self.data.node_types], [*self.data.edge_types]))

    def _plain_options(self) -> dict[str, object]:
        """The options that JSON holds, with types and keys as the engine spells them."""
        # A user's subclass may have fields of its own.
        kinds = {option.name: option.type for option in dataclasses.fields(LinkNeighborLoader)}
        given = {name: value for name, value in self._options().items() if name in kinds and name not in _NO_JSON}
        options = {name: _as_kind(name, value, kinds[name]) for name, value in given.items()}
        by_type = {**(self.fanout if isinstance(self.fanout, Mapping) else {}), **self.fanout_of}
        aggregates = [(key, [hows] if isinstance(hows, str) else hows) for key, hows in self.aggregate.items()]
        spelled = {
            "fanout": None if isinstance(self.fanout, Mapping | None) else list(self.fanout),
            "fanout_of": [(type_name(of), list(fanout)) for of, fanout in by_type.items()],
            "seed_type": optional_type_name(self.seed_type),
            "time_window": _length(self.time_window),
            "shard": self._share or (0, 1),
            "reverse_types": [(type_name(one), type_name(other)) for one, other in self.reverse_types.items()],
            "tensors": None if self.tensors is None else [_json_key(key) for key in self.tensors],
            "aggregate": [(_json_key(key), how) for key, hows in aggregates for how in hows],
        }
        return options | spelled

    def _inputs(self) -> dict[str, object]:
        """What the engine is given beside those."""
        program = sys.executable, ["-I", "-S", "-c", _SAMPLER, os.path.dirname(os.path.abspath(_native.__file__))]
        return {name: _native_values(getattr(self, name, None)) for name in _ARRAYS} | {
            "dtypes": [(inward(key), dtype_name(dtype)) for key, dtype in self.dtypes.items()],
            "program": program if self.processes else None,
        }

    def _options(self) -> dict[str, Any]:
        return {option.name: getattr(self, option.name) for option in dataclasses.fields(self) if option.init}

    def with_options(self, **changes: Any) -> Self:
        """Returns a new loader that differs in these options, and shares this one's indexes."""
        return dataclasses.replace(self, **changes)

    def __len__(self) -> int:
        """The number of batches in an epoch. It is the same for every shard."""
        return len(self._native)

    def epoch(self, number: int, first: int = 0) -> Epoch:
        """Returns the batches of epoch `number`, from step `first` on. The earlier steps cost nothing."""
        check_shard(self._share)
        return Epoch(self._native.epoch(number, first), self._layout)

    def sample(
        self, seeds: ArrayLike | range, times: ArrayLike | None = None, *, random_seed: int | None = None
    ) -> Batch[NDArray]:
        """One batch of these seeds, made at once on this thread. Its cost follows the batch, and not the graph.

        The seeds are nodes of the loader's seed type. A link loader takes edge IDs, or pairs of nodes in the shape
        `[2, N]`. A loader that samples by time takes a time for each seed, and by default uses what an epoch would.
        Each call draws afresh, unless it is given a `random_seed`.
        """
        if random_seed is None and self._is_unpickled:
            # Each copy has its own count of the calls, and would draw what the others do.
            random_seed = secrets.randbits(64)
        return Batch(self._native.sample(request(seeds, times, random_seed)), self._layout, to_numpy)

    def set_epoch(self, number: int) -> None:
        """Makes the next loop over this loader be epoch `number`. Epochs count from 0."""
        vars(self).update(_next_epoch=number)

    def __iter__(self) -> Epoch:
        epoch = self.epoch(self._next_epoch)
        self.set_epoch(self._next_epoch + 1)
        return epoch

    def statistics(self) -> LoaderStatistics:
        """The hit rate and the traffic so far, for tensors on disk and sharded ones. Batches made ahead count."""
        return LoaderStatistics(**json.loads(self._native.statistics()))

    @property
    def buffer_bytes(self) -> int:
        """The size of the batch buffers that wait to be reused."""
        return self._native.buffer_bytes

    def __repr__(self) -> str:
        sampling = f"fanout={self.fanout}" if self.method is None else f"method={self.method}"
        return f"{type(self).__name__}({sampling}, batch_size={self.batch_size}, batches={len(self)})"

    def _reduce(self, is_message: bool) -> Reduced:
        return _unpickle, (type(self), self._options() | {"shard": self._share}, self._next_epoch)


@dataclass(frozen=True, eq=False, repr=False)
class NeighborLoader(Loader):
    """Samples the neighbourhoods of seed nodes into mini-batches, and gathers their rows.

    `fanout` is the most neighbours to take at each node, hop by hop. `seeds` are node IDs, a mask, or the name of a
    tensor with those, and are all nodes by default. In a group, `shard=rank` gives each rank its share of them.
    `Loader` describes the other options.

    Each loop over it is a new epoch::

        for batch in hivemem.NeighborLoader(data, [15, 10], seeds="train_idx", shuffle=True):
            x, edge_index = batch["x"], batch.edge_index
    """


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LinkNeighborLoader(Loader):
    """Samples the neighbourhoods of both ends of seed links, and of the negative links that it draws.

    The seeds are edge IDs, by default all, or the pairs of nodes in `edge_label_index`. A batch has its links in
    `edge_label_index` and their labels in `edge_label`. By default, the seed links and their reverses stay out of their
    own batch. `Loader` describes the other options.
    """

    edge_label_index: Values | None = None
    """Pairs of nodes of shape `[2, N]` to start from, in place of `seeds`. They need not be edges."""
    labels: Values | None = None
    """A row for each seed or, by the key of an edge tensor, for each edge. A pair has the row of its one edge."""
    negatives: Negatives | None = None
    """How to draw negative links for each batch. By default there are none."""
    exclude: Literal["answers", "nothing", "seeds", "seeds_and_reverses"] = "answers"
    """Which edges to keep out of a batch, lest a model see the links that it is to predict.

    The answers are the seed links and their reverses. With edge times, earlier events between their nodes stay.
    """

    def __post_init__(self, reuse_buffers: Loader | None) -> None:
        if self.negatives is not None:
            if not isinstance(self.negatives, Negatives):
                raise TypeError(f"negatives takes a hivemem.Negatives, not {self.negatives!r}")
            vars(self).update(negatives=copy.copy(self.negatives))
            _freeze(self.negatives, *_WEIGHTS)
        super().__post_init__(reuse_buffers)

    def _plain_options(self) -> dict[str, object]:
        negatives = None
        if (given := self.negatives) is not None:
            amount = _as_kind("amount", given.amount, "float")
            negatives = {"mode": given.mode, "amount": amount, "reject_true_edges": bool(given.reject_true_edges)}
        return super()._plain_options() | {"negatives": negatives}

    def _inputs(self) -> dict[str, object]:
        weights = {name: _native_values(getattr(self.negatives, name, None)) for name in _WEIGHTS}
        return super()._inputs() | weights | {"has_links": True}


def request(seeds: object, times: object, random_seed: int | None) -> _native.Request:
    """The seeds of one batch, as the engine takes them."""
    if random_seed is not None and not 0 <= operator.index(random_seed) < 1 << 64:
        raise ValueError(f"random_seed is from 0 to 2**64 - 1, unlike {random_seed}")
    return (
        lend_ids(id_array(seeds, "seeds")),
        None if times is None else elements(dates_as_seconds(times)).lend(),
        random_seed,
    )


def _as_kind(name: str, value: Any, kind: object) -> object:
    """Whatever Python takes for a flag or a number of this annotation, as the built-in type."""
    try:
        if kind == "bool" or kind == "bool | None" and value is not None:
            return bool(value)
        if kind in ("int", "int | None") and value is not None:
            return int(operator.index(value))
        if kind == "float" and not isinstance(value, str):
            # JSON has no infinity, which is a timeout's way to say never.
            return min(float(value), sys.float_info.max)
    except TypeError as error:
        raise TypeError(f"{name} cannot be {value!r}: {error}") from None
    return value


def _length(window: float | datetime.timedelta | None) -> object:
    if isinstance(window, np.timedelta64):
        return float(window / np.timedelta64(1, "s"))
    if isinstance(window, datetime.timedelta):
        return window.total_seconds()
    return None if window is None else _as_kind("time_window", window, "float")


def _json(name: str, value: object) -> str:
    def as_builtin(part: Any) -> object:
        """NumPy's and torch's numbers."""
        if not hasattr(part, "tolist"):
            raise TypeError(f"{name} cannot be {value!r}")
        return part.tolist()

    return json.dumps(value, default=as_builtin)


def _json_key(key: Key) -> dict[str, str | None]:
    group, name = inward(key)
    return {"group": group, "name": name}


def _is_key(values: object) -> bool:
    return isinstance(values, str) or isinstance(values, tuple) and len(values) == 2 and isinstance(values[1], str)


def _freeze(options: object, *names: str) -> None:
    """Puts frozen tensors in the place of the arrays among these options."""
    for name in names:
        values = getattr(options, name, None)
        if values is None or isinstance(values, Tensor) or _is_key(values):
            continue
        if name == "seeds" and isinstance(values, range) and values.step == 1:
            continue
        if name in ("seeds", "edge_label_index"):
            is_mask = name == "seeds" and "bool" in str(getattr(values, "dtype", None) or elements(values).dtype)
            values = values if is_mask else id_array(values, name)
        vars(options)[name] = Tensor(values, frozen=True)


def _native_values(values: Any) -> object:
    if isinstance(values, range):
        return values.start, values.stop
    return values._native if isinstance(values, Tensor) else None if values is None else inward(values)


def _unpickle(kind: type[Loader], options: dict[str, Any], next_epoch: int) -> Loader:
    loader = kind(**options)
    vars(loader).update(_next_epoch=next_epoch, _is_unpickled=True)
    return loader
