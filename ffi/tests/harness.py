"""Builds programs against the copy that `make test-c` has installed, and runs them under the sanitizers."""

import functools
import os
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import misuse

TESTS = Path(__file__).resolve().parent
ROOT = TESTS.parent.parent
PREFIX, PEER = Path(os.environ["HIVEMEM_PREFIX"]), Path(os.environ["HIVEMEM_PEER"])
LIB, WORK = PREFIX / "lib", PREFIX / "work"
WORK.mkdir(exist_ok=True)
HEADER = (PREFIX / "include/hivemem.h").read_text()

COMPILERS = {".c": [os.environ.get("CC", "cc"), "-std=c11"], ".cpp": [os.environ.get("CXX", "c++"), "-std=c++17"]}
WARNINGS = ["-Wall", "-Wextra", "-Werror", "-pedantic"]
SANITIZERS = ["-g1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
LINKINGS = ["shared", "static"]

ENVIRONMENT = {
    **os.environ,
    "PATH": f"{PREFIX / 'bin'}:{os.environ['PATH']}",
    "PKG_CONFIG_PATH": str(LIB / "pkgconfig"),
    "HIVEMEM_IMPORTED": str(WORK / "imported"),
    "ASAN_OPTIONS": "detect_leaks=1",
}


def run(*command, cwd=None, text=True):
    """The output of a command that must succeed, with no report from a sanitizer in any of its processes."""
    with tempfile.TemporaryDirectory() as scratch:
        done = subprocess.run(
            command, cwd=cwd or scratch, env=ENVIRONMENT, capture_output=True, timeout=600, check=False
        )
    errors = done.stderr.decode(errors="replace")
    if done.returncode or "Sanitizer" in errors or "runtime error" in errors or "panicked" in errors:
        raise AssertionError(
            f"{command} gave {done.returncode}:\n{done.stdout[-2000:].decode(errors='replace')}{errors}"
        )
    return done.stdout.decode() if text else done.stdout


def flags(*options):
    return shlex.split(run("pkgconf", *options, "hivemem"))


def compile_all(name, sources):
    """The program for each way of linking."""

    def to_object(source):
        output = WORK / f"{name}-{source.stem}.o"
        run(
            *COMPILERS[source.suffix],
            *WARNINGS,
            *SANITIZERS,
            *flags("--cflags"),
            f"-I{TESTS}",
            "-c",
            source,
            "-o",
            output,
        )
        return output

    def link(linking):
        libraries = [*flags("--libs"), f"-Wl,-rpath,{LIB}"]
        if linking == "static":
            libraries = [flag.replace("-lhivemem", "-l:libhivemem.a") for flag in flags("--libs", "--static")]
        output = WORK / f"{name}-{linking}"
        # Where addresses are very random, a position-independent program may land in the sanitizer's own range.
        run(COMPILERS[sources[0].suffix][0], *SANITIZERS, "-no-pie", "-pthread", *objects, *libraries, "-o", output)
        return output

    with ThreadPoolExecutor(2) as pool:
        objects = list(pool.map(to_object, sources))
        return dict(zip(LINKINGS, pool.map(link, LINKINGS), strict=True))


@functools.cache
def import_small_graph():
    (WORK / "edges.csv").write_text("source,target\n10,200\n200,3000\n")
    (WORK / "nodes.csv").write_text("id,size,label\n10,1.5,cat\n200,2.5,dog\n3000,3.5,cat\n")
    run("hivemem", "import", "edges.csv", "--nodes", "nodes.csv", "--out", "imported", cwd=WORK)


@functools.cache
def c_programs():
    import_small_graph()
    (WORK / "misuse_calls.c").write_text(misuse.source(HEADER))
    return compile_all("c", [*sorted(TESTS.glob("*.c")), WORK / "misuse_calls.c"])


@functools.cache
def cpp_programs():
    import_small_graph()
    return compile_all("cpp", sorted(TESTS.glob("*.cpp")))


@functools.cache
def generated():
    run(PEER, "generate", WORK / "generated")
    return WORK / "generated"


def need(test, is_there, what):
    """Where something is absent the test is skipped, or fails under `HIVEMEM_FAIL_ON_SKIP`."""
    if not is_there:
        if "HIVEMEM_FAIL_ON_SKIP" in os.environ:
            test.fail(f"the test must run and cannot, since {what} is absent")
        print(f"skipped, since {what} is absent", file=sys.stderr)
        test.skipTest(f"{what} is absent")


def real_data(test, name):
    """The folder of a real graph."""
    folder = Path(os.environ.get("HIVEMEM_TEST_DATA", ROOT / "../shared/data")).resolve() / name
    need(test, folder.exists(), folder)
    return folder
