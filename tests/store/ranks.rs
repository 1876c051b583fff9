//! A store that several ranks share, on each transport.

use std::time::Duration;

use hivemem::{
    DType, Error, Graph, Init, Key, NewTensor, PartitionBook, Policy, Store, Tensor, Transport, Update, bf16, f16,
    testing,
};

use crate::common::ranks::{fresh_name, ranks};
use crate::common::{assert_says, eventually};
use crate::on_both_transports;

on_both_transports! {
    owners_initialise_their_rows_and_anyone_pulls_them_in_request_order,
    pushes_assign_add_and_keep_extremes_at_every_owner,
    four_ranks_that_add_at_once_lose_nothing_and_no_pull_sees_half_a_row,
    random_rows_are_the_same_at_any_group_size,
    a_put_is_the_concatenation_of_the_slices,
    another_role_maps_what_the_trainers_made,
    a_held_view_outlives_a_delete,
    making_and_deleting_leaves_no_descriptor_behind,
    a_frozen_tensor_is_read_and_never_written,
    handlers_stand_in_for_pulls_and_pushes,
    union_and_count_nonzero_cover_all_parts,
    floats_are_pulled_as_any_float,
    a_kill_during_checkpoints_leaves_a_whole_one,
    two_jobs_with_one_tensor_name_see_nothing_of_each_other,
}

fn all(rows: i64) -> Vec<i64> {
    (0..rows).collect()
}

fn owners_initialise_their_rows_and_anyone_pulls_them_in_request_order(transport: Transport) {
    const ROWS: usize = 30_000;
    let scattered = Policy::from_owners(&Vec::from_iter((0..ROWS as i64).map(|id| id * id % 5)), 5).unwrap();
    for size in [1, 3] {
        ranks(size, transport).run(|rank| {
            let mut store = Store::new();
            for (name, policy) in
                [("ranges", Policy::from_sizes(&[0, ROWS - 1, 1, 0])?), ("scattered", scattered.clone())]
            {
                let init = Init::with(|ids, rows: &mut [i64]| {
                    rows.chunks_mut(20).zip(ids).for_each(|(row, id)| row.fill(id * 10 + rank.index() as i64));
                    Ok(())
                });
                store.init_data(
                    &rank,
                    ("user", name),
                    NewTensor::new(DType::I64, &[ROWS, 4, 5]).policy(&policy).init(init),
                )?;
                let mut rng = fastrand::Rng::with_seed(rank.index() as u64);
                let ids = Vec::from_iter((0..40_000).map(|_| rng.i64(0..ROWS as i64)));
                let expected = ids.iter().flat_map(|&id| [id * 10 + (policy.owner(id).unwrap() % size) as i64; 20]);
                assert!(store.pull::<i64>(("user", name), &ids)?.into_iter().eq(expected));
                assert_eq!(store.part_shape(("user", name), 1)?, [policy.part_size(1)?, 4, 5]);
                assert_eq!(store.policy(("user", name))?, &policy);
            }
            for (name, dtype, shape) in
                [("flags", DType::Bool, &[3][..]), ("none", DType::U8, &[0, 2]), ("thin", DType::F16, &[4, 0])]
            {
                store.init_data(&rank, name, NewTensor::new(dtype, shape).init(Init::constant(1.0)))?;
                assert_eq!((store.tensor(name)?.dtype(), store.tensor(name)?.shape()), (dtype, shape));
            }
            assert_eq!((store.pull("flags", &[2, 0])?, store.pull::<f16>("thin", &[3])?), (vec![true; 2], vec![]));
            Ok(())
        });
    }
}

fn pushes_assign_add_and_keep_extremes_at_every_owner(transport: Transport) {
    ranks(3, transport).run(|rank| {
        let (mut store, me) = (Store::new(), rank.index() as i32);
        for (update, expected) in [(Update::Add, 3 + 63), (Update::Min, -2), (Update::Max, 24)] {
            let key = format!("{update:?}");
            store.init_data(&rank, &key, NewTensor::new(DType::I32, &[6]).init(Init::constant(3.0)))?;
            store.push_with(&key, &[5, 0, 2, 5, 0, 2], &[[-me; 3], [20 + 2 * me; 3]].concat(), update)?;
            rank.barrier()?;
            assert_eq!(store.pull::<i32>(&key, &all(6))?, [expected, 3, expected, 3, 3, expected]);
        }
        rank.barrier()?;
        store.push("Add", &[5 - i64::from(me); 3], &[0, 0, me + 1])?;
        rank.barrier()?;
        let mut out = [0; 3];
        store.pull_into("Add", &[5, 4, 3], &mut out)?;
        assert_eq!(out, [1, 2, 3]);
        Ok(())
    });
}

fn four_ranks_that_add_at_once_lose_nothing_and_no_pull_sees_half_a_row(transport: Transport) {
    ranks(4, transport).run(|rank| {
        let mut store = Store::new();
        store.init_data(&rank, "x", NewTensor::new(DType::F32, &[3, 1001]))?;
        let work = || {
            (0..400).try_for_each(|_| {
                store.push_with("x", &[0, 2, 2], &[1f32; 3003], Update::Add)?;
                assert!(
                    store.pull::<f32>("x", &[0, 2])?.chunks(1001).all(|row| row.iter().all(|&value| value == row[0]))
                );
                Ok::<_, Error>(())
            })
        };
        std::thread::scope(|scope| {
            [scope.spawn(work), scope.spawn(work)].into_iter().try_for_each(|thread| thread.join().unwrap())
        })?;
        rank.barrier()?;
        assert!(store.pull::<f32>("x", &all(3))? == [[3200.0; 1001], [0.0; 1001], [6400.0; 1001]].concat());
        Ok(())
    });
}

fn random_rows_are_the_same_at_any_group_size(transport: Transport) {
    let [one, three] = [1, 3].map(|size| {
        let draw = |rank: hivemem::Rank| {
            let mut store = Store::new();
            let inits = [Init::uniform(-1.0, 3.0, 7), Init::uniform(-1.0, 3.0, 8), Init::normal(5.0, 2.0, 7)];
            let make = |(key, init): (usize, Init)| {
                store.init_data(&rank, key.to_string(), NewTensor::new(DType::F64, &[1000, 20]).init(init))?;
                store.pull::<f64>(key.to_string(), &all(1000))
            };
            inits.into_iter().enumerate().map(make).collect::<Result<Vec<_>, _>>()
        };
        ranks(size, transport).run(draw).remove(0)
    });
    assert!(one == three && one[0] != one[1] && one[0].iter().all(|value| (-1.0..3.0).contains(value)));
    for (values, mean, variance) in [(&one[0], 1.0, 16.0 / 12.0), (&one[2], 5.0, 4.0)] {
        let moment = |power| values.iter().map(|value| (value - mean).powi(power)).sum::<f64>() / 20_000.0;
        assert!(moment(1).abs() < 0.06 && (moment(2) / variance - 1.0).abs() < 0.05);
    }
}

fn a_put_is_the_concatenation_of_the_slices(transport: Transport) {
    ranks(4, transport).run(|rank| {
        let mut store = Store::new();
        let rows = [0..0, 0..70_000, 70_000..70_000, 70_000..70_003][rank.index()].clone();
        let values = Vec::from_iter(rows.clone().flat_map(|row| [row, -row]));
        match rank.index() {
            0 => store.put::<u8>(&rank, ("paper", "x"), &[0], &[])?,
            _ => store.put(&rank, ("paper", "x"), &[rows.len(), 2], &values)?,
        }
        assert!(
            store.pull::<i32>(("paper", "x"), &all(70_003))?.into_iter().eq((0..70_003).flat_map(|row| [row, -row]))
        );
        assert_eq!(store.part_shape(("paper", "x"), 3)?, [3, 2]);
        store.put(&rank, ("paper", "y"), &[rank.index()], &vec![rank.index() as u8; rank.index()])?;
        assert_eq!(store.pull::<u8>(("paper", "y"), &all(6))?, [1, 2, 2, 3, 3, 3]);
        store.put::<f32>(&rank, "nothing", &[0, 5], &[])?;
        assert_eq!(store.tensor("nothing")?.shape(), [0, 5]);
        Ok(())
    });
}

fn another_role_maps_what_the_trainers_made(transport: Transport) {
    ranks(3, transport).run(|rank| {
        let (mut store, is_trainer) = (Store::new(), rank.index() > 0);
        let role = rank.role(if is_trainer { "trainer" } else { "sampler" })?;
        let book = PartitionBook::even(Graph::from_edges(6, &[0; 7], &[1; 7])?.schema(), 2)?;
        let source = Tensor::frozen(&[7], &[0i16, 1, 2, 3, 4, 5, 6])?;
        if is_trainer {
            store.init_data(
                &role,
                "weight",
                NewTensor::new(DType::I16, &[7]).policy(book.policy("edge")?).init(Init::copy_of(&source)),
            )?;
            store.init_data(&role, "state", NewTensor::new(DType::F32, &[6, 2]).graph_data(false))?;
        }
        store.map_shared_data(&rank)?;
        assert_eq!(Vec::from_iter(store.keys().map(Key::name)), ["state", "weight"]);
        assert_eq!(Vec::from_iter(store.graph_data_keys().map(Key::name)), ["weight"]);
        assert_eq!((store.policy("weight")?.name(), store.part_shape("weight", 0)?), (Some("edge~_N:_E:_N"), vec![4]));
        store.push_with("weight", &[0, 6], &[10i16, 10], Update::Add)?;
        assert_says(store.delete_data(&rank, "weight").unwrap_err(), &["made by ranks 1 and 2"]);
        if is_trainer {
            assert_says(store.freeze(&role, "state").unwrap_err(), &["another process holds"]);
            store.delete_data(&role, "weight")?;
        }
        rank.barrier()?;
        assert!(is_trainer || store.pull::<i16>("weight", &[6, 3, 0])? == [36, 3, 30]);
        store.map_shared_data(&rank)?;
        assert_eq!(Vec::from_iter(store.keys().map(Key::name)), ["state"]);
        Ok(())
    });
}

fn a_held_view_outlives_a_delete(transport: Transport) {
    ranks(2, transport).run(|rank| {
        let mut store = Store::new();
        store.init_data(&rank, "x", NewTensor::new(DType::U8, &[4]).init(Init::constant(7.0)))?;
        let held = (rank.index() == 1).then(|| store.tensor("x").unwrap().clone());
        store.delete_data(&rank, "x")?;
        assert!(matches!(store.pull::<u8>("x", &[0]), Err(Error::NotFound { .. })));
        store.init_data(&rank, "x", NewTensor::new(DType::U8, &[4]))?;
        assert!(held.is_none_or(|held| held.pull::<u8>(&all(4)) == Ok(vec![7; 4])));
        assert_eq!(store.pull::<u8>("x", &all(4))?, [0; 4]);
        Ok(())
    });
}

fn making_and_deleting_leaves_no_descriptor_behind(transport: Transport) {
    ranks(2, transport).run(|rank| {
        let mut store = Store::new();
        let mut work = |rounds| {
            (0..rounds).try_for_each(|_| {
                store.init_data(&rank, "x", NewTensor::new(DType::F32, &[100]))?;
                store.pull::<f32>("x", &[0, 99])?;
                assert!(
                    store.init_data(&rank, "y", NewTensor::new(DType::I8, &[1]).init(Init::constant(0.5))).is_err()
                );
                store.delete_data(&rank, "x")
            })
        };
        let count = || {
            let descriptors = procfs::process::Process::myself().unwrap().fd().unwrap().flatten();
            descriptors.filter(|fd| matches!(fd.target, procfs::process::FDTarget::MemFD(_))).count()
        };
        let before = count();
        rank.barrier().and_then(|()| work(100))?;
        eventually("the segments to be freed", || (count() == before).then_some(()));
        Ok(())
    });
}

fn a_frozen_tensor_is_read_and_never_written(transport: Transport) {
    ranks(3, transport).run(|rank| {
        let mut store = Store::new();
        store.put(&rank, "x", &[1], &[rank.index() as i64])?;
        let held = (rank.index() == 2).then(|| store.tensor("x").unwrap().clone());
        assert_says(store.freeze(&rank, "x").unwrap_err(), &["\"x\" cannot be frozen while rank 2 holds"]);
        drop(held);
        store.push_with("x", &[0], &[1i64], Update::Add)?;
        store.freeze(&rank, "x").and_then(|()| store.freeze(&rank, "x"))?;
        assert!(store.tensor("x")?.is_frozen() && matches!(store.push("x", &[0], &[9i64]), Err(Error::Frozen { .. })));
        match store.tensor("x")?.as_slice::<i64>() {
            Ok(slice) => assert!(slice == [3, 1, 2] && transport == Transport::Shared),
            Err(error) => assert!(matches!(error, Error::Elsewhere { .. }) && transport == Transport::Channel),
        }
        let mut later = Store::new();
        later.map_shared_data(&rank)?;
        assert!(later.tensor("x")?.is_frozen() && later.pull::<i64>("x", &[2, 0])? == [2, 3]);
        Ok(())
    });
}

fn handlers_stand_in_for_pulls_and_pushes(transport: Transport) {
    ranks(2, transport).run(|rank| {
        let (mut store, me) = (Store::new(), rank.index() as f32);
        store.init_data(&rank, "x", NewTensor::new(DType::F32, &[4]))?;
        store.init_data(&rank, "bias", NewTensor::new(DType::F32, &[4]).init(Init::constant(0.5)))?;
        store.set_push_handler(&rank, "x", |tensor, ids, values: &[f32]| {
            tensor.modify(ids, |position, row: &mut [f32]| row[0] += values[position].powi(2))
        })?;
        (0..200).try_for_each(|_| store.push("x", &[0, 3, 3], &[6f32, 1.0, 2.0]))?;
        assert_says(store.push_with("x", &[0], &[1f32], Update::Add).unwrap_err(), &["has a push handler"]);

        let bias = store.tensor("bias")?.clone();
        store.set_pull_handler(&rank, "x", move |tensor, ids, out: &mut [f32]| {
            if ids == [2] {
                return Err(Error::other("not that one"));
            }
            let (rows, bias) = (tensor.pull::<f32>(ids)?, bias.pull::<f32>(ids)?);
            (0..ids.len()).for_each(|i| out[i] = rows[i] + bias[i] + me);
            Ok(())
        })?;
        let [first, second] = if transport == Transport::Channel { [0.0, 1.0] } else { [me; 2] };
        assert_eq!(store.pull::<f32>("x", &[3, 0])?, [2000.5 + second, 14_400.5 + first]);
        assert_eq!(store.pull::<f32>("x", &[2]), Err(Error::other("not that one")));
        store.checkpoint(&rank, testing::folder().join("saved"))?;
        assert_eq!(Store::open(testing::folder().join("saved"))?.pull::<f32>("x", &[3])?, [2000.0]);
        Ok(())
    });
}

#[test]
fn on_the_channel_transport_a_handler_that_panics_or_reaches_out_is_an_error() {
    ranks(2, Transport::Channel).run(|rank| {
        let mut store = Store::new();
        store.init_data(&rank, "x", NewTensor::new(DType::U8, &[2]))?;
        store.set_pull_handler(&rank, "x", |tensor, _, out: &mut [u8]| tensor.pull_into(&[0], out))?;
        store.set_push_handler::<u8>(&rank, "x", |_, _, _| std::panic::resume_unwind(Box::new("out of honey")))?;
        assert_says(store.pull::<u8>("x", &[1]).unwrap_err(), &["only the rows", "its own rank owns"]);
        assert_says(store.push("x", &[1], &[1u8]).unwrap_err(), &["panicked in rank 1: out of honey"]);
        assert_eq!(store.pull::<u8>("x", &[0])?, [0]);
        Ok(())
    });
}

fn union_and_count_nonzero_cover_all_parts(transport: Transport) {
    ranks(3, transport).run(|rank| {
        let mut store = Store::new();
        store.put(&rank, "a", &[2], &[rank.index() == 0, false])?;
        store.put(&rank, "b", &[rank.index() * 2], &[false, true].repeat(rank.index()))?;
        store.union(&rank, "a", "b", "a")?;
        assert_eq!(store.pull::<bool>("a", &all(6))?, [true, true, false, true, false, true]);
        store.put(&rank, "x", &[2, 2], &[0.0, -0.0, f32::NAN, 2.0])?;
        assert_eq!((store.tensor("a")?.count_nonzero()?, store.tensor("x")?.count_nonzero()?), (4, 6));
        assert_says(store.union(&rank, "a", "x", "b").unwrap_err(), &["\"x\"", "bool [6]", "f32 [6, 2]"]);
        assert_says(store.union(&rank, "x", "x", "x").unwrap_err(), &["f32", "boolean or integer"]);
        Ok(())
    });
}

fn floats_are_pulled_as_any_float(transport: Transport) {
    ranks(2, transport).run(|rank| {
        let mut store = Store::new();
        store.put(&rank, "half", &[1, 40_000], &vec![f16::from_f32(1.5 + rank.index() as f32); 40_000])?;
        store.put(&rank, "double", &[1], &[[0.1f64, 1e39][rank.index()]])?;
        store.put(&rank, "count", &[1], &[1i32])?;
        let (half, double) = (store.tensor("half")?, store.tensor("double")?);
        assert!(half.pull_as::<f32>(&[1, 0, 1])? == [2.5, 1.5, 2.5].map(|value| vec![value; 40_000]).concat());
        assert_eq!(half.pull_as::<bf16>(&[1])?[0], bf16::from_f32(2.5));
        assert_eq!(double.pull_as::<f32>(&[0, 1])?, [0.1, f32::INFINITY]);
        assert_says(double.pull_as::<i64>(&[0]).unwrap_err(), &["f64", "i64"]);
        assert_eq!(store.tensor("count")?.pull_as::<f32>(&[0])?, [1.0]);
        assert_says(half.pull_as_into(&[0], &mut [0f32]).unwrap_err(), &["1 rows of 40000 values"]);
        Ok(())
    });
}

fn a_kill_during_checkpoints_leaves_a_whole_one(transport: Transport) {
    let (folder, mut rng) = (testing::folder().join("checkpoint"), fastrand::Rng::with_seed(3));
    for _ in 0..6 {
        let delay = Duration::from_micros(rng.u64(0..30_000));
        let outcome = ranks(2, transport).try_run::<()>(|rank| {
            let mut store = Store::new();
            ["a", "b"]
                .iter()
                .try_for_each(|&key| store.init_data(&rank, key, NewTensor::new(DType::I64, &[2, 20_000])))?;
            store.force_checkpoint(&rank, &folder)?;
            if rank.index() == 0 {
                std::thread::spawn(move || {
                    std::thread::sleep(delay);
                    testing::die()
                });
            }
            (1..).try_for_each(|round: i64| {
                ["a", "b"].iter().try_for_each(|&key| store.push(key, &[rank.index() as i64], &[round; 20_000]))?;
                store.checkpoint(&rank, &folder)
            })
        });
        assert_says(outcome.error.unwrap(), &["rank 0", "SIGKILL"]);
        if !testing::is_rank() {
            let values =
                ["a", "b"].map(|key| Store::open(&folder).unwrap().pull::<i64>(key, &[0, 1]).unwrap()).concat();
            assert!(values.iter().all(|&value| value == values[0]));
        }
    }
}

fn two_jobs_with_one_tensor_name_see_nothing_of_each_other(transport: Transport) {
    ranks(2, transport).run(|rank| {
        let job = hivemem::Group::builder(1).rank(0).transport(transport).join(&fresh_name())?;
        let mut store = Store::new();
        store.put(&job, "x", &[1], &[rank.index() as u8])?;
        rank.barrier()?;
        store.map_shared_data(&job)?;
        assert_eq!(store.pull::<u8>("x", &[0])?, [rank.index() as u8]);
        rank.barrier().and_then(|()| job.leave())
    });
}
