"""From PyG's data to a dataset."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
import torch_geometric.data as pyg

from .._arrays import elements
from .._dataset import Dataset
from .._keys import Key
from . import _frames, _graphs
from ._groups import key_of


def from_data(data: pyg.Data | pyg.HeteroData) -> Dataset:
    """Copies a graph and its arrays into a dataset, which ranks share and which can be saved. `data` may then go.

    A node attribute may also be a `TensorFrame` of pytorch-frame. Any other node or edge attribute that is no array of
    numbers is an error, and other attributes that are none are left out.
    """
    if not isinstance(data, pyg.Data | pyg.HeteroData):
        raise TypeError(f"from_data takes a Data or a HeteroData, not {type(data).__name__}")
    dataset = _graphs.bare(_graphs.of_data(data).value)
    found: dict[str, dict[Key, Any]] = {"node": {}, "edge": {}, "other": {}}
    for store in data.stores:
        is_whole_graph = isinstance(data, pyg.HeteroData) and store._key is None
        for name, values in store.items():
            if name in ("edge_index", "adj_t"):
                continue
            domain = "other" if is_whole_graph else domain_in(store, name)
            if domain == "node" and _frames.is_frame(values):
                for of, part, array in _frames.tensors_of(name, values):
                    found[of][key_of(dataset.is_homogeneous, store._key, part)] = elements(array)
                continue
            if domain == "other" and not isinstance(values, torch.Tensor | np.ndarray):
                continue
            try:
                if domain != "other" and (dim := data.__cat_dim__(name, values, store)) not in (0, -np.ndim(values)):
                    raise TypeError(f"its {domain}s run along dimension {dim}, and a dataset's are rows")
                found[domain][key_of(dataset.is_homogeneous, store._key, name)] = elements(values)
            except (TypeError, ValueError) as error:
                raise TypeError(f"a dataset cannot hold the attribute {name!r}: {error}") from None
    dataset.insert_all(node_data=found["node"], edge_data=found["edge"], other_data=found["other"])
    return dataset


def domain_in(store: Any, name: str) -> str:
    return "node" if store.is_node_attr(name) else "edge" if store.is_edge_attr(name) else "other"
