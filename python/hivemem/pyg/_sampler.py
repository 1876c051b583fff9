"""PyG's sampler interface."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from datetime import timedelta
from typing import Any, Literal, Self, TypeAlias, get_args

import torch
from torch_geometric import sampler as pyg
from torch_geometric.sampler.base import SubgraphType

from .._dataset import Dataset
from .._keys import EdgeType
from .._methods import SamplingMethod
from .._tensor import Tensor
from . import _copies, _graphs
from ._attributes import Attributes, attributes_of
from ._engine import TIME, WEIGHT, EngineLoader, Inputs, Output
from ._groups import EDGES, Field, Group, checked_edge_type, domain_of, is_hetero, sizes

Fanouts: TypeAlias = pyg.NumNeighbors | list[int] | dict[EdgeType, list[int]]
Exclude: TypeAlias = Literal["nothing", "answers", "seeds", "seeds_and_reverses"]


class NeighborSampler(pyg.BaseSampler):
    """PyG's `NeighborSampler`, for its stock `NodeLoader` and `LinkLoader`. Each call draws from torch's generator.

    Edges, times and weights are read once. They need no order and are always shared, whatever `is_sorted` and
    `share_memory` say.

    `exclude`, `reverse_types`, `strictly_before` and `time_window` are those of `hivemem.LinkNeighborLoader`, but by
    default nothing is excluded, as in PyG.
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
        *,
        exclude: Exclude = "nothing",
        reverse_types: Mapping[EdgeType, EdgeType] | None = None,
        strictly_before: bool = False,
        time_window: float | timedelta | None = None,
    ) -> None:
        if not directed:
            warnings.warn(
                f"The usage of the 'directed' argument in '{type(self).__name__}' is deprecated; "
                "use subgraph_type='induced'",
                stacklevel=2,
            )
        if sample_direction not in ("forward", "backward"):
            raise ValueError(f"the sample direction is 'forward' or 'backward', not {sample_direction!r}")
        self.num_neighbors, self.replace, self.disjoint = num_neighbors, replace, disjoint or time_attr is not None
        self.subgraph_type = SubgraphType(subgraph_type if directed else "induced")
        self.temporal_strategy, self.sample_direction = temporal_strategy, sample_direction
        self.time_attr, self.weight_attr, self.keep_orig_edges = time_attr, weight_attr, False
        self.exclude, self.reverse_types, self.strictly_before = exclude, reverse_types, strictly_before
        self.time_window = time_window

        attributes = attributes_of(_graphs.checked(data))
        self._copy_of_graph = attributes.graph()
        self._graph = self._copy_of_graph.value
        found = _times(attributes, time_attr, self._graph) | _weights(attributes, weight_attr, self._graph)
        self._copies = _copies.frozen({at: values for at, values in found.items() if not isinstance(values, Tensor)})
        self._guides: dict[Field, Tensor] = {
            at: self._copies[at].value if at in self._copies else values if values.frozen else values.to_frozen()
            for at, values in found.items()
        }
        self._check()

    def _check(self) -> None:
        """Checks the options, and has the indexes made before any fork."""
        if self.exclude not in get_args(Exclude):
            raise ValueError(f"exclude is one of {', '.join(map(repr, get_args(Exclude)))}, not {self.exclude!r}")
        if self.strictly_before and self.time_attr is None:
            raise ValueError("strictly_before is about times, so it needs a time_attr")
        seed_type = next(iter(self.node_types), None)
        self._engines: dict[Group, EngineLoader] = {seed_type: EngineLoader(self, seed_type, None, {}, {"workers": 0})}

    def _method(self) -> SamplingMethod | None:
        """What a subclass samples by, in place of neighbours."""
        return None

    def _with_options(self, options: Mapping[str, Any]) -> Self:
        """A sampler of the same edges that has these options. Whoever else uses this one sees no change."""
        if all(getattr(self, name) == value for name, value in options.items()):
            return self
        other = object.__new__(type(self))
        other.__dict__.update(vars(self) | dict(options))
        other._check()
        return other

    @property
    def num_neighbors(self) -> pyg.NumNeighbors:
        """The most neighbours to sample at each node, hop by hop. It may be replaced between batches."""
        return self._num_neighbors

    @num_neighbors.setter
    def num_neighbors(self, given: Fanouts) -> None:
        self._num_neighbors = given if isinstance(given, pyg.NumNeighbors) else pyg.NumNeighbors(given)

    @property
    def is_hetero(self) -> bool:
        """Whether the graph has named node and edge types."""
        return is_hetero(self._graph)

    @property
    def is_temporal(self) -> bool:
        """Whether sampling obeys times."""
        return self.time_attr is not None

    @property
    def node_types(self) -> list[Any]:
        """The graph's node types."""
        return [group for group in sizes(self._graph) if domain_of(group) == "node"]

    @property
    def edge_types(self) -> list[Any]:
        """The graph's edge types."""
        return [None if group == EDGES else group for group in sizes(self._graph) if domain_of(group) == "edge"]

    @property
    def num_nodes(self) -> int | dict[str, int]:
        """The number of nodes, or that of each type in a heterogeneous graph."""
        nodes = {group: count for group, count in sizes(self._graph).items() if isinstance(group, str)}
        return nodes if self.is_hetero else self._graph.num_nodes

    def sample_from_nodes(self, inputs: pyg.NodeSamplerInput) -> Output:
        """Samples the neighbourhoods of these seed nodes, and returns PyG's sampler output."""
        inputs = pyg.NodeSamplerInput.cast(inputs)
        return self._sample(inputs, inputs.input_type, None)

    def sample_from_edges(
        self, inputs: pyg.EdgeSamplerInput, neg_sampling: pyg.NegativeSampling | None = None
    ) -> Output:
        """Samples around both ends of these seed links and of any negatives, and returns PyG's sampler output."""
        inputs = pyg.EdgeSamplerInput.cast(inputs)
        return self._sample(inputs, checked_edge_type(inputs.input_type) if inputs.input_type else EDGES, neg_sampling)

    def _sample(self, inputs: Inputs, seed_group: Group, negatives: pyg.NegativeSampling | None) -> Output:
        engine = self._engines.get(seed_group)
        if engine is None or not engine.is_current(self, negatives):
            engine = self._engines[seed_group] = EngineLoader(self, seed_group, negatives, {}, {"workers": 0}, engine)
        return engine.sample(inputs, random_number(None))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_engines": {}, "_copies": {}, "_copy_of_graph": None}

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


def _times(attributes: Attributes, name: str | None, graph: Dataset) -> dict[Field, Any]:
    if name is None:
        return {}
    found = attributes.times(name, graph)
    if not found:
        raise ValueError(f"The time attribute {name!r} is neither a node-level or edge-level attribute")
    has_both = len(set(map(domain_of, found))) > 1
    if has_both and not attributes.may_have_both_times:
        raise ValueError(f"The time attribute {name!r} holds both node-level and edge-level information; rename one")
    names = {"node": f"node_{TIME}" if has_both else TIME, "edge": TIME}
    return {(group, names[domain_of(group)]): values for group, values in found.items()}


def _weights(attributes: Attributes, name: str | None, graph: Dataset) -> dict[Field, Any]:
    if name is None:
        return {}
    found = attributes.weights(name, graph)
    if not found:
        raise KeyError(f"the weight attribute {name!r} is no attribute of edges")
    return {(group, WEIGHT): values for group, values in found.items()}


def random_number(generator: torch.Generator | None) -> int:
    """The one draw with which a `DataLoader` begins an epoch."""
    return int(torch.empty((), dtype=torch.int64, device="cpu").random_(generator=generator))
