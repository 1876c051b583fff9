//! Restoring a checkpoint over rows that a death has torn.

use hivemem::{Error, Rank, Result, Store, Tensor};
use nix::sys::wait::waitpid;
use nix::unistd::{ForkResult, fork};

use crate::alone;
use crate::common::assert_says;

/// Has a child die while it holds a row's lock.
#[allow(unsafe_code)]
fn tear(tensor: &Tensor, row: i64) {
    // SAFETY: the child only allocates, which the C library allows after a fork, and is then killed.
    match unsafe { fork() }.unwrap() {
        ForkResult::Child => _ = tensor.modify::<i32>(&[row], |_, _| hivemem::testing::die()),
        ForkResult::Parent { child } => _ = waitpid(child, None).unwrap(),
    }
}

fn store_with(rows: [usize; 2], value: i32) -> Store {
    let mut store = Store::new();
    for (key, rows) in ["a", "b"].into_iter().zip(rows) {
        store.insert(key, Tensor::mutable(&[rows], &vec![value; rows]).unwrap()).unwrap();
    }
    store
}

fn checkpoint_of_ones(rank: &Rank, rows: [usize; 2]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    store_with(rows, 1).checkpoint(rank, &folder).unwrap();
    folder
}

fn all_of(store: &Store, key: &str) -> Result<Vec<i32>> {
    store.pull(key, &Vec::from_iter(0..store.tensor(key)?.rows() as i64))
}

#[test]
fn a_restore_mends_torn_rows() {
    let (rank, store) = (alone(), store_with([3, 10_000], 7));
    let folder = checkpoint_of_ones(&rank, [2, 10_000]);
    [("a", 1), ("b", 0), ("b", 9999)].iter().for_each(|&(key, row)| tear(store.tensor(key).unwrap(), row));
    assert!(matches!(all_of(&store, "b"), Err(Error::TornRow { .. })));
    store.restore(&rank, &folder).unwrap();
    assert_eq!((all_of(&store, "a").unwrap(), all_of(&store, "b").unwrap()), (vec![1, 1, 7], vec![1; 10_000]));
}

#[test]
fn a_restore_that_cannot_mend_a_row_changes_nothing_and_leaves_torn_rows_torn() {
    let (rank, store) = (alone(), store_with([2, 3], 7));
    let folder = checkpoint_of_ones(&rank, [2, 2]);
    [("a", 1), ("b", 2)].iter().for_each(|&(key, row)| tear(store.tensor(key).unwrap(), row));
    assert_says(store.restore(&rank, &folder).unwrap_err(), &["tensor \"b\"", "beyond the 2 that were saved"]);
    assert_eq!(
        (store.pull::<i32>("a", &[0]).unwrap(), store.pull::<i32>("b", &[0, 1]).unwrap()),
        (vec![7], vec![7, 7])
    );
    assert!(["a", "b"].iter().all(|key| matches!(all_of(&store, key), Err(Error::TornRow { .. }))));
}

#[test]
fn a_tensor_under_two_keys_is_restored() {
    let (rank, mut store) = (alone(), Store::new());
    let tensor = Tensor::mutable(&[2], &[7i32; 2]).unwrap();
    ["a", "b"].iter().for_each(|&key| store.insert(key, tensor.clone()).unwrap());
    store.restore(&rank, checkpoint_of_ones(&rank, [2, 2])).unwrap();
    assert_eq!(all_of(&store, "b").unwrap(), [1, 1]);
}
