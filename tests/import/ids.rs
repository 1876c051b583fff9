//! Users' IDs, and the numbers that they get.

use hivemem::{Dataset, Import, Name};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::common::imports::{edges, floats, import_in, imported, integers, named_edges, refusal, run_import, tree};
use crate::common::{assert_says, npy};
use crate::edge_lists::{read, refused};

fn names(data: &Dataset) -> Vec<String> {
    let ids = data.original_ids(None).unwrap().unwrap();
    let names = Vec::from_iter((0..ids.len() as i64).map(|node| ids.get(node).unwrap().to_string()));
    assert!(names.iter().zip(0..).all(|(name, node)| ids.find(name.as_str()) == Some(node)), "{names:?}");
    names
}

#[test]
fn originals_are_kept_exactly_and_found_both_ways() {
    let data = read("7,007\n18446744073709551615,+7\n7.0,-7\n", "");
    assert_eq!(names(&data), ["+7", "-7", "007", "18446744073709551615", "7"]);
    assert_eq!(data.original_ids(None).unwrap().unwrap().find(7), Some(4));

    let data = read("9007199254740993.0,-5\n9223372036854775807,-9223372036854775808\n", "");
    assert_eq!(names(&data), ["-9223372036854775808", "-5", "9007199254740993", "9223372036854775807"]);
    let ids = data.original_ids(None).unwrap().unwrap();
    assert_eq!((ids.get(1), ids.find(-5), ids.find("-05"), ids.find(6)), (Ok(Name::Number(-5)), Some(1), None, None));
    assert!(ids.get(4).is_err() && ids.get(-1).is_err());
    assert_eq!(names(&read("3,3.0\n", "--ids text")), ["3", "3.0"]);
}

#[test]
fn a_leading_zero_far_down_a_file_still_counts() {
    let data = read(&format!("{}01,2\n", "1,2\n".repeat(400_000)), "");
    let edges = edges(&data, None);
    assert_eq!((names(&data), edges[0], edges[400_000]), (["01", "1", "2"].map(String::from).into(), (1, 2), (0, 2)));
}

#[test]
fn nearly_dense_integers_are_kept_and_sparse_ones_renumbered() {
    let chain: String = (1..20).map(|id| format!("{id},{}\n", id + 1)).collect();
    let first = |data: Dataset| (data.graph().num_nodes(), edges(&data, None)[0]);
    assert_eq!(first(read(&chain, "")), (21, (1, 2)));
    assert_eq!(first(read(&chain, "--ids renumber")), (20, (0, 1)));
    assert_eq!(first(read("500,20\n", "")), (2, (1, 0)));
    assert_eq!(first(read("500,20\n", "--ids keep")), (501, (500, 20)));
    assert_says(refused("-1,2\n", "--ids keep"), &["negative"]);
}

#[test]
fn ids_from_keeps_the_earlier_numbers_of_nodes_and_classes() {
    let files = [
        ("old.csv", "50,30\n30,90\n".into()),
        ("old_nodes.csv", "id,label\n30,dog\n50,cat\n90,dog\n".into()),
        ("new.csv", "90,10\n40,30\n".into()),
        ("new_nodes.csv", "id,label\n10,ant\n30,dog\n40,cat\n90,dog\n".into()),
        ("text.csv", "from,to\nzed,90\nabe,zed\n".into()),
    ];
    let root = tree(&files);
    Import::new(root.path().join("old.csv"))
        .nodes(None, root.path().join("old_nodes.csv"))
        .run(root.path().join("old"))
        .unwrap();
    let (data, account) = import_in(root.path(), "new.csv --nodes new_nodes.csv --ids-from old").unwrap();
    assert_eq!(
        (names(&data), &*named_edges(&data)),
        (["30", "50", "90", "10", "40"].map(String::from).into(), "90>10 40>30")
    );
    assert_eq!(integers(&data, "y"), [1, -1, 1, 2, 0]);
    assert_says(account, &["3 IDs keep their earlier numbers, and 2 new ones follow"]);
    assert_eq!(names(&import_in(root.path(), "text.csv --ids-from old").unwrap().0), ["30", "50", "90", "abe", "zed"]);
}

#[test]
fn two_node_types_have_ids_of_their_own() {
    let files = [("e.csv", "1,1\n1,9\n5,9\n".into()), ("items.csv", "id,price\n9,2.5\n1,4\n".into())];
    let data = imported(&files, "e.csv --node-types user,item --nodes item=items.csv").0;
    assert_eq!(
        (edges(&data, Some("user:to:item")), floats(&data, ("item", "x"))),
        (vec![(0, 0), (0, 1), (1, 1)], vec![4.0, 2.5])
    );
    assert_eq!(["user", "item"].map(|t| data.original_ids(t).unwrap().unwrap().find(9)), [None, Some(1)]);
    assert_says(data.original_ids(None).unwrap_err(), &["2 node types"]);
}

#[test]
fn beside_arrays_an_id_is_a_row() {
    let files = |edges: &str| [("edges.csv", edges.into()), ("x.npy", npy(&[9, 1], &[0f32; 9]))];
    let data = imported(&files("u,v\n7,2\n"), ".").0;
    assert_eq!((data.graph().num_nodes(), edges(&data, None)), (9, vec![(7, 2)]));
    let error = refusal(&files("u,v\n7,2\n2,9\n"), "edges.csv x.npy");
    assert_says(error, &["edges.csv line 3, column 2: node 9 is out of range, since there are 9 nodes"]);
}

proptest! {
    #![proptest_config(Config { cases: 40, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_ids_come_back_as_they_were_written(
        pairs in prop_oneof![Just("[0-9]{1,2}"), Just("-?[1-9][0-9]{0,19}"), Just("x[a-cé,;\"# \n]{0,4}x")]
            .prop_flat_map(|id| prop::collection::vec([id, id], 1..30)),
    ) {
        let quoted = |id: &String| format!("\"{}\"", id.replace('"', "\"\""));
        let rows: String = pairs.iter().map(|[u, v]| format!("{},{}\n", quoted(u), quoted(v))).collect();
        let root = tree(&[("e.csv", format!("source,target\n{rows}").into())]);
        let data = run_import(Import::new(root.path().join("e.csv"))).unwrap().0;
        prop_assert_eq!(named_edges(&data), Vec::from_iter(pairs.iter().map(|pair| pair.join(">"))).join(" "));
        prop_assert_eq!(names(&data).len(), data.graph().num_nodes());
    }
}
