//! The methods of partitioning, and their names.

use std::fmt;
use std::str::FromStr;

use crate::error::{Error, Result};

/// How a [`Partitioner`](crate::Partitioner) chooses the parts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Method {
    /// `Metis` for up to 4 million nodes and edges together, and `Clustered` for more.
    #[default]
    Auto,
    /// The METIS library on the whole graph. It needs the `metis` feature, as do the two beside it.
    Metis,
    /// Shrinks the graph by label propagation, runs METIS on what is left, and refines the result.
    Clustered,
    /// An even share of each node type, drawn at random.
    Random,
    /// An even share of each node type, as one run of IDs.
    Range,
}

impl Method {
    const ALL: [Self; 5] = [Self::Auto, Self::Metis, Self::Clustered, Self::Random, Self::Range];
}

/// The name in lower case.
impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

impl FromStr for Method {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let method = Self::ALL.into_iter().find(|method| method.to_string() == name);
        method.ok_or_else(|| Error::not_found(format!("method {name:?}"), Self::ALL))
    }
}
