//! The longest columns in the order of their neighbours, so that a hub's edge to one node is found by a search.
//!
//! Otherwise each batch that has a hub would read all of the hub's edges, and an epoch around it would take time with
//! the square of their number.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::cast_slice_mut;

use super::{Adjacency, Index, Unfilled, id_dtype};
use crate::error::{Error, Result};
use crate::graph::{Csc, Id, Ids, with_ids};
use crate::kernel::DType;
use crate::os::memory::buffer::Buffer;
use crate::os::sync::parallel::{self, ALL_CORES};
use crate::tensor::{Layout, Tensor};

const WHAT: &str = "the edges of the graph's hubs";
/// A hub's column has at least this many edges. In unit tests, most columns do and are searched.
const LONG: usize = if cfg!(test) { 3 } else { 1024 };
/// A search takes about as long as reading this many edges in a row.
const SEARCH_COST: usize = if cfg!(test) { 0 } else { 64 };

/// The hubs of one edge type.
#[derive(Clone, Copy)]
pub(crate) struct Hubs<'a> {
    /// Where each hub's column starts in the CSC.
    starts: &'a [i64],
    /// Where it starts in `order`, and then where the last one ends.
    offsets: &'a [i64],
    /// Each column's positions in the CSC, by neighbour and then by position.
    order: Ids<'a>,
}

/// One hub's edges, or a leading part of them.
#[derive(Clone, Copy)]
pub(crate) struct HubColumn<'a> {
    neighbours: Ids<'a>,
    order: Ids<'a>,
    /// Its part of `order`.
    range: [usize; 2],
    /// Edges from this position on do not count.
    end: usize,
}

impl<'a> Hubs<'a> {
    pub fn new([starts, offsets, order]: &'a [Tensor; 3]) -> Result<Self> {
        Ok(Self { starts: starts.as_slice()?, offsets: offsets.as_slice()?, order: Ids::of(order, order.rows())? })
    }

    /// The first `len` edges of the column at `start`, unless reading them all is quicker than so many searches.
    pub fn column(self, neighbours: Ids<'a>, [start, len]: [usize; 2], searches: usize) -> Option<HubColumn<'a>> {
        if len < LONG || len <= searches * SEARCH_COST {
            return None;
        }
        let hub = self.starts.binary_search(&(start as i64)).ok()?;
        let range = [hub, hub + 1].map(|hub| self.offsets[hub] as usize);
        Some(HubColumn { neighbours, order: self.order, range, end: start + len })
    }
}

impl HubColumn<'_> {
    /// All of the hub's edges.
    pub fn whole(self) -> Self {
        Self { end: usize::MAX, ..self }
    }

    /// The positions of the edges to `neighbour`, in order.
    pub fn positions(self, neighbour: usize) -> impl Iterator<Item = usize> {
        self.positions_after(neighbour, |_| false)
    }

    /// Like [`positions`](Self::positions), without the leading ones that are `skipped`.
    pub fn positions_after(self, neighbour: usize, skipped: impl Fn(usize) -> bool) -> impl Iterator<Item = usize> {
        let Self { neighbours, order, range: [first, last], end } = self;
        let is_before = |at: usize| neighbours.get(at) < neighbour || neighbours.get(at) == neighbour && skipped(at);
        let before = with_ids!(order, |order| order[first..last].partition_point(|at| is_before(at.get())));
        let rest = (first + before..last).map(move |i| order.get(i));
        rest.take_while(move |&at| at < end && neighbours.get(at) == neighbour)
    }
}

/// For each type, the three arrays of [`Hubs`]. Where no type has a hub, there are no arrays at all.
pub(crate) fn by_neighbour(types: &[Adjacency]) -> Result<Arc<Index>> {
    Index::shared("hubs by neighbour".into(), types.iter().flat_map(|edges| &edges.tensors), || {
        let cscs = types.iter().map(Adjacency::csc).collect::<Result<Vec<_>>>()?;
        let long_columns = |csc: &Csc| {
            Vec::from_iter((0..csc.destinations()).map(|node| csc.column(node)).filter(|column| column.len() >= LONG))
        };
        let hubs = Vec::from_iter(cscs.iter().map(long_columns));
        if hubs.iter().all(Vec::is_empty) {
            return Ok(Vec::new());
        }
        let layouts = cscs.iter().zip(&hubs).flat_map(|(csc, columns)| {
            let order = (id_dtype(csc.indices.len()), columns.iter().map(Range::len).sum());
            [(DType::I64, columns.len()), (DType::I64, columns.len() + 1), order]
        });
        let layouts = layouts.map(|(dtype, len)| Layout::new(WHAT, dtype, &[len])).collect::<Result<_>>()?;
        Tensor::pack(WHAT, layouts, |mut parts| {
            let mut types = cscs.iter().zip(&hubs).zip(parts.as_chunks_mut().0);
            types.try_for_each(|((csc, columns), arrays)| fill(csc, columns, arrays))
        })
    })
}

fn fill(csc: &Csc, columns: &[Range<usize>], [starts, offsets, order]: &mut [&mut [u8]; 3]) -> Result<()> {
    let (starts, offsets): (&mut [i64], &mut [i64]) = (cast_slice_mut(starts), cast_slice_mut(offsets));
    for (hub, column) in columns.iter().enumerate() {
        (starts[hub], offsets[hub + 1]) = (column.start as i64, offsets[hub] + column.len() as i64);
    }
    let mut order = Unfilled { bytes: order, dtype: id_dtype(csc.indices.len()) };
    let work = columns.iter().map(|column| (column.clone(), order.take(column.len())));
    let scratch = || Buffer::<[usize; 2]>::new(WHAT);
    let sorted = parallel::map_with(ALL_CORES, work, scratch, |edges, (column, mut order)| {
        edges.resize(column.len())?;
        edges.iter_mut().zip(column).for_each(|(edge, at)| *edge = [csc.indices.get(at), at]);
        edges.sort_unstable();
        edges.iter().enumerate().for_each(|(i, &[_, at])| order.set(i, at as i64));
        Ok::<_, Error>(())
    });
    sorted.map(drop)
}
