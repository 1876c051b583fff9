//! Fetching the rows that some batches lack from a disk or from other machines, in one go.

use super::source::RowSource;
use crate::batch::Columns;
use crate::error::Result;
use crate::tensor::{StopCheck, Tensor, WantedRows};

/// The rows that some batches will lack, for each distinct tensor.
pub(in crate::loader) struct Wanted<'a> {
    sources: &'a [RowSource],
    tensors: Vec<WantedRows>,
    /// For each source, the position of its tensor, if rows are fetched for it.
    positions: Vec<Option<usize>>,
}

/// For each source, a handle to its tensor that has the fetched rows, if any were fetched for it.
#[derive(Default)]
pub(in crate::loader) struct Fetched(Vec<Option<Tensor>>);

impl<'a> Wanted<'a> {
    pub fn new(sources: &'a [RowSource], is_fetched: impl Fn(&RowSource) -> bool) -> Self {
        let mut tensors = Vec::<WantedRows>::new();
        let position = |source: &RowSource| {
            is_fetched(source).then(|| {
                tensors.iter().position(|wanted| wanted.is_of(&source.tensor)).unwrap_or_else(|| {
                    tensors.push(WantedRows::new(&source.tensor));
                    tensors.len() - 1
                })
            })
        };
        let positions = sources.iter().map(position).collect();
        Self { sources, tensors, positions }
    }

    /// Adds the rows of a batch, unless all would then take more than `room`, and says whether it has. After a refusal
    /// it takes no more.
    pub fn add(&mut self, batch: &Columns, room: usize) -> Result<bool> {
        let before = Vec::from_iter(self.tensors.iter().map(WantedRows::count));
        for (source, position) in self.sources.iter().zip(&self.positions) {
            if let Some(position) = *position {
                self.tensors[position].add(source.read_ids(batch)?);
            }
        }
        let fits = self.bytes() <= room;
        if !fits {
            self.tensors.iter_mut().zip(before).for_each(|(wanted, count)| wanted.truncate(count));
        }
        Ok(fits)
    }

    /// The memory that fetching them takes.
    pub fn bytes(&self) -> usize {
        self.tensors.iter().map(WantedRows::bytes).sum()
    }

    pub fn fetch(self, stop: StopCheck) -> Result<Fetched> {
        let tensors = self.tensors.into_iter().map(|wanted| wanted.fetch(stop)).collect::<Result<Vec<_>>>()?;
        Ok(Fetched(self.positions.iter().map(|position| position.map(|at| tensors[at].clone())).collect()))
    }
}

impl Fetched {
    /// The handle for the source at this position.
    pub fn get(&self, position: usize) -> Option<&Tensor> {
        self.0.get(position)?.as_ref()
    }
}
