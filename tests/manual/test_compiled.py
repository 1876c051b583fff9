"""The snippets in Rust, C and C++, within the programs of this folder."""

import os

import pytest
from conftest import DEV
from snippets import HERE, ROOT, fill


def rustc(folder, name, port, *options):
    (folder.path / name).write_text(fill((HERE / name).read_text()).replace("8000", port))
    library = ["--extern", f"hivemem={DEV}/libhivemem.rlib", "-L", DEV / "deps"]
    folder.run("rustc", "--edition=2024", *library, *options, name, env=os.environ)


def test_rust(ring, port):
    for name in "program.rs", "sampler.rs":
        rustc(ring, name, port)
    ring.shell("./program && ./sampler && hivemem launch -n 2 -- ./program join")


def test_a_rust_test(empty, port):
    rustc(empty, "harness.rs", port, "--test")
    assert "2 passed" in empty.shell("./harness")


def test_c(papers):
    assert papers.native("program.c", (HERE / "program.c").read_text()) == "4 3, 4 3, 4, x is out of range\n"
    importing = """
        #include <hivemem/testing.h>
        int main(void) {
            // c.md: hivemem_import
        }
    """
    papers.native("importing.c", importing)
    test = """
        // testing.md: hivemem_test_run
    """
    assert papers.native("test.c", test) == ""


def test_cpp(papers):
    loading = """
        // c.md: LoaderOptions
    """
    pushing = """
        // c.md: Tensor::zeros
    """
    papers.native("loading.cpp", loading)
    papers.native("pushing.cpp", pushing)


def test_installing_and_linking(empty):
    frameworks = ROOT / "target/frameworks"
    if not (frameworks / "include").exists():
        pytest.skip(f"{frameworks} is absent")
    tests = """
        // testing.md: AddUp
        // testing.md: HearOfADeath
    """
    (empty.path / "ranks_test.cpp").write_text(fill(tests))
    script = f"""
        # installing.md: tar
        # installing.md: make install
        # c.md: pkg-config
        PKG_CONFIG_PATH+=:{frameworks}/lib/pkgconfig LD_LIBRARY_PATH+=:{frameworks}/lib
        # testing.md: gtest_main
    """
    assert "[  PASSED  ] 2 tests" in empty.shell(script)
