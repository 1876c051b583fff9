//! What a save may destroy, and saves that overlap.

use std::sync::Barrier;

use hivemem::{Dataset, Domain, Error, Method, OpenOptions, Partitioner, Store, Tensor, testing};

use crate::common::{assert_says, file_names};
use crate::{alone, contents, firsts, saved, small_dataset, store_of};

fn insert(data: &mut Dataset, name: &str, value: f32) {
    data.insert(name, Domain::Other, Tensor::frozen(&[1], &[value]).unwrap()).unwrap();
}

#[test]
fn saving_back_keeps_what_was_not_loaded_and_drops_what_was_removed() {
    let folder = saved();
    let mut data = OpenOptions::new().tensors(["x"]).open(&folder).unwrap();
    insert(&mut data, "z", 3.0);
    // This one only shares the name of a saved tensor, so neither saving nor removing it destroys that.
    insert(&mut data, "w", 0.0);
    assert_says(data.save(&folder).unwrap_err(), &["tensor \"w\"", "already exists"]);
    data.remove("w").unwrap();
    Partitioner::new(2).method(Method::Range).partition_folder(&folder).unwrap();
    data.save(&folder).unwrap();
    assert_eq!(firsts(&folder), "w=1 x=1 z=3");
    assert_eq!(Dataset::open(&folder).unwrap().partition_book().unwrap().unwrap().parts(), 2);

    data.remove("x").unwrap();
    data.remove("z").unwrap();
    insert(&mut data, "z", 4.0);
    data.force_save(&folder).unwrap();
    assert_eq!((&*firsts(&folder), file_names(folder.path()).len()), ("w=1 z=4", 7));
}

#[test]
fn another_dataset_or_store_is_replaced_only_by_force() {
    let (folder, twin, of_store) = (saved(), tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    Dataset::open(&folder).unwrap().save(&twin).unwrap();
    store_of(&[("a", 1.0)]).save(&of_store).unwrap();
    let (other, before) = (Dataset::open(&twin).unwrap(), [folder.path(), of_store.path()].map(contents));
    for refused in [other.save(&folder), other.save(&of_store), store_of(&[("b", 2.0)]).save(&of_store)] {
        assert!(matches!(refused, Err(Error::AlreadyExists { .. })));
        assert_says(refused.unwrap_err(), &["already exists", "force"]);
    }
    assert!([folder.path(), of_store.path()].map(contents) == before);

    store_of(&[("b", 2.0)]).force_save(&of_store).unwrap();
    assert_eq!(firsts(&of_store), "b=2");
    let replacing = small_dataset(5.0);
    replacing.force_save(&folder).and_then(|()| replacing.save(&folder)).unwrap();
    assert_eq!(firsts(&folder), "w=5 x=5");
}

#[test]
fn a_link_to_a_folder_is_that_folder_and_a_copy_of_it_is_another() {
    let (top, mut data) = (tempfile::tempdir().unwrap(), small_dataset(1.0));
    let [folder, link, backup] = ["data", "link", "backup"].map(|name| top.path().join(name));
    data.save(&folder).unwrap();
    std::os::unix::fs::symlink(&folder, &link).and_then(|()| std::fs::create_dir(&backup)).unwrap();
    contents(&folder).iter().for_each(|(name, bytes)| std::fs::write(backup.join(name), bytes).unwrap());
    data.remove("x").unwrap();
    assert!(matches!(data.save(&backup), Err(Error::AlreadyExists { .. })));
    data.save(&link).unwrap();
    assert_eq!([firsts(&folder), firsts(&backup)], ["w=1", "w=1 x=1"]);

    OpenOptions::new().tensors(["w"]).open(&folder).unwrap().force_save(&backup).unwrap();
    assert_eq!(firsts(&backup), "w=1 x=1");
}

#[test]
fn a_tensor_that_was_changed_meanwhile_is_not_put_back() {
    let folder = saved();
    let [mut first, mut second] = [(); 2].map(|()| Dataset::open(&folder).unwrap());
    insert(&mut first, "a", 2.0);
    insert(&mut second, "b", 3.0);
    first.save(&folder).and_then(|()| second.save(&folder)).unwrap();
    assert_eq!(firsts(&folder), "a=2 b=3 w=1 x=1");

    first.store().push("w", &[0], &[9f32]).and_then(|()| first.save(&folder)).unwrap();
    let before = contents(folder.path());
    assert_says(second.save(&folder).unwrap_err(), &["tensor \"w\" of another store", "force"]);
    assert!(contents(folder.path()) == before);
    second.remove("w").and_then(|_| second.save(&folder)).unwrap();
    assert_eq!(firsts(&folder), "a=2 b=3 w=9 x=1");
}

#[test]
fn a_removal_drops_a_tensor_once_and_only_from_a_folder_that_it_came_from() {
    let (rank, [first, second]) = (alone(), [(); 2].map(|()| tempfile::tempdir().unwrap()));
    let original = store_of(&[("a", 1.0), ("b", 2.0)]);
    [&first, &second].iter().for_each(|folder| original.checkpoint(&rank, folder).unwrap());
    let mut store = Store::open(&first).unwrap();
    store.remove("b").unwrap();
    let checkpoint = |store: &Store| {
        [&first, &second].map(|folder| store.checkpoint(&rank, folder).map(|()| firsts(folder)).unwrap())
    };
    assert_eq!(checkpoint(&store), ["a=1", "a=1 b=2"]);
    assert_eq!([checkpoint(&original), checkpoint(&store)], [["a=1 b=2"; 2]; 2]);
}

#[test]
fn two_lists_of_ids_are_never_mixed() {
    let folder = saved();
    let [mut numbered, mut named] = [(); 2].map(|()| Dataset::open(&folder).unwrap());
    numbered.insert("original_id.numbers", Domain::Other, Tensor::frozen(&[3], &[4i64, 5, 6]).unwrap()).unwrap();
    named.insert("original_id.text", Domain::Other, Tensor::frozen(&[3], b"abc").unwrap()).unwrap();
    named.insert("original_id.offsets", Domain::Other, Tensor::frozen(&[4], &[0i64, 1, 2, 3]).unwrap()).unwrap();
    numbered.save(&folder).unwrap();
    assert_says(named.save(&folder).unwrap_err(), &["original_id.numbers", "already exists"]);
    named.force_save(&folder).unwrap();
    OpenOptions::new().on_disk("original_id.text").open(&folder).unwrap().save(&folder).unwrap();
    assert_eq!(Dataset::open(&folder).unwrap().original_ids(None).unwrap().unwrap().find("c"), Some(2));
}

#[test]
fn stores_share_a_checkpoint_and_replace_only_their_own_tensors() {
    let (rank, folder) = (alone(), tempfile::tempdir().unwrap());
    let (users, items) = (store_of(&[("users", 1.0)]), store_of(&[("items", 2.0)]));
    for value in [3f32, 4.0] {
        users.push("users", &[0], &[value]).unwrap();
        [&users, &items].iter().for_each(|store| store.checkpoint(&rank, &folder).unwrap());
    }
    assert_eq!(firsts(&folder), "items=2 users=4");

    let next_run = store_of(&[("users", 0.0)]);
    assert_says(next_run.checkpoint(&rank, &folder).unwrap_err(), &["tensor \"users\"", "restore", "force"]);
    next_run.restore(&rank, &folder).and_then(|()| next_run.push("users", &[0], &[5f32])).unwrap();
    next_run.checkpoint(&rank, &folder).unwrap();
    assert_eq!(firsts(&folder), "items=2 users=5");
    let mut grown = next_run.clone();
    grown.insert("items", Tensor::mutable(&[1], &[0f32]).unwrap()).unwrap();
    assert_says(grown.checkpoint(&rank, &folder).unwrap_err(), &["tensor \"items\"", "restore"]);
    store_of(&[("users", 6.0)]).force_checkpoint(&rank, &folder).unwrap();
    assert_eq!(firsts(&folder), "items=2 users=6");
}

#[test]
fn a_checkpoint_follows_tensors_that_are_frozen_or_deleted_whichever_rank_is_first() {
    testing::run(2, |rank| {
        let (mut store, folder) = (Store::new(), testing::folder().join("checkpoint"));
        ["gone", "kept"].iter().try_for_each(|&key| store.put(&rank, key, &[1], &[1f32]))?;
        store.checkpoint(&rank, &folder)?;
        store.push("kept", &[0], &[2f32])?;
        store.freeze(&rank, "kept").and_then(|()| store.delete_data(&rank, "gone"))?;
        if let Some(second) = rank.subgroup(&[1])? {
            store.checkpoint(&second, &folder)?;
            assert_eq!(firsts(&folder), "kept=2");
        }
        rank.barrier()
    });
}

#[test]
fn saves_that_overlap_all_land_in_a_new_folder_or_an_old_one() {
    const STORES: [&str; 4] = ["a", "b", "c", "d"];
    let (top, start) = (tempfile::tempdir().unwrap(), Barrier::new(STORES.len()));
    let folder = |round: usize| top.path().join(format!("new/{}", round / 3));
    std::thread::scope(|scope| {
        let take_part = |own: &str| {
            // Each has a tensor of its own, and like the machines of one job, an equal copy of another.
            let (rank, store) = (alone(), store_of(&[(own, 0.0), ("same", 0.0)]));
            let checkpoint = |round: usize| {
                [own, "same"].iter().for_each(|&key| store.push(key, &[0], &[round as f32]).unwrap());
                start.wait();
                store.checkpoint(&rank, folder(round))
            };
            Vec::from_iter((0..12).map(checkpoint))
        };
        for thread in STORES.map(|own| scope.spawn(move || take_part(own))) {
            assert_eq!(thread.join().unwrap(), vec![Ok(()); 12]);
        }
    });
    for round in [2, 5, 8, 11] {
        assert_eq!(firsts(folder(round)), format!("a={round} b={round} c={round} d={round} same={round}"));
        assert_eq!(file_names(&folder(round)).len(), 6);
    }
    assert_eq!([top.path(), &top.path().join("new")].map(|folder| file_names(folder).len()), [1, 4]);
}
