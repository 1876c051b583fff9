//! The nodes or edges that a loader starts from.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::pairs::edge_ids;
use super::table::{At, Table};
use super::values::{Values, check_rows};
use crate::dataset::Dataset;
use crate::error::{Error, List, Result};
use crate::kernel::DType;
use crate::schema::{Domain, Key, Schema};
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

/// The node or edge type that the seeds are of.
pub(super) struct SeedType {
    pub domain: Domain,
    /// Among the node types, or among the edge types.
    pub position: usize,
    pub count: usize,
    /// The group of its tensors' keys.
    pub group: Option<String>,
}

impl SeedType {
    /// The type that is `named`, or else the one that the seeds' `key` belongs to.
    pub fn new(schema: &Schema, domain: Domain, named: Option<&str>, key: Option<&Key>) -> Result<Self> {
        let types = if domain == Domain::Node { schema.node_types().len() } else { schema.edge_types().len() };
        let name_and_count = |position: usize| match domain {
            Domain::Node => (schema.node_types()[position].name.clone(), schema.node_types()[position].count),
            _ => (schema.edge_types()[position].name(), schema.edge_types()[position].count),
        };
        let find = |name: &str| schema.find(domain, name);
        let known = || Vec::from_iter((0..types).map(|position| format!("{:?}", name_and_count(position).0)));
        let position = match (named, key.and_then(Key::group).and_then(find)) {
            (Some(name), of_key) => {
                let position =
                    find(name).ok_or_else(|| Error::not_found(format!("{domain} type {name:?}"), known()))?;
                if let Some(key) = key.filter(|_| of_key.is_some_and(|of_key| of_key != position)) {
                    return Err(Error::bad_argument(format!("the seeds in {} are not of type {name:?}", key.label())));
                }
                position
            }
            (None, Some(position)) => position,
            (None, None) if schema.is_homogeneous() => 0,
            (None, None) if types == 0 => return Err(Error::bad_argument(format!("the graph has no {domain} type"))),
            (None, None) => {
                let known = known();
                let reason = "the graph is heterogeneous, so the seeds' type must be named";
                return Err(Error::bad_argument(format!("{reason}; the {domain} types are {}", List(&known))));
            }
        };
        let (name, count) = name_and_count(position);
        Ok(Self { domain, position, count, group: (!schema.is_homogeneous()).then_some(name) })
    }

    pub fn out_of_range(&self, place: String, id: i64) -> Error {
        let owner = self.group.as_ref().map_or("the graph".into(), |name| format!("type {name:?}"));
        Error::out_of_range(place, id, owner, self.count, &format!("{}s", self.domain))
    }

    /// Checks that a node or edge tensor is one of this type.
    pub fn check_owns(&self, key: Option<&Key>, domain: Domain) -> Result<()> {
        match key {
            Some(key) if domain != Domain::Other && (domain, key.group()) != (self.domain, self.group.as_deref()) => {
                let of = self.group.as_ref().map_or(String::new(), |name| format!(" of type {name:?}"));
                Err(Error::bad_argument(format!("{} does not have a row for each {}{of}", key.label(), self.domain)))
            }
            _ => Ok(()),
        }
    }
}

/// Seeds that are known to be in range.
#[derive(Serialize, Deserialize)]
pub(super) enum SeedList {
    Range(Range<i64>),
    Ids(At),
    /// The IDs at which a mask is true.
    Mask(At),
}

impl SeedList {
    pub fn new(seeds: Option<&Seeds>, of: &SeedType, data: &Dataset, table: &mut Table) -> Result<Self> {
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
            return Ok(Self::Mask(table.add([&tensor])));
        }
        let ids = tensor.as_slice::<i64>()?;
        if let Some(at) = first_out_of_range(ids, of.count) {
            let name = values.key().map_or(String::new(), |_| format!(" of {label}"));
            return Err(of.out_of_range(format!("seed {at}{name}"), ids[at]));
        }
        Ok(Self::Ids(table.add([&tensor])))
    }

    pub fn len(&self, table: &Table) -> usize {
        match *self {
            Self::Range(ref range) => (range.end - range.start) as usize,
            Self::Ids(ids) | Self::Mask(ids) => table.one(ids).rows(),
        }
    }

    /// The IDs of the seeds at `positions`.
    pub fn ids(&self, table: &Table, positions: &[i64]) -> Result<Vec<i64>> {
        match *self {
            Self::Range(ref range) => Ok(positions.iter().map(|at| range.start + at).collect()),
            Self::Ids(ids) | Self::Mask(ids) => table.one(ids).pull(positions),
        }
    }
}

/// A tensor that has a row for each seed, such as its time or its label.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct PerSeed {
    pub tensor: At,
    pub row: Row,
}

/// Which row a seed has.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum Row {
    Position,
    Id,
    /// The one that this list has at its position.
    Listed(At),
    First,
}

/// A loader's seeds, for finding their rows of a tensor.
pub(super) struct SeedRows<'a> {
    pub of: &'a SeedType,
    pub count: usize,
    /// Where the seeds are pairs of nodes, and not members of their type.
    pub pairs: Option<Tensor>,
}

impl SeedRows<'_> {
    /// A node or edge tensor is read at each seed's own row, and any other at its position.
    pub fn resolve(&self, values: &Values, what: &str, data: &Dataset, table: &mut Table) -> Result<(Tensor, Row)> {
        let (domain, tensor) = values.resolve(data, what)?;
        if domain == Domain::Other {
            check_rows(&tensor, self.count, "seed")?;
            return Ok((tensor, Row::Position));
        }
        self.of.check_owns(values.key(), domain)?;
        let Some(pairs) = &self.pairs else { return Ok((tensor, Row::Id)) };
        let ids = edge_ids(pairs, data.graph().csc_at(self.of.position)?, &tensor.layout().label)?;
        Ok((tensor, Row::Listed(table.add([&ids]))))
    }
}

impl PerSeed {
    pub fn rows(self, table: &Table, positions: &[i64], ids: &[i64]) -> Result<Vec<i64>> {
        match self.row {
            Row::Position => Ok(positions.into()),
            Row::Id => Ok(ids.into()),
            Row::Listed(rows) => table.one(rows).pull(positions),
            Row::First => Ok(vec![0; ids.len()]),
        }
    }
}
