//! `hivemem::testing` itself.

mod faults;
mod like_fork;
mod reports;

use std::time::{Duration, Instant};

use hivemem::testing::{self, Ranks};
use hivemem::{Error, Failure};

use crate::common::{assert_says, is_running};

#[test]
#[should_panic(expected = ": out of honey")]
fn a_ranks_panic_fails_the_test_with_its_message() {
    testing::run(3, |rank| if rank.index() == 1 { panic!("out of honey") } else { rank.barrier() });
}

#[test]
fn a_panic_names_its_rank() {
    let outcome = Ranks::new(3).try_run(|rank| if rank.index() == 1 { panic!("out of honey") } else { rank.barrier() });
    assert!(matches!(outcome.error, Some(Error::RankFailed { rank: 1, cause: Failure::Panic(_), .. })));
}

#[test]
fn a_timeout_says_where_each_rank_waits() {
    let outcome = Ranks::new(3).timeout(Duration::from_secs(8)).try_run(|rank| match rank.index() {
        0 => rank.barrier(),
        1 => rank.receive(0),
        _ => loop {
            std::thread::sleep(Duration::from_millis(5));
            rank.check()?;
        },
    });
    let places = "rank 0 waits at a barrier, rank 1 waits at a receive from rank 0, rank 2 is running";
    assert_says(outcome.error.unwrap(), &["gave up after 8s", places]);
}

#[test]
fn a_rank_can_be_killed_or_delayed() {
    let outcome =
        Ranks::new(2).kill(1, Duration::from_millis(5)).try_run(|rank| Ok((0..).find_map(|_| rank.barrier().err())));
    assert!(matches!(outcome.error, Some(Error::RankFailed { rank: 1, cause: Failure::Signal(9), .. })));
    assert_eq!(outcome.results, [Some(outcome.error), None]);

    let start = Instant::now();
    let waited = Ranks::new(2).delay(1, Duration::from_millis(300)).run(|_| Ok(start.elapsed()));
    assert!(waited[1] >= Duration::from_millis(300));
}

#[test]
fn later_calls_see_earlier_results_and_the_same_folder() {
    let pids = testing::run(2, |rank| {
        std::fs::write(testing::folder().join(rank.index().to_string()), "honey")?;
        Ok(std::process::id())
    });
    assert!(!pids.contains(&std::process::id()) && !pids.iter().any(|&pid| is_running(pid)));
    let seen = testing::run(1, |_| {
        Ok((pids.clone(), std::fs::read_to_string(testing::folder().join("1"))?, testing::is_rank()))
    });
    assert_eq!((seen, testing::is_rank()), (vec![(pids, "honey".into(), true)], false));
}

#[test]
fn a_rank_that_takes_another_path_is_told_apart() {
    if !testing::is_rank() {
        assert_says(
            Ranks::new(1).try_run(|_| Ok(())).error.unwrap(),
            &["exited with status 0 before it came to this call"],
        );
    }
}
