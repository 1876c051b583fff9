//! Telling titles, a header and the first row of data apart.
//!
//! A row is taken for a header, or for data, only on evidence. Without any, the user is asked.

use super::delimiter::usual;
use super::kind::Kind;
use super::names::normalised;
use super::numbered_header;
use super::sample::Row;
use super::survey::TablePurpose;
use crate::error::option_names::{DELIMITER, HEADER_NO, HEADER_YES, SKIP_LINES};
use crate::import::cells::number::is_missing;
use crate::import::text::fault::{Fault, shown};
use crate::import::text::split::SPACES;

/// How far down a header is looked for.
const TOP: usize = 30;

/// Where the table lies among a sample's rows.
pub(crate) struct TableExtent {
    /// The rows before this one are titles.
    pub start: usize,
    pub has_header: bool,
    /// The number of columns, without empty ones at the end.
    pub width: usize,
}

/// What shows which program wrote a file.
#[derive(Clone, Copy)]
pub(super) struct WriterClues {
    pub delimiter: u8,
    pub has_comments: bool,
}

/// What a row has in the columns that hold numbers or dates further down.
#[derive(Clone, Copy, PartialEq)]
enum Evidence {
    Values,
    Names,
    Both,
    None,
}

impl Evidence {
    fn has_names(self) -> bool {
        matches!(self, Self::Names | Self::Both)
    }
}

/// The first rows of a file.
struct FirstRows<'a> {
    rows: &'a [Row],
    width: usize,
    /// Which columns hold numbers or dates.
    typed: Vec<bool>,
}

pub(crate) fn names(row: &Row) -> Vec<String> {
    row.cells.iter().map(|cell| normalised(&String::from_utf8_lossy(cell))).collect()
}

impl<'a> FirstRows<'a> {
    fn new(rows: &'a [Row]) -> Self {
        let len = usual(rows.iter().map(|row| row.cells.len()).filter(|&len| len > 0));
        let regular = Vec::from_iter(rows.iter().filter(|row| row.cells.len() == len));
        let width = regular.iter().map(|row| row.filled()).max().unwrap_or(0);
        let below = &regular[(regular.len() / 2).min(TOP)..];
        let typed = |column| matches!(Kind::of(below.iter().map(|row| row.cell(column))), Kind::Number | Kind::Date);
        Self { rows, width, typed: (0..width).map(typed).collect() }
    }

    /// Whether the row could be one of the table's, and not a title that a spreadsheet has padded.
    fn fits(&self, row: &Row) -> bool {
        let cells = row.cells.iter().filter(|cell| !cell.is_empty()).count();
        row.cells.len() >= self.width && row.filled() <= self.width && cells >= self.width.min(2)
    }

    fn evidence(&self, row: &Row) -> Evidence {
        let all_typed = !self.typed.contains(&false);
        let (mut values, mut names, mut others) = (false, false, false);
        for cell in row.cells.iter().zip(&self.typed).filter(|(_, typed)| **typed).map(|(cell, _)| cell) {
            // Beside text IDs, `#DIV/0!` or `ca. 5` is as likely a spoilt value as a name.
            let is_name = || {
                let mut words = cell.split(|&byte| byte == b' ');
                (cell[0].is_ascii_alphabetic() || cell[0] == b'_' || !cell[0].is_ascii())
                    && words.all(|word| Kind::of([word]) != Kind::Number)
            };
            match Kind::of([&cell[..]]) {
                Kind::Empty => {}
                Kind::Text if all_typed || is_name() => names = true,
                Kind::Text => others = true,
                Kind::Number | Kind::Date => values = true,
            }
        }
        match (values, names, others) {
            (true, false, false) => Evidence::Values,
            (false, true, false) => Evidence::Names,
            (false, false, false) => Evidence::None,
            _ => Evidence::Both,
        }
    }

    /// The rows below row `at` that are no copies of it.
    fn others_below(&self, at: usize) -> impl Iterator<Item = &Row> {
        self.rows[at + 1..].iter().filter(move |later| later.cells != self.rows[at].cells)
    }

    /// Whether a cell of row `at` stands again below.
    fn recurs(&self, at: usize) -> bool {
        let row = &self.rows[at];
        let cells: std::collections::HashSet<_> = row.cells.iter().filter(|cell| !is_missing(cell)).collect();
        self.others_below(at).any(|later| later.cells.iter().any(|cell| cells.contains(cell)))
    }

    /// Whether it recurs as data does: in its own column, or at the other end of an edge. A name such
    /// as `company` may well be a value in some other column.
    fn recurs_in_place(&self, at: usize) -> bool {
        let row = &self.rows[at];
        let places = || (0..self.width).map(|column| (column, column)).chain([(0, 1), (1, 0)]);
        let is_in = |later: &Row| places().any(|(a, b)| !is_missing(row.cell(a)) && row.cell(a) == later.cell(b));
        self.others_below(at).any(is_in)
    }

    /// Whether row `at` is `0,1,2` and so on, as pandas heads columns without names, and the rest leaves that open.
    fn may_be_numbered_header(&self, at: usize, purpose: &TablePurpose, clues: WriterClues) -> bool {
        let (row, below) = (&self.rows[at], &self.rows[at + 1..]);
        if !numbered_header::is_numbers(row, self.width) || self.width < 2 || below.is_empty() {
            return false;
        }
        if self.width > 3 || self.typed.contains(&false) {
            return true;
        }
        if clues.has_comments {
            return false;
        }
        match self.width {
            2 if purpose.is_edge_list() => !numbered_header::is_first_edge(below, clues.delimiter == SPACES),
            2 => below.iter().any(|row| row.cell(0) == b"0" || row.cell(1).contains(&b'.')),
            _ => true,
        }
    }
}

/// Whether the row has the numbers that pandas gives columns without names, as in `,0,1`.
fn numbers_its_columns(row: &Row) -> bool {
    let numbers = Vec::from_iter(row.cells.iter().filter(|cell| Kind::of([&cell[..]]) == Kind::Number));
    numbers.len() > 1 && numbers.iter().enumerate().all(|(at, cell)| **cell == at.to_string().as_bytes())
}

/// Whether the first cells differ only in their digits, as `node1` and `node7` do.
fn look_alike(a: &Row, b: &Row) -> bool {
    let letters = |row: &Row| Vec::from_iter(row.cell(0).iter().copied().filter(|byte| !byte.is_ascii_digit()));
    a.cells != b.cells && letters(a) == letters(b)
}

/// Finds the table in `rows`, of which there are some. `header` is the user's word on it.
pub(crate) fn find(
    rows: &[Row],
    header: Option<bool>,
    purpose: &TablePurpose,
    clues: WriterClues,
) -> Result<TableExtent, Fault> {
    let first_rows = FirstRows::new(rows);
    let extent = |start, has_header| Ok(TableExtent { start, has_header, width: first_rows.width });
    // `node1,node2,0.5` is an edge, and `id,0,1` is a header.
    let has_names =
        |row: &Row| header.is_some() || first_rows.evidence(row) != Evidence::Values || numbers_its_columns(row);
    let is_known = |row: &Row| {
        // A lone name heads only a table of one column.
        (purpose.is_header)(&names(row)) && has_names(row) && (row.cells.len() > 1 || first_rows.width == 1)
            || row.cell(0).is_empty() && numbers_its_columns(row)
    };
    let known = if header == Some(false) { None } else { rows.iter().take(TOP).position(is_known) };
    let quoted = |row: &Row| shown(&row.cells.join(&b", "[..]));
    let [header_yes, header_no, skip_lines, delimiter] =
        [HEADER_YES, HEADER_NO, SKIP_LINES, DELIMITER].map(|option| option.of(purpose.kind));

    for (at, row) in rows.iter().enumerate().take(TOP) {
        let evidence = first_rows.evidence(row);
        let ambiguous = || {
            let text = quoted(row);
            let reason = format!("{text} may be a header or {}; pass {header_yes} or {header_no}", purpose.row());
            Err(Fault::new(row.line, None, reason))
        };
        if known == Some(at) {
            let like_data = || first_rows.recurs(at) || rows[at + 1..].iter().any(|later| look_alike(row, later));
            let doubt = header.is_none() && evidence == Evidence::None && like_data();
            return if doubt { ambiguous() } else { extent(at, true) };
        }
        if !first_rows.fits(row) {
            // A row that may be a spoilt one of the table is left for the reader to refuse.
            let starts_like_data =
                Kind::of([row.cell(0)]) == Kind::Number || row.cell(0).is_empty() && evidence == Evidence::Values;
            if known.is_none() && (starts_like_data || row.cells.is_empty()) {
                return extent(at, false);
            }
            let above_data = rows
                .get(at + 1)
                .is_some_and(|next| first_rows.fits(next) && first_rows.evidence(next) != Evidence::Names);
            let several = row.cells.iter().filter(|cell| !cell.is_empty()).count() > 1;
            let near =
                several && row.filled() + 1 == first_rows.width || evidence != Evidence::Names && first_rows.recurs(at);
            if known.is_none() && above_data && near {
                return extent(at, header == Some(true));
            }
            continue;
        }
        let may_be_title = header == Some(true) || evidence.has_names();
        if may_be_title && let Some(known) = known {
            let later = &rows[known];
            if numbers_its_columns(later) || first_rows.evidence(later).has_names() {
                continue;
            }
            // Data can have known names too, as the edge `start,end` has.
            let [first, second] = [row, later].map(quoted);
            let reason = format!(
                "the header may be {first} or, in line {}, {second}; pass {} for the latter, or {}",
                later.line,
                skip_lines.to_number(later.line - 1),
                skip_lines.to_number(row.line).and(header_no)
            );
            return Err(Fault::new(row.line, None, reason));
        }
        return match (header, evidence) {
            (Some(has_header), _) => extent(at, has_header),
            _ if first_rows.may_be_numbered_header(at, purpose, clues) => ambiguous(),
            (None, Evidence::Values) => extent(at, false),
            (None, Evidence::Names) if !first_rows.recurs(at) => extent(at, true),
            (None, Evidence::None) if first_rows.recurs_in_place(at) => extent(at, false),
            _ => ambiguous(),
        };
    }
    let reason = format!("no table begins in the first {TOP} rows; pass {skip_lines} or {delimiter}");
    Err(Fault::new(rows[0].line, None, reason))
}
