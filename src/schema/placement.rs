//! Which machine owns each row of a sharded tensor.

use std::sync::Arc;

use super::policy::{MOST_PARTS, Policy};
use super::split::share;
use crate::error::{Error, Result};

/// The machines of a job, which count from 0, and one rank's place among them.
#[derive(Clone, Debug)]
pub struct Machines {
    of_ranks: Arc<[usize]>,
    /// The ranks of each machine, in order.
    ranks: Arc<[Vec<usize>]>,
    own_rank: usize,
}

impl Machines {
    /// `of_ranks` has the machine of each rank.
    pub fn new(of_ranks: &[usize], own_rank: usize) -> Result<Self> {
        if of_ranks.len() > MOST_PARTS {
            return Err(Error::bad_argument(format!("tensors are sharded among at most {MOST_PARTS} ranks")));
        }
        let mut ranks = vec![Vec::new(); of_ranks.iter().max().map_or(0, |last| last.min(&MOST_PARTS) + 1)];
        of_ranks.iter().enumerate().for_each(|(rank, &machine)| ranks[machine.min(MOST_PARTS)].push(rank));
        if own_rank >= of_ranks.len() || ranks.iter().any(Vec::is_empty) {
            return Err(Error::internal("the ranks do not fill the machines"));
        }
        Ok(Self { of_ranks: of_ranks.into(), ranks: ranks.into(), own_rank })
    }

    pub(crate) fn count(&self) -> usize {
        self.ranks.len()
    }

    pub(crate) fn own(&self) -> usize {
        self.of_ranks[self.own_rank]
    }

    /// The rank of `machine` that `client` asks for rows. A machine's ranks take turns at those of another.
    fn server_of(&self, client: usize, machine: usize) -> usize {
        let index = self.ranks[self.of_ranks[client]].partition_point(|&rank| rank < client);
        self.ranks[machine][index % self.ranks[machine].len()]
    }

    /// Each other machine, with the rank there that this rank asks.
    pub fn servers(&self) -> Vec<(usize, usize)> {
        let others = (0..self.count()).filter(|&machine| machine != self.own());
        others.map(|machine| (machine, self.server_of(self.own_rank, machine))).collect()
    }

    /// The ranks that ask this one.
    pub fn clients(&self) -> Vec<usize> {
        let others = (0..self.of_ranks.len()).filter(|&rank| self.of_ranks[rank] != self.own());
        others.filter(|&rank| self.server_of(rank, self.own()) == self.own_rank).collect()
    }
}

/// A policy's parts are dealt to the machines in turn. Where there are fewer parts, each is shared among the machines
/// whose turn it is.
#[derive(Clone, Debug)]
pub(crate) struct Placement {
    policy: Policy,
    machines: Machines,
}

impl Placement {
    /// With no `policy`, the machines own even ranges of the `rows`.
    pub fn new(rows: usize, policy: Option<Policy>, machines: &Machines) -> Result<Self> {
        let policy = policy.map_or_else(|| Policy::even(rows, machines.count()), Ok)?;
        if policy.len() != rows {
            return Err(Error::wrong_shape(
                "a sharded tensor",
                format!("{} rows, as its policy has", policy.len()),
                rows,
            ));
        }
        Ok(Self { policy, machines: machines.clone() })
    }

    pub fn rows(&self) -> usize {
        self.policy.len()
    }

    /// `id` is in range.
    pub(crate) fn machine_of(&self, id: usize) -> usize {
        let (part, parts, machines) = (self.policy.owner_of(id), self.policy.parts(), self.machines.count());
        if parts >= machines { part % machines } else { part + parts * (id % (machines - part).div_ceil(parts)) }
    }

    pub(crate) fn is_own(&self, id: usize) -> bool {
        self.machine_of(id) == self.machines.own()
    }

    /// What the machines must agree on.
    pub(crate) fn checksum(&self) -> u32 {
        self.policy.checksum()
    }

    /// The number of ranks on all machines.
    pub(crate) fn ranks(&self) -> usize {
        self.machines.of_ranks.len()
    }

    /// The positions of one rank's share of some seeds, which is even. `owners` has the machine of each, and as many
    /// as possible stay there.
    pub(crate) fn share(&self, owners: &mut [u16], rank: usize) -> Vec<i64> {
        let mut turns = Vec::from_iter(self.machines.ranks.iter().map(|ranks| ranks.iter().cycle()));
        for owner in owners.iter_mut() {
            *owner = turns[usize::from(*owner)].next().map_or(0, |&rank| rank as u16);
        }
        share(owners, self.ranks(), rank, self.ranks())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_machine_owns_rows_with_any_number_of_parts() {
        for (parts, count) in (1..7).flat_map(|parts| (1..7).map(move |count| (parts, count))) {
            let machines = Machines::new(&Vec::from_iter(0..count), 0).unwrap();
            let placement = Placement::new(600, Policy::even(600, parts).ok(), &machines).unwrap();
            let mut owned = vec![0; count];
            (0..600).for_each(|id| owned[placement.machine_of(id)] += 1);
            assert!(owned.iter().all(|&rows| rows >= 600 / (2 * count)), "{parts} parts: {owned:?}");
        }
    }

    #[test]
    fn each_rank_is_a_client_of_just_the_ranks_that_it_asks() {
        let of_ranks = [0, 1, 0, 0, 2, 1];
        let all = Vec::from_iter((0..6).map(|rank| Machines::new(&of_ranks, rank).unwrap()));
        for (client, server) in (0..6).flat_map(|client| (0..6).map(move |server| (client, server))) {
            assert_eq!(
                all[client].servers().contains(&(of_ranks[server], server)),
                all[server].clients().contains(&client)
            );
        }
        assert!(all.iter().all(|machines| machines.servers().len() == 2));
    }
}
