"""Running hivemem's kernels on torch's own threads, which would otherwise spin beside them."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

import torch

from .. import _native

_OPENMP = _native.OpenMp(torch._C.__file__)


@contextlib.contextmanager
def on_torch_threads() -> Iterator[int]:
    """Meanwhile this thread's parallel loops use those, if there are enough. It gives their number."""
    before = _OPENMP.borrow()
    try:
        yield torch.get_num_threads()
    finally:
        before.borrow()
