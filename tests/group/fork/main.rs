//! `Group::fork`, which needs a process with one thread, and `Group::spawn`, which needs its own `main`.

#[path = "../../common/mod.rs"]
mod common;
#[path = "../../common/kills.rs"]
mod kills;
mod shortage;

use std::time::Duration;

use common::{assert_says, is_running, kill};
use hivemem::{
    Communities, DType, Dataset, Entry, Error, Failure, Group, Host, NeighborLoader, Reduce, Store, Tensor, Transport,
    Update, f16,
};
use libtest_mimic::{Arguments, Trial};
use nix::sys::signal::Signal;
use nix::unistd::alarm;
use shortage::*;

macro_rules! named {
    ($($test:ident,)*) => { [$((stringify!($test), $test as fn())),*] };
}

fn main() {
    COUNT_NODES.enter();
    let tests = named![
        results_of_any_size_come_back_in_rank_order,
        groups_of_1_and_of_16_see_each_others_pushes_after_a_barrier,
        all_reduce_keeps_each_dtypes_arithmetic,
        every_way_for_a_rank_to_end_wakes_the_rest_with_its_name,
        a_rank_that_ignores_the_failure_is_killed_after_the_grace,
        a_timeout_names_the_rank_that_never_came,
        different_collectives_are_an_error_that_names_both,
        a_process_with_threads_and_a_size_out_of_range_are_refused,
        concurrent_adds_lose_nothing_and_no_pull_sees_half_a_row,
        ranks_share_4097_seeds_in_equal_numbers_of_batches_after_the_parent_has_loaded,
        a_sharded_loader_ends_with_the_groups_error,
        ranks_of_successive_groups_save_to_one_folder_that_the_closure_owns,
        measuring_memory_while_a_rank_dies_blames_that_rank,
        four_ranks_hold_one_copy_of_an_opened_dataset,
        tensors_groups_and_epochs_leave_no_descriptor_or_memory_behind,
        ranks_make_and_delete_a_tensor_10000_times_and_nothing_grows,
        a_kill_at_any_moment_reaches_every_survivor_and_leaves_nothing,
        the_largest_group_works_under_the_usual_limit_on_descriptors,
        any_limit_on_descriptors_gives_its_own_error_and_leaks_none,
        a_message_or_result_with_no_address_space_for_it_is_out_of_memory,
        a_host_with_no_descriptor_left_tells_its_caller_so,
        nothing_takes_the_number_of_a_closed_standard_stream,
        a_ranks_own_child_keeps_its_tensors_and_cannot_act_as_the_rank,
        a_threaded_program_spawns_ranks_that_attach_to_its_dataset,
    ];
    let trials = tests.map(|(name, test)| {
        Trial::test(name, move || {
            // A hang ends the binary, and the ranks with it.
            alarm::set(common::TIMEOUT.as_secs() as u32);
            test();
            Ok(())
        })
    });
    libtest_mimic::run(&Arguments { test_threads: Some(1), ..Arguments::from_args() }, trials.into()).exit()
}

fn results_of_any_size_come_back_in_rank_order() {
    for len in [0, 1899, 1900, 5_000_000] {
        let results = Group::fork(3, |rank| Ok(vec![rank.index() as u8; len])).unwrap();
        assert!(results == [0, 1, 2].map(|index| vec![index; len]));
    }
}

fn groups_of_1_and_of_16_see_each_others_pushes_after_a_barrier() {
    for size in [1, 2, 16] {
        let table = Tensor::zeros(DType::I64, &[2 * size]).unwrap();
        Group::fork(size, |rank| {
            for round in 1..200 {
                let first = round % 2 * size as i64;
                table.push(&[first + rank.index() as i64], &[round])?;
                rank.barrier()?;
                assert_eq!(table.pull::<i64>(&Vec::from_iter(first..first + size as i64))?, vec![round; size]);
            }
            Ok(())
        })
        .unwrap();
    }
}

fn all_reduce_keeps_each_dtypes_arithmetic() {
    Group::fork(3, |rank| {
        let (mut bytes, mut flags) = ([100u8], [rank.index() == 1, false]);
        let mut halves = [f16::from_f32([2048.0, 1.0, 1.0][rank.index()])];
        rank.all_reduce(&mut bytes, Reduce::Sum)?;
        rank.all_reduce(&mut flags, Reduce::Max)?;
        rank.all_reduce(&mut halves, Reduce::Sum)?;
        assert_eq!((bytes, flags, halves[0].to_f32()), ([44], [true, false], 2050.0));
        assert_says(rank.all_reduce(&mut [1i32], Reduce::Mean).unwrap_err(), &["mean", "i32"]);
        rank.barrier()
    })
    .unwrap();
}

fn every_way_for_a_rank_to_end_wakes_the_rest_with_its_name() {
    type End = fn() -> Result<(), Error>;
    let ends: [(End, &str); 5] = [
        (
            || {
                kill(std::process::id(), Signal::SIGKILL);
                Ok(())
            },
            "was killed by SIGKILL",
        ),
        (|| std::process::exit(3), "exited with status 3"),
        (|| std::panic::resume_unwind(Box::new("out of honey")), "out of honey"),
        (|| Err(Error::other("no wax")), "no wax"),
        (|| Ok(()), "had returned"),
    ];
    for (end, cause) in ends {
        let woken = Tensor::zeros(DType::Bool, &[4]).unwrap();
        let error = Group::builder(4).grace(common::TIMEOUT).fork(|rank| {
            if rank.index() == 2 {
                return end();
            }
            let error = rank.barrier().unwrap_err();
            assert_eq!(rank.all_reduce(&mut [0i32], Reduce::Sum), Err(error.clone()));
            woken.push(&[rank.index() as i64], &[matches!(error, Error::RankFailed { rank: 2, .. })])?;
            Err(error)
        });
        assert_says(error.unwrap_err(), &["rank 2 (pid ", cause]);
        assert_eq!(woken.pull::<bool>(&[0, 1, 2, 3]).unwrap(), [true, true, false, true], "{cause}");
    }
}

fn a_rank_that_ignores_the_failure_is_killed_after_the_grace() {
    let pids = Tensor::zeros(DType::I64, &[2]).unwrap();
    let error = Group::builder(2).grace(Duration::from_millis(50)).fork::<()>(|rank| {
        pids.push(&[rank.index() as i64], &[i64::from(std::process::id())])?;
        rank.barrier()?;
        if rank.index() == 1 {
            std::thread::sleep(Duration::MAX);
        }
        Err(Error::other("gave up"))
    });
    assert!(matches!(error, Err(Error::RankFailed { rank: 0, cause: Failure::Error(_), .. })));
    assert!(!pids.pull::<i64>(&[0, 1]).unwrap().into_iter().any(|pid| is_running(pid as u32)));
}

fn a_timeout_names_the_rank_that_never_came() {
    let group = Group::builder(3).timeout(Duration::from_secs(2)).grace(Duration::ZERO);
    let error = group.fork(|rank| {
        if rank.index() == 1 {
            kill(std::process::id(), Signal::SIGSTOP);
        }
        rank.barrier()
    });
    assert_says(error.unwrap_err(), &["gave up after 2s", " 1 ", "to reach a barrier"]);
}

fn different_collectives_are_an_error_that_names_both() {
    let error =
        Group::fork(
            2,
            |rank| if rank.index() == 0 { rank.barrier() } else { rank.all_reduce(&mut [0f32; 3], Reduce::Sum) },
        );
    assert_eq!(
        error.unwrap_err().to_string(),
        "rank 0 called a barrier while rank 1 called an all-reduce (sum of 3 f32)"
    );
    let error = Group::fork(2, |rank| rank.all_reduce(&mut vec![0i64; rank.index()], Reduce::Max));
    assert_says(error.unwrap_err(), &["max of 0 i64", "max of 1 i64"]);
}

fn a_process_with_threads_and_a_size_out_of_range_are_refused() {
    let (sender, receiver) = std::sync::mpsc::channel::<()>();
    let thread = std::thread::spawn(move || receiver.recv());
    assert!(matches!(Group::fork(1, |_| Ok(())), Err(Error::Threaded { threads: 2, .. })));
    drop(sender);
    thread.join().unwrap().unwrap_err();
    for size in [0, 257, usize::MAX] {
        assert_says(Group::fork(size, |_| Ok(())).unwrap_err(), &["from 1 to 256 ranks"]);
    }
}

fn concurrent_adds_lose_nothing_and_no_pull_sees_half_a_row() {
    let table = Tensor::zeros(DType::F32, &[3, 101]).unwrap();
    Group::fork(4, |rank| {
        rank.barrier()?;
        for _ in 0..3000 {
            table.push_with(&[0, 2, 2], &[1f32; 303], Update::Add)?;
            assert!(table.pull::<f32>(&[0, 2])?.chunks(101).all(|row| row.iter().all(|&value| value == row[0])));
        }
        Ok(())
    })
    .unwrap();
    assert_eq!(table.pull::<f32>(&[0, 1, 2]).unwrap(), [[12_000.0; 101], [0.0; 101], [24_000.0; 101]].concat());
}

fn ranks_share_4097_seeds_in_equal_numbers_of_batches_after_the_parent_has_loaded() {
    let data = Communities::new().nodes(5000).generate().unwrap();
    let loader = NeighborLoader::builder(&data).fanout([5]).seeds(0..4097).shuffle(true);
    assert_eq!(loader.clone().workers(2).build().unwrap().epoch(0).map(Result::unwrap).count(), 5);
    let shares = Group::fork(4, |rank| {
        let seeds = |batch: Result<hivemem::Batch, Error>| {
            rank.barrier()?;
            batch.map(|batch| batch.n_id()[..batch.batch_size()].to_vec())
        };
        loader.clone().shard(&rank).build()?.epoch(0).map(seeds).collect::<Result<Vec<_>, _>>()
    })
    .unwrap();
    assert!(shares.iter().all(|batches| batches.len() == 2));
    let mut seeds = shares.concat().concat();
    seeds.sort_unstable();
    assert!(seeds.into_iter().eq(0..4097));
}

fn a_sharded_loader_ends_with_the_groups_error() {
    let (data, stopped) =
        (Communities::new().nodes(500).generate().unwrap(), Tensor::zeros(DType::Bool, &[1]).unwrap());
    let error = Group::builder(2).grace(common::TIMEOUT).fork::<()>(|rank| {
        let loader = NeighborLoader::builder(&data).fanout([5]).shard(&rank).build()?;
        if rank.index() == 1 {
            std::process::exit(1);
        }
        let error = (0..).flat_map(|epoch| loader.epoch(epoch)).find_map(Result::err).unwrap();
        stopped.push(&[0], &[matches!(error, Error::RankFailed { rank: 1, .. })])
    });
    assert!(error.is_err() && stopped.pull::<bool>(&[0]).unwrap()[0]);
}

fn ranks_of_successive_groups_save_to_one_folder_that_the_closure_owns() {
    let (mut store, folder) = (Store::new(), tempfile::tempdir().unwrap());
    store.insert("w", Tensor::zeros(DType::F32, &[1]).unwrap()).unwrap();
    let path = folder.path().to_owned();
    let mut save = move |rank: hivemem::Rank| {
        assert!(folder.path().exists());
        (0..2).try_for_each(|turn| if turn == rank.index() { store.save(&folder) } else { Ok(()) }.and(rank.barrier()))
    };
    (0..2).for_each(|_| drop(Group::fork(2, &mut save).unwrap()));
    Group::fork(2, save).unwrap();
    assert!(!path.exists());
}

fn measuring_memory_while_a_rank_dies_blames_that_rank() {
    for _ in 0..10 {
        let error = Group::fork::<()>(2, |rank| {
            rank.barrier()?;
            if rank.index() == 1 {
                kill(std::process::id(), Signal::SIGKILL);
            }
            loop {
                rank.group_pss_bytes().and(rank.check())?;
            }
        });
        assert_says(error.unwrap_err(), &["rank 1", "SIGKILL"]);
    }
}

fn four_ranks_hold_one_copy_of_an_opened_dataset() {
    let folder = tempfile::tempdir().unwrap();
    Communities::new().nodes(50_000).degree(2).features(500).generate().unwrap().save(&folder).unwrap();
    let before = Group::fork(4, |rank| group_pss(&rank)).unwrap()[0];
    let data = Dataset::open(&folder).unwrap();
    let after = Group::fork(4, |rank| {
        assert!(data.tensor("x")?.as_slice::<f32>()?.iter().step_by(1000).all(|value| value.is_finite()));
        group_pss(&rank)
    });
    let copies = (after.unwrap()[0] - before) as f64 / data.bytes() as f64;
    assert!((0.9..1.1).contains(&copies), "{copies}");
}

fn tensors_groups_and_epochs_leave_no_descriptor_or_memory_behind() {
    let data = Communities::new().nodes(2000).generate().unwrap();
    let loader =
        NeighborLoader::builder(&data).fanout([5, 5]).batch_size(256).shuffle(true).workers(4).build().unwrap();
    let work = |rounds: u64| {
        let mut store = Store::new();
        for _ in 0..50 * rounds {
            store.insert("t", Tensor::mutable(&[2000], &[1i64; 2000]).unwrap()).unwrap();
            store.remove("t").unwrap();
        }
        (0..rounds).for_each(|epoch| assert_eq!(loader.epoch(epoch).map(Result::unwrap).count(), 8));
        (0..rounds / 10).for_each(|_| assert!(Group::fork::<()>(2, |_| Err(Error::other("no"))).is_err()));
        let me = procfs::process::Process::myself().unwrap();
        (me.fd_count().unwrap(), me.status().unwrap().vmrss.unwrap())
    };
    let ((descriptors, kib), (later_descriptors, later_kib)) = (work(50), work(200));
    assert_eq!(descriptors, later_descriptors);
    assert!(later_kib < kib + 16 * 1024, "{kib} KiB grew to {later_kib}");
}

fn ranks_make_and_delete_a_tensor_10000_times_and_nothing_grows() {
    let usage = |pid: u32| {
        let process = procfs::process::Process::new(pid as i32).unwrap();
        (process.fd_count().unwrap(), process.status().unwrap().vmrss.unwrap())
    };
    let group = Group::fork(2, |rank| {
        let mut store = Store::new();
        let mut work = |rounds| {
            for _ in 0..rounds {
                store.init_data(&rank, "x", hivemem::NewTensor::new(DType::I64, &[2000]))?;
                store.delete_data(&rank, "x")?;
            }
            Ok::<_, Error>([std::process::id(), std::os::unix::process::parent_id()].map(usage))
        };
        let (early, late) = (work(100)?, work(10_000)?);
        // The last tensor may still be on its way out.
        assert!(early.iter().zip(&late).all(|(a, b)| b.0 <= a.0 + 4 && b.1 < a.1 + 4096), "{early:?} {late:?}");
        rank.barrier()
    });
    group.unwrap();
}

fn a_kill_at_any_moment_reaches_every_survivor_and_leaves_nothing() {
    assert_eq!(kills::run(48, 1).len(), 48);
}

fn the_largest_group_works_under_the_usual_limit_on_descriptors() {
    use nix::sys::resource::{Resource::RLIMIT_NOFILE, getrlimit, setrlimit};
    let (soft, hard) = getrlimit(RLIMIT_NOFILE).unwrap();
    setrlimit(RLIMIT_NOFILE, soft.min(1024), hard).unwrap();
    let gathered = Group::builder(256)
        .transport(Transport::Channel)
        .fork(|rank| Ok(rank.all_gather(&[rank.index() as i64; 8])?.concat()));
    setrlimit(RLIMIT_NOFILE, soft, hard).unwrap();
    assert!(gathered.unwrap().iter().all(|all| all.iter().copied().eq((0..256).flat_map(|index| [index; 8]))));
}

fn a_ranks_own_child_keeps_its_tensors_and_cannot_act_as_the_rank() {
    Group::fork(2, |rank| {
        let mut store = Store::new();
        store.put(&rank, "x", &[1], &[1i64])?;
        Group::fork(1, |_| {
            assert_says(rank.barrier().unwrap_err(), &["only the process of rank"]);
            store.push_with("x", &[0], &[10i64], Update::Add)
        })?;
        rank.barrier()?;
        assert_eq!(store.pull::<i64>("x", &[0, 1])?, [21, 1]);
        Ok(())
    })
    .unwrap();
}

static COUNT_NODES: Entry<String, i64> = Entry::new("count nodes", |rank, host| {
    let mut nodes = [Dataset::attach(&host)?.graph().num_nodes() as i64];
    rank.all_reduce(&mut nodes, Reduce::Sum).map(|()| nodes[0])
});

fn a_threaded_program_spawns_ranks_that_attach_to_its_dataset() {
    let host = Host::start(&Communities::new().nodes(500).generate().unwrap()).unwrap();
    for transport in [Transport::Shared, Transport::Channel] {
        assert_eq!(Group::builder(3).transport(transport).spawn(&COUNT_NODES, &host.name().into()), Ok(vec![1500; 3]));
    }
    assert_says(Group::spawn(1, &COUNT_NODES, &"gone".into()).unwrap_err(), &["rank 0", "no host \"gone\""]);
}

fn group_pss(rank: &hivemem::Rank) -> Result<u64, Error> {
    rank.barrier()?;
    let bytes = rank.group_pss_bytes()?;
    rank.barrier().map(|()| bytes)
}
