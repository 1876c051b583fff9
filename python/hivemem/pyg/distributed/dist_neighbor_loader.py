"""The node loader of one part."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch_geometric.sampler.base import SubgraphType

from .._loaders import NeighborLoader
from .._sampler import Fanouts
from ._joining import Stores
from .dist_context import DistContext
from .dist_loader import DistLoader
from .dist_neighbor_sampler import DistNeighborSampler


class DistNeighborLoader(DistLoader, NeighborLoader):
    """PyG's `DistNeighborLoader`. With `async_sampling`, at least `concurrency` threads make batches ahead."""

    def __init__(
        self,
        data: Stores,
        num_neighbors: Fanouts,
        master_addr: str | None,
        master_port: int | str | None,
        current_ctx: DistContext,
        input_nodes: Any = None,
        input_time: Any = None,
        dist_sampler: DistNeighborSampler | None = None,
        replace: bool = False,
        subgraph_type: SubgraphType | str = "directional",
        disjoint: bool = False,
        temporal_strategy: str = "uniform",
        time_attr: str | None = None,
        transform: Callable[[Any], Any] | None = None,
        concurrency: int = 1,
        num_rpc_threads: int = 16,
        filter_per_worker: bool | None = False,
        async_sampling: bool = True,
        device: torch.device | None = None,
        **kwargs: Any,
    ) -> None:
        stores = self._join(data, current_ctx, (master_addr, master_port), concurrency, async_sampling, kwargs)
        modes = replace, subgraph_type, disjoint, temporal_strategy, time_attr, concurrency, device
        self.num_rpc_threads = num_rpc_threads
        self.dist_sampler = dist_sampler or DistNeighborSampler(
            current_ctx, stores, num_neighbors, self.channel, *modes, weight_attr=kwargs.pop("weight_attr", None)
        )
        kwargs |= {"time_attr": time_attr, "transform": transform, "filter_per_worker": filter_per_worker}
        super().__init__(stores, num_neighbors, input_nodes, input_time, neighbor_sampler=self.dist_sampler, **kwargs)
