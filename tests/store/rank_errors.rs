//! What a store of several ranks refuses.

use hivemem::{DType, Error, Init, NewTensor, Policy, Store, Tensor, Transport};

use crate::common::assert_says;
use crate::common::ranks::{fresh_name, ranks};
use crate::on_both_transports;

on_both_transports! {
    ranks_that_disagree_on_a_tensor_get_both_descriptions,
    a_bad_tensor_is_refused_on_every_rank_and_leaves_nothing,
    a_refused_push_has_written_nothing,
    roles_cannot_take_the_same_name,
    a_checkpoint_that_would_lack_a_tensor_is_refused,
    another_role_never_bypasses_a_handler,
    a_stale_store_or_another_group_cannot_harm_a_tensor,
}

fn ranks_that_disagree_on_a_tensor_get_both_descriptions(transport: Transport) {
    let usual = || NewTensor::new(DType::F32, &[4, 2]).policy(&Policy::even(4, 2).unwrap());
    let cases = [
        ("x", NewTensor::new(DType::F32, &[4, 3]), "f32 [4, 3]"),
        ("x", NewTensor::new(DType::F64, &[4, 2]), "f64 [4, 2]"),
        ("y", usual(), "\"y\""),
        ("x", usual().init(Init::normal(0.0, 1.0, 9)), "seed 9"),
        ("x", usual().policy(&Policy::from_owners(&[1, 0, 0, 1], 2).unwrap()), "policy"),
    ];
    for (key, other, difference) in cases {
        let outcome = ranks(2, transport).try_run(|rank| {
            let (key, new) = if rank.index() == 0 { ("x", usual()) } else { (key, other) };
            Store::new().init_data(&rank, key, new)
        });
        let Some(Error::CollectiveMismatch { calls, .. }) = outcome.error else { panic!("{outcome:?}") };
        assert_says(&calls[0], &["init_data of tensor \"x\" (f32 [4, 2], zeros"]);
        assert!(calls[1].contains(difference) && calls[0] != calls[1]);
    }
}

fn a_bad_tensor_is_refused_on_every_rank_and_leaves_nothing(transport: Transport) {
    ranks(2, transport).run(|rank| {
        let (mut store, me) = (Store::new(), rank.index());
        let (floats, short) = (|| NewTensor::new(DType::F32, &[4]), Tensor::zeros(DType::F32, &[3])?);
        store.init_data(&rank, "taken", floats())?;
        let fails_in_rank_1 = Init::with(|_, _: &mut [f32]| if me == 1 { Err(Error::other("no wax")) } else { Ok(()) });
        let cases = [
            ("", floats(), "from 1 to 1024 bytes"),
            ("taken", floats(), "tensor \"taken\" already exists"),
            ("x", NewTensor::new(DType::F32, &[]), "needs an axis of rows"),
            ("x", NewTensor::new(DType::F32, &[1 << 44, 8]), "of memory"),
            ("x", floats().policy(&Policy::even(5, 2)?), "5 rows, as its policy has"),
            ("x", floats().init(fails_in_rank_1), "no wax"),
            ("x", floats().init(Init::with(|_, _: &mut [i64]| Ok(()))), "holds f32 values, where i64"),
            ("x", floats().init(Init::uniform(1.0, 0.0, 0)), "no distribution"),
            ("x", floats().init(Init::copy_of(&short)), "expected shape [4], found shape [3]"),
            ("x", NewTensor::new(DType::I32, &[4]).init(Init::normal(0.0, 1.0, 0)), "i32 values, where float"),
            ("x", NewTensor::new(DType::U8, &[4]).init(Init::constant(256.0)), "u8 cannot hold 256"),
        ];
        for (key, new, cause) in cases {
            assert_says(store.init_data(&rank, key, new).unwrap_err(), &[cause]);
        }
        assert_says(
            store.put(&rank, "x", &[1, 1 + me], &vec![0u8; 1 + me]).unwrap_err(),
            &["u8 [1, 1]", "rank 1 has u8 [1, 2]"],
        );
        assert_says(store.put(&rank, "x", &[1], &vec![0u8; 1 + me]).unwrap_err(), &["found 2 values"]);
        assert_says(store.delete_data(&rank, "x").unwrap_err(), &["no tensor \"x\""]);
        store.insert("private", short.clone())?;
        assert_says(store.freeze(&rank, "private").unwrap_err(), &["not made by init_data or put"]);
        assert_says(store.set_pull_handler::<i8>(&rank, "taken", |_, _, _| Ok(())).unwrap_err(), &["f32", "i8"]);
        store.init_data(&rank, "x", floats())
    });
}

fn a_refused_push_has_written_nothing(transport: Transport) {
    ranks(2, transport).run(|rank| {
        let mut store = Store::new();
        store.init_data(&rank, "x", NewTensor::new(DType::F32, &[4]))?;
        assert_says(store.push("x", &[0, 3, 4], &[1f32; 3]).unwrap_err(), &["position 2", "ID 4", "\"x\" has 4 rows"]);
        assert_says(store.push("x", &[0, 3, -1], &[1f32; 3]).unwrap_err(), &["ID -1"]);
        assert_says(store.push("x", &[0, 3], &[1f64; 2]).unwrap_err(), &["f32", "f64"]);
        assert_says(store.push("x", &[0, 3], &[1f32; 3]).unwrap_err(), &["found 3 values"]);
        assert_says(store.pull::<f32>("x", &[4]).unwrap_err(), &["ID 4"]);
        rank.barrier()?;
        assert_eq!(store.tensor("x")?.count_nonzero()?, 0);
        Ok(())
    });
}

fn roles_cannot_take_the_same_name(transport: Transport) {
    let made = ranks(2, transport).run(|rank| {
        let made = Store::new().init_data(&rank.role(&rank.index().to_string())?, "x", NewTensor::new(DType::U8, &[1]));
        rank.barrier().map(|()| made.map_err(|error| error.to_string()))
    });
    assert!(made.contains(&Ok(())) && made.contains(&Err("tensor \"x\" already exists".into())));
}

fn a_checkpoint_that_would_lack_a_tensor_is_refused(transport: Transport) {
    let folder = hivemem::testing::folder().join("checkpoint");
    ranks(2, transport).run(|rank| {
        let mut store = Store::new();
        rank.subgroup(&[1])?.map(|trainer| store.put(&trainer, "x", &[1], &[7u8])).transpose()?;
        assert_says(store.checkpoint(&rank, &folder).unwrap_err(), &["lacks tensor \"x\"", "map_shared_data"]);
        assert_says(store.restore(&rank, &folder).unwrap_err(), &["lacks tensor \"x\""]);
        store.map_shared_data(&rank).and_then(|()| store.checkpoint(&rank, &folder))
    });
    assert_eq!(Store::open(&folder).unwrap().pull::<u8>("x", &[0]).unwrap(), [7]);
}

fn another_role_never_bypasses_a_handler(transport: Transport) {
    ranks(2, transport).run(|rank| {
        let (mut store, role) = (Store::new(), rank.role(["owner", "guest"][rank.index()])?);
        let add = |tensor: &Tensor, ids: &[i64], values: &[u8]| tensor.push_with(ids, values, hivemem::Update::Add);
        (rank.index() == 0).then(|| store.put(&role, "x", &[1], &[100u8])).transpose()?;
        store.map_shared_data(&rank)?;
        (rank.index() == 0).then(|| store.set_push_handler(&role, "x", add)).transpose()?;
        store.map_shared_data(&rank)?;
        if rank.index() == 1 && transport == Transport::Shared {
            assert_says(store.push("x", &[0], &[1u8]).unwrap_err(), &["call set_push_handler in this role too"]);
            store.set_push_handler(&role, "x", add)?;
        }
        store.push("x", &[0], &[1u8]).and_then(|()| store.map_shared_data(&rank))?;
        assert_eq!(store.pull::<u8>("x", &[0])?, [102]);
        Ok(())
    });
}

fn a_stale_store_or_another_group_cannot_harm_a_tensor(transport: Transport) {
    ranks(1, transport).run(|rank| {
        let mut store = Store::new();
        store.put(&rank, "x", &[1], &[1u8])?;
        let mut stale = store.clone();
        store.delete_data(&rank, "x").and_then(|()| store.put(&rank, "x", &[1], &[2u8]))?;
        assert_says(stale.delete_data(&rank, "x").unwrap_err(), &["deleted through another store"]);
        stale.map_shared_data(&rank)?;

        let other = hivemem::Group::builder(1).rank(0).join(&fresh_name())?;
        assert_says(stale.delete_data(&other, "x").unwrap_err(), &["made by another group"]);
        stale.map_shared_data(&other)?;
        assert_eq!(stale.pull::<u8>("x", &[0])?, [2]);
        Ok(())
    });
}

#[test]
fn the_channel_transport_states_its_limit_on_a_row() {
    ranks(2, Transport::Channel).run(|rank| {
        let mut store = Store::new();
        assert_says(
            store.init_data(&rank, "x", NewTensor::new(DType::U8, &[2, (1 << 20) + 1])).unwrap_err(),
            &["at most 1048576"],
        );
        store.put(&rank, "x", &[1, 1 << 20], &vec![rank.index() as u8; 1 << 20])?;
        assert!(store.pull::<u8>("x", &[1, 0, 1])? == [1, 0, 1].map(|value| vec![value; 1 << 20]).concat());
        Ok(())
    });
}
