//! The options of HGT's sampling.

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::schema::Schema;

/// Batches with a set number of new nodes of each type in each hop, as for the Heterogeneous Graph Transformer.
///
/// Each node of the batch shares a budget of 1 among its in-neighbours, for each edge type. A hop draws without replacement
/// by the squares of the budgets. The batch then has the edges among its nodes. Where a node has over 50 in-edges of a
/// type, both steps look at a random 50.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[must_use]
pub struct Hgt {
    samples: Option<Vec<usize>>,
    samples_of: Vec<(String, Vec<usize>)>,
}

impl Hgt {
    /// The most nodes of each type that each hop adds.
    pub fn new(samples: impl IntoIterator<Item = usize>) -> Self {
        Self { samples: Some(samples.into_iter().collect()), samples_of: Vec::new() }
    }

    /// Those of one node type. All must have as many hops.
    pub fn samples_of(mut self, node_type: &str, samples: impl IntoIterator<Item = usize>) -> Self {
        self.samples_of.push((node_type.into(), samples.into_iter().collect()));
        self
    }

    /// For each node type, a number for each hop.
    pub(super) fn by_type(&self, schema: &Schema) -> Result<Vec<Vec<usize>>> {
        let mut chosen = vec![self.samples.as_ref(); schema.node_types().len()];
        for (name, samples) in &self.samples_of {
            chosen[schema.node_type_position(name)?] = Some(samples);
        }
        let mut by_type: Vec<Vec<usize>> = Vec::new();
        for (samples, node_type) in chosen.into_iter().zip(schema.node_types()) {
            let name = &node_type.name;
            let reason = match (samples, by_type.first()) {
                (None, _) => format!("node type {name:?} has no numbers of samples, and there is no default"),
                (Some(samples), Some(first)) if samples.len() != first.len() => format!(
                    "node type {:?} has {} numbers of samples and {name:?} has {}; all need one number a hop",
                    schema.node_types()[0].name,
                    first.len(),
                    samples.len()
                ),
                (Some(samples), _) => {
                    by_type.push(samples.clone());
                    continue;
                }
            };
            return Err(Error::bad_argument(reason));
        }
        Ok(by_type)
    }
}
