"""A graph together with its tensors."""

from __future__ import annotations

import operator
import os
from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypeAlias, TypeVar

import numpy as np

from . import _keys, _native
from ._arrays import ArrayLike, Elements, NDArray, elements, id_array, lend_ids
from ._group import Rank
from ._keys import EdgeType, Key, inward, optional_type_name, outward, type_name
from ._lending import Address, Hosted, Loans, borrow
from ._names import Names
from ._partition import Balance, Partition, PartitionBook
from ._sending import Reduced, Sendable
from ._shards import Machines, machines_of
from ._tensor import Tensor, as_tensors, wrap
from ._tensors import Tensors

T = TypeVar("T")
Domain: TypeAlias = Literal["node", "edge", "other"]
Edges: TypeAlias = "ArrayLike | tuple[ArrayLike, ArrayLike]"
Data: TypeAlias = "Mapping[Any, Tensor | ArrayLike]"

_ONLY_NODE_TYPE = "_N"
_ONLY_EDGE_TYPE = (_ONLY_NODE_TYPE, "_E", _ONLY_NODE_TYPE)


class Dataset(Tensors, Sendable):
    """A graph and its tensors, once in shared memory however many processes use them. It maps keys to tensors.

    A graph of one node type and one edge type is homogeneous, and its tensors' keys are plain names. In any other,
    the key of a node or edge tensor is `(type, name)`.

    A forked child's dataset, an unpickled one and a copy share the memory of the graph and of the tensors.
    """

    _hosted: Hosted | None
    _domains: dict[_keys.NativeKey, Domain]

    def __init__(
        self,
        edges: Edges | Mapping[EdgeType, Edges],
        num_nodes: int | Mapping[str, int] | None = None,
        *,
        node_data: Data | None = None,
        edge_data: Data | None = None,
        other_data: Data | None = None,
    ) -> None:
        """Copies a graph and its arrays into frozen shared memory. A `Tensor` is taken as it is.

        `edges` has sources and then destinations, as an array of shape `[2, E]` or as two lists, or maps each edge
        type to such. An edge's ID is its position. Where `num_nodes` lacks a type, the rows of its node data count,
        or else its greatest ID.
        """
        given = edges if isinstance(edges, Mapping) else {_ONLY_EDGE_TYPE: edges}
        lists = {_keys.edge_type(type_name(of)): _ends(pairs) for of, pairs in given.items()}
        counts = _node_counts(lists, num_nodes, node_data or {})
        lent = [(of, lend_ids(sources), lend_ids(destinations)) for of, (sources, destinations) in lists.items()]
        self._hold(_native.Dataset(list(counts.items()), lent))
        self.insert_all(node_data=node_data, edge_data=edge_data, other_data=other_data)

    def _hold(self, native: _native.Dataset, hosted: Hosted | None = None) -> Dataset:
        self._tensors, self._loans = {}, Loans()
        self._become(native)
        self._hosted = hosted
        return self

    def _become(self, native: _native.Dataset, renew: str | None = None) -> None:
        """Keeps the handles of the tensors that stay, since their pickles last only as long as they do."""
        entries = native.tensors()
        kept = {key: tensor for key, tensor in self._tensors.items() if key[1] != renew}
        self._domains = {key: domain for key, domain, _ in entries}
        self._tensors = {key: kept[key] if key in kept else wrap(tensor) for key, _, tensor in entries}
        self._native: _native.Dataset = native
        self._changed(self._tensors)

    def _changed(self, keys: Iterable[_keys.NativeKey]) -> None:
        self._hosted = None
        self._loans.update(keys, lambda: self._native)

    def _add(self, entries: list[tuple[_keys.NativeKey, Domain, _native.Tensor]]) -> None:
        self._native.insert(entries)
        for key, domain, _ in entries:
            self._domains[key], self._tensors[key] = domain, wrap(self._native.tensor(key))
        self._changed(key for key, _, _ in entries)

    @staticmethod
    def open(
        folder: str | os.PathLike[str],
        *,
        tensors: Iterable[Key] | None = None,
        on_disk: Iterable[str] = (),
        memory_budget: int | str | None = None,
        verify_on_disk: bool = True,
        sharded: Iterable[str] = (),
        copies: float = 1 / 6,
        rank: Rank | None = None,
    ) -> Dataset:
        """Loads a saved dataset, and verifies its checksums.

        `tensors` loads only those, beside the original IDs and the partition. With a `rank` this is a collective, in
        which one rank on each machine loads and the others share its copy.

        Tensors whose names are in `on_disk` stay in their files, and may be larger than memory. Their most used rows,
        and those that loaders read ahead, take at most `memory_budget`. That is bytes or a text such as `"8GiB"`, and by
        default half of what is free. Rows are verified as they are read, unless `verify_on_disk` is false.

        Of the tensors whose names are in `sharded`, each machine loads only its own parts, and `copies` of the most used
        other rows, as a share of the tensor. The rest comes from their owners through `torch.distributed`.
        """
        names, on_disk = set(several(sharded)), list(several(on_disk))
        if both := names.intersection(on_disk):
            raise ValueError(f"{min(both)!r} cannot be both sharded and on disk; choose one")
        if names and rank is None:
            raise ValueError("sharding is a collective of all machines' ranks; pass rank=hivemem.join()")
        options: dict[str, object] = {
            "tensors": None if tensors is None else [inward(key) for key in several(tensors)],
            "on_disk": on_disk,
            "memory_budget": size_in_bytes(memory_budget),
            "verify_on_disk": verify_on_disk,
            "for_the_machine": rank is not None,
        }
        if rank is None:
            return adopt(_native.Dataset.open(folder, options))
        if names and (machines := machines_of(rank)) is not None:
            return _open_shards(
                folder, options | {"sharding": (names, machines.exchange, copies)}, names, rank, machines
            )
        data = rank.share(lambda: adopt(_native.Dataset.open(folder, options)))
        if tensors is None and (unknown := names - {inward(key)[1] for key in data}):
            raise _keys.missing(f"tensor {min(unknown)!r} to shard", list(data))
        return data

    @staticmethod
    def generate(
        nodes: int = 20_000, *, degree: int = 20, features: int = 64, communities: int = 8, random_seed: int = 0
    ) -> Dataset:
        """Makes up a graph of communities, to try things on.

        It has features `x`, each node's community as its label `y`, and lists of nodes such as `train_idx`.
        """
        sizes = {"nodes": nodes, "degree": degree, "features": features, "communities": communities}
        return adopt(_native.Dataset.generate({**sizes, "random_seed": random_seed}))

    def save(self, folder: str | os.PathLike[str], *, force: bool = False) -> None:
        """Saves to a folder that is new or empty, or that this dataset was opened from or has saved to.

        Tensors there that it never held stay, and those that were deleted from it go. Another dataset's folder, or a
        tensor that another program has changed meanwhile, raises `FileExistsError`. `force` replaces those, and a
        damaged folder too. The folder ends up with all the old contents or all the new.
        """
        self._native.save(folder, force)

    @property
    def node_types(self) -> dict[str, int]:
        """The number of nodes of each type. The type of a graph that names none is `"_N"`."""
        return dict(self._native.node_types())

    @property
    def edge_types(self) -> dict[EdgeType, int]:
        """The number of edges of each type. The type of a graph that names none is `("_N", "_E", "_N")`."""
        return dict(self._native.edge_types())

    @property
    def is_homogeneous(self) -> bool:
        """Whether the graph has one node type and one edge type, so that its tensors' keys are plain names."""
        return self._native.is_homogeneous

    @property
    def num_nodes(self) -> int:
        """The number of nodes, of all types together."""
        return sum(self.node_types.values())

    @property
    def num_edges(self) -> int:
        """The number of edges, of all types together."""
        return sum(self.edge_types.values())

    @property
    def nbytes(self) -> int:
        """The size of the graph and all the tensors, in bytes."""
        return self._native.bytes

    def edge_index(self, edge_type: EdgeType | str | None = None) -> NDArray:
        """A new array of shape `[2, E]`, with the sources and the destinations in the order of the edges' IDs."""
        return np.asarray(self._native.edge_index(optional_type_name(edge_type)))

    def in_edges(self, node: int, edge_type: EdgeType | str | None = None) -> tuple[NDArray, NDArray]:
        """Returns the sources and the IDs of the edges that enter one node, as two arrays."""
        sources, ids = np.asarray(self._native.in_edges(optional_type_name(edge_type), node))
        return sources, ids

    def in_degrees(self, edge_type: EdgeType | str | None = None) -> NDArray:
        """How many edges of this type enter each node of its destination type."""
        return np.asarray(self._native.degrees(optional_type_name(edge_type), False))

    def out_degrees(self, edge_type: EdgeType | str | None = None) -> NDArray:
        """How many edges of this type leave each node of its source type."""
        return np.asarray(self._native.degrees(optional_type_name(edge_type), True))

    def subgraph(self, nodes: ArrayLike | Mapping[str, ArrayLike]) -> Dataset:
        """The dataset of these nodes, as numbers or a mask, and of the edges between them.

        With several node types, `nodes` maps some to theirs, and the others keep all. The nodes are numbered in the order
        given, and keep their original IDs. Where they had none, those are their numbers here. Node and edge tensors are
        copied, and lists such as `train_idx` keep the nodes that stay. A partition and other tensors are left out.
        """
        by_type = nodes.items() if isinstance(nodes, Mapping) else [(None, nodes)]
        return adopt(self._native.subgraph([(of, lend_ids(self._node_ids(of, given))) for of, given in by_type]))

    def _node_ids(self, node_type: str | None, given: Any) -> NDArray:
        if isinstance(given, range) or not np.size(values := elements(given).array) or values.dtype != bool:
            return id_array(given, "nodes")
        count = self.num_nodes if node_type is None else self.node_types.get(node_type, len(values))
        if values.shape != (count,):
            raise ValueError(f"a mask has one value for each of {count} nodes, and this has shape {values.shape}")
        return np.flatnonzero(values)

    def export(self, key: Key, file: str | os.PathLike[str], *, force: bool = False) -> None:
        """Writes a tensor as `.csv` or `.parquet` under the original IDs, or as `.npy`, like `hivemem export`."""
        self[key]
        _native.export(self._native, inward(key), file, force)

    def aggregate(
        self,
        tensor: Key | Tensor,
        nodes: range | None = None,
        *,
        how: Literal["mean", "sum", "max"] = "mean",
        edge_type: EdgeType | str | None = None,
    ) -> NDArray:
        """Returns, for each node, the mean, sum or maximum of a tensor's rows at the nodes that have an edge to it.

        `nodes` limits that to a range. A node with no incoming edges gets zeros.
        """
        rows = tensor if isinstance(tensor, Tensor) else self[tensor]
        name = optional_type_name(edge_type)
        nodes = range(self._native.destinations(name)) if nodes is None else nodes
        if nodes.step != 1:
            raise ValueError(f"the nodes are a run of IDs, unlike {nodes}")
        out = Elements.empty((len(nodes), *rows.shape[1:]), "float64" if rows.dtype == "float64" else "float32")
        self._native.aggregate_into(name, rows._native, (nodes.start, nodes.start + len(nodes)), how, out.lend())
        return out.array

    def domain(self, key: Key) -> Domain:
        """Says what a tensor's rows stand for: `"node"`, `"edge"` or `"other"`. Loaders gather the first two kinds."""
        self[key]
        return self._domains[inward(key)]

    def insert(self, key: Key, values: Tensor | ArrayLike, domain: Domain, *, frozen: bool = True) -> Tensor:
        """Adds a tensor, or a copy of an array, under a key that is not yet taken, and returns it.

        `domain` is `"node"` or `"edge"` if it has a row for each of those, and otherwise `"other"`. To be able to push
        to the copy, pass `frozen=False`.
        """
        self._add([(inward(key), domain, as_tensors([values], frozen)[0]._native)])
        return self[key]

    def insert_all(
        self, *, node_data: Data | None = None, edge_data: Data | None = None, other_data: Data | None = None
    ) -> None:
        """Adds all of these or none. The arrays are copied into one frozen segment, which takes one descriptor."""
        domains: dict[Domain, Data | None] = {"node": node_data, "edge": edge_data, "other": other_data}
        entries = [(inward(key), of, values) for of, data in domains.items() for key, values in (data or {}).items()]
        tensors = as_tensors((values for _, _, values in entries), frozen=True)
        self._add([(key, of, tensor._native) for (key, of, _), tensor in zip(entries, tensors, strict=True)])

    def __delitem__(self, key: Key) -> None:
        """Takes a tensor out. Its memory lasts for as long as anything else in its segment is held."""
        self._native.remove(inward(key))
        del self._tensors[inward(key)], self._domains[inward(key)]
        self._changed([inward(key)])

    def original_ids(self, node_type: str | None = None) -> Names | None:
        """Returns the IDs that the nodes had in the imported files, or `None` if those numbered them from 0.

        `ids.numbers(["P1000"])` gives the nodes' numbers, and `ids[numbers]` goes back. With several node types, name
        one.
        """
        names = self._native.original_ids(node_type)
        return None if names is None else Names(names)

    def class_names(self, key: Key) -> Names | None:
        """Returns the names that a tensor's integers stand for, if it was imported from a column of text."""
        self[key]
        names = self._native.class_names(inward(key))
        return None if names is None else Names(names)

    def partition(
        self,
        parts: int,
        *,
        method: Literal["auto", "metis", "clustered", "random", "range"] = "auto",
        balance: Iterable[Key] = (),
        balance_edges: bool = False,
        random_seed: int = 0,
        threads: int | None = None,
    ) -> Partition:
        """Gives each node a part, so that the parts are of nearly equal size and few edges run between them.

        No ID changes. The owners replace any earlier ones, as int16 tensors named `"_owners"`, which `save` stores.
        `balance` names lists of nodes, or masks, that are to be spread evenly too.
        """
        keys = [inward(key) for key in several(balance)]
        options: dict[str, object] = {"parts": parts, "method": method, "balance": keys, "balance_edges": balance_edges}
        options |= {"random_seed": random_seed, "threads": threads or 0}
        native, book, used, cut, nodes, edges, tensors = self._native.partitioned(options)
        self._become(native, renew=_native.OWNERS)

        def spread(counts: list[int], imbalance: float, balanced: bool) -> Balance:
            return Balance(counts=counts, imbalance=imbalance, balanced=balanced)

        others = {outward(key): spread(*balance) for key, balance in tensors}
        return Partition(
            book=PartitionBook(book), method=used, cut=cut, nodes=spread(*nodes), edges=spread(*edges), tensors=others
        )

    def partition_book(self) -> PartitionBook | None:
        """Which part owns each node and edge, or `None` if the dataset is not partitioned."""
        book = self._native.partition_book()
        return None if book is None else PartitionBook(book)

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        nodes, edges = (self.num_nodes, self.num_edges) if self.is_homogeneous else (self.node_types, self.edge_types)
        return f"Dataset(nodes={nodes}, edges={edges}, tensors={list(self)})"

    def __copy__(self) -> Dataset:
        return adopt(self._native.copy(), self._hosted)

    def __deepcopy__(self, memo: object) -> Dataset:
        return self.__copy__()

    def _reduce(self, is_message: bool) -> Reduced:
        address, generation = self._loans.lend(lambda: self._native, is_message)
        return _unpickle, (address, generation, self._hosted, self._native.origin())


def adopt(native: _native.Dataset, hosted: Hosted | None = None) -> Dataset:
    return Dataset.__new__(Dataset)._hold(native, hosted)


def _open_shards(
    folder: str | os.PathLike[str], options: dict[str, object], names: set[str], rank: Rank, machines: Machines
) -> Dataset:
    action = f"opens a dataset with {sorted(names)} sharded"
    token = machines.meet(action)

    def load() -> tuple[_native.Dataset, list[tuple[_keys.NativeKey, int]]]:
        of_the_machine = rank.share(lambda: adopt(_native.Dataset.open(folder, options)))
        return of_the_machine._native.connected(names, machines.exchange, token)

    native, checksums = machines.agree(action, load)
    for other, theirs in enumerate(machines.all_gather(action, checksums)):
        if different := set(theirs) ^ set(checksums):
            raise ValueError(
                f"machines {machines.own} and {machines.of_ranks[other]} differ in the rows or the partition of "
                f"{outward(min(different)[0])!r}; open the same folder, or copies of it, on every machine"
            )
    return adopt(native)


def size_in_bytes(size: int | str | None) -> int | None:
    return None if size is None else _native.size_in_bytes(str(size))


def _unpickle(address: Address, generation: int, hosted: Hosted | None, origin: bytes) -> Dataset:
    client = borrow(address, hosted)
    # A dataset that has changed since it was pickled is no longer what its host served.
    is_as_served = hosted is not None and (client.id == hosted[1] or client.generation == generation)
    native = client.dataset()
    native.set_origin(origin)
    return adopt(native, hosted if is_as_served else None)


def several(keys: Iterable[T]) -> Iterable[T | str]:
    """A name is itself a sequence of strings, but is never meant as one."""
    return [keys] if isinstance(keys, str) else keys


def _ends(edges: Any) -> tuple[NDArray, NDArray]:
    rows = edges if isinstance(edges, tuple | list) else id_array(edges, "the ends of edges")
    if np.size(rows) == 0 if isinstance(rows, np.ndarray) else not rows:
        rows = [[], []]
    ends = [id_array(row, "the ends of edges") for row in rows] if np.iterable(rows) and len(rows) == 2 else []
    if not ends or any(end.ndim != 1 for end in ends):
        found = f"shape {rows.shape}" if isinstance(rows, np.ndarray) else f"a list of {len(rows)}"
        raise ValueError(
            f"edges are an array of shape [2, E], or a list of sources and one of destinations, not {found}"
        )
    return ends[0], ends[1]


def _node_counts(
    lists: Mapping[EdgeType, tuple[NDArray, NDArray]], given: int | Mapping[str, int] | None, node_data: Data
) -> dict[str, int]:
    ends = [(of[2 * end], pair[end]) for of, pair in lists.items() for end in (0, 1)]
    named = list(dict.fromkeys(node_type for node_type, _ in ends))
    if given is not None and not isinstance(given, Mapping):
        if len(named) != 1:
            raise TypeError(f"the edges have {len(named)} node types, so num_nodes must map each to its number")
        given = {named[0]: given}
    counts = {node_type: operator.index(count) for node_type, count in (given or {}).items()}
    for key, values in node_data.items():
        node_type = inward(key)[0] or (named[0] if len(named) == 1 else None)
        if node_type is not None and (shape := np.shape(values)):
            counts.setdefault(node_type, shape[0])
    uncounted = set(named) - set(counts)
    for node_type, ids in ends:
        if node_type in uncounted:
            counts[node_type] = max(counts.get(node_type, 0), int(ids.max(initial=-1)) + 1)
    for node_type, count in counts.items():
        if count < 0:
            raise ValueError(f"there cannot be {count} nodes of type {node_type!r}")
    return counts
