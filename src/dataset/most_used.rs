//! Which rows of a tensor batches ask for most.
//!
//! A node comes into a batch along one of its out-edges, so its out-degree tells how often. Nothing tells edges apart.

use super::Dataset;
use crate::error::Result;
use crate::graph::{Id, with_ids};
use crate::os::memory::buffer::Buffer;
use crate::schema::{Domain, Key};
use crate::tensor::ChosenRows;

impl Dataset {
    /// Chooses the rows of the tensor `key` that are `required`, and the `count` most used of the others.
    ///
    /// `weight_of` gets a node type and a node, and gives what an edge into that node counts.
    pub(super) fn most_used_rows(
        &self,
        key: &Key,
        count: usize,
        required: impl Fn(usize) -> bool,
        weight_of: impl Fn(usize, usize) -> u16,
    ) -> Result<ChosenRows> {
        let rows = self.tensor(key)?.rows();
        if count == 0 || count >= rows {
            return ChosenRows::new(rows, |id| count > 0 || required(id));
        }
        let uses = self.uses_of_rows(key, weight_of)?;
        let mut rows_by_use = vec![0usize; 1 << u16::BITS];
        (0..rows).filter(|&id| !required(id)).for_each(|id| rows_by_use[usize::from(uses[id])] += 1);

        // All rows that are used more than `least` are chosen, and the first `ties` of those that are used as much.
        let (mut least, mut ties) = (u16::MAX, count);
        while least > 0 && rows_by_use[usize::from(least)] < ties {
            ties -= rows_by_use[usize::from(least)];
            least -= 1;
        }
        ChosenRows::new(rows, |id| {
            if required(id) || uses[id] > least {
                return true;
            }
            let is_chosen = uses[id] == least && ties > 0;
            ties -= usize::from(is_chosen);
            is_chosen
        })
    }

    fn uses_of_rows(&self, key: &Key, weight_of: impl Fn(usize, usize) -> u16) -> Result<Buffer<u16>> {
        let (schema, entry) = (self.graph.schema(), self.store.entry(key)?);
        let mut uses = Buffer::<u16>::zeroed(entry.tensor.rows(), "ranking the rows of a tensor")?;
        if entry.domain != Domain::Node {
            return Ok(uses);
        }
        let node_type = key.group().map_or(Ok(0), |name| schema.node_type_position(name))?;
        for edge_type in (0..schema.edge_types().len()).filter(|&edge_type| schema.ends(edge_type)[0] == node_type) {
            let (csc, destination_type, uses) = (self.graph.csc_at(edge_type)?, schema.ends(edge_type)[1], &mut *uses);
            for node in 0..csc.destinations() {
                let weight = weight_of(destination_type, node);
                with_ids!(csc.indices, |sources| {
                    for source in &sources[csc.column(node)] {
                        uses[source.get()] = uses[source.get()].saturating_add(weight);
                    }
                });
            }
        }
        Ok(uses)
    }
}
