//! The folders in `format-N` were written in that version of the format, and every later one must open them.

use std::fs;

use hivemem::{DType, Dataset, Domain, Embedding, OpenOptions, Optimizer, Store, Tensor};

const VERSIONS: [u32; 2] = [1, 2];

fn folder(version: u32, name: &str) -> String {
    format!("{}/tests/format-{version}/{name}", env!("CARGO_MANIFEST_DIR"))
}

#[test]
fn a_dataset_of_each_version_opens_whole_in_memory_and_on_disk() {
    for (version, tensors) in VERSIONS.into_iter().zip([12, 13]) {
        let folder = folder(version, "dataset");
        assert_is_the_shop(&Dataset::open(&folder).unwrap());
        assert_is_the_shop(&OpenOptions::new().on_disk("x").on_disk("time").open(&folder).unwrap());
        assert_eq!(OpenOptions::new().inspect(&folder).unwrap().tensors.len(), tensors);
    }
}

#[test]
fn the_blocks_of_version_2_are_verified_by_their_stored_checksums() {
    let data = OpenOptions::new().on_disk("large").open(folder(2, "dataset")).unwrap();
    let rows = data.store().pull::<u8>("large", &Vec::from_iter(0..1025)).unwrap();
    assert!(rows.into_iter().eq((0..1025 * 1024).map(|at| (at % 251) as u8)));
}

#[test]
fn a_dataset_of_version_1_stays_whole_when_a_part_of_it_is_saved_back() {
    let copy = tempfile::tempdir().unwrap();
    for file in fs::read_dir(folder(1, "dataset")).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), copy.path().join(file.file_name())).unwrap();
    }
    let mut data = OpenOptions::new().tensors([("user", "y")]).open(&copy).unwrap();
    data.insert("new", Domain::Other, Tensor::frozen(&[1], &[1u8]).unwrap()).unwrap();
    (0..2).for_each(|_| data.save(&copy).unwrap());
    assert_is_the_shop(&OpenOptions::new().on_disk("x").open(&copy).unwrap());
    assert_eq!(OpenOptions::new().inspect(&copy).unwrap().tensors.len(), 13);
}

fn assert_is_the_shop(data: &Dataset) {
    let (users, items) = (data.original_ids("user").unwrap().unwrap(), data.original_ids("item").unwrap().unwrap());
    let mut events = Vec::new();
    for (edge_type, item) in ["user:buys:item", "user:views:item"].into_iter().flat_map(|t| [(t, 0), (t, 1)]) {
        for (user, edge) in data.graph().in_edges(edge_type, item).unwrap() {
            let day = data.store().pull::<i64>((edge_type, "time"), &[edge]).unwrap()[0] / 86_400;
            events.push(format!("{} {edge_type} {} {day}", users.get(user).unwrap(), items.get(item).unwrap()));
        }
    }
    let expected = [
        "ann user:buys:item 007 19724",
        "bob user:buys:item 42 19725",
        "ann user:buys:item 42 19727",
        "ann user:views:item 42 19726",
    ];
    assert_eq!((events, users.find("bob")), (expected.map(String::from).into(), Some(1)));

    let (x, classes) = (data.tensor(("user", "x")).unwrap(), data.class_names(("user", "y")).unwrap().unwrap());
    assert_eq!((x.dtype(), x.pull_as::<f32>(&[0, 1]).unwrap()), (DType::F16, vec![31.0, 1.5, 47.0, 1.75]));
    let labels = data.store().pull::<i64>(("user", "y"), &[0, 1]).unwrap();
    assert_eq!(Vec::from_iter(labels.iter().map(|&y| classes.get(y).unwrap().to_string())), ["new", "loyal"]);
    let book = data.partition_book().unwrap().unwrap();
    assert_eq!([0, 1].map(|user| book.policy("node~user").unwrap().owner(user).unwrap()), [0, 1]);
}

#[test]
fn training_goes_on_from_a_checkpoint_of_each_version() {
    VERSIONS.into_iter().for_each(|version| train_on_from(&folder(version, "checkpoint")));
}

fn train_on_from(checkpoint: &str) {
    assert_eq!(Store::open(checkpoint).unwrap().pull::<i64>("users.step", &[0, 1, 2]).unwrap(), [0, 1, 0]);
    let rows = hivemem::testing::run(2, |rank| {
        let mut store = Store::new();
        let mut users = Embedding::builder("users", 3, 2).optimizer(Optimizer::adam(0.5)).build(&rank, &mut store)?;
        store.restore(&rank, checkpoint)?;
        users.add_gradients(&[1], &[-1.0, 1.0])?;
        users.step(&rank)?;
        users.pull(&[0, 1, 2])
    });
    // The saved step had a gradient of 1, which the first column's momentum all but cancels.
    let expected = [0.0, 1.0, 1.5 + 0.5 / 19.0, 2.0, 4.0, 5.0];
    assert!(rows[0].iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-5), "{rows:?}");
}
