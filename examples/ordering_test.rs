//! A test with an ordering bug that random delays find: a barrier is missing between a push and a pull.
//!
//! `cargo test --example ordering_test` passes. With `HIVEMEM_TEST_SEED=1`, `2` and so on, some seeds fail every time.

use std::thread::sleep;
use std::time::Duration;

use hivemem::{DType, Tensor, testing};

#[cfg_attr(test, test)]
fn main() {
    let weights = Tensor::zeros(DType::F32, &[1]).unwrap();
    testing::run(2, |rank| {
        if rank.index() == 0 {
            return weights.push(&[0], &[0.5f32]);
        }
        // Rank 1 has other work first, which usually hides the bug.
        sleep(Duration::from_millis(15));
        assert_eq!(weights.pull::<f32>(&[0])?, [0.5]);
        Ok(())
    });
}
