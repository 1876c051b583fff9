//! A process's place, as pairs of variables give it.

use super::variables::{Variables, unsettled};
use crate::error::{Error, Result};
use crate::group::shared::global_place::GlobalPlace;

/// A process's place among the ranks of its machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::group) struct Place {
    pub index: usize,
    pub size: usize,
    /// `None` where the launcher says nothing of other machines.
    pub global: Option<GlobalPlace>,
}

impl Place {
    pub(super) fn local(variables: Variables, index: &str, size: &str) -> Result<Option<Self>> {
        if !variables.has(index) || !variables.has(size) {
            return Ok(None);
        }
        let numbers = variables.number(index)?.zip(variables.number(size)?);
        Ok(numbers.map(|(index, size)| Self { index, size, global: None }))
    }

    /// Each pair has the variables for an index and a size.
    pub(super) fn read(variables: Variables, local: [&str; 2], global: [&str; 2]) -> Result<Option<Self>> {
        let Some(place) = Self::local(variables, local[0], local[1])? else { return Ok(None) };
        match (variables.number(global[0])?, variables.number(global[1])?) {
            (Some(index), Some(size)) => Ok(Some(Self { global: Some(GlobalPlace { index, size }), ..place })),
            (Some(index), None) if index != place.index => Err(unsettled(&variables.list(&global))),
            (None, Some(size)) if size != place.size => Err(unsettled(&variables.list(&global))),
            _ => Ok(Some(place)),
        }
    }

    pub fn global_size(self) -> usize {
        self.global.map_or(self.size, |global| global.size)
    }

    pub(super) fn checked(self, launcher: &str) -> Result<Self> {
        match self.global {
            Some(GlobalPlace { index, size }) if index >= size || self.size > size => {
                Err(Error::bad_argument(format!(
                    "the variables of {launcher} make this rank {index} of {size} in all, with {} on this machine, \
                     which cannot be; unset those that are left over from another job",
                    self.size
                )))
            }
            _ => Ok(self),
        }
    }
}
