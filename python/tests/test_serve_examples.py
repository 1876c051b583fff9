"""The Rust examples that serve, as the stock Triton client sees them. `make test` builds them first."""

import contextlib
import json
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
import tritonclient.http as triton
from conftest import ROOT, TIMEOUT, terminate
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

BUILT = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")) / "debug"


@contextlib.contextmanager
def serving(example, *arguments):
    command = [BUILT / "examples" / example, *arguments, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            address = next(found[1] for line in process.stdout if (found := re.search(r"http://([\d.:]+)", line)))
            with triton.InferenceServerClient(address) as client:
                yield client
            terminate(process)
            assert process.wait(TIMEOUT) == 0
        finally:
            process.kill()


def infer(client, model, name, values, output, as_json=False, **options):
    given = triton.InferInput(name, values.shape, np_to_triton_dtype(values.dtype))
    if as_json:
        given.set_data_from_numpy(values, binary_data=False)
        options["outputs"] = [triton.InferRequestedOutput(output, binary_data=False)]
    else:
        given.set_data_from_numpy(values)
    result = client.infer(model, [given], **options)
    assert ("data" in result.get_output(output)) == as_json
    return result.as_numpy(output)


@pytest.fixture(scope="module")
def matmul():
    with serving("serve_matmul") as client:
        yield client


def test_matmul_describes_itself(matmul):
    assert matmul.is_server_live() and matmul.is_server_ready() and matmul.is_model_ready("matmul", "1")
    assert not matmul.is_model_ready("other")
    assert matmul.get_server_metadata()["name"] == "hivemem"
    model = matmul.get_model_metadata("matmul")
    assert model["inputs"] == [{"name": "x", "datatype": "FP32", "shape": [128, 96]}]
    assert model["outputs"] == [{"name": "y", "datatype": "FP32", "shape": [128, 16]}]


@pytest.mark.parametrize("options", [{}, {"as_json": True}, {"request_compression_algorithm": "deflate"}])
def test_matmul_gives_the_negated_product(matmul, options):
    ones = np.ones((128, 96), np.float32)
    np.testing.assert_array_equal(infer(matmul, "matmul", "x", ones, "y", **options), np.full((128, 16), -48))
    x = np.random.default_rng(0).standard_normal((128, 96), np.float32)
    expected = -(x @ np.full((96, 16), 0.5))
    np.testing.assert_allclose(infer(matmul, "matmul", "x", x, "y", **options), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("model", "x", "cause"),
    [
        ("matmul", np.ones((96, 128), np.float32), r"\[400\].*shape \[128, 96\]"),
        ("matmul", np.ones((128, 96), np.float64), r"\[400\].*FP64"),
        ("other", np.ones((128, 96), np.float32), r'\[404\].*no model "other"'),
        ("matmul", np.ones((1 << 18, 96), np.float32), r"\[413\].*64\.0 MiB"),
    ],
    ids=["shape", "dtype", "model", "size"],
)
def test_the_client_raises_the_cause_and_goes_on(matmul, model, x, cause):
    with pytest.raises(InferenceServerException, match=cause):
        infer(matmul, model, "x", x, "y")
    assert infer(matmul, "matmul", "x", np.ones((128, 96), np.float32), "y")[0, 0] == -48


def assert_serves_offline_classes(tmp_path, *arguments):
    with serving("serve_sage", *arguments, "--fanout", "-1", "--offline", tmp_path / "classes.json") as client:
        offline = np.array(json.loads((tmp_path / "classes.json").read_text()))
        assert len(set(offline)) > 2
        nodes = np.random.default_rng(0).permutation(len(offline))[:3000]
        for at, part in enumerate([*np.array_split(nodes, 12), np.array([5, 5, 0])]):
            np.testing.assert_array_equal(infer(client, "sage", "node", part, "class", at % 2 == 1), offline[part])
        with pytest.raises(InferenceServerException, match=r"\[400\].*out of range"):
            infer(client, "sage", "node", np.array([len(offline)]), "class")


def test_sage_serves_the_offline_classes_of_a_generated_graph(tmp_path):
    assert_serves_offline_classes(tmp_path, "--epochs", "1")


def test_sage_serves_the_offline_classes_of_cora(tmp_path, real_data):
    command = [BUILT / "hivemem", "import", real_data("cora"), "--out", tmp_path / "cora"]
    subprocess.run(command, check=True, timeout=TIMEOUT)
    assert_serves_offline_classes(tmp_path, tmp_path / "cora", "--epochs", "10")


def test_the_shop_goes_from_tables_to_answers_under_its_own_keys(run_python, tmp_path):
    printed = run_python(ROOT / "python/examples/shop.py", ".")
    assert float(re.search(r"AUC is ([\d.]+)", printed)[1]) > 0.75
    assert re.search(r'\[400\].*the ID "Z-1" is unknown', printed)
    exported = re.search(r'"A-1042",(.*)', (tmp_path / "chances.csv").read_text())[1]
    assert float(re.search(r"A-1042 .* ([\d.]+)", printed)[1]) == pytest.approx(float(exported), abs=1e-3)
