"""The steps of a model's forward pass. Each gives a tensor that has a row for each node of one type."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

from ...torch._adjacency import Adjacency
from ...torch._aggregate import Aggregation
from .._groups import Group
from ._edges import Edges, NeedsLastHopError, SumKind

# On a whole graph, a layer of PyG's own is given about so many edges at a time.
_EDGES_AT_ONCE = 1 << 18


class Step:
    """A step that has a `value` is done. Any other can compute its first so many rows."""

    def __init__(self, count: int, example: torch.Tensor, inputs: Sequence[Step] = (), axis: int = 0) -> None:
        """It has `count` rows, along `axis`. The `example` has its dtype, device and shape, but no rows."""
        self.count, self.example, self.inputs, self.axis = count, example, list(inputs), axis
        self.value: torch.Tensor | None = None
        # Whether another tensor may share its memory, and so would see it being written in place.
        self.has_views = False

    def needs(self, rows: int) -> list[int]:
        """The rows of each input that its first so many rows depend on."""
        return [rows] * len(self.inputs)

    def compute(self, rows: int, inputs: Sequence[torch.Tensor]) -> torch.Tensor:
        """The `inputs` have just the rows that it needs."""
        raise NotImplementedError

    def shape(self) -> torch.Size:
        return torch.Size(self.count if at == self.axis else size for at, size in enumerate(self.example.shape))


class Given(Step):
    def __init__(self, value: torch.Tensor, features_of: tuple[Group] | None = None) -> None:
        """`features_of` has the node type, if these are a batch's own `x`."""
        super().__init__(len(value), value.detach()[:0])
        self.value, self.features_of = value, features_of


class RowWise(Step):
    """One of torch's functions, each of whose rows depends on just that row of its inputs."""

    def __init__(
        self,
        function: Callable[..., Any],
        arguments: tuple[Sequence[Any], Mapping[str, Any]],
        inputs: Sequence[Step],
        example: torch.Tensor,
        axis: int,
        output: int | None,
    ) -> None:
        """The `inputs` stand among the `arguments`. If the function gives several tensors, this is number `output`."""
        super().__init__(inputs[0].count, example, inputs, axis)
        self.function, (self.args, self.kwargs), self.output = function, arguments, output

    def compute(self, rows: int, inputs: Sequence[torch.Tensor]) -> torch.Tensor:
        values = dict(zip(self.inputs, inputs, strict=True))
        args, kwargs = tree_map_only(Step, values.__getitem__, (self.args, self.kwargs))
        result = self.function(*args, **kwargs)
        chosen: torch.Tensor = result if self.output is None else result[self.output]
        return chosen


class Sum(Step):
    """Combines the rows of each node's neighbours. All the sums of one input are computed together."""

    def __init__(
        self, source: Step, edges: Edges, kind: SumKind, weights: torch.Tensor | None, layer: Callable[[], str]
    ) -> None:
        """`layer` gives the name of the layer that takes it."""
        example = source.example if weights is None else source.example * weights.detach().view(-1)[:0, None]
        super().__init__(edges.sizes[1], example, [source])
        self.edges, self.kind, self.weights, self.layer = edges, kind, weights, layer

    def aggregation(self, rows: int) -> Aggregation:
        whole = self.edges.aggregation(self.kind, self.weights)
        adjacency = whole.adjacency.first(rows)
        weights = None if whole.weights is None else whole.weights[: len(adjacency.indices)]
        return Aggregation(adjacency, whole.reduce, weights)

    def needs(self, rows: int) -> list[int]:
        return [_sources(self.aggregation(rows).adjacency, self.edges, self.layer)]


def _sources(adjacency: Adjacency, edges: Edges, layer: Callable[[], str]) -> int:
    if edges.is_partial and adjacency.num_sources > edges.sizes[0]:
        raise NeedsLastHopError(f"{layer()} reads the last hop's rows")
    return adjacency.num_sources


class Layer(Step):
    """A layer of PyG's that looks one hop far, called on a bipartite part of the edges."""

    def __init__(
        self,
        call: Callable[[tuple[torch.Tensor, torch.Tensor], torch.Tensor, torch.Tensor | None], torch.Tensor],
        ends: tuple[Step, Step],
        edges: Edges,
        of_edges: torch.Tensor | None,
        adds_loops: bool,
        layer: Callable[[], str],
    ) -> None:
        """`call` takes the sources' and destinations' rows, an `edge_index`, and the rows of `of_edges` for that."""
        self._call, self._of_edges, self._adds_loops = call, of_edges, adds_loops
        self.edges, self.layer, self.has_edge_rows = edges, layer, of_edges is not None
        none = torch.empty(2, 0, dtype=torch.long, device=ends[0].example.device)
        with torch.no_grad():
            example = call((ends[0].example, ends[1].example), none, None if of_edges is None else of_edges[:0])
        super().__init__(edges.sizes[1], example, ends)

    def needs(self, rows: int) -> list[int]:
        sources = _sources(self.edges.adjacency.first(rows), self.edges, self.layer)
        return [max(sources, min(rows, self.edges.sizes[0])) if self._adds_loops else sources, rows]

    def compute(self, rows: int, inputs: Sequence[torch.Tensor]) -> torch.Tensor:
        adjacency = self.edges.adjacency.first(rows)
        return self._on(inputs[0], inputs[1], adjacency, slice(0, len(adjacency.indices)))

    def compute_in_pieces(self, inputs: Sequence[torch.Tensor], advance: Callable[[float], object]) -> torch.Tensor:
        """All rows, with memory for the messages of one piece. It tells `advance` of the share that each piece was."""
        (sources, destinations), whole = inputs, self.edges.adjacency
        if self._adds_loops and self.edges.sizes[0] < self.count:
            return self.compute(self.count, inputs)
        out = self.example.new_empty(self.shape())
        for first, last in whole.pieces(_EDGES_AT_ONCE):
            part, edges = whole.between(first, last)
            # Sources with the numbers of the piece's destinations come first, so that a loop stays a loop.
            own = torch.arange(first, last if self._adds_loops else first, device="cpu")
            is_own = (part.indices >= first) & (part.indices < first + len(own))
            others, places = part.indices[~is_own].unique(return_inverse=True)
            indices = (part.indices.long() - first).masked_scatter(~is_own, places + len(own))
            rows = sources[torch.cat([own, others]).to(sources.device)]
            out[first:last] = self._on(
                rows, destinations[first:last], Adjacency(part.indptr, indices, len(rows)), edges
            )
            advance((last - first) / max(self.count, 1))
        return out

    def _on(self, sources: torch.Tensor, destinations: torch.Tensor, part: Adjacency, edges: slice) -> torch.Tensor:
        edge_index = torch.stack([part.indices.long(), part.destinations]).to(sources.device)
        of_edges = None if self._of_edges is None else self.edges.adjacency.in_order(self._of_edges, edges)
        return self._call((sources, destinations), edge_index, of_edges)
