//! What an `.npz` file of heterophilous-graphs means.

use std::collections::BTreeMap;
use std::path::Path;

use super::arrays;
use super::stated_graph::StatedGraph;
use crate::error::{Error, Result};
use crate::import::arrays::members;
use crate::import::files;
use crate::import::imported::lazy_tensor::Owner;
use crate::import::spec::graph_spec::{Content, CountedBy, GraphSpec};
use crate::import::spec::table_spec::EdgeDirection;

const KEYS: [&str; 3] = ["edges", "node_features", "node_labels"];
/// What the names of the collection's files begin with. They list each edge of an undirected graph once, unless their
/// names say that they are directed. The files themselves do not record that.
const DATASETS: [&str; 11] = [
    "roman_empire",
    "amazon_ratings",
    "minesweeper",
    "tolokers",
    "questions",
    "actor",
    "chameleon",
    "squirrel",
    "texas",
    "cornell",
    "wisconsin",
];

pub(super) fn has_its_keys(keys: &[String]) -> bool {
    KEYS.iter().all(|known| keys.iter().any(|key| key == known))
}

pub(super) fn stated_graph(path: &Path) -> Result<StatedGraph> {
    let mut members = BTreeMap::from_iter(members(path)?.into_iter().map(|array| (array.name.clone(), array)));
    let [Some(edges), Some(features), Some(labels)] = KEYS.map(|key| members.remove(key)) else {
        return Err(Error::bad_file(path, "it lacks one of the arrays edges, node_features and node_labels"));
    };
    let (mut graph, mut notes) = (GraphSpec::of_collection(path, "a graph of heterophilous-graphs"), Vec::new());
    // Each row is an edge, even where there are two.
    arrays::add_edges(if edges.shape() == [2, 2] { edges.transposed()? } else { edges }, true, &mut graph)?;
    let nodes = features.rows().unwrap_or(0);
    (graph.node_sets[0].count, graph.node_sets[0].counted_by) = (Some(nodes), Some(CountedBy::Rows(features.clone())));
    graph.add_tensor("x", Owner::Nodes(0), Content::Array(features));
    graph.add_tensor("y", Owner::Nodes(0), Content::Array(labels));

    for part in ["train", "val", "test"] {
        let Some(masks) = members.remove(&format!("{part}_masks")) else { continue };
        let masks = if masks.shape().last() == Some(&nodes) { masks.transposed()? } else { masks };
        graph.add_tensor(format!("{part}_mask"), Owner::Nodes(0), Content::Array(masks.clone()));
        if masks.rows() == Some(nodes) && masks.width() > 0 {
            graph.add_tensor(format!("{part}_idx"), Owner::AboutNodes(0), Content::FirstMask(masks));
        }
    }
    arrays::add_tensors(members.into_values().collect(), &mut graph, |_| Ok(()), &mut notes)?;

    let name = files::name(path).to_lowercase().replace('-', "_");
    let is_known = DATASETS
        .iter()
        .any(|dataset| name.strip_prefix(dataset).is_some_and(|rest| !rest.starts_with(char::is_alphabetic)));
    let (direction, reason) = if name.contains("directed") && !name.contains("undirected") {
        (EdgeDirection::AsListed, "the file's name says that they are directed")
    } else if name.contains("undirected") || is_known {
        (EdgeDirection::BothWays, "the file of this name lists each edge of an undirected graph once")
    } else {
        (EdgeDirection::AsListed, "its name is not that of an undirected graph of heterophilous-graphs")
    };
    Ok(StatedGraph::of_graph(graph, notes).directed(direction, reason))
}
