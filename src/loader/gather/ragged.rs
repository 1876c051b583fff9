//! Tensors in which each node has a run of rows of any length.

use std::ops::Range;

use crate::dataset::Dataset;
use crate::error::{Error, Result};
use crate::graph::index::readable;
use crate::os::cpu::prefetch_item;
use crate::schema::{Domain, Key};
use crate::tensor::Tensor;

const AHEAD: usize = 16;

/// The node tensor `NAME.bounds` beside a tensor `NAME.values`. A node has the rows of that from the first number in its
/// own row up to the last.
#[derive(Clone)]
pub(crate) struct Bounds(Tensor);

impl Bounds {
    /// Those of the tensor of this key, if it is ragged. They are read and checked now.
    pub fn of(data: &Dataset, values: &Key) -> Result<Option<Self>> {
        let Some(key) = values.ragged_bounds().filter(|key| data.store().contains(key)) else { return Ok(None) };
        let (entry, rows) = (data.store().entry(&key)?, data.tensor(values)?.rows() as i64);
        if entry.domain != Domain::Node || entry.tensor.row_len() == 0 || data.tensor(values)?.shape().is_empty() {
            return Ok(None);
        }
        let bounds = readable(&entry.tensor)?;
        let is_wrong = |row: &[i64]| row[0] < 0 || !row.is_sorted() || row[row.len() - 1] > rows;
        if let Some(row) = bounds.as_slice::<i64>()?.chunks(bounds.row_len()).position(is_wrong) {
            let reason = format!("row {row} of {} does not rise within the {rows} rows of {values}", key.label());
            return Err(Error::bad_argument(reason));
        }
        Ok(Some(Self(bounds)))
    }

    /// The run of each of these nodes.
    pub fn runs<'a>(&'a self, nodes: &'a [i64]) -> Result<impl Iterator<Item = Range<i64>>> {
        let (bounds, width) = (self.0.as_slice::<i64>()?, self.0.row_len());
        Ok(nodes.iter().enumerate().map(move |(at, &node)| {
            if let Some(&later) = nodes.get(at + AHEAD) {
                prefetch_item(bounds, later as usize * width);
            }
            bounds[node as usize * width]..bounds[(node as usize + 1) * width - 1]
        }))
    }
}
