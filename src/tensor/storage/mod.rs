//! Rows that cannot be lent as a slice: those of a mutable tensor, under their locks, and those that are in a file or on
//! other machines.

pub(super) mod made_here;
mod mutable;
mod on_disk;
mod rest;
mod row_lock;
#[cfg(test)]
mod row_lock_tests;
mod row_set;
mod seqlock;

pub(crate) use mutable::AskOwner;
pub(super) use mutable::MutableRows;
pub(crate) use on_disk::FileFacts;
pub(super) use on_disk::{BlockSums, FileRows};
pub(super) use rest::{FetchedRows, Rest, Spare};
pub(crate) use rest::{NEVER_STOP, OtherMachines, RowCounts, StopCheck};
pub(super) use row_set::RowSet;
