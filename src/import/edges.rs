//! The edge list of an import.

use super::arrays::Array;
use crate::error::{Error, Result};
use crate::graph::unpaired_edges;
use crate::os::buffer::Buffer;
use crate::progress::Progress;
use crate::tensor::DType;

/// Every edge's source, and then every edge's destination.
pub(super) struct EdgeList(Buffer<i64>);

impl EdgeList {
    /// Reads an array of shape `[2, E]` or `[E, 2]`.
    pub fn read(array: &Array, progress: &Progress) -> Result<Self> {
        let (edges, transpose) = match array.header.shape[..] {
            [2, edges] => (edges, false),
            [edges, 2] => (edges, true),
            ref shape => return Err(Error::wrong_shape(array.label(), "shape [2, E] or [E, 2]", format!("{shape:?}"))),
        };
        if !array.header.dtype.is_integer() {
            return Err(Error::wrong_dtype(array.label(), "integer", array.header.dtype));
        }
        let mut ends = Buffer::zeroed(2 * edges, "the edge list")?;
        let step = progress.step("reading the edges", array.header.data_bytes());
        array.read(DType::I64, transpose, bytemuck::cast_slice_mut(&mut ends), &step)?;
        Ok(Self(ends))
    }

    pub fn len(&self) -> usize {
        self.0.len() / 2
    }

    pub fn ends(&self) -> [&[i64]; 2] {
        self.0.split_at(self.len()).into()
    }

    /// The fewest nodes that the edges need.
    pub fn least_nodes(&self) -> usize {
        self.0.iter().copied().fold(-1, i64::max).cast_unsigned().wrapping_add(1) as usize
    }

    /// Appends the reverse of each edge that has none, and gives the IDs of those edges.
    pub fn add_reverses(&mut self, nodes: usize, progress: &Progress) -> Result<Buffer<i64>> {
        let unpaired = unpaired_edges(nodes, self.ends(), progress)?;
        let (own, all) = (self.len(), self.len() + unpaired.len());
        self.0.resize(2 * all)?;
        self.0.copy_within(own..2 * own, all);
        let (sources, destinations) = self.0.split_at_mut(all);
        for (&edge, added) in unpaired.iter().zip(own..) {
            (sources[added], destinations[added]) = (destinations[edge as usize], sources[edge as usize]);
        }
        Ok(unpaired)
    }
}
