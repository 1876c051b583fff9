//! Telling a table's delimiter from its first rows.

use std::collections::BTreeMap;

use super::sample::{Row, Sample};
use super::split::SPACES;
use crate::import::table::cell::{self, Marks, NoNumber};

/// How many rows each delimiter is tried on.
const ROWS: usize = 200;

/// The rows that a delimiter splits into its most usual number of cells, if that is two or more.
struct Trial {
    delimiter: u8,
    rows: Vec<Row>,
    /// Whether those are enough of the rows to be a table below a title.
    fits: bool,
}

/// The most usual length. Of several, the latest.
pub(super) fn usual(lengths: impl Iterator<Item = usize>) -> usize {
    let mut counts = BTreeMap::new();
    for (position, len) in lengths.enumerate() {
        let (count, latest) = counts.entry(len).or_insert((0, 0));
        (*count, *latest) = (*count + 1, position);
    }
    counts.into_iter().max_by_key(|&(_, count)| count).map_or(0, |(len, _)| len)
}

fn is_number(cell: &[u8]) -> bool {
    cell::number(cell, Marks::UNKNOWN) != Err(NoNumber::Word)
}

impl Trial {
    fn new(sample: &Sample, delimiter: u8) -> Self {
        let mut rows = sample.rows(delimiter, ROWS).0;
        let all = rows.len();
        let width = usual(rows.iter().map(|row| row.cells.len()).filter(|&len| len > 1));
        rows.retain(|row| row.cells.len() == width && width > 1);
        Self { delimiter, fits: !rows.is_empty() && 3 * rows.len() >= all, rows }
    }

    /// Whether all the commas that this delimiter leaves in the cells of data are decimal marks.
    fn explains_commas(&self) -> bool {
        let cells = self.rows[self.rows.len().min(2) / 2..].iter().flat_map(|row| &row.cells);
        let mut cells = cells.filter(|cell| cell.contains(&b',')).peekable();
        self.fits && cells.peek().is_some() && cells.all(|cell| is_number(cell))
    }

    /// Whether it leaves numbers side by side in one cell, as a tab does in `1 2<tab>5`.
    fn joins_numbers(&self) -> bool {
        let joined = |cell: &[u8]| cell.contains(&b' ') && cell.split(|&byte| byte == b' ').all(is_number);
        2 * self.rows.iter().filter(|row| joined(&row.cells[0])).count() > self.rows.len()
    }
}

/// The delimiter, or two that do equally well.
pub(super) fn guess(sample: &Sample) -> Result<u8, [u8; 2]> {
    let [tab, semicolon, comma, bar, spaces] = [b'\t', b';', b',', b'|', SPACES].map(|d| Trial::new(sample, d));
    let decimal_commas = [&tab, &semicolon, &bar, &spaces].iter().any(|trial| trial.explains_commas());
    // Columns that are lined up with runs of tabs have as many cells as their widths make them.
    let lined_up = spaces.rows.len() > tab.rows.len() && tab.rows.iter().any(|row| row.cells.contains(&Vec::new()));
    let tab_fails = tab.joins_numbers() || lined_up;

    let candidates = [(tab, tab_fails), (semicolon, false), (comma, decimal_commas), (bar, false)];
    let mut trials = Vec::from_iter(candidates.into_iter().filter(|(t, fails)| t.fits && !fails).map(|(t, _)| t));
    trials.sort_by_key(|trial| std::cmp::Reverse(trial.rows.len()));
    match &trials[..] {
        [] => Ok(SPACES),
        [best, next, ..] if best.rows.len() == next.rows.len() && best.delimiter != b'\t' => {
            Err([best.delimiter, next.delimiter])
        }
        // One stray comma, as in a title, makes no table of a few rows of numbers.
        [best, ..] if best.rows.len() == 1 && spaces.rows.iter().any(|row| row.cells.iter().all(|c| is_number(c))) => {
            Ok(if best.delimiter == b'\t' { b'\t' } else { SPACES })
        }
        [best, ..] => Ok(best.delimiter),
    }
}
