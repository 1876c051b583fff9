//! A dataset whose largest tensors are spread over machines.
//!
//! One rank of each machine opens the folder with those tensors on disk, and keeps the machine's rows of them. It shares
//! that dataset like any other. Each rank then connects its copy, so that the other rows come from their owners.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::Dataset;
use super::on_disk::Choice;
use crate::error::{Error, Result};
use crate::os::memory::budget;
use crate::schema::{Domain, Key, Machines, PartitionBook, Placement, Policy};
use crate::shard::{Exchange, Shards};

/// A machine's batches start from its own nodes, so an edge into one of those counts for so many others.
const WEIGHT_OF_OWN_EDGES: u16 = 4;

/// Which tensors to shard, and how.
#[derive(Clone, Debug)]
pub struct Sharding {
    /// Of tensors of any type.
    pub names: BTreeSet<String>,
    /// The machines, and the place of the rank that opens the dataset.
    pub machines: Machines,
    /// The share of each tensor that a machine keeps copies of, beside its own rows.
    pub copies: f64,
}

impl Dataset {
    fn keys_named(&self, names: &BTreeSet<String>) -> Vec<Key> {
        self.store.keys().filter(|key| names.contains(key.name())).cloned().collect()
    }

    /// The parts of a tensor's rows, if it has a row for each node or edge of a partitioned dataset.
    fn policy_of(&self, key: &Key, book: Option<&PartitionBook>) -> Result<Option<Policy>> {
        let (schema, domain) = (self.graph.schema(), self.store.entry(key)?.domain);
        let position = match domain {
            Domain::Node => key.group().map_or(Ok(0), |name| schema.node_type_position(name))?,
            Domain::Edge => {
                schema.node_types().len() + key.group().map_or(Ok(0), |name| schema.edge_type_position(name))?
            }
            _ => return Ok(None),
        };
        Ok(book.and_then(|book| book.policies().nth(position)).cloned())
    }

    /// Chooses this machine's rows of the sharded tensors, and the most used of the others.
    pub(super) fn choose_shards(&self, Sharding { names, machines, copies }: &Sharding) -> Result<Vec<Choice>> {
        if !(0.0..=1.0).contains(copies) {
            return Err(Error::bad_argument(format!("copies is a share of a tensor, from 0 to 1, unlike {copies}")));
        }
        let (book, keys) = (self.partition_book()?, self.keys_named(names));
        let of_nodes = self.graph.schema().node_types().iter().enumerate().map(|(position, nodes)| {
            Placement::new(nodes.count, book.as_ref().and_then(|book| book.policies().nth(position)).cloned(), machines)
        });
        let of_nodes = of_nodes.collect::<Result<Vec<_>>>()?;
        let weight_of = |node_type: usize, node| if of_nodes[node_type].is_own(node) { WEIGHT_OF_OWN_EDGES } else { 1 };

        // Copies only save time, so they take at most half of what the machine's own rows leave free.
        let total = keys.iter().map(|key| self.tensor(key).map(|tensor| tensor.bytes() as f64)).sum::<Result<f64>>()?;
        let left_free = budget::available() as f64 - total / machines.count() as f64;
        let copies = copies.min(left_free / 2.0 / total);
        let choose = |key: &Key| {
            let rows = self.tensor(key)?.rows();
            if self.tensor(key)?.shape().is_empty() || key.is_reserved() {
                return Err(Error::bad_argument(format!(
                    "{} cannot be sharded, since every machine needs all of it",
                    key.label()
                )));
            }
            let placement = Placement::new(rows, self.policy_of(key, book.as_ref())?, machines)?;
            let chosen =
                self.most_used_rows(key, (rows as f64 * copies) as usize, |id| placement.is_own(id), weight_of)?;
            Ok(Choice { key: key.clone(), chosen, budget: None })
        };
        keys.iter().map(choose).collect()
    }

    /// Has the tensors of these names get the rows that they lack from other machines. All ranks give the same `token`.
    ///
    /// It gives each one's key with a checksum of its file and its owners, which must be the same on all machines.
    pub(crate) fn connect_shards(
        &mut self,
        names: &BTreeSet<String>,
        exchange: &Arc<Exchange>,
        token: u64,
    ) -> Result<Vec<(Key, u64)>> {
        let (book, mut checksums) = (self.partition_book()?, Vec::new());
        for (number, key) in (0..).zip(self.keys_named(names)) {
            let (tensor, policy) = (self.tensor(&key)?, self.policy_of(&key, book.as_ref())?);
            let shards = Shards::new(exchange.clone(), tensor.rows(), policy)?;
            shards.number_from(token.wrapping_add(number));
            let (Some(kept), Some(file_crc32)) = (tensor.kept(), tensor.file_crc32()) else {
                return Err(Error::internal("a tensor to shard was not left on disk"));
            };
            checksums.push((key.clone(), u64::from(file_crc32) << 32 | u64::from(shards.checksum())));
            *self.store.entries.tensor_mut(&key)? = shards.connect(tensor.layout().clone(), kept.clone());
        }
        Ok(checksums)
    }
}
