//! Telling a table's delimiter from its first rows.

use std::collections::BTreeMap;

use super::kind::is_number;
use super::names::normalised;
use super::sample::{Row, Sample};
use super::survey::TablePurpose;
use crate::import::text::dictionary;
use crate::import::text::split::{SPACES, TWO_COLONS};

/// How many rows each delimiter is tried on.
const ROWS: usize = 200;

/// The rows that a delimiter splits into its most usual number of cells, if that is two or more.
struct DelimiterTrial {
    delimiter: u8,
    rows: Vec<Row>,
    /// Whether those are enough of the rows to be a table below a title.
    fits: bool,
}

/// The most usual length. Of several, the latest.
pub(crate) fn usual(lengths: impl Iterator<Item = usize>) -> usize {
    let mut counts = BTreeMap::new();
    for (position, len) in lengths.enumerate() {
        let (count, latest) = counts.entry(len).or_insert((0, 0));
        (*count, *latest) = (*count + 1, position);
    }
    counts.into_iter().max_by_key(|&(_, count)| count).map_or(0, |(len, _)| len)
}

impl DelimiterTrial {
    fn new(sample: &Sample, delimiter: u8) -> Self {
        let mut rows = sample.rows(delimiter, ROWS).rows;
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

    /// Whether it leaves two ends and a dictionary, as NetworkX writes edges.
    fn ends_in_dictionaries(&self) -> bool {
        self.fits && self.rows.iter().all(|row| row.cells.len() == 3 && dictionary::entries(row.cell(2)).is_some())
    }

    /// Whether it leaves numbers side by side in one cell, as a tab does in `1 2<tab>5`.
    fn joins_numbers(&self) -> bool {
        let joined = |cell: &[u8]| cell.contains(&b' ') && cell.split(|&byte| byte == b' ').all(is_number);
        2 * self.rows.iter().filter(|row| joined(&row.cells[0])).count() > self.rows.len()
    }
}

/// The delimiter, or two that do equally well.
pub(crate) fn guess(sample: &Sample, purpose: &TablePurpose) -> Result<u8, [u8; 2]> {
    let [tab, semicolon, comma, bar, spaces] =
        [b'\t', b';', b',', b'|', SPACES].map(|d| DelimiterTrial::new(sample, d));
    if let Some(trial) =
        [&tab, &semicolon, &comma, &bar, &spaces].into_iter().find(|trial| trial.ends_in_dictionaries())
    {
        return Ok(trial.delimiter);
    }
    // An IPv6 address or a name in C++ has `::` too, and no row of them begins with a plain number.
    let colons = DelimiterTrial::new(sample, TWO_COLONS);
    if colons.fits
        && colons.rows.iter().skip(1).all(|row| row.cell(0).iter().all(u8::is_ascii_digit) && !row.cell(0).is_empty())
        && [&tab, &semicolon, &comma, &bar, &spaces]
            .iter()
            .all(|trial| trial.rows.len() < colons.rows.len() || colons.rows[0].cells.len() > 2)
    {
        return Ok(TWO_COLONS);
    }
    // Below a lone `id`, a row is one name, whatever spaces it has.
    let first = sample.rows(SPACES, 1).rows.pop().map(|row| row.cells).unwrap_or_default();
    let is_lone_name =
        matches!(&first[..], [name] if (purpose.is_header)(&[normalised(&String::from_utf8_lossy(name))]));
    if is_lone_name && [&tab, &semicolon, &comma, &bar].iter().all(|trial| !trial.fits) {
        return Ok(b'\t');
    }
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
