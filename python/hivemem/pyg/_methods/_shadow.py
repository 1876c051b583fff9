"""ShaDow's sampler."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import torch
import torch_geometric.data as pyg

from ..._batch import Batch
from ..._group import Rank
from ..._methods import Shadow
from .. import _graphs, _seeds
from .._attributes import attributes_of
from .._groups import NODES
from .._rows import Rows
from ._loader import Epoch, Homogeneous, MethodLoader, snapshot


class ShaDowKHopSampler(MethodLoader):
    """PyG's `ShaDowKHopSampler`. `shard` takes a rank's share of the roots, with as many batches as every other."""

    def __init__(
        self,
        data: _graphs.Input,
        depth: int,
        num_neighbors: int,
        node_idx: Any = None,
        replace: bool = False,
        *,
        shard: Rank | tuple[int, int] | None = None,
        **kwargs: Any,
    ) -> None:
        self.data, self._edges = snapshot(data), Homogeneous(data, self)
        self.depth, self.num_neighbors, self.replace = depth, num_neighbors, replace
        roots = _seeds.input_nodes(node_idx, data, self._edges.graph, "node_idx")
        self.node_idx = roots.nonzero().view(-1).cpu() if roots.dtype == torch.bool else roots.clone()
        super().__init__(self.node_idx, shard, kwargs, attributes_of(data).sharded(NODES))

    def _prepare(self, options: Mapping[str, Any]) -> Epoch:
        method = Shadow(self.depth, self.num_neighbors, replace=bool(self.replace))
        engine, carry = self._edges.epoch(self.data, {**options, "method": method})
        labels_nodes = attributes_of(self.data).whole((NODES, "y")) is not None

        def finish(sampled: Batch[torch.Tensor]) -> Any:
            attributes, roots = carry(sampled).to_dict(), sampled.arrays["root_n_id"]
            attributes.pop("num_nodes", None)
            if labels_nodes:
                attributes["y"] = Rows().select((NODES, "y"), attributes["y"], roots, 0)
            batch = pyg.Batch()
            batch.update(attributes | {"batch": sampled.batch, "ptr": sampled.arrays["ptr"], "root_n_id": roots})
            return batch

        return Epoch(engine, finish)
