"""HGT's sampler and loader."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from ..._methods import Hgt
from .. import _graphs
from .._groups import node_type_of
from .._loaders import NeighborLoader
from .._sampler import NeighborSampler

Samples: TypeAlias = Sequence[int] | Mapping[str, Sequence[int]]
_OF_ANY_NODE_LOADER = {"shard", "custom_cls", "input_id"}


class HGTSampler(NeighborSampler):
    """PyG's `HGTSampler`. Edges need no order and are always shared, whatever `is_sorted` and `share_memory` say."""

    def __init__(
        self, data: _graphs.Input, num_samples: Samples, is_sorted: bool = False, share_memory: bool = False
    ) -> None:
        by_type = num_samples if isinstance(num_samples, Mapping) else {"": num_samples}
        if not all(isinstance(of, str) and isinstance(samples, Iterable) for of, samples in by_type.items()):
            raise TypeError(f"num_samples is a number for each hop, or those for each node type, not {num_samples!r}")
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
        if refused := kwargs.keys() & inspect.signature(NeighborLoader).parameters.keys() - _OF_ANY_NODE_LOADER:
            raise TypeError(f"{min(refused)} is an option of neighbour sampling, and HGTLoader cannot follow it")
        self.num_samples, kwargs["neighbor_sampler"] = num_samples, HGTSampler(data, num_samples)
        kwargs |= {"transform": transform, "transform_sampler_output": transform_sampler_output, "num_neighbors": []}
        super().__init__(data, input_nodes=input_nodes, filter_per_worker=filter_per_worker, **kwargs)
