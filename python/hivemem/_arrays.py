"""Arrays on their way into the engine and out of it. Nothing here imports torch until a caller asks for it."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, TypeGuard

import numpy as np
import numpy.typing as npt

from . import _native

if TYPE_CHECKING:
    import torch

NDArray: TypeAlias = npt.NDArray[Any]
ArrayLike: TypeAlias = "npt.ArrayLike | torch.Tensor"
DTypeLike: TypeAlias = "npt.DTypeLike | torch.dtype"

BFLOAT16 = "bfloat16"
DTYPES = ("bool", "uint8", "int8", "int16", "int32", "int64", "float16", BFLOAT16, "float32", "float64")
# `dtype.name` takes microseconds.
_NAMES = {np.dtype(name): name for name in DTYPES if name != BFLOAT16}


class Elements(NamedTuple):
    """A contiguous array with its dtype's name. NumPy has no bfloat16, so it holds those bits as int16."""

    array: NDArray
    dtype: str

    @classmethod
    def empty(cls, shape: tuple[int, ...], dtype: str) -> Elements:
        return cls(np.empty(shape, np.int16 if dtype == BFLOAT16 else dtype), dtype)

    @classmethod
    def of(cls, array: _native.Array) -> Elements:
        """The very memory of the engine's array."""
        return cls(np.asarray(array), array.dtype)

    def _elements(self) -> Elements:
        return self

    def lend(self) -> _native.Lent:
        return self.array.reshape(-1).view(np.uint8), self.dtype, self.array.shape

    def numpy(self) -> NDArray:
        if self.dtype == BFLOAT16:
            raise TypeError("NumPy has no bfloat16; ask for a torch tensor instead")
        return self.array

    def torch(self) -> torch.Tensor:
        import torch

        tensor = torch.from_numpy(self.array)
        return tensor.view(torch.bfloat16) if self.dtype == BFLOAT16 else tensor

    def like(self, example: object) -> Any:
        """A torch tensor if `example` is one, and otherwise a NumPy array."""
        return self.torch() if is_torch(example) else self.numpy()


def is_torch(value: object) -> TypeGuard[torch.Tensor]:
    tensor = getattr(sys.modules.get("torch"), "Tensor", None)
    return tensor is not None and isinstance(value, tensor)


def to_torch(array: _native.Array) -> torch.Tensor:
    import torch

    # Every release of torch takes the unversioned capsule, and takes it sooner than it does the object.
    return torch.utils.dlpack.from_dlpack(array.__dlpack__())


def dtype_name(dtype: DTypeLike) -> str:
    """One of `DTYPES`, for a dtype of NumPy or torch or its name."""
    name = str(dtype).removeprefix("torch.")
    if name not in DTYPES and not str(dtype).startswith("torch."):
        name = np.dtype(dtype).name  # type: ignore[arg-type]
    if name not in DTYPES:
        raise TypeError(f"a tensor cannot hold {name} values; its dtypes are {', '.join(DTYPES)}")
    return name


def _as_numpy(values: object) -> tuple[NDArray, bool]:
    """Any array-like as it lies, and whether it holds the bits of bfloat16."""
    if is_torch(values):
        torch = sys.modules["torch"]
        is_bfloat16 = values.dtype == torch.bfloat16
        return (values.detach().view(torch.int16) if is_bfloat16 else values).numpy(force=True), is_bfloat16
    if hasattr(values, "_elements"):
        # A `Tensor`, or `Elements`.
        own: Elements = values._elements()
        return own.array, own.dtype == BFLOAT16
    if hasattr(values, "__dlpack__") and not hasattr(values, "__array__"):
        return np.from_dlpack(values), False
    array = np.asarray(values)
    # The bfloat16 of ml_dtypes, which JAX uses.
    is_bfloat16 = array.dtype.kind == "V" and array.dtype.name == BFLOAT16
    return array.view(np.int16) if is_bfloat16 else array, is_bfloat16


def _contiguous(array: NDArray) -> NDArray:
    if array.flags.c_contiguous and array.flags.aligned and array.dtype.isnative:
        return array
    return np.array(array, array.dtype.newbyteorder("="), order="C")


def elements(values: object, dtype: str | None = None, shape: tuple[int, ...] | None = None) -> Elements:
    """`values`, converted to `dtype` and broadcast to `shape`. They are copied only where they must be."""
    array, is_bfloat16 = _as_numpy(values)
    if dtype is None:
        dtype = BFLOAT16 if is_bfloat16 else _NAMES.get(array.dtype) or dtype_name(array.dtype)
    elif is_bfloat16 and dtype != BFLOAT16:
        array = _converted((array.astype(np.int32) << 16).view(np.float32), dtype)
    elif not is_bfloat16:
        array = _converted(array, dtype)
    if shape is not None and array.shape != shape:
        try:
            array = np.broadcast_to(array, shape) if array.size or all(shape) else array.reshape(shape)
        except ValueError:
            raise ValueError(f"values of shape {array.shape} do not fit shape {shape}") from None
    return Elements(_contiguous(array), dtype)


def _converted(array: NDArray, dtype: str) -> NDArray:
    """Floats are rounded. Any other loss is an error."""
    if _NAMES.get(array.dtype) == dtype:
        return array
    is_float = "float" in dtype
    if array.size and array.dtype.kind not in ("biuf" if is_float else "biu"):
        raise TypeError(f"{array.dtype} values were given, where {dtype} values are needed")
    if dtype == BFLOAT16:
        floats = array.astype(np.float32)
        bits = floats.view(np.uint32).astype(np.int64)
        nearest_even = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16
        return np.where(np.isnan(floats), 0x7FC0, nearest_even).astype(np.int16)
    converted = array.astype(dtype)
    if not is_float and not np.can_cast(array.dtype, dtype) and (lost := array[converted != array]).size:
        raise OverflowError(f"{dtype} cannot hold {lost[0]}")
    return converted


def id_array(values: object, what: str = "IDs") -> NDArray:
    """Integers of any width and shape, as contiguous int64."""
    if isinstance(values, range):
        return np.arange(values.start, values.stop, values.step)
    array, is_bfloat16 = _as_numpy(values)
    if array.size and (is_bfloat16 or array.dtype.kind not in "iu"):
        raise TypeError(f"{what} are integers, not {BFLOAT16 if is_bfloat16 else array.dtype} values")
    return _contiguous(_converted(array, "int64"))


def members(values: object, count: int) -> NDArray:
    """IDs, or those at which a boolean mask over `count` members is true."""
    if isinstance(values, range) or is_torch(values) and values.is_floating_point():
        return id_array(values)
    array = _as_numpy(values)[0]
    if array.dtype != np.bool_:
        return id_array(array)
    if array.shape != (count,):
        raise IndexError(f"a mask of shape {array.shape} does not fit {count} rows")
    return np.flatnonzero(array)


def lend_ids(ids: NDArray) -> _native.Lent:
    return Elements(ids, "int64").lend()
