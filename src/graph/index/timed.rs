//! Columns in the order of time, so that the edges up to a time are a leading part of each.

use std::sync::Arc;

use super::{Adjacency, Clock, Index, Numbers, Unfilled, runs};
use crate::error::{Error, Result};
use crate::graph::{Csc, Ids};
use crate::os::parallel::{self, ALL_CORES};
use crate::tensor::{DType, Layout, Tensor};

const WHAT: &str = "the graph's edges in the order of time";
const AHEAD: usize = 32;

/// Whose time an edge has.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum TimeOf {
    Edge,
    Neighbour,
}

/// For each type and its times, three arrays in the new order: the neighbours, the edges' IDs and
/// their ticks. Edges of one tick are in the order of their IDs.
pub(crate) fn by_time(types: &[(&Adjacency, &Tensor)], of: TimeOf, clock: Clock) -> Result<Arc<Index>> {
    let inputs = types.iter().flat_map(|&(edges, times)| edges.tensors.iter().chain([times]));
    Index::shared(format!("by {clock:?} time of {of:?}"), inputs, || {
        let mut layouts = Vec::new();
        for (edges, times) in types {
            let times = Numbers::new(times)?;
            times.check_times()?;
            let narrow = times.iter().all(|time| i32::try_from(clock.tick(time)).is_ok());
            let [_, neighbours, ids] = &edges.tensors;
            for dtype in [neighbours.dtype(), ids.dtype(), if narrow { DType::I32 } else { DType::I64 }] {
                layouts.push(Layout::new(WHAT, dtype, ids.shape())?);
            }
        }
        let dtypes = Vec::from_iter(layouts.iter().map(Layout::dtype));
        Tensor::pack(WHAT, layouts, |parts| {
            let mut arrays =
                Vec::from_iter(parts.into_iter().zip(dtypes).map(|(bytes, dtype)| Unfilled { bytes, dtype }));
            for ((edges, times), out) in types.iter().zip(arrays.as_chunks_mut().0) {
                let csc = edges.csc()?;
                let rows = if of == TimeOf::Edge { csc.edge_ids } else { csc.indices };
                sort(csc, Numbers::new(times)?, rows, clock, out)?;
            }
            Ok(())
        })
    })
}

/// The edge at position `at` has the time in row `rows[at]` of `times`.
fn sort(csc: Csc, times: Numbers, rows: Ids, clock: Clock, out: &mut [Unfilled; 3]) -> Result<()> {
    let work = runs(csc).map(|(nodes, edges)| (nodes, out.each_mut().map(|array| array.take(edges))));
    parallel::map_with(ALL_CORES, work, Vec::new, |column, (nodes, [mut neighbours, mut ids, mut ticks])| {
        let first = csc.indptr.get(nodes.start);
        for positions in nodes.map(|node| csc.column(node)) {
            column.clear();
            column.extend(positions.clone().map(|at| {
                times.prefetch(rows.get((at + AHEAD).min(rows.len() - 1)));
                (clock.tick(times.get(rows.get(at))), at)
            }));
            column.sort_unstable();
            for (to, &(tick, at)) in (positions.start - first..).zip(&*column) {
                neighbours.set(to, csc.indices.get(at) as i64);
                ids.set(to, csc.edge_ids.get(at) as i64);
                ticks.set(to, tick);
            }
        }
        Ok::<_, Error>(())
    })
    .map(drop)
}
