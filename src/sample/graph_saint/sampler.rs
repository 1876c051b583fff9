//! The GraphSAINT sampler. Its seeds are the numbers of an epoch's steps, and only vary the random numbers.

use serde::{Deserialize, Serialize};

use super::draws::{Draws, SaintScratch};
use super::norms;
use super::options::GraphSaint;
use crate::batch::{Columns, Owner, SampledArray, name};
use crate::error::{Error, Result};
use crate::kernel::DType;
use crate::sample::induced::EdgeOrder;
use crate::sample::sampler::{Roots, Sampler, SamplerInputs, Work, subgraph_arrays};
use crate::sample::tensor_table::{TensorId, TensorTable};
use crate::tensor::Tensor;

/// Each array of norms, with its owner and the IDs that select its rows.
const NORMS: [(Owner, &str, &str); 2] =
    [(Owner::Nodes(0), "node_norm", name::N_ID), (Owner::Edges(0), "edge_norm", name::E_ID)];

#[derive(Serialize, Deserialize)]
pub(in crate::sample) struct SaintSampler {
    draws: Draws,
    count: usize,
    norms: Option<TensorId>,
}

impl SaintSampler {
    pub fn new(options: &GraphSaint, inputs: &SamplerInputs, tensors: &mut TensorTable) -> Result<Self> {
        if inputs.batch_size == 0 {
            return Err(Error::bad_argument("the batch size must be at least 1"));
        }
        let draws = Draws::new(options, inputs.graph, tensors)?;
        let norms = (options.coverage > 0).then(|| norms::estimate(options, &draws, inputs, tensors)).transpose()?;
        let norms = norms.map(|index| tensors.hold(index));
        Ok(Self { draws, count: inputs.batch_size, norms: norms.map(|index| tensors.add(&index.arrays)) })
    }

    /// Those of all nodes, and of all edges.
    pub fn norms<'a>(&self, tensors: &'a TensorTable) -> Option<&'a [Tensor; 2]> {
        self.norms.map(|norms| tensors.several(norms))
    }
}

impl Sampler for SaintSampler {
    fn arrays(&self) -> Vec<SampledArray> {
        let mut arrays = subgraph_arrays(1, 1);
        if self.norms.is_some() {
            arrays.extend(NORMS.map(|(owner, name, _)| (owner, name)));
        }
        arrays
    }

    fn sample(&self, roots: &Roots, work: &mut Work, out: &mut Columns) -> Result<()> {
        let scratch = work.scratch.get(|_| true, SaintScratch::new);
        let count = self.count.saturating_mul(roots.seeds_alone().1.len());
        self.draws.subgraph(count, roots.key, work.tensors, scratch)?;
        scratch.subgraph.write(&self.draws.edges.csc(work.tensors)?, EdgeOrder::BySource, out)?;
        for (whole, (owner, name, ids)) in self.norms(work.tensors).into_iter().flatten().zip(NORMS) {
            let ids = out.ids(owner, ids).unwrap_or_default().to_vec();
            whole.gather(&ids, out.write(owner, name, DType::F32, &[ids.len()])?)?;
        }
        Ok(())
    }
}
