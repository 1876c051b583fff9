//! A graph of arrays or of files of numbers, in plain words.

use std::collections::BTreeMap;
use std::path::Path;

use super::graph_spec::{Content, CountedBy, Ends, GraphSpec, TensorSpec};
use crate::error::option_names::FORMAT;
use crate::import::arrays::Array;
use crate::import::file_report::{ColumnReport, FileReport};
use crate::import::imported::lazy_tensor::Owner;
use crate::schema::ORIGINAL_ID;

/// What a file, or an array in it, becomes.
struct Line<'a> {
    path: &'a Path,
    key: Option<&'a str>,
    taken_for: String,
}

impl<'a> Line<'a> {
    fn of_file(path: &'a Path, taken_for: String) -> Self {
        Self { path, key: None, taken_for }
    }

    fn of_array(array: &'a Array, taken_for: String) -> Self {
        Self { path: array.path(), key: array.key(), taken_for }
    }

    /// Its place within the folder or the file `root`.
    fn column(self, root: &Path) -> ColumnReport {
        let file = self.path.strip_prefix(root).unwrap_or(self.path).display();
        let column = match self.key {
            Some(key) if self.path == root => format!("array {key:?}"),
            Some(key) => format!("{key:?} in {file}"),
            None if self.path == root => "array".into(),
            None => file.to_string(),
        };
        ColumnReport { column, taken_for: self.taken_for, to_change: String::new() }
    }
}

fn shape(array: &Array) -> String {
    let kind = if array.is_sparse() { "a sparse matrix" } else { "an array" };
    format!("{kind} of shape {:?}", array.shape())
}

impl GraphSpec {
    /// What each file and each array becomes, with those counts that are known.
    pub fn reports(&self) -> Vec<FileReport> {
        let edges = (0..self.edge_sets.len()).filter_map(|set| self.line_on_edges(set));
        let counts = (0..self.node_sets.len()).filter_map(|node_type| self.line_on_count(node_type));
        let lines = edges.chain(counts).chain(self.tensors.iter().flat_map(|tensor| self.lines_on_tensor(tensor)));
        let report = |path: &Path, read_as: &str, lines: Vec<Line>| FileReport {
            path: path.into(),
            read_as: read_as.into(),
            to_change: String::new(),
            columns: lines.into_iter().map(|line| line.column(path)).collect(),
        };
        if let Some(collection) = &self.collection {
            let whole = report(&collection.path, &collection.read_as, lines.collect());
            return vec![FileReport { to_change: FORMAT.to_string(), ..whole }];
        }
        let mut by_file = BTreeMap::<&Path, Vec<Line>>::new();
        lines.for_each(|line| by_file.entry(line.path).or_default().push(line));
        let of_file = |(path, lines): (&Path, Vec<Line>)| match &lines[..] {
            [only] => report(path, &only.taken_for, Vec::new()),
            _ => report(path, "arrays", lines),
        };
        by_file.into_iter().map(of_file).collect()
    }

    /// The type of a tensor or of edges, to follow its name, where there are several.
    fn of_type(&self, owner: Owner) -> String {
        match owner {
            _ if self.is_homogeneous() => String::new(),
            Owner::Nodes(at) | Owner::AboutNodes(at) => format!(" of {:?}", self.node_sets[at].name),
            Owner::Edges(at) | Owner::AboutEdges(at) => format!(" of {:?}", self.triple(at).join(":")),
            Owner::Nothing => String::new(),
        }
    }

    fn line_on_edges(&self, set: usize) -> Option<Line<'_>> {
        let count = self.edge_sets[set].count.map_or("the".into(), |count| count.to_string());
        let edges = format!("{count} edges{}", self.of_type(Owner::Edges(set)));
        match &self.edge_sets[set].ends {
            Ends::Array(array) => Some(Line::of_array(array, format!("{edges}, in {}", shape(array)))),
            Ends::Csv(path) => Some(Line::of_file(path, edges)),
            Ends::Tu { edges: path, .. } => Some(Line::of_file(path, format!("{edges}, whose ends count from 1"))),
            Ends::DglParts => {
                let first = self.dgl_parts.as_ref()?.graphs.first()?;
                Some(Line::of_file(first, format!("{edges}, with those of the other parts")))
            }
            Ends::Tables => None,
        }
    }

    fn line_on_count(&self, node_type: usize) -> Option<Line<'_>> {
        let Some(CountedBy::Value(array)) = &self.node_sets[node_type].counted_by else { return None };
        Some(Line::of_array(array, format!("the number of nodes{}", self.of_type(Owner::Nodes(node_type)))))
    }

    fn lines_on_tensor<'a>(&self, tensor: &'a TensorSpec) -> Vec<Line<'a>> {
        let (name, of_type) = (&tensor.name, self.of_type(tensor.owner));
        let kind = match tensor.owner {
            Owner::Nodes(_) => "node tensor",
            Owner::Edges(_) => "edge tensor",
            _ => "tensor",
        };
        let time = if tensor.is_time { ", which has the times of the edges" } else { "" };
        let role = format!("{kind} {name:?}{of_type}{time}");
        let line = match &tensor.content {
            Content::Array(array) => {
                let seconds = if array.holds_times() { ", as seconds (since 1970, for dates)" } else { "" };
                let dense = if array.is_sparse() { ", made dense" } else { "" };
                Line::of_array(array, format!("{role}: {}{seconds}{dense}", shape(array)))
            }
            Content::Numbers { file, .. } if file.width == 1 => Line::of_file(&file.path, format!("{role}: numbers")),
            Content::Numbers { file, .. } => {
                Line::of_file(&file.path, format!("{role}: {} numbers in each row", file.width))
            }
            Content::Classes { path, .. } => Line::of_file(path, format!("{role}: classes, numbered in their order")),
            Content::Indices { path, .. } => Line::of_file(path, format!("{role}: positions, counted from 0")),
            Content::GraphOfNode(path) => Line::of_file(path, format!("{role}: the graph of each node")),
            Content::FirstMask(array) => Line::of_array(array, format!("{role}: the nodes of the first split")),
            Content::Names(array) if name == ORIGINAL_ID => Line::of_array(array, "the original IDs".into()),
            Content::Names(array) => Line::of_array(array, format!("the names of the classes of {name:?}")),
            Content::Stacked(arrays) => Line::of_array(&arrays[0], format!("{role}, with the rows of the other parts")),
            Content::Parts(_) => return Vec::new(),
            Content::Features { numbers, labels } => {
                let first =
                    numbers.iter().map(|file| (&file.path, format!("{role}: its first {} columns", file.width)));
                let last = labels.iter().map(|labels| {
                    (&labels.file.path, format!("{role}: its last {} columns, in one-hot form", labels.width()))
                });
                return first.chain(last).map(|(path, words)| Line::of_file(path, words)).collect();
            }
        };
        vec![line]
    }
}
