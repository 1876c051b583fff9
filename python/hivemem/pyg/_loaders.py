"""PyG's neighbour loaders."""

from __future__ import annotations

import os
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import torch
import torch_geometric.data as pyg_data
import torch_geometric.loader as pyg
from torch_geometric.sampler import BaseSampler, NegativeSampling
from torch_geometric.sampler.base import SubgraphType

from .._batch import Batch
from .._dataset import Dataset
from .._group import Rank, current_rank
from . import _graphs, _order, _seeds
from ._attributes import Attributes, Gatherable, Subgraph, attributes_of, store_of
from ._batches import Batches, describe, subgraph_of
from ._groups import edge_type_of
from ._sampler import Fanouts, NeighborSampler, Output, Runner, random_number

_MOST_DEFAULT_WORKERS = 8


def default_workers(ranks: int | None = None) -> int:
    """This process's share of the cores."""
    rank = current_rank()
    ranks = ranks or (int(os.environ.get("LOCAL_WORLD_SIZE", "1")) if rank is None else rank.size)
    return min(-(-len(os.sched_getaffinity(0)) // ranks), _MOST_DEFAULT_WORKERS)


class _Loader(torch.utils.data.DataLoader[Any]):
    """What both loaders do in place of torch's worker processes and PyG's gathering."""

    data: Any
    input_data: Any
    custom_cls: Callable[[], Any] | None
    transform: Callable[[Any], Any] | None
    transform_sampler_output: Callable[[Output], Output] | None

    # The data that `_attributes` are of, since a program may assign others.
    _seen: tuple[object, Attributes] | None = None
    # The latest epoch's. They keep the copies, indexes and buffers for the next.
    _runner: Runner | None = None
    _gatherable: Gatherable | None = None
    _batches: Callable[[], Batches | None] | None = None

    def _sampler(self) -> Any:
        raise NotImplementedError

    def _describe_seeds(self, batch: Any, metadata: tuple[Any, ...]) -> None:
        raise NotImplementedError

    def _seed_options(self) -> tuple[Any, NegativeSampling | None]:
        raise NotImplementedError

    def _settle(self, seeds: int, shard: Rank | tuple[int, int] | None, options: dict[str, Any]) -> None:
        """Takes what is not torch's out of a `DataLoader`'s options."""
        collate = options.get("collate_fn")
        # Frameworks that build a loader again pass it the collation of the first.
        if collate is not None and not isinstance(getattr(collate, "__self__", None), _Loader):
            raise ValueError("a neighbour loader takes no collate_fn; use transform")
        self._threads: int = options.get("num_workers", default_workers())
        self._prefetch: int | None = options.get("prefetch_factor")
        if shard is None:
            return
        if options.get("sampler") is not None or options.get("batch_sampler") is not None:
            raise ValueError("shard chooses the seeds of each batch, so it takes no sampler or batch_sampler")
        place = (shard.global_index, shard.global_size) if isinstance(shard, Rank) else shard
        dealing = options.pop("batch_size", 1), options.pop("shuffle", False), options.pop("drop_last", False)
        options["batch_sampler"] = _order.Share(seeds, place, *dealing, options.get("generator"))

    def _begin(self, data: object) -> None:
        """Checks all seeds, and makes the copies, so that ranks that are forked later inherit them."""
        self.data = data
        # torch stores the bound method, and that cycle would keep the copies until the collector runs.
        del self.collate_fn
        if isinstance(self._sampler(), NeighborSampler):
            self._prepare()[0].loader(self.input_data, 1)

    def _attributes(self) -> Attributes:
        if self._seen is None or self._seen[0] is not self.data:
            self._seen = self.data, attributes_of(_graphs.checked(self.data))
        return self._seen[1]

    def _has_own(self, method: str) -> bool:
        """Whether a subclass or the instance has another method of this name."""
        inherited = {getattr(kind, method, None) for kind in (_Loader, pyg.NodeLoader, pyg.LinkLoader)}
        return method in vars(self) or getattr(type(self), method) not in inherited

    def _prepare(self) -> tuple[Runner, Gatherable | None, int]:
        if not isinstance(self.data, pyg_data.Data | pyg_data.HeteroData):
            self._seen = None
        # Whatever sees a sampler's output may change its nodes, so their rows cannot be gathered before.
        gathers = self.transform_sampler_output is None and not self._has_own("filter_fn")
        self._gatherable = self._attributes().gatherable(self._sampler()._graph) if gathers else None
        workers = self.num_workers or self._threads
        ahead = workers and (workers * self._prefetch if self._prefetch else workers + 1)
        delivery = {"workers": workers, "prefetch": ahead or None, "in_order": getattr(self, "in_order", True)}
        delivery |= {"timeout": self.timeout} if self.timeout else {}
        tensors = {} if self._gatherable is None else self._gatherable.tensors
        self._runner = Runner(self._sampler(), *self._seed_options(), tensors, delivery, self._runner)
        return self._runner, self._gatherable, ahead

    def __iter__(self) -> Iterator[Any]:  # type: ignore[override]
        sampler = self._sampler()
        is_plain = isinstance(sampler, NeighborSampler) and all(
            getattr(type(sampler), name) is getattr(NeighborSampler, name)
            for name in ("sample_from_nodes", "sample_from_edges")
        )
        wants_processes = self.num_workers and (self.worker_init_fn or self.multiprocessing_context)
        if not is_plain or wants_processes or self._has_own("collate_fn"):
            return super().__iter__()
        runner, gatherable, ahead = self._prepare()
        pins = self.pin_memory and torch.cuda.is_available()

        def finish(sampled: Batch[torch.Tensor], out: Output) -> Any:
            if gatherable is None:
                batch = self.filter_fn(out)
            else:
                subgraph = subgraph_of(out)
                subgraph.rows = {field: sampled[key] for field, key in runner.keys.items()}
                subgraph.stamps = gatherable.stamps
                batch = self._batch(subgraph, out)
            return torch.utils.data._utils.pin_memory.pin_memory(batch) if pins else batch

        batches = Batches(self, runner, _order.runs(self), random_number(self.generator), ahead, finish)
        self._batches = weakref.ref(batches)
        return batches

    def filter_fn(self, out: Output) -> Any:
        """The batch of a sampler's output."""
        if not isinstance(self._sampler(), NeighborSampler):
            return super().filter_fn(out)  # type: ignore[misc]
        if self.transform_sampler_output is not None:
            out = self.transform_sampler_output(out)
        return self._batch(subgraph_of(out), out)

    def _carry(self, subgraph: Subgraph) -> Any:
        return self._attributes().batch(subgraph, self.custom_cls)

    def _batch(self, subgraph: Subgraph, out: Output) -> Any:
        batch = self._carry(subgraph)
        describe(batch, subgraph, out)
        self._describe_seeds(batch, out.metadata)
        return batch if self.transform is None else self.transform(batch)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_seen": None, "_runner": None, "_gatherable": None, "_batches": None}


def _graph_for(sampler: BaseSampler, data: _graphs.Input) -> Dataset | None:
    """The graph that hivemem samples, unless the sampler is another's."""
    if isinstance(sampler, NeighborSampler):
        return sampler._graph
    if isinstance(data, Dataset):
        raise TypeError(f"{type(sampler).__name__} takes no Dataset; give (FeatureStore(data), GraphStore(data))")
    return None


class NeighborLoader(_Loader, pyg.NeighborLoader):
    """PyG's `NeighborLoader`. It also takes a `hivemem.Dataset`, whose tensors may then be given by name.

    Workers are threads, by default this process's share of the cores. `shard` takes a rank's share of the seeds, or
    share `(index, count)`, with as many batches as every other.
    """

    def __init__(
        self,
        data: _graphs.Input,
        num_neighbors: Fanouts,
        input_nodes: Any = None,
        input_time: Any = None,
        replace: bool = False,
        subgraph_type: SubgraphType | str = "directional",
        disjoint: bool = False,
        temporal_strategy: str = "uniform",
        time_attr: str | None = None,
        weight_attr: str | None = None,
        transform: Callable[[Any], Any] | None = None,
        transform_sampler_output: Callable[[Any], Any] | None = None,
        is_sorted: bool = False,
        filter_per_worker: bool | None = None,
        neighbor_sampler: BaseSampler | None = None,
        directed: bool = True,
        *,
        shard: Rank | tuple[int, int] | None = None,
        **kwargs: Any,
    ) -> None:
        data = _graphs.checked(data)
        if input_time is not None and time_attr is None:
            raise ValueError("Received conflicting 'input_time' and 'time_attr': the first needs the second")
        if neighbor_sampler is None:
            modes = subgraph_type, replace, disjoint, temporal_strategy, time_attr, weight_attr
            neighbor_sampler = NeighborSampler(data, num_neighbors, *modes, directed=directed)
        seen, seeds = data, input_nodes
        if graph := _graph_for(neighbor_sampler, data):
            seeds = _seeds.input_nodes(input_nodes, data, graph)
            # The seeds are settled, so PyG needs to know only whether they have a type.
            seen = pyg_data.HeteroData() if isinstance(seeds, tuple) else pyg_data.Data()
        seed_type, ids, _ = pyg.utils.get_input_nodes(seen, seeds)
        input_time = _seeds.per_seed(input_time, data, seed_type, len(ids), "input_time")
        self._settle(len(ids), shard, kwargs)
        if filter_per_worker is None:
            filter_per_worker = pyg.utils.infer_filter_per_worker(data)
        hooks = transform, transform_sampler_output, filter_per_worker
        pyg.NodeLoader.__init__(self, seen, neighbor_sampler, seeds, input_time, *hooks, **kwargs)
        self.input_nodes = input_nodes
        self._begin(data)

    def _sampler(self) -> Any:
        return self.node_sampler

    def _seed_options(self) -> tuple[Any, NegativeSampling | None]:
        return self.input_data.input_type, None

    def _describe_seeds(self, batch: Any, metadata: tuple[Any, ...]) -> None:
        store = store_of(batch, self.input_data.input_type)
        store["input_id"], store["seed_time"] = metadata[:2]
        store["batch_size"] = len(metadata[0])


class LinkNeighborLoader(_Loader, pyg.LinkNeighborLoader):
    """PyG's `LinkNeighborLoader`, with what `NeighborLoader` adds."""

    def __init__(
        self,
        data: _graphs.Input,
        num_neighbors: Fanouts,
        edge_label_index: Any = None,
        edge_label: Any = None,
        edge_label_time: Any = None,
        replace: bool = False,
        subgraph_type: SubgraphType | str = "directional",
        disjoint: bool = False,
        temporal_strategy: str = "uniform",
        neg_sampling: NegativeSampling | dict[str, Any] | str | None = None,
        neg_sampling_ratio: float | None = None,
        time_attr: str | None = None,
        weight_attr: str | None = None,
        transform: Callable[[Any], Any] | None = None,
        transform_sampler_output: Callable[[Any], Any] | None = None,
        is_sorted: bool = False,
        filter_per_worker: bool | None = None,
        neighbor_sampler: BaseSampler | None = None,
        directed: bool = True,
        *,
        shard: Rank | tuple[int, int] | None = None,
        **kwargs: Any,
    ) -> None:
        data = _graphs.checked(data)
        if (edge_label_time is None) != (time_attr is None):
            raise ValueError("Received conflicting 'edge_label_time' and 'time_attr': give both or neither")
        if neighbor_sampler is None:
            modes = subgraph_type, replace, disjoint, temporal_strategy, time_attr, weight_attr
            neighbor_sampler = NeighborSampler(data, num_neighbors, *modes, directed=directed)
        if graph := _graph_for(neighbor_sampler, data):
            seed_type, pairs = _seeds.input_edges(edge_label_index, data, graph)
        else:
            seed_type, pairs = pyg.utils.get_edge_label_index(data, edge_label_index)
        edge_label = _seeds.per_seed(edge_label, data, seed_type, pairs.size(1), "edge_label")
        edge_label_time = _seeds.per_seed(edge_label_time, data, seed_type, pairs.size(1), "edge_label_time")
        self._settle(pairs.size(1), shard, kwargs)
        if filter_per_worker is None:
            filter_per_worker = pyg.utils.infer_filter_per_worker(data)
        # The seeds are settled, so PyG needs to know only whether they have a type.
        seen, seeds = (pyg_data.Data(), pairs) if seed_type is None else (pyg_data.HeteroData(), (seed_type, pairs))
        links = seeds, edge_label, edge_label_time, neg_sampling, neg_sampling_ratio
        hooks = transform, transform_sampler_output, filter_per_worker
        pyg.LinkLoader.__init__(self, seen, neighbor_sampler, *links, *hooks, **kwargs)
        self.edge_label_index = edge_label_index
        self._begin(data)

    def _sampler(self) -> Any:
        return self.link_sampler

    def _seed_options(self) -> tuple[Any, NegativeSampling | None]:
        return edge_type_of(self.input_data.input_type), self.neg_sampling

    def _describe_seeds(self, batch: Any, metadata: tuple[Any, ...]) -> None:
        seed_type = self.input_data.input_type
        store = store_of(batch, seed_type)
        store["input_id"] = metadata[0]
        if self.neg_sampling is None or self.neg_sampling.is_binary():
            store["edge_label_index"], store["edge_label"], store["edge_label_time"] = metadata[1:4]
            return
        sources, destinations = (store_of(batch, seed_type and seed_type[end]) for end in (0, -1))
        sources["src_index"], destinations["dst_pos_index"], destinations["dst_neg_index"] = metadata[1:4]
        sources["seed_time"] = destinations["seed_time"] = metadata[4]
        del store["edge_label_index"], store["edge_label_time"]
