//! Which tensors a batch has rows of.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::source::RowSource;
use crate::batch::{Field, Owner};
use crate::dataset::Dataset;
use crate::error::{Error, Result};
use crate::kernel::DType;
use crate::schema::{Domain, Key};
use crate::store::Entry;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct GatherOptions {
    /// The default is all node and edge tensors.
    pub tensors: Option<Vec<Key>>,
    pub dtypes: Vec<(Key, DType)>,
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
            let owner = match (domain, key.group()) {
                (Domain::Node, group) => Owner::Nodes(group.map_or(Ok(0), |name| schema.node_type_position(name))?),
                (Domain::Edge, group) => Owner::Edges(group.map_or(Ok(0), |name| schema.edge_type_position(name))?),
                _ => {
                    let reason = format!("{} cannot be gathered, as it is no node or edge tensor", key.label());
                    return Err(Error::bad_argument(reason));
                }
            };
            if seen.insert(key.clone()) {
                let dtype = dtypes.get(&key).copied().unwrap_or(tensor.dtype());
                sources.push(RowSource::new(fields.len(), owner, tensor.clone(), dtype)?);
                fields.push(Field { key, owner, is_gathered: true });
            }
        }
        if let Some((key, _)) = self.dtypes.iter().find(|(key, _)| !seen.contains(key)) {
            let what = format!("{} among the gathered ones to give a dtype", key.label());
            return Err(Error::not_found(what, fields.iter().map(|field| &field.key)));
        }
        Ok((fields, sources))
    }
}
