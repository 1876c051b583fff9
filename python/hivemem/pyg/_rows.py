"""A batch's rows, straight from the user's own arrays."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
import torch

from .. import _native
from .._arrays import _NAMES, DTYPES, Elements, id_array, lend_ids, to_torch
from ._groups import Field

_TORCH_NAMES = {getattr(torch, name): name for name in DTYPES}
# NumPy takes no bfloat16 through DLPack, and before 1.25 no booleans.
_BITS = {torch.bfloat16: torch.int16, torch.bool: torch.uint8}
# Below this size of its result, torch selects rows in less time than it takes to lend them.
_FEW_BYTES = 1 << 16


def as_array(values: object) -> Elements | None:
    """The very memory of a plain, contiguous array on the CPU. It must not be kept, since torch may move a storage."""
    if isinstance(values, np.ndarray):
        is_plain = type(values) in (np.ndarray, np.memmap) and values.dtype in _NAMES and values.flags.c_contiguous
        return Elements(np.asarray(values), _NAMES[values.dtype]) if is_plain else None
    if type(values) is not torch.Tensor or values.requires_grad or values.dtype not in _TORCH_NAMES:
        return None
    if not (values.is_cpu and values.layout == torch.strided and values.is_contiguous()) or values.is_neg():
        return None
    # `numpy()` would forbid resizing the tensor for good.
    return Elements(np.from_dlpack(values.view(_BITS.get(values.dtype, values.dtype))), _TORCH_NAMES[values.dtype])


class Rows:
    """Selects rows when a batch is asked for and never before, so that it shows every write until then."""

    def __init__(self) -> None:
        self._threads = 0
        self._shared: _native.Buffers | None = None
        # A loop holds one batch while it asks for the next.
        self._buffers: defaultdict[Field, _native.Buffers] = defaultdict(partial(_native.Buffers, 2))
        # The addresses and sizes of the arrays that have been moved to huge pages.
        self._on_huge_pages: set[tuple[int, int]] = set()

    def begin_epoch(self, all_values: Iterable[object], threads: int, buffers: _native.Buffers | None) -> None:
        """With a model's `buffers`, the memory of the last batch serves the next step, and that of the step a batch."""
        self._shared = buffers
        arrays = {(array.array.ctypes.data, array.array.nbytes): array for array in map(as_array, all_values) if array}
        for place in arrays.keys() - self._on_huge_pages:
            _native.use_huge_pages(arrays[place].lend())
        self._threads, self._on_huge_pages = threads, set(arrays)

    def select(self, field: Field, values: Any, ids: torch.Tensor, dim: int) -> Any:
        array = as_array(values) if _is_worth_lending(values, ids, dim) else None
        if array is None:
            return _select(values, ids, dim)
        buffers = self._shared or self._buffers[field]
        return to_torch(buffers.gather(array.lend(), lend_ids(id_array(ids)), self._threads))


def _is_worth_lending(values: object, ids: torch.Tensor, dim: int) -> bool:
    if not isinstance(values, np.ndarray | torch.Tensor) or getattr(values, "layout", torch.strided) != torch.strided:
        return False
    if dim not in (0, -values.ndim) or torch.utils.data.get_worker_info() is not None:
        return False
    return values.nbytes * len(ids) > _FEW_BYTES * len(values)


def _select(values: Any, ids: torch.Tensor, dim: int) -> Any:
    if isinstance(values, torch.Tensor):
        if values.layout in (torch.sparse_csr, torch.sparse_csc):
            return _select(values.to_sparse_coo(), ids, dim).to_sparse(layout=values.layout)
        return values.index_select(dim, ids.to(values.device))
    if isinstance(values, np.ndarray):
        rows = np.asarray(np.take(values, ids.numpy(), axis=dim))
        return torch.from_numpy(rows) if rows.dtype.kind in "biufc" else rows
    if isinstance(values, list | tuple):
        return [values[index] for index in ids.tolist()]
    return values[ids]
