"""Serving a model from ranks that are arranged in pipeline stages.

Declare a `Servable`, and start it with a function that loads one rank's part of the model. Its `Server` batches
requests, restarts the ranks if one dies, and answers a `Caller` on this machine and HTTP clients.
"""

from __future__ import annotations

import logging
import os
import pickle
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from multiprocessing import spawn
from typing import Any, Self, TypeAlias

import numpy as np

from . import _native
from ._arrays import BFLOAT16, ArrayLike, DTypeLike, Elements, dtype_name, elements
from ._dataset import Dataset
from ._errors import UnavailableError
from ._group import Rank, Transport, summary
from ._sending import Reduced, Sendable

__all__ = ["Caller", "Servable", "Server", "Stage", "UnavailableError"]

Fields: TypeAlias = "Mapping[str, tuple[DTypeLike, Sequence[int]]]"
Function: TypeAlias = "Callable[[dict[str, Any]], Mapping[str, ArrayLike] | None]"

Served: TypeAlias = "_native.Array | tuple[list[int], list[str]]"

_GLANCE = 0.1
_TEXT = "str"
# Both hivemem and models call these, so an exception from one is its caller's.
_LIBRARIES = sys.stdlib_module_names | {"numpy", "torch", "torch_geometric"}


@dataclass(frozen=True)
class Servable:
    """Declares a model to serve, with the options of its server. `start` runs it, and checks the declaration.

    `inputs` and `outputs` map each name to a dtype and a shape, as in `{"node": ("int64", [])}`. The shape leaves out
    the batch dimension, and has -1 for an axis of any length. With the dtype `str`, an array holds text, and a stage
    gets it as NumPy's array of objects.

    Times are in seconds. An option that is `None` has its default.
    """

    name: str
    """The model's name in the HTTP routes, and by default the address for local callers."""
    inputs: Fields
    """Maps each input's name to its dtype and shape."""
    outputs: Fields
    """Maps each output's name to its dtype and shape."""
    _: KW_ONLY
    version: int = 1
    """The one version that is served."""
    rank_size: int = 1
    """The number of processes that run the model."""
    stage_size: int = 1
    """The number of pipeline stages, among which the ranks are divided evenly."""
    with_batch_dim: bool = True
    """Whether requests have a first axis, along which they are joined into batches."""
    without_batch_dim_inputs: int | Sequence[int] | None = None
    """The positions of the inputs that have no such axis."""
    max_batch_size: int | None = None
    """The most rows in a batch, and so in a request. The default is 256."""
    max_wait: float | None = None
    """How long a request waits for others to fill its batch. The default is 0."""
    max_queue: int | None = None
    """The most requests that may wait. The default is 1,024."""
    max_queue_bytes: int | None = None
    """The most bytes that may wait. The default is 1 GiB."""
    timeout: float | None = None
    """The deadline of a request that does not bring its own. The default is a minute."""
    batch_timeout: float | None = None
    """How long a stage may take for one batch. The default is 5 minutes."""
    start_timeout: float | None = None
    """How long the ranks may take to load. The default is 30 minutes."""
    max_restarts: int | None = None
    """How many times in a row the ranks are restarted before the server gives up. The default is 10."""
    max_backoff: float | None = None
    """The longest pause before a restart. The default is 5 seconds."""
    address: str | None = None
    """What local callers connect to. With a slash, it is the path of a socket."""
    follow: str | None = None
    """The name of a host whose dataset the stages read."""
    transport: Transport = "shared"
    """How the ranks reach each other's rows."""
    http_port: int | None = None
    """The port on which to serve HTTP, or 0 for any free one. Without it, there is no HTTP."""
    http_ip: str | None = None
    """The address on which to listen. The default is 127.0.0.1."""
    http_max_body: int | None = None
    """The most bytes in the body of a request. The default is 64 MiB."""
    http_timeout: float | None = None
    """How long a client may take to send or to read. The default is 30 seconds."""

    def start(self, load: Callable[..., Function], args: Sequence[object] = ()) -> Server:
        """Starts the server and its ranks, and waits until it is ready.

        Each rank is a new interpreter that calls `load(stage, *args)`, again after a restart. That gives the stage's
        function, from a dict of NumPy arrays to a mapping of arrays or torch tensors. `load` is at the top of a module,
        and a script guards this call with `if __name__ == "__main__"`. Datasets and tensors in `args` stay one copy.

        A `ValueError` or `IndexError` from the function blames the request. One that hivemem raises there blames the
        model, unless it is for an ID that the request has.
        """
        if _native.Servable.is_rank():
            raise RuntimeError('a rank went on to start a servable; guard that call with `if __name__ == "__main__"`')
        if not callable(load):
            raise TypeError(f"start takes the function that loads a rank's part of the model, not {load!r}")
        work = pickle.dumps((self._options(), _program(), pickle.dumps((load, tuple(args)))))
        paths = [path for path in sys.path if isinstance(path, str)]
        command = [
            sys.executable,
            "-c",
            f"import sys; sys.path = {paths!r}; import {__name__}; {__name__}._be_a_rank()",
        ]
        # The pickles of handles last as long as the handles do.
        return Server(_native.Servable(self._options()).launch(command, work), self, args)

    def launch(self, command: Sequence[str | os.PathLike[str]]) -> Server:
        """Like `start`, with ranks that each run `command`: a program in any language that calls `join`."""
        if isinstance(command, str):
            raise TypeError("a command is a list of the program and its arguments")
        return Server(_native.Servable(self._options()).launch([os.fspath(word) for word in command], None), self)

    def join(self, load: Callable[[Stage], Function]) -> None:
        """Serves as a rank of the server that launched this process, until that stops. Their declarations must agree."""
        _join(self._options(), load)

    @staticmethod
    def is_rank() -> bool:
        """Whether a server has launched this process as a rank."""
        return _native.Servable.is_rank()

    def _options(self) -> dict[str, Any]:
        positions = self.without_batch_dim_inputs
        return vars(self) | {
            "inputs": _fields("inputs", self.inputs),
            "outputs": _fields("outputs", self.outputs),
            "without_batch_dim_inputs": [positions] if isinstance(positions, int) else list(positions or ()),
        }


class Stage:
    """A pipeline stage, as one of its ranks sees it."""

    index: int
    """The stage's number, from 0."""
    rank: Rank
    """This process among the stage's ranks, whose collectives wait for no other stage."""
    group: Rank
    """This process among all ranks. Its collectives are for loading."""

    def __init__(self, index: int, rank: _native.Rank, group: _native.Rank) -> None:
        """A rank's `load` function is given one."""
        self.index, self.rank, self.group = index, Rank(rank), Rank(group)
        self._followed: tuple[int, Dataset] | None = None

    @property
    def dataset(self) -> Dataset:
        """The dataset of the host that the servable follows. One batch finds the same generation in every stage."""
        return self._generation()[1]

    @property
    def generation(self) -> int:
        """The number of the generation that `dataset` holds."""
        return self._generation()[0]

    def _generation(self) -> tuple[int, Dataset]:
        if self._followed is None:
            raise ValueError("the servable follows no host")
        return self._followed

    def _move(self, news: tuple[int, _native.Dataset] | None) -> None:
        if news is not None:
            self._followed = news[0], Dataset.__new__(Dataset)._hold(news[1])


class Caller(Sendable):
    """Calls a servable that this user runs on this machine, through shared memory.

    `Caller("name")({"node": [0, 1]})` returns a dictionary of the outputs. Threads may share a caller, and it can be
    pickled.
    """

    def __init__(self, name: str, timeout: float | None = None) -> None:
        """Connects by the servable's name or address. `timeout` takes the place of the servable's own."""
        self._native, self._arguments = _native.Caller(name, timeout), (name, timeout)

    def __call__(self, inputs: Mapping[str, ArrayLike]) -> dict[str, Any]:
        """Gives the outputs for these inputs, which have the declared dtypes and any batch dimension."""
        return _arrays(self._native.call([(name, _lend(values, None)) for name, values in inputs.items()]))

    def is_ready(self) -> bool:
        """Whether all ranks serve, and the server is not draining."""
        return self._native.is_ready()

    def _reduce(self, is_message: bool) -> Reduced:
        return Caller, self._arguments


class Server:
    """A servable that runs, on threads of this process. It stops at the end of a `with` block, or with its last use."""

    http_address: tuple[str, int] | None
    """The IP address and the port at which it serves HTTP, if it does."""

    def __init__(self, native: _native.Server, servable: Servable, *kept: object) -> None:
        """Use `Servable.start`."""
        self._native, self._kept, self._address = native, kept, servable.address or servable.name
        # A signal's handler may call `stop` within `stop`.
        self._lock, self._is_ending = threading.RLock(), False
        self.http_address = native.http_address

    def caller(self, timeout: float | None = None) -> Caller:
        """Returns a `Caller`, with which this process can call the servable."""
        return Caller(self._address, timeout)

    def run(self) -> None:
        """Serves until SIGTERM, SIGINT or `stop`, and then stops. It raises if the server gives up on its ranks."""
        signals = [signal.SIGTERM, signal.SIGINT] if threading.current_thread() is threading.main_thread() else []
        handlers = {number: signal.signal(number, lambda *_: setattr(self, "_is_ending", True)) for number in signals}
        try:
            while not self._is_ending:
                with self._lock:
                    self._native.check()
                time.sleep(_GLANCE)
        finally:
            for number, handler in handlers.items():
                signal.signal(number, signal.SIG_DFL if handler is None else handler)
        self.stop()

    def stop(self) -> None:
        """Refuses new requests, answers those that it already has, and then ends the ranks."""
        self._is_ending = True
        with self._lock:
            self._native.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


def _fields(what: str, fields: Fields) -> list[tuple[str, str, list[int]]]:
    if not isinstance(fields, Mapping) or not all(isinstance(f, tuple | list) and len(f) == 2 for f in fields.values()):
        raise TypeError(f'{what} map each name to a dtype and a shape, as in {{"x": ("float32", [3])}}')
    return [
        (name, _TEXT if dtype is str or dtype == _TEXT else dtype_name(dtype), list(shape))
        for name, (dtype, shape) in fields.items()
    ]


def _arrays(named: list[tuple[str, Served]]) -> dict[str, Any]:
    return {name: _array(served) for name, served in named}


def _array(served: Served) -> Any:
    """NumPy has no bfloat16, so those are torch tensors."""
    if isinstance(served, tuple):
        return np.array(served[1], object).reshape(served[0])
    values = Elements.of(served)
    return values.torch() if values.dtype == BFLOAT16 else values.array


def _lend(values: Any, declared: str | None) -> Any:
    """An array as the extension takes it. Where no dtype is declared, its first element tells whether it is text."""
    if declared != _TEXT and (declared is not None or not _begins_with_text(values)):
        return elements(values, declared).lend()
    texts = np.array(values, object)
    return texts.shape, [_text(value) for value in texts.flat]


def _begins_with_text(values: object) -> bool:
    if isinstance(values, np.ndarray):
        return values.dtype.kind in "UST" or values.dtype == object and _begins_with_text([*values.flat[:1]] or "")
    if isinstance(values, list | tuple):
        return bool(values) and _begins_with_text(values[0])
    return isinstance(values, str | bytes)


def _text(value: object) -> str:
    """Original IDs may be integers, and `tritonclient` keeps text as bytes."""
    if not isinstance(value, str | bytes | int | np.integer):
        raise TypeError(f"an array of text cannot hold {value!r}")
    return value.decode() if isinstance(value, bytes) else str(value).encode().decode()


def _program() -> dict[str, Any]:
    """What a new interpreter needs to find this one's functions, in the form that `multiprocessing` has for it."""
    main, program = sys.modules["__main__"], {"sys_argv": sys.argv, "dir": os.getcwd()}
    if spec := getattr(main, "__spec__", None):
        return program | {"init_main_from_name": spec.name}
    return program | ({"init_main_from_path": os.path.abspath(path)} if (path := vars(main).get("__file__")) else {})


def _be_a_rank() -> None:
    options, program, work = pickle.load(sys.stdin.buffer)

    def load(stage: Stage) -> Function:
        # By now the rank is in its group, which hears of any exception.
        spawn.prepare(program)
        load_part, args = pickle.loads(work)
        function: Function = load_part(stage, *args)
        return function

    _join(options, load)


def _is_from_hivemem(error: BaseException) -> bool:
    """Whether a call of hivemem's raised what came out of a stage's function, and not the model's own code."""
    _catcher, *frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    packages = (str(frame.f_globals.get("__name__")).partition(".")[0] for frame in reversed(frames))
    return next((package for package in packages if package not in _LIBRARIES), None) == __package__


def _join(options: dict[str, Any], load: Callable[[Stage], Function]) -> None:
    def prepare(index: int, rank: _native.Rank, group: _native.Rank, news: Any) -> Callable[..., object]:
        stage = Stage(index, rank, group)
        stage._move(news)
        if not callable(function := load(stage)):
            raise TypeError(f"a rank's load function gives the function of its stage, not {function!r}")
        is_last = index + 1 == options["stage_size"]
        declared = {name: dtype for name, dtype, _ in options["outputs"] if is_last}

        def run(inputs: list[tuple[str, Served]], news: Any) -> object:
            """The outputs, or else why there are none, whether that is a refusal, and any ID that was not found."""
            try:
                stage._move(news)
                outputs = function(_arrays(inputs))
            except BaseException as error:
                is_refusal = isinstance(error, ValueError | IndexError) and not _is_from_hivemem(error)
                bad_id = getattr(error, "_id", None) if isinstance(error, IndexError | ValueError) else None
                if not is_refusal and bad_id is None:
                    logging.getLogger(__name__).exception("stage %d failed at a batch", index)
                return summary(error), is_refusal, bad_id
            if stage.rank.index + 1 < stage.rank.size:
                return []
            if not isinstance(outputs, Mapping):
                reason = f"stage {index} gave {type(outputs).__name__}, and not a mapping of names to arrays"
                return reason, False, None
            try:
                return [(str(name), _lend(values, declared.get(name))) for name, values in outputs.items()]
            except Exception as error:  # noqa: BLE001
                return f"an output of stage {index} is no array of its dtype: {summary(error)}", False, None

        return run

    _native.Servable(options).join(prepare)
