//! Which tensors a batch has rows of, and gathering them.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::options::Options;
use super::recipe::Recipe;
use super::table::Table;
use crate::dataset::Dataset;
use crate::error::{Error, Result};
use crate::kernel::DType;
use crate::sample::Stop;
use crate::schema::{Domain, Key};
use crate::tensor::{Layout, Tensor};

/// Between pieces of about this many bytes, a gather looks whether it is still wanted.
const PIECE: usize = 32 << 20;
/// The more rows are read from a file in one go, the more of them share a page.
const PIECE_ON_DISK: usize = 512 << 20;

/// The array of a batch that lists a tensor's rows.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum RowsOf {
    Nodes(usize),
    Edges(usize),
    Times,
    Labels,
}

impl RowsOf {
    /// Whether the rows are those of a node or an edge tensor.
    pub fn is_of_the_graph(self) -> bool {
        matches!(self, Self::Nodes(_) | Self::Edges(_))
    }
}

pub(super) struct Source {
    pub key: Key,
    pub rows_of: RowsOf,
    pub tensor: Tensor,
    /// Of the rows in a batch.
    pub layout: Layout,
}

/// The chosen node and edge tensors, or all, and then the seeds' times and labels.
pub(super) fn sources(data: &Dataset, options: &Options, recipe: &Recipe, table: &Table) -> Result<Vec<Source>> {
    let schema = data.graph().schema();
    let all = || data.store().tensors().filter(|info| info.domain != Domain::Other).map(|info| info.key).collect();
    let dtypes: HashMap<&Key, DType> = options.dtypes.iter().map(|(key, dtype)| (key, *dtype)).collect();
    let (mut sources, mut seen) = (Vec::new(), HashSet::new());
    for key in options.tensors.clone().unwrap_or_else(all) {
        let crate::store::Entry { domain, tensor } = data.store().entry(&key)?;
        let rows_of = match (domain, key.group()) {
            (Domain::Node, group) => RowsOf::Nodes(group.map_or(Ok(0), |name| schema.node_type_position(name))?),
            (Domain::Edge, group) => RowsOf::Edges(group.map_or(Ok(0), |name| schema.edge_type_position(name))?),
            _ => {
                return Err(Error::bad_argument(format!(
                    "{} cannot be gathered, as it is no node or edge tensor",
                    key.label()
                )));
            }
        };
        if seen.insert(key.clone()) {
            let dtype = dtypes.get(&key).copied();
            sources.push(Source::new(key, rows_of, tensor.clone(), dtype)?);
        }
    }
    if let Some((key, _)) = options.dtypes.iter().find(|(key, _)| !seen.contains(key)) {
        let what = format!("{} among the gathered ones to give a dtype", key.label());
        return Err(Error::not_found(what, sources.iter().map(|source| &source.key)));
    }
    let labels = recipe.links.as_ref().and_then(|links| links.labels);
    for (name, rows_of, of_seeds) in
        [("seed_time", RowsOf::Times, recipe.times), ("edge_label", RowsOf::Labels, labels)]
    {
        let source = of_seeds.map(|rows| Source::new(name.into(), rows_of, table.one(rows.tensor).clone(), None));
        sources.extend(source.transpose()?);
    }
    Ok(sources)
}

impl Source {
    /// With a `dtype`, floats are gathered as floats of that type.
    pub fn new(key: Key, rows_of: RowsOf, tensor: Tensor, dtype: Option<DType>) -> Result<Self> {
        let dtype = dtype.unwrap_or(tensor.dtype());
        tensor.check_converts_to(dtype)?;
        Ok(Self { layout: Layout::new(&tensor.layout().label, dtype, tensor.shape())?, key, rows_of, tensor })
    }

    /// Copies the rows `ids`. A negative ID, which no node has, gets zeros.
    pub fn gather(&self, ids: &[i64], out: &mut [u8], stop: &Stop) -> Result<()> {
        let (Self { tensor, rows_of, .. }, dtype, row_bytes) = (self, self.layout.dtype(), self.layout.row_bytes());
        let piece = if tensor.is_on_disk() { PIECE_ON_DISK } else { PIECE };
        let Some(rows) = piece.checked_div(row_bytes).map(|rows| rows.max(1)) else { return Ok(()) };
        for (ids, out) in ids.chunks(rows).zip(out.chunks_mut(rows * row_bytes)) {
            stop.check()?;
            if matches!(rows_of, RowsOf::Nodes(_)) || ids.iter().fold(0, |all, id| all | id) >= 0 {
                tensor.gather_as(dtype, ids, out)?;
                continue;
            }
            // The rows that exist are gathered to the front, and then spread out from the back.
            let real = Vec::from_iter(ids.iter().copied().filter(|&id| id >= 0));
            let mut end = real.len() * row_bytes;
            tensor.gather_as(dtype, &real, &mut out[..end])?;
            for (i, &id) in ids.iter().enumerate().rev() {
                if id < 0 {
                    out[i * row_bytes..][..row_bytes].fill(0);
                } else {
                    end -= row_bytes;
                    out.copy_within(end..end + row_bytes, i * row_bytes);
                }
            }
        }
        Ok(())
    }
}
