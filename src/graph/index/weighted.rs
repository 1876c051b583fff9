//! Edge weights in the order of the columns, with their running sums.

use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};

use super::{Adjacency, Index, Numbers, runs};
use crate::error::{Error, Result};
use crate::graph::Csc;
use crate::kernel::DType;
use crate::os::sync::parallel::{self, ALL_CORES};
use crate::tensor::{Layout, Tensor};

const WHAT: &str = "the weights of the graph's edges";
const AHEAD: usize = 32;

/// One type's weights, by position in its CSC.
#[derive(Clone, Copy)]
pub(crate) struct Weights<'a> {
    /// Running sums within each column, scaled to end near 2^32, or all 0 where the weights are.
    pub sums: &'a [u32],
    /// Each weight over the greatest of its column. Unlike a step of the sums, it is 0 only where
    /// the weight is.
    pub relative: &'a [f32],
}

impl<'a> Weights<'a> {
    pub fn new([sums, relative]: &'a [Tensor; 2]) -> Result<Self> {
        Ok(Self { sums: cast_slice(sums.as_slice::<i32>()?), relative: relative.as_slice()? })
    }
}

/// For each type and its weights, the two arrays of [`Weights`].
pub(crate) fn by_weight(types: &[(&Adjacency, &Tensor)]) -> Result<Arc<Index>> {
    let inputs = types.iter().flat_map(|&(edges, weights)| edges.tensors.iter().chain([weights]));
    Index::shared("by weight".into(), inputs, || {
        let mut layouts = Vec::new();
        for (_, weights) in types {
            Numbers::new(weights)?.check_weights()?;
            layouts.extend([DType::I32, DType::F32].map(|dtype| Layout::new(WHAT, dtype, &[weights.rows()])));
        }
        Tensor::pack(WHAT, layouts.into_iter().collect::<Result<_>>()?, |mut parts| {
            types.iter().zip(parts.as_chunks_mut().0).try_for_each(|((edges, weights), [sums, relative])| {
                add_up(edges.csc()?, Numbers::new(weights)?, cast_slice_mut(sums), cast_slice_mut(relative))
            })
        })
    })
}

fn add_up(csc: Csc, weights: Numbers, mut sums: &mut [u32], mut relative: &mut [f32]) -> Result<()> {
    let work = runs(csc)
        .map_while(|(nodes, edges)| Some((nodes, sums.split_off_mut(..edges)?, relative.split_off_mut(..edges)?)));
    parallel::map_with(ALL_CORES, work, Vec::new, |column, (nodes, sums, relative)| {
        let first = csc.indptr.get(nodes.start);
        for positions in nodes.map(|node| csc.column(node)) {
            column.clear();
            column.extend(positions.clone().map(|at| {
                weights.prefetch(csc.edge_ids.get((at + AHEAD).min(csc.edge_ids.len() - 1)));
                weights.get(csc.edge_ids.get(at)).to_f64()
            }));
            // Dividing by the greatest first keeps the total finite.
            let greatest = column.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
            let total: f64 = column.iter().map(|weight| weight / greatest).sum();
            if total > 0.0 {
                let mut sum = 0.0;
                for (at, &weight) in (positions.start - first..).zip(&*column) {
                    sum += weight / greatest;
                    sums[at] = (sum / total * f64::from(u32::MAX)) as u32;
                    relative[at] = if weight > 0.0 { ((weight / greatest) as f32).max(f32::MIN_POSITIVE) } else { 0.0 };
                }
            }
        }
        Ok::<_, Error>(())
    })
    .map(drop)
}
