//! What is to be balanced.

use super::SCRATCH;
use crate::error::Result;
use crate::os::memory::buffer::Buffer;

/// How far a part may be above the mean, in percent.
pub(super) const TOLERANCE: u64 = 3;

/// For each node, cluster or part, its amount of each kind of thing that is balanced. Kind 0 is the
/// number of nodes.
pub(super) struct Weights {
    kinds: usize,
    values: Buffer<u64>,
}

impl Weights {
    pub fn zeros(rows: usize, kinds: usize) -> Result<Self> {
        Ok(Self { kinds, values: Buffer::zeroed(rows.saturating_mul(kinds), SCRATCH)? })
    }

    #[cfg(feature = "metis")]
    pub fn kinds(&self) -> usize {
        self.kinds
    }

    pub fn rows(&self) -> std::slice::ChunksExact<'_, u64> {
        self.values.chunks_exact(self.kinds)
    }

    #[inline]
    pub fn row(&self, row: usize) -> &[u64] {
        &self.values[row * self.kinds..][..self.kinds]
    }

    #[inline]
    pub fn row_mut(&mut self, row: usize) -> &mut [u64] {
        &mut self.values[row * self.kinds..][..self.kinds]
    }

    #[inline]
    pub fn add(&mut self, row: usize, amounts: &[u64]) {
        self.row_mut(row).iter_mut().zip(amounts).for_each(|(sum, amount)| *sum += amount);
    }

    #[inline]
    pub fn transfer(&mut self, from: u32, to: u32, amounts: &[u64]) {
        self.row_mut(from as usize).iter_mut().zip(amounts).for_each(|(sum, amount)| *sum -= amount);
        self.add(to as usize, amounts);
    }

    /// Whether a row stays within `limits` with `amounts` more.
    #[inline]
    pub fn has_room(&self, row: u32, amounts: &[u64], limits: &[u64]) -> bool {
        let mut kinds = self.row(row as usize).iter().zip(amounts).zip(limits);
        kinds.all(|((&sum, &amount), &limit)| amount == 0 || sum + amount <= limit)
    }

    /// The sum of the rows of each label.
    pub fn by_label(&self, labels: &[u32], count: usize) -> Result<Self> {
        let mut sums = Self::zeros(count, self.kinds)?;
        self.rows().zip(labels).for_each(|(row, &label)| sums.add(label as usize, row));
        Ok(sums)
    }

    pub fn totals(&self) -> Vec<u64> {
        (0..self.kinds).map(|kind| self.rows().map(|row| row[kind]).sum()).collect()
    }

    /// The most of each kind that one of `parts` may have.
    pub fn limits(&self, parts: usize) -> Vec<u64> {
        self.totals().into_iter().map(|total| limit(total, parts)).collect()
    }
}

/// The mean and the tolerance, or the mean rounded up where that is more.
pub(super) fn limit(total: u64, parts: usize) -> u64 {
    (total * (100 + TOLERANCE) / (100 * parts as u64)).max(total.div_ceil(parts as u64))
}
