"""Starting ranks with `multiprocessing`, so that none outlives the call."""

from __future__ import annotations

import contextlib
import multiprocessing
import os
import pickle
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from multiprocessing import reduction
from multiprocessing.process import BaseProcess
from typing import Any, BinaryIO, Literal, TypeAlias

from .. import _native
from .._group import Transport
from ._in_rank import TestSetup, Work, run
from ._tools import Tools
from ._watching import Child, Ending, supervise

StartMethod: TypeAlias = Literal["spawn", "fork"]

# A rank's pipe and file, the resource tracker's pipe, and the three pipes of a spawn.
_DESCRIPTORS_TO_START = 10


@dataclass
class Options:
    """Those of `launch`."""

    size: int
    start_method: StartMethod
    name: str | None
    transport: Transport
    timeout: float | None
    deadline: float | None
    grace: float


def run_ranks(
    fn: Callable[..., object], args: Sequence[object], options: Options, test: TestSetup | None = None
) -> Ending:
    if options.start_method not in ("spawn", "fork"):
        raise ValueError(f"the start method is 'spawn' or 'fork', not {options.start_method!r}")
    if not callable(fn):
        raise TypeError(f"launch takes a function and then the number of ranks, not {fn!r}")
    if options.deadline is not None and not options.deadline >= 0:
        raise ValueError(
            f"the time for all ranks is a number of seconds that is not negative, unlike {options.deadline}"
        )
    _native.Rank.prepare_launch(options.size, options.transport, options.timeout)
    name = options.name or f"launch-{os.urandom(12).hex()}"
    group = {"name": name, "size": options.size, "transport": options.transport, "timeout": options.timeout}
    context: Any = multiprocessing.get_context(options.start_method)
    setup, work = (test, Tools.of_this_process()), (fn, tuple(args))
    with contextlib.ExitStack() as stack:
        children = [_start(context, group | {"index": index}, setup, work, stack) for index in range(options.size)]
        # They die side by side, and are then reaped one by one.
        for child in children:
            stack.callback(child.process.kill)
        return supervise(children, name, options.deadline, options.grace, test is not None)


def _start(
    context: Any, place: dict[str, Any], setup: tuple[TestSetup | None, Tools], work: Work, stack: contextlib.ExitStack
) -> Child:
    """Starts a rank, which `stack` ends."""
    # `multiprocessing` leaks descriptors where it runs out of them midway.
    _native.require_descriptors(_DESCRIPTORS_TO_START, "start a rank")
    is_spawned = context.get_start_method() == "spawn"
    ours, theirs = context.Pipe()
    stack.enter_context(ours)
    with theirs, open(_native.anonymous_file(), "wb") as file:
        arguments = theirs, os.getpid(), place, *setup, _InFile(work, file) if is_spawned else work
        process = context.Process(target=run, args=arguments, name=f"rank-{place['index']}")
        process.start()
    stack.callback(_end, process)
    ending = _native.open_pidfd(process.pid)
    stack.callback(os.close, ending)
    if is_spawned:
        # It imports the main script before it can tie itself to this process.
        stack.callback(_native.Lifeline(process.pid).close)
    return Child(place["index"], process, ours, ending)


def _end(process: BaseProcess) -> None:
    process.kill()
    process.join()
    # Another thread that starts a process may have reaped it, and not yet noted the status.
    with contextlib.suppress(ValueError):
        process.close()


@dataclass
class _InFile:
    """A value that reaches a spawned process in a file. `Process.start` would write it to a pipe, and once that is
    full, wait for ever for a process that has died."""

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
