"""PyG's loaders, samplers and stores, over one copy of a graph in shared memory.

They take PyG's arguments and give PyG's batches, and need no pyg-lib, torch-sparse, torch-cluster or torch-scatter.
"""

from typing import TYPE_CHECKING

from ._blockwise import Blockwise
from ._convert import from_data
from ._feature_store import FeatureStore
from ._graph_store import GraphStore
from ._loaders import LinkNeighborLoader, NeighborLoader
from ._methods._cluster import ClusterData, ClusterLoader
from ._methods._graph_saint import GraphSAINTEdgeSampler, GraphSAINTNodeSampler, GraphSAINTRandomWalkSampler
from ._methods._hgt import HGTLoader, HGTSampler
from ._methods._metapath2vec import MetaPath2Vec
from ._methods._node2vec import Node2Vec
from ._methods._shadow import ShaDowKHopSampler
from ._sampler import NeighborSampler

if TYPE_CHECKING:
    from ._lightning import LightningLinkData, LightningNodeData

__all__ = [
    "Blockwise",
    "ClusterData",
    "ClusterLoader",
    "FeatureStore",
    "GraphSAINTEdgeSampler",
    "GraphSAINTNodeSampler",
    "GraphSAINTRandomWalkSampler",
    "GraphStore",
    "HGTLoader",
    "HGTSampler",
    "LightningLinkData",
    "LightningNodeData",
    "LinkNeighborLoader",
    "MetaPath2Vec",
    "NeighborLoader",
    "NeighborSampler",
    "Node2Vec",
    "ShaDowKHopSampler",
    "from_data",
]


def __getattr__(name: str) -> object:
    """Lightning takes seconds to import, so only a program that uses it does."""
    if name not in ("LightningLinkData", "LightningNodeData"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from . import _lightning

    return getattr(_lightning, name)
