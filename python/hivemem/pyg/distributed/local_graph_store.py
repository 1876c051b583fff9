"""The edges, as one part sees them."""

from __future__ import annotations

import copy
import os
from collections.abc import Iterator, Mapping, MutableMapping
from typing import Any, Self, TypeAlias

import torch
import torch_geometric.data as pyg

from ..._dataset import Dataset
from ..._group import Rank
from ..._keys import EdgeType
from .._copies import fingerprint
from .._graphs import Edges, bare
from .._groups import edge_group, edge_type_of
from .._together import assemble, gathered, shared
from ._folder import Whole, load_partition_info, open_whole

_Key: TypeAlias = tuple[EdgeType | None, str]


class _EdgeLists(MutableMapping[_Key, Any]):
    """A list that a dataset holds is made only when it is asked for, since it is this process's own."""

    def __init__(self) -> None:
        self._lists: dict[_Key, Any] = {}

    def __getitem__(self, key: _Key) -> Any:
        if isinstance(graph := self._lists[key], Dataset):
            self._lists[key] = torch.from_numpy(graph.edge_index(key[0]))
        return self._lists[key]

    def __setitem__(self, key: _Key, edges: Any) -> None:
        self._lists[key] = edges

    def __delitem__(self, key: _Key) -> None:
        del self._lists[key]

    def __contains__(self, key: object) -> bool:
        return key in self._lists

    def __iter__(self) -> Iterator[_Key]:
        return iter(self._lists)

    def __len__(self) -> int:
        return len(self._lists)


class LocalGraphStore(pyg.GraphStore):
    """A store from a folder has the whole graph's edges, in the order of their IDs.

    One that is filled in any other way has one part's. If `num_partitions` is over 1, the first loader joins them with
    those of the other ranks.
    """

    def __init__(self) -> None:
        super().__init__()
        self._edge_index = _EdgeLists()
        self._edge_attr: dict[_Key, pyg.EdgeAttr] = {}
        self._edge_id: dict[_Key, torch.Tensor | None] = {}
        self.num_partitions, self.partition_idx = 1, 0
        self.node_pb: Any = None
        self.edge_pb: Any = None
        self.meta: dict[str, Any] | None = None
        self.is_sorted: bool | None = None
        self._folder: Whole | None = None
        self._graph: Dataset | None = None
        self._copied: object = None

    @classmethod
    def from_partition(cls, root: str | os.PathLike[str], pid: int) -> Self:
        """Makes the store of part `pid` from a partition folder. All ranks on a machine share one copy of the graph."""
        store = cls()
        info = load_partition_info(root, pid)
        store.meta, store.num_partitions, store.partition_idx, store.node_pb, store.edge_pb = info
        folder = open_whole(root)
        graph, nodes = bare(folder.data), folder.data.node_types
        for of in graph.edge_types:
            group = edge_group(of, True) if info[0]["is_hetero"] else None
            store.put_edge_index(graph, group, "coo", size=(nodes[of[0]], nodes[of[2]]))
        store._folder, store._graph, store.is_sorted = folder, graph, False
        return store

    @classmethod
    def from_data(
        cls, edge_id: torch.Tensor | None, edge_index: torch.Tensor, num_nodes: int, is_sorted: bool = False
    ) -> Self:
        """Makes a store from one part's edges and their global IDs."""
        store = cls()
        store.meta = {"is_hetero": False}
        store._put_sorted(None, edge_id, edge_index, (num_nodes, num_nodes), is_sorted)
        return store

    @classmethod
    def from_hetero_data(
        cls,
        edge_id_dict: Mapping[EdgeType, torch.Tensor],
        edge_index_dict: Mapping[EdgeType, torch.Tensor],
        num_nodes_dict: Mapping[str, int],
        is_sorted: bool = False,
    ) -> Self:
        """Like `from_data`, with a dictionary by type for each argument."""
        store = cls()
        store.meta = {"is_hetero": True}
        for of, edges in edge_index_dict.items():
            store._put_sorted(of, edge_id_dict[of], edges, (num_nodes_dict[of[0]], num_nodes_dict[of[2]]), is_sorted)
        return store

    def _put_sorted(
        self, of: EdgeType | None, ids: torch.Tensor | None, edges: torch.Tensor, size: tuple[int, int], is_sorted: bool
    ) -> None:
        if not is_sorted:
            order = (edges[1].long() * size[0] + edges[0]).argsort(stable=True)
            edges, ids = edges[:, order], None if ids is None else ids[order]
        self.put_edge_index(edges, of, "coo", is_sorted=True, size=size)
        self.put_edge_id(ids, of, "coo")

    @staticmethod
    def key(attr: pyg.EdgeAttr) -> _Key:
        """Returns the edge type and the layout under which edges are kept."""
        return attr.edge_type, attr.layout.value

    def get_partition_ids_from_nids(self, ids: torch.Tensor, node_type: str | None = None) -> torch.Tensor:
        """Returns the part that owns each of these nodes."""
        parts: torch.Tensor = self.node_pb[node_type] if isinstance(self.node_pb, Mapping) else self.node_pb
        return parts[ids]

    def get_partition_ids_from_eids(self, eids: torch.Tensor, edge_type: EdgeType | None = None) -> torch.Tensor:
        """Returns the part that owns each of these edges."""
        parts: torch.Tensor = self.edge_pb[edge_type] if isinstance(self.edge_pb, Mapping) else self.edge_pb
        return parts[eids]

    def put_edge_id(self, edge_id: torch.Tensor | None, *args: Any, **kwargs: Any) -> bool:
        """Records the global ID of each edge of a type."""
        self._edge_id[self.key(self._edge_attr_cls.cast(*args, **kwargs))], self._graph = edge_id, None
        return True

    def get_edge_id(self, *args: Any, **kwargs: Any) -> torch.Tensor | None:
        """The ID of each edge that `get_edge_index` gives."""
        key = self.key(self._edge_attr_cls.cast(*args, **kwargs))
        if key not in self._edge_id and key in self._edge_index and self._folder is not None:
            return torch.arange(len(self._edge_index[key][0]))
        return self._edge_id.get(key)

    def remove_edge_id(self, *args: Any, **kwargs: Any) -> bool:
        """Forgets the global IDs of a type's edges, and returns whether it had any."""
        return self._edge_id.pop(self.key(self._edge_attr_cls.cast(*args, **kwargs)), None) is not None

    def _put_edge_index(self, edge_index: Any, edge_attr: pyg.EdgeAttr) -> bool:
        self._edge_index[self.key(edge_attr)], self._edge_attr[self.key(edge_attr)] = edge_index, edge_attr
        self._graph = None
        return True

    def _get_edge_index(self, edge_attr: pyg.EdgeAttr) -> Any:
        return self._edge_index.get(self.key(edge_attr))

    def _remove_edge_index(self, edge_attr: pyg.EdgeAttr) -> bool:
        if self._edge_attr.pop(self.key(edge_attr), None) is None:
            return False
        del self._edge_index[self.key(edge_attr)]
        self._graph = None
        return True

    def get_all_edge_attrs(self) -> list[pyg.EdgeAttr]:
        """Lists the edge types that the store holds, each as an instance of PyG's `EdgeAttr`."""
        return [copy.copy(attr) for attr in self._edge_attr.values()]

    def _fingerprints(self) -> object:
        lists = [values for key in self._edge_attr for values in (*self._edge_index[key], self._edge_id.get(key))]
        return [fingerprint(values) for values in lists if values is not None]

    def _forget_stale_copy(self) -> None:
        if self._folder is None and self._graph is not None and self._copied != self._fingerprints():
            self._graph = None

    def _lacks_others(self) -> bool:
        return self._graph is None and self._folder is None and self.num_partitions > 1

    def _assemble(self, rank: Rank | None) -> Dataset:
        """Joins the parts' edges, each at its ID, or end to end if they have none."""
        if self._graph is not None:
            return self._graph
        rank = rank if self._lacks_others() else None
        keys = sorted({key[0]: key for key in reversed(self._edge_attr)}.values(), key=repr)
        if any(other != keys for other in gathered(rank, lambda: keys)):
            raise ValueError("every part must have the same edge types, even those of which it has no edge")
        lists, nodes = {}, dict[str, int]()
        for key in keys:
            of, attr = edge_type_of(key[0]), self._edge_attr[key]
            if attr.size is None:
                raise ValueError("a part's edges need the size of the whole graph")
            nodes |= dict(zip(of[::2], attr.size, strict=True))
            own = torch.stack(Edges.of(self._edge_index[key], key[1]).ends(), dim=1).long()
            lists[of] = assemble(rank, own, self._edge_id.get(key), frozen=False)
            if (count := sum(gathered(rank, own.__len__))) != len(lists[of]):
                raise ValueError(
                    f"the parts have {count} edges of type {key[0]!r}, so their IDs must be those below it"
                )
        self._copied = self._fingerprints()
        self._graph = shared(rank, lambda: Dataset({of: pairs.numpy().T for of, pairs in lists.items()}, nodes))
        return self._graph

    def _whole_graph(self) -> Dataset:
        if self._lacks_others():
            raise ValueError("this store has only one part of the graph; a DistNeighborLoader joins the parts")
        return self._assemble(None)
