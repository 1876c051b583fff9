"""The engine's loader for one of PyG's samplers, and making PyG's outputs of its batches."""

from __future__ import annotations

import copy
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

import torch
from torch_geometric import sampler as pyg
from torch_geometric.sampler.base import SubgraphType

from .. import _loader as engine
from .. import _native
from .._arrays import to_torch
from .._batch import Batch
from .._dataset import Dataset
from .._keys import EdgeType, Key
from .._tensor import Tensor
from . import _copies, _graphs
from ._groups import Field, Group, domain_of, edge_group, edge_type_of, key_of, node_group, node_type_of

if TYPE_CHECKING:
    from ._blockwise import FirstLayer, SumKind
    from ._sampler import NeighborSampler

Inputs: TypeAlias = pyg.NodeSamplerInput | pyg.EdgeSamplerInput
Output: TypeAlias = pyg.SamplerOutput | pyg.HeteroSamplerOutput

# What the engine calls the tensors that guide sampling, since an attribute may have a name that it does not take.
TIME, WEIGHT = "time", "weight"
# The attributes of a sampler that a program may set at any time.
_SETTINGS = (
    "num_neighbors",
    "replace",
    "disjoint",
    "subgraph_type",
    "temporal_strategy",
    "keep_orig_edges",
    "exclude",
    "reverse_types",
    "strictly_before",
    "time_window",
)


def seeds_of(inputs: Inputs) -> torch.Tensor:
    """The nodes, or a row of sources and one of destinations."""
    seeds: torch.Tensor
    seeds = inputs.node if isinstance(inputs, pyg.NodeSamplerInput) else torch.stack([inputs.row, inputs.col])
    return seeds


def request(inputs: Inputs, random_seed: int | None) -> _native.Request:
    return engine.request(seeds_of(inputs), inputs.time, random_seed)


def with_tensors(
    graph: Dataset, tensors: Mapping[Field, Tensor], ragged: Mapping[Field, Field], guides: Mapping[Field, Tensor]
) -> tuple[Dataset, dict[Field, Key]]:
    """The graph with the `tensors` to gather, and their keys in it. The `guides` keep their names."""
    names = {field: f"rows {at}" for at, field in enumerate(tensors)}
    for values, bounds in ragged.items():
        names[values], names[bounds] = f"{names[values]}.values", f"{names[values]}.bounds"
    keys = {field: key_of(graph.is_homogeneous, field[0], names[field]) for field in tensors}
    entries: dict[str, dict[Key, Tensor]] = {"node": {}, "edge": {}, "other": {}}
    for (group, name), tensor in guides.items():
        entries[domain_of(group)][key_of(graph.is_homogeneous, group, name)] = tensor
    for field, tensor in tensors.items():
        entries["other" if field in ragged else domain_of(field[0])][keys[field]] = tensor
    data: Dataset = copy.copy(graph)
    data.insert_all(node_data=entries["node"], edge_data=entries["edge"], other_data=entries["other"])
    return data, keys


class EngineLoader:
    """A loader with no seeds of its own, which is given those of each batch.

    It has the sampler's options and the weights of negatives as they were when it was made.
    """

    def __init__(
        self,
        sampler: NeighborSampler,
        seed_group: Group,
        negatives: pyg.NegativeSampling | None,
        tensors: Mapping[Field, Tensor],
        prefetching: Mapping[str, Any],
        earlier: EngineLoader | None = None,
        first_layer: FirstLayer | None = None,
        ragged: Mapping[Field, Field] | None = None,
    ) -> None:
        """The engine gathers the rows of `tensors`. It takes over the batch buffers of an `earlier` loader.

        For a model's `first_layer` it leaves the last hop unlisted, and makes those sums that are of its `tensors`.
        `ragged` has the bounds of those in which each node has a run of rows.
        """
        self._negatives, self._prefetching, self._settings = negatives, prefetching, _settings(sampler, negatives)
        graph, self._hetero = sampler._graph, sampler.is_hetero
        self._node_groups = {of: node_group(of, self._hetero) for of in graph.node_types}
        self._edge_groups = {of: edge_group(of, self._hetero) for of in graph.edge_types}
        self._subgraph_type, self._keeps_edges = SubgraphType(sampler.subgraph_type).value, sampler.keep_orig_edges
        # PyG has rules of its own for the reverses of typed edges, so it adds those itself. So it does where the edges
        # are also wanted as they were sampled.
        self._mirrors = self._subgraph_type == "bidirectional" and (self._hetero or self._keeps_edges)

        seed_type: str | EdgeType = (
            edge_type_of(seed_group) if isinstance(seed_group, tuple) else node_type_of(seed_group)
        )
        if isinstance(seed_type, tuple) and seed_type not in self._edge_groups:
            graph = _graphs.with_empty_type(graph, seed_type)
        data, self.keys = with_tensors(graph, tensors, ragged or {}, sampler._guides)
        self._options = self._sampling(sampler) | {"tensors": list(self.keys.values()), "seed_type": seed_type}
        self.sums: dict[tuple[Group, SumKind], tuple[Field, Key]] = {}
        """What each of those sums is of, and its key in a batch."""
        if first_layer is not None:
            self._options |= self._summing(first_layer, tensors, graph.is_homogeneous)
        self._drawing = None if negatives is None else self._draw(negatives)

        buffers = earlier.loader if earlier and earlier._prefetching == prefetching else None
        options = {**self._options, **prefetching, "reuse_buffers": buffers}
        self.loader: engine.Loader
        if isinstance(seed_type, tuple):
            # A mirrored reverse would bring its seed link back.
            exclude = "seeds_and_reverses" if self._mirrors and sampler.exclude == "seeds" else sampler.exclude
            options |= {"negatives": self._drawing, "exclude": exclude}
            self.loader = engine.LinkNeighborLoader(data, edge_label_index=[[], []], **options)
        else:
            self.loader = engine.NeighborLoader(data, seeds=range(0), **options)

    def is_current(self, sampler: NeighborSampler, negatives: pyg.NegativeSampling | None) -> bool:
        return negatives is self._negatives and _settings(sampler, negatives) == self._settings

    def _draw(self, negatives: pyg.NegativeSampling) -> engine.Negatives:
        self._weights = _copies.frozen(_weights_of(negatives))
        frozen: dict[str, Any] = {end: copy.value for end, copy in self._weights.items()}
        return engine.Negatives(negatives.mode.value, negatives.amount, **frozen)

    def _sampling(self, sampler: NeighborSampler) -> dict[str, Any]:
        if (method := sampler._method()) is not None:
            return {"method": method}
        given = sampler.num_neighbors
        if not self._hetero and isinstance(given.values, dict):
            raise ValueError("a homogeneous graph takes one list of numbers of neighbours, and no dictionary")
        fanouts = given.get_values(list(self._edge_groups.values())) if self._hetero else {}
        reverses = sampler.reverse_types or {}
        return {
            "fanout": [0] * given.num_hops if self._hetero else given.get_values(),
            "fanout_of": {edge_type_of(group): fanout for group, fanout in fanouts.items()},
            "direction": "in" if sampler.sample_direction == "forward" else "out",
            "replace": sampler.replace,
            "disjoint": sampler.disjoint or sampler.is_temporal,
            "subgraph_type": "directional" if self._mirrors else self._subgraph_type,
            "reverse_types": {edge_type_of(one): edge_type_of(other) for one, other in reverses.items()},
            "time": TIME if sampler.is_temporal else None,
            "weights": None if sampler.weight_attr is None else WEIGHT,
            "temporal_strategy": sampler.temporal_strategy if sampler.is_temporal else "uniform",
            "strictly_before": sampler.strictly_before,
            "time_window": sampler.time_window,
        }

    def _summing(self, first_layer: FirstLayer, tensors: Mapping[Field, Tensor], homogeneous: bool) -> dict[str, Any]:
        aggregate: dict[Key, list[str]] = {}
        for (group, kind), field in first_layer.of_the_engine(tensors).items():
            name = key if isinstance(key := self.keys[field], str) else key[1]
            aggregate.setdefault(key_of(homogeneous, group, name), []).append(kind.reduce)
            self.sums[group, kind] = field, key_of(homogeneous, group, f"{name}.{kind.reduce}")
        return {"aggregate": aggregate, "last_hop": "places" if first_layer.needs_places else "ids", "edge_ids": False}

    def check(self, inputs: Inputs) -> None:
        """Raises if a seed is out of range, or its time is no number."""
        self.loader._native.check(request(inputs, 0))

    def sample(self, inputs: Inputs, random_seed: int) -> Output:
        return self.output(self.batch(self.loader._native.sample(request(inputs, random_seed))), inputs)

    def batch(self, arrays: _native.BatchArrays) -> Batch[torch.Tensor]:
        return Batch(arrays, self.loader._layout, to_torch)

    def output(self, batch: Batch[torch.Tensor], inputs: Inputs) -> Output:
        """`inputs` are those of this batch alone."""
        nodes = {group: batch.nodes[of] for of, group in self._node_groups.items()}
        edges = {group: batch.edges[of] for of, group in self._edge_groups.items()}
        has_hops = self._options.get("subgraph_type") == "directional"
        parts: dict[str, dict[Any, Any] | None] = {
            "node": {of: part.n_id for of, part in nodes.items()},
            "row": {of: part.edge_index[0] for of, part in edges.items()},
            "col": {of: part.edge_index[1] for of, part in edges.items()},
            "edge": {of: part.e_id for of, part in edges.items()},
            "batch": {of: part.batch for of, part in nodes.items()} if self._options.get("disjoint") else None,
            "num_sampled_nodes": {of: part.num_sampled_nodes for of, part in nodes.items()} if has_hops else None,
            "num_sampled_edges": {of: part.num_sampled_edges for of, part in edges.items()} if has_hops else None,
        }
        metadata = self._metadata(batch, inputs)
        if self._hetero:
            out = pyg.HeteroSamplerOutput(**parts, metadata=metadata)
        else:
            only = {name: part and next(iter(part.values())) for name, part in parts.items()}
            out = pyg.SamplerOutput(**only, metadata=metadata)
        if self._mirrors and self._keeps_edges:
            return out.to_bidirectional(keep_orig_edges=True)
        return out.to_bidirectional() if self._mirrors else out

    def _metadata(self, batch: Batch[torch.Tensor], inputs: Inputs) -> tuple[Any, ...]:
        input_id, times = inputs.input_id, inputs.time
        if isinstance(inputs, pyg.NodeSamplerInput):
            return input_id, times
        if self._drawing is None:
            return input_id, batch.edge_label_index, inputs.label, times
        if self._drawing.mode == "triplet":
            drawn = batch.dst_neg_index
            assert drawn is not None
            return input_id, batch.src_index, batch.dst_pos_index, drawn.squeeze(-1), times
        count = math.ceil(batch.batch_size * self._drawing.amount)
        labels = torch.ones(batch.batch_size, device="cpu") if inputs.label is None else inputs.label
        labels = torch.cat([labels, labels.new_zeros(count, *labels.shape[1:])])
        times = None if times is None else times.repeat(1 + math.ceil(self._drawing.amount))[: len(labels)]
        return input_id, batch.edge_label_index, labels, times


def _weights_of(negatives: pyg.NegativeSampling) -> dict[str, torch.Tensor]:
    weights = {"destination_weights": negatives.dst_weight}
    if negatives.is_binary():
        weights["source_weights"] = negatives.src_weight
    return {end: values for end, values in weights.items() if values is not None}


def _settings(sampler: NeighborSampler, negatives: pyg.NegativeSampling | None) -> list[object]:
    """What PyG reads again for each batch."""
    settings = [sampler._method(), *(getattr(sampler, name) for name in _SETTINGS)]
    if negatives is not None:
        weights = {end: _copies.fingerprint(values) for end, values in _weights_of(negatives).items()}
        settings += [negatives.mode, negatives.amount, weights]
    return settings
