//! Which tensors a batch has rows of.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::ragged::Bounds;
use super::source::RowSource;
use crate::batch::{Field, Owner};
use crate::dataset::Dataset;
use crate::error::{Error, Result};
use crate::graph::Aggregate;
use crate::kernel::DType;
use crate::schema::{Domain, Key};
use crate::store::Entry;
use crate::tensor::Tensor;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct GatherOptions {
    /// The default is all node and edge tensors.
    pub tensors: Option<Vec<Key>>,
    pub dtypes: Vec<(Key, DType)>,
    /// The name of a node tensor, within an edge type or else for all types.
    pub aggregate: Vec<(Key, Aggregate)>,
}

impl GatherOptions {
    /// The field of each chosen tensor, and where its rows come from.
    pub fn resolve(&self, data: &Dataset) -> Result<(Vec<Field>, Vec<RowSource>)> {
        let schema = data.graph().schema();
        let all = || data.store().tensors().filter(|info| info.domain != Domain::Other).map(|info| info.key).collect();
        let dtypes: HashMap<&Key, DType> = self.dtypes.iter().map(|(key, dtype)| (key, *dtype)).collect();
        let (mut fields, mut sources, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
        for key in self.tensors.clone().unwrap_or_else(all) {
            let Entry { domain, tensor } = data.store().entry(&key)?;
            let bounds = if *domain == Domain::Other { Bounds::of(data, &key)? } else { None };
            let owner = match (if bounds.is_some() { &Domain::Node } else { domain }, key.group()) {
                (Domain::Node, group) => Owner::Nodes(group.map_or(Ok(0), |name| schema.node_type_position(name))?),
                (Domain::Edge, group) => Owner::Edges(group.map_or(Ok(0), |name| schema.edge_type_position(name))?),
                _ => {
                    let reason = format!("{} cannot be gathered, as it is no node or edge tensor", key.label());
                    return Err(Error::bad_argument(reason));
                }
            };
            if seen.insert(key.clone()) {
                let dtype = dtypes.get(&key).copied().unwrap_or(tensor.dtype());
                sources.push(RowSource { bounds, ..RowSource::new(fields.len(), owner, tensor.clone(), dtype, None)? });
                fields.push(Field { key, owner, is_gathered: true });
            }
        }
        if let Some((key, _)) = self.dtypes.iter().find(|(key, _)| !seen.contains(key)) {
            let what = format!("{} among the gathered ones to give a dtype", key.label());
            return Err(Error::not_found(what, fields.iter().map(|field| &field.key)));
        }
        let copied = seen.clone();
        for (key, how) in &self.aggregate {
            for (edge_type, tensor) in neighbors_tensors(key, data)? {
                let name = format!("{}.{}", key.name(), how.name());
                let field = Field { is_gathered: true, ..Field::named(schema, Owner::Edges(edge_type), &name) };
                if copied.contains(&field.key) {
                    let reason = format!("{} has the name of an aggregate; gather only one of them", field.key.label());
                    return Err(Error::bad_argument(reason));
                }
                if seen.insert(field.key.clone()) {
                    sources.push(RowSource::new(
                        fields.len(),
                        field.owner,
                        tensor.clone(),
                        tensor.dtype(),
                        Some(*how),
                    )?);
                    fields.push(field);
                }
            }
        }
        Ok((fields, sources))
    }
}

/// The node tensor of the key's name at the sources of the key's edge type, or of each edge type that has one.
fn neighbors_tensors<'a>(key: &Key, data: &'a Dataset) -> Result<Vec<(usize, &'a Tensor)>> {
    let schema = data.graph().schema();
    let edge_types = match key.group() {
        Some(name) => schema.edge_type_position(name).map(|position| position..position + 1)?,
        None => 0..schema.edge_types().len(),
    };
    let mut found = Vec::new();
    for edge_type in edge_types {
        let of_sources = Field::named(schema, Owner::Nodes(schema.ends(edge_type)[0]), key.name()).key;
        if data.store().contains(&of_sources)
            && let Entry { domain: Domain::Node, tensor } = data.store().entry(&of_sources)?
        {
            found.push((edge_type, tensor));
        }
    }
    if found.is_empty() {
        let of_nodes = data.store().tensors().filter(|info| info.domain == Domain::Node).map(|info| info.key);
        return Err(Error::not_found(format!("node tensor at the sources to aggregate as {key}"), of_nodes));
    }
    Ok(found)
}
