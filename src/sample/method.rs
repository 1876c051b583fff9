//! The list of the methods of sampling, and the options that they all have.

use serde::{Deserialize, Serialize};

use super::cluster::{ClusterSampler, Clusters};
use super::graph_saint::{GraphSaint, SaintSampler};
use super::hgt::{Hgt, HgtSampler};
use super::metapath2vec::{MetaPath2Vec, MetaPathSampler};
use super::neighbor::{NeighborOptions, NeighborSampler, SubgraphType};
use super::node2vec::{Node2Vec, Node2VecSampler};
use super::sampler::{Sampler, SamplerInputs};
use super::shadow::{Shadow, ShadowSampler};
use super::tensor_table::TensorTable;
use crate::error::Result;
use crate::schema::Schema;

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
    Clusters(Clusters),
    GraphSaint(GraphSaint),
    Shadow(Shadow),
    Hgt(Hgt),
    #[serde(rename = "node2vec")]
    Node2Vec(Node2Vec),
    #[serde(rename = "metapath2vec")]
    MetaPath2Vec(MetaPath2Vec),
}

/// A [method](crate::LoaderBuilder::method) that takes the place of neighbour sampling: [`Clusters`], [`GraphSaint`],
/// [`Shadow`], [`Hgt`], [`Node2Vec`] or [`MetaPath2Vec`].
#[derive(Clone, Debug)]
pub struct SamplingMethod(pub(crate) MethodOptions);

macro_rules! methods_from {
    ($($method:ident),*) => {$(
        impl From<$method> for SamplingMethod {
            fn from(options: $method) -> Self {
                Self(MethodOptions::$method(options))
            }
        }
    )*};
}

methods_from!(Clusters, GraphSaint, Shadow, Hgt, Node2Vec, MetaPath2Vec);

impl Default for MethodOptions {
    fn default() -> Self {
        Self::Neighbor(NeighborOptions::default())
    }
}

impl MethodOptions {
    pub(super) fn build(&self, inputs: &SamplerInputs, tensors: &mut TensorTable) -> Result<AnySampler> {
        match self {
            Self::Neighbor(options) => NeighborSampler::new(options, inputs, tensors).map(AnySampler::Neighbor),
            Self::Clusters(options) => ClusterSampler::new(options, inputs, tensors).map(AnySampler::Clusters),
            Self::GraphSaint(options) => SaintSampler::new(options, inputs, tensors).map(AnySampler::GraphSaint),
            Self::Shadow(options) => ShadowSampler::new(options, inputs, tensors).map(AnySampler::Shadow),
            Self::Hgt(options) => HgtSampler::new(options, inputs, tensors).map(AnySampler::Hgt),
            Self::Node2Vec(options) => Node2VecSampler::new(options, inputs, tensors).map(AnySampler::Node2Vec),
            Self::MetaPath2Vec(options) => MetaPathSampler::new(options, inputs, tensors).map(AnySampler::MetaPath2Vec),
        }
    }

    /// What messages call it.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Neighbor(_) => "neighbour sampling",
            Self::Clusters(_) => "sampling clusters",
            Self::GraphSaint(_) => "GraphSAINT",
            Self::Shadow(_) => "ShaDow",
            Self::Hgt(_) => "HGT's sampling",
            Self::Node2Vec(_) => "Node2Vec",
            Self::MetaPath2Vec(_) => "MetaPath2Vec",
        }
    }

    pub fn needs_homogeneous_graph(&self) -> bool {
        matches!(self, Self::Clusters(_) | Self::GraphSaint(_) | Self::Shadow(_) | Self::Node2Vec(_))
    }

    /// The node type that the seeds must have, if the method says.
    pub fn seed_type<'a>(&self, schema: &'a Schema) -> Result<Option<&'a str>> {
        if let Self::MetaPath2Vec(options) = self { options.first_type(schema).map(Some) } else { Ok(None) }
    }

    /// Whether each root is to have a subgraph of its own, as it always has in temporal sampling.
    pub(super) fn is_disjoint(&self) -> bool {
        matches!(self, Self::Neighbor(options) if options.mode.disjoint)
    }

    /// Whether a subgraph gets the reverses of the edges that were sampled.
    pub(super) fn adds_reverses(&self) -> bool {
        matches!(self, Self::Neighbor(options) if options.mode.subgraph_type == SubgraphType::Bidirectional)
    }
}

/// A sampler as data, which can be sent to another process.
#[derive(Serialize, Deserialize)]
pub(super) enum AnySampler {
    Neighbor(NeighborSampler),
    Clusters(ClusterSampler),
    GraphSaint(SaintSampler),
    Shadow(ShadowSampler),
    Hgt(HgtSampler),
    Node2Vec(Node2VecSampler),
    MetaPath2Vec(MetaPathSampler),
}

impl AnySampler {
    pub fn get(&self) -> &dyn Sampler {
        match self {
            Self::Neighbor(sampler) => sampler,
            Self::Clusters(sampler) => sampler,
            Self::GraphSaint(sampler) => sampler,
            Self::Shadow(sampler) => sampler,
            Self::Hgt(sampler) => sampler,
            Self::Node2Vec(sampler) => sampler,
            Self::MetaPath2Vec(sampler) => sampler,
        }
    }
}
