//! Code that was written for `Group::fork`, in a `#[test]`.

use std::sync::LazyLock;
use std::time::Duration;

use hivemem::testing::{self, Ranks};
use hivemem::{DType, Error, Group, Tensor, Update};

use crate::common::assert_says;

#[test]
fn a_function_that_forks_runs_in_isolation() {
    let forks = || Group::fork(3, |rank| rank.barrier().map(|()| rank.index()));
    assert_eq!(testing::isolated(forks), [0, 1, 2]);
    assert_says(forks().unwrap_err(), &["hivemem::testing::isolated"]);
}

#[test]
fn a_thread_of_the_ranks_own_still_keeps_it_from_forking() {
    testing::isolated(|| {
        std::thread::spawn(std::thread::park);
        assert!(matches!(Group::fork(1, |_| Ok(())), Err(Error::Threaded { .. })));
        Ok(())
    });
}

#[test]
fn a_timeout_names_the_ranks_that_were_forked_within_the_test() {
    let outcome = Ranks::new(1)
        .timeout(Duration::from_secs(5))
        .try_run(|_| Group::fork(2, |rank| if rank.index() == 0 { rank.barrier() } else { rank.receive(0) }));
    assert_says(outcome.error.unwrap(), &["rank 0 waits at a barrier, rank 1 waits at a receive from rank 0"]);
}

#[test]
fn tensors_from_before_a_call_are_shared_with_the_test_through_several_calls() {
    let [counter, twin] = [(); 2].map(|()| Tensor::zeros(DType::I64, &[1]).unwrap());
    let add = |tensor: &Tensor, value: i64| tensor.push_with(&[0], &[value], Update::Add).unwrap();
    let value = |tensor: &Tensor| tensor.pull::<i64>(&[0]).unwrap()[0];
    add(&twin, 7);
    for round in 1..=3 {
        add(&counter, 100);
        let seen = testing::run(3, |rank| {
            add(&counter, 1);
            rank.barrier().map(|()| value(&counter))
        });
        assert_eq!((seen, value(&counter), value(&twin)), (vec![103 * round; 3], 103 * round, 7));
    }
}

#[test]
fn tensors_that_cannot_be_paired_are_an_error() {
    let _only_here = (!testing::is_rank()).then(|| Tensor::zeros(DType::U8, &[5]).unwrap());
    let _everywhere = Tensor::zeros(DType::U8, &[5]).unwrap();
    assert_says(Ranks::new(1).try_run(|_| Ok(())).error.unwrap(), &["2 mutable tensors of u8 [5]", "this rank has 1"]);
}

#[test]
fn writing_a_static_that_another_thread_has_made_is_an_error() {
    static SHARED: LazyLock<Tensor> = LazyLock::new(|| Tensor::zeros(DType::U8, &[1]).unwrap());
    if !testing::is_rank() {
        std::thread::spawn(|| SHARED.rows()).join().unwrap();
    }
    let tensor = &*SHARED;
    testing::run(1, |_| tensor.pull::<u8>(&[0]));
    assert_says(Ranks::new(1).try_run(|_| tensor.push(&[0], &[1u8])).error.unwrap(), &["not shared"]);
}
