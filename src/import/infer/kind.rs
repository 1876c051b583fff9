//! The rough kind of some cells, by which a header is told from data and an ID from a value.

use crate::import::cells::number::{DecimalMarks, NoNumber, is_missing, number};
use crate::import::cells::{amount, date};

/// What most of a column's cells are.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Empty,
    Number,
    Date,
    Text,
}

pub(super) fn is_number(cell: &[u8]) -> bool {
    number(cell, DecimalMarks::POINT) != Err(NoNumber::Word)
}

impl Kind {
    pub fn of<'a>(cells: impl IntoIterator<Item = &'a [u8]>) -> Self {
        let (mut numbers, mut dates, mut all) = (0, 0, 0);
        for cell in cells.into_iter().filter(|cell| !is_missing(cell)) {
            all += 1;
            if is_number(cell) || amount::split(cell).is_some() {
                numbers += 1;
            } else if date::looks_like_date(cell) {
                dates += 1;
            }
        }
        if all == 0 {
            Self::Empty
        } else if 2 * numbers >= all {
            Self::Number
        } else if 2 * dates >= all {
            Self::Date
        } else {
            Self::Text
        }
    }
}
