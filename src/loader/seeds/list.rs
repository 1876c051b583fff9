//! The nodes or edges that a loader starts from.

use std::ops::Range;

use super::seed_type::SeedType;
use crate::dataset::Dataset;
use crate::error::Result;
use crate::kernel::DType;
use crate::loader::values::Values;
use crate::schema::Key;
use crate::tensor::{Tensor, first_out_of_range, members};

/// The seeds of a loader: IDs, a range of them, or a tensor or the key of one that holds IDs or a
/// boolean mask.
#[derive(Clone, Debug)]
pub struct Seeds(Source);

#[derive(Clone, Debug)]
enum Source {
    Range(Range<i64>),
    Values(Values),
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
seeds_from!(Values: Values, Vec<i64>, &Vec<i64>, &[i64], Tensor, &str, String, Key, &Key, (&str, &str));

impl<const N: usize> From<[i64; N]> for Seeds {
    fn from(ids: [i64; N]) -> Self {
        ids.as_slice().into()
    }
}

impl Seeds {
    pub(super) fn key(&self) -> Option<&Key> {
        if let Source::Values(values) = &self.0 { values.key() } else { None }
    }
}

/// Seeds that are known to be in range.
pub(super) enum SeedList {
    Range(Range<i64>),
    Ids(Tensor),
    /// The IDs at which a mask is true.
    Mask(Tensor),
}

impl SeedList {
    pub fn new(seeds: Option<&Seeds>, of: &SeedType, data: &Dataset) -> Result<Self> {
        let values = match seeds.map(|seeds| &seeds.0) {
            None => return Ok(Self::Range(0..of.count as i64)),
            Some(Source::Range(range)) if range.is_empty() => return Ok(Self::Range(0..0)),
            Some(Source::Range(range)) => {
                let ends = [range.start, range.end - 1];
                return match first_out_of_range(&ends, of.count) {
                    Some(end) => Err(of.out_of_range(format!("seeds {range:?}"), ends[end])),
                    None => Ok(Self::Range(range.clone())),
                };
            }
            Some(Source::Values(values)) => values,
        };
        let (domain, tensor) = values.resolve(data, "the list of seeds")?;
        let (label, dtype) = (tensor.layout().label.clone(), tensor.dtype());
        let tensor = members(tensor, of.domain, of.count, values.key().is_some())?;
        if dtype == DType::Bool {
            of.check_owns(values.key(), domain)?;
            return Ok(Self::Mask(tensor));
        }
        let ids = tensor.as_slice::<i64>()?;
        if let Some(at) = first_out_of_range(ids, of.count) {
            let name = values.key().map_or(String::new(), |_| format!(" of {label}"));
            return Err(of.out_of_range(format!("seed {at}{name}"), ids[at]));
        }
        Ok(Self::Ids(tensor))
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Range(range) => (range.end - range.start) as usize,
            Self::Ids(ids) | Self::Mask(ids) => ids.rows(),
        }
    }

    /// The IDs of the seeds at `positions`.
    pub fn ids(&self, positions: &[i64]) -> Result<Vec<i64>> {
        match self {
            Self::Range(range) => Ok(positions.iter().map(|at| range.start + at).collect()),
            Self::Ids(ids) | Self::Mask(ids) => {
                let ids = ids.as_slice::<i64>()?;
                Ok(positions.iter().map(|&at| ids[at as usize]).collect())
            }
        }
    }

    /// Whether it takes a search to tell that no ID comes twice.
    pub fn may_repeat(&self) -> Result<bool> {
        match self {
            Self::Range(_) | Self::Mask(_) => Ok(false),
            Self::Ids(ids) => Ok(!ids.as_slice::<i64>()?.is_sorted_by(|one, next| one < next)),
        }
    }
}
