"""PyG's loaders, sampler and stores, over one copy of a graph in shared memory.

They take PyG's arguments and give PyG's batches, and need no pyg-lib or torch-sparse.
"""

from ._blockwise import Blockwise
from ._convert import from_data
from ._feature_store import FeatureStore
from ._graph_store import GraphStore
from ._loaders import LinkNeighborLoader, NeighborLoader
from ._sampler import NeighborSampler

__all__ = [
    "Blockwise",
    "FeatureStore",
    "GraphStore",
    "LinkNeighborLoader",
    "NeighborLoader",
    "NeighborSampler",
    "from_data",
]
