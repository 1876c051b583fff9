"""The examples learn."""

import re
import runpy
from pathlib import Path

import hivemem
import numpy as np

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


def score(printed):
    return float(re.search(r"(?:accuracy|AUC) ([\d.]+)\s*$", printed)[1])


def test_graphsage_learns_on_two_ranks(run_python):
    # There are 8 classes.
    assert score(run_python(EXAMPLES / "pyg_sage.py", "--ranks=2", "--epochs=2")) > 0.6


def test_graphsage_reaches_78_percent_on_cora(run_python, real_data, tmp_path):
    arrays = {path.stem: np.load(path) for path in real_data("cora").glob("*.npy")}
    edges, nodes = arrays.pop("edge_index"), {name: arrays.pop(name) for name in ("x", "y")}
    hivemem.Dataset(edges, node_data=nodes, other_data=arrays).save(tmp_path / "cora")
    assert score(run_python(EXAMPLES / "pyg_sage.py", "cora", "--ranks=1", "--epochs=30")) >= 0.78


def test_the_heterogeneous_model_learns(capsys):
    runpy.run_path(EXAMPLES / "pyg_hetero.py", run_name="__main__")
    assert score(capsys.readouterr().out) > 0.8


def test_the_model_that_is_written_over_blocks_learns(capsys):
    runpy.run_path(EXAMPLES / "blocks.py", run_name="__main__")
    assert score(capsys.readouterr().out) > 0.6


def test_links_are_predicted(capsys, monkeypatch):
    monkeypatch.setattr("sys.argv", ["", "--epochs=2"])
    runpy.run_path(EXAMPLES / "pyg_links.py", run_name="__main__")
    assert score(capsys.readouterr().out) > 0.6
