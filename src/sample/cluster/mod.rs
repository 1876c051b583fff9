//! Cluster-GCN's batches: some parts of a partition, with all the edges among them.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::adjacency::OnlyEdges;
use super::induced::{EdgeOrder, Induced};
use super::sampler::{Roots, SCRATCH, Sampler, SamplerInputs, Work, subgraph_arrays};
use super::tensor_table::{TensorId, TensorTable};
use crate::batch::{Columns, SampledArray};
use crate::error::{Error, Result};
use crate::graph::index::Parts;
use crate::os::memory::buffer::Buffer;
use crate::schema::OWNERS;

/// Batches of whole parts of a [partitioned](crate::Partitioner) homogeneous graph, with all the edges among them, as in
/// Cluster-GCN.
///
/// The loader's seeds are the numbers of the parts, so its batch size counts those. A batch has their nodes part by part.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
#[must_use]
pub struct Clusters {
    pub(crate) parts: String,
    by_destination: bool,
}

impl Default for Clusters {
    fn default() -> Self {
        Self::of(OWNERS)
    }
}

impl Clusters {
    /// The parts that the dataset has been partitioned into.
    pub fn new() -> Self {
        Self::default()
    }

    /// The parts that the node tensor of this name numbers, from 0.
    pub fn of(tensor: &str) -> Self {
        Self { parts: tensor.into(), by_destination: false }
    }

    /// Whether a batch's edges are sorted by their destinations. By default they are by their sources.
    pub fn by_destination(self, by_destination: bool) -> Self {
        Self { by_destination, ..self }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct ClusterSampler {
    edges: OnlyEdges,
    parts: TensorId,
    by_destination: bool,
}

struct ClusterScratch {
    nodes: Buffer<i64>,
    subgraph: Induced,
}

impl ClusterSampler {
    pub fn new(options: &Clusters, inputs: &SamplerInputs, tensors: &mut TensorTable) -> Result<Self> {
        let parts = inputs.guides.parts.clone().ok_or_else(|| Error::internal("the parts were not looked up"))?;
        let parts = tensors.hold(parts);
        Ok(Self {
            edges: OnlyEdges::new(inputs.graph, tensors)?,
            parts: tensors.add(&parts.arrays),
            by_destination: options.by_destination,
        })
    }
}

impl Sampler for ClusterSampler {
    fn arrays(&self) -> Vec<SampledArray> {
        subgraph_arrays(1, 1)
    }

    fn sample(&self, roots: &Roots, work: &mut Work, out: &mut Columns) -> Result<()> {
        let (csc, parts) = (self.edges.csc(work.tensors)?, Parts::new(work.tensors.several(self.parts))?);
        let make = || ClusterScratch { nodes: Buffer::new(SCRATCH), subgraph: Induced::new() };
        let ClusterScratch { nodes, subgraph } = work.scratch.get(|_| true, make);
        nodes.truncate(0);
        let mut seen = HashSet::new();
        for &part in roots.seeds_alone().1.iter().filter(|&&part| seen.insert(part)) {
            nodes.extend_from_slice(parts.nodes(part as usize))?;
        }
        subgraph.clear();
        subgraph.add(&csc, self.edges.hubs(work.tensors)?, nodes)?;
        subgraph.write(&csc, if self.by_destination { EdgeOrder::ByDestination } else { EdgeOrder::BySource }, out)
    }
}
