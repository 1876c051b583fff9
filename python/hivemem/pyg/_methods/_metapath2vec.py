"""The MetaPath2Vec model."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import torch
import torch_geometric.nn as pyg

from ... import _methods
from ..._dataset import Dataset
from ..._keys import EdgeType, missing
from .. import _graphs
from .._copies import Copy
from .._groups import checked_edge_type, edge_type_of, node_type_of, sizes
from ._walks import MakeEmbedding, Walker, WalkLoader, is_replaced, rows_of, table, walker_of


class MetaPath2Vec(pyg.MetaPath2Vec):
    """PyG's `MetaPath2Vec`. It also takes a `hivemem.Dataset` for `edge_index_dict`, and `Node2Vec`'s `embedding`."""

    def __init__(
        self,
        edge_index_dict: Mapping[EdgeType, torch.Tensor] | Dataset,
        embedding_dim: int,
        metapath: list[EdgeType],
        walk_length: int,
        context_size: int,
        walks_per_node: int = 1,
        num_negative_samples: int = 1,
        num_nodes_dict: Mapping[str, int] | None = None,
        sparse: bool = False,
        *,
        embedding: MakeEmbedding | None = None,
    ) -> None:
        # PyG's own would sort a copy of every type's edges.
        torch.nn.Module.__init__(self)
        if not isinstance(edge_index_dict, dict | Dataset):
            raise TypeError(f"edge_index_dict is a dict or a hivemem.Dataset, not {type(edge_index_dict).__name__}")
        self.metapath = [checked_edge_type(of) for of in metapath]
        types = sorted({end for of in self.metapath for end in of[::2]}, key=node_type_of)
        if isinstance(edge_index_dict, Dataset):
            self._walker = Walker(Copy(_graphs.bare(edge_index_dict)))
            counts = {of: count for of, count in sizes(edge_index_dict).items() if isinstance(of, str)}
            if num_nodes_dict is not None and any(num_nodes_dict.get(of) != counts.get(of) for of in types):
                raise ValueError(f"num_nodes_dict is {num_nodes_dict}, but the dataset has {counts}")
            self.num_nodes_dict: Mapping[str, int] = counts
        else:
            self.num_nodes_dict = _counted(edge_index_dict) if num_nodes_dict is None else num_nodes_dict
            self._walker = self._walker_on(edge_index_dict, types)
        self.embedding_dim, self.walk_length, self.context_size = embedding_dim, walk_length, context_size
        self.walks_per_node, self.num_negative_samples = walks_per_node, num_negative_samples
        self._walker.engine(self._method())

        self.start: dict[str, int] = {}
        self.end: dict[str, int] = {}
        self.dummy_idx = 0
        for of in types:
            self.start[of] = self.dummy_idx
            self.end[of] = self.dummy_idx = self.dummy_idx + int(self.num_nodes_dict[of])
        self.embedding = table(self.dummy_idx + 1, embedding_dim, sparse, embedding)

    def _walker_on(self, edges: Mapping[EdgeType, torch.Tensor], types: list[str]) -> Walker:
        for wanted, known, what in (self.metapath, edges, "edge type"), (types, self.num_nodes_dict, "node type"):
            if absent := [of for of in wanted if of not in known]:
                raise missing(f"{what} {absent[0]!r} of the metapath", list(known))
        nodes = {node_type_of(of): int(self.num_nodes_dict[of]) for of in types}
        return walker_of(nodes, {edge_type_of(of): edges[of] for of in self.metapath})

    def _method(self) -> _methods.MetaPath2Vec:
        return _methods.MetaPath2Vec(
            self.walk_length,
            context_size=self.context_size,
            walks_per_node=self.walks_per_node,
            negative_walks=self.num_negative_samples,
            metapath=[edge_type_of(of) for of in self.metapath],
        )

    def _starts(self) -> int:
        return int(self.num_nodes_dict[self.metapath[0][0]])

    def _has_own_sampling(self) -> bool:
        return is_replaced(self, MetaPath2Vec, ["_sample", "_pos_sample", "_neg_sample"])

    def forward(self, node_type: str, batch: torch.Tensor | None = None) -> torch.Tensor:
        """The rows of these nodes of one type, or of all of that type."""
        return rows_of(self.embedding, self.start[node_type], self.end[node_type], batch)

    def loader(self, **kwargs: Any) -> WalkLoader:
        """It takes a `DataLoader`'s options, and `shard` for a rank's share of the nodes."""
        return WalkLoader(self, **kwargs)

    def _pos_sample(self, batch: torch.Tensor) -> torch.Tensor:
        return self._walker.sample(self._method(), batch)[0]

    def _neg_sample(self, batch: torch.Tensor) -> torch.Tensor:
        return self._walker.sample(self._method(), batch)[1]

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.dummy_idx}, {self.embedding_dim})"


def _counted(edges: Mapping[EdgeType, torch.Tensor]) -> dict[str, int]:
    """Each node type's greatest ID, plus one."""
    counts: dict[str, int] = {}
    for of, pair in edges.items():
        for end, count in zip(of[::2], _graphs.Edges.of(pair).least_sizes(), strict=True):
            counts[end] = max(counts.get(end, 0), count)
    return counts
