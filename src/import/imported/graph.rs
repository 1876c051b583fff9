//! What every format is read into: edge lists in memory, and tensors that are yet to be read.

use std::collections::HashMap;

use super::id_list::{IdList, require_nodes};
use super::lazy_tensor::{LazyTensor, Owner};
use super::numbering::NameList;
use crate::error::Result;
use crate::graph::{BitSet, Ids};
use crate::import::file_report::FileReport;

use crate::schema::{DEFAULT_NODE_TYPE, DEFAULT_RELATION, NameTensors, NodeType, ORIGINAL_ID};

#[derive(Default)]
pub(crate) struct ImportedGraph {
    pub node_types: Vec<NodeType>,
    pub edge_sets: Vec<EdgeSet>,
    pub tensors: Vec<LazyTensor>,
    pub files: Vec<FileReport>,
    pub notes: Vec<String>,
    /// How many references to no row were left out.
    pub dangling: usize,
    /// The position of each node type, by its name.
    pub node_positions: HashMap<String, usize>,
}

/// The edges of one type.
pub(crate) struct EdgeSet {
    /// The positions of the source's and the destination's node types.
    pub types: [usize; 2],
    pub relation: String,
    pub ends: [IdList; 2],
    pub reverses: Reverses,
    /// For each column of times, a number for each edge that is equal where the times are. An edge is the reverse of
    /// another only if they have the same times. It may be left empty where no reverses are added.
    pub times: Vec<IdList>,
}

/// Which edges get a reverse when the dataset is written.
pub(crate) enum Reverses {
    None,
    /// Each that has none.
    Missing,
    /// Each of these that has none among them.
    MissingAmong(BitSet),
    /// Every one, loops too.
    All,
}

impl EdgeSet {
    pub fn len(&self) -> usize {
        self.ends[0].len()
    }

    pub fn ids(&self) -> [Ids<'_>; 2] {
        self.ends.each_ref().map(IdList::ids)
    }

    /// Appends the reverses of these edges.
    pub fn append_reverses(&mut self, edges: &BitSet) -> Result<()> {
        let (all, mut edges) = (self.len() + edges.count(), edges.iter());
        while self.len() < all {
            let some = Vec::from_iter(edges.by_ref().take(1 << 16));
            let share = (self.len() + some.len()) as f64 / all as f64;
            let [sources, destinations] =
                self.ids().map(|ids| Vec::from_iter(some.iter().map(|&edge| ids.get(edge) as i64)));
            self.ends[0].extend(&destinations, share)?;
            self.ends[1].extend(&sources, share)?;
        }
        Ok(())
    }
}

impl ImportedGraph {
    /// The position of the node type of this name, or of the default one. It is added if it is new.
    pub fn node_type(&mut self, name: Option<&str>) -> usize {
        let name = name.unwrap_or(DEFAULT_NODE_TYPE);
        *self.node_positions.entry(name.into()).or_insert_with(|| {
            self.node_types.push(NodeType { name: name.into(), count: 0 });
            self.node_types.len() - 1
        })
    }

    /// Like `node_type`, with the count that a file declares.
    pub fn declare_nodes(&mut self, name: Option<&str>, count: usize) -> Result<usize> {
        require_nodes(count)?;
        let position = self.node_type(name);
        self.node_types[position].count = count;
        Ok(position)
    }

    /// Adds an edge type, and gives its position.
    pub fn add_edges(&mut self, types: [usize; 2], relation: Option<&str>, ends: [IdList; 2]) -> usize {
        let relation = relation.unwrap_or(DEFAULT_RELATION).into();
        self.edge_sets.push(EdgeSet { types, relation, ends, reverses: Reverses::None, times: Vec::new() });
        self.edge_sets.len() - 1
    }

    /// The source type, relation and destination type of an edge set.
    pub fn triple(&self, set: usize) -> (&str, &str, &str) {
        let EdgeSet { types, relation, .. } = &self.edge_sets[set];
        (&self.node_types[types[0]].name, relation, &self.node_types[types[1]].name)
    }

    /// Adds the tensors that [`Names`](crate::Names) reads.
    pub fn add_names(&mut self, name: &str, owner: Owner, names: NameList) -> Result<()> {
        let order = names.order()?;
        self.add_names_in_order(name, owner, names, order);
        Ok(())
    }

    /// Like `add_names`, where [`NameList::order`] is known.
    pub fn add_names_in_order(&mut self, name: &str, owner: Owner, names: NameList, order: Option<IdList>) {
        let (part, first) = (|ending: &str| format!("{name}{ending}"), self.tensors.len());
        self.tensors.extend(order.map(|order| LazyTensor::integers(part(NameTensors::ORDER), owner, order)));
        match names {
            NameList::Numbers(numbers) => {
                self.tensors.push(LazyTensor::integers(part(NameTensors::NUMBERS), owner, numbers))
            }
            NameList::Texts(texts) => {
                let (text, ends) = (texts.text.into_bytes(), texts.ends);
                let (offsets, shape) = (part(NameTensors::OFFSETS), vec![ends.len() + 1]);
                let offset = move |at: usize| at.checked_sub(1).map_or(0, |before| ends[before] as i64);
                self.tensors.push(LazyTensor::computed(offsets, owner, shape, offset));
                self.tensors
                    .push(LazyTensor::computed(part(NameTensors::TEXT), owner, vec![text.len()], move |at| text[at]));
            }
        }
        self.tensors[first..].iter_mut().for_each(|tensor| tensor.is_of_names = true);
    }

    /// Records that the files number the nodes of a type from 1.
    pub fn add_ids_from_one(&mut self, node_type: usize) {
        let (name, count) = (format!("{ORIGINAL_ID}{}", NameTensors::NUMBERS), self.node_types[node_type].count);
        let ids = LazyTensor::computed(name, Owner::AboutNodes(node_type), vec![count], |node| node as i64 + 1);
        self.tensors.push(LazyTensor { is_of_names: true, ..ids });
    }
}
