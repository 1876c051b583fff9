//! Adding up a node's edges by the cluster or part at their far end: the inner loop of every step.

use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::SCRATCH;
use super::undirected::Undirected;
use crate::error::{Error, Result};
use crate::os::cpu::prefetch_item;
use crate::os::memory::buffer::Buffer;
use crate::os::sync::parallel;

/// A sum for each label, and a list of those that are not zero.
pub(super) struct Tally {
    sums: Buffer<u32>,
    seen: Vec<u32>,
    len: usize,
}

impl Tally {
    pub fn new(labels: usize) -> Result<Self> {
        Ok(Self { sums: Buffer::zeroed(labels, SCRATCH)?, seen: Vec::new(), len: 0 })
    }

    /// Adds the edges of `node` to the sums of its neighbours' labels.
    #[inline]
    pub fn add(&mut self, graph: &Undirected, node: usize, labels: &[u32]) {
        let (neighbours, weights) = graph.edges(node);
        let room = self.len + neighbours.len();
        if self.seen.len() < room {
            self.seen.resize(room, 0);
        }
        let (sums, seen, first) = (&mut self.sums[..], &mut self.seen[..room], self.len);
        // The labels are fetched in a loop of their own, in which the cache misses overlap.
        for (to, &neighbour) in seen[first..].iter_mut().zip(neighbours) {
            *to = labels[neighbour as usize];
            prefetch_item(sums, *to as usize);
        }
        let mut len = first;
        for i in (0..neighbours.len()).filter(|&i| neighbours[i] as usize != node) {
            let label = seen[first + i];
            let sum = &mut sums[label as usize];
            // Whether a label is new cannot be predicted, so nothing branches on it.
            seen[len] = label;
            len += usize::from(*sum == 0);
            *sum = sum.saturating_add(weights.get(i).copied().unwrap_or(1));
        }
        self.len = len;
    }

    pub fn get(&self, label: u32) -> u32 {
        self.sums[label as usize]
    }

    /// Each label and its sum.
    #[inline]
    pub fn sums(&self) -> impl Iterator<Item = (u32, u32)> {
        let sums = &self.sums[..];
        self.seen[..self.len].iter().map(move |&label| (label, sums[label as usize]))
    }

    /// Calls `visit` with each label and its sum, and starts afresh.
    #[inline]
    pub fn drain(&mut self, mut visit: impl FnMut(u32, u32)) {
        let sums = &mut self.sums[..];
        for &label in &self.seen[..std::mem::take(&mut self.len)] {
            visit(label, std::mem::take(&mut sums[label as usize]));
        }
    }
}

/// A tally for each thread, kept from one parallel loop to the next.
pub(super) struct Tallies(Vec<Mutex<Tally>>);

impl Tallies {
    pub fn new(graph: &Undirected, labels: usize, threads: usize) -> Result<Self> {
        // A small graph is not worth a thread, and the tallies are not to outweigh a large one.
        let entries = graph.neighbours.len();
        let threads = threads.min(entries / if cfg!(test) { 1 } else { 1 << 18 }).min(2 + entries / labels.max(1));
        (0..threads.max(1)).map(|_| Tally::new(labels).map(Mutex::new)).collect::<Result<_>>().map(Self)
    }

    /// Maps every item, in order. `work` leaves the tally drained.
    pub fn map<I: Send, T: Send>(
        &self,
        items: impl IntoIterator<Item = I>,
        work: impl Fn(&mut Tally, I) -> T + Sync,
    ) -> Result<Vec<T>> {
        let next = AtomicUsize::new(0);
        let tally = || parallel::lock(&self.0[next.fetch_add(1, Relaxed)]);
        parallel::map_with(self.0.len(), items, tally, |tally, item| Ok::<_, Error>(work(tally, item)))
    }

    /// What `work` finds for each of `nodes`, in their order.
    pub fn filter_map<T: Send>(
        &self,
        graph: &Undirected,
        nodes: &[u32],
        labels: &[u32],
        work: impl Fn(&mut Tally, usize) -> Option<T> + Sync,
    ) -> Result<impl Iterator<Item = T>> {
        let chunk = (nodes.len() / (16 * self.0.len())).clamp(16, 4096);
        let found = self.map(nodes.chunks(chunk), |tally, nodes| {
            graph.prefetched(nodes, labels).filter_map(|node| work(tally, node)).collect::<Vec<T>>()
        })?;
        Ok(found.into_iter().flatten())
    }
}
