//! Tensors that a program stores under the names that hivemem reads.

use hivemem::{Dataset, Domain, Element, Graph, Import, Result, Tensor};

use crate::common::{assert_says, file_names, folder_with, npy};

fn four_nodes() -> Dataset {
    Dataset::new(Graph::from_edges(4, &[0], &[1]).unwrap())
}

fn insert<T: Element>(data: &mut Dataset, name: &str, values: &[T]) -> Result<()> {
    data.insert(name, Domain::Other, Tensor::frozen(&[values.len()], values)?)
}

#[test]
fn ids_in_any_order_are_all_found_with_or_without_their_order() {
    let (ids, folder) = ([900i64, -35, 512, 7], tempfile::tempdir().unwrap());
    let found = |data: &Dataset| [900, -35, 512, 7, 8].map(|id| data.original_ids(None).unwrap().unwrap().find(id));
    let (mut data, expected) = (four_nodes(), [Some(0), Some(1), Some(2), Some(3), None]);
    insert(&mut data, "original_id.numbers", &[1i64, 2, 3, 4]).unwrap();
    assert_eq!(found(&data), [None; 5]);
    data.remove("original_id.numbers").and_then(|_| insert(&mut data, "original_id.numbers", &ids)).unwrap();
    data.save(&folder).unwrap();
    assert_eq!([found(&data), found(&Dataset::open(&folder).unwrap())], [expected; 2]);

    for wrong in [[0i64, 1, 2, 3], [1, 3, 2, 2], [1, 3, 2, 4]] {
        assert_says(insert(&mut data, "original_id.order", &wrong).unwrap_err(), &["original_id", ".order"]);
    }
    insert(&mut data, "original_id.order", &[1i64, 3, 2, 0]).unwrap();
    assert_eq!(found(&data), expected);
}

#[test]
fn the_parts_of_a_list_may_come_in_any_order_and_a_save_needs_them_all() {
    let (top, mut data) = (tempfile::tempdir().unwrap(), four_nodes());
    insert(&mut data, "original_id.order", &[3i64, 2, 1, 0]).unwrap();
    assert_says(data.save(top.path().join("out")).unwrap_err(), &["original_id", "lacks a part"]);
    insert(&mut data, "original_id.text", "édcba".as_bytes()).unwrap();
    assert_says(data.save(top.path().join("out")).unwrap_err(), &["original_id", "lacks a part"]);
    assert!(file_names(top.path()).is_empty());

    for (offsets, says) in [([0i64, 1, 3, 4, 6], "UTF-8"), ([0, 2, 3, 4, 7], "name 3"), ([0, 3, 2, 4, 6], "name 1")] {
        assert_says(insert(&mut data, "original_id.offsets", &offsets).unwrap_err(), &[says]);
    }
    assert_says(insert(&mut data, "original_id.numbers", &[4i64, 3, 2, 1]).unwrap_err(), &["not both"]);
    insert(&mut data, "original_id.offsets", &[0i64, 2, 3, 4, 6]).unwrap();
    data.save(top.path().join("out")).unwrap();
    assert_eq!(data.original_ids(None).unwrap().unwrap().find("ba"), Some(3));
}

#[test]
fn a_tensor_that_cannot_be_the_ids_is_refused_and_not_kept() {
    let (mut data, ids) = (four_nodes(), || Tensor::frozen(&[4], &[1i64, 2, 3, 4]).unwrap());
    let name = "original_id.numbers";
    for (refused, says) in [
        (insert(&mut data, name, &[5i64, 6, 5, 7]), "0 and 2 both have the name \"5\""),
        (insert(&mut data, name, &[1i64, 2, 3]), "expected shape [4]"),
        (insert(&mut data, name, &[1i32, 2, 3, 4]), "holds i32"),
        (data.insert(name, Domain::Node, ids()), "domain must be other"),
        (data.insert(name, Domain::Other, ids().to_mutable().unwrap()), "must be frozen"),
        (data.insert(("user", name), Domain::Other, ids()), "no group"),
    ] {
        assert_says(refused.unwrap_err(), &["original_id", says]);
    }
    assert!(data.store().keys().next().is_none() && data.original_ids(None).unwrap().is_none());
}

#[test]
fn the_names_of_classes_are_checked_and_other_uses_of_their_endings_are_left_alone() {
    let (mut data, folder) = (four_nodes(), tempfile::tempdir().unwrap());
    insert(&mut data, "y", &[0i64, 1, 1, 0]).unwrap();
    assert_says(insert(&mut data, "y.numbers", &[7i64, 7]).unwrap_err(), &["\"y\"", "both have the name"]);
    insert(&mut data, "y.numbers", &[9i64, 7]).unwrap();
    assert_eq!([9, 7].map(|name| data.class_names("y").unwrap().unwrap().find(name)), [Some(0), Some(1)]);

    insert(&mut data, "tokens", &[5i32, 6, 7]).unwrap();
    insert(&mut data, "tokens.offsets", &[0i64, 3]).unwrap();
    insert(&mut data, "title.text", &[0.5f32]).and_then(|()| data.save(&folder)).unwrap();
}

#[test]
fn an_import_checks_what_its_files_have_under_reserved_names() {
    let import = |ids: &[i64]| {
        let files = [("edge_index.npy", npy(&[2, 1], &[0i64, 2])), ("original_id.numbers.npy", npy(&[3], ids))];
        let (source, out) = (folder_with(&files), tempfile::tempdir().unwrap());
        Import::new(source.path()).run(&out).and_then(|_| Dataset::open(&out))
    };
    assert_says(import(&[5, 5, 7]).unwrap_err(), &["original_id", "both have the name"]);
    assert_eq!(import(&[9, 5, 7]).unwrap().original_ids(None).unwrap().unwrap().find(9), Some(0));

    let source = folder_with(&[("e.csv", "source,target,_owners\n0,1,5\n".into())]);
    let refused = Import::new(source.path().join("e.csv")).run(source.path().join("out"));
    assert_says(refused.unwrap_err(), &["_owners", "reserved"]);
}
