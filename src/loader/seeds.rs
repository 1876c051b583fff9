//! The nodes that a loader starts from.

use std::ops::Range;

use crate::dataset::Dataset;
use crate::error::{Error, Result};
use crate::store::Key;
use crate::tensor::{DType, Tensor, first_out_of_range};

/// The seed nodes of a loader: node IDs, a range of them, or the key of a tensor that holds IDs or a
/// boolean mask.
#[derive(Clone, Debug)]
pub struct Seeds(Source);

#[derive(Clone, Debug)]
enum Source {
    Range(Range<i64>),
    Ids(Vec<i64>),
    Tensor(Key),
}

macro_rules! seeds_from {
    ($source:ident: $($type:ty),*) => {$(
        impl From<$type> for Seeds {
            fn from(seeds: $type) -> Self {
                Self(Source::$source(seeds.into()))
            }
        }
    )*};
}

seeds_from!(Range: Range<i64>);
seeds_from!(Ids: Vec<i64>, &[i64]);
seeds_from!(Tensor: &str, String, Key, &Key);

impl From<&Vec<i64>> for Seeds {
    fn from(ids: &Vec<i64>) -> Self {
        ids.as_slice().into()
    }
}

impl<const N: usize> From<[i64; N]> for Seeds {
    fn from(ids: [i64; N]) -> Self {
        ids.as_slice().into()
    }
}

/// Seeds that are known to be in range.
pub(super) enum SeedList {
    Range(Range<i64>),
    Ids(Vec<i64>),
    /// The nodes at which a mask is true.
    Mask(Vec<i64>),
}

impl SeedList {
    pub fn new(seeds: Option<Seeds>, data: &Dataset) -> Result<Self> {
        let nodes = data.graph().num_nodes();
        let outside = |place: String, id: i64| Err(Error::out_of_range(place, id, "the graph", nodes, "nodes"));
        let (ids, name) = match seeds.map_or(Source::Range(0..nodes as i64), |seeds| seeds.0) {
            Source::Range(range) if range.is_empty() => return Ok(Self::Range(0..0)),
            Source::Range(range) => {
                let ends = [range.start, range.end - 1];
                return match first_out_of_range(&ends, nodes) {
                    Some(end) => outside(format!("seeds {range:?}"), ends[end]),
                    None => Ok(Self::Range(range)),
                };
            }
            Source::Ids(ids) => (ids, String::new()),
            Source::Tensor(key) => match Self::from_tensor(data.tensor(&key)?, nodes)? {
                Self::Ids(ids) => (ids, format!(" of {}", key.label())),
                mask => return Ok(mask),
            },
        };
        match first_out_of_range(&ids, nodes) {
            Some(at) => outside(format!("seed {at}{name}"), ids[at]),
            None => Ok(Self::Ids(ids)),
        }
    }

    fn from_tensor(tensor: &Tensor, nodes: usize) -> Result<Self> {
        let (label, is_mask) = (&tensor.layout().label, tensor.dtype() == DType::Bool);
        if tensor.dtype().is_float() {
            return Err(Error::wrong_dtype(label, "integer or bool", tensor.dtype()));
        }
        if tensor.row_len() != 1 || is_mask && tensor.rows() != nodes {
            let expected = format!("a list of seeds or a mask of {nodes} nodes");
            return Err(Error::wrong_shape(label, expected, format!("shape {:?}", tensor.shape())));
        }
        let values =
            if tensor.is_frozen() { tensor.view()?.to_i64()? } else { tensor.to_frozen()?.view()?.to_i64()? };
        if is_mask {
            return Ok(Self::Mask((0..).zip(values).filter(|&(_, set)| set != 0).map(|(node, _)| node).collect()));
        }
        if nodes > 2 && values.len() == nodes && values.iter().all(|value| matches!(value, 0 | 1)) {
            let dtype = tensor.dtype();
            return Err(Error::invalid(format!(
                "{label} looks like a mask, but holds {dtype} values; store it as bool"
            )));
        }
        Ok(Self::Ids(values))
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Range(range) => (range.end - range.start) as usize,
            Self::Ids(ids) | Self::Mask(ids) => ids.len(),
        }
    }

    /// The seed at `position`, and what PyG calls its input ID.
    pub fn get(&self, position: usize) -> (i64, i64) {
        match self {
            Self::Range(range) => (range.start + position as i64, position as i64),
            Self::Ids(ids) => (ids[position], position as i64),
            Self::Mask(ids) => (ids[position], ids[position]),
        }
    }
}
