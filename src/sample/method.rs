//! The list of the methods of sampling, and the options that they all have.

use serde::{Deserialize, Serialize};

use super::neighbor::{NeighborOptions, NeighborSampler, SubgraphType};
use super::sampler::{Sampler, SamplerInputs};
use super::tensor_table::TensorTable;
use crate::error::Result;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct SamplerOptions {
    /// The names of the dataset's tensors that guide sampling.
    pub weights: Option<String>,
    pub time: Option<String>,
    pub strictly_before: bool,
    pub time_window: Option<f64>,
    pub reverse_types: Vec<[String; 2]>,
    #[serde(flatten)]
    pub method: MethodOptions,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "method", rename_all = "snake_case")]
pub(crate) enum MethodOptions {
    Neighbor(NeighborOptions),
}

impl Default for MethodOptions {
    fn default() -> Self {
        Self::Neighbor(NeighborOptions::default())
    }
}

impl MethodOptions {
    pub(super) fn build(&self, inputs: &SamplerInputs, tensors: &mut TensorTable) -> Result<AnySampler> {
        match self {
            Self::Neighbor(options) => NeighborSampler::new(options, inputs, tensors).map(AnySampler::Neighbor),
        }
    }

    /// Whether each root is to have a subgraph of its own, as it always has in temporal sampling.
    pub(super) fn is_disjoint(&self) -> bool {
        match self {
            Self::Neighbor(options) => options.mode.disjoint,
        }
    }

    /// Whether a subgraph gets the reverses of the edges that were sampled.
    pub(super) fn adds_reverses(&self) -> bool {
        match self {
            Self::Neighbor(options) => options.mode.subgraph_type == SubgraphType::Bidirectional,
        }
    }
}

/// A sampler as data, which can be sent to another process.
#[derive(Serialize, Deserialize)]
pub(super) enum AnySampler {
    Neighbor(NeighborSampler),
}

impl AnySampler {
    pub fn get(&self) -> &dyn Sampler {
        match self {
            Self::Neighbor(sampler) => sampler,
        }
    }
}
