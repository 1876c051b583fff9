"""A folder with the files that the manual speaks of, where commands run on what `make test` has built."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import hivemem
import numpy as np
import pytest
from snippets import ROOT, check_outputs, fill, snippet
from tutorial import free_port

DEV = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")).resolve() / "debug"
TIMEOUT = 300
NODES = 1200

# These stand in for the release builds, which `make test-install` makes.
TOOLS = {
    "cargo": f"""case "$*" in
        "install --locked --path .") ;;
        "run --release -p hivemem-examples "*) shift 4; exec cargo run --release "$@" ;;
        "run --release --example "*) example=$4; shift 4; [ $# = 0 ] || shift; exec "{DEV}/examples/$example" "$@" ;;
        *) exit 1 ;;
    esac""",
    "make": f"""case $1 in
        test) ;;
        *) PATH=${{PATH#*:}} exec make --silent -C "{ROOT}" -o c C_BUILT="{DEV}" "$@" ;;
    esac""",
    "pip": f"""case "$*" in "install .[pyg]" | "install ./hivemem-{hivemem.__version__}-"*".whl[pyg]") ;; *) exit 1 ;; esac""",
    "tar": f"""[ $2 = hivemem-{hivemem.__version__}-x86_64-linux-gnu.tar.gz ] && exec make install PREFIX="$4" """,
    "pkg-config": f'exec "{ROOT}/target/c-tools/bin/pkgconf" "$@"',
}


class Folder:
    def __init__(self, path):
        self.path = path
        (path / "tools").mkdir()
        for name, script in TOOLS.items():
            (path / "tools" / name).write_text(f"#!/bin/sh\n{script}\n")
            (path / "tools" / name).chmod(0o755)
        own = {"HOME": str(path), "OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo", "no_proxy": "*"}
        programs = f"{path}/tools:{Path(sys.executable).parent}:{os.environ['PATH']}"
        self.options = {"cwd": path, "env": os.environ | own | {"PATH": programs}}

    def run(self, *command, **options):
        options = self.options | options
        done = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT, check=False, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def shell(self, script):
        """Like `python` and `native`, it fills the snippets in, and checks what the pages show as their output."""
        return check_outputs(script, self.run("bash", "-e", "-c", fill(script)))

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

    def native(self, name, program):
        (self.path / name).write_text(fill(program))
        return check_outputs(program, self.run(self.compile(self.path / name)))

    def python(self, program, *launcher):
        (self.path / "program.py").write_text(fill(program))
        return check_outputs(program, self.run(sys.executable, *launcher, "program.py"))


@pytest.fixture
def empty(tmp_path):
    return Folder(tmp_path)


@pytest.fixture(scope="session")
def tutorial_files(tmp_path_factory):
    folder = Folder(tmp_path_factory.mktemp("tutorial"))
    folder.python(snippet("tutorial.md", "# make_papers.py"))
    folder.shell(snippet("tutorial.md", "hivemem import"))
    return folder.path


@pytest.fixture
def papers(empty, tutorial_files):
    """It has the tutorial's two files and its dataset."""
    shutil.copytree(tutorial_files, empty.path, ignore=shutil.ignore_patterns("tools"), dirs_exist_ok=True)
    return empty


@pytest.fixture
def ring(papers):
    """It also has `my-graph`: a ring whose node `n` has 64 features of `n`, with 100 seeds."""
    ids = np.arange(NODES)
    data = hivemem.Dataset(
        np.stack([np.roll(ids, 1), ids]),
        node_data={"x": ids.repeat(64).reshape(-1, 64).astype(np.float32)},
        edge_data={"edge_weight": np.ones(NODES)},
        other_data={"train_idx": ids[:100]},
    )
    data.save(papers.path / "my-graph")
    return papers


@pytest.fixture
def port():
    return free_port()
