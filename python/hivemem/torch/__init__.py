"""For torch: sums over a block's neighbours, and trainable rows in shared memory with their optimizers."""

from ._aggregate import aggregate
from ._embedding import Embedding
from ._optimizers import SparseAdagrad, SparseAdam, SparseAdamW, SparseOptimizer, SparseRMSprop, SparseSGD

__all__ = [
    "Embedding",
    "SparseAdagrad",
    "SparseAdam",
    "SparseAdamW",
    "SparseOptimizer",
    "SparseRMSprop",
    "SparseSGD",
    "aggregate",
]
