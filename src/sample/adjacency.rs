//! Putting a graph's edges, and the index of their hubs, in a table, and reading them there.

use serde::{Deserialize, Serialize};

use super::tensor_table::{TensorId, TensorTable};
use crate::error::Result;
use crate::graph::index::{self, Adjacency, Hubs};
use crate::graph::{Csc, Graph};
use crate::tensor::Tensor;

pub(super) fn csc(tensors: &TensorTable, at: TensorId, neighbours: usize) -> Result<Csc<'_>> {
    Adjacency::csc_of(tensors.several(at), neighbours)
}

/// The edges of each type, by their destinations.
pub(crate) fn incoming(graph: &Graph) -> Result<Vec<Adjacency>> {
    let adjacency = |(edge_type, csc): (_, &[Tensor; 3])| {
        Ok(Adjacency { tensors: csc.clone(), neighbours: graph.schema().endpoints(edge_type)?[0].count })
    };
    graph.schema().edge_types().iter().zip(graph.tensors()).map(adjacency).collect()
}

/// Indexes the hubs of each type that has any.
pub(super) fn add_hubs(edges: &[Adjacency], tensors: &mut TensorTable) -> Result<Vec<Option<TensorId>>> {
    let index = tensors.hold(index::by_neighbour(edges)?);
    let of_type = |k: usize| index.arrays.as_chunks::<3>().0.get(k).filter(|[starts, ..]| starts.rows() > 0);
    Ok((0..edges.len()).map(|k| of_type(k).map(|arrays| tensors.add(arrays))).collect())
}

pub(super) fn hubs(tensors: &TensorTable, at: Option<TensorId>) -> Result<Option<Hubs<'_>>> {
    at.map(|at| Hubs::new(tensors.several(at))).transpose()
}

/// Adds the edges of each type by their sources.
pub(super) fn add_outgoing(graph: &Graph, tensors: &mut TensorTable) -> Result<Vec<TensorId>> {
    let index = tensors.hold(index::outgoing(&incoming(graph)?)?);
    Ok(index.arrays.chunks(3).map(|csc| tensors.add(csc)).collect())
}

/// The in-edges of a homogeneous graph, with its hubs.
#[derive(Serialize, Deserialize)]
pub(super) struct OnlyEdges {
    csc: TensorId,
    hubs: Option<TensorId>,
    nodes: usize,
}

impl OnlyEdges {
    pub fn new(graph: &Graph, tensors: &mut TensorTable) -> Result<Self> {
        let edges = incoming(graph)?;
        Ok(Self { csc: tensors.add(&edges[0].tensors), hubs: add_hubs(&edges, tensors)?[0], nodes: graph.num_nodes() })
    }

    pub fn csc<'a>(&self, tensors: &'a TensorTable) -> Result<Csc<'a>> {
        csc(tensors, self.csc, self.nodes)
    }

    pub fn hubs<'a>(&self, tensors: &'a TensorTable) -> Result<Option<Hubs<'a>>> {
        hubs(tensors, self.hubs)
    }
}
