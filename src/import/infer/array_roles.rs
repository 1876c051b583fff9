//! What each array is taken for, by its name and its number of rows.

use crate::error::{Error, Result};
use crate::import::arrays::Array;
use crate::schema::Domain;

/// What a name says about an array's rows.
#[derive(Clone, Copy, PartialEq)]
enum NameHint {
    Node,
    Edge,
    /// Labels, which are usually of nodes.
    NodeOrEdge,
    /// A list of IDs, or data of such a list. Its length says nothing.
    List,
    Nothing,
}

fn hint(array: &Array) -> NameHint {
    let name = array.name.to_lowercase();
    let last_word = name.rsplit('_').next().unwrap_or_default();
    match name.as_str() {
        _ if array.rows().is_none() => NameHint::List,
        _ if matches!(last_word, "idx" | "index" | "seeds") || name.starts_with("edge_label") => NameHint::List,
        "x" | "feat" | "feats" | "features" | "pos" => NameHint::Node,
        "y" | "label" | "labels" => NameHint::NodeOrEdge,
        _ if name.starts_with("node_") => NameHint::Node,
        _ if name.starts_with("edge_") => NameHint::Edge,
        _ => NameHint::Nothing,
    }
}

/// Whether its name tips it towards the edges, where there are as many of them as nodes.
fn leans_to_edges(array: &Array) -> bool {
    ["edge", "weight"].iter().any(|word| array.name.contains(word))
}

/// The array whose name says that it has a row for each node.
pub(super) fn named_for_nodes(arrays: &[Array]) -> Option<&Array> {
    arrays.iter().filter(|array| hint(array) == NameHint::Node).min_by_key(|array| array.name != "x")
}

/// Whether the edges must be read to tell what its rows stand for. `nodes` is their number, if that is known, and
/// `needs_edges` says that it may belong to edges that have not been counted.
pub(super) fn needs_a_scan(array: &Array, nodes: Option<usize>, needs_edges: bool) -> bool {
    match hint(array) {
        NameHint::Node | NameHint::Edge | NameHint::List => false,
        _ if nodes.is_none() => true,
        NameHint::NodeOrEdge => needs_edges && array.rows() != nodes,
        NameHint::Nothing => needs_edges,
    }
}

/// Where no name says so, the array whose rows give the number of nodes. `least` nodes are named in `edges` edges.
pub(super) fn counts_the_nodes(arrays: &[Array], edges: Option<usize>, least: usize) -> Option<&Array> {
    let with = |wanted: NameHint| arrays.iter().filter(move |array| hint(array) == wanted);
    let not_of_edges = |array: &&Array| array.rows() != edges;
    with(NameHint::NodeOrEdge).find(not_of_edges).or_else(|| {
        // Nodes after the last one in an edge count too, if the other arrays agree that they exist.
        let mut long = with(NameHint::Nothing).filter(not_of_edges).filter(|array| array.rows() >= Some(least));
        long.next().filter(|first| long.all(|other| other.rows() == first.rows()))
    })
}

/// What the rows of an array that is named after a type stand for: its `count` members, or nothing.
pub(super) fn typed_domain(array: &Array, domain: Domain, count: usize, notes: &mut Vec<String>) -> Result<Domain> {
    let (label, rows) = (array.label(), array.rows().unwrap_or(1));
    match hint(array) {
        NameHint::List => Ok(Domain::Other),
        _ if rows == count => Ok(domain),
        NameHint::Nothing => {
            notes.push(format!("{label} has {rows} rows, so it does not belong to the {count} {domain}s of its type"));
            Ok(Domain::Other)
        }
        _ => Err(Error::wrong_shape(label, format!("a row for each of {count} {domain}s"), format!("{rows} rows"))),
    }
}

/// What the rows of an array in a homogeneous graph stand for. A guess goes into `notes`. The edges have
/// been counted if it [`needs_a_scan`].
pub(super) fn domain(array: &Array, nodes: usize, edges: Option<usize>, notes: &mut Vec<String>) -> Result<Domain> {
    if hint(array) == NameHint::Edge && edges.is_none() {
        return Ok(Domain::Edge);
    }
    let (fits_edges, edges) = (array.rows() == edges, edges.unwrap_or(0));
    let (label, rows) = (array.label(), array.rows().unwrap_or(1));
    let per_node = format!("a row for each of {nodes} nodes");
    let misfit = |expected: String| Err(Error::wrong_shape(&label, expected, format!("{rows} rows")));
    match (hint(array), rows == nodes, fits_edges) {
        (NameHint::List, ..) => Ok(Domain::Other),
        (NameHint::Node, true, _) | (NameHint::NodeOrEdge | NameHint::Nothing, true, false) => Ok(Domain::Node),
        (NameHint::Edge, _, true) | (NameHint::NodeOrEdge | NameHint::Nothing, false, true) => Ok(Domain::Edge),
        (NameHint::Node, ..) => misfit(per_node),
        (NameHint::Edge, ..) => misfit(format!("a row for each of {edges} edges")),
        (NameHint::NodeOrEdge, false, false) => misfit(format!("{per_node} or {edges} edges")),
        (NameHint::Nothing, false, false) => {
            notes.push(format!(
                "{label} has {rows} rows, so it belongs to neither the {nodes} nodes nor the {edges} edges"
            ));
            Ok(Domain::Other)
        }
        (NameHint::NodeOrEdge | NameHint::Nothing, true, true) => {
            let domain = if leans_to_edges(array) { Domain::Edge } else { Domain::Node };
            notes.push(format!(
                "{label} is taken as {domain} data, though there are {rows} of both nodes and edges; \
                 a name that starts with node_ or edge_ decides"
            ));
            Ok(domain)
        }
    }
}
