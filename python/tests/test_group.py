import os
import pickle
import signal
import sys
import threading
from pathlib import Path

import hivemem
import numpy as np
import pytest
from hivemem import Dataset, GroupError, NeighborLoader, RankError, Store, Tensor

# The test process has threads, and none of them holds a lock that a rank needs.
pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
transports = pytest.mark.parametrize("transport", ["shared", "channel"])


def fork(body, size=2, **options):
    # Ranks that have failed end by themselves, however slow the machine is.
    return hivemem.launch(body, size, start_method="fork", grace=300, **options)


@transports
def test_collectives_take_arrays_lists_and_numbers(transport):
    def body(rank):
        me = rank.index
        assert hivemem.join() is hivemem.current_rank() is rank and (rank.size, rank.transport) == (3, transport)
        assert (rank.all_reduce(me), rank.all_reduce([me, 1], "mean")) == (3, [1, 1])
        strided = np.full((2, 4), me, np.float32)
        rank.all_reduce(strided[:, ::2], "max")
        assert strided[0].tolist() == [2, me, 2, me]
        assert rank.broadcast(np.array([me]), root=1) == 1
        assert [part.shape for part in rank.all_gather(np.ones((me, 2)))] == [(0, 2), (1, 2), (2, 2)]
        assert rank.all_to_all([[me] * to for to in range(3)]) == [[source] * me for source in range(3)]
        assert rank.all_gather_object({"rank": me}) == [{"rank": source} for source in range(3)]
        rank.send((me + 1) % 3, ("hello", me))
        assert rank.receive((me - 1) % 3) == ("hello", (me - 1) % 3)
        with pytest.raises(TimeoutError):
            rank.receive_any(timeout=0)
        return rank.group_pss_bytes() > 0, me

    assert fork(body, 3, transport=transport) == [(True, 0), (True, 1), (True, 2)]


def test_torch_tensors_are_reduced_in_place():
    # Only here, since each spawned rank imports this module.
    import torch

    def body(rank):
        values, halves = torch.ones(2, 3, requires_grad=True), torch.ones(3, 2).bfloat16().T
        assert rank.all_reduce(values) is values
        rank.all_reduce(halves)
        return values.tolist(), halves.tolist(), type(rank.all_gather(halves)[0])

    assert fork(body) == [([[2] * 3] * 2, [[2] * 3] * 2, torch.Tensor)] * 2


def test_roles_and_subgroups_have_their_own_collectives():
    def body(rank):
        role, pair = rank.role("trainer" if rank.index else "sampler"), rank.subgroup([0, 2])
        return role.index, role.all_reduce(rank.index), rank.ranks_in_role("trainer"), pair and pair.all_reduce(1)

    assert fork(body, 3) == [(0, 0, [1, 2], 2), (0, 3, [1, 2], None), (1, 3, [1, 2], 2)]


def count_seeds(rank, data, store):
    for batch in NeighborLoader(data, [2], batch_size=64, shuffle=True, shard=rank):
        store.push("seen", batch.n_id[: batch.batch_size], 1, "add")
        rank.barrier()
    return Tensor([rank.index])


@pytest.mark.parametrize("start_method", ["spawn", "fork"])
def test_ranks_share_their_arguments_and_hand_back_tensors(start_method):
    store = Store({"seen": np.zeros(500, np.int32)})
    results = hivemem.launch(count_seeds, 2, (Dataset.generate(500), store), start_method=start_method)
    assert [result[0] for result in results] == [0, 1] and store["seen"][:].tolist() == [1] * 500


def test_one_rank_opens_a_dataset_for_all(tmp_path):
    Dataset.generate(100).save(tmp_path)

    def body(rank):
        with pytest.raises(FileNotFoundError):
            Dataset.open(tmp_path / "absent", rank=rank)
        x = Dataset.open(tmp_path, rank=rank)["x"].numpy()
        maps = [line.split() for line in Path("/proc/self/maps").read_text().splitlines()]
        return [inode for span, _, _, _, inode, *_ in maps if int(span.split("-")[0], 16) <= x.ctypes.data][-1]

    first, second = fork(body)
    assert first == second != "0"


@pytest.mark.parametrize("culprit", [0, 1])
@pytest.mark.parametrize(
    "end, message",
    [
        (lambda: os.kill(os.getpid(), signal.SIGKILL), "was killed by SIGKILL"),
        (lambda: os._exit(3), "exited with status 3"),
        (lambda: sys.exit(4), "failed: SystemExit: 4"),
        (lambda: 1 / 0, "failed: ZeroDivisionError"),
        (lambda: None, "had returned"),
    ],
)
def test_a_rank_that_ends_is_named_to_the_others_and_to_the_caller(culprit, end, message):
    heard = Tensor([-1, -1, -1])

    def body(rank):
        rank.barrier()
        if rank.index == culprit:
            return end()
        try:
            rank.barrier()
        except RankError as error:
            heard[rank.index] = error.rank
            raise

    with pytest.raises(RankError, match=f"rank {culprit} .* {message}") as raised:
        fork(body, 3)
    assert pickle.loads(pickle.dumps(raised.value)).rank == culprit
    assert sorted(heard[:]) == [-1, culprit, culprit]


def test_a_ranks_exception_is_the_cause_and_has_its_traceback():
    def body(rank):
        raise KeyError("lost")

    with pytest.raises(RankError) as raised:
        fork(body, 1)
    assert raised.value.__cause__.args == ("lost",) and "in body" in raised.value.__cause__.__notes__[0]


def test_a_rank_that_is_busy_when_another_fails_is_killed():
    def body(rank):
        rank.barrier()
        return threading.Event().wait() if rank.index == 0 else os._exit(1)

    with pytest.raises(RankError, match="rank 1"):
        hivemem.launch(body, 2, start_method="fork", grace=0)


def test_different_collectives_are_an_error():
    with pytest.raises(GroupError, match="rank 0 called a barrier while rank 1 called"):
        fork(lambda rank: rank.all_reduce(1) if rank.index else rank.barrier())


def test_a_wait_for_a_live_rank_times_out():
    def body(rank):
        if rank.index == 0:
            return rank.receive(1)
        threading.Event().wait()

    with pytest.raises(RankError, match="TimeoutError: gave up after"):
        hivemem.launch(body, 2, start_method="fork", timeout=0.1, grace=0)


def test_bad_arguments_never_pair_a_collective_with_a_later_one():
    def body(rank):
        for call in [lambda: rank.all_reduce("a"), lambda: rank.all_reduce(1, "or"), lambda: rank.broadcast(1, -1)]:
            with pytest.raises((TypeError, ValueError)):
                call()
        assert rank.all_reduce(1) == 2
        if rank.index == 0:
            with pytest.raises(TypeError):
                rank.all_reduce("a")
        rank.all_reduce(1)

    with pytest.raises(GroupError, match="a collective with bad arguments"):
        fork(body)


def test_bad_launches_start_nothing():
    for error, size, options in [(ValueError, 0, {}), (ValueError, -1, {}), (ValueError, 1, {"transport": "tcp"})]:
        with pytest.raises(error, match="ranks|transport"):
            fork(print, size, **options)


def test_a_rank_that_has_left_refuses_calls():
    with hivemem.join() as rank:
        assert (rank.size, rank.all_reduce(5)) == (1, 5)
    assert hivemem.current_rank() is None
    with pytest.raises(ValueError, match="has left"):
        rank.barrier()


def test_a_rank_is_not_silently_unequal_to_its_number():
    with hivemem.join(f"compared-{os.getpid()}", index=0, size=1) as rank:
        for compare in lambda: rank == 0, lambda: rank != 0:
            with pytest.raises(TypeError, match="rank.index"):
                compare()
        assert rank in {rank} and rank not in [None, (0, 1)]
