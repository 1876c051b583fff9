"""The Node2Vec model."""

from __future__ import annotations

from typing import Any

import torch
import torch_geometric.nn as pyg
from torch_geometric.utils.num_nodes import maybe_num_nodes

from ... import _methods
from ..._dataset import Dataset
from .. import _graphs
from .._copies import Copy
from .._groups import edge_type_of, node_type_of
from ._walks import MakeEmbedding, Walker, WalkLoader, Windows, is_replaced, rows_of, table, walker_of


class Node2Vec(pyg.Node2Vec):
    """PyG's `Node2Vec`, with any `p` and `q`. It also takes a `hivemem.Dataset` for `edge_index`.

    `embedding` makes the table from its numbers of rows and columns. With `hivemem.torch.Embedding`, all ranks train one.
    """

    def __init__(
        self,
        edge_index: torch.Tensor | Dataset,
        embedding_dim: int,
        walk_length: int,
        context_size: int,
        walks_per_node: int = 1,
        p: float = 1.0,
        q: float = 1.0,
        num_negative_samples: int = 1,
        num_nodes: int | None = None,
        sparse: bool = False,
        *,
        embedding: MakeEmbedding | None = None,
    ) -> None:
        # PyG's own needs pyg-lib.
        torch.nn.Module.__init__(self)
        if walk_length < context_size:
            raise ValueError(f"a walk of {walk_length} nodes has no window of context_size {context_size}")
        if not isinstance(edge_index, torch.Tensor | Dataset):
            raise TypeError(f"edge_index is a torch tensor or a hivemem.Dataset, not {type(edge_index).__name__}")
        if not isinstance(edge_index, Dataset):
            nodes = {node_type_of(None): int(maybe_num_nodes(edge_index, num_nodes))}
            self._walker = walker_of(nodes, {edge_type_of(None): edge_index})
        elif num_nodes in (None, edge_index.num_nodes):
            self._walker = Walker(Copy(_graphs.bare(edge_index)))
        else:
            raise ValueError(f"num_nodes is {num_nodes}, but the dataset has {edge_index.num_nodes}")
        self.num_nodes, self.embedding_dim, self.EPS = self._walker.graph.num_nodes, embedding_dim, 1e-15
        self.walk_length, self.context_size, self.walks_per_node = walk_length - 1, context_size, walks_per_node
        self.p, self.q, self.num_negative_samples = p, q, num_negative_samples
        self._walker.engine(self._method())
        self.embedding = table(self.num_nodes, embedding_dim, sparse, embedding)

    def _method(self) -> _methods.Node2Vec:
        return _methods.Node2Vec(
            self.walk_length,
            context_size=self.context_size,
            walks_per_node=self.walks_per_node,
            negative_walks=self.num_negative_samples,
            p=self.p,
            q=self.q,
        )

    def _starts(self) -> int:
        return self.num_nodes

    def _has_own_sampling(self) -> bool:
        return is_replaced(self, Node2Vec, ["sample", "pos_sample", "neg_sample"])

    def _sample(self, batch: torch.Tensor) -> Windows:
        return self.sample(batch)

    def forward(self, batch: torch.Tensor | None = None) -> torch.Tensor:
        """The rows of these nodes, or of all."""
        return rows_of(self.embedding, 0, self.num_nodes, batch)

    def loader(self, **kwargs: Any) -> WalkLoader:
        """It takes a `DataLoader`'s options, and `shard` for a rank's share of the nodes."""
        return WalkLoader(self, **kwargs)

    def pos_sample(self, batch: torch.Tensor) -> torch.Tensor:
        """Returns windows of random walks that start at these nodes."""
        return self._walker.sample(self._method(), batch)[0]

    def neg_sample(self, batch: torch.Tensor) -> torch.Tensor:
        """Returns windows that start at these nodes and go on with random ones."""
        return self._walker.sample(self._method(), batch)[1]

    def sample(self, batch: list[int] | torch.Tensor) -> Windows:
        """Returns the positive and the negative windows for these nodes, as `loader` gives them."""
        starts = torch.as_tensor(batch, dtype=torch.long) if isinstance(batch, list) else batch
        return self.pos_sample(starts), self.neg_sample(starts)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.num_nodes}, {self.embedding_dim})"
