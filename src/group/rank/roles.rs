//! Roles and subgroups: some of a group's ranks, with collectives of their own.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Rank;
use super::communicator::Communicator;
use crate::error::{Error, Result};
use crate::group::shared::control::{LONGEST_ROLE, communicator_bytes};
use crate::os::memory::segment::Shared;
use crate::random;

/// What each rank tells the others when roles are chosen.
#[derive(Serialize, Deserialize)]
struct RoleChoice {
    name: String,
    /// The first rank of a role gives it its communicator's ID.
    id: u64,
}

impl Rank {
    /// A collective in which every rank names its role, such as `"trainer"`. It gives this process as
    /// a rank among those of the same role, whose collectives wait for no others.
    pub fn role(&self, name: &str) -> Result<Rank> {
        let named = match name.len() {
            1..=LONGEST_ROLE => Ok(RoleChoice { name: name.into(), id: random::fresh() }),
            len => Err(Error::bad_argument(format!("a role's name has from 1 to {LONGEST_ROLE} bytes, not {len}"))),
        };
        let state = self.state();
        if named.is_ok() {
            state.check()?;
            state.control.slot(state.index).set_role(name);
        }
        state.collective(|| {
            let roles = self.share("the choice of roles", named)?;
            let indices = Vec::from_iter((0..self.size()).filter(|&index| roles[index].name == name));
            self.form("the choice of roles", &indices, roles[indices[0]].id)
        })
    }

    /// The indices of the ranks whose latest [role](Self::role) has this name.
    pub fn ranks_in_role(&self, name: &str) -> Vec<usize> {
        let has_it = |&index: &usize| self.state().control.slot(self.members()[index]).role().as_deref() == Some(name);
        (0..self.size()).filter(has_it).collect()
    }

    /// A collective in which every rank gives the same list of indices. To those in the list, it gives
    /// their process as a rank among them, numbered in the list's order.
    pub fn subgroup(&self, indices: &[usize]) -> Result<Option<Rank>> {
        let check = || {
            for (position, &index) in indices.iter().enumerate() {
                self.number_in_group(index)?;
                if indices[..position].contains(&index) {
                    return Err(Error::bad_argument(format!("a subgroup lists rank {index} twice")));
                }
            }
            if indices.is_empty() { Err(Error::bad_argument("a subgroup needs a rank")) } else { Ok(random::fresh()) }
        };
        let call = format!("the forming of subgroup {indices:?}");
        let formed = self.state().collective(|| self.form(&call, indices, self.share(&call, check())?[0]))?;
        Ok(indices.contains(&self.index()).then_some(formed))
    }

    /// Forms the communicators that the ranks' lists name. To a rank that is not in its list, the result is of
    /// no use.
    fn form(&self, call: &str, indices: &[usize], id: u64) -> Result<Rank> {
        let made =
            (indices[0] == self.index()).then(|| Shared::zeroed(communicator_bytes(indices.len()), "a subgroup"));
        let segment = self.hand_round(call, id, made, |segment| Some(segment.descriptor()), Shared::map)?;
        let ranks = indices.iter().map(|&index| self.members()[index]).collect();
        let index = indices.iter().take_while(|&&index| index != self.index()).count();
        let mut communicator = Communicator::new(self.state().clone(), id, ranks, index, Arc::new(segment));
        if self.global_size() > self.size() {
            let here = self.share(call, Ok(self.global_index()))?;
            communicator.global = self.communicator.global.among_chosen(&here, index, indices.len())?;
        }
        Ok(Rank { communicator, leave_guard: self.leave_guard.clone() })
    }
}
