"""The methods that a `NeighborLoader` can sample by, in place of neighbours."""

from __future__ import annotations

import dataclasses
import math
import sys
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, ClassVar, Literal

from ._keys import EdgeType, type_name


@dataclass(frozen=True)
class SamplingMethod:
    """The base class of what a loader takes as its `method`, such as `Shadow` or `Node2Vec`."""

    _name: ClassVar[str]

    def _options(self) -> dict[str, Any]:
        """As the engine spells them."""
        return {"method": self._name} | {option.name: getattr(self, option.name) for option in dataclasses.fields(self)}


@dataclass(frozen=True)
class Clusters(SamplingMethod):
    """Whole parts of a homogeneous graph, with all the edges among them. The seeds are the numbers of the parts."""

    parts: str = "_owners"
    """The node tensor that has each node's part. The default is the one that `Dataset.partition` makes."""
    _: KW_ONLY
    by_destination: bool = False
    """Sorts a batch's edges by their destinations, and not by their sources."""
    _name = "clusters"


@dataclass(frozen=True)
class GraphSaint(SamplingMethod):
    """The subgraph among random nodes of a homogeneous graph. The batch size is the number of draws."""

    draw: Literal["nodes", "edges", "walks"] = "nodes"
    """What to draw: nodes by their degrees, edges, or random walks."""
    _: KW_ONLY
    walk_length: int | None = None
    """The number of steps in each walk."""
    steps: int = 1
    """The batches in an epoch, which is rounded up to give all shards as many."""
    coverage: int = 0
    """Estimates the arrays `node_norm` and `edge_norm` from so many times the graph's nodes."""
    _name = "graph_saint"


@dataclass(frozen=True)
class Shadow(SamplingMethod):
    """For each seed of a homogeneous graph, the subgraph among the nodes that sampling in-edges reaches from it.

    The array `ptr` says where each subgraph starts, and `root_n_id` where its seed is.
    """

    depth: int
    """The number of hops from each seed."""
    neighbors: int
    """The most edges of each node. -1 takes all."""
    _: KW_ONLY
    replace: bool = False
    """Draws neighbours with replacement."""
    _name = "shadow"


@dataclass(frozen=True)
class Hgt(SamplingMethod):
    """In each hop, a set number of nodes of each type, drawn by how close they are to those of the batch."""

    samples: Sequence[int] | None = None
    """The most nodes of each type, hop by hop."""
    _: KW_ONLY
    samples_of: Mapping[str, Sequence[int]] = field(default_factory=dict)
    """Those of the node types that differ."""
    _name = "hgt"

    def _options(self) -> dict[str, Any]:
        return super()._options() | {"samples_of": list(self.samples_of.items())}


@dataclass(frozen=True)
class _Walks(SamplingMethod):
    walk_length: int
    """The steps of a walk, which has one more node."""
    _: KW_ONLY
    context_size: int | None = None
    """The nodes in a window. The default is the whole walk."""
    walks_per_node: int = 1
    negative_walks: int = 1
    """For each walk, the number that start at its seed and go on to random nodes."""


@dataclass(frozen=True, kw_only=True)
class Node2Vec(_Walks):
    """Random walks along out-edges. The arrays `walks` and `negative_walks` have a row for each window of each."""

    p: float = 1
    """A step back has the weight `1 / p`."""
    q: float = 1
    """A step to a node that has no edge to the previous one has the weight `1 / q`."""
    _name = "node2vec"

    def _options(self) -> dict[str, Any]:
        """JSON has no infinity."""
        given = super()._options()
        return given | {name: sys.float_info.max for name in ("p", "q") if given[name] == math.inf}


@dataclass(frozen=True, kw_only=True)
class MetaPath2Vec(_Walks):
    """Like `Node2Vec`, for walks that follow given edge types.

    The nodes of their types have one run of numbers, type after type in the order of their names. The number after
    those fills a walk that has come to a dead end.
    """

    metapath: Sequence[EdgeType]
    """The edge types that a walk follows in turn."""
    _name = "metapath2vec"

    def _options(self) -> dict[str, Any]:
        return super()._options() | {"metapath": [type_name(of) for of in self.metapath]}
