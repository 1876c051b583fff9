import pickle

import hivemem
import numpy as np
import pytest
from hivemem import Normal, Policy, Store, Tensor, Uniform

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")


@pytest.fixture(params=["shared", "channel"])
def ranks(request):
    """Runs `body(rank, store)` in each rank."""

    def run(body, size=2):
        return hivemem.launch(lambda rank: body(rank, Store()), size, start_method="fork", transport=request.param)

    return run


def test_a_store_is_a_mapping_that_saves_and_opens(tmp_path):
    store = Store({"a": [1, 2]})
    store["paper", "x"] = Tensor([[0.5]], frozen=True)
    with pytest.raises(ValueError, match='tensor "a" already exists'):
        store["a"] = [3]
    store.save(tmp_path)
    del store["a"]
    assert list(store) == [("paper", "x")] and "a" not in store
    assert {key: (t[:].tolist(), t.frozen) for key, t in Store.open(tmp_path).items()} == {
        "a": ([1, 2], False),
        ("paper", "x"): ([[0.5]], True),
    }


def test_concurrent_adds_lose_nothing(ranks):
    def body(rank, store):
        counts = store.init_data("counts", (10, 4), "int64")
        for _ in range(100):
            counts.push(range(10), 1, "add")
        rank.barrier()
        return np.unique(counts.numpy()).tolist()

    assert ranks(body, 3) == [[300]] * 3


def test_rows_start_the_same_at_any_size(ranks):
    def body(rank, store):
        inits = [
            7,
            Normal(5, 0.1, random_seed=1),
            Uniform(2, 3),
            lambda ids: ids[:, None] * 2,
            np.arange(8).reshape(4, 2),
        ]
        return [store.init_data(f"t{at}", (4, 2), init=init)[:].tolist() for at, init in enumerate(inits)]

    (one,), (first, second) = ranks(body, 1), ranks(body)
    assert one == first == second
    constant, normal, uniform, computed, given = map(np.array, one)
    assert (constant == 7).all() and 0 < abs(normal - 5).max() < 1 and 0 < abs(uniform - 2.5).max() <= 0.5
    assert computed[:, 1].tolist() == given[:, 0].tolist() == [0, 2, 4, 6]


def test_an_exception_in_an_init_function_reaches_every_rank(ranks):
    def body(rank, store):
        with pytest.raises(ZeroDivisionError if rank.index == 0 else RuntimeError, match="division by zero"):
            store.init_data("t", 4, init=lambda ids: 1 / rank.index)
        with pytest.raises(ValueError, match="a seed is from 0"):
            store.init_data("t", 4, init=Normal(random_seed=-1))
        return list(store), store.init_data("t", 4).shape

    assert ranks(body) == [([], (4,))] * 2


def test_put_joins_the_ranks_slices_and_may_freeze_them(ranks):
    def body(rank, store):
        tensor = store.put("x", np.full((rank.index, 2), rank.index), frozen=True)
        with pytest.raises(ValueError, match="is frozen"):
            tensor[0] = 9
        return tensor.numpy().tolist(), store.policy("x").sizes

    assert ranks(body, 3) == [([[1, 1], [2, 2], [2, 2]], [0, 1, 2])] * 3


def test_a_held_handle_keeps_a_tensor_from_freezing(ranks):
    def body(rank, store):
        held = store.init_data("x", 4, init=1)
        with pytest.raises(ValueError, match="holds a handle"):
            store.freeze("x")
        del held
        return store.freeze("x").frozen

    assert ranks(body) == [True, True]


def test_union_and_delete_are_collectives(ranks):
    def body(rank, store):
        for name, init in [("a", [1, 0, 0]), ("b", [0, 0, 1]), ("out", None)]:
            store.init_data(name, 3, bool, init=init, policy=Policy.from_owners([1, 0, 1], 2), graph_data=name != "b")
        store.union("a", "b", "out")
        store.delete_data("a")
        return store["out"][:].tolist(), store.graph_data_keys()

    assert ranks(body) == [([True, False, True], ["out"])] * 2


def test_another_role_maps_what_was_made(ranks):
    def body(rank, store):
        role = rank.role(f"role-{rank.index}")
        if rank.index == 0:
            store.init_data("x", 2, init=4, rank=role)
        store.map_shared_data()
        return store["x"][:].tolist()

    assert ranks(body) == [[4, 4]] * 2


def test_handlers_stand_in_for_pulls_and_pushes(ranks):
    def body(rank, store):
        store.init_data("x", (4, 1), init=1)
        store.set_push_handler("x", lambda tensor, ids, rows: tensor.push(ids, rows * 10, "add"))
        store.set_pull_handler("x", lambda tensor, ids: tensor[ids] + ids[:, None])
        store["x"][:] = 1
        rank.barrier()
        with pytest.raises(ValueError, match="has a handler"):
            pickle.dumps(store)
        return store["x"][[3, 0]].tolist(), store["x"].numpy()[1, 0]

    assert ranks(body) == [([[24], [21]], 22)] * 2


def test_a_handlers_exception_reaches_the_caller(ranks):
    def body(rank, store):
        store.init_data("x", 2)
        store.set_pull_handler("x", lambda tensor, ids: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            store["x"][rank.index]
        with pytest.raises((ZeroDivisionError, RuntimeError), match="division by zero"):
            store["x"][1 - rank.index]
        return rank.all_reduce(1)

    assert ranks(body) == [2, 2]


def test_a_checkpoint_is_restored_by_a_group_of_another_size(ranks, tmp_path):
    def save(rank, store):
        store.init_data("x", 3)[rank.index] = rank.index + 1
        store.checkpoint(tmp_path)

    def restore(rank, store):
        store.init_data("x", 3)
        store.restore(tmp_path)
        return store["x"][:].tolist()

    ranks(save, 3)
    assert ranks(restore) == [[1, 2, 3]] * 2


def test_a_tensor_that_is_spread_over_ranks_cannot_be_pickled():
    def body(rank):
        with pytest.raises(ValueError, match="has rows at other ranks"):
            pickle.dumps(Store().init_data("x", 4))
        return True

    assert hivemem.launch(body, 2, start_method="fork", transport="channel") == [True, True]
