"""An edge list is read as it is meant, or refused with the flag for each reading."""

import json

import hivemem
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from importer import Importer, advice, classes, named_edges, values

RATINGS = "1,1,4.5\n1,2,3.0\n2,1,5.0\n"


@pytest.fixture
def files(tmp_path):
    return Importer(tmp_path)


@pytest.mark.parametrize(
    ("header", "types"),
    [
        ("userId,movieId", ["user", "movie"]),
        ("User-ID,ISBN", ["user", "isbn"]),
        ("customer_id,product_id", ["customer", "product"]),
        ("userid,itemid", ["user", "item"]),
        ("user_id:token,item_id:token", ["user", "item"]),
        ("voter_id,post_id", ["voter", "post"]),
        ("userID,artistID", ["user", "artist"]),
        ("authors,papers", ["authors", "papers"]),
        ("source_drug,target_gene", ["drug", "gene"]),
    ],
)
def test_ends_that_name_two_kinds_keep_their_ids_apart(files, header, types):
    data = files.write(e_csv=f"{header},stars\n{RATINGS}").read("e.csv")
    assert data.node_types == dict.fromkeys(types, 2)
    assert named_edges(data) == [(1, 1), (1, 2), (2, 1)]
    assert files.read("e.csv --node-types _N").node_types == {"_N": 2}


@pytest.mark.parametrize(
    "header",
    [
        "user_a,user_b",
        "txId1,txId2",
        "numeric_id_1,numeric_id_2",
        "FromNodeId,ToNodeId",
        "follower,followee",
        "user_id,friend_id",
        "citing_paper,cited_paper",
        "nameOrig,nameDest",
        "employee,manager",
        "id,parent",
        "row,col",
        "V1,V2",
        "liker,likee",
    ],
)
def test_ends_that_name_one_kind_share_their_ids(files, header):
    assert files.write(e_csv=f"{header},stars\n{RATINGS}").read("e.csv").num_nodes == 2


@pytest.mark.parametrize(
    "header", ["Kunde,Artikel", "patient_id,doctor_id", "drug,target", "u,i", "uid,pid", "userId,Id"]
)
def test_ends_whose_names_leave_it_open_are_refused_with_both_readings(files, header):
    message = files.write(e_csv=f"{header},rating\n{RATINGS}").refusal("e.csv")
    assert [files.read(f"e.csv {flags}").num_nodes for flags in advice(message) if "types" in flags] == [4, 2]


@pytest.mark.parametrize(
    ("header", "ends"),
    [
        ("step,type,nameOrig,nameDest", ["nameOrig", "nameDest"]),
        ("SRC_ADDR,SRC_PORT,DST_ADDR,DST_PORT", ["SRC_ADDR", "DST_ADDR"]),
        ("cup_id,surface,winner_id,loser_id", ["winner_id", "loser_id"]),
        ("Disease ID,Disease Name,Gene ID,note", ["Disease ID", "Gene ID"]),
        ("review_id,user_id,business_id,stars", ["user_id", "business_id"]),
        ("t,i,j,w", ["i", "j"]),
        ("to_user,from_user,x,y", ["from_user", "to_user"]),
        ("user,friend,x,y", ["user", "friend"]),
    ],
)
def test_the_names_choose_the_ends_among_other_columns(files, header, ends):
    spec = hivemem.import_spec(files.write(e_csv=f"{header}\n7,2,3,4\n9,3,4,2\n").folder / "e.csv")
    titles = {column.role: column.title for column in spec.edge_lists[0].columns}
    assert [titles["source"], titles["destination"]] == ends


def test_several_pairs_of_ends_are_refused_with_the_flags_for_each(files):
    message = files.write(e_csv="From Bank,Account,To Bank,Account.1\n1,20,2,30\n").refusal("e.csv")
    assert [named_edges(files.read(f"e.csv {flags}")) for flags in advice(message)] == [[(1, 2)], [(20, 30)]]


def test_later_files_are_matched_by_their_names(files):
    files.write(a_csv="user_id,item_id\n1,7\n", b_csv="item_id,user_id\n8,2\n", c_csv="user_id,friend_id\n1,2\n")
    data = files.read("a.csv b.csv c.csv")
    assert [named_edges(data, edge_type) for edge_type in data.edge_types] == [[(1, 7), (2, 8)], [(1, 2)]]
    assert data.node_types == {"user": 2, "item": 2}


@pytest.mark.parametrize(
    "text",
    [
        "# timestamp,user_a,user_b\n0,5,6\n0,6,7\n",
        "#Drug\tGene\n5\t6\n6\t7\n",
        '"from" "to" "weight"\n"1" 5 6 0.5\n"2" 6 7 1.5\n',
        "user_id,item_id,comma_separated_list_of_features\n5,6,0.5,1.5\n6,7,2.5,3.5\n",
    ],
    ids=["comment", "comment-with-tabs", "R", "JODIE"],
)
def test_headers_that_are_comments_or_short_of_names_are_read(files, text):
    data = files.write(e_txt=text).read("e.txt")
    assert named_edges(data) == [(5, 6), (6, 7)]
    if "features" in text:
        assert values(data, (("user", "to", "item"), "comma_separated_list_of_features")) == [[0.5, 1.5], [2.5, 3.5]]


def test_ip_addresses_are_text(files):
    edges = [("192.168.100.101", "192.168.100.102")]
    assert named_edges(files.write(e_csv=f"src,dst\n{lines(edges)}").read("e.csv")) == edges


def test_a_dry_run_refuses_first_rows_that_the_import_would(files):
    assert "line 3, column 3" in files.write(e_csv="src,dst,w\n5,6,1\n6,7,heavy\n").refusal("e.csv --dry-run")


def test_ends_that_cannot_be_confused_need_no_flag(files):
    assert files.write(e_csv="Kunde,Artikel\n1,100\n2,100\n").read("e.csv").num_nodes == 3
    assert files.write(e_csv="Kunde,Artikel\nann,tea\nbob,tea\n").read("e.csv --header yes").num_nodes == 3


def test_usual_names_above_text_are_a_header_unless_they_come_again(files):
    assert files.write(e_csv="userId,itemId\nA1,B7\nA2,B7\n").read("e.csv").node_types == {"user": 2, "item": 1}
    assert "--header yes" in files.write(e_csv="user,friend\nann,bob\nbob,friend\n").refusal("e.csv")


def test_an_id_with_two_types_in_the_rows_is_refused(files):
    files.write(e_csv="x_id,x_type,y_id,y_type\n1,drug,1,gene\n2,drug,1,gene\n")
    assert 'the ID "1" has the types "drug" and "gene"' in files.refusal("e.csv --src x_id --dst y_id")


def test_an_import_that_goes_on_from_one_node_type_keeps_it(files):
    files.write(e_csv=f"user,item,stars\n{RATINGS}").read("e.csv --node-types _N").save(files.folder / "old")
    assert files.read("e.csv --ids-from old").node_types == {"_N": 2}


def test_movielens_has_users_and_movies_and_titles_with_colons(files):
    files.write(
        ratings_dat="1::1::5::978300760\n2::1::3::978302109\n", movies_dat="1::Alien: Two, The (1986)::Horror\n"
    )
    data = files.read("ratings.dat --nodes movie=movies.dat --node-header no")
    assert data.node_types == {"user": 2, "movie": 1}
    assert classes(data, ("movie", "column_2")) == ["Alien: Two, The (1986)"]
    assert files.write(u_data="1\t1\t5\t881250949\n").read("u.data").num_nodes == 2
    assert "--node-types user,item" in files.write(ratings_csv=RATINGS).refusal("ratings.csv")


@pytest.mark.parametrize(
    "opening", ["% sym unweighted\n% 2 3 3", "# Undirected graph: amazon.ungraph.txt\n# Nodes: 3 Edges: 2"]
)
def test_a_first_line_that_says_undirected_is_obeyed_unless_overruled(files, opening):
    files.write(e_txt=f"{opening}\n1 2\n2 3\n")
    assert named_edges(files.read("e.txt")) == [(1, 2), (2, 3), (2, 1), (3, 2)]
    assert [files.read(f"e.txt {flag}").num_edges for flag in ("--undirected", "--directed")] == [4, 2]
    assert "contradict" in files.refusal("e.txt --undirected --directed")


def test_konect_says_whether_the_ends_share_their_ids(files):
    assert files.write(e_txt="% bip unweighted\n1 1\n2 1\n").read("e.txt").node_types == {"left": 2, "right": 1}
    assert named_edges(files.write(e_txt="% asym unweighted\n1 1\n2 1\n").read("e.txt")) == [(1, 1), (2, 1)]


def test_gephis_type_column_gives_each_edge_its_direction(files):
    rows = "a,b,Undirected,1\nb,c,Directed,2\nc,c,Directed,3\nc,b,undirected,4\n"
    data = files.write(e_csv=f"Source,Target,Type,Weight\n{rows}").read("e.csv --drop-loops")
    assert named_edges(data) == [("a", "b"), ("b", "c"), ("c", "b"), ("b", "a"), ("b", "c")]
    assert values(data, "weight") == [1, 2, 4, 1, 4]

    data = files.read("e.csv --node-types left,right --drop-duplicates")
    assert named_edges(data, ("right", "rev_to", "left")) == [("b", "a"), ("b", "c")]
    assert values(data, (("right", "rev_to", "left"), "weight")) == [1, 4]

    files.write(e_csv="Source,Target,Type\n" + "a,b,Undirected\n" * 10_000 + "b,c,Both\n")
    assert "line 10002, column 3: it is neither" in files.refusal("e.csv")


def test_neo4js_headers_give_the_types_the_ids_and_the_names(files):
    files.write(
        acted_csv=":START_ID(Person),role,:END_ID(Film),:TYPE,x:IGNORE\n1,lead,1,ACTED_IN,9\n2,extra,1,ACTED_IN,9\n",
        knows_csv=":START_ID(Person),since:int,role,:END_ID(Person),:TYPE\n1,2019,pal,2,KNOWS\n",
        people_csv="born:int,personId:ID(Person),zip:string,taste:float[]\n1970,2,10001,0.5;1\n1980,1,10002,2;3\n",
    )
    data = files.read("acted.csv knows.csv --nodes people.csv")
    acted, knows = ("Person", "ACTED_IN", "Film"), ("Person", "KNOWS", "Person")
    assert (data.node_types, data.edge_types) == ({"Person": 2, "Film": 1}, {acted: 2, knows: 1})
    assert (classes(data, (acted, "role")), classes(data, (knows, "role"))) == (["lead", "extra"], ["pal"])
    assert values(data, (knows, "since")) == [2019]
    assert values(data, ("Person", "x")) == [[1980, 2, 3], [1970, 0.5, 1]]
    assert classes(data, ("Person", "zip")) == ["10002", "10001"]


EDGES = [(row * 5 % 13 + 2, row * row % 13 + 2) for row in range(30)]


def lines(rows, delimiter=","):
    return "".join(delimiter.join(map(str, row)) + "\n" for row in rows)


@pytest.mark.parametrize(
    "text",
    [
        lines((row, *edge) for row, edge in enumerate(EDGES, 1)),
        lines((1_385_982_020 + row // 4, *edge) for row, edge in enumerate(EDGES)),
        "0,1\n" + lines(EDGES),
        "0,1,2\n" + lines((*edge, 7) for edge in EDGES),
        "0,1,2\n" + lines((*edge, 0.5) for edge in EDGES),
        lines((source, row % 3 + 1, destination) for row, (source, destination) in enumerate(EDGES)),
        lines((source, row % 5 / 2, destination) for row, (source, destination) in enumerate(EDGES)),
        lines(zip(*EDGES, strict=True), " "),
        pd.DataFrame(np.array(EDGES).T).to_csv(),
        pd.DataFrame(np.array(EDGES).T).to_csv(index=False),
        pd.DataFrame(EDGES, columns=["source", "target"]).T.to_csv(header=False),
    ],
    ids=[
        "row-numbers",
        "times",
        "0,1",
        "0,1,2",
        "0,1,2-fractions",
        "rating",
        "half-stars",
        "two-rows",
        "two-rows-indexed",
        "two-rows-headed",
        "named",
    ],
)
def test_a_table_with_two_readings_is_refused_and_its_first_advice_reads_it(files, text):
    first, *others = advice(files.write(e_csv=text).refusal("e.csv"))
    assert named_edges(files.read(f"e.csv {first}")) == EDGES
    assert named_edges(files.read(f"e.csv {others[-1]}")) != EDGES


@pytest.mark.parametrize(
    "edges",
    [
        [(node, node + 1) for node in range(20)],
        [(0, node) for node in range(1, 20)],
        sorted([(0, 1), (1, 0), (0, 7), (7, 0), (1, 9), (9, 1), (7, 9), (9, 7)]),
        [(0, 1), (2, 3), (2, 4), (5, 6), (5, 7), (8, 9), (4, 0)],
    ],
    ids=["path", "star", "symmetric", "numbered-as-they-come"],
)
def test_a_first_edge_from_0_to_1_is_data_where_the_others_show_it(files, edges):
    assert named_edges(files.write(e_csv=lines(edges)).read("e.csv")) == edges


def test_row_numbers_and_values_are_no_ends_where_only_one_reading_is_left(files):
    assert named_edges(files.write(e_csv="0,ann,bob\n1,bob,cy\n").read("e.csv")) == [("ann", "bob"), ("bob", "cy")]
    assert named_edges(files.write(e_csv="a,score,b\n7,1,8\n8,2,9\n").read("e.csv")) == [(7, 8), (8, 9)]
    data = files.write(e_csv=",Unnamed: 0,index,a,b\n0,0,0,7,8\n1,1,1,8,9\n").read("e.csv")
    assert (named_edges(data), list(data)) == ([(7, 8), (8, 9)], ["original_id.numbers"])


def test_adjacency_lists_and_matrices_are_no_edge_lists(files):
    graph = nx.karate_club_graph()
    nx.write_adjlist(graph, files.folder / "list.txt")
    assert "adjacency list" in files.refusal("list.txt")
    np.savetxt(files.folder / "bare.txt", nx.to_numpy_array(graph))
    nx.to_pandas_adjacency(graph).to_csv(files.folder / "named.csv")
    nx.to_pandas_adjacency(graph).to_csv(files.folder / "headed.csv", index=False)
    nx.to_pandas_adjacency(graph).to_parquet(files.folder / "numbered.parquet")
    nx.to_pandas_adjacency(nx.les_miserables_graph()).to_parquet(files.folder / "named.parquet")
    files.write(oblong_csv=",tea,rum,gin\nann,0,1,0\nbob,1,0,1\ncy,0,1,0\ndi,1,1,0\n")
    for name in "bare.txt", "named.csv", "headed.csv", "numbered.parquet", "named.parquet", "oblong.csv":
        assert "adjacency matrix" in files.refusal(name)
    assert "adjacency list" in files.write(e_csv='id,neighbors\n0,"[1, 2]"\n1,[2]\n').refusal("e.csv")
    pd.DataFrame(np.array(EDGES).T).to_parquet(files.folder / "e.parquet")
    assert "save its transpose" in files.refusal("e.parquet")


@pytest.mark.parametrize("delimiter", [" ", ",", "\t"])
def test_the_dictionaries_of_networkx_are_columns(files, delimiter):
    graph = nx.DiGraph()
    graph.add_edge("a", "b", weight=np.float64(0.5), kind="it's, here", at=[1, 2])
    graph.add_edge("c", "d", kind="call", at=[3, 4])
    nx.write_edgelist(graph, files.folder / "e.txt", delimiter=delimiter)
    data = files.read("e.txt")
    assert (named_edges(data), classes(data, "kind")) == ([("a", "b"), ("c", "d")], ["it's, here", "call"])
    np.testing.assert_equal([values(data, "weight"), values(data, "at")], [[0.5, np.nan], [[1, 2], [3, 4]]])


def test_a_key_that_comes_late_is_not_lost(files):
    files.write(e_txt="5 6 {}\n" * 10_000 + "6 7 {'weight': 2}\n")
    assert 'line 10001, column 3: the key "weight"' in files.refusal("e.txt")


@pytest.mark.parametrize(
    ("header", "times"),
    [("time", [1, 100]), ("sent", ["2024-01-01", "2024-02-01"]), ("year", [2004, 2010]), ("c", [10**9, 10**9 + 1])],
)
def test_undirected_keeps_each_event_at_its_own_time_in_both_directions(files, header, times):
    early, late = times
    rows = [(7, 7, early), (5, 6, early), (6, 5, late), (5, 7, early), (7, 5, early)]
    data = files.write(e_csv=f"src,dst,{header}\n{lines(rows)}").read("e.csv --undirected --drop-loops")
    assert named_edges(data) == [(5, 6), (6, 5), (5, 7), (7, 5), (6, 5), (5, 6)]
    assert values(data, header)[4:] == values(data, header)[:2]


def test_the_account_says_what_the_dry_run_says(files):
    files.write(e_csv="userId,movieId,paid,relation\n1,1,$3,buys\n2,1,,Buys\n", n_csv="movieId,a,b,hit\n1,0.5,2,1\n")
    _, planned = files.attempt("e.csv --nodes n.csv --dry-run")
    _, account = files.attempt("e.csv --nodes n.csv")
    for phrase in "commas and a header in line 1", "amounts in $", '"a", "b" and "hit"', "--label", "[--node-types]":
        assert phrase in planned
    for line in planned.splitlines():
        assert all(part in account for part in line.split("  [")[0].split(": ")), line
    assert '"Buys" and "buys" look alike' in account and "1 missing" in account

    spec = hivemem.import_spec(files.folder / "e.csv", nodes=files.folder / "n.csv")
    in_words = [line.split("  [")[0] for line in str(spec).replace(f"{files.folder}/", "").splitlines()]
    assert in_words == [line.split("  [")[0].replace("--label", "node_options.label") for line in planned.splitlines()]
    assert (spec.node_types, spec.direction, spec.edge_lists[0].delimiter) == (["user", "movie"], "as_listed", ",")
    assert [(column.role, column.holds, column.tensor) for column in spec.edge_lists[0].columns] == [
        ("source", "integer_ids", None),
        ("destination", "integer_ids", None),
        ("tensor", "numbers", "paid"),
        ("relation", "classes", None),
    ]
    assert json.loads(files.attempt("e.csv --dry-run --json")[1])["node_types"] == spec.node_types
    assert hivemem.import_dataset(files.folder / "e.csv", files.folder / "g", nodes=files.folder / "n.csv").spec == spec


def test_advice_passes_a_users_text_through_a_shell_unchanged(files):
    name = "$(touch x)'s"
    message = files.write(e_csv=f"{name},p1,p2\n" + lines((row, *edge) for row, edge in enumerate(EDGES))).refusal(
        "e.csv"
    )
    flags = message.split("pass ")[1].split(" for the former")[0]
    assert flags.endswith(r"--ignore '$(touch x)'\''s'")
    assert named_edges(files.read(f"e.csv {flags}")) == EDGES
