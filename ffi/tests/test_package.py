"""What is installed: the symbols, the header's promises, and the examples as their users build them."""

import re
import unittest

from harness import HEADER, LIB, ROOT, WARNINGS, WORK, flags, generated, run
from header import functions

SYMBOLS = (ROOT / "ffi/symbols.txt").read_text().split()
STATUSES = """OK OTHER INVALID OS OUT_OF_MEMORY NOT_FOUND ALREADY_EXISTS WRONG_DTYPE WRONG_SHAPE OUT_OF_RANGE FROZEN
    NOT_FROZEN ELSEWHERE TORN_ROW BAD_FILE BAD_LINE REFUSED GONE THREADED RANK_FAILED SAMPLER_FAILED
    COLLECTIVE_MISMATCH TIMEOUT UNAVAILABLE SKIPPED ASSERTION"""


def defined(*arguments):
    lines = run("nm", "--defined-only", "--format=posix", *arguments).splitlines()
    return sorted(line.split()[0] for line in lines if not line.endswith(":"))


class Package(unittest.TestCase):
    def test_both_libraries_and_the_header_have_just_the_listed_symbols(self):
        self.assertEqual(defined("--dynamic", LIB / "libhivemem.so"), SYMBOLS)
        self.assertEqual(defined("--extern-only", LIB / "libhivemem.a"), SYMBOLS)
        self.assertEqual(sorted(function.name for function in functions(HEADER)), SYMBOLS)
        self.assertEqual([symbol for symbol in SYMBOLS if not symbol.startswith("hivemem_")], [])

    def test_structs_and_constants_are_laid_out_as_listed(self):
        code = re.sub(r"//.*", "", HEADER)
        facts = re.findall(r"^\s+(HIVEMEM_\w+) = ", code, re.MULTILINE)
        for name, fields in re.findall(r"typedef struct (\w+) \{(.*?)\}", code, re.DOTALL):
            facts += [f"sizeof({name})"]
            facts += [f"offsetof({name}, {field})" for field in re.findall(r"(\w+)(?:\[\w+\])?;", fields)]
        prints = "".join(f'printf("{fact} = %ld\\n", (long){fact});' for fact in facts)
        (WORK / "layouts.c").write_text(f"#include <hivemem.h>\n#include <stdio.h>\nint main(void) {{ {prints} }}")
        run("cc", *flags("--cflags"), WORK / "layouts.c", "-o", WORK / "layouts")
        self.assertEqual(run(WORK / "layouts").splitlines(), (ROOT / "ffi/layouts.txt").read_text().splitlines())

    def test_every_function_says_who_owns_what_and_which_threads_may_call_it(self):
        for function in functions(HEADER):
            self.assertRegex(function.comment, r"Ownership: \S.* Threads: \S", function.name)

    def test_statuses_keep_their_numbers(self):
        found = re.findall(r"HIVEMEM_(?:(OK)|ERROR_(\w+)) = (\d+),", HEADER)
        self.assertEqual([(int(number), ok or error) for ok, error, number in found], list(enumerate(STATUSES.split())))

    def test_the_command_the_package_and_the_soname_are_of_one_release(self):
        [version] = flags("--modversion")
        self.assertEqual(run("hivemem", "--version").split()[-1], version)
        self.assertIn(f"soname: [libhivemem.so.{version.split('.')[0]}]", run("readelf", "-d", LIB / "libhivemem.so"))

    def test_cmake_builds_the_examples_and_they_run(self):
        build, warnings = WORK / "examples", " ".join(WARNINGS)
        options = [f"-DCMAKE_PREFIX_PATH={LIB.parent}", f"-DCMAKE_C_FLAGS={warnings}", f"-DCMAKE_CXX_FLAGS={warnings}"]
        run("cmake", "-S", ROOT / "ffi/examples", "-B", build, *options)
        run("cmake", "--build", build, "--parallel", "2")
        self.assertEqual(run(build / "sample", generated()).split()[:3], ["150", "seeds", "in"])
        self.assertEqual(run(build / "serve"), "1.5 -> 6\n")
        errors = [float(line.split()[-1]) for line in run(build / "embed", generated()).splitlines()]
        self.assertLess(errors[-1], errors[0] / 2)
        self.assertIn("libhivemem.so", run("readelf", "-d", build / "sample"))
        self.assertNotIn("libhivemem.so", run("readelf", "-d", build / "embed"))
