//! Columns in the order of time, so that the edges up to a time are a leading part of each.

use std::sync::Arc;

use super::{Adjacency, Clock, Index, Numbers, Unfilled, runs};
use crate::error::{Error, Result};
use crate::kernel::DType;
use crate::os::sync::parallel::{self, ALL_CORES};
use crate::tensor::{Layout, Tensor};

const WHAT: &str = "the graph's edges in the order of time";
const AHEAD: usize = 32;

/// The edges of one type, with their own times, their neighbours' times, or both.
pub(crate) struct Timed<'a> {
    pub edges: &'a Adjacency,
    pub of_edges: Option<&'a Tensor>,
    pub of_neighbours: Option<&'a Tensor>,
}

impl<'a> Timed<'a> {
    pub fn times(&self) -> impl Iterator<Item = &'a Tensor> + use<'a> {
        self.of_edges.into_iter().chain(self.of_neighbours)
    }

    pub fn has_both(&self) -> bool {
        self.times().count() == 2
    }

    fn layouts(&self, clock: Clock) -> Result<[Layout; 4]> {
        let mut ticks = DType::I32;
        for times in self.times() {
            let times = Numbers::new(times)?;
            clock.check(times)?;
            if times.iter().any(|time| i32::try_from(clock.tick(time)).is_err()) {
                ticks = DType::I64;
            }
        }
        let [_, neighbours, ids] = &self.edges.tensors;
        let array = |dtype| Layout::new(WHAT, dtype, ids.shape());
        let own_ticks = if self.has_both() { array(ticks) } else { Layout::new(WHAT, ticks, &[0]) };
        Ok([array(neighbours.dtype())?, array(ids.dtype())?, array(ticks)?, own_ticks?])
    }

    fn sort(&self, clock: Clock, [neighbours, ids, ticks, own_ticks]: &mut [Unfilled; 4]) -> Result<()> {
        let (csc, has_both) = (self.edges.csc()?, self.has_both());
        // The edge at position `at` has the time in row `rows[at]`. Its own comes first.
        let mut sources = Vec::new();
        for (times, rows) in [(self.of_edges, csc.edge_ids), (self.of_neighbours, csc.indices)] {
            sources.extend(times.map(Numbers::new).transpose()?.map(|times| (times, rows)));
        }
        let tick_by = |source: usize, at: usize| {
            let (times, rows) = &sources[source];
            times.prefetch(rows.get((at + AHEAD).min(rows.len() - 1)));
            clock.tick(times.get(rows.get(at)))
        };
        let tick = |at: usize| if has_both { tick_by(0, at).max(tick_by(1, at)) } else { tick_by(0, at) };

        let work = runs(csc).map(|(nodes, edges)| {
            let own_ticks = own_ticks.take(if has_both { edges } else { 0 });
            (nodes, [neighbours.take(edges), ids.take(edges), ticks.take(edges), own_ticks])
        });
        let sorted = parallel::map_with(ALL_CORES, work, Vec::new, |column, (nodes, arrays)| {
            let [mut neighbours, mut ids, mut ticks, mut own_ticks] = arrays;
            let first = csc.indptr.get(nodes.start);
            for positions in nodes.map(|node| csc.column(node)) {
                column.clear();
                column.extend(positions.clone().map(|at| (tick(at), at)));
                column.sort_unstable();
                if has_both {
                    for equal in column.chunk_by_mut(|a, b| a.0 == b.0) {
                        equal.sort_by_key(|&(_, at)| tick_by(0, at));
                    }
                }
                for (to, &(tick, at)) in (positions.start - first..).zip(&*column) {
                    neighbours.set(to, csc.indices.get(at) as i64);
                    ids.set(to, csc.edge_ids.get(at) as i64);
                    ticks.set(to, tick);
                    if has_both {
                        own_ticks.set(to, tick_by(0, at));
                    }
                }
            }
            Ok::<_, Error>(())
        });
        sorted.map(drop)
    }
}

/// For each type, four arrays in the new order: the neighbours, the edges' IDs, their ticks and their own ticks.
///
/// An edge's tick is that of the later of its times. The last array is empty unless it has both. Edges of one tick are
/// in the order of their own ticks, and then of their IDs.
pub(crate) fn by_time(types: &[Timed], clock: Clock) -> Result<Arc<Index>> {
    let inputs = types.iter().flat_map(|timed| timed.edges.tensors.iter().chain(timed.times()));
    let kinds = Vec::from_iter(types.iter().map(|timed| [timed.of_edges.is_some(), timed.of_neighbours.is_some()]));
    Index::shared(format!("by {clock:?} time of edges and neighbours {kinds:?}"), inputs, || {
        let layouts = types.iter().map(|timed| timed.layouts(clock)).collect::<Result<Vec<_>>>()?.into_flattened();
        let dtypes = Vec::from_iter(layouts.iter().map(Layout::dtype));
        Tensor::pack(WHAT, layouts, |parts| {
            let mut arrays =
                Vec::from_iter(parts.into_iter().zip(dtypes).map(|(bytes, dtype)| Unfilled { bytes, dtype }));
            types.iter().zip(arrays.as_chunks_mut().0).try_for_each(|(timed, out)| timed.sort(clock, out))
        })
    })
}
