//! From what is to be balanced to each node's weights. An edge weighs on its destination.

use std::collections::HashSet;

use super::undirected::{Relation, first_nodes};
use super::weights::Weights;
use crate::dataset::Dataset;
use crate::error::{Error, Result};
use crate::graph::index::readable;
use crate::kernel::DType;
use crate::schema::{Domain, Key};
use crate::store::Entry;
use crate::tensor::{first_out_of_range, members};

/// The `known` keys that are `wanted`, each once.
pub(super) fn resolve(wanted: &[Key], known: Vec<Key>) -> Result<Vec<Key>> {
    let (mut keys, mut seen) = (Vec::new(), HashSet::new());
    for key in wanted {
        let means = |other: &&Key| *other == key || key.group().is_none() && other.name() == key.name();
        if !known.iter().any(|other| means(&other)) {
            return Err(Error::not_found(key.label(), &known));
        }
        keys.extend(known.iter().filter(means).filter(|&other| seen.insert(other)).cloned());
    }
    Ok(keys)
}

/// The kinds are the nodes, the members of each tensor, and the edges if they are wanted.
pub(super) fn weights(data: &Dataset, relations: &[Relation], tensors: &[Key], edges: bool) -> Result<Weights> {
    let (nodes, kinds) = (data.graph().num_nodes(), 1 + tensors.len() + usize::from(edges));
    let mut weights = Weights::zeros(nodes, kinds)?;
    (0..nodes).for_each(|node| weights.row_mut(node)[0] = 1);
    for (kind, key) in (1..).zip(tensors) {
        for_each_member(data, relations, key, |node| weights.row_mut(node)[kind] += 1)?;
    }
    if edges {
        for Relation { csc, first_destination, .. } in relations {
            for node in 0..csc.destinations() {
                weights.row_mut(first_destination + node)[kinds - 1] += csc.column(node).len() as u64;
            }
        }
    }
    Ok(weights)
}

/// Calls `visit` with each node that a tensor picks out, or with the destination of each edge.
fn for_each_member(data: &Dataset, relations: &[Relation], key: &Key, mut visit: impl FnMut(usize)) -> Result<()> {
    let (schema, Entry { domain, tensor }) = (data.graph().schema(), data.store().entry(key)?);
    if *domain != Domain::Other && tensor.dtype() != DType::Bool {
        let (label, dtype) = (key.label(), tensor.dtype());
        return Err(Error::bad_argument(format!(
            "{label} holds {dtype} values for each {domain}; what is balanced is a list of IDs, \
             or a mask stored as bool"
        )));
    }
    let owner = key.group().map_or("the graph".into(), |group| format!("type {group:?}"));
    let for_each_id = |domain: Domain, count: usize, visit: &mut dyn FnMut(usize)| {
        let ids = members(readable(tensor)?, domain, count, true)?;
        let ids = ids.as_slice::<i64>()?;
        if let Some(at) = first_out_of_range(ids, count) {
            let place = format!("row {at} of {}", key.label());
            return Err(Error::out_of_range(place, ids[at], &owner, count, &format!("{domain}s")));
        }
        ids.iter().for_each(|&id| visit(id as usize));
        Ok(())
    };
    if *domain == Domain::Edge || key.group().is_some_and(|group| group.contains(':')) {
        let position = key.group().map_or(Ok(0), |group| schema.edge_type_position(group))?;
        let Relation { csc, first_destination, .. } = &relations[position];
        let mut is_member = vec![false; csc.edge_ids.len()];
        for_each_id(Domain::Edge, is_member.len(), &mut |edge| is_member[edge] = true)?;
        for node in 0..csc.destinations() {
            csc.column(node)
                .filter(|&at| is_member[csc.edge_ids.get(at)])
                .for_each(|_| visit(first_destination + node));
        }
        return Ok(());
    }
    let node_type = match (key.group(), schema.node_types()) {
        (Some(group), _) => schema.node_type_position(group)?,
        (None, [_]) => 0,
        (None, _) => {
            return Err(Error::bad_argument(format!(
                "{} needs a key of (type, name) to say whose IDs it holds",
                key.label()
            )));
        }
    };
    let first = first_nodes(schema)[node_type];
    for_each_id(Domain::Node, schema.node_types()[node_type].count, &mut |node| visit(first + node))
}
