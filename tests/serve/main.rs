//! Servables. Forking their ranks needs a process with one thread, so these tests have no harness.

#[path = "../common/mod.rs"]
mod common;

mod batching;
mod failures;
mod http;
mod stages;

use std::sync::atomic::{AtomicUsize, Ordering};

use hivemem::serve::{Arrays, Caller, Outputs, Servable};
use hivemem::{DType, Result, Tensor};
use libtest_mimic::{Arguments, Trial};

fn main() {
    if Servable::is_rank() {
        return stages::be_a_launched_rank();
    }
    let tests = [stages::TESTS, batching::TESTS, failures::TESTS, http::TESTS].concat();
    let trials = tests.into_iter().map(|(name, test)| {
        Trial::test(name, move || {
            // A hang ends the binary, and the ranks with it.
            nix::unistd::alarm::set(2 * common::TIMEOUT.as_secs() as u32);
            test();
            Ok(())
        })
    });
    libtest_mimic::run(&Arguments { test_threads: Some(1), ..Arguments::from_args() }, trials.collect()).exit()
}

/// Lists a module's tests. One that is left out is dead code, which the linter refuses.
macro_rules! tests {
    ($($test:ident,)*) => {
        pub const TESTS: &[(&str, fn())] = &[$((stringify!($test), $test)),*];
    };
}
use tests;

fn fresh_address() -> String {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    format!("serve-test-{}-{}", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed))
}

/// The model "m", from integers `x` to as many `y`.
fn numbers() -> Servable {
    Servable::new("m").input("x", DType::I64, []).output("y", DType::I64, []).address(&fresh_address())
}

fn x(values: &[i64]) -> Arrays {
    Arrays::new().with("x", &[values.len()], values).unwrap()
}

fn values(arrays: &Arrays, name: &str) -> Vec<i64> {
    arrays.get(name).unwrap().to_i64().unwrap()
}

fn call(caller: &Caller, inputs: &[i64]) -> Result<Vec<i64>> {
    caller.call(&x(inputs)).map(|answer| values(&answer, "y"))
}

/// Puts each number of the only input, plus `term`, as `name`.
fn add(term: i64, name: &str, inputs: &Arrays, outputs: &mut Outputs) -> Result<()> {
    let sums = Vec::from_iter(inputs.iter().next().unwrap().1.to_i64()?.into_iter().map(|value| value + term));
    outputs.put(name, &[sums.len()], &sums)
}

/// Numbers that a test and its ranks share.
struct Board(Tensor);

impl Board {
    fn new() -> Self {
        Self(Tensor::zeros(DType::I64, &[64]).unwrap())
    }

    fn get(&self, at: usize) -> i64 {
        self.0.pull(&[at as i64]).unwrap()[0]
    }

    fn set(&self, at: usize, value: i64) {
        self.0.push(&[at as i64], &[value]).unwrap();
    }

    fn wait_for(&self, at: usize, value: i64) {
        common::eventually("a number on the board", || (self.get(at) == value).then_some(()));
    }
}
