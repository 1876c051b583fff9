//! The word at the start of a leased block, which says whether it is free, being written or being read. No step waits.
//!
//! `tests/model.rs` runs this file under a model checker.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::os::sync::atomics::AtomicU32;

const FREE: u32 = 0;
const WRITING: u32 = u32::MAX;
/// Otherwise the word's upper half counts the readers that are yet to come, and its lower half those
/// that are reading.
const AWAITED: u32 = 1 << 16;
/// The top bit of the lower half is no part of that count.
const RETIRED: u32 = 1 << 15;

#[derive(Clone, Copy)]
pub(super) struct Turn<'a>(pub &'a AtomicU32);

impl Turn<'_> {
    pub fn is_free(self) -> bool {
        self.0.load(Relaxed) == FREE
    }

    /// Whether it will never be free, and no reader is still to come.
    pub fn is_retired(self) -> bool {
        self.0.load(Relaxed) == RETIRED
    }

    /// Takes the writer's turn if the block is free. All earlier reads are then over.
    #[must_use]
    pub fn start_writing(self) -> bool {
        self.change(|word| (word == FREE).then_some(WRITING))
    }

    /// Hands the block to this many readers. With none it is free again.
    pub fn finish_writing(self, readers: u16) {
        self.0.store(u32::from(readers) * AWAITED, Release);
    }

    /// Takes a reader's turn if one is awaited. That reader then sees all that was written.
    #[must_use]
    pub fn start_reading(self) -> bool {
        self.change(|word| (AWAITED..WRITING).contains(&word).then(|| word - AWAITED + 1))
    }

    pub fn finish_reading(self) {
        self.0.fetch_sub(1, Release);
    }

    /// Ends a reader's turn so that the block is never written again.
    pub fn retire(self) {
        self.change(|word| Some((word - 1) | RETIRED));
    }

    /// Waits for no more readers.
    pub fn withdraw(self) {
        self.change(|word| (word != WRITING).then_some(word % AWAITED));
    }

    fn change(self, next: impl Fn(u32) -> Option<u32>) -> bool {
        self.0.fetch_update(Acquire, Relaxed, next).is_ok()
    }
}
