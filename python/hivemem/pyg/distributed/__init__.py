"""The classes of the deprecated `torch_geometric.distributed`, for the scripts that were written against it.

Each machine holds the whole graph once, and all of its processes sample from that. No port is opened.
"""

from .dist_context import DistContext
from .dist_link_neighbor_loader import DistLinkNeighborLoader
from .dist_loader import DistLoader
from .dist_neighbor_loader import DistNeighborLoader
from .dist_neighbor_sampler import DistNeighborSampler
from .local_feature_store import LocalFeatureStore
from .local_graph_store import LocalGraphStore
from .partition import Partitioner

__all__ = [
    "DistContext",
    "DistLinkNeighborLoader",
    "DistLoader",
    "DistNeighborLoader",
    "DistNeighborSampler",
    "LocalFeatureStore",
    "LocalGraphStore",
    "Partitioner",
]
