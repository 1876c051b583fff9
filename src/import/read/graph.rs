//! Graphs whose edges and tensors each have an array or a file of their own.

use std::collections::HashMap;
use std::path::Path;

use super::{dgl, tensor};
use crate::error::{Error, Result};
use crate::graph::check_edges;
use crate::import::imported::graph::ImportedGraph;
use crate::import::imported::id_list::IdList;
use crate::import::imported::lazy_tensor::Owner;
use crate::import::spec::graph_spec::{CountedBy, EdgeSetSpec, Ends, GraphSpec, NodeSetSpec, TensorSpec};
use crate::import::spec::table_spec::EdgeDirection;
use crate::import::table::numeric::{self, NumberFile};
use crate::os::sync::parallel;
use crate::progress::Progress;

pub(super) fn read(
    graph: &GraphSpec,
    direction: EdgeDirection,
    progress: &Progress,
    imported: &mut ImportedGraph,
) -> Result<()> {
    for nodes in &graph.node_sets {
        let node_type = imported.declare_nodes(Some(&nodes.name), nodes.count.unwrap_or(nodes.least))?;
        if nodes.counts_from_one {
            imported.add_ids_from_one(node_type);
        }
    }
    let mut counted = graph.clone();
    let all_ends = match &graph.dgl_parts {
        Some(parts) => dgl::edges(graph, parts, progress)?,
        None => graph.edge_sets.iter().map(|set| ends(graph, set, progress)).collect::<Result<_>>()?,
    };
    for ((set, counted), ends) in graph.edge_sets.iter().zip(&mut counted.edge_sets).zip(all_ends) {
        counted.count = Some(ends[0].len());
        imported.add_edges(set.types, Some(&set.relation), ends);
    }
    count_nodes(graph, imported);
    for (set, read) in graph.edge_sets.iter().zip(&imported.edge_sets) {
        // The lists in text files were checked as they were read.
        let Ends::Array(array) = &set.ends else { continue };
        let givers = set.types.map(|t| giver_of_count(&graph.node_sets[t]));
        let bounds = [0, 1].map(|end| (&*givers[end].0, imported.node_types[set.types[end]].count, givers[end].1));
        check_edges(read.ids(), &format!(" in {}", array.label()), bounds, parallel::ALL_CORES)?;
    }
    for spec in &graph.tensors {
        tensor::add(graph, spec, direction, progress, imported)?;
    }
    imported.files.extend(counted.reports());
    Ok(())
}

/// Adds arrays as the tensors of edge lists that have been read, and counts the nodes by them. The edges have yet to be
/// checked against those counts.
pub(super) fn attach(
    graph: &GraphSpec,
    direction: EdgeDirection,
    progress: &Progress,
    imported: &mut ImportedGraph,
) -> Result<()> {
    let node_types = Vec::from_iter(graph.node_sets.iter().map(|nodes| imported.node_type(Some(&nodes.name))));
    count_nodes(graph, imported);
    let read: HashMap<[&str; 3], usize> =
        (0..imported.edge_sets.len()).map(|set| (imported.triple(set).into(), set)).collect();
    let edge_sets = (0..graph.edge_sets.len()).map(|set| read.get(&graph.triple(set)).copied());
    let Some(edge_sets) = edge_sets.collect::<Option<Vec<_>>>() else {
        return Err(Error::bad_argument("an edge list changed while it was being read"));
    };
    for spec in &graph.tensors {
        let owner = match spec.owner {
            Owner::Nodes(at) => Owner::Nodes(node_types[at]),
            Owner::AboutNodes(at) => Owner::AboutNodes(node_types[at]),
            Owner::Edges(at) => Owner::Edges(edge_sets[at]),
            Owner::AboutEdges(at) => Owner::AboutEdges(edge_sets[at]),
            Owner::Nothing => Owner::Nothing,
        };
        tensor::add(graph, &TensorSpec { owner, ..spec.clone() }, direction, progress, imported)?;
    }
    imported.files.extend(graph.reports());
    Ok(())
}

/// Gives each node type the count that its spec has, or else as many nodes as its edges need.
fn count_nodes(graph: &GraphSpec, imported: &mut ImportedGraph) {
    let mut needed = vec![0; imported.node_types.len()];
    for (end, node_type) in imported.edge_sets.iter().flat_map(|set| set.ends.iter().zip(set.types)) {
        needed[node_type] = end.least_nodes().max(needed[node_type]);
    }
    for nodes in &graph.node_sets {
        let node_type = imported.node_type(Some(&nodes.name));
        imported.node_types[node_type].count = nodes.count.unwrap_or(nodes.least.max(needed[node_type]));
    }
}

/// What has as many of something as a type has nodes, and what it has them of.
fn giver_of_count(nodes: &NodeSetSpec) -> (String, &'static str) {
    match &nodes.counted_by {
        Some(CountedBy::Value(array)) => (format!("by {} the graph", array.label()), "nodes"),
        Some(CountedBy::Rows(array)) => (array.label(), "rows"),
        None if nodes.count.is_some() => ("its type".into(), "nodes"),
        None => ("the graph".into(), "nodes"),
    }
}

fn ends(graph: &GraphSpec, set: &EdgeSetSpec, progress: &Progress) -> Result<[IdList; 2]> {
    let counts = set.types.map(|t| graph.node_sets[t].count.unwrap_or(usize::MAX));
    let (mut ends, path) = match &set.ends {
        Ends::Array(array) => (array.edges(progress)?, array.path()),
        Ends::Csv(path) => (numeric::lists(path, 0, counts, progress)?, path.as_path()),
        Ends::Tu { edges, graphs } => {
            let ends = numeric::lists(edges, 1, counts, progress)?;
            check_within_graphs(&ends, edges, graphs, progress)?;
            (ends, edges.as_path())
        }
        Ends::Tables | Ends::DglParts => return Err(Error::internal("edges were looked for in a file of their own")),
    };
    if let Some(declared) = set.count.filter(|&declared| declared != ends[0].len()) {
        return Err(Error::bad_file(
            path,
            format!("it has {} edges, and the counts are of {declared} edges", ends[0].len()),
        ));
    }
    if set.per_graph.len() > 1 {
        for (end, node_type) in ends.iter_mut().zip(set.types) {
            *end = joined(end, &graph.node_sets[node_type].per_graph, &set.per_graph, path)?;
        }
    }
    Ok(ends)
}

/// The IDs in the union of the graphs, of those that count from 0 in each. The graphs have so many nodes and edges.
fn joined(ids: &IdList, nodes: &[i64], edges: &[i64], path: &Path) -> Result<IdList> {
    let mut next = 0;
    let graphs = nodes.iter().zip(edges).flat_map(|(&nodes, &edges)| {
        next += nodes;
        std::iter::repeat_n((next - nodes, nodes), edges as usize)
    });
    let mut outside = None;
    let in_union = ids.iter().zip(graphs).enumerate().map(|(edge, (id, (first, nodes)))| {
        if !(0..nodes).contains(&id) && outside.is_none() {
            let place = format!("edge {edge} in {}", path.display());
            outside = Some(Error::out_of_range(place, id, "its graph", nodes as usize, "nodes"));
        }
        first.wrapping_add(id)
    });
    let in_union = IdList::collect(ids.len(), in_union)?;
    outside.map_or(Ok(in_union), Err)
}

/// Refuses an edge between two graphs. The file `graphs` has the graph of each node.
fn check_within_graphs(
    [sources, destinations]: &[IdList; 2],
    edges: &Path,
    graphs: &Path,
    progress: &Progress,
) -> Result<()> {
    let [graph_of] = numeric::lists(graphs, 0, [usize::MAX], progress)?;
    if graph_of.len() < sources.least_nodes().max(destinations.least_nodes()) {
        return Err(Error::bad_file(graphs, "it changed while it was being read"));
    }
    let graph_of = |node: i64| graph_of.ids().get(node as usize);
    let mut pairs = sources.iter().zip(destinations.iter()).map(|(u, v)| [graph_of(u), graph_of(v)]).enumerate();
    let Some((edge, [a, b])) = pairs.find(|(_, [a, b])| a != b) else { return Ok(()) };
    let reason = format!("this edge leads from graph {a} to graph {b}, by {}", graphs.display());
    Err(NumberFile { path: edges.into(), width: 2, has_empty_cells: false }.table().fault(edge, 1, reason)?)
}
