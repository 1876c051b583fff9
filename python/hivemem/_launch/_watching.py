"""Watching launched ranks until they end, and finding the first cause of a failure."""

from __future__ import annotations

import contextlib
import math
import os
import pickle
import signal
import time
from dataclasses import dataclass, field
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any

from .. import _native
from .._errors import GroupError, RankError
from .._group import summary
from ._in_rank import SHOW_STACK, Report
from ._tools import add_coverage

_TIME_TO_PRINT_A_STACK = 1


@dataclass
class Ending:
    results: list[Any]
    """`None` for a rank that gave none."""
    error: BaseException | None
    """The group's first failure, unless that only follows from a skip."""
    assertion: BaseException | None
    """The first failed assertion of any rank."""
    skip: BaseException | None
    lost: list[RankError]
    """For each rank that died, raised an error of its own, or was still running after the grace."""


@dataclass
class Child:
    index: int
    process: BaseProcess
    pipe: Connection
    # A pidfd, since a rank's own children inherit the pipe that is its sentinel.
    ending: int
    has_reported: bool = False
    report: Report = field(default_factory=Report)

    def listen(self) -> None:
        """Takes the rank's next report. It waits for the answer, so that the handles in its result are still served."""
        try:
            message = self.pipe.recv_bytes()
        except (EOFError, OSError):
            return self.pipe.close()
        report, coverage = pickle.loads(message)
        add_coverage(coverage)
        # After the group has failed, a rank that has given its result still fails to leave.
        if self.has_reported:
            report.result, report.skip = self.report.result, self.report.skip
        self.report, self.has_reported = report, True
        with contextlib.suppress(OSError):
            self.pipe.send_bytes(b"")

    def blame(self, cause: str) -> RankError:
        return RankError(f"rank {self.index} (pid {self.process.pid}) {cause}", self.index, self.process.pid or 0)

    def death(self) -> RankError | None:
        """How it ended, if that was with no word of why."""
        status = self.process.exitcode
        if status is None or self.report.failure is not None or status == 0 and self.has_reported:
            return None
        if status >= 0:
            return self.blame(f"exited with status {status}" + ("" if self.has_reported else ", and gave no result"))
        names = {number.value: number.name for number in signal.Signals}
        return self.blame(f"was killed by {names.get(-status, f'signal {-status}')}")

    def own_error(self) -> RankError | None:
        """What it raised, unless that only tells of the group's failure."""
        failure = self.report.failure
        if failure is None or isinstance(failure.error, GroupError):
            return None
        where = f" at {failure.place}" if failure.is_assertion else ""
        error = self.blame(f"failed{where}: {summary(failure.error)}")
        error.__cause__ = failure.error
        if (note := f"In rank {self.index}:\n{failure.trace}") not in getattr(failure.error, "__notes__", ()):
            failure.error.add_note(note)
        return error


def supervise(children: list[Child], group: str, deadline: float | None, grace: float, is_test: bool) -> Ending:
    running, expiry = list(children), None
    _watch(running, math.inf if deadline is None else deadline, until_failure=True)
    if running and not _has_failure(children):
        assert deadline is not None
        expiry = _expire(running, group, deadline, is_test)
        grace = min(grace, _TIME_TO_PRINT_A_STACK) if is_test else grace
    _watch(running, grace, until_failure=False)
    lost = [child.blame("was still running long after the group had failed") for child in running]
    lost += filter(None, (child.death() or child.own_error() for child in children))
    error = expiry or _first_cause(children)
    if is_test and running and expiry is None:
        _ask_for_stacks(running)
        _watch(running, _TIME_TO_PRINT_A_STACK, until_failure=False)

    skipping = [child.process.pid for child in children if child.report.skip]
    if isinstance(error, RankError) and error.__cause__ is None and error.pid in skipping:
        error = next(iter(lost), None)
    asserted = (child.own_error() for child in children if child.report.failure and child.report.failure.is_assertion)
    skips = (child.report.skip.exception() for child in children if child.report.skip)
    return Ending([child.report.result for child in children], error, next(asserted, None), next(skips, None), lost)


def _has_failure(children: list[Child]) -> bool:
    return any(child.report.failure or child.death() for child in children)


def _watch(running: list[Child], seconds: float, *, until_failure: bool) -> None:
    """Takes the children's reports, and takes those that end out of `running`."""
    end, watched_children = time.monotonic() + seconds, list(running)
    while running and time.monotonic() < end and not (until_failure and _has_failure(watched_children)):
        watched: list[Any] = [child.ending for child in running]
        watched += [child.pipe for child in running if not child.pipe.closed]
        ready = wait(watched, min(end - time.monotonic(), 3600))
        for child in list(running):
            if child.ending in ready:
                child.process.join()
                running.remove(child)
            elif child.pipe in ready:
                child.listen()


def _expire(running: list[Child], group: str, deadline: float, is_test: bool) -> TimeoutError:
    try:
        message, busy = _native.expire_group(group, deadline)
    except (KeyError, OSError, GroupError):
        # Rank 0 coordinates the group, and has yet to come, or has left, or is stopped.
        states = (
            f"rank {child.index} " + ("has returned, and its process goes on" if child.has_reported else "is running")
            for child in running
        )
        message, busy = f"gave up after {deadline:g}s of waiting for the ranks to finish: {', '.join(states)}", []
    if is_test:
        _ask_for_stacks([child for child in running if child.index in busy])
    return TimeoutError(message)


def _ask_for_stacks(children: list[Child]) -> None:
    for child in children:
        if child.process.pid and child.process.is_alive():
            os.kill(child.process.pid, SHOW_STACK)


def _first_cause(children: list[Child]) -> BaseException | None:
    """The group's own error says which rank failed first. That rank's report, or its status, says how."""
    failures = [child.report.failure for child in children if child.report.failure is not None]
    heard = next((failure.error for failure in failures if isinstance(failure.error, GroupError)), None)
    suspects = children
    if isinstance(heard, RankError):
        suspects = sorted(children, key=lambda child: child.index != heard.rank)
    for child in suspects:
        if error := child.death() or child.own_error():
            return error
    return heard
