//! Spending a memory budget on the tensors that stay on disk.

use super::Dataset;
use crate::error::{Error, Result};
use crate::os::memory::budget;
use crate::progress::Progress;
use crate::schema::Key;
use crate::tensor::{ChosenRows, RowsToKeep, Tensor};

/// The rows to keep of the tensor of a key.
pub(super) struct Choice {
    pub key: Key,
    pub chosen: ChosenRows,
    /// A sharded tensor has none.
    pub budget: Option<usize>,
}

/// The memory that the tensors on disk may take unless a budget is given. `openers` processes each open a copy.
pub(super) fn default_budget(openers: usize) -> usize {
    budget::available() as usize / 2 / openers
}

impl Dataset {
    /// Shares the budget out among tensors on disk by their sizes, and chooses the rows that each keeps.
    pub(super) fn choose_within(&self, keys: &[Key], budget: usize) -> Result<Vec<Choice>> {
        let size = |tensor: &Tensor| tensor.bytes() + ChosenRows::bytes_for(tensor.rows());
        let total: usize = keys.iter().map(|key| self.tensor(key).map(size)).sum::<Result<_>>()?;
        let choose = |key: &Key| {
            let tensor = self.tensor(key)?;
            let share = (size(tensor) as u128 * budget.min(total) as u128 / total.max(1) as u128) as usize;
            // The rest of its share is for reading ahead, which never needs more than the rows that are not kept. Past
            // the most used rows, memory saves more reads by giving each pass more batches than by keeping more rows.
            let kept_bytes = share - (share / 4 * 3).min(size(tensor) - share);
            let room = kept_bytes.saturating_sub(ChosenRows::bytes_for(tensor.rows()));
            let count = room.checked_div(tensor.layout().row_bytes()).unwrap_or(0);
            Ok(Choice {
                key: key.clone(),
                chosen: self.most_used_rows(key, count, |_| false, |_, _| 1)?,
                budget: Some(share),
            })
        };
        keys.iter().map(choose).collect()
    }

    /// Loads the chosen rows of tensors on disk.
    pub(super) fn keep_rows(&mut self, mut choices: Vec<Choice>, progress: &Progress) -> Result<()> {
        let (mut files, mut taken) = (0, 0);
        for Choice { key, chosen, budget } in &choices {
            let tensor = self.tensor(key)?;
            files += tensor.bytes();
            taken += (chosen.count() * tensor.layout().row_bytes()).max(budget.unwrap_or(0));
        }
        if !budget::allows(files + taken) {
            choices.iter().try_for_each(|choice| self.tensor(&choice.key).map(Tensor::bypass_page_cache))?;
        }
        // A sharded tensor answers other machines from its list of rows, even if that is empty.
        choices.retain(|choice| choice.chosen.count() > 0 || choice.budget.is_none());
        if choices.is_empty() {
            return Ok(());
        }
        let keys = Vec::from_iter(choices.iter().map(|choice| choice.key.clone()));
        let to_keep = |Choice { key, chosen, budget }| {
            Ok::<_, Error>(RowsToKeep { tensor: self.tensor(key)?, chosen, budget: budget.unwrap_or(0) })
        };
        let tensors = Tensor::keep_rows(&choices.into_iter().map(to_keep).collect::<Result<Vec<_>>>()?, progress)?;
        for (key, tensor) in keys.iter().zip(tensors) {
            *self.store.entries.tensor_mut(key)? = tensor;
        }
        Ok(())
    }
}
