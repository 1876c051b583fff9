"""A batch's edges of one type, and the ways in which layers sum over them."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import torch

from ...torch._adjacency import Adjacency
from ...torch._aggregate import Aggregation, Reduce
from .._groups import Group


class NeedsLastHopError(RuntimeError):
    """A model asks for more of a batch than the loader has kept of its last hop."""

    def __init__(self, what: str) -> None:
        super().__init__(
            f"{what}, but this batch has only the sums over its last hop that its loader's model needed when that "
            "loader was made; make the loader without model=, or with the model that reads its batches"
        )


class Normalization(NamedTuple):
    """`GCNConv`'s options."""

    adds_loops: bool
    is_improved: bool


class SumKind(NamedTuple):
    """One way to combine each node's neighbours."""

    reduce: Reduce
    is_weighted: bool = False
    normalization: Normalization | None = None

    @property
    def is_plain(self) -> bool:
        return not self.is_weighted and self.normalization is None


class Edges:
    """They are grouped by destination when that is first needed.

    Where a loader has summed a batch's last hop, they are *partial*: one more source, after all the batch's nodes,
    stands for every neighbour that is no node of the batch.
    """

    def __init__(
        self,
        group: Group,
        sizes: tuple[int, int],
        adjacency: Callable[[], Adjacency],
        edge_index: Callable[[], torch.Tensor] | None,
        weights: torch.Tensor | None = None,
    ) -> None:
        """Partial ones have no `edge_index`, and may have the `weights` of all their edges."""
        self.group, self.sizes, self.weights, self.is_partial = group, sizes, weights, edge_index is None
        self._adjacency, self._edge_index = adjacency, edge_index
        self._aggregations: dict[tuple[SumKind, int], tuple[Aggregation, torch.Tensor | None]] = {}

    @classmethod
    def of(cls, group: Group, edge_index: torch.Tensor, sizes: tuple[int, int], device: torch.device) -> Edges:
        """`sizes` are the numbers of sources and of destinations."""
        ends = edge_index.as_subclass(torch.Tensor) if type(edge_index) is not torch.Tensor else edge_index
        return cls(group, sizes, lambda: Adjacency.of_ends(ends[0], ends[1], *sizes), lambda: edge_index.to(device))

    @cached_property
    def adjacency(self) -> Adjacency:
        return self._adjacency()

    @cached_property
    def edge_index(self) -> torch.Tensor:
        if self._edge_index is None:
            raise NeedsLastHopError("the model reads the edges themselves")
        return self._edge_index()

    def may_have_changed(self) -> bool:
        """Whether the model has had the list itself, which it may have written."""
        return "edge_index" in vars(self)

    def aggregation(self, kind: SumKind, weights: torch.Tensor | None) -> Aggregation:
        """For all destinations. `weights` has one for each edge of `edge_index`."""
        if (kind, id(weights)) not in self._aggregations:
            ordered = None if weights is None else self.adjacency.in_order(weights.view(-1))
            if kind.normalization is None:
                aggregation = Aggregation(self.adjacency, kind.reduce, ordered)
            else:
                aggregation = _normalized(self.adjacency, ordered, kind.normalization)
            # The weights are kept, so that no other tensor comes to have their identity.
            self._aggregations[kind, id(weights)] = aggregation, weights
        return self._aggregations[kind, id(weights)][0]


def _normalized(adjacency: Adjacency, weights: torch.Tensor | None, options: Normalization) -> Aggregation:
    """What PyG's `gcn_norm` makes of the edges. A node's own loops give way to one that follows its other edges."""
    device = torch.device("cpu") if weights is None else weights.device
    sources, destinations = adjacency.indices.to(device), adjacency.destinations.to(device)
    # Only edges that have weights get the heavier loop, as in PyG.
    loop_weight = 2.0 if options.is_improved and weights is not None else 1.0
    weights = torch.ones(len(sources), device=device) if weights is None else weights
    of_loops = weights.new_full((adjacency.num_sources,), loop_weight if options.adds_loops else 0.0)
    if options.adds_loops:
        (loops,) = (sources == destinations).nonzero(as_tuple=True)
        of_loops[destinations[loops]] = weights[loops]
        weights = weights.index_fill(0, loops, 0)
    scales = of_loops.index_add(0, destinations, weights).pow(-0.5)
    scales = scales.masked_fill(scales == torch.inf, 0)
    weights = scales[sources] * weights * scales[destinations]
    if not options.adds_loops:
        return Aggregation(adjacency, "sum", weights)
    nodes = torch.arange(adjacency.num_destinations, device="cpu")
    indptr = adjacency.indptr + torch.arange(len(adjacency.indptr), device="cpu")
    with_loops = Adjacency(indptr, after_each_node(adjacency, adjacency.indices, nodes), adjacency.num_sources)
    return Aggregation(with_loops, "sum", after_each_node(adjacency, weights, (of_loops * scales**2)[: len(nodes)]))


def after_each_node(adjacency: Adjacency, of_edges: torch.Tensor, of_nodes: torch.Tensor) -> torch.Tensor:
    """The values of each destination's edges, and then its own."""
    is_node = torch.zeros(len(of_edges) + len(of_nodes), dtype=torch.bool, device="cpu")
    is_node[adjacency.indptr[1:] + torch.arange(len(of_nodes), device="cpu")] = True
    is_node = is_node.to(of_edges.device)
    merged = of_edges.new_empty(len(is_node)).masked_scatter(~is_node, of_edges)
    return merged.masked_scatter(is_node, of_nodes.to(of_edges.dtype))
