"""Kill one of two machines that load from sharded features, at a random moment, so many times.

Each machine is a forked process with torchrun's variables, and the two meet over gloo on loopback. It fails unless the
survivor has only right rows and then one of hivemem's errors, and unless nothing is left. It prints one JSON object.
"""

import argparse
import collections
import json
import os
import random
import signal
import statistics
import tempfile
import threading
import time
import traceback
from pathlib import Path

import hivemem
import numpy as np
import torch.distributed as dist

NODES, WIDTH, TIMEOUT = 2000, 16, 5


def load_until_an_error(rank: hivemem.Rank, folder: Path, stage: list[str]) -> None:
    data = hivemem.Dataset.open(folder / "data", rank=rank, sharded=["x"])
    stage[0] = "loading"
    loader = hivemem.NeighborLoader(data, [4, 4], batch_size=50, shuffle=True, shard=rank)
    while True:
        for batch in loader:
            assert (batch["x"] == batch.n_id[:, None]).all(), "a batch has a wrong row"


def machine(index: int, victim: int, delay: float, folder: Path) -> None:
    place = {"RANK": index, "WORLD_SIZE": 2, "LOCAL_RANK": 0, "LOCAL_WORLD_SIZE": 1, "GROUP_RANK": index}
    job = {"TORCHELASTIC_RUN_ID": os.getpid(), "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": 1, "GLOO_SOCKET_IFNAME": "lo"}
    os.environ.update({name: str(value) for name, value in (place | job).items()})
    dist.init_process_group("gloo", f"file://{folder}/meeting", rank=index, world_size=2)
    rank = hivemem.join(timeout=TIMEOUT)
    # No kill comes before both have joined.
    ready = dist.FileStore(str(folder / "ready"), 2)
    ready.set(str(index), "")
    ready.wait(["0", "1"])

    def die() -> None:
        (folder / "killed").write_text(str(time.monotonic()))
        os.kill(os.getpid(), signal.SIGKILL)

    if index == victim:
        threading.Timer(delay, die).start()
    stage = ["opening"]
    try:
        load_until_an_error(rank, folder, stage)
    except (hivemem.GroupError, TimeoutError) as error:
        waited = time.monotonic() - float((folder / "killed").read_text())
        (folder / "heard").write_text(json.dumps([stage[0], type(error).__name__, str(error), waited]))


def start_machine(index: int, victim: int, delay: float, folder: Path) -> int:
    """Children of `multiprocessing` would count as the ranks of one machine."""
    if pid := os.fork():
        return pid
    signal.alarm(60)
    try:
        machine(index, victim, delay, folder)
        os._exit(0)
    finally:
        traceback.print_exc()
        os._exit(1)


def belongings() -> tuple[int, int]:
    return len(os.listdir("/proc/self/fd")), Path("/proc/self/maps").read_text().count("/memfd:")


def kill_one(folder: Path, victim: int, delay: float) -> tuple[str, float]:
    """What the survivor was doing and the kind of its error, and the seconds from the kill until then."""
    machines = [start_machine(index, victim, delay, folder) for index in range(2)]
    statuses = [os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) for pid in machines]
    assert statuses[victim] == -signal.SIGKILL and statuses[1 - victim] == 0, f"the statuses are {statuses}"
    stage, kind, message, waited = json.loads((folder / "heard").read_text())
    assert stage == "opening" or f"machine {victim}" in message, message
    for name in "meeting", "ready", "killed", "heard":
        (folder / name).unlink(missing_ok=True)
    return f"{kind} while {stage}", waited


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kills", type=int)
    kills, rng = parser.parse_args().kills, random.Random(0)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        edges = np.random.default_rng(0).integers(NODES, size=(2, 8 * NODES))
        data = hivemem.Dataset(edges, NODES, node_data={"x": np.arange(NODES).repeat(WIDTH).reshape(NODES, WIDTH)})
        data.partition(2)
        data.save(folder / "data")
        before = belongings()
        runs = [kill_one(folder, rng.randrange(2), rng.uniform(0, 0.2)) for _ in range(kills)]
        assert belongings() == before, "descriptors or segments are left"
    waits = [waited * 1e3 for _, waited in runs]
    errors = collections.Counter(error for error, _ in runs)
    print(json.dumps({"kills": kills, **errors, "median_ms": statistics.median(waits), "longest_ms": max(waits)}))


if __name__ == "__main__":
    main()
