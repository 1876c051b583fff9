//! The step, in which each row's gradients go to its owner and are applied there.

use super::Embedding;
use super::gradients::Gradients;
use crate::error::{Error, Ranks, Result};
use crate::group::{Call, Rank};
use crate::tensor::Tensor;

/// Rows that are updated at a time.
const BLOCK: usize = 256;

impl Embedding {
    /// A collective that applies all ranks' gradients, and forgets them. A rank that has none calls it
    /// too. Each row is updated once, by its owner, and every rank sees the result afterwards.
    pub fn step(&mut self, rank: &Rank) -> Result<()> {
        self.step_with(rank, |embedding, call| embedding.next_table_step(rank, call))
    }

    /// `table_step` gets the name of the call, and gives every rank the number of this step if the table counts them.
    pub(crate) fn step_with(
        &mut self,
        rank: &Rank,
        table_step: impl FnOnce(&Self, &str) -> Result<Option<i64>>,
    ) -> Result<()> {
        let (label, width) = (&self.weights.layout().label, self.weights.row_len());
        if (rank.state().group, rank.members()) != (self.group, &self.owners) {
            return rank.refuse(Error::bad_argument(format!(
                "{label} was made by {} of its group, and its steps are for them to take",
                Ranks(&self.owners)
            )));
        }
        let options = format!("{:?}, {}", self.duplicates, self.optimizer.describe());
        let text = format!("a step of {label} at a rate of {} ({options})", self.optimizer.learning_rate);
        // The other ranks go on with the step, so this one cannot simply stop.
        let require_room = |rows| Gradients::require_room(rows, width).map_err(|error| rank.state().fail(error));
        require_room(self.pending.rows.len())?;
        let (mut rows, mut sums) = (vec![Vec::new(); rank.size()], vec![Vec::new(); rank.size()]);
        // From here on, a row is known by its position among those that this machine holds.
        let mut held = self.pending.rows.clone();
        if let Some(kept) = self.weights.kept() {
            let ids = Vec::from_iter(held.iter().map(|row| row[0]));
            let (_, positions) = kept.find(&ids, label).map_err(|error| rank.state().fail(error))?;
            held.iter_mut().zip(positions).for_each(|(row, position)| row[0] = position);
        }
        for (row, sum) in held.iter().zip(self.pending.sums.chunks(width)) {
            let owner = self.policy.owner_of(row[0] as usize) % rank.size();
            rows[owner].extend_from_slice(row);
            sums[owner].extend_from_slice(sum);
        }
        let (rows, sums) =
            (rank.all_to_all_in(Call::Other(&text), &rows)?, rank.all_to_all_in(Call::Other(&text), &sums)?);

        self.pending.clear();
        require_room(rows.iter().map(|rows| rows.len() / 2).sum())?;
        for (rows, sums) in rows.iter().zip(&sums) {
            rows.as_chunks().0.iter().zip(sums.chunks(width)).for_each(|(&row, sum)| self.pending.add(row, sum));
        }
        self.note_trained();
        self.table_step = table_step(self, &text)?;
        let mut own = std::mem::take(&mut self.pending);
        let applied = if self.optimizer.moves_every_row() {
            self.apply_to_every_row(rank, &own)
        } else {
            let mut blocks = own.rows.chunks(BLOCK).zip(own.sums.chunks_mut(BLOCK * width));
            blocks.try_for_each(|(rows, sums)| self.apply(rows, sums))
        };
        own.clear();
        self.pending = own;
        rank.agree(&text, applied)
    }

    fn next_table_step(&self, rank: &Rank, call: &str) -> Result<Option<i64>> {
        if !self.optimizer.counts_table_steps() {
            return Ok(None);
        }
        Ok(rank.share(call, if rank.index() == 0 { self.count_table_step() } else { Ok(None) })?[0])
    }

    /// Counts one more step, if the optimizer has one count for the whole table. Only one rank calls it.
    pub(crate) fn count_table_step(&self) -> Result<Option<i64>> {
        let counts = self.steps.as_ref().filter(|_| self.optimizer.counts_table_steps());
        counts.map(|counts| raise_largest(counts, self.table_step)).transpose()
    }

    fn apply_to_every_row(&self, rank: &Rank, own: &Gradients) -> Result<()> {
        let parts = (rank.index()..self.policy.parts()).step_by(rank.size());
        let mut ids = parts.flat_map(|part| self.policy.ids_of(part)).peekable();
        while ids.peek().is_some() {
            let (mut rows, mut sums) = (Vec::new(), Vec::new());
            ids.by_ref().take(BLOCK).for_each(|id| own.copy_row(id, self.weights.row_len(), &mut rows, &mut sums));
            rank.check()?;
            self.apply(&rows, &mut sums)?;
        }
        Ok(())
    }

    fn apply(&self, rows: &[[i64; 2]], sums: &mut [f32]) -> Result<()> {
        let (ids, width) = (Vec::from_iter(rows.iter().map(|row| row[0])), self.weights.row_len());
        let mut steps = vec![0; ids.len()];
        if let Some(counts) = &self.steps {
            counts.rows_here().modify(&ids, |position, count: &mut [i64]| {
                // The first row has been counted already, if it keeps the table's count.
                count[0] = count[0].saturating_add(1).min(self.table_step.unwrap_or(i64::MAX));
                steps[position] = self.table_step.unwrap_or(count[0]);
            })?;
        }
        let mut states =
            self.states.iter().map(|state| state.rows_here().pull::<f32>(&ids)).collect::<Result<Vec<_>>>()?;
        self.weights.rows_here().modify(&ids, |position, weights| {
            let (row, count) = (position * width..(position + 1) * width, rows[position][1]);
            let gradients = &mut sums[row.clone()];
            let divisor = self.duplicates.divisor(count, self.ranks);
            if divisor != 1.0 {
                gradients.iter_mut().for_each(|gradient| *gradient /= divisor);
            }
            let mut states =
                smallvec::SmallVec::<[_; 2]>::from_iter(states.iter_mut().map(|state| &mut state[row.clone()]));
            self.optimizer.update(weights, gradients, &mut states, steps[position]);
        })?;
        self.states.iter().zip(&states).try_for_each(|(state, rows)| state.rows_here().push(&ids, rows))
    }
}

/// Counts one more step of a table, and gives the count. That is the largest of any row, and the first row keeps it.
///
/// Unless the first row still has the `last` count that this gave, the counts may have been loaded from anywhere.
fn raise_largest(counts: &Tensor, last: Option<i64>) -> Result<i64> {
    if counts.rows() == 0 {
        return Ok(1);
    }
    let mut largest = counts.pull::<i64>(&[0])?[0];
    if Some(largest) != last {
        counts.for_each_block(1 << 20, |block| {
            largest = block.as_chunks().0.iter().map(|&bytes| i64::from_ne_bytes(bytes)).fold(largest, i64::max);
            Ok(())
        })?;
    }
    let count = largest.saturating_add(1);
    counts.push(&[0], &[count])?;
    Ok(count)
}
