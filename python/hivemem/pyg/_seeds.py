"""The ways to name a loader's seeds."""

from __future__ import annotations

from typing import Any

import torch
import torch_geometric.data as pyg

from .._arrays import id_array
from .._dataset import Dataset
from .._keys import EdgeType, missing
from .._tensor import Tensor
from ._groups import edge_type_of, is_hetero, node_type_of


def as_tensor(values: Any, data: object, group: str | EdgeType | None = None) -> Any:
    """A torch tensor of an array, a list, a shared tensor, or the name of one in a dataset."""
    if values is None or isinstance(values, torch.Tensor):
        return values
    if isinstance(values, str):
        if not isinstance(data, Dataset):
            raise TypeError(f"only a Dataset's tensors can be given by name, as {values!r} is")
        values = data[values if group is None or data.is_homogeneous else (group, values)]
    if isinstance(values, Tensor):
        return values.torch()
    return torch.tensor(values) if len(values) else torch.empty(0, dtype=torch.long)


def _ids(values: torch.Tensor, what: str) -> torch.Tensor:
    return values.cpu() if values.dtype == torch.long else torch.from_numpy(id_array(values, what))


def input_nodes(given: Any, data: object, graph: Dataset) -> Any:
    """IDs or a mask, after their type if the graph has types."""
    node_type = None
    if is_hetero(graph):
        given = (given, None) if isinstance(given, str) else given
        if not (isinstance(given, tuple | list) and len(given) == 2 and isinstance(given[0], str)):
            raise ValueError("the graph is heterogeneous, so input_nodes is a node type, or a tuple of (type, nodes)")
        node_type, given = given
        if node_type not in graph.node_types:
            raise missing(f"node type {node_type!r}", list(graph.node_types))
    count = graph.node_types[node_type_of(node_type)]
    nodes = torch.arange(count, device="cpu") if given is None else as_tensor(given, data, node_type)
    if nodes.ndim != 1 or nodes.dtype == torch.bool and len(nodes) != count:
        raise ValueError(f"input_nodes are a list of IDs or a mask over {count} nodes, not of shape {[*nodes.shape]}")
    nodes = nodes if nodes.dtype == torch.bool else _ids(nodes, "input_nodes")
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
        edge_type = edge_type_of(named)
        for end in edge_type[::2]:
            if end not in graph.node_types:
                raise missing(f"node type {end!r}", list(graph.node_types))
        if given is None and edge_type not in graph.edge_types:
            raise missing(f"edge type {edge_type!r}", list(graph.edge_types))
    elif isinstance(given, tuple | list) and len(given) == 2 and given[0] is None:
        # With stores, PyG asks for a type even where that is `None`.
        given = given[1]
    if given is None:
        return edge_type, torch.from_numpy(graph.edge_index(edge_type))
    if isinstance(given, tuple | list) and all(isinstance(end, torch.Tensor) for end in given):
        given = torch.stack(list(given))
    pairs = as_tensor(given, data, edge_type)
    if pairs.ndim != 2 or len(pairs) != 2:
        raise ValueError(f"edge_label_index has shape [2, N], not {[*pairs.shape]}")
    return edge_type, _ids(pairs.as_tensor() if hasattr(pairs, "as_tensor") else pairs, "the ends of links")


def per_seed(values: Any, data: object, group: str | EdgeType | None, count: int, what: str) -> Any:
    rows = as_tensor(values, data, group)
    if rows is not None and rows.shape[:1] != (count,):
        raise ValueError(f"{what} needs a row for each of {count} seeds, and has shape {[*rows.shape]}")
    return rows
