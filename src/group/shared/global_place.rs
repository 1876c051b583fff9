//! A rank's place among the ranks of all machines.

use crate::error::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::group) struct GlobalPlace {
    pub index: usize,
    pub size: usize,
}

impl GlobalPlace {
    /// The place of rank `index` of `size`, which every machine has chosen from its own. `here` has the global indices
    /// of all ranks of this machine.
    pub fn among_chosen(self, here: &[usize], index: usize, size: usize) -> Result<Self> {
        let machines = self.size / here.len();
        let first = here.iter().copied().min().unwrap_or(0);
        let are_within = |span: usize| here.iter().all(|other| other - first < span);
        let is_even = self.size.is_multiple_of(here.len());
        // Launchers fill one machine after another, or deal ranks to the machines in turn.
        let machine = if is_even && first.is_multiple_of(here.len()) && are_within(here.len()) {
            first / here.len()
        } else if is_even && here.iter().all(|other| other % machines == first) {
            first
        } else {
            return Err(Error::bad_argument(format!(
                "a role or subgroup cannot be numbered over machines that differ, and this one has ranks {here:?} of \
                 {}; start as many ranks on each, or join with an index and a size to keep the group to one machine",
                self.size
            )));
        };
        Ok(Self { index: machine * size + index, size: machines * size })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chosen_ranks_are_numbered_once_each_or_not_at_all() {
        let second_chosen = |here: &[usize], size| GlobalPlace { index: here[0], size }.among_chosen(here, 1, 2);
        for machines in [[[0, 1, 2], [3, 4, 5]], [[0, 2, 4], [1, 3, 5]]] {
            let places = machines.map(|here| second_chosen(&here, 6).unwrap());
            assert_eq!(places, [GlobalPlace { index: 1, size: 4 }, GlobalPlace { index: 3, size: 4 }]);
        }
        assert!(second_chosen(&[0, 1], 3).is_err() && second_chosen(&[3, 4], 6).is_err());
    }
}
