//! Giving nodes their original IDs.

use hivemem::{Dataset, Error, Graph, Name};

use crate::common::assert_says;

fn three_nodes() -> Dataset {
    Dataset::new(Graph::from_edges(3, &[0], &[1]).unwrap())
}

#[test]
fn ids_in_any_order_are_found_after_a_save() {
    let texts = ["zoë", "007", ""].map(Name::Text);
    for ids in [[30, -1, 7].map(Name::Number), texts] {
        let (mut data, folder) = (three_nodes(), tempfile::tempdir().unwrap());
        data.set_original_ids(None, ids).unwrap();
        assert!(matches!(data.set_original_ids(None, [1, 2, 3]), Err(Error::AlreadyExists { .. })));
        data.save(&folder).unwrap();
        let opened = Dataset::open(&folder).unwrap();
        let names = opened.original_ids(None).unwrap().unwrap();
        for (node, id) in (0..).zip(ids) {
            assert_eq!((names.get(node).unwrap(), names.find(id)), (id, Some(node)));
        }
    }
}

#[test]
fn wrong_ids_are_refused_and_leave_nothing() {
    let mut data = three_nodes();
    assert_says(data.set_original_ids(None, ["a", "b"]).unwrap_err(), &["each of 3 nodes"]);
    assert_says(data.set_original_ids(None, ["a", "b", "a"]).unwrap_err(), &["0 and 2 both have the name \"a\""]);
    assert_says(data.set_original_ids(None, [Name::Number(7), "7".into(), "x".into()]).unwrap_err(), &["both have"]);
    assert_eq!(data.store().keys().count(), 0);
}
