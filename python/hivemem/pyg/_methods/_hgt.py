"""HGT's sampler and loader."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from ..._methods import Hgt
from .. import _graphs
from .._groups import node_type_of
from .._loaders import NeighborLoader
from .._sampler import NeighborSampler

Samples: TypeAlias = Sequence[int] | Mapping[str, Sequence[int]]


class HGTSampler(NeighborSampler):
    """PyG's `HGTSampler`. Edges need no order and are always shared, whatever `is_sorted` and `share_memory` say."""

    def __init__(
        self, data: _graphs.Input, num_samples: Samples, is_sorted: bool = False, share_memory: bool = False
    ) -> None:
        self.num_samples = num_samples
        super().__init__(data, [], "induced")

    def _method(self) -> Hgt:
        if not isinstance(self.num_samples, Mapping):
            return Hgt(list(self.num_samples))
        return Hgt(samples_of={node_type_of(of): list(samples) for of, samples in self.num_samples.items()})


class HGTLoader(NeighborLoader):
    """PyG's `HGTLoader`, with the `shard` and the kinds of data that `NeighborLoader` takes."""

    def __init__(
        self,
        data: _graphs.Input,
        num_samples: Samples,
        input_nodes: Any,
        is_sorted: bool = False,
        transform: Callable[[Any], Any] | None = None,
        transform_sampler_output: Callable[[Any], Any] | None = None,
        filter_per_worker: bool | None = None,
        **kwargs: Any,
    ) -> None:
        if kwargs.get("neighbor_sampler") is None:
            kwargs["neighbor_sampler"] = HGTSampler(data, num_samples)
        self.num_samples = num_samples
        kwargs |= {"transform": transform, "transform_sampler_output": transform_sampler_output, "num_neighbors": []}
        super().__init__(data, input_nodes=input_nodes, filter_per_worker=filter_per_worker, **kwargs)
