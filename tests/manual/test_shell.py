"""The snippets for a shell."""

import gzip
import json
import shutil

import pytest
from snippets import fill


def test_the_first_commands(empty):
    script = """
        # README.md: make test
        # installing.md: .whl
        # installing.md: pip install ".[pyg]"
        # installing.md: cargo install
    """
    assert "accuracy" in empty.shell(script)


def test_ones_own_graph(papers):
    script = """
        mv citations.csv edges.csv && mv papers.csv nodes.csv
        # README.md: hivemem import
    """
    output = papers.shell(script)
    assert "batches/s" in output and "accuracy" in output


def test_the_commands_for_a_dataset(papers):
    script = """
        # importing.md: --dry-run
        # importing.md: two-words
        # importing.md: hivemem export
        # loading.md: hivemem sample
        # partitioning.md: hivemem partition
        # groups.md: hivemem launch
    """
    papers.shell(script)
    assert json.loads(papers.shell("hivemem sample papers --ranks 4 --json"))["parts"] == 4


def test_a_folder_of_ogb(empty):
    raw = empty.path / "ogbn_products/raw"
    raw.mkdir(parents=True)
    for name, text in {"edge": "0,1\n2,1\n", "num-node-list": "3\n", "num-edge-list": "2\n"}.items():
        (raw / f"{name}.csv.gz").write_bytes(gzip.compress(text.encode()))
    script = """
        # formats.md: ogbn_products
    """
    empty.shell(script)
    assert json.loads(empty.shell("hivemem info products --json"))["edges"] == 4


def test_hosting(papers):
    command = """\
        # hosting.md: hivemem host
    """
    client = """
        # hosting.md: hivemem.attach
        # hosting.md: Host.share
    """
    with papers.start(fill(command)) as host:
        try:
            assert "papers" in host.stdout.readline()
            papers.python(client)
        finally:
            host.terminate()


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
