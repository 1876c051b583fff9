//! A set of row IDs that knows the position of each among them, in a quarter of a byte for each row of the tensor.

use crate::os::cpu::prefetch_range;

/// For each 64 IDs, a bit for each, and how many members come before them. IDs past its words are no members.
#[derive(Clone, Copy)]
pub(in crate::tensor) struct RowSet<'a>(pub &'a [[u64; 2]]);

impl<'a> RowSet<'a> {
    pub fn words_for(rows: usize) -> usize {
        rows.div_ceil(64)
    }

    /// Fills zeroed `words` with the IDs below `rows` that are members, which are asked about in order.
    pub fn write(words: &mut [[u64; 2]], rows: usize, mut is_member: impl FnMut(usize) -> bool) {
        let mut members = 0;
        for (first, [bits, before]) in (0..rows).step_by(64).zip(words) {
            *bits = (first..rows.min(first + 64)).fold(0, |bits, id| bits | u64::from(is_member(id)) << (id - first));
            *before = members;
            members += u64::from(bits.count_ones());
        }
    }

    pub fn len(self) -> usize {
        self.0.last().map_or(0, |[bits, before]| *before as usize + bits.count_ones() as usize)
    }

    #[inline]
    pub fn position(self, id: i64) -> Option<i64> {
        let ([bits, before], bit) = (*self.0.get(id as usize / 64)?, id as usize % 64);
        (bits >> bit & 1 == 1).then(|| before as i64 + i64::from((bits & !(u64::MAX << bit)).count_ones()))
    }

    /// The position of each of `ids`, if it is a member.
    pub fn positions(self, ids: &'a [i64]) -> impl Iterator<Item = Option<i64>> {
        const AHEAD: usize = 16;
        ids.iter().enumerate().map(move |(at, &id)| {
            if let Some(&later) = ids.get(at + AHEAD) {
                prefetch_range(self.0.as_ptr().wrapping_add(later as usize / 64).cast(), 1);
            }
            self.position(id)
        })
    }

    /// The members, in ascending order.
    pub fn ids(self) -> impl Iterator<Item = i64> {
        (0..).step_by(64).zip(self.0).flat_map(|(first, &[bits, _]): (i64, _)| {
            let without_lowest = |&bits: &u64| Some(bits & bits.wrapping_sub(1));
            let lowest = std::iter::successors(Some(bits), without_lowest).take_while(|&bits| bits != 0);
            lowest.map(move |bits| first + i64::from(bits.trailing_zeros()))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_member_has_its_position_among_the_members() {
        for (rows, step) in [(0, 1), (63, 1), (64, 1), (65, 64), (1000, 7)] {
            let mut words = vec![[0; 2]; RowSet::words_for(rows)];
            RowSet::write(&mut words, rows, |id| id % step == 0);
            let (set, members) = (RowSet(&words), Vec::from_iter((0..rows as i64).step_by(step)));
            assert_eq!((set.len(), Vec::from_iter(set.ids())), (members.len(), members.clone()));
            for id in 0..rows as i64 + 70 {
                assert_eq!(set.position(id), members.binary_search(&id).ok().map(|at| at as i64));
            }
        }
    }
}
