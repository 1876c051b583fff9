//! Graphs: a schema, and frozen arrays that list the edges into each node.

mod aggregate;
mod bit_set;
mod build;
mod csc;
mod degrees;
pub(crate) mod index;
mod neighbors;
#[cfg(test)]
pub(crate) mod tests;

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex};

pub(crate) use bit_set::BitSet;
pub use build::GraphBuilder;
pub(crate) use build::{check_edges, repeated_edges, unpaired_edges};
pub(crate) use csc::{CSC_NAMES, Csc, CscTensors, Id, Ids, with_ids};
pub use degrees::Degrees;
pub(crate) use index::write_edge_index;
pub use neighbors::Aggregate;
pub(crate) use neighbors::{Neighbors, Rows, total_dtype};

use crate::error::{Error, Result};
use crate::os::cache_lock::lock_cache;
use crate::schema::Schema;
use crate::tensor::Tensor;

/// A directed graph in frozen shared memory. A clone is another handle to the same memory.
///
/// IDs are 64-bit in every call, and are stored in 32 bits where they fit.
///
/// ```
/// let graph = hivemem::Graph::from_edges(3, &[0, 1, 2], &[1, 2, 1])?;
/// assert_eq!(Vec::from_iter(graph.in_edges(None, 1)?), [(0, 0), (2, 2)]);
/// # Ok::<(), hivemem::Error>(())
/// ```
#[derive(Clone)]
pub struct Graph(Arc<Inner>);

struct Inner {
    schema: Schema,
    /// One for each edge type.
    csc: Vec<CscTensors>,
    /// For each edge type that has been looked at, [`Graph::ids_are_positions`].
    ids_are_positions: Mutex<HashMap<usize, bool>>,
}

impl Graph {
    fn of(schema: Schema, csc: Vec<CscTensors>) -> Self {
        Self(Arc::new(Inner { schema, csc, ids_are_positions: Mutex::default() }))
    }

    /// A graph from arrays that came from outside, and so are checked.
    pub(crate) fn from_csc(schema: Schema, csc: Vec<CscTensors>) -> Result<Self> {
        let graph = Self::of(schema, csc);
        for (position, edge_type) in graph.schema().edge_types().iter().enumerate() {
            graph.csc_at(position)?.check(&edge_type.name())?;
        }
        Ok(graph)
    }

    /// A graph from frozen arrays whose contents another process has checked.
    pub(crate) fn from_checked_csc(schema: Schema, csc: Vec<CscTensors>) -> Result<Self> {
        if csc.len() != schema.edge_types().len() {
            return Err(Error::wrong_shape(
                "the graph",
                format!("{} edge types", schema.edge_types().len()),
                csc.len(),
            ));
        }
        Ok(Self::of(schema, csc))
    }

    /// The node and edge types.
    pub fn schema(&self) -> &Schema {
        &self.0.schema
    }

    /// The number of nodes, of all types together.
    pub fn num_nodes(&self) -> usize {
        self.schema().node_types().iter().map(|t| t.count).sum()
    }

    /// The number of edges, of all types together.
    pub fn num_edges(&self) -> usize {
        self.schema().edge_types().iter().map(|t| t.count).sum()
    }

    /// The size of the graph's arrays.
    pub fn bytes(&self) -> usize {
        self.0.csc.iter().flatten().map(Tensor::bytes).sum()
    }

    /// The source and the ID of each edge into `node`, in the order of the IDs.
    ///
    /// Here and below, `edge_type` is a type's [name](crate::EdgeType::name), or `None` in a graph
    /// that has only one.
    pub fn in_edges<'t>(
        &self,
        edge_type: impl Into<Option<&'t str>>,
        node: i64,
    ) -> Result<impl ExactSizeIterator<Item = (i64, i64)>> {
        let csc = self.csc(edge_type.into())?;
        if node as u64 >= csc.destinations() as u64 {
            return Err(Error::out_of_range("the node", node, "its type", csc.destinations(), "nodes"));
        }
        Ok(csc.column(node as usize).map(move |at| (csc.indices.get(at) as i64, csc.edge_ids.get(at) as i64)))
    }

    /// How many edges of this type enter each node of its destination type.
    pub fn in_degrees<'t>(&self, edge_type: impl Into<Option<&'t str>>) -> Result<Vec<i64>> {
        degrees::incoming(&self.csc(edge_type.into())?)
    }

    /// How many edges of this type leave each node of its source type.
    pub fn out_degrees<'t>(&self, edge_type: impl Into<Option<&'t str>>) -> Result<Vec<i64>> {
        degrees::outgoing(&self.csc(edge_type.into())?)
    }

    pub(crate) fn csc(&self, edge_type: Option<&str>) -> Result<Csc<'_>> {
        self.csc_at(self.schema().named_or_only_edge_type(edge_type)?)
    }

    pub(crate) fn csc_at(&self, position: usize) -> Result<Csc<'_>> {
        let schema = self.schema();
        let [sources, destinations] = schema.ends(position).map(|node_type| schema.node_types()[node_type].count);
        Csc::new(&self.0.csc[position], sources, destinations, schema.edge_types()[position].count)
    }

    /// Whether each edge's ID is its position in the CSC, as where the edges came sorted by their destinations. A
    /// sampler then need not read the IDs, which is half of its misses in the cache.
    pub(crate) fn ids_are_positions(&self, position: usize) -> Result<bool> {
        if let Some(known) = lock_cache(&self.0.ids_are_positions).and_then(|all| all.get(&position).copied()) {
            return Ok(known);
        }
        let found = self.csc_at(position)?.ids_are_positions();
        if let Some(mut all) = lock_cache(&self.0.ids_are_positions) {
            all.insert(position, found);
        }
        Ok(found)
    }

    pub(crate) fn tensors(&self) -> &[CscTensors] {
        &self.0.csc
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Graph").field(self.schema()).finish()
    }
}
