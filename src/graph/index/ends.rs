//! The edges by their IDs, and by their sources.

use std::sync::Arc;

use super::{Adjacency, Index, Unfilled, id_dtype};
use crate::error::{Error, Result};
use crate::graph::build::{CscSize, build_cscs};
use crate::graph::{Csc, Id, Ids, with_ids};
use crate::kernel::DType;
use crate::os::sync::parallel::{self, ALL_CORES};
use crate::progress::Progress;
use crate::tensor::{Layout, Tensor};

const WHAT: &str = "the list of the graph's edges";

/// For each type, the sources and the destinations that it was built from.
pub(crate) fn edge_list(incoming: &[Adjacency]) -> Result<Arc<Index>> {
    Index::shared("edge list".into(), incoming.iter().flat_map(|edges| &edges.tensors), || {
        let cscs = incoming.iter().map(Adjacency::csc).collect::<Result<Vec<_>>>()?;
        let dtypes = |csc: &Csc| [csc.sources, csc.destinations()].map(id_dtype);
        let layouts =
            cscs.iter().flat_map(|csc| dtypes(csc).map(|dtype| Layout::new(WHAT, dtype, &[csc.indices.len()])));
        Tensor::pack(WHAT, layouts.collect::<Result<_>>()?, |mut parts| {
            for (csc, [sources, destinations]) in cscs.iter().zip(parts.as_chunks_mut().0) {
                let [source, destination] = dtypes(csc);
                write_ends(
                    csc,
                    [Unfilled { bytes: sources, dtype: source }, Unfilled { bytes: destinations, dtype: destination }],
                )?;
            }
            Ok(())
        })
    })
}

/// Writes every edge's source and then every edge's destination, each in the order of the edges' IDs.
pub(crate) fn write_edge_index(csc: &Csc, out: &mut [i64]) -> Result<()> {
    let mut out = Unfilled { bytes: bytemuck::cast_slice_mut(out), dtype: DType::I64 };
    write_ends(csc, [out.take(csc.indices.len()), out])
}

/// Each thread reads all the edges, and writes those of its own range of IDs.
fn write_ends(csc: &Csc, mut ends: [Unfilled; 2]) -> Result<()> {
    let edges = csc.indices.len();
    let share = edges.div_ceil(parallel::cores()).max(super::GRAIN);
    let shares = (0..edges).step_by(share).map(|first| {
        let ids = first..edges.min(first + share);
        (ends.each_mut().map(|end| end.take(ids.len())), ids)
    });
    parallel::for_each(ALL_CORES, shares, |([mut sources, mut destinations], ids)| {
        for node in 0..csc.destinations() {
            with_ids!(csc.edge_ids, |edge_ids| for at in csc.column(node) {
                if ids.contains(&edge_ids[at].get()) {
                    sources.set(edge_ids[at].get() - ids.start, csc.indices.get(at) as i64);
                    destinations.set(edge_ids[at].get() - ids.start, node as i64);
                }
            });
        }
        Ok::<_, Error>(())
    })
}

/// For each type, the three arrays of a CSC of the reversed edges, which keep their IDs.
pub(crate) fn outgoing(incoming: &[Adjacency]) -> Result<Arc<Index>> {
    Index::shared("outgoing".into(), incoming.iter().flat_map(|edges| &edges.tensors), || {
        let list = edge_list(incoming)?;
        let ends = list.arrays.iter().map(|ends| Ids::of(ends, ends.rows())).collect::<Result<Vec<_>>>()?;
        let size =
            |csc: Csc| CscSize { sources: csc.destinations(), destinations: csc.sources, edges: csc.indices.len() };
        let sizes = incoming.iter().map(|edges| edges.csc().map(size)).collect::<Result<Vec<_>>>()?;
        let reversed = |k: usize| {
            let (sources, destinations) = (ends[2 * k], ends[2 * k + 1]);
            move |edge: usize| (destinations.get(edge), sources.get(edge))
        };
        let cscs = build_cscs(&sizes, reversed, [false; 2], ALL_CORES, &Progress::default(), "reversing the edges")?;
        Ok(cscs.into_flattened())
    })
}
