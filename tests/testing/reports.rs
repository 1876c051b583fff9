//! What a test shows of its ranks: output, stacks and skips.

use std::hint::black_box;
use std::time::Duration;

use hivemem::testing::{self, Ranks};
use hivemem::{Rank, Result};

use crate::common::ranks::{part, this_test_as};
use crate::common::{assert_says, run};

/// All that this test prints in another process, in which its ranks run `body` and fail.
fn output_of(ranks: Ranks, body: impl FnOnce(Rank) -> Result<()>) -> Option<String> {
    if part().is_some() {
        println!("{}", ranks.try_run(body).error.unwrap());
        return None;
    }
    Some(run(this_test_as("the test")).text())
}

#[test]
fn each_ranks_output_is_kept_together_with_the_place_of_its_assertion() {
    let output = output_of(Ranks::new(2), |rank| {
        for turn in 0..2 {
            println!("turn {turn}");
            rank.barrier()?;
        }
        assert_eq!(rank.index(), 0);
        Ok(())
    });
    let expected = ["[0] turn 0\n[0] turn 1\n[1] turn 0\n[1] turn 1\n", "reports.rs:", "left: 1", "rank 1 (pid"];
    output.inspect(|output| assert_says(output, &expected));
}

#[inline(never)]
fn bottomless(depth: usize) -> usize {
    if black_box(true) { black_box([bottomless(depth + 1); 4096])[0] } else { depth }
}

#[test]
fn a_crash_says_where_even_if_the_stack_has_overflowed() {
    let output = output_of(Ranks::new(1), |_| Ok(_ = bottomless(0)));
    output.inspect(|output| assert_says(output, &["[0] SIGSEGV at:", "bottomless", "was killed by SIGSEGV"]));
}

#[test]
fn a_crash_on_another_thread_says_where() {
    #[inline(never)]
    fn doomed() {
        nix::sys::signal::raise(black_box(nix::sys::signal::SIGSEGV)).unwrap();
    }
    let output = output_of(Ranks::new(1), |_| Ok(_ = std::thread::spawn(doomed).join()));
    output.inspect(|output| assert_says(output, &["[0] SIGSEGV at:", "doomed", "was killed by SIGSEGV"]));
}

#[test]
fn a_rank_that_is_busy_at_the_timeout_says_where() {
    #[inline(never)]
    fn dozing() -> Result<()> {
        loop {
            std::thread::park();
        }
    }
    let output = output_of(Ranks::new(1).timeout(Duration::from_secs(4)), |_| black_box(dozing()));
    output.inspect(|output| assert_says(output, &["[0] still running at:", "dozing", "rank 0 is running"]));
}

#[test]
fn a_skip_in_one_rank_is_a_skip_and_hides_no_failure() {
    let skipping = |rank: &Rank| if rank.index() == 1 { Err(testing::skip("no GPU")) } else { Ok(()) };
    let outcome = Ranks::new(3).try_run(|rank| skipping(&rank).map(|()| rank.barrier().unwrap()));
    assert_eq!((outcome.error, outcome.skipped.as_deref()), (None, Some("no GPU")));
    let outcome = Ranks::new(2).try_run::<()>(|rank| skipping(&rank).map(|()| panic!("out of honey")));
    assert_says(outcome.error.unwrap(), &["out of honey"]);
}
