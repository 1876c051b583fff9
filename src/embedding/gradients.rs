//! Gradients, summed by row.

use std::collections::HashMap;

use crate::error::Result;
use crate::os::budget;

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

    pub fn clear(&mut self) {
        self.positions.clear();
        self.rows.clear();
        self.sums.clear();
    }
}
