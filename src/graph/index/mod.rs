//! Other arrangements of a graph's edges, which some kinds of sampling need.
//!
//! An index is a pure function of frozen tensors, and is frozen itself. So all who ask for the same
//! one share it for as long as any of them holds it, and forked ranks inherit it with no copy.

mod ends;
mod hubs;
mod number;
mod parts;
mod timed;
mod weighted;

use std::ops::Range;
use std::sync::{Arc, Mutex, Weak};

pub(crate) use ends::{edge_list, outgoing, write_edge_index};
pub(crate) use hubs::{HubColumn, Hubs, by_neighbour};
pub(crate) use number::{Clock, Limit, Number, Numbers};
pub(crate) use parts::{Parts, by_part};
pub(crate) use timed::{Timed, by_time};
pub(crate) use weighted::{Weights, by_weight};

use super::Csc;
use crate::error::Result;
use crate::graph::CscTensors;
use crate::kernel::DType;
use crate::os::cache_lock::lock_cache;
use crate::tensor::Tensor;

/// A thread takes about this many edges at a time.
const GRAIN: usize = if cfg!(test) { 16 } else { 1 << 18 };

static LIVING: Mutex<Vec<Weak<Index>>> = Mutex::new(Vec::new());

/// Frozen arrays, and what they were made from.
#[derive(Debug)]
pub(crate) struct Index {
    /// All that the arrays depend on besides the inputs.
    name: String,
    /// Held, so that no other tensor can come to have their addresses.
    inputs: Vec<Tensor>,
    pub arrays: Vec<Tensor>,
}

impl Index {
    /// The living index of this name and these inputs, or else the one that `build` makes.
    pub fn shared<'a>(
        name: String,
        inputs: impl IntoIterator<Item = &'a Tensor>,
        build: impl FnOnce() -> Result<Vec<Tensor>>,
    ) -> Result<Arc<Self>> {
        let inputs: Vec<Tensor> = inputs.into_iter().cloned().collect();
        let identity = |tensor: &Tensor| Some((tensor.view().ok()?.as_bytes().as_ptr_range(), tensor.dtype()));
        let same =
            |index: &Arc<Self>| index.name == name && index.inputs.iter().map(identity).eq(inputs.iter().map(identity));
        let living = lock_cache(&LIVING).map(|living| living.clone()).unwrap_or_default();
        if let Some(index) = living.iter().filter_map(Weak::upgrade).find(same) {
            return Ok(index);
        }
        let index = Arc::new(Self { arrays: build()?, name, inputs });
        if let Some(mut living) = lock_cache(&LIVING) {
            living.retain(|index| index.strong_count() > 0);
            living.push(Arc::downgrade(&index));
        }
        Ok(index)
    }
}

/// The tensor itself if it lends its memory, or else a copy of it as it is now, which does.
pub(crate) fn readable(tensor: &Tensor) -> Result<Tensor> {
    if tensor.view().is_ok() { Ok(tensor.clone()) } else { tensor.to_frozen() }
}

/// The edges of one type, grouped by one of their ends.
#[derive(Clone, Debug)]
pub(crate) struct Adjacency {
    pub tensors: CscTensors,
    /// The number of nodes that the other end may be.
    pub neighbours: usize,
}

impl Adjacency {
    pub fn csc(&self) -> Result<Csc<'_>> {
        Self::csc_of(&self.tensors, self.neighbours)
    }

    pub fn csc_of(tensors: &CscTensors, neighbours: usize) -> Result<Csc<'_>> {
        Csc::new(tensors, neighbours, tensors[0].rows() - 1, tensors[1].rows())
    }
}

fn id_dtype(largest: usize) -> DType {
    if largest > i32::MAX as usize { DType::I64 } else { DType::I32 }
}

/// Cuts the columns into runs of work, each as its nodes and the number of its edges.
fn runs(csc: Csc) -> impl Iterator<Item = (Range<usize>, usize)> {
    let mut first = 0;
    std::iter::from_fn(move || {
        let last = csc.destinations().checked_sub(1).filter(|&last| first <= last)?;
        let start = csc.indptr.get(first);
        let end = 1 + (first..last).find(|&node| csc.indptr.get(node + 1) - start >= GRAIN).unwrap_or(last);
        Some((std::mem::replace(&mut first, end)..end, csc.indptr.get(end) - start))
    })
}

/// What is left to fill of an array of 32-bit or 64-bit integers.
struct Unfilled<'a> {
    bytes: &'a mut [u8],
    dtype: DType,
}

impl Unfilled<'_> {
    /// Takes `len` elements off the front.
    fn take(&mut self, len: usize) -> Self {
        let front;
        (front, self.bytes) = std::mem::take(&mut self.bytes).split_at_mut(len * self.dtype.size());
        Self { bytes: front, dtype: self.dtype }
    }

    /// `value` fits.
    #[inline]
    fn set(&mut self, index: usize, value: i64) {
        match self.dtype {
            DType::I32 => self.bytes.as_chunks_mut().0[index] = (value as i32).to_ne_bytes(),
            _ => self.bytes.as_chunks_mut().0[index] = value.to_ne_bytes(),
        }
    }
}
