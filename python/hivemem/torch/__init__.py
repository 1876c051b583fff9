"""Trainable rows in shared memory, for torch. They take the place of DGL's `DistEmbedding` and its optimizers."""

from ._embedding import Embedding
from ._optimizers import SparseAdagrad, SparseAdam, SparseAdamW, SparseOptimizer, SparseRMSprop, SparseSGD

__all__ = ["Embedding", "SparseAdagrad", "SparseAdam", "SparseAdamW", "SparseOptimizer", "SparseRMSprop", "SparseSGD"]
