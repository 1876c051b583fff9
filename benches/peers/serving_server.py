"""Serve two stages with hivemem or with mosec, on loopback. A request and its answer are raw rows of floats."""

import argparse
import os
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
WIDTH = 16
# A row that is repeated so often has 9 MB.
REPEATS = 9_000_000 // (4 * WIDTH)


def spread(x: Floats) -> Floats:
    return np.repeat(x[:, None], REPEATS, axis=1)


def pick(wide: Floats) -> Floats:
    return wide[:, 0] + wide[:, -1]


def shift(x: Floats) -> Floats:
    return x + 1


def double(x: Floats) -> Floats:
    return 2 * x - 2


# Both give twice their input.
STAGES = {"large": (spread, pick), "small": (shift, double)}


def load(stage: Any, work: str) -> Callable[[dict[str, Floats]], dict[str, Floats]]:
    function = STAGES[work][stage.index]
    return lambda inputs: {"x": function(inputs["x"])}


def with_hivemem(work: str, port: int, batch: int) -> None:
    from hivemem.serve import Servable

    x = {"x": ("float32", [WIDTH])}
    servable = Servable("m", x, x, rank_size=2, stage_size=2, max_batch_size=batch, http_port=port, address=f"m-{port}")
    servable.start(load, [work]).run()


if os.environ.get("SERVER") == "mosec":
    import mosec

    class Stage(mosec.Worker):  # type: ignore[misc]
        number: int

        def __init__(self) -> None:
            super().__init__()
            self.function = STAGES[os.environ["WORK"]][self.number]

        def deserialize(self, data: bytes) -> Floats:
            return np.frombuffer(data, np.float32)

        def serialize(self, data: Floats) -> bytes:
            return data.tobytes()

        def forward(self, data: Any) -> Any:
            return list(self.function(np.array(data))) if self.max_batch_size > 1 else self.function(data[None])[0]

    class First(Stage):
        number = 0

    class Second(Stage):
        number = 1


def with_mosec(work: str, port: int, batch: int) -> None:
    os.environ["WORK"] = work
    sys.argv[1:] = ["--address=127.0.0.1", f"--port={port}", "--log-level=error"]
    server = mosec.Server()
    for stage in (First, Second):
        # It waits for at least a millisecond to fill a batch.
        server.append_worker(stage, max_batch_size=batch, max_wait_time=1)
    server.run()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=f"{__doc__} $SERVER says which.")
    parser.add_argument("work", choices=STAGES)
    parser.add_argument("port", type=int)
    parser.add_argument("batch", type=int)
    {"hivemem": with_hivemem, "mosec": with_mosec}[os.environ["SERVER"]](**vars(parser.parse_args()))
