//! A batch's edges as one bipartite block for each layer of a model.
//!
//! A batch lists its nodes and edges hop by hop, and its edges by the node that was expanded. So every block is a
//! prefix of the one before, and all share one array of pointers.

use crate::error::{Error, Result};

/// The edges that one layer of a model reads, in compressed rows.
///
/// The layer reads the first [`num_sources`](Self::num_sources) nodes of the neighbours' type, and gives an output for
/// the first [`num_destinations`](Self::num_destinations) of the other type. Those are all that the next layer reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Block<'a> {
    pub(super) indptr: &'a [i64],
    pub(super) indices: &'a [i64],
    pub(super) num_sources: usize,
}

impl<'a> Block<'a> {
    /// Destination `i` has the neighbours `indices[indptr[i]..indptr[i + 1]]`.
    pub fn indptr(&self) -> &'a [i64] {
        self.indptr
    }

    /// Positions among the batch's nodes. These are the batch's first edges, so edge tensors need only be cut short.
    pub fn indices(&self) -> &'a [i64] {
        self.indices
    }

    /// The rows that the layer reads.
    pub fn num_sources(&self) -> usize {
        self.num_sources
    }

    /// The rows that the layer writes.
    pub fn num_destinations(&self) -> usize {
        self.indptr.len() - 1
    }

    /// The neighbours of one destination.
    pub fn neighbors(&self, destination: usize) -> &'a [i64] {
        &self.indices[self.indptr[destination] as usize..self.indptr[destination + 1] as usize]
    }
}

/// How much of a batch one block takes.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct BlockSize {
    pub sources: usize,
    pub destinations: usize,
    pub edges: usize,
}

/// The blocks of one edge type, from the first layer's on.
#[derive(Debug)]
pub struct BlockPointers {
    /// Of the first block. The others have a prefix of it.
    pub indptr: Vec<i64>,
    /// One for each hop.
    pub sizes: Vec<BlockSize>,
}

impl BlockPointers {
    /// From the expanded end of each edge, and the counts of each hop: of its edges, and of both ends' nodes.
    pub fn new(expanded: &[i64], edges: &[usize], sources: &[usize], destinations: &[usize]) -> Result<Self> {
        if edges.len() + 1 != sources.len() || sources.len() != destinations.len() {
            let reason = "a bidirectional or induced batch has no blocks, since its edges are not listed hop by hop";
            return Err(Error::bad_argument(reason));
        }
        let within =
            |counts: &[usize], len: usize| counts[..len].iter().fold(0, |all: usize, n| all.saturating_add(*n));
        let size = |hops: usize| BlockSize {
            sources: within(sources, hops + 1),
            destinations: within(destinations, hops),
            edges: within(edges, hops),
        };
        let sizes = Vec::from_iter((1..=edges.len()).rev().map(size));
        let indptr = pointers(expanded, sizes.first().map_or(0, |size| size.destinations))?;
        match indptr {
            Some(indptr) if sizes.iter().all(|size| indptr[size.destinations] == size.edges as i64) => {
                Ok(Self { indptr, sizes })
            }
            _ => Err(Error::bad_argument("the batch's edges have been changed, and are no longer listed hop by hop")),
        }
    }
}

/// Where each of `count` nodes' runs begins among `nodes`, and where the last ends, if they are sorted and in range.
pub fn pointers(nodes: &[i64], count: usize) -> Result<Option<Vec<i64>>> {
    crate::os::memory::budget::require_for_heap(count.saturating_mul(size_of::<i64>()), "the pointers of a block")?;
    let is_sorted = nodes.iter().zip(nodes.iter().skip(1)).fold(true, |all, (one, next)| all & (one <= next));
    if !is_sorted || nodes.first().is_some_and(|&first| first < 0) || nodes.last() >= Some(&(count as i64)) {
        return Ok(None);
    }
    // Each node's last edge leaves the end of its run, and a node with no edges then takes the end before it.
    let mut indptr = vec![0; count + 1];
    nodes.iter().zip(1..).for_each(|(&node, end)| indptr[node as usize + 1] = end);
    (0..count).for_each(|node| indptr[node + 1] = indptr[node + 1].max(indptr[node]));
    Ok(Some(indptr))
}
