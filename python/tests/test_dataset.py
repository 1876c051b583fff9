import pickle

import hivemem
import numpy as np
import pytest
import torch
from hivemem import Client, Dataset, Host, Policy, TableOptions, Tensor

WRITES = ("author", "writes", "paper")


def triangle(scale=1):
    return Dataset([[0, 1, 2, 0], [1, 2, 0, 2]], node_data={"x": scale * np.eye(3)}, edge_data={"w": [1, 2, 3, 4]})


def library():
    edges = {WRITES: ([0, 1, 1], [2, 0, 2]), ("paper", "cites", "paper"): torch.empty(2, 0, dtype=torch.int32)}
    node_data = {("paper", "year"): [1999, 2000, 2001, 2002]}
    return Dataset(edges, node_data=node_data, edge_data={(WRITES, "share"): [0.5, 1, 0.5]}, other_data={"k": 3})


def test_a_graph_gives_its_edges_back_in_their_order():
    data = triangle()
    assert (data.num_nodes, data.num_edges, data.is_homogeneous, list(data)) == (3, 4, True, ["w", "x"])
    assert data.edge_index().tolist() == [[0, 1, 2, 0], [1, 2, 0, 2]]
    assert [part.tolist() for part in data.in_edges(2)] == [[1, 0], [1, 3]]
    assert data.aggregate("x").tolist() == [[0, 0, 1], [1, 0, 0], [0.5, 0.5, 0]]
    assert data.aggregate("x", range(2, 3), how="sum").tolist() == [[1, 1, 0]]


def test_a_heterogeneous_graph_counts_its_nodes_from_its_data_or_its_edges():
    data = library()
    assert data.node_types == {"paper": 4, "author": 2}
    assert data.edge_types == {WRITES: 3, ("paper", "cites", "paper"): 0}
    assert {key: data.domain(key) for key in data} == {
        "k": "other",
        ("paper", "year"): "node",
        (WRITES, "share"): "edge",
    }
    assert data.edge_index(WRITES).tolist() == [[0, 1, 1], [2, 0, 2]]
    with pytest.raises(ValueError, match="2 edge types, so one must be named"):
        data.edge_index()


@pytest.mark.parametrize("edges", [[], np.empty((2, 0)), ([], [])])
def test_a_graph_may_have_no_edges(edges):
    assert Dataset(edges, 5).edge_index().shape == (2, 0)


@pytest.mark.parametrize(
    "error, message, edges, options",
    [
        (IndexError, "destination of edge 1: ID 7 is out of range", [[0, 1], [1, 7]], {"num_nodes": 3}),
        (IndexError, "IDs start at 0", [[0], [-1]], {}),
        (ValueError, "shape \\[2, E\\]", np.zeros((3, 2), int), {}),
        (ValueError, "a destination for each of 2 sources", ([0, 1], [1]), {}),
        (TypeError, "integers", [[0.5], [1]], {}),
        (ValueError, 'tensor "w"', [[0], [1]], {"edge_data": {"w": [1, 2]}}),
        (TypeError, "a type is a string or a tuple", {("a", "b"): [[0], [0]]}, {}),
    ],
)
def test_a_bad_graph_says_what_is_wrong(error, message, edges, options):
    with pytest.raises(error, match=message):
        Dataset(edges, **options)


def test_tensors_come_and_go():
    data = triangle()
    data.insert("seen", np.zeros(3, bool), "node", frozen=False)[1] = True
    assert data.pull("seen", [0, 1]).tolist() == [False, True]
    with pytest.raises(ValueError, match="already exists"):
        data.insert_all(node_data={"new": [1, 2, 3], "x": [1, 2, 3]})
    del data["w"]
    assert list(data) == ["seen", "x"]
    with pytest.raises(KeyError, match="there are 'seen', 'x'"):
        data["w"]


def test_a_saved_dataset_opens_whole_or_in_part(tmp_path):
    library().save(tmp_path)
    data = Dataset.open(tmp_path)
    assert (data.edge_types, data[WRITES, "share"][:].tolist()) == (library().edge_types, [0.5, 1, 0.5])
    assert list(Dataset.open(tmp_path, tensors=[("paper", "year")])) == [("paper", "year")]
    with pytest.raises(KeyError, match='no tensor "year"; there are "k"'):
        Dataset.open(tmp_path, tensors=["year"])


def test_a_tensor_on_disk_is_pulled_gathered_pickled_and_hosted(tmp_path):
    triangle().save(tmp_path)
    data = Dataset.open(tmp_path, on_disk=["x"])
    with Host(tmp_path, on_disk="x") as host:
        handles = [data, pickle.loads(pickle.dumps(data)), hivemem.attach(host.name)]
    for handle in handles:
        assert handle["x"].on_disk and not handle["w"].on_disk
        (batch,) = hivemem.NeighborLoader(handle, [])
        assert handle["x"].torch().tolist() == batch["x"].tolist() == np.eye(3).tolist()


def test_folders_that_cannot_be_opened_raise_the_usual_errors(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        Dataset.open(tmp_path / "absent")
    triangle().save(tmp_path)
    file = next(tmp_path.glob("*.safetensors"))
    file.write_bytes(file.read_bytes()[:-1] + b"\x7f")
    with pytest.raises(ValueError, match=file.name):
        Dataset.open(tmp_path)


def test_a_pickle_follows_its_dataset_and_shares_its_mutable_tensors():
    data = triangle()
    pickle.dumps(data)
    data.insert("count", Tensor.zeros(3, "int32"), "node")
    other = pickle.loads(pickle.dumps(data))
    other["count"][2] = 7
    assert data["count"][2] == 7 and other.domain("count") == "node"
    assert other.edge_index().tolist() == data.edge_index().tolist()


def test_a_client_keeps_its_generation_until_it_refreshes():
    with Host(triangle()) as host:
        client = Client(host.name)
        old = client.dataset["x"].numpy()
        assert (host.publish(triangle(2)), client.generation) == (2, 1)
        assert client.refresh() and not client.refresh()
        with pytest.raises(FileExistsError, match=host.name):
            Host(triangle(), host.name)
    assert (old[0, 0], client.dataset["x"][0, 0]) == (1, 2)
    with pytest.raises(FileNotFoundError, match=host.name):
        hivemem.attach(host.name)
    with pytest.raises(ValueError, match="the host is closed"):
        host.publish(triangle())


def test_a_host_serves_a_frozen_copy_of_a_mutable_tensor():
    data = triangle()
    data.insert("count", Tensor.zeros(3), "node")
    with Host(data) as host:
        data["count"][0] = 1
        served = hivemem.attach(host.name)["count"]
    assert served.frozen and served.count_nonzero() == 0


def test_a_host_of_a_folder_reloads_it(tmp_path):
    triangle().save(tmp_path)
    with Host(tmp_path) as host:
        triangle(3).save(tmp_path, force=True)
        assert Host.reload(host.name) == 2 and hivemem.attach(host.name)["x"][0, 0] == 3


def test_a_partition_reports_its_cut_and_is_saved(tmp_path):
    data = Dataset.generate(2000, communities=4)
    made = data.partition(4, balance=["train_idx"])
    data.save(tmp_path)
    book = Dataset.open(tmp_path, tensors=[]).partition_book()
    owners = book.nodes().owners()
    sources, destinations = owners[data.edge_index()]
    assert made.cut == (sources != destinations).sum() < data.partition(4, method="random").cut / 2
    assert made.nodes.counts == book.nodes().sizes == np.bincount(owners).tolist()
    assert made.tensors["train_idx"].counts == np.bincount(owners[data["train_idx"][:]]).tolist()
    assert book.edges().owners().tolist() == destinations.tolist()
    assert triangle().partition_book() is None


def test_a_book_moves_between_typed_and_homogeneous_ids():
    book = library().partition(2, method="range").book
    assert book.to_homogeneous("author", [1]).tolist() == [5]
    assert [part.tolist() for part in book.to_typed("node", [5, 0])] == [[1, 0], [1, 0]]
    assert len(book.edges(WRITES)) == 3


def test_a_policy_maps_ids_to_parts_and_back():
    policy = pickle.loads(pickle.dumps(Policy.from_owners([1, 0, 1, 1], 2)))
    assert (policy.sizes, policy.ids(1).tolist(), policy.local_ids([3, 1]).tolist()) == ([1, 3], [0, 2, 3], [2, 0])
    assert policy.split([True] * 4, 1, 2).tolist() == [0, 2]
    assert pickle.loads(pickle.dumps(Policy.even(5, 2))).sizes == Policy.from_sizes([3, 2]).sizes


def test_an_import_keeps_the_names_of_nodes_and_classes(tmp_path):
    (tmp_path / "edges.csv").write_text("who;whom\nbob;007\n007;alice\nbob;bob\n")
    (tmp_path / "nodes.csv").write_text("id,age,team\nbob,30,red\nalice,40,blue\n007,50,red\n")
    options = {
        "nodes": tmp_path / "nodes.csv",
        "edge_options": TableOptions(source="who", destination=2, delimiter=";", header=True),
        "node_options": TableOptions(label="team"),
        "dtypes": {"x": np.float16},
    }
    report = hivemem.import_dataset(tmp_path / "edges.csv", tmp_path / "out", drop_loops=True, **options)
    assert (report.node_types, report.dropped_loops, len(report.files)) == ({"_N": 3}, 1, 2)
    assert tmp_path / "edges.csv" in [file.path for file in report.files if file.columns]
    data = Dataset.open(tmp_path / "out")
    names = data.original_ids()
    assert [names[ends] for ends in data.edge_index()] == [["bob", "007"], ["007", "alice"]]
    assert (names.find([7, "eve"]).tolist(), sorted(names)) == ([-1, -1], ["007", "alice", "bob"])
    alice = names.index("alice")
    assert (data["x"].dtype, data["x"][alice, 0], data.class_names("y")[data["y"][alice]]) == ("float16", 40, "blue")
    with pytest.raises(FileExistsError):
        hivemem.import_dataset(tmp_path / "edges.csv", tmp_path / "out", **options)


def test_a_bad_line_is_named(tmp_path):
    (tmp_path / "edges.txt").write_text("0 1\n1 2\n3\n")
    with pytest.raises(ValueError, match="edges.txt line 3"):
        hivemem.import_dataset(tmp_path / "edges.txt", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_dataset_of_30000_node_types_is_counted_and_asked_for_keys_that_it_lacks():
    """To go through all the types for each of them would take some 10^9 steps in Python."""
    names = [f"n{at}" for at in range(30_000)]
    data = Dataset({(name, "to", name): np.array([[at % 3], [0]]) for at, name in enumerate(names)})
    data.insert_all(other_data=dict.fromkeys(names, Tensor([1], frozen=True)))
    assert list(data.node_types.items()) == [(name, at % 3 + 1) for at, name in enumerate(names)]
    assert not any((name, "x") in data or data.get((name, "x")) or data.is_homogeneous for name in names)
