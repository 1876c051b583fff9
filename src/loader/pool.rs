//! Batch buffers, kept for reuse. Faulting in fresh pages costs more than the gather that fills them.

use std::sync::Mutex;

use serde::{Deserialize, Serialize};

use super::gather::{RowsOf, Source};
use super::recipe::Recipe;
use crate::error::Result;
use crate::os::cache_lock::lock_cache;
use crate::os::memory::buffer::Buffer;
use crate::sample::Subgraph;
use crate::tensor::Layout;

/// All the IDs of one batch. `A` is an array of them, or where one lies.
#[derive(Serialize, Deserialize)]
pub(super) struct IdArrays<A = Buffer<i64>> {
    pub input_id: A,
    /// The places in `n_id` of the links' sources, and then of their destinations.
    pub links: A,
    pub time_rows: A,
    pub label_rows: A,
    pub subgraph: Subgraph<A>,
}

impl<A> IdArrays<A> {
    pub fn rows(&self, of: RowsOf) -> &A {
        match of {
            RowsOf::Nodes(node_type) => &self.subgraph.nodes[node_type].n_id,
            RowsOf::Edges(edge_type) => &self.subgraph.edges[edge_type].e_id,
            RowsOf::Times => &self.time_rows,
            RowsOf::Labels => &self.label_rows,
        }
    }
}

impl IdArrays {
    pub fn new(node_types: usize, edge_types: usize) -> Self {
        let [input_id, links, time_rows, label_rows] = [(); 4].map(|()| Buffer::new("a batch's seeds"));
        Self { input_id, links, time_rows, label_rows, subgraph: Subgraph::new(node_types, edge_types) }
    }

    pub fn for_recipe(recipe: &Recipe) -> Self {
        Self::new(recipe.topology.nodes.len(), recipe.topology.edge_types())
    }

    /// The same, with what `convert` makes of each array.
    pub fn map<'a, B>(&'a self, mut convert: impl FnMut(&'a Buffer<i64>) -> B) -> IdArrays<B> {
        let [input_id, links, time_rows, label_rows] =
            [&self.input_id, &self.links, &self.time_rows, &self.label_rows].map(&mut convert);
        IdArrays { input_id, links, time_rows, label_rows, subgraph: self.subgraph.map(convert) }
    }
}

pub(super) fn assign(buffer: &mut Buffer<i64>, ids: Vec<i64>) -> Result<()> {
    buffer.resize(ids.len())?;
    buffer.copy_from_slice(&ids);
    Ok(())
}

/// All the private memory of one batch.
pub(super) struct Arrays {
    pub ids: IdArrays,
    /// One for each source.
    pub gathered: Vec<Gathered>,
}

pub(super) struct Gathered {
    pub layout: Layout,
    pub bytes: Buffer<u8>,
}

impl Arrays {
    pub fn new(ids: IdArrays, sources: &[Source]) -> Self {
        let empty = |source: &Source| Gathered { layout: source.layout.clone(), bytes: Buffer::new("a batch's rows") };
        Self { ids, gathered: sources.iter().map(empty).collect() }
    }

    pub fn peak_bytes(&self) -> usize {
        let mut bytes = self.gathered.iter().map(|rows| rows.bytes.peak_bytes()).sum();
        self.ids.map(|ids| bytes += ids.peak_bytes());
        bytes
    }
}

/// Things that are costly to make, and wait to be used again.
pub(super) struct Pool<T> {
    idle: Mutex<Vec<T>>,
    /// Beyond this they are freed, so that holding many batches once does not cost for good.
    most_idle: usize,
}

impl<T> Pool<T> {
    pub fn new(most_idle: usize) -> Self {
        Self { idle: Mutex::default(), most_idle }
    }

    /// The one that was used last. It never waits for one to be given back.
    pub fn take(&self) -> Option<T> {
        lock_cache(&self.idle).and_then(|mut idle| idle.pop())
    }

    pub fn give_back(&self, item: T) {
        if let Some(mut idle) = lock_cache(&self.idle).filter(|idle| idle.len() < self.most_idle) {
            idle.push(item);
        }
    }

    /// What `look` sees in each.
    pub fn each<U>(&self, look: impl Fn(&T) -> U) -> Vec<U> {
        lock_cache(&self.idle).map_or(Vec::new(), |idle| idle.iter().map(look).collect())
    }
}
