//! Laying out the CSC arrays of several edge types in one segment, and filling them.

use super::sort;
use crate::error::Result;
use crate::graph::{CSC_NAMES, CscTensors};
use crate::kernel::DType;
use crate::progress::Progress;
use crate::tensor::{Layout, Tensor};

/// The numbers of nodes at both ends of one type of edges, and the number of those.
pub(in crate::graph) struct CscSize {
    pub sources: usize,
    pub destinations: usize,
    pub edges: usize,
}

/// One CSC for each size, where `edges(k)(i)` is edge `i` of the `k`th.
pub(in crate::graph) fn build_cscs<F: Fn(usize) -> (usize, usize) + Sync>(
    sizes: &[CscSize],
    edges: impl Fn(usize) -> F,
    wide: [bool; 2],
    threads: usize,
    progress: &Progress,
    step: &'static str,
) -> Result<Vec<CscTensors>> {
    let dtype = |largest: usize, wide: bool| if wide || largest > i32::MAX as usize { DType::I64 } else { DType::I32 };
    let dtypes = |size: &CscSize| (dtype(size.sources, wide[0]), dtype(size.edges, wide[1]));
    let mut layouts = Vec::new();
    for size in sizes {
        let (node, edge) = dtypes(size);
        let arrays = [(edge, size.destinations + 1), (node, size.edges), (edge, size.edges)];
        for ((dtype, len), name) in arrays.into_iter().zip(CSC_NAMES) {
            let label = format!("the {name} array of a graph of {} nodes and {} edges", size.destinations, size.edges);
            layouts.push(Layout::new(label, dtype, &[len])?);
        }
    }
    let step = progress.step(step, 2 * sizes.iter().map(|size| size.edges).sum::<usize>());
    let tensors = Tensor::pack("the graph", layouts, |mut parts| {
        for (k, ([indptr, indices, edge_ids], size)) in parts.as_chunks_mut().0.iter_mut().zip(sizes).enumerate() {
            let (node_dtype, edge_dtype) = dtypes(size);
            sort::sort(edges(k), sort::Output { indptr, indices, edge_ids, node_dtype, edge_dtype }, threads, &step)?;
        }
        Ok(())
    })?;
    Ok(tensors.as_chunks().0.to_vec())
}
