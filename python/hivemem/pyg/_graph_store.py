"""PyG's graph store, in shared memory."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

import torch
import torch_geometric.data as pyg

from .. import _native
from .._arrays import id_array
from .._dataset import Dataset, adopt
from .._group import Rank
from .._keys import EdgeType
from .._tensor import Tensor
from ._graphs import Edges, bare
from ._groups import edge_group, edge_type_of, is_hetero
from ._together import assemble, find_rank, gathered, shared


class GraphStore(pyg.GraphStore):
    """Edges, once in shared memory for all ranks, in the form that the loaders sample.

    `put_edge_index` is a collective, like `FeatureStore.put_tensor`: each rank gives a slice of the edges as COO, and
    an edge's ID is its position in the slices end to end. The type of a homogeneous graph's edges is `None`.
    """

    def __init__(self, data: Dataset | None = None, *, rank: Rank | None = None) -> None:
        """A store of a dataset's graph, or an empty one. `rank` is as for `FeatureStore`."""
        super().__init__()
        self._rank = rank
        self._hold(Dataset({}, {}) if data is None else bare(data))
        # The graph holds the first layout that was put of each type. Any further ones are kept as they came.
        self._attrs: dict[EdgeType, pyg.EdgeAttr] = {}
        self._further: dict[tuple[EdgeType, str], tuple[pyg.EdgeAttr, Tensor, Tensor]] = {}
        nodes, hetero = self._graph.node_types, is_hetero(self._graph)
        for of in self._graph.edge_types:
            group = edge_group(of, hetero) if hetero else None
            self._attrs[of] = pyg.EdgeAttr(group, "coo", size=(nodes[of[0]], nodes[of[2]]))

    def _hold(self, graph: Dataset) -> None:
        self._whole: Dataset | None = graph
        # Graphs that have the edge types between them. Each has more than twice as many as the next.
        self._parts, counts = [graph], graph.node_types
        self._nodes = {end: counts[end] for of in graph.edge_types for end in of[::2]}

    @property
    def _graph(self) -> Dataset:
        if self._whole is None:
            parts = [part._native for part in self._parts]
            self._whole = adopt(_native.Dataset.union(list(self._nodes.items()), parts))
        return self._whole

    def put_whole_edge_index(self, edge_index: Any, *args: Any, root: int = 0, **kwargs: Any) -> None:
        """Puts the edges that rank `root` of each machine gives. Every rank calls it, and the others may give `None`."""
        attr = self._edge_attr_cls.cast(*args, **kwargs)
        self._put(attr, lambda: Edges.of(edge_index, attr.layout.value), find_rank(self._rank), root)

    def _put_edge_index(self, edge_index: Any, edge_attr: pyg.EdgeAttr) -> bool:
        rank, layout = find_rank(self._rank), edge_attr.layout.value
        if rank is None:
            self._put(edge_attr, lambda: Edges.of(edge_index, layout), None)
            return True

        def check() -> None:
            row, col, _ = Edges.of(edge_index)
            if layout != "coo":
                raise ValueError(f"slices of edges are COO; put_whole_edge_index takes {layout.upper()}")
            if id_array(row, "sources").shape != id_array(col, "destinations").shape:
                raise ValueError(f"{len(row)} sources need as many destinations, not {len(col)}")

        gathered(rank, check)
        row, col = (assemble(rank, end.long(), frozen=False) for end in Edges.of(edge_index)[:2])
        attr = copy.copy(edge_attr)
        # Each slice may be sorted, and the whole not.
        attr.is_sorted = False
        self._put(attr, lambda: Edges(row.torch(), col.torch()), rank)
        return True

    def _put(self, attr: pyg.EdgeAttr, given: Callable[[], Edges], rank: Rank | None, root: int = 0) -> None:
        of, attr = edge_type_of(attr.edge_type), copy.copy(attr)
        if (next(iter(self._attrs.values()), attr).edge_type is None) != (attr.edge_type is None):
            raise ValueError("either all of a graph's edges have a type, or none has")
        if of in self._attrs and self._attrs[of].layout != attr.layout:
            row, col = shared(rank, lambda: [Tensor(end, frozen=True) for end in given()[:2]], root)
            self._further[of, attr.layout.value] = attr, row, col
            return
        if of in self._attrs:
            self._hold(shared(rank, lambda: self._rebuilt(of, given(), attr.size), root))
        else:
            self._add_type(of, given, attr.size, rank, root)
        self._attrs[of] = attr

    def _add_type(
        self, of: EdgeType, given: Callable[[], Edges], size: tuple[int, int] | None, rank: Rank | None, root: int
    ) -> None:
        """Builds the new edges together with the smallest parts, so that of n types each is copied log n times."""
        kept, merged = self._parts.copy(), list[tuple[EdgeType, Dataset]]()
        while kept and len(kept[-1].edge_types) <= 2 * (len(merged) + 1):
            part = kept.pop()
            merged[:0] = [(other, part) for other in part.edge_types]

        def build() -> Dataset:
            lists = {other: part.edge_index(other) for other, part in merged}
            return _with_type(lists, self._nodes, of, given(), size)

        part = shared(rank, build, root)
        self._parts, self._whole = [*kept, part], None if kept else part
        self._nodes |= part.node_types

    def _rebuilt(self, of: EdgeType, edges: Edges | None, size: tuple[int, int] | None) -> Dataset:
        """The graph with other edges of one type, or without the type."""
        lists = {kept: self._graph.edge_index(kept) for kept in self._attrs if kept != of}
        return _with_type(lists, {end: self._nodes[end] for kept in lists for end in kept[::2]}, of, edges, size)

    def _get_edge_index(self, edge_attr: pyg.EdgeAttr) -> tuple[torch.Tensor, torch.Tensor] | None:
        of, layout = edge_type_of(edge_attr.edge_type), edge_attr.layout.value
        if further := self._further.get((of, layout)):
            return further[1].torch(), further[2].torch()
        if of not in self._attrs or self._attrs[of].layout != edge_attr.layout:
            return None
        ends = list(torch.from_numpy(self._graph.edge_index(of)))
        if layout != "coo":
            end, size = int(layout == "csc"), self._attrs[of].size
            count = size[end] if size else self._graph.node_types[of[2 * end]]
            ends[end] = torch.searchsorted(ends[end], torch.arange(count + 1))
        return ends[0], ends[1]

    def _remove_edge_index(self, edge_attr: pyg.EdgeAttr) -> bool:
        """It is no collective, so the graph that remains is this process's own."""
        of = edge_type_of(edge_attr.edge_type)
        if of not in self._attrs or self._attrs[of].layout != edge_attr.layout:
            return self._further.pop((of, edge_attr.layout.value), None) is not None
        self._hold(self._rebuilt(of, None, None))
        del self._attrs[of]
        if heir := next((key for key in self._further if key[0] == of), None):
            attr, row, col = self._further.pop(heir)
            self._put(attr, lambda: Edges(row.torch(), col.torch(), attr.layout.value), None)
        return True

    def get_all_edge_attrs(self) -> list[pyg.EdgeAttr]:
        """Lists the edge types that the store holds, each as an instance of PyG's `EdgeAttr`."""
        return [copy.copy(attr) for attr in [*self._attrs.values(), *(attr for attr, _, _ in self._further.values())]]

    def _stated_nodes(self) -> set[str]:
        """The node types whose number was given, and not inferred from the edges."""
        return {end for of, attr in self._attrs.items() if attr.size for end in of[::2]}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_rank": None}


def _with_type(
    lists: dict[EdgeType, Any], counts: dict[str, int], of: EdgeType, edges: Edges | None, size: tuple[int, int] | None
) -> Dataset:
    """A graph of these lists and of any `edges`, with at least these `counts` of nodes."""
    nodes = {end: counts[end] for other in lists for end in other[::2]}
    if edges is not None:
        lists = lists | {of: edges.ends()}
        for end, count in zip(of[::2], size or edges.least_sizes(), strict=True):
            nodes[end] = max(nodes.get(end, 0), counts.get(end, 0), int(count))
    return Dataset(lists, nodes)
