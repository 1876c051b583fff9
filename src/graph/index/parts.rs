//! The nodes of each part of a partition.

use std::sync::Arc;

use bytemuck::cast_slice_mut;

use super::{Index, Numbers};
use crate::error::{Error, Result};
use crate::kernel::DType;
use crate::tensor::{Layout, Tensor};

const WHAT: &str = "the nodes of the parts";

pub(crate) struct Parts<'a> {
    /// Where each part's nodes start, and then where the last one's end.
    starts: &'a [i64],
    nodes: &'a [i64],
}

impl<'a> Parts<'a> {
    pub fn new([starts, nodes]: &'a [Tensor; 2]) -> Result<Self> {
        Ok(Self { starts: starts.as_slice()?, nodes: nodes.as_slice()? })
    }

    /// The number of parts in an index that [`by_part`] has made.
    pub fn count_in(index: &Index) -> usize {
        index.arrays[0].rows() - 1
    }

    /// In ascending order.
    pub fn nodes(&self, part: usize) -> &'a [i64] {
        &self.nodes[self.starts[part] as usize..self.starts[part + 1] as usize]
    }
}

/// The two arrays of [`Parts`], from each node's part.
pub(crate) fn by_part(owners: &Tensor) -> Result<Arc<Index>> {
    Index::shared("by part".into(), [owners], || {
        let (label, nodes) = (&owners.layout().label, owners.rows());
        if !owners.dtype().is_integer() {
            return Err(Error::bad_argument(format!("{label} must number the parts, but holds {}", owners.dtype())));
        }
        let numbers = Numbers::new(owners)?;
        let parts = || numbers.iter().map(|part| part.to_f64() as i64);
        if let Some((node, part)) = parts().enumerate().find(|&(_, part)| !(0..nodes as i64).contains(&part)) {
            let reason =
                format!("{label} puts node {node} in part {part}; parts count from 0, and are at most {nodes}");
            return Err(Error::bad_argument(reason));
        }
        let count = parts().max().map_or(0, |last| last as usize + 1);
        let layouts = [count + 1, nodes].map(|len| Layout::new(WHAT, DType::I64, &[len]));
        Tensor::pack(WHAT, layouts.into_iter().collect::<Result<_>>()?, |mut arrays| {
            let [starts, sorted] = &mut arrays.as_chunks_mut().0[0];
            let (starts, sorted): (&mut [i64], &mut [i64]) = (cast_slice_mut(starts), cast_slice_mut(sorted));
            parts().for_each(|part| starts[part as usize + 1] += 1);
            (0..count).for_each(|part| starts[part + 1] += starts[part]);
            let mut next = starts.to_vec();
            for (node, part) in (0..).zip(parts()) {
                sorted[next[part as usize] as usize] = node;
                next[part as usize] += 1;
            }
            Ok(())
        })
    })
}
