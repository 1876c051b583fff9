"""Starting ranks with `multiprocessing`, and watching over them."""

from __future__ import annotations

import contextlib
import multiprocessing
import os
import pickle
import signal
import time
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from multiprocessing import reduction
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any, BinaryIO, Literal, TypeAlias, TypeVar

from . import _native
from ._errors import GroupError, RankError
from ._group import Transport, join, portable, summary

T = TypeVar("T")
_Work: TypeAlias = tuple[Callable[..., object], tuple[object, ...]]

# A rank's pipe and file, the resource tracker's pipe, and the three pipes of a spawn.
_DESCRIPTORS_TO_START = 10


def launch(
    fn: Callable[..., T],
    size: int,
    args: Sequence[object] = (),
    *,
    start_method: Literal["spawn", "fork"] = "spawn",
    name: str | None = None,
    transport: Transport = "shared",
    timeout: float | None = None,
    grace: float = 2,
) -> list[T]:
    """Runs `fn(rank, *args)` in each of `size` new processes, and gives their results in rank order.

    Datasets, stores and tensors among `args` stay one copy. Under `"spawn"`, `fn` is a function at the top of a module,
    and a script guards this call with `if __name__ == "__main__"`. Under `"fork"` it may be any callable.

    If a rank dies, raises, or returns while others wait for it, the others have `grace` seconds to end, and this raises
    a `RankError` whose cause is that rank's exception. No rank outlives this call or this process.
    """
    if start_method not in ("spawn", "fork"):
        raise ValueError(f"the start method is 'spawn' or 'fork', not {start_method!r}")
    if not callable(fn):
        raise TypeError(f"launch takes a function and then the number of ranks, not {fn!r}")
    options: dict[str, Any] = {"name": name or f"launch-{os.urandom(12).hex()}", "size": size}
    options |= {"transport": transport, "timeout": timeout}
    _native.Rank.prepare_launch(size, transport, timeout)
    context: Any = multiprocessing.get_context(start_method)
    with contextlib.ExitStack() as stack:
        children = [_start(context, options | {"index": index}, (fn, tuple(args)), stack) for index in range(size)]
        # They die side by side, and are then reaped one by one.
        for child in children:
            stack.callback(child.process.kill)
        return _supervise(children, grace)


def _start(context: Any, options: dict[str, Any], work: _Work, stack: contextlib.ExitStack) -> _Child:
    """Starts a rank, which `stack` ends."""
    # `multiprocessing` leaks descriptors where it runs out of them midway.
    _native.require_descriptors(_DESCRIPTORS_TO_START, "start a rank")
    is_spawned = context.get_start_method() == "spawn"
    ours, theirs = context.Pipe()
    stack.enter_context(ours)
    with theirs, open(_native.anonymous_file(), "wb") as file:
        arguments = theirs, os.getpid(), options, _InFile(work, file) if is_spawned else work
        process = context.Process(target=_run, args=arguments, name=f"rank-{options['index']}")
        process.start()
    stack.callback(_end, process)
    ending = _native.open_pidfd(process.pid)
    stack.callback(os.close, ending)
    if is_spawned:
        # It imports the main script before it can tie itself to this process.
        stack.callback(_native.Lifeline(process.pid).close)
    return _Child(options["index"], process, ours, ending)


def _end(process: BaseProcess) -> None:
    process.kill()
    process.join()
    # Another thread that starts a process may have reaped it, and not yet noted the status.
    with contextlib.suppress(ValueError):
        process.close()


@dataclass
class _InFile:
    """A value that reaches a spawned process in a file. `Process.start` would write it to a pipe, and once that is full,
    wait for ever for a process that has died."""

    value: object
    file: BinaryIO

    def __reduce__(self) -> tuple[Any, ...]:
        # Queues and locks can be pickled only now, while the process is being started.
        reduction.dump(self.value, self.file)
        self.file.flush()
        return _read_file, (reduction.DupFd(self.file.fileno()),)


def _read_file(descriptor: Any) -> object:
    with open(descriptor.detach(), "rb") as file:
        file.seek(0)
        return pickle.load(file)


@dataclass
class _Failure:
    error: BaseException
    trace: str


@dataclass
class _Child:
    index: int
    process: BaseProcess
    pipe: Connection
    # A pidfd, since a rank's own children inherit the pipe that is its sentinel.
    ending: int
    has_result: bool = False
    result: Any = None
    failure: _Failure | None = None

    def listen(self) -> None:
        """Takes the rank's next report. It waits for the answer, so that the handles in its result are still served."""
        try:
            report = self.pipe.recv_bytes()
        except (EOFError, OSError):
            return self.pipe.close()
        self.result, self.failure = pickle.loads(report)
        self.has_result = True
        with contextlib.suppress(OSError):
            self.pipe.send_bytes(b"")

    def blame(self, cause: str) -> RankError:
        return RankError(f"rank {self.index} (pid {self.process.pid}) {cause}", self.index, self.process.pid or 0)

    def death(self) -> RankError | None:
        """How it ended, if that was with no word of why."""
        status = self.process.exitcode
        if status is None or self.failure is not None or status == 0 and self.has_result:
            return None
        if status >= 0:
            return self.blame(f"exited with status {status}" + ("" if self.has_result else ", and gave no result"))
        names = {number.value: number.name for number in signal.Signals}
        return self.blame(f"was killed by {names.get(-status, f'signal {-status}')}")


def _run(pipe: Connection, parent: int, options: dict[str, Any], work: _Work) -> None:
    _native.end_with_parent(parent)
    # A child that kept the pipe would hide a death in the middle of a report.
    os.set_inheritable(pipe.fileno(), False)
    os.register_at_fork(after_in_child=pipe.close)
    fn, args = work

    def report(pickled: bytes) -> None:
        pipe.send_bytes(pickled)
        pipe.recv_bytes()

    try:
        with join(**options) as rank:
            result = fn(rank, *args)
            report(pickle.dumps((result, None)))
    except BaseException as error:  # noqa: BLE001
        report(pickle.dumps((None, _Failure(portable(error), traceback.format_exc()))))


def _supervise(children: list[_Child], grace: float) -> list[Any]:
    deadline, running = None, list(children)
    while running and (deadline is None or time.monotonic() < deadline):
        watched: list[Any] = [child.ending for child in running]
        watched += [child.pipe for child in running if not child.pipe.closed]
        ready = wait(watched, None if deadline is None else deadline - time.monotonic())
        for child in list(running):
            if child.ending in ready:
                child.process.join()
                running.remove(child)
            elif child.pipe in ready:
                child.listen()
            if deadline is None and (child.failure or child.death()):
                deadline = time.monotonic() + grace
    if deadline is not None:
        raise _first_cause(children)
    return [child.result for child in children]


def _first_cause(children: list[_Child]) -> BaseException:
    """The group's own error says which rank failed first. That rank's report, or its status, says how."""
    failures = [child.failure for child in children if child.failure is not None]
    heard = next((failure.error for failure in failures if isinstance(failure.error, GroupError)), None)
    suspects = children
    if isinstance(heard, RankError):
        suspects = sorted(children, key=lambda child: child.index != heard.rank)
    for child in suspects:
        if death := child.death():
            return death
        if child.failure is not None and not isinstance(child.failure.error, GroupError):
            error = child.blame(f"failed: {summary(child.failure.error)}")
            error.__cause__ = child.failure.error
            error.__cause__.add_note(f"In rank {child.index}:\n{child.failure.trace}")
            return error
    assert heard is not None
    return heard
