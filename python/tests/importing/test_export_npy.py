"""What `hivemem export` writes as .npy is what NumPy reads."""

import subprocess

import hivemem
import numpy as np
import pytest
import torch

DTYPES = ["bool", "uint8", "int8", "int16", "int32", "int64", "float16", "bfloat16", "float32", "float64"]


@pytest.mark.parametrize("dtype", DTYPES)
def test_numpy_reads_every_dtype_in_any_shape(tmp_path, dtype):
    shapes = {"list": (12,), "cube": (2, 3, 2), "empty": (0, 3)}
    tensors = {
        name: torch.arange(np.prod(shape)).reshape(shape).to(getattr(torch, dtype)) for name, shape in shapes.items()
    }
    store = hivemem.Store()
    for name, tensor in tensors.items():
        store.insert(name, tensor)
    store.save(tmp_path / "store")
    for name, tensor in tensors.items():
        out = tmp_path / f"{name}.npy"
        subprocess.run(["hivemem", "export", tmp_path / "store", name, "--out", out], check=True, timeout=120)
        expected = (tensor.float() if dtype == "bfloat16" else tensor).numpy()
        np.testing.assert_array_equal(np.load(out), expected, strict=True)
