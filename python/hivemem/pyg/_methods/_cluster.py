"""Cluster-GCN's partition and loader."""

from __future__ import annotations

import operator
import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import torch
import torch_geometric.loader as pyg
from torch_geometric.data import Data
from torch_geometric.index import index2ptr
from torch_geometric.loader.cluster import Partition
from torch_geometric.utils import sort_edge_index

from ... import _native
from ..._arrays import NDArray
from ..._batch import Batch
from ..._dataset import Dataset
from ..._group import Rank
from ..._methods import Clusters
from ..._tensor import Tensor
from .. import _graphs
from .._attributes import Subgraph, attributes_of
from .._batches import describe_ids
from .._groups import EDGES, NODES, Group
from ._loader import Epoch, Homogeneous, MethodLoader, snapshot
from ._saved import kept

_PARTS = "parts"


class ClusterData(pyg.ClusterData):
    """PyG's `ClusterData`, with no copy of the attributes. It also takes a `hivemem.Dataset`.

    hivemem's partitioner makes the parts, whatever `recursive` says, and they are the same in every process. A dataset
    that already has `num_parts` parts keeps them. A partition in `save_dir` is used only for the graph that it is of.
    """

    # What gives single parts, and whether `data` had been made by then.
    _epoch: Epoch | None = None
    _had_copy = False

    def __init__(
        self,
        data: _graphs.Input,
        num_parts: int,
        recursive: bool = False,
        save_dir: str | os.PathLike[str] | None = None,
        filename: str | None = None,
        log: bool = True,
        keep_inter_cluster_edges: bool = False,
        sparse_format: Literal["csr", "csc"] = "csr",
    ) -> None:
        if sparse_format not in ("csr", "csc"):
            raise ValueError(f"sparse_format is 'csr' or 'csc', not {sparse_format!r}")
        self.num_parts, self.recursive = operator.index(num_parts), recursive
        self.keep_inter_cluster_edges, self.sparse_format = keep_inter_cluster_edges, sparse_format
        self._source, self._edges = snapshot(data), Homogeneous(data, self)
        book = data.partition_book() if isinstance(data, Dataset) else None
        if isinstance(data, Dataset) and book is not None and book.parts == self.num_parts:
            self._parts: Tensor = data[_native.OWNERS]
            return
        folder = f"part_{self.num_parts}{'_recursive' if recursive else ''}"
        path = None if save_dir is None else Path(save_dir, folder, filename or "metis")
        message = "Computing METIS partitioning..." if log else None
        self._parts = Tensor(kept(path, self._edges.graph, self.num_parts, self._owners, message)[0], frozen=True)

    def _owners(self) -> list[NDArray]:
        graph = _graphs.bare(self._edges.graph)
        graph.partition(self.num_parts)
        return [graph[_native.OWNERS].numpy()]

    def _begin(self, options: Mapping[str, Any]) -> Epoch:
        method = Clusters(_PARTS, by_destination=self.sparse_format == "csc")
        # PyG's loader takes the attributes from `data`, so a program may have changed them there.
        if "data" in vars(self):
            return self._begin_in_order_of_parts({**options, "method": method})
        return self._edges.epoch(self._source, {**options, "method": method}, {(NODES, _PARTS): self._parts})

    def _begin_in_order_of_parts(self, options: Mapping[str, Any]) -> Epoch:
        engine = self._edges.epoch(self._edges.graph, options, {(NODES, _PARTS): self._parts}).engine
        node_places, edge_places = (order.argsort() for order in (self.partition.node_perm, self.partition.edge_perm))
        attributes = attributes_of(self.data)

        def finish(sampled: Batch[torch.Tensor]) -> Any:
            places: dict[Group, torch.Tensor | None] = {
                NODES: node_places[sampled.n_id],
                EDGES: edge_places[sampled.e_id],
            }
            batch = attributes.batch(Subgraph(places, {}), None)
            batch.edge_index = sampled.edge_index
            describe_ids(batch, Subgraph({NODES: sampled.n_id, EDGES: sampled.e_id}, {EDGES: sampled.edge_index}))
            return batch

        return Epoch(engine, finish)

    @cached_property
    def partition(self) -> Any:
        """PyG's arrangement of the nodes and edges by their parts. It is made when it is first asked for."""
        parts, graph = self._parts.torch().long(), self._edges.graph
        # PyG's own sort is not stable, and so would give a part's nodes in another order than its batches have.
        in_order, node_perm = parts.sort(stable=True)
        edges, by_row = node_perm.argsort()[torch.from_numpy(graph.edge_index())], self.sparse_format == "csr"
        ids = torch.arange(graph.num_edges, device="cpu")
        edges, edge_perm = sort_edge_index(edges, ids, graph.num_nodes, by_row)
        near, far = edges if by_row else edges.flip(0)
        pointers = index2ptr(near, graph.num_nodes), index2ptr(in_order, self.num_parts)
        return Partition(pointers[0], far, pointers[1], node_perm, edge_perm, self.sparse_format)

    @cached_property
    def data(self) -> Any:
        """A copy of the attributes in that order, which is also made only when it is asked for."""
        if not self._has_edge_index():
            raise AttributeError("only the ClusterData of a Data with an edge_index has such a copy")
        return self._permute_data(self._source, self.partition)

    def _has_edge_index(self) -> bool:
        return isinstance(self._source, Data) and "edge_index" in self._source and "adj_t" not in self._source

    def __len__(self) -> int:
        return self.num_parts

    def __getitem__(self, idx: int) -> Any:
        if not -len(self) <= idx < len(self):
            raise IndexError(f"there is no part {idx} of {len(self)}")
        part = operator.index(idx) % len(self)
        if self.keep_inter_cluster_edges:
            if not self._has_edge_index():
                raise TypeError("only the parts of a Data with an edge_index can keep the edges that leave them")
            return super().__getitem__(part)
        if self._epoch is None or self._had_copy != ("data" in vars(self)):
            self._epoch, self._had_copy = self._begin({"workers": 0}), "data" in vars(self)
        return self._epoch.finish(self._epoch.engine.sample([part]).torch())

    def __getstate__(self) -> dict[str, Any]:
        """By value, so that a saved one opens in any later process."""
        return vars(self) | {"_epoch": None, "_edges": None, "_parts": self._parts.numpy()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__ = state
        self._edges, self._parts = Homogeneous(self._source, self), Tensor(state["_parts"], frozen=True)


class ClusterLoader(MethodLoader):
    """PyG's `ClusterLoader`. `shard` takes a rank's share of the parts, with as many batches as every other."""

    def __init__(
        self, cluster_data: ClusterData, *, shard: Rank | tuple[int, int] | None = None, **kwargs: Any
    ) -> None:
        if not isinstance(cluster_data, ClusterData):
            raise TypeError(f"this ClusterLoader takes a hivemem.pyg.ClusterData, not {type(cluster_data)}")
        self.cluster_data = cluster_data
        super().__init__(torch.arange(len(cluster_data), device="cpu"), shard, kwargs)

    def _prepare(self, options: Mapping[str, Any]) -> Epoch:
        return self.cluster_data._begin(options)
