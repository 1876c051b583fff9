"""Tests of several processes, under pytest or unittest.

This runs `body` in three ranks, and fails if an assertion in any of them does::

    def test_ranks_add_up():
        def body(rank):
            assert rank.all_reduce(1) == 3

        hivemem.testing.run(body, 3)
"""

from __future__ import annotations

import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypedDict, TypeVar, Unpack, cast

from . import _native
from ._group import Transport
from ._launch import Options, StartMethod, TestSetup, run_ranks

__all__ = ["Outcome", "run", "try_run"]

T = TypeVar("T")

# Long enough for the survivors of a failure to give their results on a busy machine.
_GRACE = 10


@dataclass(frozen=True)
class Outcome(Generic[T]):
    """How a test's ranks ended."""

    error: BaseException | None
    """The group's error, if it failed."""
    results: list[T | None]
    """`None` for a rank that gave none. A rank may give one after the group has failed."""


class _Options(TypedDict, total=False):
    timeout: float
    random_delays: int | None
    longest_delay: float | None
    kill_at: Mapping[int, int] | None
    transport: Transport
    start_method: StartMethod


def run(fn: Callable[..., T], size: int, args: Sequence[object] = (), **options: Unpack[_Options]) -> list[T]:
    """Runs `fn(rank, *args)` in `size` forked ranks, and gives their results. It has the options of `try_run`.

    A failed assertion in a rank fails the test, with its values, file, line and rank, and a skip is a skip. What each
    rank has printed is then printed here, with `[RANK]` ahead of each line.
    """
    __tracebackhide__ = True
    outcome = try_run(fn, size, args, **options)
    if outcome.error is not None:
        raise outcome.error
    return cast(list[T], outcome.results)


def try_run(
    fn: Callable[..., T],
    size: int,
    args: Sequence[object] = (),
    *,
    timeout: float = 60,
    random_delays: int | None = None,
    longest_delay: float | None = None,
    kill_at: Mapping[int, int] | None = None,
    transport: Transport = "shared",
    start_method: StartMethod = "fork",
) -> Outcome[T]:
    """Like `run`, for a group that is meant to fail. A failed assertion or a skip in any rank is still raised, and so
    are a kill that never happens, and a survivor's own error, crash or hang.

    `timeout` is the seconds that the ranks have in all. `kill_at={1: 3}` kills rank 1 as it comes to its third
    collective. `random_delays` is a seed, by which each rank is delayed at its start, after each collective and around
    each message, for at most `longest_delay` seconds or else 0.05. By default it is any `HIVEMEM_TEST_SEED`.
    """
    __tracebackhide__ = True
    chosen = {"seed": random_delays, "longest_delay": longest_delay, "kills": [*(kill_at or {}).items()]}
    arguments: dict[str, Any] = {"size": size, **chosen}
    faults = _native.Faults(**arguments)
    with tempfile.TemporaryDirectory() as folder:
        test = TestSetup(arguments, Path(folder))
        try:
            ending = run_ranks(fn, args, Options(size, start_method, None, transport, None, timeout, _GRACE), test)
        finally:
            _print_outputs(test, size)
    survivors = (error for error in ending.lost if kill_at and error.rank not in kill_at)
    unexpected = ending.assertion or next(survivors, None)
    if repeat := faults.how_to_repeat().strip():
        for error in filter(None, (unexpected, ending.error)):
            error.add_note(repeat)
    if raised := unexpected or (None if ending.error else ending.skip):
        raise raised
    if ending.error is None and (missed := faults.missed_kill()):
        raise ValueError(missed)
    return Outcome(ending.error, ending.results)


def _print_outputs(test: TestSetup, size: int) -> None:
    for index in range(size):
        if test.output_of(index).exists():
            lines = test.output_of(index).read_text(errors="replace").splitlines()
            sys.stdout.writelines(f"[{index}] {line}\n" for line in lines)
