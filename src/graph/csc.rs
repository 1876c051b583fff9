//! The edges of one type, grouped by destination.

use std::ops::Range;

use crate::error::{Error, Result};
use crate::kernel::DType;
use crate::os::sync::parallel;
use crate::tensor::{Tensor, first_out_of_range};

/// The arrays of one edge type, named as in [`CSC_NAMES`].
pub(crate) type CscTensors = [Tensor; 3];

pub(crate) const CSC_NAMES: [&str; 3] = ["indptr", "indices", "edge_ids"];

/// An integer type that IDs and offsets are stored in.
pub(crate) trait Id: bytemuck::Pod + Into<i64> + Ord + Send + Sync {
    /// `value` fits.
    fn new(value: usize) -> Self;

    /// `self` is not negative.
    #[inline(always)]
    fn get(self) -> usize {
        self.into() as usize
    }
}

impl Id for i32 {
    #[inline(always)]
    fn new(value: usize) -> Self {
        value as Self
    }
}

impl Id for i64 {
    #[inline(always)]
    fn new(value: usize) -> Self {
        value as Self
    }
}

/// IDs or offsets, in 32 bits where they fit.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Ids<'a> {
    Narrow(&'a [i32]),
    Wide(&'a [i64]),
}

/// Evaluates `$body`, once compiled for each width, with `$slice` bound to the slice in `$ids`.
macro_rules! with_ids {
    ($ids:expr, |$slice:ident| $body:expr) => {
        match $ids {
            $crate::graph::Ids::Narrow($slice) => $body,
            $crate::graph::Ids::Wide($slice) => $body,
        }
    };
}
pub(crate) use with_ids;

impl<'a> Ids<'a> {
    pub fn of(tensor: &'a Tensor, len: usize) -> Result<Self> {
        if tensor.shape() != [len] {
            return Err(Error::wrong_shape(
                &tensor.layout().label,
                format!("[{len}]"),
                format!("{:?}", tensor.shape()),
            ));
        }
        if tensor.dtype() == DType::I32 {
            tensor.as_slice().map(Self::Narrow)
        } else {
            tensor.as_slice().map(Self::Wide)
        }
    }

    pub fn len(self) -> usize {
        with_ids!(self, |ids| ids.len())
    }

    #[inline(always)]
    pub fn get(self, index: usize) -> usize {
        with_ids!(self, |ids| ids[index].get())
    }
}

impl<'a> From<&'a [i64]> for Ids<'a> {
    fn from(ids: &'a [i64]) -> Self {
        Self::Wide(ids)
    }
}

/// Compressed sparse columns. The edges into node `v` stand at `indptr[v]..indptr[v + 1]` of the
/// other two arrays, in the order of their IDs.
#[derive(Clone, Copy)]
pub(crate) struct Csc<'a> {
    pub indptr: Ids<'a>,
    /// Each edge's source.
    pub indices: Ids<'a>,
    pub edge_ids: Ids<'a>,
    /// The number of nodes that a source may be.
    pub sources: usize,
}

impl<'a> Csc<'a> {
    pub fn new(tensors: &'a CscTensors, sources: usize, destinations: usize, edges: usize) -> Result<Self> {
        let [indptr, indices, edge_ids] = tensors;
        Ok(Self {
            indptr: Ids::of(indptr, destinations + 1)?,
            indices: Ids::of(indices, edges)?,
            edge_ids: Ids::of(edge_ids, edges)?,
            sources,
        })
    }

    pub fn destinations(&self) -> usize {
        self.indptr.len() - 1
    }

    pub fn column(&self, node: usize) -> Range<usize> {
        self.indptr.get(node)..self.indptr.get(node + 1)
    }

    pub fn ids_are_positions(&self) -> bool {
        with_ids!(self.edge_ids, |ids| ids.iter().enumerate().all(|(position, id)| id.get() == position))
    }

    /// Checks that every offset and ID points where it may, so that no reader has to.
    pub fn check(&self, name: &str) -> Result<()> {
        let edges = self.indices.len();
        let spans_the_edges = self.indptr.get(0) == 0 && self.indptr.get(self.destinations()) == edges;
        if !(spans_the_edges && with_ids!(self.indptr, |indptr| indptr.is_sorted())) {
            return Err(Error::bad_argument(format!("the indptr of {name:?} does not rise from 0 to {edges}")));
        }
        for (ids, what, count) in [(self.indices, "a source", self.sources), (self.edge_ids, "an edge ID", edges)] {
            with_ids!(ids, |ids| parallel::for_each(parallel::ALL_CORES, ids.chunks(1 << 22), |chunk| {
                first_out_of_range(chunk, count).map_or(Ok(()), |at| {
                    Err(Error::bad_argument(format!(
                        "{name:?} has {what} of {}, which is not in 0..{count}",
                        chunk[at]
                    )))
                })
            }))?;
        }
        Ok(())
    }
}
