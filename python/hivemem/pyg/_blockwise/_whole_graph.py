"""A whole graph, as a model takes it."""

from __future__ import annotations

import copy
from typing import Any

import torch
from torch_geometric.data import Data, HeteroData

from ..._dataset import Dataset
from .._attributes import store_of
from .._groups import edge_type_of, fields, is_hetero, sizes


def as_data(data: Any) -> Data | HeteroData:
    """Like a batch, it has the nodes' IDs. No attribute is copied."""
    graph = copy.copy(data) if isinstance(data, Data | HeteroData) else _of_dataset(data)
    for store in graph.node_stores:
        if "n_id" not in store:
            store.n_id = torch.arange(store.num_nodes)
    return graph


def _of_dataset(data: Any) -> Data | HeteroData:
    if not isinstance(data, Dataset):
        raise TypeError(f"inference takes a Data, a HeteroData or a hivemem.Dataset, not {type(data).__name__}")
    graph = HeteroData() if is_hetero(data) else Data()
    for group, count in sizes(data).items():
        if isinstance(group, tuple):
            store_of(graph, group).edge_index = torch.from_numpy(data.edge_index(edge_type_of(group)))
        else:
            store_of(graph, group).num_nodes = count
    for (group, name), key in fields(data).items():
        store_of(graph, group)[name] = data[key].torch()
    return graph
