//! The nodes of one type that a batch has, and the budgets of those that it may draw.

use crate::error::Result;
use crate::os::memory::buffer::Buffer;
use crate::random::Rng;
use crate::sample::picks::Picks;
use crate::sample::relabel::Relabeller;
use crate::sample::sampler::SCRATCH;

/// The budget of a node that is in the batch. No share changes it.
const TAKEN: f32 = f32::NEG_INFINITY;

pub(super) struct Budgets {
    /// The batch's nodes.
    pub n_id: Buffer<i64>,
    /// How many of them were seeds, and how many each hop added.
    pub counts: Vec<i64>,
    /// Every node that has been seen.
    known: Buffer<i64>,
    budgets: Buffer<f32>,
    relabeller: Relabeller,
    /// Each candidate's time in the race, as bits in the upper half, and its place among the known nodes.
    race: Buffer<u64>,
}

impl Budgets {
    pub fn new(relabeller: Relabeller) -> Self {
        Self {
            n_id: Buffer::new(SCRATCH),
            counts: Vec::new(),
            known: Buffer::new(SCRATCH),
            budgets: Buffer::new(SCRATCH),
            relabeller,
            race: Buffer::new(SCRATCH),
        }
    }

    pub fn begin(&mut self, seeds: &[i64]) -> Result<()> {
        for nodes in [&mut self.n_id, &mut self.known] {
            nodes.truncate(0);
            nodes.extend_from_slice(seeds)?;
        }
        self.budgets.resize(seeds.len())?;
        self.budgets.fill(TAKEN);
        self.counts = vec![seeds.len() as i64];
        self.relabeller.restart();
        Ok(())
    }

    /// The nodes that the last hop has added.
    pub fn newest(&self) -> &[i64] {
        &self.n_id[self.n_id.len() - self.counts.last().map_or(0, |&count| count as usize)..]
    }

    /// Has each node that picked edges share 1 among the neighbours there.
    pub fn add_shares(&mut self, picks: &mut Picks) -> Result<()> {
        let before = self.known.len();
        self.relabeller.relabel(&mut picks.neighbors, &mut self.known)?;
        self.budgets.resize(self.known.len())?;
        let budgets = &mut self.budgets[..];
        budgets[before..].fill(0.0);
        for place in 0..picks.columns.len() {
            let neighbors = &picks.neighbors[picks.of(place)];
            let share = 1.0 / neighbors.len() as f32;
            neighbors.iter().for_each(|&neighbor| budgets[neighbor as usize] += share);
        }
        Ok(())
    }

    /// Adds at most so many nodes to the batch. They are the winners of a race in which each one's time is exponential,
    /// which is the same as drawing one after another.
    pub fn draw(&mut self, most: usize, rng: &mut Rng) -> Result<()> {
        self.race.resize(self.known.len())?;
        let (race, mut candidates) = (&mut self.race[..], 0);
        for (place, budget) in (0..).zip(self.budgets.iter()).filter(|(_, budget)| **budget != TAKEN) {
            let time = ((1.0 - rng.fraction()).ln() as f32).abs() / (budget * budget);
            race[candidates] = u64::from(time.to_bits()) << 32 | place;
            candidates += 1;
        }
        if most < candidates {
            race[..candidates].select_nth_unstable(most);
        }
        let (winners, first) = (&mut race[..most.min(candidates)], self.n_id.len());
        winners.sort_unstable();
        self.n_id.resize(first + winners.len())?;
        for (node, &winner) in self.n_id[first..].iter_mut().zip(winners.iter()) {
            let place = winner as u32 as usize;
            (*node, self.budgets[place]) = (self.known[place], TAKEN);
        }
        self.counts.push(winners.len() as i64);
        Ok(())
    }

    /// Ends the hops. From here on, only [`look_up`](Self::look_up) may be called.
    pub fn finish(&mut self) {
        self.relabeller.restart();
    }

    /// Replaces each of `ids` by its place in the batch, or by a negative number.
    pub fn look_up(&mut self, ids: &mut [i64]) -> Result<()> {
        self.relabeller.look_up(ids, &self.n_id)
    }
}
