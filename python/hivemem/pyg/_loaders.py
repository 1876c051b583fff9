"""PyG's neighbour loaders."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterator, Mapping
from datetime import timedelta
from typing import Any

import torch
import torch_geometric.data as pyg_data
import torch_geometric.loader as pyg
from torch_geometric.sampler import BaseSampler, NegativeSampling
from torch_geometric.sampler.base import SubgraphType

from .._batch import Batch
from .._dataset import Dataset
from .._group import Rank
from .._keys import EdgeType
from .._statistics import LoaderStatistics
from .._tensor import Tensor
from ..torch._threads import on_torch_threads
from . import _graphs, _order, _seeds
from ._attributes import Attributes, Subgraph, attributes_of, store_of
from ._batches import Batches, describe, describe_original_edges, subgraph_of
from ._blockwise import FirstLayer, Sampling
from ._engine import EngineLoader, Output
from ._groups import EDGES, Field, Group, domain_of, sizes
from ._sampler import Exclude, Fanouts, NeighborSampler
from ._threaded import ThreadedLoader, take_share


class _Loader(ThreadedLoader):
    """What both loaders do in place of PyG's gathering."""

    data: Any
    input_data: Any
    custom_cls: Callable[[], Any] | None
    model: torch.nn.Module | None = None
    transform: Callable[[Any], Any] | None
    transform_sampler_output: Callable[[Output], Output] | None

    # The data that `_attributes` are of, since a program may assign others.
    _seen: tuple[object, Attributes] | None = None
    # The latest epoch's. It keeps the indexes and buffers for the next.
    _engine: EngineLoader | None = None
    # What the model's first layer is, for such batches.
    _found: tuple[tuple[object, Sampling], FirstLayer | None] | None = None
    _batches: Callable[[], Batches | None] | None = None

    def _sampler(self) -> Any:
        raise NotImplementedError

    def _describe_seeds(self, batch: Any, out: Output) -> None:
        raise NotImplementedError

    def _seed_group(self) -> Group:
        raise NotImplementedError

    def _negatives(self) -> NegativeSampling | None:
        return None

    def _settle(
        self,
        seeds: tuple[_graphs.Input, Group, torch.Tensor],
        shard: Rank | tuple[int, int] | None,
        options: dict[str, Any],
    ) -> None:
        """Takes what is not torch's out of a `DataLoader`'s options.

        `seeds` are the data, and the type and the IDs of the nodes that the seeds belong to.
        """
        self._settle_workers(options)
        if shard is not None:
            data, group, nodes = seeds
            take_share(options, shard, nodes, attributes_of(data).sharded(group))

    def _begin(self, data: object, **arguments: Any) -> None:
        """Checks all seeds and makes the indexes, so that ranks that are forked later inherit them.

        Lightning builds a loader again from those of its attributes that are named like parameters. With the sampler
        and the other `arguments` among them, it gets one that differs only in the order of its seeds.
        """
        self.data = data
        vars(self).update(arguments, neighbor_sampler=self._sampler())
        # torch stores the bound method, and that cycle would keep the graph until the collector runs.
        del self.collate_fn
        if isinstance(self._sampler(), NeighborSampler):
            self._prepare()[0].check(self.input_data)

    def _attributes(self) -> Attributes:
        if self._seen is None or self._seen[0] is not self.data:
            self._seen = self.data, attributes_of(_graphs.checked(self.data))
        return self._seen[1]

    def _has_own(self, method: str) -> bool:
        """Whether a subclass or the instance has another method of this name."""
        inherited = {getattr(kind, method, None) for kind in (_Loader, pyg.NodeLoader, pyg.LinkLoader)}
        return method in vars(self) or getattr(type(self), method) not in inherited

    def _shows_output(self) -> bool:
        """Whatever sees a sampler's output may change its nodes, so their rows cannot be gathered before."""
        return self.transform_sampler_output is not None or self._has_own("filter_fn")

    def _first_layer(self) -> FirstLayer | None:
        """The sums that can stand in for a batch's last hop, if nothing but the model looks at that hop."""
        sampler, whole = self._sampler(), self._attributes().whole
        if self.model is None or self.transform is not None or self._shows_output() or _has_matrix(self.data):
            return None
        is_directional = SubgraphType(sampler.subgraph_type) == SubgraphType.directional
        if not is_directional or sampler.sample_direction != "forward" or not sampler.num_neighbors.num_hops:
            return None
        sampling = Sampling.of(sizes(sampler._graph), sampler.num_neighbors.num_hops, self._seed_group(), whole)
        if self._found is None or self._found[0] != (self.model, sampling):
            self._found = (self.model, sampling), FirstLayer.find(FirstLayer.unwrapped(self.model), sampling)
        found = self._found[1]
        return found if found is not None and found.suits(whole) else None

    def _prepare(self) -> tuple[EngineLoader, dict[Field, Tensor], FirstLayer | None]:
        if not isinstance(self.data, pyg_data.Data | pyg_data.HeteroData):
            self._seen = None
        sampler, workers = self._sampler(), self._workers()
        buffers = None if self.model is None else FirstLayer.unwrapped(self.model)._memory
        tensors, first_layer = self._attributes().begin_epoch(sampler._graph, workers, buffers), self._first_layer()
        if self._shows_output():
            tensors = {}
        elif first_layer is not None:
            tensors = {field: tensor for field, tensor in tensors.items() if domain_of(field[0]) == "node"}
        seeds = self._seed_group(), self._negatives()
        ragged = self._attributes().ragged if tensors else {}
        self._engine = EngineLoader(sampler, *seeds, tensors, self._prefetching(), self._engine, first_layer, ragged)
        return self._engine, tensors, first_layer

    def __iter__(self) -> Iterator[Any]:  # type: ignore[override]
        sampler = self._sampler()
        is_plain = isinstance(sampler, NeighborSampler) and all(
            getattr(type(sampler), name) is getattr(NeighborSampler, name)
            for name in ("sample_from_nodes", "sample_from_edges")
        )
        if not is_plain or self._wants_processes() or self._has_own("collate_fn"):
            return super().__iter__()
        engine, tensors, first_layer = self._prepare()

        def finish(sampled: Batch[torch.Tensor], out: Output) -> Any:
            if self._shows_output():
                return self._pinned(self.filter_fn(out))
            subgraph = subgraph_of(out)
            subgraph.rows, subgraph.sources = {field: sampled[key] for field, key in engine.keys.items()}, tensors
            if first_layer is None:
                return self._pinned(self._batch(subgraph, out))
            subgraph.ids |= dict.fromkeys(subgraph.edge_index)
            with on_torch_threads():
                batch, whole = self._batch(subgraph, out), self._attributes().whole
            made = {sum_: key for sum_, (field, key) in engine.sums.items() if whole(field) is tensors[field]}
            first_layer.attach(batch, sampled, made, whole, max(self._workers(), 1))
            return self._pinned(batch)

        batches = Batches(self, engine, _order.positions(self), self._epoch_number(), finish)
        self._batches = weakref.ref(batches)
        return batches

    def statistics(self) -> LoaderStatistics:
        """The hit rate and the traffic of the latest epoch, for tensors on disk and sharded ones."""
        return (self._engine or self._prepare()[0]).loader.statistics()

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
        self._describe_seeds(batch, out)
        return batch if self.transform is None else self.transform(batch)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_seen": None, "_engine": None, "_found": None, "_batches": None}


def _has_matrix(data: _graphs.Input) -> bool:
    is_data = isinstance(data, pyg_data.Data | pyg_data.HeteroData)
    return is_data and any("adj_t" in store or "adj" in store for store in data.edge_stores)  # type: ignore[union-attr]


def _graph_for(sampler: BaseSampler, data: _graphs.Input) -> Dataset | None:
    """The graph that hivemem samples, unless the sampler is another's."""
    if isinstance(sampler, NeighborSampler):
        return sampler._graph
    if isinstance(data, Dataset):
        raise TypeError(f"{type(sampler).__name__} takes no Dataset; give (FeatureStore(data), GraphStore(data))")
    return None


def _with_options(sampler: BaseSampler, options: Mapping[str, Any]) -> BaseSampler:
    """PyG ignores the options of sampling where it is given a sampler. Those that keep the answer out must hold."""
    given = {name: value for name, value in options.items() if value and value != "nothing"}
    if options.get("time_window") is not None:
        given["time_window"] = options["time_window"]
    if isinstance(sampler, NeighborSampler):
        return sampler._with_options(given)
    if given:
        raise ValueError(f"{type(sampler).__name__} knows no {' or '.join(given)}; use hivemem.pyg.NeighborSampler")
    return sampler


def _conflict(name: str, times: object, time_attr: str | None) -> ValueError:
    state, other = ("not set" if value is None else "set" for value in (times, time_attr))
    return ValueError(
        f"Received conflicting '{name}' and 'time_attr' arguments: '{name}' is {state} while 'time_attr' is {other}. "
        "Give both to sample by time, or neither."
    )


class NeighborLoader(_Loader, pyg.NeighborLoader):
    """PyG's `NeighborLoader`. It also takes a `hivemem.Dataset`, whose tensors may then be given by name.

    Workers are threads, by default this process's share of the cores. `shard` takes a rank's share of the seeds, or
    share `(index, count)`, with as many batches as every other. `strictly_before`, `time_window` and `reverse_types`
    are as for `NeighborSampler`.

    `model` is the `Blockwise` that will read the batches. Where that is exact, the loader then sums the last hop's rows
    for its first layer, and a batch has neither that hop's nodes nor any edges.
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
        model: torch.nn.Module | None = None,
        shard: Rank | tuple[int, int] | None = None,
        reverse_types: Mapping[EdgeType, EdgeType] | None = None,
        strictly_before: bool = False,
        time_window: float | timedelta | None = None,
        custom_cls: Callable[[], Any] | None = None,
        input_id: torch.Tensor | None = None,
        **kwargs: Any,
    ) -> None:
        data = _graphs.checked(data)
        if input_time is not None and time_attr is None:
            raise _conflict("input_time", input_time, time_attr)
        own: dict[str, Any] = {"reverse_types": reverse_types, "strictly_before": strictly_before}
        own["time_window"] = time_window
        if neighbor_sampler is None:
            modes = subgraph_type, replace, disjoint, temporal_strategy, time_attr, weight_attr
            neighbor_sampler = NeighborSampler(data, num_neighbors, *modes, directed=directed, **own)
        neighbor_sampler = _with_options(neighbor_sampler, own)
        seen, seeds = data, input_nodes
        if graph := _graph_for(neighbor_sampler, data):
            seeds = _seeds.input_nodes(input_nodes, data, graph)
            # The seeds are settled, so PyG needs to know only whether they have a type.
            seen = pyg_data.HeteroData() if isinstance(seeds, tuple) else pyg_data.Data()
        seed_type, ids, _ = pyg.utils.get_input_nodes(seen, seeds)
        input_time = _seeds.per_node(input_time, data, seed_type, ids, "input_time")
        self._settle((data, seed_type, ids), shard, kwargs)
        if filter_per_worker is None:
            filter_per_worker = pyg.utils.infer_filter_per_worker(data)
        hooks = transform, transform_sampler_output, filter_per_worker, custom_cls, input_id
        pyg.NodeLoader.__init__(self, seen, neighbor_sampler, seeds, input_time, *hooks, **kwargs)
        self._begin(data, model=model, num_neighbors=num_neighbors, input_nodes=input_nodes, time_attr=time_attr)

    def _sampler(self) -> Any:
        return self.node_sampler

    def _seed_group(self) -> Group:
        group: Group = self.input_data.input_type
        return group

    def _describe_seeds(self, batch: Any, out: Output) -> None:
        describe_original_edges(batch, out)
        store = store_of(batch, self.input_data.input_type)
        store["input_id"], store["seed_time"] = out.metadata[:2]
        store["batch_size"] = len(out.metadata[0])


class LinkNeighborLoader(_Loader, pyg.LinkNeighborLoader):
    """PyG's `LinkNeighborLoader`, with what `NeighborLoader` adds.

    As in PyG, a seed link may be among the edges of its own batch. `exclude="answers"` keeps the batch's seed links
    and their reverses out. The other values are those of `hivemem.LinkNeighborLoader`.
    """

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
        model: torch.nn.Module | None = None,
        shard: Rank | tuple[int, int] | None = None,
        exclude: Exclude = "nothing",
        reverse_types: Mapping[EdgeType, EdgeType] | None = None,
        strictly_before: bool = False,
        time_window: float | timedelta | None = None,
        custom_cls: Callable[[], Any] | None = None,
        input_id: torch.Tensor | None = None,
        **kwargs: Any,
    ) -> None:
        data = _graphs.checked(data)
        if (edge_label_time is None) != (time_attr is None):
            raise _conflict("edge_label_time", edge_label_time, time_attr)
        own: dict[str, Any] = {"exclude": exclude, "reverse_types": reverse_types, "strictly_before": strictly_before}
        own["time_window"] = time_window
        if neighbor_sampler is None:
            modes = subgraph_type, replace, disjoint, temporal_strategy, time_attr, weight_attr
            neighbor_sampler = NeighborSampler(data, num_neighbors, *modes, directed=directed, **own)
        neighbor_sampler = _with_options(neighbor_sampler, own)
        if graph := _graph_for(neighbor_sampler, data):
            seed_type, pairs = _seeds.input_edges(edge_label_index, data, graph)
        else:
            seed_type, pairs = pyg.utils.get_edge_label_index(data, edge_label_index)
        edge_label = _seeds.per_link(edge_label, data, seed_type, pairs, "edge_label")
        edge_label_time = _seeds.per_link(edge_label_time, data, seed_type, pairs, "edge_label_time")
        self._settle((data, seed_type and seed_type[-1], pairs[1]), shard, kwargs)
        if filter_per_worker is None:
            filter_per_worker = pyg.utils.infer_filter_per_worker(data)
        # The seeds are settled, so PyG needs to know only whether they have a type.
        seen, seeds = (pyg_data.Data(), pairs) if seed_type is None else (pyg_data.HeteroData(), (seed_type, pairs))
        links = seeds, edge_label, edge_label_time, neg_sampling, neg_sampling_ratio
        hooks = transform, transform_sampler_output, filter_per_worker, custom_cls, input_id
        pyg.LinkLoader.__init__(self, seen, neighbor_sampler, *links, *hooks, **kwargs)
        given = {"edge_label_index": edge_label_index, "edge_label": edge_label, "edge_label_time": edge_label_time}
        self._begin(data, model=model, num_neighbors=num_neighbors, time_attr=time_attr, input_id=input_id, **given)

    def _sampler(self) -> Any:
        return self.link_sampler

    def _seed_group(self) -> Group:
        return self.input_data.input_type or EDGES

    def _negatives(self) -> NegativeSampling | None:
        return self.neg_sampling

    def _describe_seeds(self, batch: Any, out: Output) -> None:
        seed_type, metadata = self.input_data.input_type, out.metadata
        store = store_of(batch, seed_type)
        store["input_id"] = metadata[0]
        if self.neg_sampling is None or self.neg_sampling.is_binary():
            store["edge_label_index"], store["edge_label"], store["edge_label_time"] = metadata[1:4]
            return
        sources, destinations = (store_of(batch, seed_type and seed_type[end]) for end in (0, -1))
        sources["src_index"], destinations["dst_pos_index"], destinations["dst_neg_index"] = metadata[1:4]
        sources["seed_time"] = destinations["seed_time"] = metadata[4]
        del store["edge_label_index"], store["edge_label_time"]
