"""Where a graph's attributes lie, and how a batch comes to carry them."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any

import torch
import torch_geometric.data as pyg

from .. import _native
from .._dataset import Dataset
from .._tensor import Tensor
from . import _frames, _graphs
from ._copies import Copy
from ._feature_store import FeatureStore
from ._graph_store import GraphStore
from ._groups import EDGES, NODES, Field, Group, domain_of, fields, is_hetero, key_of, sizes
from ._rows import Rows


@dataclass
class Subgraph:
    """One batch's members by their groups, and whatever rows the engine has gathered for them, and from what."""

    ids: dict[Group, torch.Tensor | None]
    edge_index: dict[Group, torch.Tensor]
    rows: dict[Field, torch.Tensor] = field(default_factory=dict)
    sources: Mapping[Field, Tensor] = field(default_factory=dict)


class Attributes(ABC):
    may_have_both_times = False
    """Whether sampling can obey the times of nodes and of edges at once. PyG's cannot."""
    ragged: Mapping[Field, Field] = MappingProxyType({})
    """Of the tensors that `begin_epoch` has given, the bounds of each one in which a node has a run of rows."""

    @abstractmethod
    def graph(self) -> Copy[Dataset]:
        """The edges as they are now, in shared memory."""

    @abstractmethod
    def times(self, name: str, graph: Dataset) -> dict[Group, Any]:
        """The whole attribute of this name, in each group that has one."""

    @abstractmethod
    def weights(self, name: str, graph: Dataset) -> dict[Group, Any]:
        """Like `times`, but it is the edges' even where there are as many nodes."""

    @abstractmethod
    def whole(self, field: Field) -> Any:
        """An attribute of nodes or edges as it is now, or a store's name for it, or `None`."""

    def sharded(self, group: Group) -> Tensor | None:
        """An attribute of this group that is spread over machines, if there is one."""
        return None

    @abstractmethod
    def begin_epoch(self, graph: Dataset, threads: int, buffers: _native.Buffers | None = None) -> dict[Field, Tensor]:
        """The attributes that the engine's loader can gather, since they are hivemem's tensors.

        The others are gathered by so many `threads`, into the `buffers` if there are any.
        """

    @abstractmethod
    def batch(self, subgraph: Subgraph, custom_cls: Callable[[], Any] | None) -> Any:
        """The subgraph's edges and attributes. Rows that the engine did not gather are read now."""


def attributes_of(data: _graphs.Input) -> Attributes:
    if isinstance(data, Dataset):
        return _InDataset(data)
    if not isinstance(data, tuple):
        return _InData(data)
    features, graph = data
    if hasattr(features, "_whole_tensors"):
        return _InStores(features._whole_tensors(graph._whole_graph()), None, graph._whole_graph())
    is_ours = isinstance(features, FeatureStore) and type(features)._get_tensor is FeatureStore._get_tensor
    return _InStores(features._tensors if is_ours else None, features, graph)


class _InData(Attributes):
    def __init__(self, data: pyg.Data | pyg.HeteroData) -> None:
        self._data, self._rows = data, Rows()

    def graph(self) -> Copy[Dataset]:
        return _graphs.of_data(self._data)

    def _stores(self) -> list[Any]:
        data = self._data
        return [data._store] if isinstance(data, pyg.Data) else [*data.node_stores, *data.edge_stores]

    def _members(self, store: Any) -> Iterator[tuple[Group, str, Any]]:
        """A store's node and edge attributes, which PyG tells by their sizes."""
        for name, values in store.items():
            if name not in ("edge_index", "adj_t", "num_nodes"):
                if store.is_node_attr(name):
                    yield store._key, name, values
                elif store.is_edge_attr(name):
                    yield store._key or EDGES, name, values

    def times(self, name: str, graph: Dataset) -> dict[Group, Any]:
        if isinstance(self._data, pyg.HeteroData):
            return {store._key: store[name] for store in self._stores() if name in store}
        return {group: values for group, other, values in self._members(self._data._store) if other == name}

    def weights(self, name: str, graph: Dataset) -> dict[Group, Any]:
        return {store._key or EDGES: store[name] for store in self._data.edge_stores if name in store}

    def whole(self, field: Field) -> Any:
        key = None if field[0] == EDGES else field[0]
        stores = (store for store in self._stores() if store._key == key)
        return next((values for store in stores for *other, values in self._members(store) if (*other,) == field), None)

    def begin_epoch(self, graph: Dataset, threads: int, buffers: _native.Buffers | None = None) -> dict[Field, Tensor]:
        members = (values for store in self._stores() for *_, values in self._members(store))
        self._rows.begin_epoch((array for values in members for array in _frames.arrays_in(values)), threads, buffers)
        return {}

    def batch(self, subgraph: Subgraph, custom_cls: Callable[[], Any] | None) -> Any:
        batch = copy.copy(self._data)
        nothing = torch.empty(0, dtype=torch.long)
        for store in self._stores():
            out = store_of(batch, store._key)
            for group, name, values in self._members(store):
                ids = subgraph.ids.get(group, nothing)
                if ids is None:
                    del out[name]
                elif _frames.is_frame(values):
                    out[name] = _frames.select((group, name), values, ids, self._rows)
                else:
                    out[name] = self._rows.select(
                        (group, name), values, ids, self._data.__cat_dim__(name, values, store)
                    )
            if "num_nodes" in store and (nodes := subgraph.ids.get(store._key, nothing)) is not None:
                out["num_nodes"] = len(nodes)
            edges = store._key or EDGES
            if "edge_index" in store:
                edge_index = subgraph.edge_index[edges] if edges in subgraph.edge_index else nothing.view(2, 0)
                out["edge_index"] = edge_index.to(getattr(store["edge_index"], "device", "cpu"))
            if "adj_t" in store:
                out["adj_t"] = _adjacency(store, subgraph)
        return batch


def _adjacency(store: Any, subgraph: Subgraph) -> Any:
    """A batch's `adj_t`, of the kind that the graph has."""
    adj_t, edges = store["adj_t"], store._key or EDGES
    (sources, destinations), e_id = subgraph.edge_index[edges], subgraph.ids[edges]
    ends = [subgraph.ids[end] for end in (edges[-1], edges[0])]
    size = tuple(0 if ids is None else len(ids) for ids in ends)
    if not isinstance(adj_t, torch.Tensor):
        values = adj_t.storage.value()
        values = None if values is None or e_id is None else values[e_id]
        return type(adj_t)(row=destinations, col=sources, value=values, sparse_sizes=size).to(adj_t.device())
    values = adj_t.values() if adj_t.layout == torch.sparse_csr else _graphs.adjacency(adj_t)[2]
    values = values.new_ones(len(sources), *values.shape[1:]) if e_id is None else values[e_id]
    ids = torch.stack([destinations, sources]).to(adj_t.device)
    listed = torch.sparse_coo_tensor(ids, values, (*size, *values.shape[1:]), check_invariants=False)
    return listed.coalesce().to_sparse(layout=adj_t.layout)


class _InStores(Attributes):
    """Tensors in shared memory are gathered by the engine. Those of any other store are asked for, batch by batch."""

    def __init__(
        self, tensors: Mapping[Field, Any] | None, features: pyg.FeatureStore | None, graph: pyg.GraphStore | Dataset
    ) -> None:
        self._tensors, self._features, self._graph = tensors, features, graph
        self._sizes: dict[Group, int] | None = None
        self._plain_groups: dict[Field, Group] = {}

    def graph(self) -> Copy[Dataset]:
        if isinstance(self._graph, Dataset):
            return Copy(_graphs.bare(self._graph))
        if not isinstance(self._graph, GraphStore) or not self._graph._attrs:
            return _graphs.of_stores(self._features, self._graph)
        graph, stated = self._graph._graph, self._graph._stated_nodes()
        nodes = graph.node_types
        for of, rows in _graphs.feature_rows(self._features, is_hetero(graph)).items():
            nodes[of] = nodes[of] if of in stated else max(rows, nodes.get(of, 0))
        return _graphs.widened(graph, nodes)

    def _listed(self) -> dict[Field, Any]:
        """Each attribute of a node or edge type, as a tensor or as the store's name for it."""
        if self._sizes is None:
            self._sizes = sizes(self.graph().value)
        listed = self._tensors
        if listed is None:
            assert self._features is not None
            attrs = self._features.get_all_tensor_attrs()
            listed = {(attr.group_name if attr.is_set("group_name") else None, attr.attr_name): attr for attr in attrs}
        if NODES not in self._sizes:
            return {field: entry for field, entry in listed.items() if field[0] in self._sizes}
        return {(self._plain_group(field, entry), field[1]): entry for field, entry in listed.items()}

    def _plain_group(self, field: Field, entry: Any) -> Group:
        """In a homogeneous graph, a tensor with no edge group is told by its size, as an attribute of `Data` is."""
        if isinstance(field[0], tuple):
            return EDGES
        if field not in self._plain_groups:
            assert self._sizes is not None
            is_attr = isinstance(entry, pyg.TensorAttr) and self._features is not None
            shape = self._features.get_tensor_size(copy.copy(entry)) if is_attr else entry.shape  # type: ignore[union-attr]
            fits = [shape is not None and shape[0] == self._sizes[group] for group in (NODES, EDGES)]
            self._plain_groups[field] = EDGES if fits[1] and (not fits[0] or "edge" in field[1]) else NODES
        return self._plain_groups[field]

    def _ask(self, wanted: Mapping[Field, tuple[Any, torch.Tensor | None]]) -> dict[Field, Any]:
        attrs = [copy.copy(attr) for attr, _ in wanted.values()]
        for attr, (_, ids) in zip(attrs, wanted.values(), strict=True):
            attr.index = ids
        assert self._features is not None
        return dict(zip(wanted, self._features.multi_get_tensor(attrs), strict=True))

    def _named(self, name: str, graph: Dataset) -> dict[Group, Any]:
        self._sizes = sizes(graph)
        found = {field: entry for field, entry in self._listed().items() if field[1] == name}
        if self._tensors is None:
            found = self._ask({field: (attr, None) for field, attr in found.items()})
        return {group: values for (group, _), values in found.items()}

    def times(self, name: str, graph: Dataset) -> dict[Group, Any]:
        found = self._named(name, graph)
        # Where the size does not tell, PyG goes by the name.
        is_of_edges = self._features is not None and name != "time" and graph.num_nodes == graph.num_edges
        return {EDGES: found[NODES]} if is_of_edges and list(found) == [NODES] else found

    def weights(self, name: str, graph: Dataset) -> dict[Group, Any]:
        found = self._named(name, graph)
        if list(found) == [NODES] and graph.num_nodes == graph.num_edges:
            return {EDGES: found[NODES]}
        return {group: values for group, values in found.items() if isinstance(group, tuple)}

    def whole(self, field: Field) -> Any:
        return self._listed().get(field)

    def sharded(self, group: Group) -> Tensor | None:
        listed = {} if self._tensors is None else self._listed()
        of_group = (entry for field, entry in listed.items() if field[0] == group and isinstance(entry, Tensor))
        return next((tensor for tensor in of_group if tensor.sharded), None)

    def begin_epoch(self, graph: Dataset, threads: int, buffers: _native.Buffers | None = None) -> dict[Field, Tensor]:
        self._sizes, self._plain_groups = sizes(graph), {}
        return {
            field: entry
            for field, entry in self._listed().items()
            if isinstance(entry, Tensor) and entry.shape[:1] == (self._sizes[field[0]],)
        }

    def batch(self, subgraph: Subgraph, custom_cls: Callable[[], Any] | None) -> Any:
        hetero = NODES not in subgraph.ids
        batch = (custom_cls or (pyg.HeteroData if hetero else pyg.Data))()
        for group, ids in subgraph.ids.items():
            if group in subgraph.edge_index:
                store_of(batch, group).edge_index = subgraph.edge_index[group]
            elif ids is not None:
                store_of(batch, group).num_nodes = len(ids)
        rows, asked = {}, {}
        for found, entry in self._listed().items():
            if (ids := subgraph.ids.get(found[0])) is None:
                continue
            if subgraph.sources.get(found) is entry:
                rows[found] = subgraph.rows[found]
            elif isinstance(entry, pyg.TensorAttr):
                asked[found] = entry, ids
            else:
                rows[found] = entry[ids]
        for (group, name), values in (rows | (self._ask(asked) if asked else {})).items():
            store_of(batch, group)[name] = values
        return batch


class _InDataset(_InStores):
    """A dataset knows whose rows each tensor has. Its tensors may be replaced at any time."""

    may_have_both_times = True

    def __init__(self, data: Dataset) -> None:
        super().__init__({}, None, data)
        self._data, self._frames = data, _frames.in_dataset(data)
        self._domains, self._fields = dict(data._domains), fields(data)

    def begin_epoch(self, graph: Dataset, threads: int, buffers: _native.Buffers | None = None) -> dict[Field, Tensor]:
        self._frames = _frames.in_dataset(self._data)
        self.ragged = {values: bounds for frame in self._frames for values, bounds in frame.ragged.items()}
        return super().begin_epoch(graph, threads, buffers) | {field: self._values(field) for field in self.ragged}

    def _values(self, field: Field) -> Tensor:
        return self._data[key_of(self._data.is_homogeneous, *field)]

    def batch(self, subgraph: Subgraph, custom_cls: Callable[[], Any] | None) -> Any:
        batch = super().batch(subgraph, custom_cls)
        for frame in self._frames:
            if (ids := subgraph.ids.get(frame.group)) is None:
                continue
            store = store_of(batch, frame.group)
            parts = {name: store.pop(name) for name in frame.node_tensors}
            for values, (_, bounds) in frame.ragged.items():
                whole = self._values(values)
                is_gathered = subgraph.sources.get(values) is whole
                parts[values[1]] = subgraph.rows[values] if is_gathered else whole[_frames.rows_within(parts[bounds])]
            store[frame.name] = frame.assemble(parts, len(ids))
        return batch

    def _listed(self) -> dict[Field, Any]:
        """Every batch asks, so the fields are told again only once the dataset has other keys or domains."""
        if self._domains != self._data._domains:
            self._domains, self._fields = dict(self._data._domains), fields(self._data)
        return {field: self._data[key] for field, key in self._fields.items()}

    def times(self, name: str, graph: Dataset) -> dict[Group, Any]:
        """As for the engine's loaders, the nodes' may be named `node_time` beside an edge tensor `time`."""
        found = self._named(name, graph)
        if "edge" not in map(domain_of, found):
            return found
        prefixed = self._named(f"node_{name}", graph)
        return {group: values for group, values in prefixed.items() if domain_of(group) == "node"} | found


def store_of(batch: Any, group: Group) -> Any:
    if group is None or group == EDGES:
        return batch._store
    # Indexing by a name goes through all the types, in case it is that of a relation.
    return batch.get_node_store(group) if isinstance(group, str) and isinstance(batch, pyg.HeteroData) else batch[group]
