//! What an `.npz` file of gnn-benchmark means. It has sparse matrices in four arrays each, and lists of names.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use super::arrays;
use super::stated_graph::StatedGraph;
use crate::dataset::Name;
use crate::error::{Error, List, Result};
use crate::import::arrays::{Array, members_of_any_kind};
use crate::import::imported::lazy_tensor::Owner;
use crate::import::spec::graph_spec::{Content, GraphSpec};
use crate::schema::ORIGINAL_ID;

const PARTS: [&str; 4] = ["data", "indices", "indptr", "shape"];
/// What the keys of a matrix's parts begin with, in the first files of this kind and in later ones.
const ADJACENCY: [&str; 2] = ["adj_", "adj_matrix."];
const ATTRIBUTES: [&str; 2] = ["attr_", "attr_matrix."];
const LABELS: [&str; 2] = ["labels_", "labels."];

pub(super) fn has_its_keys(keys: &[String]) -> bool {
    ADJACENCY.iter().any(|start| PARTS.iter().all(|part| keys.contains(&format!("{start}{part}"))))
}

pub(super) fn stated_graph(path: &Path) -> Result<StatedGraph> {
    let mut members =
        BTreeMap::from_iter(members_of_any_kind(path)?.into_iter().map(|array| (array.name.clone(), array)));
    let adjacency = take_matrix(&mut members, ADJACENCY, path)?.filter(|matrix| matrix.shape()[0] == matrix.shape()[1]);
    let adjacency = adjacency.ok_or_else(|| {
        Error::bad_file(path, "it has no square matrix in the arrays adj_data, adj_indices, adj_indptr and adj_shape")
    })?;
    let (mut graph, nodes) = (GraphSpec::of_collection(path, "a graph of gnn-benchmark"), adjacency.shape()[0]);
    arrays::add_edges(adjacency, true, &mut graph)?;
    graph.node_sets[0].count = Some(nodes);

    let mut take_numbers = |starts, key: &str| match take_matrix(&mut members, starts, path)? {
        None if members.get(key).is_some_and(|array| array.require_numbers().is_ok()) => Ok(members.remove(key)),
        matrix => Ok::<_, Error>(matrix),
    };
    let (features, labels) = (take_numbers(ATTRIBUTES, "attr_matrix")?, take_numbers(LABELS, "labels")?);
    let mut notes = Vec::new();
    if let Some(names) = members.remove("node_names") {
        if count_distinct(&names)? == Some(nodes) {
            graph.add_tensor(ORIGINAL_ID, Owner::AboutNodes(0), Content::Names(names));
        } else {
            notes.push(format!("nothing was read from \"node_names\", {}", why_not(&names, "node")));
        }
    }
    if let Some(names) = members.remove("class_names") {
        if names_the_classes(&names, labels.as_ref())? {
            graph.add_tensor("y", Owner::AboutNodes(0), Content::Names(names));
        } else {
            notes.push(format!(
                "nothing was read from \"class_names\", {}",
                why_not(&names, "class in a list of labels")
            ));
        }
    }
    for (name, array) in [("x", features), ("y", labels)] {
        if let Some(array) = array {
            graph.add_tensor(name, Owner::Nodes(0), Content::Array(array));
        }
    }

    let (others, unread): (Vec<_>, Vec<_>) = members.into_values().partition(|array| array.require_numbers().is_ok());
    arrays::add_tensors(others, &mut graph, |_| Ok(()), &mut notes)?;
    if !unread.is_empty() {
        let keys = Vec::from_iter(unread.iter().map(|array| format!("{:?}", array.name)));
        notes.push(format!("nothing was read from {}, since no tensor holds text or pickled objects", List(&keys)));
    }
    Ok(StatedGraph::of_graph(graph, notes))
}

fn take_matrix(members: &mut BTreeMap<String, Array>, starts: [&str; 2], path: &Path) -> Result<Option<Array>> {
    let Some(start) = starts.into_iter().find(|start| members.contains_key(&format!("{start}data"))) else {
        return Ok(None);
    };
    let [Some(data), Some(indices), Some(indptr), Some(shape)] =
        PARTS.map(|part| members.remove(&format!("{start}{part}")))
    else {
        return Err(Error::bad_file(path, format!("it has {start}data, and lacks its indices, indptr or shape")));
    };
    Array::csr(&format!("{start}*"), &[data, indices, indptr, shape]).map(Some)
}

/// How many names the array has, if it is a list of them in which none is empty or comes twice.
fn count_distinct(array: &Array) -> Result<Option<usize>> {
    let Some(names) = array.names()? else { return Ok(None) };
    let mut seen = HashSet::new();
    let is_new = |at: usize| match names.get(at) {
        Name::Number(number) => seen.insert((number, "")),
        Name::Text(text) => !text.is_empty() && seen.insert((0, text)),
    };
    Ok((0..names.len()).all(is_new).then_some(names.len()))
}

fn names_the_classes(names: &Array, labels: Option<&Array>) -> Result<bool> {
    let Some(labels) = labels.filter(|labels| labels.holds_integers() && labels.shape().len() == 1) else {
        return Ok(false);
    };
    Ok(count_distinct(names)? >= Some(labels.integers()?.least_nodes()))
}

fn why_not(names: &Array, member: &str) -> String {
    if names.holds_objects() {
        return "since it holds pickled objects".into();
    }
    format!("since it has not a name of its own for each {member}")
}
