"""Graph learning from one shared copy of a graph.

A graph and its tensors live once in shared memory, and any number of processes sample, pull, push and train from it.
`hivemem.pyg` has loaders and stores for PyG, and `hivemem.torch` has embeddings. Only those two import torch.
"""

from . import testing
from ._batch import Batch, SampledEdges, SampledNodes
from ._blocks import Block
from ._dataset import Dataset
from ._errors import GroupError, RankError, SamplerError
from ._group import Rank, current_rank, join
from ._host import Client, Host, attach
from ._import_spec import ColumnSpec, ImportSpec, TableSpec
from ._importing import FileReport, ImportReport, TableOptions, import_dataset, import_spec
from ._init import Normal, Uniform
from ._keys import EdgeType, Key
from ._launch import launch
from ._loader import Epoch, LinkNeighborLoader, Loader, Negatives, NeighborLoader
from ._methods import Clusters, GraphSaint, Hgt, MetaPath2Vec, Node2Vec, SamplingMethod, Shadow
from ._names import Names
from ._native import __version__
from ._partition import Balance, Partition, PartitionBook, Policy
from ._splitting import Split, split_links, split_nodes
from ._statistics import LoaderStatistics
from ._store import Store
from ._tensor import Tensor

__all__ = [
    "Balance",
    "Batch",
    "Block",
    "Client",
    "Clusters",
    "ColumnSpec",
    "Dataset",
    "EdgeType",
    "Epoch",
    "FileReport",
    "GraphSaint",
    "GroupError",
    "Hgt",
    "Host",
    "ImportReport",
    "ImportSpec",
    "Key",
    "LinkNeighborLoader",
    "Loader",
    "LoaderStatistics",
    "MetaPath2Vec",
    "Names",
    "Negatives",
    "NeighborLoader",
    "Node2Vec",
    "Normal",
    "Partition",
    "PartitionBook",
    "Policy",
    "Rank",
    "RankError",
    "SampledEdges",
    "SampledNodes",
    "SamplerError",
    "SamplingMethod",
    "Shadow",
    "Split",
    "Store",
    "TableOptions",
    "TableSpec",
    "Tensor",
    "Uniform",
    "__version__",
    "attach",
    "current_rank",
    "import_dataset",
    "import_spec",
    "join",
    "launch",
    "split_links",
    "split_nodes",
    "testing",
]
