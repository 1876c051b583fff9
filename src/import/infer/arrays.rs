//! The graph that a set of named arrays describes.

use std::collections::HashMap;
use std::path::Path;

use super::array_roles as roles;
use super::stated_graph::StatedGraph;
use crate::error::{Error, List, Result};
use crate::import::arrays::{Array, EDGE_INDEX};
use crate::import::imported::lazy_tensor::Owner;
use crate::import::spec::graph_spec::{Content, CountedBy, Ends, GraphSpec, NodeSetSpec};
use crate::progress::Progress;
use crate::schema::Domain;

const NUM_NODES: &str = "num_nodes";

/// Finds the edges, and takes all the other arrays for tensors.
pub(super) fn stated_graph(
    source: &Path,
    mut arrays: Vec<Array>,
    mut notes: Vec<String>,
    progress: &Progress,
) -> Result<StatedGraph> {
    check_names(&mut arrays)?;
    // A file that is named by itself needs no name that says what it is.
    let lone = arrays.len() == 1 && source.is_file();
    let (edges, others): (Vec<_>, Vec<_>) = arrays.into_iter().partition(|array| lone || array.holds_edges());
    if edges.is_empty() {
        let labels = Vec::from_iter(others.iter().map(Array::label));
        let found = if labels.is_empty() { "no arrays at all".into() } else { format!("only {}", List(&labels)) };
        return Err(Error::bad_file(
            source,
            format!("the edges must be in an array named {EDGE_INDEX}, and it has {found}"),
        ));
    }
    let (mut graph, is_alone) = (GraphSpec::default(), edges.len() == 1);
    for array in edges {
        add_edges(array, is_alone, &mut graph)?;
    }
    add_tensors(others, &mut graph, |graph| scan_edges(graph, progress), &mut notes)?;
    Ok(StatedGraph::of_graph(graph, notes))
}

pub(super) fn check_names(arrays: &mut [Array]) -> Result<()> {
    arrays.sort_by(|a, b| a.name.cmp(&b.name));
    match arrays.windows(2).find(|pair| pair[0].name == pair[1].name) {
        Some([a, b]) => {
            Err(Error::bad_argument(format!("{} and {} would both be named {:?}", a.label(), b.label(), a.name)))
        }
        _ => Ok(()),
    }
}

pub(super) fn add_edges(array: Array, alone: bool, graph: &mut GraphSpec) -> Result<()> {
    let is_oblong = array.is_sparse() && array.shape()[0] != array.shape()[1];
    let (types, relation) = match Vec::from_iter(array.name.split("__"))[..] {
        [_, source, relation, destination] => ([Some(source), Some(destination)], Some(relation)),
        _ if alone && is_oblong => ([Some("row"), Some("column")], Some("to")),
        _ if alone => ([None; 2], None),
        _ => {
            let reason = format!(
                "where there are several edge types, each is named {EDGE_INDEX}__SOURCE__RELATION__DESTINATION"
            );
            return Err(Error::bad_file(array.path(), reason));
        }
    };
    let (types, count) = (types.map(|name| graph.node_type(name)), array.edge_count()?);
    let set = graph.add_edges(types, relation, Ends::Array(array.clone()), Some(count));
    if array.is_sparse() {
        for (node_type, &len) in types.into_iter().zip(array.shape()) {
            graph.node_sets[node_type].least = len.max(graph.node_sets[node_type].least);
        }
        graph.add_tensor("weight", Owner::Edges(set), Content::Array(array.stored_values()));
    }
    Ok(())
}

/// Finds the fewest nodes that the edges need.
fn scan_edges(graph: &mut GraphSpec, progress: &Progress) -> Result<()> {
    for set in &graph.edge_sets {
        let Ends::Array(array) = &set.ends else { continue };
        if array.is_sparse() {
            continue;
        }
        for (end, node_type) in array.edges(progress)?.iter().zip(set.types) {
            graph.node_sets[node_type].least = end.least_nodes().max(graph.node_sets[node_type].least);
        }
    }
    Ok(())
}

/// Sorts the arrays by the types that their names end in, counts the nodes, and adds the tensors.
///
/// `scan` gives each edge set its count and each node set its least. It is called only where the names and the shapes
/// of the arrays leave something open.
pub(super) fn add_tensors(
    arrays: Vec<Array>,
    graph: &mut GraphSpec,
    scan: impl FnOnce(&mut GraphSpec) -> Result<()>,
    notes: &mut Vec<String>,
) -> Result<()> {
    let is_typed = !graph.is_homogeneous();
    // A type with no edges is known by its count.
    if is_typed {
        for array in &arrays {
            if let Some(name) = array.name.strip_prefix(NUM_NODES).and_then(|rest| rest.strip_prefix('_')) {
                graph.node_type(Some(name.strip_prefix('_').unwrap_or(name)));
            }
        }
    }
    let (mut of_nodes, mut of_edges) = (vec![Vec::new(); graph.node_sets.len()], Vec::new());
    let edge_sets = graph.edge_positions("__");
    for mut array in arrays {
        match cut_type(&mut array.name, &edge_sets, graph) {
            Owner::Nodes(node_type) => of_nodes[node_type].push(array),
            Owner::Edges(set) => of_edges.push((set, array)),
            _ if of_nodes.len() == 1 => of_nodes[0].push(array),
            _ => {
                notes
                    .push(format!("the name of {} ends in no type, so it belongs to no nodes or edges", array.label()));
                add_tensor(array, Owner::Nothing, graph);
            }
        }
    }

    for (nodes, arrays) in graph.node_sets.iter_mut().zip(&mut of_nodes) {
        count_by_name(nodes, arrays)?;
    }
    let needs_edges = !is_typed && graph.edge_sets[0].count.is_none();
    let is_open = |(nodes, arrays): (&NodeSetSpec, &Vec<Array>)| {
        arrays.iter().any(|array| roles::needs_a_scan(array, nodes.count, needs_edges))
    };
    if graph.node_sets.iter().zip(&of_nodes).any(is_open)
        || of_edges.iter().any(|(set, _)| graph.edge_sets[*set].count.is_none())
    {
        scan(graph)?;
    }

    for (set, array) in of_edges {
        let domain = roles::typed_domain(&array, Domain::Edge, graph.edge_sets[set].count.unwrap_or(0), notes)?;
        add_tensor(array, if domain == Domain::Edge { Owner::Edges(set) } else { Owner::AboutEdges(set) }, graph);
    }
    let edges = if is_typed { None } else { graph.edge_sets[0].count };
    for (node_type, arrays) in of_nodes.into_iter().enumerate() {
        let nodes = &mut graph.node_sets[node_type];
        if let (None, Some(array)) = (nodes.count, roles::counts_the_nodes(&arrays, edges, nodes.least)) {
            (nodes.count, nodes.counted_by) = (array.rows(), Some(CountedBy::Rows(array.clone())));
        }
        let count = nodes.count.unwrap_or(nodes.least);
        for array in arrays {
            let domain = if is_typed {
                roles::typed_domain(&array, Domain::Node, count, notes)?
            } else {
                roles::domain(&array, count, edges, notes)?
            };
            let owner = match domain {
                Domain::Node => Owner::Nodes(node_type),
                Domain::Edge => Owner::Edges(0),
                _ => Owner::AboutNodes(node_type),
            };
            add_tensor(array, owner, graph);
        }
    }
    Ok(())
}

fn add_tensor(array: Array, owner: Owner, graph: &mut GraphSpec) {
    graph.add_tensor(array.name.clone(), owner, Content::Array(array));
}

/// Takes the longest type off the end of a name, such as `_paper` or `__author__writes__paper`.
fn cut_type(name: &mut String, edge_sets: &HashMap<String, usize>, graph: &GraphSpec) -> Owner {
    let cut_at = |(at, _)| {
        let (stem, ending) = (name[..at].trim_end_matches('_'), &name[at + 1..]);
        let of_edges = edge_sets.get(ending).map(|&set| Owner::Edges(set));
        let owner = of_edges.or_else(|| graph.find_node_type(Some(ending)).map(Owner::Nodes))?;
        (!stem.is_empty()).then_some((stem.len(), owner))
    };
    let (len, owner) = name.match_indices('_').find_map(cut_at).unwrap_or((name.len(), Owner::Nothing));
    name.truncate(len);
    owner
}

/// Counts the nodes by `num_nodes`, which is no tensor, or by an array whose name says that it has a row for each.
fn count_by_name(nodes: &mut NodeSetSpec, arrays: &mut Vec<Array>) -> Result<()> {
    if let Some(position) = arrays.iter().position(|array| array.name == NUM_NODES) {
        let array = arrays.remove(position);
        let is_one = array.holds_integers() && array.shape().iter().all(|&len| len == 1);
        let count = is_one.then(|| array.integers()).transpose()?.and_then(|count| usize::try_from(count.least).ok());
        let bad = || Error::bad_argument(format!("{} must hold one integer that is not negative", array.label()));
        nodes.count = Some(count.ok_or_else(bad)?);
        nodes.counted_by = Some(CountedBy::Value(array));
    } else if let Some(array) = roles::named_for_nodes(arrays) {
        (nodes.count, nodes.counted_by) = (array.rows(), Some(CountedBy::Rows(array.clone())));
    }
    Ok(())
}
