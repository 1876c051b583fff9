//! What a partition is like.

use super::Method;
use super::undirected::{Relation, blocks};
use super::weights::{self, Weights};
use crate::error::{Error, Result};
use crate::os::sync::parallel;
use crate::schema::{Key, PartitionBook};

/// What a [`Partitioner`](crate::Partitioner) made.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Partition {
    /// Which part owns each node and edge.
    pub book: PartitionBook,
    /// The method that was used, which is never [`Method::Auto`].
    pub method: Method,
    /// How many edges have their ends in different parts. An edge and its reverse count as two.
    pub cut: usize,
    /// The nodes of each part, of all types together.
    pub nodes: Balance,
    /// The edges of each part, of all types together.
    pub edges: Balance,
    /// Each part's members of the tensors that were to be balanced.
    pub tensors: Vec<(Key, Balance)>,
}

/// How something is spread over the parts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Balance(Vec<usize>);

impl Balance {
    /// How many each part has.
    pub fn counts(&self) -> &[usize] {
        &self.0
    }

    /// The largest count over the mean, or 1 where all are zero.
    pub fn imbalance(&self) -> f64 {
        let (largest, total) = self.largest_and_total();
        if total == 0 { 1.0 } else { largest as f64 * self.0.len() as f64 / total as f64 }
    }

    /// Whether no count is over 3% above the mean, or above the mean rounded up where that is more.
    ///
    /// The nodes always are balanced. What else was asked for may not be, as where one node has more
    /// than a part's share of the edges.
    pub fn is_balanced(&self) -> bool {
        let (largest, total) = self.largest_and_total();
        largest <= weights::limit(total, self.0.len())
    }

    fn largest_and_total(&self) -> (u64, u64) {
        self.0.iter().fold((0, 0), |(largest, total), &count| (largest.max(count as u64), total + count as u64))
    }
}

impl Partition {
    pub(super) fn measure(
        tensors: Vec<Key>,
        method: Method,
        book: PartitionBook,
        relations: &[Relation],
        weights: &Weights,
        owners: &[u32],
        threads: usize,
    ) -> Result<Self> {
        let cuts = parallel::map(threads, blocks(owners.len()), |block| {
            let mut cut = 0;
            for relation in relations {
                relation.for_each_edge(block.clone(), |u, v| cut += usize::from(owners[u] != owners[v]));
            }
            Ok::<_, Error>(cut)
        })?;
        let edge_policies = || book.policies().skip(book.schema().node_types().len());
        let edges = (0..book.parts()).map(|part| edge_policies().map(|policy| policy.size_of(part)).sum()).collect();
        let loads = weights.by_label(owners, book.parts())?;
        let balance = |kind: usize| Balance(loads.rows().map(|row| row[kind] as usize).collect());
        let tensors = tensors.into_iter().zip((1..).map(balance)).collect();
        Ok(Self { book, method, cut: cuts.into_iter().sum(), nodes: balance(0), edges: Balance(edges), tensors })
    }
}
