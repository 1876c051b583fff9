//! Surveying a table in Parquet.

use std::path::Path;

use super::kind::Kind;
use super::names::{bare, is_of_an_id};
use super::node_ids::IDS;
use super::sample::Row;
use super::survey::{Column, SAMPLE_ROWS, StatedCells, Survey, TablePurpose};
use super::{ends, shapes};
use crate::error::option_names::NODE_ID;
use crate::error::{List, Result, TableKind};
use crate::import::cells::number::DecimalMarks;
use crate::import::cells::reading::CellSpelling;
use crate::import::options::{ColumnRole, DecimalMark, Format, TableOptions};
use crate::import::table::file::TableFile;
use crate::import::table::parquet::columns::ParquetColumn;
use crate::import::table::parquet::fields::StoredAs;
use crate::import::table::parquet::table::ParquetTable;
use crate::import::table::parquet::times::{self, Rounding};

/// Bounds the memory that the first rows take.
const MOST_CELLS: usize = 1 << 21;

pub(super) fn survey(path: &Path, options: &TableOptions, purpose: &TablePurpose) -> Result<Survey> {
    let marks = if options.decimal == Some(DecimalMark::Comma) { DecimalMarks::COMMA } else { DecimalMarks::POINT };
    let spelling =
        CellSpelling { marks, missing: options.missing.clone().unwrap_or_default(), table: Some(purpose.kind) };
    let table = ParquetTable::open(path, spelling.clone())?;
    let rows = table.first_rows(SAMPLE_ROWS.min(MOST_CELLS / table.columns.len().max(1)))?;
    let rows = Vec::from_iter(rows.into_iter().zip(1..).map(|(cells, line)| Row::unquoted(line, cells)));
    let columns = table.columns.iter().enumerate().map(|(at, stored)| column(stored, &rows, at)).collect();
    let file = TableFile::Parquet(table.clone());
    let mut survey = Survey::of_fixed_form(file, Format::Parquet, spelling, columns, rows, table.rows);
    if !table.others.is_empty() {
        let others = Vec::from_iter(table.others.iter().map(|other| other.display().to_string()));
        survey.notes.push(format!("nothing was read from {}, since only Parquet files are parts", List(&others)));
    }
    check_times(&mut survey, &table)?;
    state_index(&mut survey, &table);
    unname_numbered_columns(&mut survey.columns);
    if purpose.is_edge_list()
        && !options.chooses_an_end()
        && let Some(doubt) = other_shape(&survey)
    {
        return Err(survey.error(doubt));
    }
    let has_chosen_id = options.no_ids || options.columns.iter().any(|(role, _)| *role == ColumnRole::Id);
    if purpose.kind == TableKind::NodeTable && !has_chosen_id {
        state_id(&mut survey)?;
    }
    for (at, stored) in table.columns.iter().enumerate() {
        let has_plain_cells = stored.is_mismatched || stored.is_implied || stored.stored == StoredAs::Binary;
        if has_plain_cells && purpose.kind != TableKind::InSchema && survey.columns[at].stated.unreadable.is_some() {
            survey.columns[at].stated.is_needed = may_have_ids(&survey, at, purpose);
        }
    }
    Ok(survey)
}

fn column(stored: &ParquetColumn, rows: &[Row], at: usize) -> Column {
    let cells = || rows.iter().map(|row| row.cell(at));
    let mut unreadable = None;
    let (kind, stated) = match &stored.stored {
        StoredAs::Numbers => (Kind::Number, StatedCells::Numbers),
        StoredAs::Dates => (Kind::Date, StatedCells::Dates),
        StoredAs::Vectors => (Kind::Text, StatedCells::Vectors { width: Some(stored.width) }),
        StoredAs::Nothing => (Kind::Empty, StatedCells::Classes),
        StoredAs::Binary if cells().any(|cell| str::from_utf8(cell).is_err()) => {
            unreadable = Some("holds bytes that are not text; save them as text, in hexadecimal for example".into());
            (Kind::Text, StatedCells::Text)
        }
        StoredAs::Text | StoredAs::Binary if Kind::of(cells()) == Kind::Date => (Kind::Date, StatedCells::Text),
        StoredAs::Text | StoredAs::Binary => (Kind::Text, StatedCells::Text),
        StoredAs::Unreadable(reason) => {
            unreadable = Some(reason.clone());
            (Kind::Text, StatedCells::Text)
        }
    };
    let mut column = Column::new(Some(stored.name.clone()), kind);
    column.stated.cells = Some(stated);
    column.stated.unreadable = unreadable;
    column.stated.is_implied = stored.is_implied;
    // Numbers that have an order are used as they are.
    column.stated.is_categorical =
        stored.pandas.is_categorical && (kind == Kind::Text || kind == Kind::Number && !stored.pandas.is_ordered);
    column
}

/// Why the table is not read as an edge list, if it looks like a matrix or an edge index.
fn other_shape(survey: &Survey) -> Option<String> {
    let (index, columns): (Vec<_>, Vec<_>) =
        (0..survey.columns.len()).partition(|&at| survey.columns[at].stated.index_level.is_some());
    let row = |cells: Vec<&[u8]>| Row::unquoted(0, cells.into_iter().map(Vec::from).collect());
    let rows_of = |columns: &[usize]| {
        Vec::from_iter(survey.rows.iter().map(|all| row(columns.iter().map(|&at| all.cell(at)).collect())))
    };
    if columns.iter().all(|&at| survey.title(at).is_empty()) {
        return shapes::doubt(&rows_of(&columns), false);
    }
    // As pandas would write it in text, with the index in front.
    let mut rows = rows_of(&[&[*index.first()?], &columns[..]].concat());
    rows.insert(0, row([&b""[..]].into_iter().chain(columns.iter().map(|&at| survey.title(at).as_bytes())).collect()));
    shapes::matrix(&rows)
}

/// Whether the column would be looked to for IDs, by its name or else by its place.
fn may_have_ids(survey: &Survey, column: usize, purpose: &TablePurpose) -> bool {
    let are_named = |names: &[String]| match purpose.is_edge_list() {
        true => ends::are_named(names),
        false => names.iter().any(|name| IDS.contains(&bare(name).as_str())),
    };
    let mut names = Vec::from_iter((0..survey.columns.len()).map(|at| survey.name(at).to_string()));
    if are_named(&names) {
        names.remove(column);
        return !are_named(&names);
    }
    column <= usize::from(purpose.is_edge_list()) || survey.columns[column].stated.index_level.is_some()
}

fn check_times(survey: &mut Survey, table: &ParquetTable) -> Result<()> {
    for at in (0..table.columns.len()).filter(|&at| table.columns[at].stored == StoredAs::Dates) {
        match times::rounding(table, at)? {
            Rounding::None => {}
            Rounding::KeepsOrder => survey.notes.push(format!(
                "the nanoseconds in {} of {} are rounded to what an f64 of seconds holds, and no two times become one",
                survey.label(at),
                table.path.display()
            )),
            Rounding::JoinsTimes => {
                let reason = "has times that are nanoseconds apart, and would become one as seconds since 1970; save \
                              them as integers, or round them to microseconds";
                survey.columns[at].stated.unreadable = Some(reason.into());
            }
        }
    }
    Ok(())
}

/// Marks the levels of pandas' index. Where `set_index(drop=False)` has left a copy of one, the copy stands for it.
fn state_index(survey: &mut Survey, table: &ParquetTable) {
    for (at, stored) in table.columns.iter().enumerate() {
        let Some(level) = &stored.pandas.index else { continue };
        let is_named = |column: &ParquetColumn| level.name.as_ref() == Some(&column.name);
        let named = table.columns.iter().position(is_named).filter(|&named| survey.cells(named).eq(survey.cells(at)));
        if named.is_some_and(|named| named != at) {
            survey.columns[at].stated.role = Some(ColumnRole::Ignore);
        }
        let stated = &mut survey.columns[named.unwrap_or(at)].stated;
        (stated.index_level, stated.is_unnamed_index) = (Some(level.number), named.is_none());
    }
}

/// Takes their names from the columns that pandas has numbered from 0 for want of any.
fn unname_numbered_columns(columns: &mut [Column]) {
    let number = |column: &Column| {
        let title = column.title.as_deref()?;
        title.parse::<usize>().ok().filter(|number| number.to_string() == title)
    };
    let mut numbers = Vec::from_iter(columns.iter().filter_map(number));
    numbers.sort_unstable();
    if !numbers.iter().copied().eq(0..numbers.len()) {
        return;
    }
    for column in columns.iter_mut().filter(|column| number(column).is_some()) {
        (column.stated.number, column.name) = (column.title.take(), None);
    }
}

/// Makes the named index of a node table its ID.
fn state_id(survey: &mut Survey) -> Result<()> {
    let is_named_level = |&at: &usize| {
        let column = &survey.columns[at];
        let could_be_ids =
            column.kind != Kind::Date && (column.kind != Kind::Number || survey.count_fractions(at) == 0);
        column.stated.index_level.is_some() && !column.stated.is_unnamed_index && could_be_ids
    };
    let mut levels = Vec::from_iter((0..survey.columns.len()).filter(is_named_level));
    let choices = Vec::from_iter(levels.iter().map(|&at| NODE_ID.to(survey.selector(at)).to_string()));
    if levels.len() > 1 {
        levels.retain(|&at| survey.distinct(at).len() == survey.rows.len());
    }
    if levels.len() > 1 {
        levels.retain(|&at| is_of_an_id(survey.title(at)));
    }
    match levels[..] {
        [] if choices.is_empty() => {}
        [only] => survey.columns[only].stated.role = Some(ColumnRole::Id),
        _ => {
            let reason = format!("its index has several levels, and a node has one ID; pass {}", choices.join(" or "));
            return Err(survey.error(reason));
        }
    }
    Ok(())
}
