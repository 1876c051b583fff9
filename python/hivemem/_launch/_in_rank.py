"""What a launched rank runs, and what it reports."""

from __future__ import annotations

import faulthandler
import logging
import os
import pickle
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, TypeAlias

from .. import _native
from .._group import join, portable
from ._tools import RankCoverage, Skip, Tools, is_failed_assertion, let_subtests_raise

Work: TypeAlias = tuple[Callable[..., object], tuple[object, ...]]
SHOW_STACK = signal.SIGQUIT
# The folders whose functions raise a failed assertion for the test that has called them.
_FRAMEWORKS = {"_pytest", "unittest", "site-packages"}


@dataclass
class TestSetup:
    """What a test's ranks have that others lack."""

    faults: dict[str, Any]
    """The arguments of `_native.Faults`."""
    folder: Path

    def output_of(self, index: int) -> Path:
        return self.folder / str(index)

    def prepare(self, index: int) -> None:
        with open(self.output_of(index), "ab") as output:
            os.dup2(output.fileno(), 1)
            os.dup2(output.fileno(), 2)
        # A test runner may have put its own streams there.
        sys.stdout = sys.stderr = open(2, "w", buffering=1, errors="backslashreplace", closefd=False)  # noqa: SIM115
        if logging.root.handlers:
            logging.root.addHandler(logging.StreamHandler())
        faulthandler.enable(2)
        faulthandler.register(SHOW_STACK, 2)
        let_subtests_raise()
        # In a fork, torch would wait for ever for the threads that its parent had.
        if "torch" in sys.modules:
            sys.modules["torch"].set_num_threads(1)


@dataclass
class Failure:
    error: BaseException
    trace: str
    is_assertion: bool
    place: str
    """The file and line at which it was raised."""

    @staticmethod
    def of(error: BaseException) -> Failure:
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if not _FRAMEWORKS & {*Path(frame.filename).parts}] or frames
        return Failure(
            portable(error), traceback.format_exc(), is_failed_assertion(error), f"{own[-1].filename}:{own[-1].lineno}"
        )


@dataclass
class Report:
    result: Any = None
    failure: Failure | None = None
    skip: Skip | None = None


def _with_its_threads(fn: Callable[..., object], *args: object) -> object:
    """Calls `fn`, and raises what has ended any of its threads meanwhile."""
    raised: list[threading.ExceptHookArgs] = []

    def note(ended: threading.ExceptHookArgs) -> None:
        raised.append(ended)
        threading.__excepthook__(ended)

    threading.excepthook = note
    result = fn(*args)
    for ended in raised:
        if ended.exc_value is not None and not isinstance(ended.exc_value, SystemExit):
            raise ended.exc_value
    return result


def run(pipe: Connection, parent: int, place: dict[str, Any], test: TestSetup | None, tools: Tools, work: Work) -> None:
    """`place` has the arguments of `join`."""
    _native.end_with_parent(parent)
    # A child that kept the pipe would hide a death in the middle of a report.
    os.set_inheritable(pipe.fileno(), False)
    os.register_at_fork(after_in_child=pipe.close)
    if test is not None:
        test.prepare(place["index"])
    (fn, args), coverage = work, RankCoverage(tools.coverage_options)

    def send(report: Report) -> None:
        pipe.send_bytes(pickle.dumps((report, coverage.stop())))
        pipe.recv_bytes()

    try:
        with join(**place) as rank:
            if test is not None:
                _native.Faults(**test.faults).inject(rank._native)
            try:
                report = Report(fn(rank, *args) if test is None else _with_its_threads(fn, rank, *args))
            except BaseException as error:
                report = Report(skip=Skip.of(error))
                if report.skip is None:
                    raise
            send(report)
    except BaseException as error:  # noqa: BLE001
        send(Report(failure=Failure.of(error)))
