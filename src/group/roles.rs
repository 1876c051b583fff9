//! Roles and subgroups: some of a group's ranks, with collectives of their own.

use std::sync::Arc;

use super::Rank;
use super::team::{self, Team};
use super::world::LONGEST_ROLE;
use crate::error::{Error, Result};
use crate::os::memory::segment::Shared;
use crate::random;

impl Rank {
    /// A collective in which every rank names its role, such as `"trainer"`. It gives this process as
    /// a rank among those of the same role, whose collectives wait for no others.
    pub fn role(&self, name: &str) -> Result<Rank> {
        let named = match name.len() {
            1..=LONGEST_ROLE => Ok((name.to_owned(), random::fresh())),
            len => Err(Error::bad_argument(format!("a role's name has from 1 to {LONGEST_ROLE} bytes, not {len}"))),
        };
        let member = self.member();
        if named.is_ok() {
            member.check()?;
            member.world.seat(member.index).set_role(name);
        }
        let roles = self.share("the choice of roles", named)?;
        let indices = Vec::from_iter((0..self.size()).filter(|&index| roles[index].0 == name));
        self.form("the choice of roles", &indices, roles[indices[0]].1)
    }

    /// The indices of the ranks whose latest [role](Self::role) has this name.
    pub fn ranks_in_role(&self, name: &str) -> Vec<usize> {
        let has_it = |&index: &usize| self.member().world.seat(self.members()[index]).role().as_deref() == Some(name);
        (0..self.size()).filter(has_it).collect()
    }

    /// A collective in which every rank gives the same list of indices. To those in the list, it gives
    /// their process as a rank among them, numbered in the list's order.
    pub fn subgroup(&self, indices: &[usize]) -> Result<Option<Rank>> {
        let check = || {
            for (position, &index) in indices.iter().enumerate() {
                self.member_at(index)?;
                if indices[..position].contains(&index) {
                    return Err(Error::bad_argument(format!("a subgroup lists rank {index} twice")));
                }
            }
            if indices.is_empty() { Err(Error::bad_argument("a subgroup needs a rank")) } else { Ok(random::fresh()) }
        };
        let call = format!("the forming of subgroup {indices:?}");
        let id = self.share(&call, check())?[0];
        Ok(Some(self.form(&call, indices, id)?).filter(|_| indices.contains(&self.index())))
    }

    /// Forms the teams that the ranks' lists name. To a rank that is not in its list, the result is of
    /// no use.
    fn form(&self, call: &str, indices: &[usize], id: u64) -> Result<Rank> {
        let made = (indices[0] == self.index()).then(|| Shared::zeroed(team::room(indices.len()), "a subgroup"));
        let segment = self.hand_round(call, id, made, |segment| Some(segment.descriptor()), Shared::map)?;
        let ranks = indices.iter().map(|&index| self.members()[index]).collect();
        let index = indices.iter().take_while(|&&index| index != self.index()).count();
        let mut team = Team::new(self.member().clone(), id, ranks, index, Arc::new(segment));
        if self.global_size() > self.size() {
            let here = self.share(call, Ok(self.global_index()))?;
            team.global = self.team.global.among_chosen(&here, index, indices.len())?;
        }
        Ok(Rank { team, presence: self.presence.clone() })
    }
}
