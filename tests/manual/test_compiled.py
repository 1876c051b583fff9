"""The snippets in Rust, C and C++, within the programs of this folder."""

import os

from conftest import DEV
from snippets import HERE, fill


def rustc(folder, name, port, *options):
    (folder.path / name).write_text(fill((HERE / name).read_text()).replace("8000", port))
    library = ["--extern", f"hivemem={DEV}/libhivemem.rlib", "-L", DEV / "deps"]
    folder.run("rustc", "--edition=2024", *library, *options, name, env=os.environ)


def test_rust(datasets, port):
    for name in "program.rs", "sampler.rs":
        rustc(datasets, name, port)
    datasets.shell("./program && ./sampler && hivemem launch -n 2 -- ./program join")


def test_a_rust_test(empty, port):
    rustc(empty, "harness.rs", port, "--test")
    assert "2 passed" in empty.shell("./harness")


def test_tests_in_c_and_cpp(empty):
    in_c = """
        // testing.md: hivemem_test_run
    """
    in_cpp = """
        // testing.md: hivemem::test_run
    """
    (empty.path / "in_c.c").write_text(fill(in_c))
    (empty.path / "in_cpp.cpp").write_text(fill(in_cpp))
    assert empty.run(empty.compile(empty.path / "in_c.c")) == ""
    assert "[  PASSED  ] 1 test" in empty.run(empty.compile(empty.path / "in_cpp.cpp", "gtest", "gtest_main"))


def test_a_whole_job_in_c(files):
    program = """
        #include <hivemem/testing.h>
        int main(void) {
            // c.md: hivemem_import
            printf("%ld %g\\n", (long)node, row[0]);
        }
    """
    (files.path / "job.c").write_text(fill(program))
    assert files.run(files.compile(files.path / "job.c")) == "7 1\n"


def test_c_and_cpp(datasets):
    for name in "program.c", "program.cpp":
        (datasets.path / name).write_text(fill((HERE / name).read_text()))
    script = """
        # c.md: make install
        cc program.c $(pkg-config --cflags --libs hivemem) -o c && ./c
        c++ -std=c++17 program.cpp $(pkg-config --cflags --libs hivemem) -o cpp && ./cpp
        echo done
    """
    lines = datasets.shell(fill(script)).splitlines()
    assert "seeds in" in lines[-4] and lines[-3:] == ["7 9, 0 1, 4, x is out of range", "4 ranks, enough rows", "done"]
