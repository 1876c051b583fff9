"""Tests of several processes as users write them: in plain C, under GoogleTest and Catch2, and under their tools."""

import functools
import json
import os
import shutil
import subprocess
import unittest
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

from harness import COMPILERS, ENVIRONMENT, LIB, ROOT, TESTS, WARNINGS, WORK, flags, need, run

FRAMEWORKS = ROOT / "target/frameworks"


@functools.cache
def build(name, *options):
    source, folder = TESTS / "harnesses" / name, WORK / "-".join([name, *options]).replace("/", "")[:200]
    folder.mkdir(exist_ok=True)
    library = [*flags("--cflags", "--libs"), f"-Wl,-rpath,{LIB}"]
    run(*COMPILERS[source.suffix], *WARNINGS, "-g", source, *library, *options, "-o", "program", cwd=folder)
    return folder / "program"


def outcome(*command):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    done = subprocess.run(command, cwd=WORK, env=ENVIRONMENT, text=True, timeout=300, check=False, **streams)
    return done.returncode, done.stdout


class Case(unittest.TestCase):
    def check(self, command, status, *parts):
        found, output = outcome(*command)
        self.assertEqual(found, status, output)
        for part in parts:
            self.assertRegex(output, part)
        return output


class PlainC(Case):
    def test_a_test_that_passes_is_silent(self):
        self.assertEqual(self.check([build("plain.c"), "pass"], 0), "")

    def test_an_assertion_shows_its_values_place_and_rank_after_each_ranks_output(self):
        output = r"\[0\] before\n\[0\] after.*\n\[1\] before\n\[1\] after, with no end of line\n"
        self.check([build("plain.c"), "assert"], 1, output, rf"rank 1: .*plain.c:\d+: .* {2**63 - 1} is not 0")

    def test_an_assertion_fails_the_test_though_its_status_is_ignored(self):
        self.check([build("plain.c"), "ignore"], 1, "rank 1: .* NULL is not bee")

    def test_a_skip_is_a_skip(self):
        self.assertEqual(self.check([build("plain.c"), "skip"], 77), "skipped: no GPU\n")

    def test_a_crash_says_where_and_loses_no_output(self):
        self.check([build("plain.c"), "crash"], 1, r"\[1\] after", r"misbehave\n.*plain.c:10", "killed by SIGSEGV")

    def test_a_hang_ends_with_where_each_rank_is(self):
        places = "after 2s .* rank 0 waits at a barrier, rank 1 is running"
        self.check([build("plain.c"), "hang"], 1, places, r"misbehave\n.*plain.c:11")
        self.check([build("plain.c"), "hang", "fork"], 1, places)

    def test_a_kill_strikes_or_is_reported(self):
        self.check([build("plain.c"), "kill"], 1, r"\[1\] after", "rank 1 .* killed by SIGKILL")
        self.check([build("plain.c"), "late kill"], 1, "rank 1 was to be killed at collective 3")

    def test_neither_a_kill_nor_a_skip_hides_a_survivors_crash(self):
        for first in "kill", "skip":
            self.check([build("plain.c"), f"{first} and crash"], 1, "failed: rank 0: it was killed by SIGSEGV")


class Tools(Case):
    def test_gcov_counts_the_lines_that_ranks_ran(self):
        program = build("plain.c", "--coverage")
        self.check([program, "pass"], 0)
        self.check([program, "pass", "fork"], 0)
        counts = run("gcov", "--stdout", *program.parent.glob("*.gcda"))
        self.assertRegex(counts, r" 2: +\d+: +misbehave\(how\); // only rank 1")
        self.assertRegex(counts, r"#####: +\d+: +nowhere\[1\] = 1")

    def test_valgrind_runs_a_group_and_what_it_finds_in_a_rank_fails_that(self):
        need(self, shutil.which("valgrind"), "valgrind")
        valgrind = ["valgrind", "--quiet", "--error-exitcode=9", build("plain.c")]
        self.check([*valgrind, "pass"], 0)
        self.check([*valgrind, "kill"], 1, "rank 1 .* killed by SIGKILL")
        self.check([*valgrind, "overrun", "fork"], 1, "Invalid write", "rank 1 .* exited with status 9")

    def test_the_sanitizers_run_a_group_and_what_they_find_in_a_rank_fails_that(self):
        # Where addresses are very random, a program may land in a sanitizer's own range.
        fixed = ["setarch", os.uname().machine, "--addr-no-randomize"]
        checked = build("plain.c", "-fsanitize=address,undefined")
        self.check([*fixed, checked, "overrun"], 1, r"\[1\] .*heap-buffer-overflow", "rank 1 .* exited")
        self.check([*fixed, checked, "overflow"], 1, r"failed: \[1\] .*signed integer overflow")
        self.check([*fixed, build("plain.c", "-fsanitize=thread"), "twice"], 0)


class Frameworks(Case):
    def setUp(self):
        need(self, (FRAMEWORKS / "include").exists(), FRAMEWORKS)
        paths = [f"-isystem{FRAMEWORKS}/include", f"-L{FRAMEWORKS}/lib", f"-Wl,-rpath,{FRAMEWORKS}/lib"]
        libraries = {
            "gtest.cpp": "gtest_main gtest",
            "gtest_last.cpp": "gtest_main gtest",
            "catch2.cpp": "Catch2Main Catch2",
            "catch2_last.cpp": "Catch2Main Catch2",
        }
        with ThreadPoolExecutor(2) as pool:
            built = pool.map(
                lambda name: build(name, *paths, *(f"-l{one}" for one in libraries[name].split())), libraries
            )
            self.gtest, self.gtest_last, self.catch2, self.catch2_last = built

    def test_googletest(self):
        self.check([self.gtest, "--gtest_output=json:report.json"], 1)
        suites = {
            suite["name"]: suite["testsuite"] for suite in json.loads((WORK / "report.json").read_text())["testsuites"]
        }
        self.assertEqual(
            [(test["result"], test.get("failures")) for test in suites["Passes"]], [("COMPLETED", None)] * 2
        )
        self.assertEqual([(test["result"], test.get("failures")) for test in suites["Skips"]], [("SKIPPED", None)])
        self.assertEqual(len(suites["Fails"]), 5)
        self.assertIn("untested", suites["FailsAsAWhole"][0]["failures"][0]["failure"])
        self.assertIn("after the kill: no way back", suites["FailsAsAWhole"][1]["failures"][0]["failure"])
        for test in suites["Fails"]:
            [failure] = test["failures"]
            self.assertRegex(failure["failure"], r"(?s)rank 1\b.*gtest.cpp:\d+: .*(Which is: 42|doesn't throw)")

    def test_googletest_that_is_included_last(self):
        self.check([self.gtest_last], 1, "Which is: 1", "rank 1 .* an assertion has failed")

    def test_catch2(self):
        self.check([self.catch2, "passes"], 0, "All tests passed")
        self.check([self.catch2, "skips", "--allow-running-no-tests"], 0, "no GPU", "1 skipped")
        for name in "fails by check", "fails by require", "fails in a plain fork":
            status, output = outcome(self.catch2, name, "--reporter=compact")
            self.assertNotEqual(status, 0)
            self.assertRegex(output, r"rank 1\b.*catch2.cpp:\d+: .* 42 == 41")

    def test_what_catch2_would_lose_is_refused(self):
        for command, message in (
            ([self.catch2, "has sections in a rank"], "SECTION around"),
            ([self.catch2_last], "catch2.hpp>"),
        ):
            status, output = outcome(*command, "--reporter=compact")
            self.assertTrue(status and message in output, output)

    def test_ranks_leave_catch2s_report_whole(self):
        outcome(self.catch2, "--reporter=xml::out=report.xml")
        self.assertEqual(len(ElementTree.parse(WORK / "report.xml").findall("TestCase")), 6)


class Results(Case):
    def test_a_result_that_would_dangle_does_not_compile(self):
        def errors(result):
            source = f"""#include <hivemem.hpp>
                #include <map>
                #include <span>
                struct Named {{ int id; const char *name; }};
                struct Nested {{ float values[40]; struct {{ int id; std::string_view name; }} inner; }};
                int main() {{ hivemem::fork(1, [](const hivemem::Rank &) {{ return {result}; }}); }}"""
            command = ["c++", "-std=c++20", "-fsyntax-only", *flags("--cflags"), "-x", "c++", "-"]
            return subprocess.run(
                command, input=source, capture_output=True, text=True, timeout=300, check=False
            ).stderr

        dangling = [
            "std::string_view()",
            "std::span<int>()",
            "hivemem::Ids()",
            "Named()",
            "Nested()",
            "std::vector<int*>()",
            "std::optional<Named>()",
            "std::map<int,std::pair<int,char*>>()",
            "std::vector<int>().begin()",
        ]
        # One program has them all, and each gives the message once.
        message = "which would dangle in the parent"
        found = errors(f"std::make_tuple({', '.join(dangling)})")
        self.assertGreaterEqual(
            found.count(f"static assertion failed: a rank's result may have no pointer or view, {message}"),
            len(dangling),
            found,
        )
        self.assertEqual(errors("std::map<int, std::array<float, 2000>>()"), "")
