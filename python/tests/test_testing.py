"""`hivemem.testing`, and `launch` under a test runner."""

import contextlib
import ctypes
import json
import logging
import os
import re
import threading
import time
import unittest

import hivemem
import pytest
from hivemem import testing

both_starts = pytest.mark.parametrize("start_method", ["fork", "spawn"])
both_runners = pytest.mark.parametrize("run", [hivemem.launch, testing.run])


def miscounts(rank):
    got = rank.all_reduce(1)
    assert rank.index != 1 or got == 99


def dozes(rank):
    while rank.index == 1:
        time.sleep(1000)
    if rank.index == 2:
        rank.receive(1)


def skips(rank):
    if rank.index == 1:
        pytest.skip("no GPU")
    rank.barrier()


def crashes(rank):
    if rank.index == 1:
        ctypes.string_at(0)
    rank.barrier()


@both_starts
@both_runners
def test_a_failed_assertion_shows_its_values_file_line_and_rank(run, start_method):
    line = miscounts.__code__.co_firstlineno + 2
    with pytest.raises(hivemem.RankError, match=rf"rank 1 .* at {re.escape(__file__)}:{line}: .*3 == 99"):
        run(miscounts, 3, start_method=start_method)


@both_starts
@both_runners
def test_a_skip_in_one_rank_is_a_skip(run, start_method):
    with pytest.raises(pytest.skip.Exception, match="no GPU"):
        run(skips, 3, start_method=start_method)


def test_unittests_skip_is_one_too_and_no_skip_hides_a_failure():
    def body(rank, is_broken):
        if rank.index == 1:
            raise unittest.SkipTest("no GPU")
        if is_broken:
            time.sleep(0.1)
            pytest.fail("out of honey")

    with pytest.raises(unittest.SkipTest, match="no GPU"):
        testing.run(body, 2, [False])
    with pytest.raises(hivemem.RankError, match="test_testing.py:.* out of honey"):
        testing.run(body, 2, [True])


@both_runners
def test_a_crash_says_where(run, capfd):
    with pytest.raises(hivemem.RankError, match="rank 1 .* SIGSEGV"):
        run(crashes, 2, start_method="spawn")
    assert "in crashes" in "".join(capfd.readouterr())


def test_the_time_for_all_ranks_ends_with_what_each_was_waiting_for(capfd):
    places = "rank 0 has returned, rank 1 is running, rank 2 waits at a receive from rank 1"
    with pytest.raises(TimeoutError, match=f"after 2s .*{places}"):
        hivemem.launch(dozes, 3, start_method="fork", deadline=2, grace=0.1)
    with pytest.raises(TimeoutError, match=f"after 2s .*{places}"):
        testing.run(dozes, 3, timeout=2)
    assert re.search(r"\[1\] .* in dozes", capfd.readouterr().out)


def test_a_deadline_before_the_ranks_have_started_still_names_them():
    with pytest.raises(TimeoutError, match="rank 0 .*rank 2 "):
        hivemem.launch(dozes, 3, deadline=0.001, grace=0)


def test_each_ranks_output_is_kept_together(capsys):
    def body(rank):
        print("from Python")
        rank.barrier()
        os.write(2, b"from below \xff\n")

    testing.run(body, 2)
    assert capsys.readouterr().out == "".join(f"[{n}] from Python\n[{n}] from below \ufffd\n" for n in (0, 1))


def test_a_rank_is_killed_at_its_nth_collective():
    def body(rank):
        for passed in range(9):
            try:
                rank.all_reduce(1)
            except hivemem.RankError:
                return passed

    outcome = testing.try_run(body, 2, kill_at={1: 3})
    assert "rank 1" in str(outcome.error) and "SIGKILL" in str(outcome.error) and outcome.results == [2, None]
    with pytest.raises(ValueError, match="rank 1 was to be killed at collective 10"):
        testing.run(body, 2, kill_at={1: 10})


def test_a_survivors_failed_assertion_fails_a_test_that_expects_an_error():
    def body(rank):
        with pytest.raises(TimeoutError):
            try:
                rank.barrier()
            except hivemem.RankError:
                pass

    with pytest.raises(hivemem.RankError, match="rank 0 .*DID NOT RAISE"):
        testing.try_run(body, 2, kill_at={1: 1})


def test_a_survivor_that_crashes_fails_a_test_that_expects_a_kill():
    def body(rank):
        try:
            rank.barrier()
        finally:
            ctypes.string_at(0)

    with pytest.raises(hivemem.RankError, match="rank 0 .*SIGSEGV"):
        testing.try_run(body, 2, kill_at={1: 1})


def test_a_failure_within_a_subtest_is_not_lost(subtests):
    def body(rank):
        with subtests.test("inner"):
            assert rank.index == 0

    with pytest.raises(hivemem.RankError, match="rank 1 "):
        testing.run(body, 2)


class UnderUnittest(unittest.TestCase):
    def test_a_failure_within_a_subtest_is_not_lost(self):
        def body(rank):
            with self.subTest("inner"):
                self.assertEqual(rank.index, 0)

        with self.assertRaisesRegex(hivemem.RankError, r"rank 1 .*test_testing.py:\d+: .*1 != 0"):
            testing.run(body, 2)


def test_a_launch_within_a_test_gives_its_own_ranks_error():
    with pytest.raises(hivemem.RankError, match="3 == 99"):
        testing.run(lambda _: hivemem.launch(miscounts, 3, start_method="fork"), 1)


def test_a_failure_on_a_ranks_thread_fails_the_test_and_what_it_logs_is_shown(capsys):
    def body(rank):
        logging.getLogger("hive").error("out of honey")
        thread = threading.Thread(target=miscounts, args=[rank])
        thread.start()
        thread.join()

    with pytest.raises(hivemem.RankError, match="rank 1 .*2 == 99"):
        testing.run(body, 2)
    assert "[0] out of honey" in capsys.readouterr().out


def test_a_survivors_own_error_is_raised_and_an_expected_failure_stays_one():
    def body(rank):
        with contextlib.suppress(hivemem.RankError):
            rank.barrier()
        raise NameError("typo")

    with pytest.raises(hivemem.RankError, match="rank 0 .*typo"):
        testing.try_run(body, 2, kill_at={1: 1})
    with pytest.raises(pytest.xfail.Exception, match="known"):
        testing.run(lambda _: pytest.xfail("known"), 2)


def test_spawned_ranks_find_a_module_that_only_pytest_can_import(script, run_python, tmp_path):
    (tmp_path / "suite").mkdir()
    program = """
        import hivemem
        def body(rank):
            return rank.index
        def test_it():
            assert hivemem.testing.run(body, 2, start_method="spawn") == [0, 1]
    """
    script(program, "suite/test_inner.py")
    assert "1 passed" in run_python("-P", "-m", "pytest", "--import-mode=importlib", "--rootdir=.", "suite")


def test_a_seed_gives_the_order_that_it_gives_in_rust():
    def body(rank):
        return rank.send(0, None) if rank.index else [rank.receive_any()[0] for _ in range(2)]

    orders = [testing.run(body, 3, random_delays=seed, longest_delay=0.4)[0] for seed in (7, 4)]
    assert orders == [[1, 2], [2, 1]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kill_at": {2: 1}}, "no rank 2 of 2"),
        ({"kill_at": {0: 0}}, "counted from 1"),
        ({"random_delays": -1}, "a seed is from 0"),
        ({"timeout": float("nan")}, "not negative"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        testing.run(print, 2, **options)


def test_torch_works_in_ranks_after_the_test_has_used_its_threads(script, run_python):
    program = """
        import hivemem, torch
        work = lambda rank=None: float(torch.ones(1 << 22).exp().log().sum())
        work()
        print(hivemem.testing.run(work, 2))
    """
    assert run_python(script(program), env={"OMP_NUM_THREADS": "2"}) == "[4194304.0, 4194304.0]\n"


@both_starts
def test_coverage_counts_the_lines_that_ranks_ran(script, run_python, tmp_path, start_method):
    program = f"""\
        import hivemem
        def body(rank):
            if rank.index == 1:
                return "ran"
            if rank.index == 2:
                return "never"
        if __name__ == "__main__":
            hivemem.testing.run(body, 2, start_method={start_method!r})
    """
    run_python("-m", "coverage", "run", "--branch", "--include=script.py", script(program))
    run_python("-m", "coverage", "json")
    [measured] = json.loads((tmp_path / "coverage.json").read_text())["files"].values()
    assert measured["missing_lines"] == [6]
