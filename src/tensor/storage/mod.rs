//! Rows that cannot be lent as a slice: those of a mutable tensor, under their locks, and those that stay in a file.

pub(super) mod made_here;
mod mutable;
mod on_disk;
mod row_lock;
#[cfg(test)]
mod row_lock_tests;
mod seqlock;

pub(crate) use mutable::AskOwner;
pub(super) use mutable::MutableRows;
pub(crate) use on_disk::FileFacts;
pub(super) use on_disk::{BlockSums, FileRows};
