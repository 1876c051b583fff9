"""The snippets for a shell."""

import json
import shutil

import pytest
from snippets import fill


def test_the_first_commands(empty):
    script = """
        # README.md: make test
        # python.md: pip install
    """
    assert "accuracy" in empty.shell(fill(script))


def test_ones_own_graph(files):
    script = """
        # README.md: hivemem import
    """
    output = files.shell(fill(script))
    assert "batches/s" in output and "accuracy" in output


def test_importing_and_exporting(files):
    script = """
        # importing.md: cora.cites
    """
    files.shell(fill(script))
    assert (files.path / "labels.csv").read_text().splitlines()[1] == '31000,"Theory"'
    assert json.loads(files.shell("hivemem info products --json"))["edges"] == 4


def test_partitioning(datasets):
    script = """
        # partitioning.md: hivemem partition
    """
    datasets.shell(fill(script))
    assert json.loads(datasets.shell("hivemem sample my-graph --ranks 4 --json"))["parts"] == 4


@pytest.mark.skipif(not shutil.which("curl"), reason="there is no curl")
def test_serving(empty, port):
    script = """\
        # serving.md: curl
    """
    matmul, sage, call = fill(script).replace("8000", port).replace("localhost", "127.0.0.1").split("\n", 2)
    for server, line, key in (matmul, f"curl 127.0.0.1:{port}/v2/models/matmul", "inputs"), (sage, call, "outputs"):
        with empty.start(server) as process:
            try:
                assert any(port in announcement for announcement in process.stdout)
                assert json.loads(empty.shell(line))[key][0]["shape"] in ([128, 96], [3])
            finally:
                process.terminate()
