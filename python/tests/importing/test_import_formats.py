"""Files that networkx, SciPy and NumPy write, and folders that PyG reads, come back as their makers mean them."""

import json
import os
import re
import subprocess
import sys

import hivemem
import networkx as nx
import numpy as np
import pytest
import scipy.io
import scipy.sparse
from torch_geometric.io import read_tu_data


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def imported(source, **options):
    hivemem.import_dataset(source, "out", force=True, **options)
    return hivemem.Dataset.open("out")


def edges(data):
    return [tuple(edge) for edge in np.asarray(data.edge_index()).T.tolist()]


def values(data, name):
    return data[name].numpy().tolist()


def named_edges(data):
    ids = data.original_ids()
    return [(str(ids[u]), str(ids[v])) for u, v in edges(data)]


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph])
@pytest.mark.parametrize("name", ["g.graphml", "g.xml.gz"])
def test_graphml_from_networkx_comes_back_equal(kind, name):
    random, graph = np.random.default_rng(1), kind()
    for node in range(25):
        graph.add_node(f"<{node}> & co", age=node, height=node / 4, label=["NA", "null"][node % 2], big=2**60 + node)
    for u, v in random.integers(20, size=(60, 2)):
        graph.add_edge(f"<{u}> & co", f"<{v}> & co", weight=[int(u), u + 0.5][v % 2])
    nx.write_graphml(graph, name)

    data = imported(name)
    found = [(*ends, weight) for ends, weight in zip(named_edges(data), values(data, "weight"), strict=True)]
    assert sorted(found) == sorted(graph.to_directed().edges(data="weight"))
    ids, classes = data.original_ids(), data.class_names("y")
    rows = zip(values(data, "x"), values(data, "y"), values(data, "big"), strict=True)
    nodes = {ids[node]: (sorted(x), classes[y], big) for node, (x, y, big) in enumerate(rows)}
    assert nodes == {node: ([d["height"], d["age"]], d["label"], d["big"]) for node, d in graph.nodes(data=True)}


@pytest.mark.parametrize("left_out", [[], ["node_attributes", "edge_labels"], ["node_labels", "edge_attributes"]])
def test_a_tu_folder_has_what_pyg_reads(left_out):
    files = {
        "A": [[1, 2], [2, 1], [4, 5], [5, 4], [5, 6], [6, 5]],
        "graph_indicator": [1, 1, 1, 2, 2, 2, 3],
        "graph_labels": [1, -1, 7],
        "node_labels": [[3, 0], [5, 1], [3, 1], [3, 0], [5, 0], [5, 0], [3, 1]],
        "node_attributes": np.arange(14).reshape(7, 2) / 4,
        "edge_labels": [0, 0, 2, 2, 1, 1],
        "edge_attributes": [1, 1, 2, 2, 3, 3],
    }
    os.makedirs("T/raw")
    for name in files.keys() - left_out:
        np.savetxt(f"T/raw/T_{name}.txt", files[name], fmt="%s", delimiter=", ")
    expected = read_tu_data("T/raw", "T")[0]

    data = imported("T")
    assert edges(data) == [(u - 1, v - 1) for u, v in files["A"]]
    for name, own in [("x", "x"), ("edge_attr", "edge_attr"), ("y", "graph_label")]:
        assert values(data, own) == expected[name].tolist()
    assert (data["x"].numpy().dtype, values(data, "graph")) == (np.float32, [0, 0, 0, 1, 1, 1, 2])
    assert (list(data.class_names("graph_label")), data.original_ids()[0]) == ([-1, 1, 7], 1)


def parts(start, matrix):
    matrix = scipy.sparse.csr_array(np.array(matrix))
    return {f"{start}{part}": getattr(matrix, part) for part in ["data", "indices", "indptr", "shape"]}


def test_gnn_benchmark_keeps_its_names_and_passes_over_pickles():
    x = [[0, 2**60 + 1], [0, 0], [3, 0]]
    matrices = parts("adj_", [[0, 2.0, 0], [0, 0, 0], [1, 0, 0]]) | parts("attr_", x)
    names = {"node_names": ["zoë", "al", "bo"], "class_names": [b"yes", b"no"], "idx_to_node": {0: "zoë"}}
    np.savez_compressed("g.npz", **matrices, **names, labels=[1, 0, 1])
    data, spec = imported("g.npz"), hivemem.import_spec("g.npz")
    assert (named_edges(data), values(data, "weight")) == ([("zoë", "al"), ("bo", "zoë")], [2, 1])
    assert (values(data, "x"), [data.class_names("y")[y] for y in values(data, "y")]) == (x, ["no", "yes", "no"])
    assert spec.format == "gnn-benchmark" and "idx_to_node" in spec.notes[0]

    np.savez("g.npz", **matrices, **parts("labels_", [[1, 1], [0, 0], [0, 1]]), node_names=["a", "a", "b"])
    assert values(imported("g.npz"), "y") == [[1, 1], [0, 0], [0, 1]]
    assert "node_names" in hivemem.import_spec("g.npz").notes[0]


@pytest.mark.parametrize("name, added", [("roman_empire", [(1, 0), (1, 2)]), ("squirrel_filtered_directed", [])])
def test_heterophilous_graphs_have_their_direction_and_a_column_for_each_split(name, added):
    masks = np.array([[1, 0, 1], [0, 1, 1], [0, 0, 1]], bool)
    np.savez(name, edges=[[0, 1], [2, 1]], node_features=np.eye(3), node_labels=[0, 1, 0], train_masks=masks)
    data = imported(f"{name}.npz")
    assert edges(data) == [(0, 1), (2, 1), *added]
    assert (values(data, "train_mask"), values(data, "train_idx")) == (masks.T.tolist(), [0, 2])


@pytest.mark.parametrize("dtype", ["M8[Y]", "M8[M]", "M8[W]", ">M8[D]", "M8[15m]", "M8[ns]", "m8[h]", "m8[ms]"])
def test_numpy_times_become_seconds(dtype):
    times = np.array([[-25, 0], [7, 1], [50, 3]]).astype(dtype)
    np.save("edge_index", [[0, 1, 2], [1, 2, 3]])
    for has_gap in [False, True]:
        if has_gap:
            times[1, 0] = "NaT"
        np.save("edge_span", np.asfortranarray(times))
        since = times.astype("M8[ns]") - np.datetime64(0, "ns") if "M8" in dtype else times
        seconds, found = since / np.timedelta64(1, "s"), imported(".")["edge_span"].numpy()
        np.testing.assert_allclose(found, seconds, rtol=1e-15)
        assert found.dtype == (np.int64 if (seconds == seconds.round()).all() else np.float64)


def test_an_unsigned_matrix_keeps_every_digit():
    matrix = scipy.sparse.coo_array(np.array([[0, 2**62 + 1], [0, 0]], "uint64"))
    scipy.io.mmwrite("m.mtx", matrix)
    assert values(imported("m.mtx"), "weight") == [2**62 + 1]


def node_link(graph, name):
    with open(name, "w") as file:
        json.dump(nx.node_link_data(graph), file)


def dimacs(graph, name):
    with open(name, "w") as file:
        file.write("p sp 4 2\n" if graph.is_directed() else "p edge 4 2\n")
        file.writelines(f"a {u} {v} 1\n" if graph.is_directed() else f"e {u} {v}\n" for u, v in graph.edges)


@pytest.mark.parametrize(
    "write, kind",
    [
        (nx.write_gexf, nx.Graph),
        (nx.write_adjlist, nx.DiGraph),
        (nx.write_multiline_adjlist, nx.DiGraph),
        (node_link, nx.Graph),
        (dimacs, nx.Graph),
        (dimacs, nx.DiGraph),
    ],
)
def test_the_command_in_a_refusal_converts_the_file(write, kind):
    graph, name = kind([(1, 2), (3, 2)]), "it's a $graph"
    graph.add_node(4)
    write(graph, name)
    with pytest.raises(ValueError, match="is not read") as refusal:
        imported(name)
    command, result, flag = re.search(
        r"`(.*)`, and import (graph\.\w+)( with undirected=True$)?", str(refusal.value)
    ).groups()
    path = os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"]
    subprocess.run(command, shell=True, check=True, timeout=60, env=os.environ | {"PATH": path})
    data = imported(result, undirected=bool(flag))
    assert (data.num_nodes, sorted(named_edges(data))) == (
        4,
        sorted((str(u), str(v)) for u, v in graph.to_directed().edges),
    )
