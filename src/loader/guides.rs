//! Looking up, in a dataset, the tensors that guide sampling.

use std::sync::Arc;

use crate::dataset::Dataset;
use crate::error::option_names::PARTITION;
use crate::error::{Error, Result};
use crate::graph::index::{Index, by_part, readable};
use crate::sample::{Guides, MethodOptions, Reverses, SamplerOptions, Times};
use crate::schema::{Domain, EdgeType, Key};
use crate::tensor::Tensor;

/// Mutable tensors are copied as they are now.
pub(super) fn look_up(data: &Dataset, options: &SamplerOptions) -> Result<Guides> {
    let reverses = Reverses::new(data.graph().schema(), &options.reverse_types)?;
    let times = options.time.as_deref().map(|name| times(data, name, &reverses)).transpose()?;
    let weights = options.weights.as_deref().map(|name| weights(data, name)).transpose()?;
    let parts = if let MethodOptions::Clusters(of) = &options.method { Some(parts(data, &of.parts)?) } else { None };
    Ok(Guides { reverses, times, weights, parts })
}

fn parts(data: &Dataset, name: &str) -> Result<Arc<Index>> {
    if name != Dataset::OWNERS {
        let owners = tensor_of(data, Domain::Node, None, name)?;
        return by_part(
            &owners.ok_or_else(|| missing(data, format!("node tensor {name:?} of parts"), &[Domain::Node]))?,
        );
    }
    if data.node_policies()?.is_none() {
        return Err(Error::bad_argument(format!("clusters need a partitioned dataset; {PARTITION} makes one")));
    }
    by_part(&readable(data.tensor(name)?)?)
}

/// Beside an edge tensor `time`, a node type's may be named `node_time`, as it must be in a homogeneous graph, where no
/// two tensors have one name.
pub(crate) fn times(data: &Dataset, name: &str, reverses: &Reverses) -> Result<Times> {
    let mut of_nodes = tensors_of(data, Domain::Node, name)?;
    let of_edges = tensors_of(data, Domain::Edge, name)?;
    if of_edges.iter().any(Option::is_some) {
        let prefixed = tensors_of(data, Domain::Node, &format!("node_{name}"))?;
        of_nodes = of_nodes.into_iter().zip(prefixed).map(|(plain, prefixed)| plain.or(prefixed)).collect();
    }
    if of_nodes.iter().chain(&of_edges).all(Option::is_none) {
        return Err(missing(data, format!("node or edge tensor {name:?} of times"), &[Domain::Node, Domain::Edge]));
    }
    Times::new(data.graph(), name, of_nodes, of_edges, reverses)
}

fn weights(data: &Dataset, name: &str) -> Result<Vec<Option<Tensor>>> {
    let weights = tensors_of(data, Domain::Edge, name)?;
    if weights.iter().all(Option::is_none) {
        return Err(missing(data, format!("edge tensor {name:?} of weights"), &[Domain::Edge]));
    }
    Ok(weights)
}

/// The node or edge tensor of this name in one type, if there is one, as it is now.
fn tensor_of(data: &Dataset, domain: Domain, group: Option<&str>, name: &str) -> Result<Option<Tensor>> {
    let key = group.map_or(Key::from(name), |group| (group, name).into());
    if !data.store().contains(&key) {
        return Ok(None);
    }
    let entry = data.store().entry(&key)?;
    if entry.domain == domain { readable(&entry.tensor).map(Some) } else { Ok(None) }
}

/// The tensor of this name in each node type, or in each edge type.
fn tensors_of(data: &Dataset, domain: Domain, name: &str) -> Result<Vec<Option<Tensor>>> {
    let schema = data.graph().schema();
    let groups: Vec<String> = match domain {
        Domain::Node => schema.node_types().iter().map(|t| t.name.clone()).collect(),
        _ => schema.edge_types().iter().map(EdgeType::name).collect(),
    };
    let group = |name| (!schema.is_homogeneous()).then_some(name);
    groups.iter().map(|type_name| tensor_of(data, domain, group(type_name.as_str()), name)).collect()
}

fn missing(data: &Dataset, what: String, domains: &[Domain]) -> Error {
    Error::not_found(what, data.store().tensors().filter(|info| domains.contains(&info.domain)).map(|info| info.key))
}
