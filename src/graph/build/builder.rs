//! Making a graph from edge lists.

use super::arrays::{CscSize, build_cscs};
use crate::error::{Error, Result};
use crate::graph::{Graph, Ids, with_ids};
use crate::os::sync::parallel;
use crate::progress::Progress;
use crate::schema::{DEFAULT_NODE_TYPE, DEFAULT_RELATION, EdgeType, NodeType, Schema};
use crate::tensor::first_out_of_range;

/// Declares the types and edges of a [`Graph`].
///
/// ```
/// let graph = hivemem::Graph::builder()
///     .nodes("author", 2)
///     .nodes("paper", 3)
///     .edges(("author", "writes", "paper"), &[0, 1, 1], &[2, 0, 2])
///     .build()?;
/// assert_eq!(Vec::from_iter(graph.in_edges("author:writes:paper", 2)?), [(0, 0), (1, 2)]);
/// # Ok::<(), hivemem::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct GraphBuilder<'a> {
    node_types: Vec<NodeType>,
    edge_types: Vec<EdgeType>,
    lists: Vec<[Ids<'a>; 2]>,
    threads: usize,
    progress: Progress,
    /// Stores node IDs, and edge IDs, in 64 bits even where 32 would do.
    pub(crate) wide: [bool; 2],
}

impl Graph {
    /// A homogeneous graph in which edge `i` runs from `sources[i]` to `destinations[i]`.
    pub fn from_edges(nodes: usize, sources: &[i64], destinations: &[i64]) -> Result<Self> {
        GraphBuilder::homogeneous(nodes, sources, destinations).build()
    }

    /// A graph with any number of node and edge types.
    pub fn builder<'a>() -> GraphBuilder<'a> {
        GraphBuilder::default()
    }
}

impl<'a> GraphBuilder<'a> {
    pub(crate) fn homogeneous(nodes: usize, sources: &'a [i64], destinations: &'a [i64]) -> Self {
        let edge_type = (DEFAULT_NODE_TYPE, DEFAULT_RELATION, DEFAULT_NODE_TYPE);
        Self::default().nodes(DEFAULT_NODE_TYPE, nodes).edges(edge_type, sources, destinations)
    }

    /// Adds a node type, whose nodes have the IDs `0..count`.
    pub fn nodes(mut self, name: &str, count: usize) -> Self {
        self.node_types.push(NodeType { name: name.into(), count });
        self
    }

    /// Adds an edge type of (source type, relation, destination type). Edge `i` runs from
    /// `sources[i]` to `destinations[i]`. Edges may be in any order, and may repeat or loop.
    pub fn edges(self, edge_type: (&str, &str, &str), sources: &'a [i64], destinations: &'a [i64]) -> Self {
        self.edge_list(edge_type, [sources.into(), destinations.into()])
    }

    /// Like [`edges`](Self::edges), with IDs of either width.
    pub(crate) fn edge_list(mut self, edge_type: (&str, &str, &str), list: [Ids<'a>; 2]) -> Self {
        let [source, relation, destination] = <[&str; 3]>::from(edge_type).map(String::from);
        self.edge_types.push(EdgeType { source, relation, destination, count: list[0].len() });
        self.lists.push(list);
        self
    }

    /// How many threads to build with. The default, 0, is one for each core.
    pub fn threads(mut self, threads: usize) -> Self {
        self.threads = threads;
        self
    }

    /// Where to report progress.
    pub fn progress(mut self, progress: Progress) -> Self {
        self.progress = progress;
        self
    }

    /// Checks the edges and builds the graph, frozen, in one segment.
    pub fn build(self) -> Result<Graph> {
        let schema = Schema::new(self.node_types.clone(), self.edge_types.clone())?;
        let mut sizes = Vec::new();
        for (edge_type, &list) in schema.edge_types().iter().zip(&self.lists) {
            let ends = schema.endpoints(edge_type)?;
            let name = if schema.is_homogeneous() { String::new() } else { format!(" of {:?}", edge_type.name()) };
            let owners = ends.map(|t| if name.is_empty() { "the graph".into() } else { format!("type {:?}", t.name) });
            check_edges(list, &name, [0, 1].map(|end| (owners[end].as_str(), ends[end].count, "nodes")), self.threads)?;
            sizes.push(CscSize { sources: ends[0].count, destinations: ends[1].count, edges: edge_type.count });
        }
        let edge = |edge_type: usize| {
            let [sources, destinations] = self.lists[edge_type];
            move |i: usize| (sources.get(i), destinations.get(i))
        };
        let csc = build_cscs(&sizes, edge, self.wide, self.threads, &self.progress, "building the graph")?;
        Ok(Graph::of(schema, csc))
    }
}

/// Finds the first edge with an end out of range. `bounds` has the owner, count and unit of the
/// sources and of the destinations, and `name` follows an edge's number in errors.
pub(crate) fn check_edges(list: [Ids; 2], name: &str, bounds: [(&str, usize, &str); 2], threads: usize) -> Result<()> {
    const CHUNK: usize = 1 << 20;
    let [sources, destinations] = list;
    if sources.len() != destinations.len() {
        let expected = format!("a destination for each of {} sources", sources.len());
        return Err(Error::wrong_shape(format!("the edges{name}"), expected, destinations.len()));
    }
    parallel::for_each(threads, (0..sources.len()).step_by(CHUNK), |start| {
        let chunk = start..sources.len().min(start + CHUNK);
        let fault = |end: usize| {
            Some((start + with_ids!(list[end], |ids| first_out_of_range(&ids[chunk.clone()], bounds[end].1))?, end))
        };
        let Some((edge, end)) = [0, 1].into_iter().filter_map(fault).min() else { return Ok(()) };
        let (place, (owner, count, unit)) =
            (format!("the {} of edge {edge}{name}", ["source", "destination"][end]), bounds[end]);
        Err(Error::out_of_range(place, list[end].get(edge) as i64, owner, count, unit))
    })
}
