//! The spec of a source that is a whole graph, and no table.

use super::direction;
use super::names::speaks_of_time;
use crate::error::List;
use crate::import::file_report::FileReport;
use crate::import::imported::lazy_tensor::Owner;
use crate::import::options::{Format, Options};
use crate::import::spec::graph_spec::{Content, CountedBy, GraphSpec, NodeSetSpec};
use crate::import::spec::import_spec::{ImportSpec, Source};
use crate::import::spec::table_spec::EdgeDirection;

/// What the files say, before the options are applied.
pub(super) struct StatedGraph {
    pub source: Source,
    pub files: Vec<FileReport>,
    pub node_types: Vec<String>,
    /// A sentence on the node types.
    pub on_types: String,
    pub direction: EdgeDirection,
    /// The end of a sentence.
    pub reason_for_direction: Option<String>,
    pub notes: Vec<String>,
}

impl StatedGraph {
    /// That of a graph whose edges are as they are listed.
    pub fn of_graph(mut graph: GraphSpec, notes: Vec<String>) -> Self {
        mark_times(&mut graph);
        let on_types = match &graph.node_sets[..] {
            [only] => format!("the nodes are of one type: {}", count_in_words(only)),
            several => {
                let each = several.iter().map(|nodes| format!("{:?} ({})", nodes.name, count_in_words(nodes)));
                format!("the node types {} each have IDs of their own", List(&Vec::from_iter(each)))
            }
        };
        Self {
            files: graph.reports(),
            node_types: graph.node_sets.iter().map(|nodes| nodes.name.clone()).collect(),
            on_types,
            direction: EdgeDirection::AsListed,
            reason_for_direction: None,
            notes,
            source: Source::Graph(graph),
        }
    }

    pub fn directed(self, direction: EdgeDirection, reason: impl Into<String>) -> Self {
        Self { direction, reason_for_direction: Some(reason.into()), ..self }
    }

    pub fn spec(self, format: Format, options: &Options) -> ImportSpec {
        let chosen = direction::choose(options, self.direction, self.reason_for_direction.as_deref());
        ImportSpec {
            format,
            edge_lists: Vec::new(),
            node_tables: Vec::new(),
            node_types: self.node_types,
            direction: chosen.direction,
            reasons: vec![self.on_types, chosen.sentence],
            notes: self.notes,
            proposed_schema: None,
            other_files: self.files,
            source: self.source,
        }
    }
}

fn count_in_words(nodes: &NodeSetSpec) -> String {
    match (nodes.count, &nodes.counted_by) {
        (Some(count), Some(CountedBy::Rows(array))) => format!("{count}, by the rows of {}", array.label()),
        (Some(count), Some(CountedBy::Value(array))) => format!("{count}, by {}", array.label()),
        (Some(count), None) => count.to_string(),
        (None, _) if nodes.least > 0 => nodes.least.to_string(),
        (None, _) => "one more than the greatest ID".into(),
    }
}

/// Marks the edge tensors that say when their edges happened, by their dtypes or their names.
pub(super) fn mark_times(graph: &mut GraphSpec) {
    /// A start and an end. More columns are an encoding of the time.
    const WIDEST: usize = 2;
    for tensor in graph.tensors.iter_mut().filter(|tensor| matches!(tensor.owner, Owner::Edges(_))) {
        let is_named = speaks_of_time(&tensor.name);
        tensor.is_time = match &tensor.content {
            Content::Array(array) => (is_named || array.holds_times()) && !array.is_sparse() && array.width() <= WIDEST,
            Content::Stacked(arrays) => is_named && arrays[0].width() <= WIDEST,
            Content::Numbers { file, .. } => is_named && file.width <= WIDEST,
            _ => false,
        };
    }
}
