//! Faults on purpose.

use std::time::Duration;

use hivemem::testing::Ranks;
use hivemem::{DType, Error, Failure, Group, Reduce, Tensor, Transport, Update};

use crate::common::assert_says;

#[test]
fn a_rank_is_killed_at_its_nth_collective_however_many_meetings_each_takes() {
    let passed = Tensor::zeros(DType::I64, &[2]).unwrap();
    for (row, transport) in (0..).zip([Transport::Shared, Transport::Channel]) {
        let outcome = Ranks::new(2).transport(transport).kill_at(1, 4).try_run(|rank| {
            let count = || passed.push_with(&[row], &[rank.index() as i64], Update::Add);
            rank.all_reduce(&mut vec![1f32; 100_000], Reduce::Sum).and_then(|()| count())?;
            rank.role("all").and_then(|_| count())?;
            (0..5).try_for_each(|_| rank.barrier().and_then(|()| count()))
        });
        assert!(matches!(outcome.error, Some(Error::RankFailed { rank: 1, cause: Failure::Signal(9), .. })));
    }
    assert_eq!(passed.pull::<i64>(&[0, 1]).unwrap(), [3, 3]);
}

#[test]
fn a_kill_that_never_happens_is_an_error() {
    let ranks = [Ranks::new(2).kill_at(1, 2), Ranks::new(2).kill(1, Duration::from_secs(50))];
    for ranks in ranks {
        assert_says(ranks.try_run(|rank| rank.barrier()).error.unwrap(), &["rank 1 was to be killed", "untested"]);
    }
}

#[test]
#[should_panic(expected = "rank 0: RankFailed")]
fn a_survivors_failed_assertion_fails_a_test_that_expects_an_error() {
    Ranks::new(2).kill_at(1, 1).try_run(|rank| {
        let error = rank.barrier().unwrap_err();
        assert!(matches!(error, Error::Timeout { .. }), "{error:?}");
        Ok(())
    });
}

#[test]
#[should_panic(expected = "rank 0: it failed after the kill: no way back")]
fn a_survivors_own_error_fails_a_test_that_expects_a_kill() {
    Ranks::new(2).kill_at(1, 1).try_run(|rank| rank.barrier().map_err(|_| Error::other("no way back")));
}

#[test]
fn a_survivor_may_wrap_the_groups_error() {
    let outcome = Ranks::new(2).kill_at(1, 1).try_run(|rank| rank.barrier().map_err(Error::other));
    assert!(matches!(outcome.error, Some(Error::RankFailed { rank: 1, .. })));
}

#[test]
#[should_panic(expected = "the group failed before the kill")]
fn another_failure_does_not_pass_for_the_kill() {
    Ranks::new(2).kill_at(1, 2).try_run(|rank| match rank.index() {
        0 => Err(Error::other("a bug")),
        _ => rank.barrier(),
    });
}

#[test]
fn a_survivor_may_unwrap_the_groups_error() {
    let outcome = Ranks::new(2).kill_at(1, 1).try_run(|rank| {
        rank.barrier().unwrap();
        Ok(())
    });
    assert_says(outcome.error.unwrap(), &["SIGKILL"]);
}

#[test]
fn a_seed_decides_the_order_of_messages_in_the_tests_ranks_and_in_a_group_that_one_forks() {
    let first_sender = |rank: hivemem::Rank| match rank.index() {
        0 => Ok([rank.receive_any::<()>()?.0, rank.receive_any::<()>()?.0][0]),
        _ => rank.send(0, &()).map(|()| 0),
    };
    let delayed = |size, seed| Ranks::new(size).random_delays(seed).longest_delay(Duration::from_millis(400));
    let orders = SEEDS.map(|seed| {
        [delayed(3, seed).run(first_sender)[0], delayed(1, seed).run(|_| Group::fork(3, first_sender))[0][0]]
    });
    assert_eq!(orders, [[1, 1], [2, 2]]);
}

/// They give rank 1, and then rank 2, a lead of over 400 ms.
const SEEDS: [u64; 2] = [7, 4];

#[test]
#[should_panic(expected = "rank 0: it was still running")]
fn a_survivor_that_hangs_fails_a_test_that_expects_a_kill() {
    Ranks::new(2).kill_at(1, 1).try_run(|rank| {
        while rank.barrier().is_err() {
            std::thread::park();
        }
        Ok(())
    });
}
