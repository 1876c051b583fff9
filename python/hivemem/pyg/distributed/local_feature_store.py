"""The node and edge tensors, as one part sees them."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import torch
import torch_geometric.data as pyg

from ..._dataset import Dataset
from ..._group import Rank
from ..._keys import EdgeType
from ..._tensor import Tensor
from .._copies import fingerprint
from .._groups import EDGES, NODES, Field, Group, sizes
from .._together import assemble, gathered
from ._folder import Whole, load_partition_info, open_whole


@dataclass
class LocalTensorAttr(pyg.TensorAttr):
    """An attribute that needs no index."""

    index: Any = None


class LocalFeatureStore(pyg.FeatureStore):
    """As in PyG, `get_tensor` has a row for each ID of `get_global_id`. `get_tensor_from_global_id` reaches all rows.

    In a homogeneous graph, the group of node tensors is `None` and that of edge tensors is `(None, None)`.
    """

    def __init__(self) -> None:
        super().__init__(tensor_attr_cls=LocalTensorAttr)
        # What was put, and every part's rows in shared memory.
        self._feat: dict[Field, torch.Tensor] = {}
        self._whole: dict[Field, Tensor] = {}
        self._copied: dict[Field, object] = {}
        self._global_id: dict[Group, torch.Tensor] = {}
        self.num_partitions, self.partition_idx = 1, 0
        self.node_feat_pb: Any = None
        self.edge_feat_pb: Any = None
        self.meta: dict[str, Any] | None = None
        self.labels: torch.Tensor | None = None
        """The labels of all members of the seeds' type, which a batch carries as `y`."""
        self._folder: Whole | None = None

    @classmethod
    def from_partition(cls, root: str | os.PathLike[str], pid: int) -> Self:
        """Makes the store of part `pid` from a partition folder. All ranks on a machine share one copy of the rows."""
        store = cls()
        info = load_partition_info(root, pid)
        store.meta, store.num_partitions, store.partition_idx, store.node_feat_pb, store.edge_feat_pb = info
        store._folder = open_whole(root)
        store._whole = store._folder.tensors()
        return store

    @classmethod
    def from_data(
        cls,
        node_id: torch.Tensor,
        x: torch.Tensor | None = None,
        y: torch.Tensor | None = None,
        edge_id: torch.Tensor | None = None,
        edge_attr: torch.Tensor | None = None,
    ) -> Self:
        """Makes a store from one part's nodes and edges, with their global IDs and their tensors."""
        ids = {NODES: node_id, EDGES: edge_id}
        return cls._filled(ids, {"x": {NODES: x}, "y": {NODES: y}, "edge_attr": {EDGES: edge_attr}})

    @classmethod
    def from_hetero_data(
        cls,
        node_id_dict: Mapping[str, torch.Tensor],
        x_dict: Mapping[str, torch.Tensor] | None = None,
        y_dict: Mapping[str, torch.Tensor] | None = None,
        edge_id_dict: Mapping[EdgeType, torch.Tensor] | None = None,
        edge_attr_dict: Mapping[EdgeType, torch.Tensor] | None = None,
    ) -> Self:
        """Like `from_data`, with a dictionary by type for each argument."""
        ids = dict([*node_id_dict.items(), *(edge_id_dict or {}).items()])
        return cls._filled(ids, {"x": x_dict, "y": y_dict, "edge_attr": edge_attr_dict})

    @classmethod
    def _filled(cls, ids: Mapping[Any, Any], tensors: Mapping[str, Mapping[Any, Any] | None]) -> Self:
        store = cls()
        store._global_id = {group: own for group, own in ids.items() if own is not None}
        for name, by_group in tensors.items():
            for group, rows in (by_group or {}).items():
                if rows is not None:
                    if name == "edge_attr" and group not in store._global_id:
                        raise ValueError("'edge_id' needs to be present in case 'edge_attr' is passed")
                    store.put_tensor(rows, group, name)
        return store

    @staticmethod
    def key(attr: pyg.TensorAttr) -> Field:
        """Returns the group and the name under which a tensor is kept."""
        return attr.group_name, attr.attr_name

    def put_global_id(self, global_id: torch.Tensor, group_name: Group) -> bool:
        """Records the global ID of each of this part's rows in a group."""
        self._global_id[group_name] = global_id
        return True

    def get_global_id(self, group_name: Group) -> torch.Tensor | None:
        """The IDs, within their type, of the nodes or edges that this part owns."""
        if group_name not in self._global_id and self._folder is not None:
            parts = self.edge_feat_pb if isinstance(group_name, tuple) else self.node_feat_pb
            if not isinstance(parts, Mapping):
                parts = {NODES: parts, EDGES: parts}
            if group_name in parts:
                self._global_id[group_name] = (parts[group_name] == self.partition_idx).nonzero().view(-1)
        return self._global_id.get(group_name)

    def remove_global_id(self, group_name: Group) -> bool:
        """Forgets a group's global IDs, and returns whether it had any."""
        return self._global_id.pop(group_name, None) is not None

    def get_tensor_from_global_id(self, *args: Any, **kwargs: Any) -> torch.Tensor | None:
        """Like `get_tensor`, with global IDs as the index."""
        attr = self._tensor_attr_cls.cast(*args, **kwargs)
        key, wanted = self.key(attr), torch.as_tensor(attr.index)
        if key in self._whole or key not in self._feat:
            return self._whole[key].pull(wanted) if key in self._whole else None
        own = self.get_global_id(attr.group_name)
        if own is None or not torch.isin(wanted, own).all():
            raise IndexError(f"this part lacks some of those rows of {attr.attr_name!r}, and no loader has joined them")
        ids, order = own.sort()
        return self._feat[key][order[torch.searchsorted(ids, wanted)]]

    def lookup_features(
        self, index: torch.Tensor, is_node_feat: bool = True, input_type: Group = None
    ) -> torch.futures.Future[Any]:
        """Rows of `x` or of `edge_attr`, as a future that is already done."""
        group, name = (input_type, "x") if is_node_feat else (input_type or EDGES, "edge_attr")
        future: torch.futures.Future[Any] = torch.futures.Future()
        future.set_result(self.get_tensor_from_global_id(group, name, index))
        return future

    def has_edge_attr(self) -> bool:
        """Whether any group has a tensor named `edge_attr`."""
        return any(name == "edge_attr" for _, name in [*self._whole, *self._feat])

    def _put_tensor(self, tensor: torch.Tensor, attr: pyg.TensorAttr) -> bool:
        if attr.index is not None:
            raise ValueError("a part's tensor is put whole, with no index")
        self._whole.pop(self.key(attr), None)
        self._feat[self.key(attr)] = tensor
        return True

    def _own_ids(self, key: Field) -> torch.Tensor:
        """Of a tensor from a folder. PyG gives every part all the nodes' times."""
        is_whole = key[1] == "time" and not isinstance(key[0], tuple)
        own = None if is_whole else self.get_global_id(key[0])
        return torch.arange(len(self._whole[key])) if own is None else own

    def _get_tensor(self, attr: pyg.TensorAttr) -> torch.Tensor | None:
        key, index = self.key(attr), slice(None) if attr.index is None else attr.index
        if key in self._feat:
            return self._feat[key][index]
        return self._whole[key].pull(self._own_ids(key)[index]) if key in self._whole else None

    def _remove_tensor(self, attr: pyg.TensorAttr) -> bool:
        own, whole = self._feat.pop(self.key(attr), None), self._whole.pop(self.key(attr), None)
        return own is not None or whole is not None

    def _get_tensor_size(self, attr: pyg.TensorAttr) -> torch.Size | None:
        key = self.key(attr)
        if key in self._whole and key not in self._feat and attr.index is None:
            return torch.Size((len(self._own_ids(key)), *self._whole[key].shape[1:]))
        rows = self._get_tensor(attr)
        return None if rows is None else rows.shape

    def get_all_tensor_attrs(self) -> list[LocalTensorAttr]:
        """Lists the store's tensors, each as an instance of PyG's `TensorAttr`."""
        return [LocalTensorAttr(*key) for key in dict.fromkeys([*self._whole, *self._feat])]

    def _forget_stale_copies(self) -> None:
        for key, rows in self._feat.items():
            if key in self._whole and self._copied[key] != fingerprint(rows):
                del self._whole[key]

    def _pending(self) -> list[Field]:
        return sorted((key for key in self._feat if key not in self._whole), key=repr)

    def _lacks_others(self, graph: Dataset) -> bool:
        counts = sizes(graph)
        return any(len(self._feat[key]) != counts.get(key[0]) for key in self._pending())

    def _assemble(self, rank: Rank | None, graph: Dataset) -> None:
        """Joins the parts' rows at their IDs. A tensor that has a row for every member is taken as it is."""
        pending, counts = self._pending(), sizes(graph)
        if any(other != pending for other in gathered(rank, lambda: pending)):
            raise ValueError("every part must have the same tensors, even those of which it has no row")
        for group, name in pending:
            rows, ids, count = self._feat[group, name], self.get_global_id(group), counts.get(group)
            is_own = ids is not None and len(ids) == len(rows) and (rank is not None or len(rows) == count)
            if count is not None and all(gathered(rank, is_own.__bool__)):
                whole = assemble(rank, rows, ids, frozen=True, rows=count)
            else:
                whole = Tensor(rows, frozen=True)
            if len(whole) != count:
                members = "is no type of the graph" if count is None else f"has {count} members"
                raise ValueError(f"{name!r} has {len(whole)} rows in all, and its group {group!r} {members}")
            self._whole[group, name], self._copied[group, name] = whole, fingerprint(rows)

    def _whole_tensors(self, graph: Dataset) -> dict[Field, Tensor]:
        self._assemble(None, graph)
        return self._whole
