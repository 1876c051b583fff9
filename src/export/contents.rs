//! What an export writes, in any format.

use crate::dataset::Names;
use crate::error::Result;
use crate::graph::{Csc, write_edge_index};
use crate::os::memory::buffer::Buffer;
use crate::tensor::Tensor;

#[derive(Clone)]
pub(super) struct Contents<'a> {
    pub name: String,
    /// Without one, the edges alone are written.
    pub tensor: Option<&'a Tensor>,
    pub rows: Rows<'a>,
    /// What the tensor's integers stand for.
    pub names: Option<Names<'a>>,
}

/// What the rows stand for, with the IDs of their nodes.
#[derive(Clone, Copy)]
pub(super) enum Rows<'a> {
    Plain,
    Nodes(Option<Names<'a>>),
    Edges(Csc<'a>, [Option<Names<'a>>; 2]),
}

/// Takes the next bytes of the file.
pub(super) type ByteSink<'a> = &'a mut dyn FnMut(&[u8]) -> Result<()>;

/// Every edge's source, and then every edge's destination.
pub(super) fn edge_index(csc: &Csc) -> Result<Buffer<i64>> {
    let mut ends = Buffer::zeroed(2 * csc.indices.len(), "the edge list")?;
    write_edge_index(csc, &mut ends)?;
    Ok(ends)
}
