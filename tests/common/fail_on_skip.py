"""A pytest plugin. Under `HIVEMEM_FAIL_ON_SKIP`, which `.ci/run` sets, a run that has skipped a test fails."""

import os

import pytest


def pytest_sessionfinish(session: pytest.Session) -> None:
    reporter = session.config.pluginmanager.getplugin("terminalreporter")
    if "HIVEMEM_FAIL_ON_SKIP" in os.environ and reporter.stats.get("skipped"):
        reporter.write_line("\nFAILED: every test must run, and some were skipped", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
