//! Gradients, summed by row, and the rules that combine them.

use std::collections::HashMap;

use crate::error::Result;
use crate::os::memory::budget;

/// What becomes of several gradients for one row in one step, from whichever ranks and calls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Duplicates {
    /// They are averaged, as in DGL.
    Mean,
    /// They are summed.
    Sum,
    /// They are summed within each rank and averaged over all ranks, as in PyTorch's `DistributedDataParallel`. A rank
    /// that has none counts too.
    #[default]
    MeanOfRanks,
}

impl Duplicates {
    /// What the sum of a row's `count` gradients is divided by, where `ranks` ranks train.
    pub(super) fn divisor(self, count: i64, ranks: usize) -> f32 {
        match self {
            Self::Mean => count as f32,
            Self::Sum => 1.0,
            Self::MeanOfRanks => ranks as f32,
        }
    }
}

/// One gradient for each of some rows, as an optimizer would get it.
#[derive(Debug)]
pub struct CombinedGradients {
    /// The rows.
    pub ids: Vec<i64>,
    /// How many gradients were combined for each.
    pub counts: Vec<i64>,
    /// The gradients, row after row.
    pub values: Vec<f32>,
}

/// Rows keep the order in which they were first added, so sums have the same bits in every run.
#[derive(Debug, Default)]
pub(super) struct Gradients {
    positions: HashMap<i64, usize>,
    /// Each row's ID, and how many gradients its sum has.
    pub rows: Vec<[i64; 2]>,
    pub sums: Vec<f32>,
}

impl Gradients {
    /// Refuses to add or copy `rows` of this width where the lists, which double, would have no room.
    pub fn require_room(rows: usize, width: usize) -> Result<()> {
        budget::require_for_heap(2 * rows * (width * size_of::<f32>() + 6 * size_of::<i64>()), "the gradients")
    }

    pub fn add(&mut self, [id, count]: [i64; 2], sum: &[f32]) {
        let position = *self.positions.entry(id).or_insert(self.rows.len());
        if position == self.rows.len() {
            self.rows.push([id, count]);
            return self.sums.extend_from_slice(sum);
        }
        self.rows[position][1] += count;
        self.sums[position * sum.len()..].iter_mut().zip(sum).for_each(|(total, value)| *total += value);
    }

    /// Appends a row and its sum to the lists. One that has no gradient gets a single one of zeros.
    pub fn copy_row(&self, id: i64, width: usize, rows: &mut Vec<[i64; 2]>, sums: &mut Vec<f32>) {
        let Some(&position) = self.positions.get(&id) else {
            rows.push([id, 1]);
            return sums.resize(sums.len() + width, 0.0);
        };
        rows.push(self.rows[position]);
        sums.extend_from_slice(&self.sums[position * width..][..width]);
    }

    pub fn clear(&mut self) {
        self.positions.clear();
        self.rows.clear();
        self.sums.clear();
    }
}
