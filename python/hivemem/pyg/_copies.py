"""Shared copies of torch tensors. All loaders over the same values use one, for as long as any of them holds it."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeGuard, TypeVar
from weakref import WeakValueDictionary

import torch

from .._arrays import DTYPES
from .._tensor import Tensor, as_tensors

K = TypeVar("K")
T = TypeVar("T")

_DTYPES = {getattr(torch, name) for name in DTYPES}
# A write through NumPy or `.data` leaves a tensor's version as it was, so this many of its elements are compared too.
_PROBES = 1 << 14
# Smaller tensors share a segment and its descriptor. A larger one is alone, so that it is freed on its own.
_SMALL_BYTES = 1 << 20


@dataclass(eq=False)
class Copy(Generic[T]):
    value: T
    # Held, so that nothing else can come to have its address.
    source: object


_tensors: WeakValueDictionary[Hashable, Copy[Tensor]] = WeakValueDictionary()


def can_copy(values: object) -> TypeGuard[torch.Tensor]:
    """Whether rows of a copy are all that rows of `values` would be, and whether torch counts its changes."""
    if type(values) is not torch.Tensor or values.requires_grad or values.is_inference():
        return False
    return values.is_cpu and values.layout == torch.strided and values.dtype in _DTYPES and values.ndim > 0


def stamp(values: torch.Tensor) -> Hashable:
    """It changes whenever torch changes the values."""
    version = 0 if values.is_inference() else values._version
    return values.data_ptr(), version, values.dtype, values.shape, values.stride()


def fingerprint(values: torch.Tensor) -> Hashable:
    count = values.numel()
    # An odd step reaches every column of rows whose width is a power of two.
    probes = values.detach().take(torch.arange(0, count, count // _PROBES | 1, device=values.device))
    return stamp(values), hash(probes.cpu().view(torch.uint8).numpy().tobytes())


def remembered(
    known: WeakValueDictionary[Hashable, Copy[T]], key: Hashable, source: object, make: Callable[[], T]
) -> Copy[T]:
    return known.get(key) or known.setdefault(key, Copy(make(), source))


def frozen(all_values: Mapping[K, torch.Tensor]) -> dict[K, Copy[Tensor]]:
    """A frozen copy of each tensor as it is now."""
    keys = {name: fingerprint(values) for name, values in all_values.items()}
    found = {key: copy for key in keys.values() if (copy := _tensors.get(key))}
    lacking = {key: all_values[name] for name, key in keys.items() if key not in found}
    small = [key for key, values in lacking.items() if values.nbytes < _SMALL_BYTES]
    segments: list[Sequence[Hashable]] = [[key] for key, values in lacking.items() if values.nbytes >= _SMALL_BYTES]
    for segment in filter(None, [small, *segments]):
        for key, tensor in zip(segment, as_tensors([lacking[key] for key in segment], frozen=True), strict=True):
            found[key] = _tensors[key] = Copy(tensor, lacking[key])
    return {name: found[key] for name, key in keys.items()}
