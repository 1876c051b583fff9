//! Sharing seeds out evenly, so that each rank has as many of its own as it can.

use super::policy::Policy;
use crate::error::{Error, Result};

impl Policy {
    /// The share of `ids` for rank `rank` of `ranks`, in their given order. It does the work of DGL's
    /// `node_split` and `edge_split`.
    ///
    /// The shares hold every ID once, and differ in size by one at most, the earlier being the larger.
    /// Within that, as many IDs as possible go to a rank that serves their part. Part `p` is served
    /// by rank `p % ranks` or, where there are more ranks than parts, by every rank `r` for which
    /// `r % parts` is `p`.
    ///
    /// ```
    /// let policy = hivemem::Policy::from_owners(&[1, 0, 1, 1], 2)?;
    /// assert_eq!(policy.split(&[0, 1, 2, 3], 0, 2)?, [1, 3]);
    /// assert_eq!(policy.split(&[0, 1, 2, 3], 1, 2)?, [0, 2]);
    /// # Ok::<(), hivemem::Error>(())
    /// ```
    pub fn split(&self, ids: &[i64], rank: usize, ranks: usize) -> Result<Vec<i64>> {
        if rank >= ranks {
            return Err(Error::bad_argument(format!("there is no rank {rank} of {ranks}, since they count from 0")));
        }
        let owners = ids.iter().map(|&id| Ok(self.owner(id)? as u16)).collect::<Result<Vec<_>>>()?;
        Ok(share(&owners, self.parts(), rank, ranks).into_iter().map(|at| ids[at as usize]).collect())
    }
}

/// Like [`Policy::split`], but it takes the seeds' owners and gives positions among them.
pub(crate) fn share(owners: &[u16], parts: usize, rank: usize, ranks: usize) -> Vec<i64> {
    // Team `t` is the ranks `t`, `t + teams` and so on, which take turns at the seeds of their parts.
    // Ranks from `takers` on get nothing.
    let (len, teams) = (owners.len(), parts.min(ranks));
    let takers = ranks.min(len);
    let mut room = Vec::from_iter((0..takers).map(|taker| len / ranks + usize::from(taker < len % ranks)));
    let (mut turns, mut share, mut surplus) = (Vec::from_iter(0..teams), Vec::new(), Vec::new());
    for (position, &owner) in (0..).zip(owners) {
        let team = usize::from(owner) % teams;
        let taker = turns[team];
        let Some(room @ 1..) = room.get_mut(taker) else {
            surplus.push(position);
            continue;
        };
        *room -= 1;
        turns[team] = if taker + teams < takers { taker + teams } else { team };
        share.extend((taker == rank).then_some(position));
    }
    if rank < takers {
        share.extend(&surplus[room[..rank].iter().sum()..][..room[rank]]);
        // A stable sort only has to merge the two runs.
        share.sort();
    }
    share
}
