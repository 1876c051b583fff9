"""The ways to name a loader's seeds."""

from __future__ import annotations

from typing import Any

import torch
import torch_geometric.data as pyg

from .._arrays import id_array
from .._batch import Batch
from .._dataset import Dataset
from .._keys import EdgeType, Key, missing
from .._loader import LinkNeighborLoader
from .._tensor import Tensor
from ._graphs import Edges
from ._groups import Group, checked_edge_type, edge_type_of, is_hetero, key_of, sizes

_LOOKUPS_AT_ONCE = 1 << 20


def as_tensor(values: Any, data: object, group: str | EdgeType | None = None) -> Any:
    """A torch tensor of an array, a list, a shared tensor, or the name of one in a dataset."""
    if values is None or isinstance(values, torch.Tensor):
        return values
    if isinstance(values, str):
        if not isinstance(data, Dataset):
            raise TypeError(f"only a Dataset's tensors can be given by name, as {values!r} is")
        values = data[key_of(data.is_homogeneous, group, values)]
    if isinstance(values, Tensor):
        return values.torch()
    return torch.tensor(values) if len(values) else torch.empty(0, dtype=torch.long)


def _ids(values: torch.Tensor, what: str) -> torch.Tensor:
    return values.cpu() if values.dtype == torch.long else torch.from_numpy(id_array(values, what))


def _check_node_type(node_type: str, counts: dict[Group, int]) -> None:
    if node_type not in counts:
        raise missing(f"node type {node_type!r}", [group for group in counts if isinstance(group, str)])


def input_nodes(given: Any, data: object, graph: Dataset, what: str = "input_nodes") -> Any:
    """IDs or a mask, after their type if the graph has types."""
    node_type, counts = None, sizes(graph)
    if is_hetero(graph):
        given = (given, None) if isinstance(given, str) else given
        if not (isinstance(given, tuple | list) and len(given) == 2 and isinstance(given[0], str)):
            raise ValueError("the graph is heterogeneous, so input_nodes is a node type, or a tuple of (type, nodes)")
        node_type, given = given
        _check_node_type(node_type, counts)
    count = counts[node_type]
    nodes = torch.arange(count, device="cpu") if given is None else as_tensor(given, data, node_type)
    if nodes.ndim != 1 or nodes.dtype == torch.bool and len(nodes) != count:
        raise ValueError(f"{what} are a list of IDs or a mask over {count} nodes, not of shape {[*nodes.shape]}")
    nodes = nodes if nodes.dtype == torch.bool else _ids(nodes, what)
    return nodes if node_type is None else (node_type, nodes)


def input_edges(given: Any, data: object, graph: Dataset) -> tuple[EdgeType | None, torch.Tensor]:
    """The type of the links, if the graph has types, and their sources and destinations."""
    edge_type = None
    if is_hetero(graph):
        if not isinstance(given, tuple | list) or not given:
            raise ValueError("the graph is heterogeneous, so edge_label_index is an edge type, or (type, links)")
        named, given = (given, None) if all(isinstance(part, str) for part in given) else given
        if isinstance(data, pyg.HeteroData):
            named = data._to_canonical(*([named] if isinstance(named, str) else named))
        edge_type, counts = checked_edge_type(named), sizes(graph)
        for end in edge_type[::2]:
            _check_node_type(end, counts)
        if given is None and edge_type not in counts:
            raise missing(f"edge type {edge_type!r}", [group for group in counts if isinstance(group, tuple)])
    elif isinstance(given, tuple | list) and len(given) == 2 and given[0] is None:
        # With stores, PyG asks for a type even where that is `None`.
        given = given[1]
    if given is None:
        given = _all_links(data, graph, edge_type)
    if isinstance(given, tuple | list) and all(isinstance(end, torch.Tensor) for end in given):
        given = torch.stack(list(given))
    pairs = as_tensor(given, data, edge_type)
    if pairs.ndim != 2 or len(pairs) != 2:
        raise ValueError(f"edge_label_index has shape [2, N], not {[*pairs.shape]}")
    return edge_type, _ids(pairs.as_tensor() if hasattr(pairs, "as_tensor") else pairs, "the ends of links")


def _all_links(data: object, graph: Dataset, edge_type: EdgeType | None) -> Any:
    """As in PyG, a list of the edges gives the seeds, even where the graph is sampled from another layout."""
    if isinstance(data, pyg.Data | pyg.HeteroData):
        store = data._store if edge_type is None else data[edge_type]
        if "edge_index" in store:
            return store["edge_index"]
    elif isinstance(data, tuple):
        layouts = {attr.layout.value: attr for attr in data[1].get_all_edge_attrs() if attr.edge_type == edge_type}
        if len(layouts) > 1 and "coo" in layouts:
            return Edges.of(data[1].get_edge_index(layouts["coo"])).ends()
    return torch.from_numpy(graph.edge_index(edge_type_of(edge_type)))


def per_node(values: Any, data: object, node_type: str | None, nodes: torch.Tensor, what: str) -> Any:
    """A row for each seed. Of a node tensor that is given by name, that is the seed's own."""
    if isinstance(data, Dataset) and (key := _key(values, data, node_type, "node", what)):
        return data[key].pull(nodes)
    return _per_seed(as_tensor(values, data, node_type), len(nodes), what)


def per_link(values: Any, data: object, edge_type: EdgeType | None, pairs: torch.Tensor, what: str) -> Any:
    """A row for each seed. Of an edge tensor that is given by name, that is the row of the edge between its ends."""
    if not (isinstance(data, Dataset) and (key := _key(values, data, edge_type, "edge", what))):
        return _per_seed(as_tensor(values, data, edge_type), pairs.size(1), what)
    # The engine finds the edges, as the labels of batches that have nothing else.
    options: dict[str, Any] = {"seed_type": edge_type_of(edge_type), "tensors": [], "exclude": "nothing", "workers": 0}
    loader = LinkNeighborLoader(data, [], edge_label_index=pairs, labels=key, batch_size=_LOOKUPS_AT_ONCE, **options)
    none = data[key].pull(pairs[0, :0])
    rows = none.new_empty(pairs.size(1), *none.shape[1:])
    for batch in map(Batch.torch, loader):
        assert batch.edge_label is not None
        rows[batch.input_id] = batch.edge_label
    return rows


def _per_seed(rows: Any, count: int, what: str) -> Any:
    if rows is not None and rows.shape[:1] != (count,):
        raise ValueError(f"{what} needs a row for each of {count} seeds, and has shape {[*rows.shape]}")
    return rows


def _key(values: Any, data: Dataset, group: Group, domain: str, what: str) -> Key | None:
    """The key of the tensor that `values` names, if that has a row for each node or edge."""
    if not isinstance(values, str):
        return None
    key = key_of(data.is_homogeneous, group, values)
    found = data.domain(key)
    if found not in (domain, "other"):
        raise ValueError(f"{what} names {values!r}, with a row for each {found}; give one for each {domain} or seed")
    return key if found == domain else None
