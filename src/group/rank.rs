//! A group as one of its processes sees it.

use std::cell::Cell;
use std::sync::Arc;

use super::all_reduce::Staging;
use super::collective::{Collective, Reduce};
use super::control::Control;
use crate::error::Result;
use crate::os::poison::Poison;
use crate::os::process;
use crate::tensor::Element;

/// One process of a [`Group`](super::Group).
///
/// Every rank must call the same collectives in the same order. To keep that order, a `Rank` is not
/// `Sync`.
#[derive(Debug)]
pub struct Rank {
    index: usize,
    supervisor: u32,
    control: Arc<Control>,
    staging: Staging,
    turn: Cell<bool>,
}

impl Rank {
    pub(super) fn new(index: usize, supervisor: u32, control: Arc<Control>, staging: Staging) -> Self {
        Self { index, supervisor, control, staging, turn: Cell::new(false) }
    }

    /// This rank's number, from 0.
    pub fn index(&self) -> usize {
        self.index
    }

    /// The number of ranks in the group.
    pub fn size(&self) -> usize {
        self.control.size
    }

    /// Waits for every rank. What any of them pushed before, all of them can pull after.
    pub fn barrier(&self) -> Result<()> {
        self.control.meet(self.index, Collective::Barrier)
    }

    /// Combines the ranks' arrays element by element, and leaves the same bits in each.
    ///
    /// If the group fails meanwhile, a leading part of `values` may have changed.
    pub fn all_reduce<T: Element>(&self, values: &mut [T], reduce: Reduce) -> Result<()> {
        let mut turn = self.turn.get();
        let result = self.staging.all_reduce(&self.control, self.index, &mut turn, values, reduce);
        self.turn.set(turn);
        result
    }

    /// Fails if the group has. It costs one load, so a long loop with no collective can call it.
    pub fn check(&self) -> Result<()> {
        self.control.poison.check()
    }

    /// The memory that the running ranks and their supervisor use, with each shared page counted
    /// once: the sum of their proportional set sizes. Call it between two barriers for a steady
    /// figure.
    pub fn group_pss_bytes(&self) -> Result<u64> {
        self.control.running().chain([self.supervisor]).map(process::pss_bytes).sum()
    }

    pub(crate) fn poison(&self) -> Arc<Poison> {
        self.control.poison.clone()
    }
}
