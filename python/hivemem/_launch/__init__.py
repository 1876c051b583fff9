"""Starting ranks with `multiprocessing`, and watching over them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

from .._group import Transport
from ._in_rank import TestSetup
from ._starting import Options, StartMethod, run_ranks
from ._watching import Ending

__all__ = ["Ending", "Options", "StartMethod", "TestSetup", "launch", "run_ranks"]

T = TypeVar("T")


def launch(
    fn: Callable[..., T],
    size: int,
    args: Sequence[object] = (),
    *,
    start_method: StartMethod = "spawn",
    name: str | None = None,
    transport: Transport = "shared",
    timeout: float | None = None,
    deadline: float | None = None,
    grace: float = 2,
) -> list[T]:
    """Runs `fn(rank, *args)` in each of `size` new processes, and gives their results in rank order.

    Datasets, stores and tensors among `args` stay one copy. Under `"spawn"`, `fn` is a function at the top of a module,
    and a script guards this call with `if __name__ == "__main__"`. Under `"fork"` it may be any callable.

    If a rank dies, raises, or returns while others wait for it, the others have `grace` seconds to end, and this raises
    a `RankError` whose cause is that rank's exception. No rank outlives this call or this process.

    `timeout` limits each wait of one rank for another. After `deadline` seconds in all, this raises a `TimeoutError`
    that says what each rank was waiting for.
    """
    ending = run_ranks(fn, args, Options(size, start_method, name, transport, timeout, deadline, grace))
    if error := ending.error or ending.skip:
        raise error
    return ending.results
