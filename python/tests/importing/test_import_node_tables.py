"""A node table gives its IDs, its label and its features, and nothing else becomes one of those."""

import hivemem
import numpy as np
import pandas as pd
import pytest
from importer import Importer, advice, classes, values

BOTH = "e.csv --nodes n.csv"


@pytest.fixture
def files(tmp_path):
    return Importer(tmp_path).write(e_csv="src,dst\n0,1\n1,2\n")


@pytest.mark.parametrize("name", ["label_b", "class", "ml_target", "split", "fold", "is_test", "val_mask", "owner_id"])
def test_labels_splits_and_ids_get_tensors_of_their_own(files, name):
    data = files.write(n_csv=f"id,a,{name},label\n0,0.5,0,2\n1,1.5,1,2\n2,2.5,0,1\n").read(BOTH)
    assert (values(data, "x"), values(data, name), values(data, "y")) == ([[0.5], [1.5], [2.5]], [0, 1, 0], [2, 2, 1])
    assert values(files.read(f"{BOTH} --features 2-3"), "x") == [[0.5, 0], [1.5, 1], [2.5, 0]]


@pytest.mark.parametrize("name", ["test_score", "class_size", "num_labels", "target_price", "val", "paid"])
def test_a_feature_may_have_a_word_of_theirs_in_its_name(files, name):
    assert files.write(n_csv=f"id,a,{name}\n0,0.5,0\n1,1.5,1\n2,2.5,0\n").read(BOTH)["x"].shape == (3, 2)


def test_a_mask_selects_its_nodes_and_is_no_list_of_ids(files):
    data = files.write(n_csv="id,a,train_mask\n0,0.5,False\n1,1.5,\n2,2.5,True\n").read(BOTH)
    assert next(iter(hivemem.NeighborLoader(data, [0], seeds="train_mask"))).n_id.tolist() == [2]


def test_a_label_with_no_name_is_not_taken_for_a_feature(files):
    np.savetxt(files.folder / "n.csv", [[node, node / 8, 0.25, node % 3] for node in range(12)], fmt="%g")
    as_label, as_feature = (files.read(f"{BOTH} {flag}") for flag in advice(files.refusal(BOTH)))
    assert (as_label["x"].shape, values(as_label, "y")[:4], as_feature["x"].shape) == ((12, 2), [0, 1, 2, 0], (12, 3))


def test_the_names_of_the_nodes_are_no_label(files):
    data = files.write(n_csv="Id,Label,Class\n0,Ann,a\n1,Bob,b\n2,Cy,a\n").read(BOTH)
    assert (classes(data, "y"), classes(data, "label")) == (["a", "b", "a"], ["Ann", "Bob", "Cy"])
    assert classes(files.read(f"{BOTH} --label label"), "y") == ["Ann", "Bob", "Cy"]


def test_features_keep_large_whole_numbers_wherever_they_stand(files):
    rows = "".join(f"{node},0.5,1\n" for node in range(20_000))
    data = files.write(n_csv=f"id,a,views\n{rows}20000,0.5,16777217\n").read(BOTH)
    assert values(data, "x")[-1] == [0.5, 16_777_217]
    assert files.read(f"{BOTH} --dtype x=f32")["x"].numpy().dtype == np.float32
    data = files.write(n_csv="id,a,tweet\n0,0.5,1234567890123456789\n1,1,2\n2,1,3\n").read(BOTH)
    assert (data["x"].numpy().dtype, values(data, "tweet")[0]) == (np.float32, 1234567890123456789)


def saved_twice(frame, path):
    frame.to_csv(path)
    pd.read_csv(path).to_csv(path)


@pytest.mark.parametrize(
    "save",
    [
        lambda frame, path: frame.to_csv(path),
        lambda frame, path: frame.reset_index().to_csv(path, index=False),
        lambda frame, path: frame.reset_index().reset_index().to_csv(path),
        lambda frame, path: frame.set_index("user_id").rename_axis(None).to_csv(path),
        lambda frame, path: saved_twice(frame.set_index("user_id").rename_axis(None), path),
        lambda frame, path: frame[["a", "user_id"]].to_csv(path, index=False),
        saved_twice,
    ],
)
def test_the_row_numbers_of_pandas_are_neither_ids_nor_features(files, save):
    save(pd.DataFrame({"user_id": [2, 0, 1], "a": [2.5, 0.5, 1.5]}), files.folder / "n.csv")
    assert values(files.read(BOTH), "x") == [[0.5], [1.5], [2.5]]


def test_the_edges_choose_between_an_index_and_a_first_column_or_the_user_does(files):
    assert values(files.write(n_csv=",age\n0,30\n1,50\n2,40\n").read(BOTH), "x") == [[30], [50], [40]]
    message = files.write(n_csv=",who,a\n0,2,2.5\n1,0,0.5\n2,1,1.5\n").refusal(BOTH)
    assert [values(files.read(f"{BOTH} {flag}"), "x")[0] for flag in advice(message)] == [[2, 2.5], [0.5]]
    files.write(e_csv="src,dst\nann,bob\n", n_csv=",who,a\n0,bob,1.5\n1,ann,0.5\n")
    assert values(files.read(BOTH), "x") == [[0.5], [1.5]]


def test_a_table_with_no_ids_has_the_nodes_in_order(files):
    assert values(files.write(n_csv="0.5 1\n1.5 2\n2.5 3\n").read(BOTH), "x") == [[0.5, 1], [1.5, 2], [2.5, 3]]
    assert values(files.write(n_csv="a,b\n2,1\n0,2\n1,3\n").read(f"{BOTH} --no-node-ids"), "x") == [
        [2, 1],
        [0, 2],
        [1, 3],
    ]
    message = files.write(e_csv="src,dst\n1,2\n2,3\n", n_csv="a\n0.5\n1.5\n2.5\n").refusal(BOTH)
    assert "add a column of IDs" in message and "--allow-missing-nodes" not in message


def test_a_table_of_only_ids_adds_nodes_with_no_edges(files):
    files.write(e_csv="src,dst\nAnn Lee,Bob Roe\n", n_csv="id\nAnn Lee\nBob Roe\nCy Day\n")
    assert list(files.read(BOTH).original_ids()) == ["Ann Lee", "Bob Roe", "Cy Day"]


def test_ids_that_match_nothing_are_not_advised_away(files):
    assert "--allow-missing-nodes" not in files.write(n_csv="id,a\nu0,1\nu1,1\nu2,1\n").refusal(BOTH)


def test_a_table_finds_its_node_type_by_its_header(files):
    files.write(e_csv="user_id,item_id\n1,1\n2,1\n", n_csv="item_id,price\n1,2.5\n")
    assert values(files.read(BOTH), ("item", "x")) == [[2.5]]
    message = files.write(n_csv="id,price\n1,2.5\n").refusal(BOTH)
    assert advice(message) == ["--nodes 'user=n.csv'", "--nodes 'item=n.csv'"]


def test_an_empty_column_is_no_feature_a_padded_month_is_one_and_a_label_is_no_id(files):
    assert values(files.write(n_csv="id,timeset,month\n0,,01\n1,,02\n2,,12\n").read(BOTH), "x") == [[1], [2], [12]]
    assert values(files.write(n_csv="label,a\n2,0.5\n0,1.5\n1,2.5\n").read(BOTH), "y") == [2, 0, 1]


def test_the_ids_may_be_in_a_later_column_that_the_edges_name(files):
    files.write(e_csv="numeric_id_1,numeric_id_2\n0,1\n", n_csv="views,numeric_id\n70,1\n50,0\n")
    assert values(files.read(BOTH), "x") == [[50], [70]]


@pytest.mark.parametrize("name", ["Total", "TOTAL:", "Grand Total", "Summe", "Итого"])
def test_a_row_of_totals_is_no_node(files, name):
    files.write(e_csv="src,dst\nbp,eni\n", n_csv=f"id,a\nbp,1.5\neni,2\n{name},3.5\n\n")
    assert f'n.csv line 4, column 1: the last row is named "{name}" and has no edge' in files.refusal(BOTH)


def test_a_row_of_totals_is_found_at_the_end_of_a_long_table_and_of_one_with_no_ids(files):
    rows = "".join(f"n{node},1\n" for node in range(600_000))
    files.write(e_csv="src,dst\nn0,n1\n", n_csv=f"id,a\n{rows}Total,600000\n")
    assert "line 600002, column 1" in files.refusal(BOTH)
    files.write(e_csv="src,dst\n0,1\n1,2\n", n_csv="label,a\ncat,1.5\ndog,2\ncat,1\nTotal,4.5\n")
    assert "row of totals" in files.refusal(f"{BOTH} --no-node-ids")


@pytest.mark.parametrize(("end", "rows"), [("Total", "bp,1\neni,2\nTotal,3"), ("eni", "Total,3\nbp,1\neni,2")])
def test_a_node_may_be_named_total_if_it_has_an_edge_or_is_not_last(files, end, rows):
    data = files.write(e_csv=f"src,dst\nbp,{end}\n", n_csv=f"id,a\n{rows}\n").read(BOTH)
    assert dict(zip(data.original_ids(), values(data, "x"), strict=True)) == {"bp": [1], "eni": [2], "Total": [3]}
