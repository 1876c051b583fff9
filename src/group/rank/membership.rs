//! What any thread may do for a rank, even while another is in a collective.

use std::sync::Arc;

use super::Rank;
use super::state::RankState;
use crate::error::{Error, Result};
use crate::os::poison::Poison;

/// A process's place in its group. Unlike a [`Rank`] it is `Sync`, and it does not keep the process from leaving.
#[derive(Clone, Debug)]
pub struct Membership(Arc<RankState>);

impl Membership {
    /// The place of `rank`.
    pub fn of(rank: &Rank) -> Self {
        Self(rank.state().clone())
    }

    /// [`Rank::check`].
    pub fn check(&self) -> Result<()> {
        self.0.control.poison.check()
    }

    /// Fails the group, as a forked rank does that returns `error`. A rank that has left fails nobody, and
    /// neither does its child.
    pub fn fail(&self, error: Error) {
        if self.0.check().is_ok() {
            self.0.fail(error);
        }
    }

    /// How long the rank waits for others that are alive.
    pub fn timeout(&self) -> std::time::Duration {
        self.0.timeout
    }

    pub(crate) fn poison(&self) -> Arc<Poison> {
        self.0.control.poison.clone()
    }
}
