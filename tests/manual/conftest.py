"""A folder with the files that the manual speaks of, where commands run on what `make test` has built."""

import gzip
import os
import socket
import subprocess
import sys
from pathlib import Path

import hivemem
import numpy as np
import pytest
from snippets import ROOT

DEV = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")).resolve() / "debug"
TIMEOUT = 300
NODES = 1200

# These stand in for the release builds, which `make test-install` makes.
TOOLS = {
    "cargo": f"""case "$*" in
        "install --locked --path .") ;;
        "run --release --example "*) example=$4; shift 4; [ $# = 0 ] || shift; exec "{DEV}/examples/$example" "$@" ;;
        *) exit 1 ;;
    esac""",
    "make": f"""case $1 in
        test) ;;
        *) PATH=${{PATH#*:}} exec make --silent -C "{ROOT}" -o c C_BUILT="{DEV}" "$@" ;;
    esac""",
    "pip": """case "$*" in "install ." | "install .[pyg]") ;; *) exit 1 ;; esac""",
    "pkg-config": f'exec "{ROOT}/target/c-tools/bin/pkgconf" "$@"',
}


class Folder:
    def __init__(self, path):
        self.path = path
        (path / "tools").mkdir()
        for name, script in TOOLS.items():
            (path / "tools" / name).write_text(f"#!/bin/sh\n{script}\n")
            (path / "tools" / name).chmod(0o755)
        (path / "ffi").symlink_to(ROOT / "ffi")
        own = {"HOME": str(path), "OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo", "no_proxy": "*"}
        self.options = {"cwd": path, "env": os.environ | own | {"PATH": f"{path}/tools:{os.environ['PATH']}"}}

    def run(self, *command, **options):
        options = self.options | options
        done = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT, check=False, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def shell(self, script):
        return self.run("bash", "-e", "-c", script)

    def start(self, line):
        return subprocess.Popen(["bash", "-c", f"exec {line}"], stdout=subprocess.PIPE, text=True, **self.options)

    def compile(self, source, *frameworks):
        """A C or C++ program, which may use libraries of GoogleTest or Catch2."""
        installed, program = ROOT / "target/frameworks", self.path / source.stem
        if frameworks and not (installed / "include").exists():
            pytest.skip(f"{installed} is absent")
        options = [f"-I{ROOT}/include", f"-L{DEV}", f"-Wl,-rpath,{DEV}", "-lhivemem"]
        if frameworks:
            options += [f"-I{installed}/include", f"-L{installed}/lib", f"-Wl,-rpath,{installed}/lib"]
        compiler = ["cc"] if source.suffix == ".c" else ["c++", "-std=c++17"]
        self.run(*compiler, source, *options, *(f"-l{name}" for name in frameworks), "-o", program)
        return program

    def python(self, program, *launcher):
        (self.path / "program.py").write_text(program)
        return self.run(sys.executable, *launcher, "program.py")


@pytest.fixture
def empty(tmp_path):
    return Folder(tmp_path)


@pytest.fixture
def files(empty):
    """It has an edge list, a node table, Cora's two files and an OGB folder, all of one small ring."""
    nodes = range(31000, 31000 + NODES)
    edges = list(zip(nodes, [*nodes[1:], nodes[0]], strict=True))
    texts = {
        "edges.csv": "source,target\n" + "".join(f"{u},{v}\n" for u, v in edges),
        "nodes.csv": "id,a,b,label\n" + "".join(f"{n},{n % 2},0.5,{n % 2}\n" for n in nodes),
        "cora.cites": "".join(f"{u}\t{v}\n" for u, v in edges),
        "cora.content": "".join(f"{n}\t{n % 2}\t1\t{['Theory', 'Practice'][n % 2]}\n" for n in nodes),
        "ogbn_products/raw/edge.csv.gz": "0,1\n2,1\n",
        "ogbn_products/raw/num-node-list.csv.gz": "3\n",
        "ogbn_products/raw/num-edge-list.csv.gz": "2\n",
    }
    for name, text in texts.items():
        (empty.path / name).parent.mkdir(parents=True, exist_ok=True)
        (empty.path / name).write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
    return empty


@pytest.fixture
def datasets(files):
    """It also has `cora`, and `my-graph` and `products`, whose node `n` has 64 features of `n`, and 100 seeds."""
    files.shell("hivemem import cora.cites --nodes cora.content --out cora")
    ids = np.arange(NODES)
    data = hivemem.Dataset(
        np.stack([np.roll(ids, 1), ids]),
        node_data={"x": ids.repeat(64).reshape(-1, 64).astype(np.float32)},
        edge_data={"edge_weight": np.ones(NODES)},
        other_data={"train_idx": ids[:100]},
    )
    data.save(files.path / "my-graph")
    (files.path / "products").symlink_to("my-graph")
    return files


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return str(listener.getsockname()[1])
