"""The examples that need several languages, or that each language has."""

import os
import subprocess
import sys

import pytest
from conftest import DEV, TIMEOUT
from snippets import ROOT

EXAMPLES = ROOT / "python/examples"


def test_c_python_and_a_plain_client_see_one_live_tensor(empty):
    name = f"counters-{os.getpid()}"
    with empty.start(f"{empty.compile(ROOT / 'ffi/examples/live.c')} {name}") as owner:
        try:
            assert owner.stdout.readline() == f"sharing {name}\n"
            with empty.start(f"{sys.executable} {EXAMPLES}/live.py {name}") as client:
                try:
                    assert client.stdout.readline() == "attached\n"
                    plain = empty.run(sys.executable, "-I", "-S", EXAMPLES / "plain_client.py", name, "2", "100")
                    assert plain == "the plain client sees [1, 10, 100] in shape (3,)\n"
                    assert client.communicate(timeout=TIMEOUT)[0] == "Python sees [1, 10, 100]\n"
                finally:
                    client.kill()
            assert owner.communicate(timeout=TIMEOUT)[0] == "C sees [1, 10, 100]\n"
        finally:
            owner.kill()


def ordering_test(language, folder):
    if language == "Rust":
        return [DEV / "examples/ordering_test"]
    if language == "Python":
        return [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", EXAMPLES / "ordering_test.py"]
    source = ROOT / "ffi/examples" / ("ordering_test.c" if language == "C" else "ordering_test.cpp")
    return [folder.compile(source, *([] if language == "C" else ["gtest", "gtest_main"]))]


@pytest.mark.parametrize(
    ("language", "values"),
    [("Rust", "left: [0.0]"), ("C", "0 is not 0.5"), ("C++", '"memhive"'), ("Python", "assert 0.0 == 0.5")],
)
def test_a_planted_ordering_bug_hides_until_a_seed_finds_it_and_repeats_it(language, values, empty):
    command = ordering_test(language, empty)

    def run(seed):
        options = empty.options | {"env": empty.options["env"] | {"HIVEMEM_TEST_SEED": str(seed)}}
        return subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT, check=False, **options)

    # A busy machine has delays of its own.
    assert any(run("").returncode == 0 for _ in range(5))
    seed = next(seed for seed in range(1, 20) if all(run(seed).returncode for _ in range(4)))
    done = run(seed)
    output = done.stdout + done.stderr
    assert values in output and "ordering_test." in output and f"HIVEMEM_TEST_SEED={seed} " in output
    assert f"rank {int(language != 'C++')}" in output
