"""A sampled subgraph with its rows gathered."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, TypeVar, cast

from . import _native
from ._arrays import Elements, NDArray, to_torch
from ._blocks import Block, blocks_of, new_buffers
from ._keys import EdgeType, Key, NativeKey, inward, missing, outward

if TYPE_CHECKING:
    import torch

A = TypeVar("A")


@dataclass(frozen=True, eq=False, kw_only=True)
class SampledNodes(Generic[A]):
    """A batch's nodes of one type."""

    n_id: A
    """Their IDs in the graph: the seeds, and then the others as they were found."""
    batch: A | None
    """In a disjoint batch, the seed that each belongs to."""
    num_sampled_nodes: list[int]
    """The number that were seeds, and then the number that each hop added."""


@dataclass(frozen=True, eq=False, kw_only=True)
class SampledEdges(Generic[A]):
    """A batch's edges of one type."""

    edge_index: A
    """Shape `[2, E]`: their sources and destinations, as positions among the nodes of those types."""
    e_id: A
    """Their IDs in the graph. A reverse that a bidirectional subgraph added, and that the graph lacks, may have -1."""
    num_sampled_edges: list[int]
    """The number that each hop added. It is empty in a bidirectional or induced subgraph."""


class Layout:
    """What all the batches of one loader have in common: their types, and the place of each array among them."""

    def __init__(self, loader: _native.Loader, node_types: list[str], edge_types: list[EdgeType]) -> None:
        self.seed_type = node_types[loader.seed_type]
        self.follows_out_edges, self.buffers = loader.follows_out_edges, new_buffers()
        self.tensors: dict[NativeKey, int] = {}
        self.arrays: dict[NativeKey, int] = {}
        # The sampled arrays again, by their names.
        self.of_seeds: dict[str, int] = {}
        self.of_nodes: dict[str, dict[str, int]] = {of: {} for of in node_types}
        self.of_edges: dict[EdgeType, dict[str, int]] = {of: {} for of in edge_types}
        owners = {"seeds": [self.of_seeds], "nodes": [*self.of_nodes.values()], "edges": [*self.of_edges.values()]}
        for place, (key, is_gathered, kind, position) in enumerate(loader.fields):
            if is_gathered:
                self.tensors[key] = place
            else:
                self.arrays[key] = owners[kind][position][key[1]] = place


def to_numpy(array: _native.Array) -> NDArray:
    return Elements.of(array).numpy()


class Batch(Generic[A]):
    """One mini-batch, laid out as PyG's loaders lay it out. Its arrays are NumPy's, and those of `torch()` are torch's.

    No array is a copy, and each may be written in place. The batch's memory is reused only once the batch and all of
    its arrays are gone. After a fork each process has its own. A pickle of it has the values.
    """

    def __init__(self, parts: _native.BatchArrays, layout: Layout, convert: Callable[[_native.Array], A]) -> None:
        """Batches come from loaders."""
        self._parts, self._layout, self._convert = parts, layout, convert
        self.step, self._arrays = parts

    step: int
    """Its number within its epoch, from 0."""

    def torch(self) -> Batch[torch.Tensor]:
        """Returns this batch with torch tensors in place of NumPy arrays. Nothing is copied."""
        return Batch(self._parts, self._layout, to_torch)

    def numpy(self) -> Batch[NDArray]:
        """Returns this batch with NumPy arrays in place of torch tensors. Nothing is copied."""
        return Batch(self._parts, self._layout, to_numpy)

    def __reduce__(self) -> tuple[object, ...]:
        return Batch, (self._parts, self._layout, self._convert)

    def _native(self, place: int) -> _native.Array:
        array = self._arrays[place]
        assert array is not None
        return array

    def _array(self, place: int) -> A:
        return self._convert(self._native(place))

    def _optional(self, place: int | None) -> A | None:
        return None if place is None or self._arrays[place] is None else self._array(place)

    def _counts(self, place: int) -> list[int]:
        counts: list[int] = to_numpy(self._native(place)).tolist()
        return counts

    @cached_property
    def nodes(self) -> dict[str, SampledNodes[A]]:
        """Maps every node type to the batch's nodes of that type, even if there are none."""
        return {
            node_type: SampledNodes(
                n_id=self._array(places["n_id"]),
                batch=self._optional(places.get("batch")),
                num_sampled_nodes=self._counts(places["num_sampled_nodes"]),
            )
            for node_type, places in self._layout.of_nodes.items()
        }

    @cached_property
    def edges(self) -> dict[EdgeType, SampledEdges[A]]:
        """Maps every edge type to the batch's edges of that type, even if there are none."""
        return {
            edge_type: SampledEdges(
                edge_index=self._array(places["edge_index"]),
                e_id=self._array(places["e_id"]),
                num_sampled_edges=self._counts(places["num_sampled_edges"]),
            )
            for edge_type, places in self._layout.of_edges.items()
        }

    @cached_property
    def arrays(self) -> dict[Key, A]:
        """Every array that sampling has made. With several types, the keys are like `("paper", "n_id")`."""
        places = self._layout.arrays.items()
        return {outward(key): self._array(place) for key, place in places if self._arrays[place] is not None}

    @cached_property
    def blocks(self) -> list[Any]:
        """A `Block` for each layer of a model, from the first on. With several edge types, each is a dictionary.

        There is one for each hop, and the last gives the seeds' outputs. A bidirectional or induced batch has none.
        """
        by_type: dict[EdgeType, list[Block[A]]] = {}
        for edge_type, places in self._layout.of_edges.items():
            far, near = (1, 0) if self._layout.follows_out_edges else (0, 1)
            ends, node_types = self._native(places["edge_index"]), (edge_type[2 * far], edge_type[2 * near])
            expanded, neighbors = to_numpy(ends)[near], cast(Any, self._convert(ends))[far]
            nodes = [self._counts(self._layout.of_nodes[of]["num_sampled_nodes"]) for of in node_types]
            counts = [self._counts(places["num_sampled_edges"]), *nodes]
            by_type[edge_type] = blocks_of(expanded, neighbors, counts, self._convert, self._layout.buffers)
        if len(by_type) == 1:
            return next(iter(by_type.values()))
        return [dict(zip(by_type, layer, strict=True)) for layer in zip(*by_type.values(), strict=True)]

    @cached_property
    def tensors(self) -> dict[Key, A]:
        """Every gathered tensor, with a row for each node or edge of its type in the batch."""
        return {outward(key): self._array(place) for key, place in self._layout.tensors.items()}

    def __getitem__(self, key: Key) -> A:
        """One gathered tensor."""
        if key not in self:
            raise missing(f"tensor {key!r} in the batch", [*map(outward, self._layout.tensors)])
        return self._array(self._layout.tensors[inward(key)])

    def __contains__(self, key: Key) -> bool:
        return inward(key) in self._layout.tensors

    __iter__ = None

    @property
    def batch_size(self) -> int:
        """The number of seeds. In neighbour sampling, seed nodes are the first of their type."""
        return self._native(self._layout.of_seeds["input_id"]).shape[0]

    @property
    def input_id(self) -> A:
        """Each seed's position among the loader's seeds or, where those are a mask, its ID."""
        return self._array(self._layout.of_seeds["input_id"])

    @property
    def seed_time(self) -> A | None:
        """In temporal sampling, the time of each seed, and then of each binary negative."""
        return self._optional(self._layout.of_seeds.get("seed_time"))

    @property
    def edge_label_index(self) -> A | None:
        """The positions in `n_id` of the ends of the seed links and the binary negatives, in the shape `[2, N]`."""
        return self._optional(self._layout.of_seeds.get("edge_label_index"))

    @property
    def edge_label(self) -> A | None:
        """A row for each link of `edge_label_index`, where there are labels or binary negatives."""
        return self._optional(self._layout.of_seeds.get("edge_label"))

    @property
    def src_index(self) -> A | None:
        """With triplet negatives, the position in `n_id` of each seed's source."""
        return self._optional(self._layout.of_seeds.get("src_index"))

    @property
    def dst_pos_index(self) -> A | None:
        """With triplet negatives, the position in `n_id` of each seed's destination."""
        return self._optional(self._layout.of_seeds.get("dst_pos_index"))

    @property
    def dst_neg_index(self) -> A | None:
        """With triplet negatives, the positions of each seed's negative destinations, in the shape `[seeds, count]`."""
        return self._optional(self._layout.of_seeds.get("dst_neg_index"))

    @property
    def n_id(self) -> A:
        """The nodes' IDs in the graph, with the seeds first.

        With several node types, these are of the seeds' type, or of the seed links' sources. `nodes` has the others.
        """
        return self.nodes[self._layout.seed_type].n_id

    @property
    def batch(self) -> A | None:
        """In a disjoint batch, the number of the seed that each node of `n_id` belongs to."""
        return self.nodes[self._layout.seed_type].batch

    @property
    def num_sampled_nodes(self) -> list[int]:
        """The number of seeds, and then how many nodes of `n_id` each hop added."""
        return self.nodes[self._layout.seed_type].num_sampled_nodes

    def _only_edges(self) -> SampledEdges[A]:
        if (types := len(self._layout.of_edges)) != 1:
            raise AttributeError(f"the graph has {types} edge types, so one must be named to batch.edges")
        return next(iter(self.edges.values()))

    @property
    def edge_index(self) -> A:
        """The edges' sources and destinations as positions in `n_id`, in the shape `[2, E]`.

        This is for a graph with one edge type. With several, use `edges`.
        """
        return self._only_edges().edge_index

    @property
    def e_id(self) -> A:
        """Each edge's ID in the graph, for a graph with one edge type."""
        return self._only_edges().e_id

    @property
    def num_sampled_edges(self) -> list[int]:
        """How many edges each hop added, for a graph with one edge type."""
        return self._only_edges().num_sampled_edges

    def __repr__(self) -> str:
        nodes = sum(self._native(places["n_id"]).shape[0] for places in self._layout.of_nodes.values())
        edges = sum(self._native(places["edge_index"]).shape[1] for places in self._layout.of_edges.values())
        keys = [*map(outward, self._layout.tensors)]
        return f"Batch(step={self.step}, seeds={self.batch_size}, nodes={nodes}, edges={edges}, tensors={keys})"
