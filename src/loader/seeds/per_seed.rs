//! Tensors that have a row for each seed, such as its time or its label.

use super::pairs::edge_ids;
use super::seed_type::SeedType;
use crate::dataset::Dataset;
use crate::error::Result;
use crate::loader::values::{Values, check_rows};
use crate::sample::SeedRows;
use crate::schema::Domain;
use crate::tensor::Tensor;

pub(super) struct PerSeed {
    pub tensor: Tensor,
    pub row: Row,
}

/// Which row a seed has.
pub(super) enum Row {
    /// That of its position in the loader's list.
    Position,
    Id,
    /// The one that this list has at its position.
    Listed(Tensor),
    First,
}

/// A loader's seeds, for finding their rows of a tensor.
pub(super) struct ListedSeeds<'a> {
    pub of: &'a SeedType,
    pub count: usize,
    /// Where the seeds are pairs of nodes, and not members of their type.
    pub pairs: Option<&'a Tensor>,
}

/// The seeds of one batch, as far as they are known by these.
#[derive(Clone, Copy)]
pub(super) struct ChosenSeeds<'a> {
    pub count: usize,
    /// In the loader's list.
    pub positions: Option<&'a [i64]>,
    /// Of nodes or edges.
    pub ids: Option<&'a [i64]>,
}

impl PerSeed {
    /// A node or edge tensor is read at each seed's own row, and any other at its position. Errors call it `what`.
    pub fn new(values: &Values, what: &str, seeds: &ListedSeeds, data: &Dataset) -> Result<Self> {
        let (domain, tensor) = values.resolve(data, what)?;
        if domain == Domain::Other {
            check_rows(&tensor, seeds.count, "seed")?;
            return Ok(Self { tensor, row: Row::Position });
        }
        seeds.of.check_owns(values.key(), domain)?;
        let Some(pairs) = seeds.pairs else { return Ok(Self { tensor, row: Row::Id }) };
        let ids = edge_ids(pairs, data.graph().csc_at(seeds.of.position)?, &tensor.layout().label)?;
        Ok(Self { tensor, row: Row::Listed(ids) })
    }

    /// The rows of these seeds, unless too little is known of them.
    pub fn rows(&self, seeds: ChosenSeeds) -> Result<Option<SeedRows>> {
        let rows = match (&self.row, seeds.positions, seeds.ids) {
            (Row::Position, Some(positions), _) => positions,
            (Row::Id, _, Some(ids)) => ids,
            (Row::Listed(rows), Some(positions), _) => &rows.pull(positions)?,
            (Row::First, ..) => &vec![0; seeds.count],
            _ => return Ok(None),
        };
        SeedRows::of(&self.tensor, rows).map(Some)
    }
}
