"""GraphSAINT's samplers."""

from __future__ import annotations

import dataclasses
import operator
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from ..._arrays import NDArray
from ..._batch import Batch
from ..._group import Rank, shard_of
from ..._loader import NeighborLoader
from ..._methods import GraphSaint
from ..._tensor import wrap
from .. import _graphs
from .._attributes import attributes_of
from .._groups import EDGES, NODES
from .._rows import Rows
from .._threaded import Given
from ._loader import Epoch, Homogeneous, MethodLoader
from ._saved import kept


class _GraphSAINTSampler(MethodLoader):
    node_norm: torch.Tensor
    edge_norm: torch.Tensor

    def __init__(
        self,
        data: _graphs.Input,
        batch_size: int,
        num_steps: int = 1,
        sample_coverage: int = 0,
        save_dir: str | os.PathLike[str] | None = None,
        log: bool = True,
        *,
        shard: Rank | tuple[int, int] | None = None,
        **kwargs: Any,
    ) -> None:
        """`shard` takes a rank's share of the steps, which are rounded up to give all as many."""
        if hasattr(self, "_sample_nodes"):
            raise TypeError(f"the engine draws the nodes, so {type(self).__name__}._sample_nodes would never be called")
        self.data, self._edges = data, Homogeneous(data, self)
        self._batch_size, self.num_steps = batch_size, operator.index(num_steps)
        self.sample_coverage, self.save_dir, self.log = sample_coverage, save_dir, log
        self.N, self.E = self._edges.graph.num_nodes, self._edges.graph.num_edges
        if self.num_steps < 0:
            raise ValueError(f"num_steps cannot be {num_steps}")
        if sample_coverage > 0:
            self.node_norm, self.edge_norm = map(torch.from_numpy, self._norms())
        ranks = 1 if shard is None else max(shard_of(shard)[1], 1)
        steps = torch.arange(-(-self.num_steps // ranks) * ranks, device="cpu")
        super().__init__(steps, shard, kwargs | {"batch_size": 1} if kwargs.get("batch_sampler") is None else kwargs)
        # Lightning builds a loader again from its attributes. torch has no more use for this one.
        vars(self)["batch_size"] = Given(batch_size)

    def _method(self) -> GraphSaint:
        raise NotImplementedError

    def _norms(self) -> list[NDArray]:
        for group, name in (NODES, "node_norm"), (EDGES, "edge_norm"):
            if attributes_of(self.data).whole((group, name)) is not None:
                raise ValueError(f"the graph has an attribute {name}, which the sampler's would replace; rename it")
        graph, method = self._edges.graph, dataclasses.replace(self._method(), coverage=self.sample_coverage)

        def estimate() -> list[NDArray]:
            norms = NeighborLoader(graph, method=method, batch_size=self._batch_size)._native.norms()
            return [wrap(tensor).torch().numpy() for tensor in norms or []]

        path = None if self.save_dir is None else Path(self.save_dir, type(self).__name__.lower())
        settings = method.draw, method.walk_length, int(method.coverage), int(self._batch_size)
        return kept(path, graph, settings, estimate, "Compute GraphSAINT normalization" if self.log else None)

    def _prepare(self, options: Mapping[str, Any]) -> Epoch:
        method = dataclasses.replace(self._method(), steps=len(self._seeds))
        engine, carry = self._edges.epoch(self.data, {**options, "method": method, "batch_size": self._batch_size})
        norms = {name: getattr(self, name) for name in ("node_norm", "edge_norm") if self.sample_coverage > 0}
        rows = Rows()

        def finish(sampled: Batch[torch.Tensor]) -> Any:
            batch = carry(sampled)
            batch.num_nodes = len(sampled.n_id)
            for group, name, ids in (NODES, "node_norm", sampled.n_id), (EDGES, "edge_norm", sampled.e_id):
                if name in norms:
                    batch[name] = rows.select((group, name), norms[name], ids, 0)
            return batch

        return Epoch(engine, finish)


class GraphSAINTNodeSampler(_GraphSAINTSampler):
    """PyG's `GraphSAINTNodeSampler`, which draws `batch_size` nodes by their out-degrees."""

    def _method(self) -> GraphSaint:
        return GraphSaint("nodes")


class GraphSAINTEdgeSampler(_GraphSAINTSampler):
    """PyG's `GraphSAINTEdgeSampler`. As in the paper, it draws edges by the reciprocals of their ends' degrees."""

    def _method(self) -> GraphSaint:
        return GraphSaint("edges")


class GraphSAINTRandomWalkSampler(_GraphSAINTSampler):
    """PyG's `GraphSAINTRandomWalkSampler`, which draws `batch_size` walks. A walk stays at a dead end."""

    def __init__(
        self,
        data: _graphs.Input,
        batch_size: int,
        walk_length: int,
        num_steps: int = 1,
        sample_coverage: int = 0,
        save_dir: str | os.PathLike[str] | None = None,
        log: bool = True,
        *,
        shard: Rank | tuple[int, int] | None = None,
        **kwargs: Any,
    ) -> None:
        self.walk_length = walk_length
        super().__init__(data, batch_size, num_steps, sample_coverage, save_dir, log, shard=shard, **kwargs)

    def _method(self) -> GraphSaint:
        return GraphSaint("walks", walk_length=self.walk_length)
