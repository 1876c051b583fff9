//! The folders in `format-1` were written in that version of the format, and every later one must open them.

use hivemem::{DType, Dataset, Embedding, OpenOptions, Optimizer, Store};

fn folder(name: &str) -> String {
    format!("{}/tests/format-1/{name}", env!("CARGO_MANIFEST_DIR"))
}

#[test]
fn a_dataset_of_version_1_opens_whole() {
    let data = Dataset::open(folder("dataset")).unwrap();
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
    assert_eq!(OpenOptions::new().inspect(folder("dataset")).unwrap().tensors.len(), 12);
}

#[test]
fn training_goes_on_from_a_checkpoint_of_version_1() {
    assert_eq!(Store::open(folder("checkpoint")).unwrap().pull::<i64>("users.step", &[0, 1, 2]).unwrap(), [0, 1, 0]);
    let rows = hivemem::testing::run(2, |rank| {
        let mut store = Store::new();
        let mut users = Embedding::builder("users", 3, 2).optimizer(Optimizer::adam(0.5)).build(&rank, &mut store)?;
        store.restore(&rank, folder("checkpoint"))?;
        users.add_gradients(&[1], &[-1.0, 1.0])?;
        users.step(&rank)?;
        users.pull(&[0, 1, 2])
    });
    // The saved step had a gradient of 1, which the first column's momentum all but cancels.
    let expected = [0.0, 1.0, 1.5 + 0.5 / 19.0, 2.0, 4.0, 5.0];
    assert!(rows[0].iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-5), "{rows:?}");
}
