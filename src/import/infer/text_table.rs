//! Surveying a table in text: its delimiter, its header, its shape and how it spells numbers.

use std::path::Path;

use super::header::{self, TableExtent};
use super::kind::{Kind, is_number};
use super::names::{TIMES, words};
use super::node_names::is_usual_name;
use super::sample::{Row, Sample};
use super::survey::{Column, SAMPLE_ROWS, Survey, TablePurpose};
use super::{delimiter, numbered_header, shapes};
use crate::error::option_names::{COMMENTS, DELIMITER, HEADER_NO, HEADER_YES, TRANSPOSE};
use crate::error::{Error, Result, TableKind};
use crate::import::cells::amount;
use crate::import::cells::number::{DecimalMarks, Number, marks_in, number};
use crate::import::cells::reading::CellSpelling;
use crate::import::options::{ColumnRole, DecimalMark, Format, TableOptions};
use crate::import::table::file::TableFile;
use crate::import::table::text::{Shape, TextTable, values_of};
use crate::import::text::dictionary;
use crate::import::text::fault::{Fault, shown};
use crate::import::text::split::{Dialect, SPACES, delimiter_text};

/// The most lines in a file whose lines are its columns.
const MOST_TRANSPOSED: usize = 64;

/// The table that a file's first rows hold.
struct SampledTable {
    table: TextTable,
    header_line: Option<u64>,
    /// One for each column. An empty one is no name.
    titles: Vec<String>,
    rows: Vec<Row>,
    is_whole: bool,
    notes: Vec<String>,
}

pub(super) fn survey(path: &Path, options: &TableOptions, purpose: &TablePurpose) -> Result<Survey> {
    let (comments, kind) = (options.comments.as_deref().unwrap_or("#%"), purpose.kind);
    if !comments.is_ascii() || options.delimiter.is_some_and(|c| !c.is_ascii() || "\0\"\r\n".contains(c)) {
        return Err(Error::bad_argument("a delimiter or comment mark is an ASCII character, and no quote or line end"));
    }
    let sample = Sample::read(path, options.skip_lines, comments.into())?;
    let delimiter = options.delimiter.map_or_else(|| delimiter::guess(&sample, purpose), |c| Ok(c as u8));
    let delimiter = delimiter.map_err(|both| {
        let [a, b] = both.map(char::from);
        Error::bad_file(path, format!("its cells may be parted by {a:?} or by {b:?}; pass {}", DELIMITER.of(kind)))
    })?;
    let dialect = Dialect { delimiter, comments: sample.comments.clone() };
    let SampledTable { mut table, header_line, titles, rows, is_whole, notes } =
        sampled_table(path, &sample, dialect, options, purpose)?;

    let missing = options.missing.clone().unwrap_or_default();
    let column = |(at, title)| {
        let cells = rows.iter().map(|row| row.cell(at));
        Column::new(Some(title), Kind::of(cells.filter(|cell| missing.iter().all(|word| word.as_bytes() != *cell))))
    };
    let mut columns = Vec::from_iter(titles.into_iter().enumerate().map(column));
    if matches!(table.shape, Shape::Dictionary(_)) && header_line.is_none() && table.width == 3 {
        columns[0].stated.role = Some(ColumnRole::Source);
        columns[1].stated.role = Some(ColumnRole::Destination);
    }
    if header_line.is_some() && columns[0].title.is_none() && columns.iter().any(|column| column.title.is_some()) {
        columns[0].stated.is_unnamed_index = true;
    }
    if !matches!(table.shape, Shape::Transposed { .. }) {
        table.unused = (0..columns.len()).filter(|&at| columns[at].is_unused()).collect();
    }
    table.spelling =
        CellSpelling { marks: marks(&rows, &columns, delimiter, options.decimal), missing, table: Some(kind) };
    Ok(Survey {
        spelling: table.spelling.clone(),
        file: TableFile::Text(table),
        format: Format::Text,
        delimiter: Some(delimiter_text(delimiter)),
        header_line,
        columns,
        rows,
        is_whole,
        opening_comments: sample.opening_comments,
        notes,
    })
}

fn sampled_table(
    path: &Path,
    sample: &Sample,
    dialect: Dialect,
    options: &TableOptions,
    purpose: &TablePurpose,
) -> Result<SampledTable> {
    let found = sample.rows(dialect.delimiter, SAMPLE_ROWS);
    let mut rows = found.rows;
    if rows.iter().all(|row| row.cells.is_empty()) {
        let no_comments = COMMENTS.of(purpose.kind).to("");
        let hint = if found.comments.is_empty() {
            String::new()
        } else {
            format!("; if IDs begin with # or %, pass {no_comments}")
        };
        let empty = || Error::bad_file(path, format!("it has no rows{hint}"));
        return Err(found.fault.map_or_else(empty, |fault| fault.in_file(path)));
    }
    if options.transpose {
        return transposed(TextTable::plain(path, dialect, rows[0].line, rows[0].cells.len()), &rows, options.header);
    }
    if purpose.is_edge_list()
        && !options.chooses_an_end()
        && let Some(doubt) = shapes::doubt(&rows, true)
    {
        return Err(Error::bad_file(path, doubt));
    }

    name_the_row_names(&mut rows);
    let in_comment =
        if options.header.is_none() { found.comments.into_iter().rfind(|row| row.line < rows[0].line) } else { None };
    let in_comment = in_comment.filter(|row| is_header_in_comment(row, dialect.delimiter, purpose));
    let is_headed_by_comment =
        in_comment.as_ref().is_some_and(|row| row.filled() == rows[0].filled() && row.line + 1 == rows[0].line)
            && Kind::of([rows[0].cell(0)]) != Kind::Empty
            && !(purpose.is_header)(&header::names(&rows[0]))
            && rows.get(1).is_none_or(|next| {
                (0..next.cells.len()).all(|at| is_number(rows[0].cell(at)) || !is_number(next.cell(at)))
            });

    // NetworkX writes no header, and pandas no comments.
    let starts_with_dictionary = rows[0].cells.last().is_some_and(|cell| dictionary::entries(cell).is_some());
    let has_header = options.header.or((starts_with_dictionary || is_headed_by_comment).then_some(false));
    let clues = header::WriterClues { delimiter: dialect.delimiter, has_comments: !sample.opening_comments.is_empty() };
    let TableExtent { start, has_header, width } =
        header::find(&rows, has_header, purpose, clues).map_err(|fault| fault.in_file(path))?;
    let note = |row: Row| {
        let text = shown(&row.cells[..row.filled()].join(delimiter_text(dialect.delimiter).as_bytes()));
        format!("line {} of {} is taken for a title: {text}", row.line, path.display())
    };
    let notes = rows.drain(..start).map(note).collect();
    let first_line = rows[0].line;
    let header = match has_header {
        true => Some(rows.remove(0)),
        false => in_comment.filter(|row| row.filled() == width),
    };
    // JODIE's header has one name for all the features that end a row.
    let is_list_name =
        |name: &Vec<u8>| name.starts_with(b"comma_separated_list") || name.eq_ignore_ascii_case(b"features");
    let list = header.as_ref().filter(|row| row.cells.len() < width && row.cells.last().is_some_and(is_list_name));
    let list_start = list.map(|header| header.cells.len() - 1);
    if let Some(header) = header.as_ref().filter(|header| header.cells.len() < width && list_start.is_none()) {
        let reason = format!(
            "the header has {} names, and the rows have {width} cells; give each column a name",
            header.cells.len()
        );
        return Err(Fault::new(header.line, None, reason).in_file(path));
    }

    let width = width.max(header.as_ref().map_or(0, Row::filled));
    let title = |at| header.as_ref().map(|header| String::from_utf8_lossy(header.cell(at)).into()).unwrap_or_default();
    let titles = (0..width).map(title).collect();
    let header_line = header.as_ref().map(|header| header.line);
    let mut table = TextTable::plain(path, dialect, first_line + u64::from(has_header), width);
    if options.comments.is_none() {
        table.doubt_comments = Some(header_line.unwrap_or(options.skip_lines) + 1);
    }
    let has_words = |cells: &Vec<Vec<u8>>| cells.iter().any(|cell| Kind::of([&cell[..]]) != Kind::Number);
    table.header = header.map(|header| header.cells).filter(has_words);
    let mut sampled = SampledTable { table, header_line, titles, rows, is_whole: found.is_whole, notes };
    match list_start {
        Some(first) => join_last_cells(&mut sampled, first),
        None => spread_dictionaries(&mut sampled),
    }
    Ok(sampled)
}

/// R writes a name in quotes before each row, and nothing above those in the header.
fn name_the_row_names(rows: &mut [Row]) {
    let [header, below @ ..] = rows else { return };
    let has_row_name = |row: &Row| row.cells.len() == header.cells.len() + 1 && row.is_quoted(0);
    if header.cells.len() > 1
        && header.quoted.iter().all(|&quoted| quoted)
        && !below.is_empty()
        && below.iter().all(has_row_name)
    {
        header.cells.insert(0, Vec::new());
        header.quoted.insert(0, false);
    }
}

/// Whether a comment has the names of the columns, as SNAP and NumPy write them, and is no sentence.
fn is_header_in_comment(comment: &Row, delimiter: u8, purpose: &TablePurpose) -> bool {
    let names = header::names(comment);
    let is_short = |name: &String| (1..=3).contains(&words(name).len());
    let is_known = |name: &String| is_usual_name(name) || TIMES.contains(&name.as_str());
    (purpose.is_header)(&names) || delimiter != SPACES && names.iter().all(is_short) && names.iter().any(is_known)
}

/// Makes one column of the cells from `first` on.
fn join_last_cells(sampled: &mut SampledTable, first: usize) {
    for row in sampled.rows.iter_mut().filter(|row| row.cells.len() > first) {
        let list = row.cells.split_off(first).join(&b';');
        row.cells.push(list);
    }
    sampled.titles.truncate(first + 1);
    sampled.table.shape = Shape::EndsInList { first };
}

/// Makes a column of each key, if every row ends in a dictionary.
fn spread_dictionaries(sampled: &mut SampledTable) {
    let Some(last) = sampled.table.width.checked_sub(1).filter(|&last| last >= 2 && !sampled.rows.is_empty()) else {
        return;
    };
    let is_dictionary = |row: &Row| row.cell(last) == b"{}" || row.cell(last).starts_with(b"{'");
    if !sampled.rows.iter().all(is_dictionary) {
        return;
    }
    let mut keys = Vec::<String>::new();
    for (key, _) in sampled.rows.iter().flat_map(|row| dictionary::entries(row.cell(last))).flatten() {
        if keys.iter().all(|known| known != key) && keys.len() < 1000 {
            keys.push(key.into());
        }
    }
    for row in &mut sampled.rows {
        // The reader refuses a dictionary that cannot be read, with its line.
        let values = Vec::from_iter(values_of(row.cell(last), &keys).unwrap_or_default().into_iter().map(Vec::from));
        row.cells.truncate(last);
        row.cells.extend(values);
        row.quoted.clear();
    }
    sampled.titles.truncate(last);
    sampled.titles.extend(keys.iter().cloned());
    sampled.table.shape = Shape::Dictionary(keys);
}

/// The table whose columns are the lines of the file.
fn transposed(mut table: TextTable, lines: &[Row], header: Option<bool>) -> Result<SampledTable> {
    let has_index = lines[0].cell(0).is_empty();
    let may_be_header = lines.len() > 2 && numbered_header::is_numbers(&lines[0], table.width);
    if header.is_none() && may_be_header {
        let [yes, no] = [HEADER_YES, HEADER_NO].map(|option| option.of(TableKind::EdgeList));
        let reason = format!("it may be a header or hold the sources; pass {yes} or {no}");
        return Err(Fault::new(lines[0].line, None, reason).in_file(&table.path));
    }
    let header_line = header.unwrap_or(has_index).then_some(lines[0].line);
    table.first_line += u64::from(header_line.is_some());
    let is_named = |row: &Row| !is_number(row.cell(0)) && is_number(row.cell(1));
    let first = usize::from(has_index || lines[usize::from(header_line.is_some())..].iter().all(is_named));

    let edges = table.width - first;
    let mut rows = Vec::from_iter((0..edges.min(SAMPLE_ROWS)).map(|_| Row::unquoted(0, Vec::new())));
    let mut titles = Vec::new();
    table.each_row(|number, line| {
        if number == MOST_TRANSPOSED {
            return Err(Fault::new(
                line.line,
                None,
                format!("{TRANSPOSE} is for at most {MOST_TRANSPOSED} long lines"),
            ));
        }
        let has_title = first == 1 && !is_number(line.cell(0));
        titles.push(if has_title { String::from_utf8_lossy(line.cell(0)).into() } else { String::new() });
        rows.iter_mut().zip(first..).for_each(|(row, at)| row.cells.push(line.cell(at).into()));
        Ok(true)
    })?;
    if titles.len() < 2 {
        let reason = format!("{TRANSPOSE} needs a line of sources and a line of destinations");
        return Err(Error::bad_file(&table.path, reason));
    }
    table.shape = Shape::Transposed { first };
    Ok(SampledTable { table, header_line, titles, is_whole: rows.len() == edges, rows, notes: Vec::new() })
}

fn marks(rows: &[Row], columns: &[Column], delimiter: u8, decimal: Option<DecimalMark>) -> DecimalMarks {
    let cells = rows.iter().flat_map(|row| row.cells.iter().zip(columns));
    let numbers = cells.filter(|(_, column)| column.kind == Kind::Number).map(|(cell, _)| &cell[..]);
    let digits = numbers.map(|cell| match is_number(cell) {
        true => cell,
        false => amount::split(cell).map_or(cell, |amount| amount.digits.as_bytes()),
    });
    // An ID of `3.0` may come from another program than the numbers beside it.
    let is_whole = |cell: &[u8]| matches!(number(cell, DecimalMarks::UNKNOWN), Ok(Number::Int(_)));
    let has_both_marks = |cell: &[u8]| cell.contains(&b'.') && cell.contains(&b',');
    let mut proofs = digits.filter(|cell| !is_whole(cell) || has_both_marks(cell)).filter_map(marks_in);
    match (decimal, proofs.next()) {
        (Some(DecimalMark::Point), _) => DecimalMarks::POINT,
        (Some(DecimalMark::Comma), _) => DecimalMarks::COMMA,
        // Between commas, a cell with no quotes may well have a decimal point, whatever the quoted ones have.
        (None, Some(first)) if proofs.all(|other| other == first) => {
            if first == DecimalMarks::COMMA && delimiter == b',' { DecimalMarks([None, Some(true)]) } else { first }
        }
        // Semicolons are the sign of a country in which points part the thousands.
        (None, None) if delimiter != b';' => DecimalMarks([Some(true), None]),
        _ => DecimalMarks::UNKNOWN,
    }
}
