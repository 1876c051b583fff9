"""Splits, subgraphs and degrees, under the users' own IDs."""

import datetime
import pickle
from collections import Counter

import hivemem
import numpy as np
import pytest

BUYS, BOUGHT, SEES = ("user", "buys", "item"), ("item", "rev_buys", "user"), ("user", "sees", "item")


def pairs(data, edge_type=None):
    return list(zip(*data.edge_index(edge_type).tolist(), strict=True))


def links(data, label, edge_type=None):
    key = (lambda name: name) if edge_type is None else (lambda name: (edge_type, name))
    ends = data[key("edge_label_index")].numpy()[:, data[key("edge_label")].numpy() == label]
    return list(zip(*ends.tolist(), strict=True))


def imported(folder, text, **options):
    (folder / "e.csv").write_text(text)
    hivemem.import_dataset(folder / "e.csv", folder / "out", **options)
    return hivemem.Dataset.open(folder / "out")


def shop(reverse=BOUGHT, **tensors):
    rng = np.random.default_rng(0)
    buys, sees, when = rng.integers(30, size=(2, 200)), rng.integers(30, size=(2, 50)), rng.integers(100, size=250)
    order = rng.permutation(200)
    edges = {BUYS: buys, reverse: buys[::-1, order], SEES: sees}
    times = {(BUYS, "time"): when[:200], (reverse, "time"): when[order], (SEES, "time"): when[200:]}
    return hivemem.Dataset(edges, {"user": 30, "item": 30}, edge_data=times, **tensors)


@pytest.mark.parametrize("undirected", [False, True])
def test_a_random_split_keeps_a_pairs_edges_together_and_the_ids_and_rows(tmp_path, undirected):
    ends = np.random.default_rng(0).integers(40, size=(300, 2))
    rows = "".join(f"n{u},n{v},{min(u, v) * 100 + max(u, v)},kind{(u + v) % 3}\n" for u, v in ends)
    data = imported(tmp_path, "source,target,code,what\n" + rows, undirected=undirected)
    split = hivemem.split_links(data, val=0.1, test=0.2, negatives=2, random_seed=3)
    sides = [{frozenset(link) for link in links(side, 1)} for side in split]
    every = set(map(frozenset, pairs(data)))
    assert [len(side) for side in sides[1:]] == [round(0.1 * len(every)), round(0.2 * len(every))]
    assert set().union(*sides) == every and sum(map(len, sides)) == len(every)
    listed = Counter(link for side in split for link in links(side, 1))
    assert listed == Counter(pair for pair in pairs(data) if not undirected or pair[0] <= pair[1])

    for side, known in zip(split, [sides[0], sides[0], sides[0] | sides[1]], strict=True):
        assert pairs(side) == [pair for pair in pairs(data) if frozenset(pair) in known]
        numbers = [sorted(int(name[1:]) for name in side.original_ids()[list(pair)]) for pair in pairs(side)]
        assert side["code"].numpy().tolist() == [u * 100 + v for u, v in numbers]
        assert side.class_names("what")[side["what"].numpy()] == [f"kind{(u + v) % 3}" for u, v in numbers]
    negatives = [frozenset(link) for side in split for link in links(side, 0)]
    assert [len(links(side, 0)) for side in split] == [0, 2 * len(links(split.val, 1)), 2 * len(links(split.test, 1))]
    assert len(set(negatives)) == len(negatives) and not every & set(negatives) and min(map(len, negatives)) == 2

    again, other = (hivemem.split_links(data, val=0.1, test=0.2, negatives=2, random_seed=seed).test for seed in (3, 4))
    assert links(again, 0) == links(split.test, 0) != links(other, 0)
    split.test.save(tmp_path / "test")
    with pytest.raises(FileExistsError):
        split.val.save(tmp_path / "test")
    assert (
        pairs(hivemem.Dataset.open(tmp_path / "test"))
        == pairs(pickle.loads(pickle.dumps(split.test)))
        == pairs(split.test)
    )
    batch = next(
        iter(hivemem.LinkNeighborLoader(split.val, [2], edge_label_index="edge_label_index", labels="edge_label"))
    )
    assert batch.edge_label.tolist() == split.val["edge_label"].numpy().tolist()


@pytest.mark.parametrize("reverse", [BOUGHT, ("item", "sold_to", "user")])
def test_reverses_in_another_type_stay_on_their_links_side(reverse):
    data = shop(reverse)
    for side in hivemem.split_links(data, BUYS, val=0.2, test=0.2):
        assert sorted(pair[::-1] for pair in pairs(side, reverse)) == sorted(pairs(side, BUYS))
        assert len(pairs(side, BUYS)) < 200 and pairs(pickle.loads(pickle.dumps(side)), SEES) == pairs(data, SEES)


def test_a_reverse_type_in_doubt_is_asked_for():
    back = ("item", "back", "user")
    data = hivemem.Dataset({BUYS: [[0, 1], [0, 1]], SEES: [[0], [1]], back: [[0, 1, 1], [0, 1, 0]]})
    with pytest.raises(ValueError, match='may be among "item:back:user"'):
        hivemem.split_links(data, BUYS)
    options = {"val": 0, "test": 1, "negatives": 0}
    assert pairs(hivemem.split_links(data, BUYS, reverse_type=back, **options).train, back) == [(1, 0)]
    assert len(pairs(hivemem.split_links(data, BUYS, reverse_type=None, **options).train, back)) == 3


def test_a_split_by_time_cuts_every_type_and_draws_negatives_that_existed():
    born = np.arange(30) * 3
    data = shop(node_data={("item", "time"): born})

    def times(of, edge_type):
        return np.maximum(of[edge_type, "time"].numpy(), born[of.edge_index(edge_type)[int(edge_type != BOUGHT)]])

    split = hivemem.split_links(data, BUYS, time="time", at=(60, 80), train_negatives=0.5)
    for side, known, (first, last) in zip(split, [60, 60, 80], [(0, 60), (60, 80), (80, 100)], strict=True):
        for edge_type in data.edge_types:
            assert sorted(times(side, edge_type)) == sorted(time for time in times(data, edge_type) if time < known)
        when, labels = side[BUYS, "edge_label_time"].numpy(), side[BUYS, "edge_label"].numpy()
        assert when[labels == 1].tolist() == [time for time in times(data, BUYS) if first <= time < last]
        assert (labels == 0).any() and (born[side[BUYS, "edge_label_index"].numpy()[1]] <= when).all()
    latest = [
        side[BUYS, "edge_label_time"].numpy() for side in hivemem.split_links(data, BUYS, time="time", negatives=0)
    ]
    assert latest[0].max() < latest[1].min() and latest[1].max() < latest[2].min() and 20 <= len(latest[2]) < 28


def test_nodes_split_at_random_evenly_and_by_dates():
    days = np.datetime64("2024-01-01", "s").astype(int) + 86400 * np.arange(10)[::-1]
    data = hivemem.Dataset([[0], [1]], node_data={"time": days})
    splits = [hivemem.split_nodes(data, val=0.2, test=0.3, random_seed=seed) for seed in range(1000)]
    assert all([*map(len, split)] == [5, 2, 3] and sorted(np.concatenate(split)) == [*range(10)] for split in splits)
    assert np.abs(np.bincount(np.concatenate([split.test for split in splits])) - 300).max() < 55
    expected = [[3, 4, 5, 6, 7, 8, 9], [1, 2], [0]]
    for at in [
        None,
        ("2024-01-08", datetime.date(2024, 1, 10)),
        (np.datetime64("2024-01-08"), "2024-01-10T01:00+01:00"),
    ]:
        rule = {"val": 0.2} if at is None else {"at": at}
        assert [side.tolist() for side in hivemem.split_nodes(data, time="time", **rule)] == expected
    with pytest.raises(ValueError, match="takes the place of the shares"):
        hivemem.split_nodes(data, val=0.2, time="time", at=at)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"val": 0.6, "test": 0.6}, "add up to 1 at most"),
        ({"val": float("nan")}, "add up to 1 at most"),
        ({"at": (1, 2)}, "needs the name"),
        ({"time": "time", "at": (2, 1)}, "no later than testing"),
        ({"time": "time", "val": 0.3, "test": 0.3}, "so many have one time"),
        ({"test": 0.5}, "too few pairs"),
        ({"negatives": -1}, "not below 0"),
    ],
)
def test_a_split_that_cannot_be_made_is_refused(options, reason):
    with pytest.raises(ValueError, match=reason):
        hivemem.split_links(hivemem.Dataset([[0, 1, 2], [1, 2, 0]], edge_data={"time": [5, 5, 5]}), **options)


def test_a_subgraph_keeps_ids_rows_and_lists_of_nodes(tmp_path):
    data = imported(tmp_path, "source,target,weight\na,b,1\nb,c,2\nc,d,3\nd,b,4\nb,d,5\n")
    data.insert_all(node_data={"x": [0, 1, 2, 3]}, other_data={"train_idx": [0, 1, 3], "train_labels": [7, 8, 9]})
    part = data.subgraph(data.original_ids().numbers(["d", "b"]))
    assert (
        list(part.original_ids()) == ["d", "b"]
        and part.original_ids().index("b") == 1
        and pairs(part) == [(0, 1), (1, 0)]
    )
    tensors = {key: part[key].numpy().tolist() for key in part if not key.startswith("original_id")}
    assert tensors == {"x": [3, 1], "weight": [4, 5], "train_idx": [1, 0]}
    part.export("x", tmp_path / "x.csv")
    assert (tmp_path / "x.csv").read_text() == '"id","x"\n"d",3\n"b",1\n'
    assert list(part.subgraph([False, True]).original_ids()) == ["b"] and data.subgraph([]).num_nodes == 0
    for nodes, error in [([1, 1], ValueError), ([-1], IndexError), ([4], IndexError), ([True], ValueError)]:
        with pytest.raises(error):
            data.subgraph(nodes)


def test_a_subgraph_of_some_types_keeps_the_others_and_remembers_the_numbers():
    data = shop()
    part = data.subgraph({"user": range(29, 19, -1)})
    assert part.node_types == {"user": 10, "item": 30} and part.original_ids("item") is None
    assert [(part.original_ids("user")[u], v) for u, v in pairs(part, BUYS)] == [
        p for p in pairs(data, BUYS) if p[0] >= 20
    ]


def test_degrees():
    data = hivemem.Dataset({BUYS: [[0, 0, 2], [1, 1, 0]]}, {"user": 4, "item": 2})
    assert data.out_degrees().tolist() == [2, 0, 1, 0] and data.in_degrees(BUYS).tolist() == [1, 2]
