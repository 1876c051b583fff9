//! Picking some edges at each of many nodes, in passes that prefetch ahead.

use std::ops::Range;

use super::sampler::{AHEAD, SCRATCH};
use super::uniform::Uniform;
use crate::error::Result;
use crate::graph::{Csc, Id, with_ids};
use crate::os::cpu::prefetch_item;
use crate::os::memory::buffer::Buffer;
use crate::random::Rng;

/// The edges that were picked last.
pub(super) struct Picks {
    /// The first position and the length of each node's column.
    pub columns: Buffer<[usize; 2]>,
    /// Where each node's picks end.
    ends: Buffer<usize>,
    /// Each pick's position in the CSC.
    pub positions: Buffer<i64>,
    /// Each pick's other end.
    pub neighbors: Buffer<i64>,
    uniform: Uniform,
}

impl Picks {
    pub fn new() -> Self {
        Self {
            columns: Buffer::new(SCRATCH),
            ends: Buffer::new(SCRATCH),
            positions: Buffer::new(SCRATCH),
            neighbors: Buffer::new(SCRATCH),
            uniform: Uniform::new(),
        }
    }

    /// Takes all the edges of a node that has at most `most`, and so many at random of any other.
    pub fn pick(&mut self, csc: &Csc, nodes: &[i64], most: usize, replace: bool, rng: &mut Rng) -> Result<()> {
        find_columns(csc, nodes, &mut self.columns)?;
        self.ends.resize(nodes.len())?;
        let mut total = 0;
        for (end, [_, len]) in self.ends.iter_mut().zip(self.columns.iter()) {
            total += most.min(*len);
            *end = total;
        }
        self.positions.resize(total)?;
        let (positions, mut first) = (&mut self.positions[..], 0);
        for (&column, &end) in self.columns.iter().zip(self.ends.iter()) {
            self.uniform.pick(column, replace && column[1] > most, rng, &mut positions[first..end])?;
            first = end;
        }
        self.neighbors.resize(total)?;
        self.neighbors.copy_from_slice(&self.positions);
        with_ids!(csc.indices, |indices| read_at(indices, &mut self.neighbors));
        Ok(())
    }

    /// The picks of the node that had this place among the nodes.
    pub fn of(&self, place: usize) -> Range<usize> {
        place.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[place]
    }

    /// Moves each walker along one of its node's edges. One whose node has none stays.
    pub fn step(&mut self, csc: &Csc, walkers: &mut [i64], rng: &mut Rng) -> Result<()> {
        self.pick(csc, walkers, 1, true, rng)?;
        let moving = walkers.iter_mut().zip(self.columns.iter()).filter(|(_, [_, len])| *len > 0);
        moving.zip(self.neighbors.iter()).for_each(|((walker, _), &next)| *walker = next);
        Ok(())
    }
}

/// The first position and the length of each node's column.
pub(super) fn find_columns(csc: &Csc, nodes: &[i64], columns: &mut Buffer<[usize; 2]>) -> Result<()> {
    columns.resize(nodes.len())?;
    with_ids!(csc.indptr, |indptr| for (i, column) in columns.iter_mut().enumerate() {
        prefetch_item(indptr, nodes[(i + AHEAD).min(nodes.len() - 1)] as usize);
        let (start, end) = (indptr[nodes[i] as usize].get(), indptr[nodes[i] as usize + 1].get());
        *column = [start, end - start];
    });
    Ok(())
}

/// Replaces each of `positions` by the element there.
pub(super) fn read_at<T: Id>(elements: &[T], positions: &mut [i64]) {
    for i in 0..positions.len() {
        if let Some(&later) = positions.get(i + AHEAD) {
            prefetch_item(elements, later as usize);
        }
        positions[i] = elements[positions[i] as usize].into();
    }
}
