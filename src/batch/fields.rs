//! The names of a batch's arrays, and what each array is about.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::schema::{Key, Schema};

/// The names of the arrays that have an accessor, or that a gather reads. Other arrays need no entry here.
pub(crate) mod name {
    pub const N_ID: &str = "n_id";
    pub const BATCH: &str = "batch";
    pub const NUM_SAMPLED_NODES: &str = "num_sampled_nodes";
    pub const EDGE_INDEX: &str = "edge_index";
    pub const E_ID: &str = "e_id";
    pub const NUM_SAMPLED_EDGES: &str = "num_sampled_edges";
    pub const NEIGHBOR_PTR: &str = "neighbor_ptr";
    pub const NEIGHBOR_ID: &str = "neighbor_id";
    pub const INPUT_ID: &str = "input_id";
    pub const SEED_TIME: &str = "seed_time";
    pub const EDGE_LABEL_INDEX: &str = "edge_label_index";
    pub const EDGE_LABEL: &str = "edge_label";
    pub const SRC_INDEX: &str = "src_index";
    pub const DST_POS_INDEX: &str = "dst_pos_index";
    pub const DST_NEG_INDEX: &str = "dst_neg_index";
}

/// The part of a batch that an array is about. Types are given by their positions in the schema.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Owner {
    /// The seeds, or the batch as a whole.
    Seeds,
    /// The nodes of one type.
    Nodes(usize),
    /// The edges of one type.
    Edges(usize),
}

impl Owner {
    /// A small number that no other owner has.
    fn number(self) -> usize {
        match self {
            Self::Seeds => 0,
            Self::Nodes(node_type) => 1 + 2 * node_type,
            Self::Edges(edge_type) => 2 + 2 * edge_type,
        }
    }
}

/// An array that a sampler may write.
pub(crate) type SampledArray = (Owner, &'static str);

/// One array of a loader's batches.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Field {
    /// In a heterogeneous graph, the group is the name of the owner's type.
    pub key: Key,
    pub owner: Owner,
    /// Whether it holds rows of the dataset's tensor of this key. If not, a sampler writes it.
    pub is_gathered: bool,
}

impl Field {
    /// A sampled array of this owner.
    pub fn named(schema: &Schema, owner: Owner, name: &str) -> Self {
        let type_name = match owner {
            _ if schema.is_homogeneous() => None,
            Owner::Seeds => None,
            Owner::Nodes(node_type) => Some(schema.node_types()[node_type].name.clone()),
            Owner::Edges(edge_type) => Some(schema.edge_types()[edge_type].name()),
        };
        Self { key: Key::within(type_name.as_deref(), name), owner, is_gathered: false }
    }
}

/// The fields of a loader's batches, in the order of their columns.
pub(crate) struct Fields {
    list: Vec<Field>,
    /// The positions of each owner's sampled fields, by the owner's number. An owner has few, so they are searched.
    sampled: Vec<Vec<usize>>,
    gathered: HashMap<Key, usize>,
}

impl Fields {
    pub fn new(list: Vec<Field>) -> Self {
        let owners = list.iter().map(|field| field.owner.number() + 1).max().unwrap_or(0);
        let (mut sampled, mut gathered) = (vec![Vec::new(); owners], HashMap::new());
        for (position, field) in list.iter().enumerate() {
            if field.is_gathered {
                gathered.insert(field.key.clone(), position);
            } else {
                sampled[field.owner.number()].push(position);
            }
        }
        Self { list, sampled, gathered }
    }

    pub fn list(&self) -> &[Field] {
        &self.list
    }

    pub fn find_sampled(&self, owner: Owner, name: &str) -> Option<usize> {
        let positions = self.sampled.get(owner.number())?;
        positions.iter().copied().find(|&position| self.list[position].key.name() == name)
    }

    pub fn find_gathered(&self, key: &Key) -> Option<usize> {
        self.gathered.get(key).copied()
    }
}
