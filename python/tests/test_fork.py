"""Handles and batches in the child of a user's own fork."""

import os
import signal
import socket
import traceback
from contextlib import contextmanager

import hivemem
import numpy as np
import pytest
from conftest import TIMEOUT
from hivemem import Dataset, NeighborLoader
from hivemem.serve import Servable

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")


@contextmanager
def child_afterwards(work):
    """Forks on entry, and has the child do `work` once the block has ended."""
    wait, go = os.pipe()
    if not (child := os.fork()):
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(TIMEOUT)
            os.close(go)
            os.read(wait, 1)
            work()
            os._exit(0)
        finally:
            traceback.print_exc()
            os._exit(1)
    try:
        yield
    finally:
        os.close(go)
        os.close(wait)
        status = os.waitpid(child, 0)[1]
    assert status == 0


# The wider rows fill a block of huge pages.
@pytest.mark.parametrize("features", [4, 20_000])
@pytest.mark.parametrize("processes", [False, True])
def test_each_process_has_its_own_batch(processes, features):
    data = Dataset([[0], [1]], node_data={"x": np.arange(400 * features, dtype="float32").reshape(400, -1)})
    epoch = NeighborLoader(data, [0], batch_size=40, workers=1, processes=processes).epoch(0)
    written, dropped = next(epoch)["x"], [next(epoch)["x"]]
    written[0] = -1

    def in_child():
        assert (written[0] == -1).all() and (written[1:] == data["x"][1:40]).all()
        assert (dropped[0] == data["x"][40:80]).all()
        written[2] = -3

    with child_afterwards(in_child):
        written[1] = -2
        dropped.clear()
        assert sum((batch["x"] == data["x"][batch.n_id]).all() for batch in epoch) == 8
    assert written[:3, 0].tolist() == [-1, -2, 2 * features]


def test_forks_leave_no_memory_behind_in_the_samplers():
    loader = NeighborLoader(Dataset.generate(3000), [0], batch_size=100, workers=1, processes=True)
    for batch in loader:
        with child_afterwards(batch.n_id.sum):
            pass
    assert loader.buffer_bytes < 10 * batch["x"].nbytes


@pytest.mark.parametrize("processes", [False, True])
def test_a_child_starts_its_own_epoch_and_leaves_its_parents_alone(processes):
    loader = NeighborLoader(Dataset.generate(200), [2], batch_size=20, workers=1, processes=processes)
    expected, epoch = [batch.n_id.tolist() for batch in loader.epoch(0)], loader.epoch(0)
    next(epoch)

    def in_child():
        with pytest.raises(ValueError, match="did not survive a fork"):
            next(epoch)
        epoch.close()
        assert [batch.n_id.tolist() for batch in loader.epoch(0)] == expected

    with child_afterwards(in_child):
        pass
    assert [batch.n_id.tolist() for batch in epoch] == expected[1:]


def test_a_child_cannot_publish_or_close_its_parents_host():
    with hivemem.Host(Dataset.generate(100)) as host:

        def in_child():
            with pytest.raises(ValueError, match="not its children"):
                host.publish(Dataset.generate(200))
            host.close()

        with child_afterwards(in_child):
            pass
        assert hivemem.attach(host.name).num_nodes == 100


def test_a_ranks_child_is_refused_and_the_group_goes_on():
    def body(rank):
        store = hivemem.Store()
        store.put("x", np.array([rank.index]), rank=rank)

        def in_child():
            for call in (
                rank.barrier,
                lambda: rank.send(0, "a message"),
                lambda: store.pull("x", [0, 1]),
                lambda: store.freeze("x", rank=rank),
                lambda: store.delete_data("x", rank=rank),
                lambda: store.map_shared_data(rank=rank),
            ):
                with pytest.raises(ValueError, match="not its children"):
                    call()

        with child_afterwards(in_child):
            pass
        rank.barrier()
        return store.pull("x", [0, 1]).tolist()

    assert hivemem.launch(body, 2, start_method="fork", transport="channel") == [[0, 1]] * 2


def forking_stage(stage):
    def run(inputs):
        with child_afterwards(lambda: inputs["x"].fill(0)):
            pass
        return {"y": inputs["x"]}

    return run


def test_a_child_changes_no_input_of_a_stage_and_keeps_no_port_open():
    declared = {"x": ("int64", [-1])}, {"y": ("int64", [-1])}
    servable = Servable("m", *declared, address=f"m-{os.urandom(8).hex()}", timeout=TIMEOUT, http_port=0)
    # So many that the stage reads them where they lie.
    x = np.arange(20_000)[None]
    with servable.start(forking_stage) as server:
        for _ in range(3):
            assert (server.caller()({"x": x})["y"] == x).all()
        with child_afterwards(lambda: None):
            server.stop()
            with pytest.raises(ConnectionRefusedError):
                socket.create_connection(server.http_address, TIMEOUT)
