//! The node and edge types of a graph, how many members each has, and which part owns each member.

mod book;
mod key;
mod placement;
mod policy;
mod split;

use std::fmt;
use std::sync::Arc;

pub use book::PartitionBook;
use foldhash::HashMap;
pub use key::Key;
pub(crate) use key::{NameTensors, ORIGINAL_ID, OWNERS};
pub use placement::Machines;
pub(crate) use placement::Placement;
pub use policy::Policy;
pub(crate) use policy::{MOST_PARTS, PolicyRecord};
use serde::{Deserialize, Serialize};
pub(crate) use split::share;

use crate::error::{Error, Result};

/// The node type of a graph that names none.
pub(crate) const DEFAULT_NODE_TYPE: &str = "_N";
/// The relation of a graph that names none.
pub(crate) const DEFAULT_RELATION: &str = "_E";

/// A kind of node. Its nodes have the IDs `0..count`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct NodeType {
    /// Its name, which has no colon.
    pub name: String,
    /// The number of its nodes.
    pub count: usize,
}

/// A kind of edge. An edge's ID is its position in the list that the graph was built from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct EdgeType {
    /// The node type that its edges leave.
    pub source: String,
    /// What its edges mean.
    pub relation: String,
    /// The node type that its edges enter.
    pub destination: String,
    /// The number of its edges.
    pub count: usize,
}

impl EdgeType {
    /// `source:relation:destination`.
    pub fn name(&self) -> String {
        format!("{}:{}:{}", self.source, self.relation, self.destination)
    }
}

/// What the rows of a tensor stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Domain {
    /// Row `i` belongs to node `i`.
    Node,
    /// Row `i` belongs to edge `i`.
    Edge,
    /// Anything else, such as a list of training nodes.
    Other,
}

impl fmt::Display for Domain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Node => "node",
            Self::Edge => "edge",
            Self::Other => "other",
        })
    }
}

/// The position of the edge type that needs no name, in a graph of so many.
pub(crate) fn only_edge_type(types: usize) -> Result<usize> {
    if types == 1 {
        Ok(0)
    } else {
        Err(Error::bad_argument(format!("the graph has {types} edge types, so one must be named")))
    }
}

/// The types of a graph. A homogeneous graph has one of each.
#[derive(Clone, PartialEq, Eq)]
pub struct Schema {
    types: Arc<Types>,
}

#[derive(Default, PartialEq, Eq)]
struct Types {
    node_types: Vec<NodeType>,
    edge_types: Vec<EdgeType>,
    /// By name.
    node_positions: HashMap<String, usize>,
    edge_positions: HashMap<String, usize>,
    /// For each edge type, the positions of its source and destination types.
    ends: Vec<[usize; 2]>,
}

impl Types {
    fn node_position(&self, name: &str) -> Result<usize> {
        let known = self.node_types.iter().map(|t| format!("{:?}", t.name));
        self.node_positions.get(name).copied().ok_or_else(|| Error::not_found(format!("node type {name:?}"), known))
    }
}

impl Schema {
    pub(crate) fn new(node_types: Vec<NodeType>, edge_types: Vec<EdgeType>) -> Result<Self> {
        let mut schema = Types { node_types, edge_types, ..Types::default() };
        for (position, NodeType { name, .. }) in schema.node_types.iter().enumerate() {
            if name.is_empty() || name.contains(':') {
                return Err(Error::bad_argument(format!(
                    "node type {name:?} needs a name that is not empty and has no colon"
                )));
            }
            if schema.node_positions.insert(name.clone(), position).is_some() {
                return Err(Error::already_exists(format!("node type {name:?}")));
            }
        }
        for (position, edge_type) in schema.edge_types.iter().enumerate() {
            let name = edge_type.name();
            schema.ends.push([schema.node_position(&edge_type.source)?, schema.node_position(&edge_type.destination)?]);
            if edge_type.relation.is_empty() {
                return Err(Error::bad_argument(format!("edge type {name:?} has an empty relation")));
            }
            if schema.edge_positions.insert(name.clone(), position).is_some() {
                return Err(Error::already_exists(format!("edge type {name:?}")));
            }
        }
        // With this, every count, total and ID fits an `i64`, with room for one more.
        let mut counts = schema.node_types.iter().map(|t| t.count).chain(schema.edge_types.iter().map(|t| t.count));
        if counts.try_fold(0, usize::checked_add).is_none_or(|total| total >= i64::MAX as usize) {
            return Err(Error::bad_argument("a graph must have fewer than 2^63 - 1 nodes and edges in all"));
        }
        Ok(Self { types: Arc::new(schema) })
    }

    /// The node types, in the order in which they were declared.
    pub fn node_types(&self) -> &[NodeType] {
        &self.types.node_types
    }

    /// The edge types, in the order in which they were declared.
    pub fn edge_types(&self) -> &[EdgeType] {
        &self.types.edge_types
    }

    /// Whether there is exactly one node type and one edge type.
    pub fn is_homogeneous(&self) -> bool {
        self.node_types().len() == 1 && self.edge_types().len() == 1
    }

    /// The node type of this name.
    pub fn node_type(&self, name: &str) -> Result<&NodeType> {
        Ok(&self.node_types()[self.node_type_position(name)?])
    }

    /// The edge type whose [`name`](EdgeType::name) this is.
    pub fn edge_type(&self, name: &str) -> Result<&EdgeType> {
        Ok(&self.edge_types()[self.edge_type_position(name)?])
    }

    pub(crate) fn node_type_position(&self, name: &str) -> Result<usize> {
        self.types.node_position(name)
    }

    pub(crate) fn edge_type_position(&self, name: &str) -> Result<usize> {
        let known = self.edge_types().iter().map(|t| format!("{:?}", t.name()));
        self.find(Domain::Edge, name).ok_or_else(|| Error::not_found(format!("edge type {name:?}"), known))
    }

    /// The position of a node or edge type that may not exist. Unlike an error, a miss does not list all the others.
    pub(crate) fn find(&self, domain: Domain, name: &str) -> Option<usize> {
        if domain == Domain::Node { &self.types.node_positions } else { &self.types.edge_positions }.get(name).copied()
    }

    pub(crate) fn named_or_only_node_type(&self, name: Option<&str>) -> Result<usize> {
        match (name, self.node_types().len()) {
            (Some(name), _) => self.node_type_position(name),
            (None, 1) => Ok(0),
            (None, count) => {
                Err(Error::bad_argument(format!("the graph has {count} node types, so one must be named")))
            }
        }
    }

    pub(crate) fn named_or_only_edge_type(&self, name: Option<&str>) -> Result<usize> {
        name.map_or_else(|| only_edge_type(self.edge_types().len()), |name| self.edge_type_position(name))
    }

    /// The positions of the source and destination types of the edge type at this position.
    pub(crate) fn ends(&self, edge_type: usize) -> [usize; 2] {
        self.types.ends[edge_type]
    }

    /// The source and destination types.
    pub(crate) fn endpoints(&self, edge_type: &EdgeType) -> Result<[&NodeType; 2]> {
        Ok([self.node_type(&edge_type.source)?, self.node_type(&edge_type.destination)?])
    }

    /// The rows that a tensor must have, if its domain fixes that. `group` names its type.
    pub(crate) fn rows(&self, domain: Domain, group: Option<&str>) -> Result<Option<usize>> {
        match (domain, group, self.is_homogeneous()) {
            (Domain::Other, ..) => Ok(None),
            (Domain::Node, None, true) => Ok(Some(self.node_types()[0].count)),
            (Domain::Edge, None, true) => Ok(Some(self.edge_types()[0].count)),
            (Domain::Node, Some(name), false) => Ok(Some(self.node_type(name)?.count)),
            (Domain::Edge, Some(name), false) => Ok(Some(self.edge_type(name)?.count)),
            (_, Some(_), true) => {
                Err(Error::bad_argument(format!("in a homogeneous graph, {domain} tensors have a name and no group")))
            }
            (_, None, false) => Err(Error::bad_argument(format!(
                "in a heterogeneous graph, {domain} tensors need a key of (type, name)"
            ))),
        }
    }
}

impl fmt::Debug for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Schema")
            .field("node_types", &self.node_types())
            .field("edge_types", &self.edge_types())
            .finish()
    }
}
