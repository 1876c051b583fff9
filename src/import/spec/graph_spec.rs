//! What a graph means whose edges and tensors each have an array or a file of their own, as in a folder of arrays, of
//! OGB, of GraphBolt or of TU.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use super::dgl_spec::DglParts;
use crate::import::arrays::Array;
use crate::import::cells::reading::ReadAs;
use crate::import::imported::lazy_tensor::Owner;
use crate::import::table::numeric::NumberFile;
use crate::schema::{DEFAULT_NODE_TYPE, DEFAULT_RELATION};

/// An [`Owner`] is a position in these lists.
#[derive(Clone, Debug, Default)]
pub(crate) struct GraphSpec {
    /// Loose arrays have none.
    pub collection: Option<Collection>,
    pub node_sets: Vec<NodeSetSpec>,
    pub edge_sets: Vec<EdgeSetSpec>,
    pub tensors: Vec<TensorSpec>,
    pub dgl_parts: Option<DglParts>,
    /// The position of each node type, by its name.
    node_positions: HashMap<String, usize>,
}

/// The folder or the archive that holds everything, and what it is read as.
#[derive(Clone, Debug)]
pub(crate) struct Collection {
    pub path: PathBuf,
    pub read_as: String,
}

/// The nodes of one type.
#[derive(Clone, Debug, Default)]
pub(crate) struct NodeSetSpec {
    pub name: String,
    /// Where no file gives it, there are as many nodes as the edges need, and at least `least`.
    pub count: Option<usize>,
    pub least: usize,
    /// The array that gives the count.
    pub counted_by: Option<CountedBy>,
    /// How many of them each graph has, where edges number their ends within their graph.
    pub per_graph: Vec<i64>,
    /// Whether the files number them from 1.
    pub counts_from_one: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum CountedBy {
    /// Its one element.
    Value(Array),
    Rows(Array),
}

/// The edges of one type.
#[derive(Clone, Debug)]
pub(crate) struct EdgeSetSpec {
    pub types: [usize; 2],
    pub relation: String,
    pub ends: Ends,
    /// How many the files say that there are.
    pub count: Option<usize>,
    /// How many of them each graph has, where they number their ends within their graph.
    pub per_graph: Vec<i64>,
}

/// Where the sources and the destinations of some edges are.
#[derive(Clone, Debug)]
pub(crate) enum Ends {
    Array(Array),
    /// Two columns with no header.
    Csv(PathBuf),
    /// Likewise, counted from 1. No edge may leave its graph, by the file that has the graph of each node.
    Tu {
        edges: PathBuf,
        graphs: PathBuf,
    },
    /// In the import's edge lists.
    Tables,
    /// In the graph's [parts](GraphSpec::dgl_parts).
    DglParts,
}

#[derive(Clone, Debug)]
pub(crate) struct TensorSpec {
    pub name: String,
    pub owner: Owner,
    pub content: Content,
    /// Whether it says when each edge happened.
    pub is_time: bool,
}

/// Where the elements of a tensor come from.
#[derive(Clone, Debug)]
pub(crate) enum Content {
    Array(Array),
    /// Integers if all are whole, and else floats. It has `rows` rows, or one for each member of its owner.
    Numbers {
        file: NumberFile,
        rows: Option<usize>,
    },
    /// One column, whose distinct cells are numbered in their order.
    Classes {
        path: PathBuf,
        read: ReadAs,
        rows: usize,
    },
    /// One column of integers, each of which is in `0..count` once `first` is taken off.
    Indices {
        path: PathBuf,
        first: i64,
        count: usize,
    },
    /// The columns of `numbers`, and then those of `labels` in one-hot form, as floats.
    Features {
        numbers: Option<NumberFile>,
        labels: Option<OneHot>,
    },
    /// The graph of each node, by [`NodeSetSpec::per_graph`], which this file gives.
    GraphOfNode(PathBuf),
    /// The positions that are set in the first column of a matrix of masks.
    FirstMask(Array),
    /// The original IDs, or the names of the classes of the tensor that has the same name.
    Names(Array),
    /// The rows of each part of a partition, end to end. There is at least one.
    Stacked(Vec<Array>),
    /// The part of each member, where the parts have so many each.
    Parts(Vec<usize>),
}

/// Columns of integers, each of which becomes a column for every value in its range.
#[derive(Clone, Debug)]
pub(crate) struct OneHot {
    pub file: NumberFile,
    pub ranges: Vec<RangeInclusive<i64>>,
}

impl OneHot {
    pub fn width(&self) -> usize {
        let len = |range: &RangeInclusive<i64>| (range.end().abs_diff(*range.start()) as usize).saturating_add(1);
        self.ranges.iter().map(len).fold(0, usize::saturating_add)
    }
}

impl GraphSpec {
    pub fn of_collection(path: &Path, read_as: impl Into<String>) -> Self {
        Self { collection: Some(Collection { path: path.into(), read_as: read_as.into() }), ..Self::default() }
    }

    /// The position of the node type of this name, or of the default one. It is added if it is new.
    pub fn node_type(&mut self, name: Option<&str>) -> usize {
        let name = name.unwrap_or(DEFAULT_NODE_TYPE);
        *self.node_positions.entry(name.into()).or_insert_with(|| {
            self.node_sets.push(NodeSetSpec { name: name.into(), ..NodeSetSpec::default() });
            self.node_sets.len() - 1
        })
    }

    /// The position of the node type of this name or, with no name, of the only one.
    pub fn find_node_type(&self, name: Option<&str>) -> Option<usize> {
        name.map_or((self.node_sets.len() == 1).then_some(0), |name| self.node_positions.get(name).copied())
    }

    /// Adds an edge type, and gives its position.
    pub fn add_edges(&mut self, types: [usize; 2], relation: Option<&str>, ends: Ends, count: Option<usize>) -> usize {
        let relation = relation.unwrap_or(DEFAULT_RELATION).into();
        self.edge_sets.push(EdgeSetSpec { types, relation, ends, count, per_graph: Vec::new() });
        self.edge_sets.len() - 1
    }

    pub fn add_tensor(&mut self, name: impl Into<String>, owner: Owner, content: Content) {
        self.tensors.push(TensorSpec { name: name.into(), owner, content, is_time: false });
    }

    /// The source type, relation and destination type of an edge set.
    pub fn triple(&self, set: usize) -> [&str; 3] {
        let EdgeSetSpec { types, relation, .. } = &self.edge_sets[set];
        [&self.node_sets[types[0]].name, relation, &self.node_sets[types[1]].name]
    }

    /// The position of each edge set, by its three names with `separator` between them. Of equal ones the first counts.
    pub fn edge_positions(&self, separator: &str) -> HashMap<String, usize> {
        (0..self.edge_sets.len()).rev().map(|set| (self.triple(set).join(separator), set)).collect()
    }

    pub fn is_homogeneous(&self) -> bool {
        self.node_sets.len() == 1 && self.edge_sets.len() == 1
    }
}
