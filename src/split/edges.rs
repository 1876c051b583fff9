//! The edges of one type as a list, and copies of chosen rows.

use crate::error::Result;
use crate::graph::{Graph, write_edge_index};
use crate::os::memory::buffer::Buffer;
use crate::tensor::Tensor;

/// All the sources by the edges' IDs, and then all the destinations.
pub(super) struct EdgeList(Buffer<i64>);

impl EdgeList {
    pub fn of(graph: &Graph, edge_type: usize) -> Result<Self> {
        let csc = graph.csc_at(edge_type)?;
        let mut ends = Buffer::zeroed(2 * csc.indices.len(), "the edge list")?;
        write_edge_index(&csc, &mut ends)?;
        Ok(Self(ends))
    }

    pub fn len(&self) -> usize {
        self.0.len() / 2
    }

    pub fn ends(&self, edge: usize) -> [i64; 2] {
        [self.0[edge], self.0[self.len() + edge]]
    }

    /// The sources and the destinations of these edges.
    pub fn ends_of(&self, edges: &[i64]) -> [Vec<i64>; 2] {
        [0, 1].map(|end| edges.iter().map(|&edge| self.ends(edge as usize)[end]).collect())
    }
}

/// Frozen copies of these rows of each tensor, in one segment.
pub(super) fn copy_rows(wanted: &[(&Tensor, &[i64])]) -> Result<Vec<Tensor>> {
    if wanted.is_empty() {
        return Ok(Vec::new());
    }
    let mut layouts = Vec::new();
    for (tensor, rows) in wanted {
        let mut layout = tensor.layout().clone();
        layout.set_rows(rows.len())?;
        layouts.push(layout);
    }
    Tensor::pack("the rows of a part of a dataset", layouts, |parts| {
        wanted.iter().zip(parts).try_for_each(|((tensor, rows), out)| tensor.gather(rows, out))
    })
}
