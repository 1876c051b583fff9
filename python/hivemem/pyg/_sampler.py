"""PyG's sampler interface, and running the engine's loaders for it."""

from __future__ import annotations

import copy
import math
import warnings
from collections.abc import Mapping
from typing import Any, Literal, TypeAlias

import torch
from torch_geometric import sampler as pyg
from torch_geometric.sampler.base import SubgraphType

from .. import _loader as engine
from .._batch import Batch
from .._dataset import Dataset
from .._keys import EdgeType, Key
from .._tensor import Tensor
from . import _copies, _graphs
from ._attributes import attributes_of
from ._groups import Field, domain_of, edge_type_of, is_hetero, key_of, node_type_of

Inputs: TypeAlias = pyg.NodeSamplerInput | pyg.EdgeSamplerInput
Output: TypeAlias = pyg.SamplerOutput | pyg.HeteroSamplerOutput
Fanouts: TypeAlias = pyg.NumNeighbors | list[int] | dict[EdgeType, list[int]]


class NeighborSampler(pyg.BaseSampler):
    """PyG's `NeighborSampler`, for its stock `NodeLoader` and `LinkLoader`. Each call draws from torch's generator.

    Edges, times and weights are read once. They need no order and are always shared, whatever `is_sorted` and
    `share_memory` say.
    """

    def __init__(
        self,
        data: _graphs.Input,
        num_neighbors: Fanouts,
        subgraph_type: SubgraphType | str = "directional",
        replace: bool = False,
        disjoint: bool = False,
        temporal_strategy: str = "uniform",
        time_attr: str | None = None,
        weight_attr: str | None = None,
        is_sorted: bool = False,
        share_memory: bool = False,
        directed: bool = True,
        sample_direction: Literal["forward", "backward"] = "forward",
    ) -> None:
        if not directed:
            warnings.warn("directed=False is deprecated; use subgraph_type='induced'", stacklevel=2)
        if sample_direction not in ("forward", "backward"):
            raise ValueError(f"the sample direction is 'forward' or 'backward', not {sample_direction!r}")
        self.num_neighbors, self.replace, self.disjoint = num_neighbors, replace, disjoint or time_attr is not None
        self.subgraph_type = SubgraphType(subgraph_type if directed else "induced")
        self.temporal_strategy, self.sample_direction = temporal_strategy, sample_direction
        self.time_attr, self.weight_attr = time_attr, weight_attr

        attributes = attributes_of(_graphs.checked(data))
        self._copy_of_graph = attributes.graph()
        self._graph = self._copy_of_graph.value
        found: dict[Field, Any] = {}
        for role, name in [("time", time_attr), ("weight", weight_attr)]:
            named = {} if name is None else attributes.named(name, self._graph)
            if name is not None and not named:
                raise ValueError(f"the {role} attribute {name!r} is no attribute of nodes or edges")
            found |= {(group, f"{role} {name}"): values for group, values in named.items()}
        self._copies = _copies.frozen({at: torch.as_tensor(v) for at, v in found.items() if not isinstance(v, Tensor)})
        self._guides: dict[Field, Tensor] = {
            at: self._copies[at].value if at in self._copies else values if values.frozen else values.to_frozen()
            for at, values in found.items()
        }

        # This checks the options, and has the indexes made before any fork.
        self._runners: dict[tuple[Any, int], Runner] = {}
        nothing, seed_type = torch.empty(0, dtype=torch.long), next(iter(self._graph.node_types), None)
        inputs = pyg.NodeSamplerInput(None, nothing, None if time_attr is None else nothing, seed_type)
        self._indexes: object = Runner(self, seed_type, None, {}, {"workers": 0}).loader(inputs, 1)

    @property
    def num_neighbors(self) -> pyg.NumNeighbors:
        return self._num_neighbors

    @num_neighbors.setter
    def num_neighbors(self, given: Fanouts) -> None:
        self._num_neighbors = given if isinstance(given, pyg.NumNeighbors) else pyg.NumNeighbors(given)

    @property
    def is_hetero(self) -> bool:
        return is_hetero(self._graph)

    @property
    def is_temporal(self) -> bool:
        return self.time_attr is not None

    @property
    def num_nodes(self) -> int | dict[str, int]:
        return self._graph.node_types if self.is_hetero else self._graph.num_nodes

    def sample_from_nodes(self, inputs: pyg.NodeSamplerInput) -> Output:
        return self._sample(pyg.NodeSamplerInput.cast(inputs), None)

    def sample_from_edges(
        self, inputs: pyg.EdgeSamplerInput, neg_sampling: pyg.NegativeSampling | None = None
    ) -> Output:
        return self._sample(pyg.EdgeSamplerInput.cast(inputs), neg_sampling)

    def _sample(self, inputs: Inputs, negatives: pyg.NegativeSampling | None) -> Output:
        is_links = isinstance(inputs, pyg.EdgeSamplerInput)
        runner = self._runners.get((inputs.input_type, is_links))
        if runner is None or runner.negatives is not negatives:
            seed_type = edge_type_of(inputs.input_type) if is_links else inputs.input_type
            runner = self._runners[inputs.input_type, is_links] = Runner(self, seed_type, negatives, {}, {"workers": 0})
        loader = runner.loader(inputs, None, self)
        return runner.output(next(loader.epoch(random_number(None))).torch(), inputs)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_runners": {}, "_indexes": None, "_copies": {}, "_copy_of_graph": None}

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


def random_number(generator: torch.Generator | None) -> int:
    """The one draw with which a `DataLoader` begins an epoch."""
    return int(torch.empty((), dtype=torch.int64, device="cpu").random_(generator=generator))


def count_of(inputs: Inputs) -> int:
    return len(inputs.node if isinstance(inputs, pyg.NodeSamplerInput) else inputs.row)


class Runner:
    """Makes one of the engine's loaders for each list of seeds, and hands the batch buffers on from one to the next."""

    def __init__(
        self,
        sampler: NeighborSampler,
        seed_type: str | EdgeType | None,
        negatives: pyg.NegativeSampling | None,
        tensors: Mapping[Field, Tensor],
        delivery: Mapping[str, Any],
        earlier: Runner | None = None,
    ) -> None:
        self.negatives, self._delivery = negatives, delivery
        self._last: engine.Loader | None = earlier._last if earlier and earlier._delivery == delivery else None
        self._hetero, self._edge_types = sampler.is_hetero, list(sampler._graph.edge_types)
        graph = sampler._graph
        if isinstance(seed_type, tuple):
            # Links need not be of a type that the graph has. Only the types of their ends matter.
            alike = [of for of in self._edge_types if of[::2] == seed_type[::2]]
            if not alike:
                self._widened = _graphs.widened(graph, graph.node_types, seed_type)
                graph = self._widened.value
            self._seed_type: str | EdgeType = seed_type if seed_type in alike or not alike else alike[0]
        else:
            self._seed_type = node_type_of(seed_type)
        self.keys = {field: key_of(graph.is_homogeneous, field[0], _tagged(field)) for field in tensors}
        entries: dict[str, dict[Key, Tensor]] = {"node": {}, "edge": {}}
        for (group, name), tensor in sampler._guides.items():
            entries[domain_of(group)][key_of(graph.is_homogeneous, group, name)] = tensor
        for field, tensor in tensors.items():
            entries[domain_of(field[0])][self.keys[field]] = tensor
        self._data: Dataset = copy.copy(graph)
        self._data.insert_all(node_data=entries["node"], edge_data=entries["edge"])
        self._drawing = None if negatives is None else self._draw(negatives)
        self._follow(sampler)

    def _draw(self, negatives: pyg.NegativeSampling) -> engine.Negatives:
        weights = {"destination_weights": negatives.dst_weight}
        if negatives.is_binary():
            weights["source_weights"] = negatives.src_weight
        self._weights = _copies.frozen({end: values for end, values in weights.items() if values is not None})
        frozen: dict[str, Any] = {end: copy.value for end, copy in self._weights.items()}
        return engine.Negatives(negatives.mode.value, negatives.amount, **frozen)

    def _follow(self, sampler: NeighborSampler) -> None:
        """Takes up the sampler's options as they are now."""
        given = sampler.num_neighbors
        if not self._hetero and isinstance(given.values, dict):
            raise ValueError("a homogeneous graph takes one list of numbers of neighbours, and no dictionary")
        fanouts = given.get_values(self._edge_types) if self._hetero else {}
        self._subgraph_type = SubgraphType(sampler.subgraph_type).value
        # PyG has rules of its own for the reverses of typed edges, so it adds those itself.
        self._mirrors = self._hetero and self._subgraph_type == "bidirectional"
        self._options = {
            "fanout": [0] * given.num_hops if self._hetero else given.get_values(),
            "fanout_of": fanouts,
            "direction": "in" if sampler.sample_direction == "forward" else "out",
            "replace": sampler.replace,
            "disjoint": sampler.disjoint,
            "subgraph_type": "directional" if self._mirrors else self._subgraph_type,
            "time": sampler.time_attr and f"time {sampler.time_attr}",
            "weights": sampler.weight_attr and f"weight {sampler.weight_attr}",
            "temporal_strategy": sampler.temporal_strategy if sampler.is_temporal else "uniform",
            "tensors": list(self.keys.values()),
            "seed_type": self._seed_type,
        }

    def loader(self, inputs: Inputs, batch_size: int | None, sampler: NeighborSampler | None = None) -> engine.Loader:
        """A loader of these seeds in their order. With no `batch_size` they are one batch, even if there are none."""
        if sampler is not None:
            self._follow(sampler)
        is_nodes = isinstance(inputs, pyg.NodeSamplerInput)
        seeds, times = inputs.node if is_nodes else torch.stack([inputs.row, inputs.col]), inputs.time
        options = {**self._options, **self._delivery, "batch_size": batch_size or max(count_of(inputs), 1)}
        if batch_size is None and not count_of(inputs):
            # The second of two shares of one seed is an empty batch.
            seeds, times = seeds.new_zeros(*seeds.shape[:-1], 1), None if times is None else times.new_zeros(1)
            options["shard"] = (1, 2)
        options |= {"seed_times": times, "reuse_buffers": self._last}
        if is_nodes:
            self._last = engine.NeighborLoader(self._data, seeds=seeds, **options)
        else:
            self._last = engine.LinkNeighborLoader(
                self._data, edge_label_index=seeds, negatives=self._drawing, **options
            )
        return self._last

    def output(self, batch: Batch[torch.Tensor], inputs: Inputs) -> Output:
        nodes, edges = batch.nodes, {of: batch.edges[of] for of in self._edge_types}
        has_hops = self._subgraph_type == "directional"
        is_disjoint = self._options["disjoint"] or self._options["time"] is not None
        parts: dict[str, dict[Any, Any] | None] = {
            "node": {of: part.n_id for of, part in nodes.items()},
            "row": {of: part.edge_index[0] for of, part in edges.items()},
            "col": {of: part.edge_index[1] for of, part in edges.items()},
            "edge": {of: part.e_id for of, part in edges.items()},
            "batch": {of: part.batch for of, part in nodes.items()} if is_disjoint else None,
            "num_sampled_nodes": {of: part.num_sampled_nodes for of, part in nodes.items()} if has_hops else None,
            "num_sampled_edges": {of: part.num_sampled_edges for of, part in edges.items()} if has_hops else None,
        }
        metadata = self._metadata(batch, inputs)
        if not self._hetero:
            only = {name: part and next(iter(part.values())) for name, part in parts.items()}
            return pyg.SamplerOutput(**only, metadata=metadata)
        out = pyg.HeteroSamplerOutput(**parts, metadata=metadata)
        return out.to_bidirectional() if self._mirrors else out

    def _metadata(self, batch: Batch[torch.Tensor], inputs: Inputs) -> tuple[Any, ...]:
        at = batch.input_id
        input_id = at.clone() if inputs.input_id is None else inputs.input_id[at]
        times = None if inputs.time is None else inputs.time[at]
        if isinstance(inputs, pyg.NodeSamplerInput):
            return input_id, times
        labels = None if inputs.label is None else inputs.label[at]
        if self.negatives is None:
            return input_id, batch.edge_label_index, labels, times
        if self.negatives.is_triplet():
            drawn = batch.dst_neg_index
            assert drawn is not None
            return input_id, batch.src_index, batch.dst_pos_index, drawn.squeeze(-1), times
        count = math.ceil(len(at) * self.negatives.amount)
        labels = torch.ones(len(at), device="cpu") if labels is None else labels
        labels = torch.cat([labels, labels.new_zeros(count, *labels.shape[1:])])
        times = None if times is None else times.repeat(1 + math.ceil(self.negatives.amount))[: len(labels)]
        return input_id, batch.edge_label_index, labels, times


def _tagged(field: Field) -> str:
    """A name that no other tensor of the dataset has."""
    return f"{domain_of(field[0])} {field[1]}"
