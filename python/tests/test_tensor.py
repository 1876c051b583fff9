import copy
import gc
import pickle
from pathlib import Path

import numpy as np
import pytest
import torch
from hivemem import Store, Tensor

# The oldest NumPy has no booleans in DLPack, and no argument `copy`.
HAS_NUMPY_2_1 = np.lib.NumpyVersion(np.__version__) >= "2.1.0"
DTYPES = ["bool", "uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64"]


def rows(dtype="float32"):
    return (np.arange(24).reshape(6, 2, 2) % 7).astype(dtype)


def shared_memory_at(address):
    """The inode and the offset of the memfd that is mapped there."""
    for line in Path("/proc/self/maps").read_text().splitlines():
        span, _, offset, _, inode, *name = line.split()
        start, end = (int(bound, 16) for bound in span.split("-"))
        if start <= address < end:
            assert "memfd:" in name[0]
            return inode, int(offset, 16) + address - start


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_comes_back_as_it_went_in(dtype, frozen):
    tensor = Tensor(rows(dtype), frozen=frozen)
    assert (tensor.dtype, tensor.shape, tensor.frozen, len(tensor)) == (dtype, (6, 2, 2), frozen, 6)
    for back in [tensor[:], tensor.numpy(), np.asarray(tensor), tensor.torch().numpy()]:
        np.testing.assert_array_equal(back, rows(dtype), strict=True)
    if dtype != "bool" or HAS_NUMPY_2_1:
        np.testing.assert_array_equal(np.from_dlpack(tensor), rows(dtype), strict=True)
    assert torch.equal(torch.from_dlpack(tensor), torch.from_numpy(rows(dtype)))


def test_bfloat16_goes_to_torch_and_converts_for_numpy():
    values = torch.randn(5, 3).bfloat16()
    tensor = Tensor(values)
    assert torch.equal(tensor[torch.arange(5)], values) and torch.equal(tensor.torch(), values)
    np.testing.assert_array_equal(tensor.pull([1], "float32"), values[[1]].float())
    floats = torch.randn(5, 3)
    tensor[:] = floats
    assert torch.equal(tensor.torch(), floats.bfloat16())
    with pytest.raises(TypeError, match="NumPy has no bfloat16"):
        tensor.numpy()


@pytest.mark.parametrize(
    "index",
    [
        2,
        -1,
        [5, 0, 5],
        [],
        slice(1, None, 2),
        slice(None, None, -1),
        ...,
        range(2, 4),
        np.array([[0, 1], [4, 5]], np.uint8),
        np.arange(6)[::2],
        [True, False, True, False, False, True],
        (3, 1),
        (slice(None), 0),
        ([1, 2], [0, 1]),
        ([1, 2], slice(None), 1),
        (..., 1),
    ],
)
def test_indexing_pulls_what_numpy_would(index):
    np.testing.assert_array_equal(Tensor(rows())[index], rows()[index], strict=True)


def test_torch_ids_give_torch_rows():
    tensor, expected = Tensor(rows()), torch.from_numpy(rows())
    for index in [torch.tensor([4, 1], dtype=torch.int32), torch.arange(6)[::2], torch.arange(6) > 3, torch.tensor(2)]:
        assert torch.equal(tensor[index], expected[index])


def test_arrays_of_any_layout_go_in():
    base = np.arange(12.0).reshape(3, 4)
    unaligned = np.frombuffer(b"\0" + base.tobytes(), offset=1).reshape(3, 4)
    learning = torch.tensor(base, requires_grad=True)
    for given in [np.asfortranarray(base), base.astype(">f8"), unaligned, base.tolist(), learning.T.contiguous().T]:
        np.testing.assert_array_equal(Tensor(given).numpy(), base, strict=True)


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize("shape", [(), (0,), (0, 3), (3, 0)])
def test_scalars_and_empty_tensors_work(shape, frozen):
    tensor = Tensor(np.ones(shape, np.float32), frozen=frozen)
    assert tensor.numpy().shape == tuple(tensor.torch().shape) == pickle.loads(pickle.dumps(tensor)).shape == shape
    assert tensor.count_nonzero() == np.prod(shape)


def test_pushes_broadcast_convert_and_combine():
    tensor = Tensor.zeros((4, 2), torch.float32)
    tensor[[0, 1]] = 2
    tensor[2] = [5, 6]
    tensor.push([1, 1], [[1, 0], [0.5, 0]], "add")
    tensor.push([2], 5.5, "min")
    tensor.push(torch.tensor([3]), torch.tensor([[-1, 7]]), "max")
    assert tensor[:].tolist() == [[2, 2], [3.5, 2], [5, 5.5], [0, 7]]


def test_a_push_that_is_refused_writes_nothing():
    tensor = Tensor.zeros(4, "int8")
    for error, message, ids, values in [
        (IndexError, "ID 4 is out of range", [0, 4], 1),
        (IndexError, "IDs start at 0", [0, -1], 1),
        (IndexError, "does not fit 4 rows", [True, False], 1),
        (IndexError, "whole rows", (0, 0), 1),
        (TypeError, "IDs are integers", [0.0], 1),
        (TypeError, "float64 values were given", [0], 1.5),
        (OverflowError, "int8 cannot hold 300", [0, 1], [1, 300]),
        (ValueError, "do not fit shape", [0, 1], [1, 2, 3]),
    ]:
        with pytest.raises(error, match=message):
            tensor[ids] = values
    with pytest.raises(ValueError, match="one of 'assign', 'add', 'min', 'max', not 'sum'"):
        tensor.push([0], 1, "sum")
    assert tensor.count_nonzero() == 0


def test_tensors_that_cannot_be_made_say_why():
    with pytest.raises(TypeError, match="cannot hold complex128"):
        Tensor([1j])
    with pytest.raises(TypeError, match="cannot hold str"):
        Tensor(["a"])
    with pytest.raises(ValueError, match="negative"):
        Tensor.zeros((-1, 2))
    with pytest.raises(MemoryError, match="needs .* of memory"):
        Tensor.zeros((2**40, 64))


def test_a_frozen_tensor_goes_out_with_no_copy():
    tensor = Tensor(rows(), frozen=True)
    views = [tensor.numpy(), np.from_dlpack(tensor), tensor.__array__(copy=False), tensor.torch().numpy()]
    views.append(torch.from_dlpack(tensor).numpy())
    if HAS_NUMPY_2_1:
        views.append(np.asarray(tensor, copy=False))
        with pytest.raises(ValueError, match="no copy"):
            np.asarray(tensor.to_mutable(), copy=False)
    assert len({shared_memory_at(view.ctypes.data) for view in views}) == 1
    with pytest.raises(ValueError, match="no copy"):
        tensor.to_mutable().__array__(copy=False)
    with pytest.raises(BufferError, match="no copy"):
        tensor.to_mutable().__dlpack__(copy=False)


@pytest.mark.filterwarnings("ignore:The given NumPy array is not writable")
@pytest.mark.parametrize("frozen", [False, True])
def test_writing_to_what_a_tensor_gave_out_never_changes_it(frozen):
    tensor = Tensor(rows(), frozen=frozen)
    for array in [tensor.numpy(), np.asarray(tensor), np.from_dlpack(tensor)]:
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 9
    unversioned = torch.utils.dlpack.from_dlpack(tensor.__dlpack__())
    for view in [tensor.torch(), torch.from_dlpack(tensor), unversioned, torch.from_numpy(tensor.numpy())]:
        assert view.fill_(9).eq(9).all()
    if HAS_NUMPY_2_1:
        np.from_dlpack(tensor, copy=True)[:] = 9
    np.array(tensor)[:] = 9
    np.testing.assert_array_equal(tensor[:], rows())
    np.testing.assert_array_equal(tensor.numpy(), rows())


def test_a_frozen_tensor_refuses_a_push():
    store = Store({"x": Tensor(rows(), frozen=True)})
    with pytest.raises(ValueError, match='tensor "x" is frozen'):
        store["x"][0] = 1


def test_arrays_keep_their_memory_and_then_free_it():
    def mappings():
        gc.collect()
        return sum(line.split()[4] == inode and "memfd:" in line for line in open("/proc/self/maps"))

    tensor = Tensor(rows(), frozen=True)
    views = [tensor.numpy()[1:], tensor.torch()[1:], np.from_dlpack(tensor)[1:]]
    inode, _ = shared_memory_at(views[0].ctypes.data)
    tensor.__dlpack__(), tensor.__dlpack__(max_version=(1, 0))
    del tensor
    assert mappings() == len(views)
    assert all(view.tolist() == rows()[1:].tolist() for view in views)
    del views
    assert mappings() == 0


def test_copies_and_pickles_are_handles_to_the_same_memory():
    tensor = Tensor.zeros(3, "int64")
    for other in [copy.copy(tensor), copy.deepcopy(tensor), pickle.loads(pickle.dumps(tensor))]:
        other.push([1], 1, "add")
    tensor.to_mutable()[1] = 100
    assert tensor[:].tolist() == [0, 3, 0]


def test_a_pickle_holds_a_name_and_lasts_as_long_as_its_handle():
    tensor = Tensor.zeros(100_000)
    pickled = pickle.dumps(tensor)
    assert len(pickled) < 200
    del tensor
    with pytest.raises(FileNotFoundError, match="keep the handle until it is unpickled"):
        pickle.loads(pickled)


def test_a_comparison_with_values_is_by_element():
    tensor = Tensor([1, 2])
    for other in 1, [1, 3], np.array([1, 3]), torch.tensor([1, 3]):
        assert (tensor == other).tolist() == (other == tensor).tolist() == [True, False]
        assert (tensor != other).tolist() == (other != tensor).tolist() == [False, True]
    assert tensor in {tensor} and tensor not in [None, "x", Tensor([1, 2])]
