"""PyG's data modules for Lightning, over hivemem's loaders."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

import torch
from torch_geometric.data import lightning as pyg
from torch_geometric.data.lightning.datamodule import split_kwargs
from torch_geometric.sampler import BaseSampler

from .._dataset import Dataset
from . import _graphs
from ._groups import group_of, is_hetero
from ._loaders import LinkNeighborLoader, NeighborLoader
from ._sampler import NeighborSampler

_SPLITS = {"train": ["train"], "val": ["val", "valid"], "test": ["test"], "pred": ["pred"]}


def _initialise(module: Any, init: Callable[..., None], given: dict[str, Any], sampler_name: str) -> None:
    """Runs PyG's `init` on the `given` arguments, with hivemem's sampler in the place of the one that it would make."""
    data, loader, options = given["data"], given.get("loader", "neighbor"), given.pop("kwargs", {})
    if given.get(sampler_name) is None and loader == "full" and isinstance(data, Dataset):
        raise TypeError('loader="full" gives the data themselves as the batch, so it takes a Data and no Dataset')
    if given.get(sampler_name) is None and loader in ("neighbor", "link_neighbor"):
        sampling, loading = split_kwargs(options, NeighborSampler)
        eval_sampling, eval_loading = split_kwargs(given.get("eval_loader_kwargs") or {}, NeighborSampler)
        own = {sampler_name: NeighborSampler(data, **sampling), "eval_loader_kwargs": eval_loading or None}
        init(**(given | own), **loading)
        if eval_sampling:
            module.eval_graph_sampler = NeighborSampler(data, **(sampling | eval_sampling))
        module.loader = loader
        module.kwargs = {name: value for name, value in options.items() if name != "shuffle"} | module.kwargs
    else:
        init(**given, **options)
    # PyG's default is no workers, and hivemem's is a thread for each core.
    if isinstance(getattr(module, "graph_sampler", None), NeighborSampler) and "num_workers" not in options:
        del module.loader_kwargs["num_workers"]
        if "num_workers" not in (given.get("eval_loader_kwargs") or {}):
            del module.eval_loader_kwargs["num_workers"]


def _arguments(init: Callable[..., None], *args: Any, **kwargs: Any) -> dict[str, Any]:
    return dict(inspect.signature(init).bind(*args, **kwargs).arguments)


def _split_of(data: Dataset, prefixes: list[str]) -> Any:
    """The seeds that PyG would find by their name among a `Data`'s attributes."""
    for name in (f"{prefix}_{ending}" for prefix in prefixes for ending in ("mask", "idx", "index")):
        keys = [key for key in data if (key if isinstance(key, str) else key[1]) == name]
        if len(keys) > 1:
            raise ValueError(f"several types have a tensor {name!r}, so the input nodes must be given")
        if keys and not is_hetero(data):
            return name
        if keys:
            node_type = next(iter(data.node_types)) if isinstance(keys[0], str) else keys[0][0]
            return group_of(node_type, True), name
    return None


class LightningNodeData(pyg.LightningNodeData):
    """PyG's `LightningNodeData`, whose loaders are `hivemem.pyg.NeighborLoader`. It also takes a `hivemem.Dataset`."""

    def __init__(self, data: _graphs.Input, *args: Any, **kwargs: Any) -> None:
        given = _arguments(super().__init__, data, *args, **kwargs)
        for split, prefixes in _SPLITS.items():
            if isinstance(data, Dataset) and given.get(f"input_{split}_nodes") is None:
                given[f"input_{split}_nodes"] = _split_of(data, prefixes)
        _initialise(self, super().__init__, given, "node_sampler")

    def dataloader(
        self,
        input_nodes: Any,
        input_time: Any = None,
        input_id: torch.Tensor | None = None,
        node_sampler: BaseSampler | None = None,
        **kwargs: Any,
    ) -> Any:
        """Makes hivemem's loader for one split of the nodes."""
        if not isinstance(node_sampler, NeighborSampler):
            return super().dataloader(input_nodes, input_time, input_id, node_sampler, **kwargs)
        kwargs |= {"neighbor_sampler": node_sampler, "time_attr": node_sampler.time_attr, "input_id": input_id}
        return NeighborLoader(self.data, node_sampler.num_neighbors, input_nodes, input_time, **kwargs)


class LightningLinkData(pyg.LightningLinkData):
    """PyG's `LightningLinkData`, whose loaders are `hivemem.pyg.LinkNeighborLoader`. It also takes a dataset."""

    def __init__(self, data: _graphs.Input, *args: Any, **kwargs: Any) -> None:
        _initialise(self, super().__init__, _arguments(super().__init__, data, *args, **kwargs), "link_sampler")

    def dataloader(
        self,
        input_edges: Any,
        input_labels: Any = None,
        input_time: Any = None,
        input_id: torch.Tensor | None = None,
        link_sampler: BaseSampler | None = None,
        **kwargs: Any,
    ) -> Any:
        """Makes hivemem's loader for one split of the links."""
        if not isinstance(link_sampler, NeighborSampler):
            return super().dataloader(input_edges, input_labels, input_time, input_id, link_sampler, **kwargs)
        kwargs |= {"neighbor_sampler": link_sampler, "time_attr": link_sampler.time_attr, "input_id": input_id}
        return LinkNeighborLoader(
            self.data, link_sampler.num_neighbors, input_edges, input_labels, input_time, **kwargs
        )
