"""Handles in pickles, and in the messages of `multiprocessing`."""

import multiprocessing.util
import os
import pickle
import resource
import time
from multiprocessing.reduction import ForkingPickler

import hivemem
import numpy as np
import pytest
import torch
from conftest import TIMEOUT
from hivemem import Client, Dataset, Host, Store, Tensor

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
FORK = multiprocessing.get_context("fork")


def pair(value):
    return Dataset([[0], [1]], node_data={"x": [value, value]})


def count(what):
    return len(os.listdir(f"/proc/self/{what}"))


@pytest.fixture
def alone(monkeypatch):
    """Runs a function in a process of its own, which does not wait for its messages to be received."""
    monkeypatch.setattr("hivemem._lending._LAST_WAIT", 0)
    return lambda body: hivemem.launch(lambda _: body(), 1, start_method="fork")[0]


POOLS = """
    import multiprocessing, sys, hivemem
    from concurrent.futures import ProcessPoolExecutor

    def make(value):
        data = hivemem.Dataset([[0], [1]], node_data={"x": [value, value]})
        loader = hivemem.NeighborLoader(data, [1], seeds=[1], workers=0)
        return data, hivemem.Store({"x": [value]}), hivemem.Tensor([value]), loader

    def read(handles):
        data, store, tensor, loader = handles
        return {int(rows[0]) for rows in (data["x"], store["x"], tensor, next(iter(loader))["x"])}

    if __name__ == "__main__":
        context, expected = multiprocessing.get_context(sys.argv[1]), [{value} for value in range(3)]
        with context.Pool(2, maxtasksperchild=2) as pool:
            assert [*map(read, pool.imap(make, range(3)))] == expected
            assert [*pool.imap(read, map(make, range(3)))] == expected
        with ProcessPoolExecutor(1, context) as executor:
            made = executor.submit(make, 7)
        assert read(made.result()) == {7}
"""


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_temporary_handles_go_to_a_pools_workers_and_come_back(script, run_python, method):
    run_python(script(POOLS), method)


def test_a_message_has_what_its_handle_held_when_it_was_sent():
    store = Store({"x": [1]})
    message = ForkingPickler.dumps(store)
    del store["x"]
    store["x"] = [2]
    assert pickle.loads(message)["x"][0] == 1


def test_a_process_that_ends_waits_for_its_queue_to_be_read():
    queue = FORK.Queue()
    sender = FORK.Process(target=lambda: queue.put(pair(3)))
    sender.start()
    assert queue.get(timeout=TIMEOUT)["x"][0] == 3
    sender.join(TIMEOUT)


def test_a_dataloaders_worker_sends_handles_and_ends_of_itself_when_the_loop_stops_early():
    def note_the_end(_):
        multiprocessing.util.Finalize(None, ended.push, (0, 1), exitpriority=-100)

    def collate(value):
        made.push(0, 1, "add")
        return pair(value)

    made, ended = Tensor([0]), Tensor([0])
    options = {"collate_fn": collate, "worker_init_fn": note_the_end, "multiprocessing_context": FORK}
    handles = iter(torch.utils.data.DataLoader(range(5, 10), None, num_workers=1, timeout=TIMEOUT, **options))
    assert next(handles)["x"][0] == 5
    while made[0] < 3:
        time.sleep(0.01)
    del handles
    assert ended[0] == 1


def test_a_handle_whose_sender_has_died_raises_where_it_is_used():
    def send():
        theirs.send([pair(1), Store(), Tensor([1]), hivemem.NeighborLoader(pair(1), [1])])
        os._exit(0)

    ours, theirs = FORK.Pipe()
    sender = FORK.Process(target=send)
    sender.start()
    sender.join(TIMEOUT)
    for handle, kind in zip(ours.recv(), [Dataset, Store, Tensor, hivemem.NeighborLoader], strict=True):
        assert isinstance(handle, kind) and "did not arrive" in repr(handle)
        for use in (len, pickle.dumps):
            with pytest.raises(FileNotFoundError, match="the process that sent this handle has ended"):
                use(handle)


def test_messages_hold_nothing_once_received_and_only_so_much_if_they_never_are(alone):
    def body():
        resource.setrlimit(resource.RLIMIT_NOFILE, (200, 200))
        pickle.dumps(Tensor([0]))
        before = count("fd")
        assert all(pickle.loads(ForkingPickler.dumps(Tensor([value])))[0] == value for value in range(300))
        # The last call may still be ending.
        assert count("fd") < before + 10
        oldest, *_, newest = [ForkingPickler.dumps(Tensor([value])) for value in range(300)]
        assert pickle.loads(newest)[0] == 299
        with pytest.raises(FileNotFoundError, match="nobody received it in time"):
            len(pickle.loads(oldest))

    alone(body)


def test_a_pipeful_of_temporary_datasets_outlasts_the_soft_limit_on_descriptors(alone):
    def body():
        resource.setrlimit(resource.RLIMIT_NOFILE, (1024, hard))
        first, *_ = [ForkingPickler.dumps(Dataset.generate(20)) for _ in range(400)]
        return pickle.loads(first).num_nodes

    if (hard := resource.getrlimit(resource.RLIMIT_NOFILE)[1]) < 8192:
        pytest.skip("the hard limit on descriptors is too low")
    assert alone(body) == 20


def test_hundreds_of_pickled_tensors_share_one_thread_and_their_segments_descriptor():
    data = Dataset([[0], [1]], other_data={f"t{number}": np.full(2, number) for number in range(300)})
    descriptors, threads = count("fd"), count("task")
    tensors = pickle.loads(pickle.dumps(dict(data)))
    assert count("fd") < descriptors + 10 and count("task") < threads + 10
    assert all(tensor[0] == int(key[1:]) for key, tensor in tensors.items())


def test_a_pickle_of_an_attached_dataset_never_gives_another_generation():
    def assert_gone():
        with pytest.raises(FileNotFoundError, match=f"no host '{host.name}' serves its generation"):
            pickle.loads(pickled)

    with Host(pair(1)) as host:
        pickled = pickle.dumps(hivemem.attach(host.name))
        client = Client(host.name)
        held = pickle.dumps(client.dataset)
        assert pickle.loads(pickled)["x"][0] == 1
        host.publish(pair(2))
        assert pickle.loads(held)["x"][0] == 1
        assert_gone()
    assert_gone()
    with Host(pair(3), host.name):
        assert_gone()
    with pytest.raises(TypeError, match="pass its dataset"):
        pickle.dumps(client)


def test_a_late_message_outlasts_a_hopeless_request_and_gives_way_to_freezing():
    def run(rank):
        store = hivemem.Store()
        store.init_data("x", 4)
        late, never_received = (ForkingPickler.dumps(handle) for handle in (hivemem.Tensor([1, 2]), store))
        assert store.freeze("x").frozen
        with pytest.raises(MemoryError):
            hivemem.Tensor.zeros((1 << 40,), "float32")
        with pytest.raises(FileNotFoundError, match="nobody received it in time"):
            list(ForkingPickler.loads(never_received))
        return ForkingPickler.loads(late)[:].tolist()

    assert hivemem.launch(run, 1, start_method="fork") == [[1, 2]]
