//! Telling what the cells of a column of values are read as.

use std::collections::HashSet;

use super::dates;
use super::kind::{Kind, is_number};
use super::names::{is_of_a_mask, words};
use super::survey::{StatedCells, Survey};
use crate::error::Result;
use crate::error::option_names::{CLASSES, DECIMAL_COMMA, DECIMAL_POINT, IGNORE};
use crate::import::cells::id::{Id, id};
use crate::import::cells::number::{DecimalMarks, NoNumber, Number, fits_a_float, is_missing, number};
use crate::import::cells::reading::ReadAs;
use crate::import::cells::{amount, vector};
use crate::import::options::{DecimalMark, Format, TableOptions};
use crate::import::text::fault::shown;

/// What only programs write among words, and only for a value that they lack. `NA` and `None` may well be classes.
const MISSING_CLASSES: [&str; 9] = ["N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "\\N"];

/// What the user's word or the column's role asks of its cells.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ExpectedCells {
    Anything,
    Classes,
    Numbers,
    /// Numbers or dates.
    Times,
    /// Anything, but numbers stay numbers though they look like codes.
    Labels,
}

pub(super) fn read(survey: &Survey, column: usize, expected: ExpectedCells, options: &TableOptions) -> Result<ReadAs> {
    let (stated, kind) = (survey.columns[column].stated.cells, survey.columns[column].kind);
    let dates = || Ok(ReadAs::Date(dates::form(survey, column, options.time_format.as_deref())?));
    match (expected, stated) {
        (ExpectedCells::Classes, _) | (ExpectedCells::Anything | ExpectedCells::Labels, Some(StatedCells::Classes)) => {
            return Ok(classes(survey, column, options));
        }
        (_, Some(StatedCells::Vectors { width: Some(width) })) => return Ok(ReadAs::Vector { width }),
        (_, Some(StatedCells::Vectors { width: None })) => return vectors(survey, column),
        (_, Some(StatedCells::Dates)) => return dates(),
        _ => {}
    }
    if expected == ExpectedCells::Times {
        let are_numbers = matches!(Kind::of(survey.values(column)), Kind::Number | Kind::Empty);
        return if are_numbers { dates::of_numbers(survey, column, options.time_format.as_deref()) } else { dates() };
    }
    if kind == Kind::Date && expected != ExpectedCells::Numbers {
        return dates();
    }
    if stated != Some(StatedCells::Numbers) && holds_vectors(survey, column, options)? {
        return vectors(survey, column);
    }
    if expected == ExpectedCells::Numbers || holds_numbers(survey, column) && !holds_codes(survey, column, expected) {
        return Ok(numbers(survey, column));
    }
    Ok(classes(survey, column, options))
}

fn holds_numbers(survey: &Survey, column: usize) -> bool {
    let is_value = |cell: &[u8]| is_number(cell) || amount::split(cell).is_some();
    let has_measures =
        || survey.count_fractions(column) > 0 || survey.values(column).any(|c| amount::split(c).is_some());
    // A writer that stores whole numbers as text means them as names.
    if survey.columns[column].stated.cells == Some(StatedCells::Text) {
        return survey.values(column).all(is_value) && has_measures();
    }
    if survey.columns[column].kind != Kind::Text {
        return true;
    }
    // Measurements beside one word, such as `-` or `unknown`, are no classes, however often the word comes.
    let words = HashSet::<_>::from_iter(survey.values(column).filter(|cell| !is_value(cell)));
    words.len() == 1 && has_measures()
}

/// Whether the numbers would lose digits: zeros in front, or those that 64 bits or a float cannot hold.
fn holds_codes(survey: &Survey, column: usize, expected: ExpectedCells) -> bool {
    // Months and hours have two digits, and are numbers for all their zeros.
    let is_padded = |cell: &[u8]| cell.len() > 2 && cell[0] == b'0' && id(cell) == Id::Digits;
    let is_too_long = |cell| number(cell, DecimalMarks::POINT) == Err(NoNumber::TooLong);
    let needs_a_float = || survey.values(column).count() < survey.rows.len() || survey.count_fractions(column) > 0;
    let is_stated = survey.columns[column].stated.cells == Some(StatedCells::Numbers);
    expected == ExpectedCells::Anything && !is_stated && survey.values(column).any(is_padded)
        || survey.values(column).any(is_too_long)
        || has_long_integers(survey, column) && needs_a_float()
}

/// Whether the column has whole numbers that no float holds.
pub(super) fn has_long_integers(survey: &Survey, column: usize) -> bool {
    survey.numbers(column).any(|number| matches!(number, Number::Int(value) if !fits_a_float(value)))
}

fn numbers(survey: &Survey, column: usize) -> ReadAs {
    let units =
        || survey.values(column).filter(|cell| !is_number(cell)).filter_map(amount::split).map(|amount| amount.unit);
    if let Some(unit) = units().find(|unit| !unit.is_empty()).or_else(|| units().next()) {
        return ReadAs::Amount { unit: unit.into() };
    }
    let are_truths = || survey.numbers(column).all(|number| matches!(number, Number::Int(0 | 1)));
    if is_of_a_mask(survey.title(column)) && are_truths() { ReadAs::Mask } else { ReadAs::Number }
}

fn classes(survey: &Survey, column: usize, options: &TableOptions) -> ReadAs {
    if let Some(missing) = &options.missing {
        return ReadAs::Class { missing: missing.clone() };
    }
    if survey.format != Format::Text {
        return ReadAs::Class { missing: Vec::new() };
    }
    let mut missing = Vec::from(MISSING_CLASSES.map(String::from));
    // Among numbers no word is a class. R quotes its text, and leaves a missing value as a bare `NA`.
    let are_numbers = survey.columns[column].kind == Kind::Number;
    let quotes_text = survey.rows.iter().all(|row| row.is_quoted(column) != is_missing(row.cell(column)))
        && survey.values(column).next().is_some();
    if are_numbers || quotes_text {
        missing.push("NA".into());
    }
    if are_numbers {
        missing.push("None".into());
    }
    ReadAs::Class { missing }
}

/// Whether each cell is a list of numbers, and not one number with marks in it, nor a phone number.
fn holds_vectors(survey: &Survey, column: usize, options: &TableOptions) -> Result<bool> {
    const NAMES: [&str; 8] = ["x", "feat", "feats", "feature", "features", "embedding", "emb", "vector"];
    let cells = || survey.values(column).take(100);
    let Some(first) = cells().next() else { return Ok(false) };
    if first.starts_with(b"[") && first.windows(3).any(|dots| dots == b"...") && first.ends_with(b"]") {
        let reason =
            format!("{} is a list that NumPy has cut short; save it with tolist(), or as Parquet", shown(first));
        return Err(survey.file.fault(survey.cells(column).take_while(|cell| *cell != first).count(), column, reason));
    }
    let is_bracketed = |cell: &[u8]| vector::within_brackets(cell).is_some() && amount::split(cell).is_none();
    let is_list = |cell: &[u8]| vector::elements(cell).is_some_and(|elements| elements.len() > 1 || is_bracketed(cell));
    if !cells().any(is_list) || !cells().all(|cell| vector::elements(cell).is_some()) {
        return Ok(false);
    }
    let is_named = words(survey.title(column)).last().is_some_and(|word| NAMES.contains(&word.as_str()));
    if cells().all(|cell| is_number(cell) || amount::split(cell).is_some()) {
        // `0,1` is two features or a tenth, and `21,123,456` three features or one.
        let may_be_lists =
            is_named && survey.delimiter.as_deref() != Some(";") && cells().all(|cell| !cell.contains(&b'.'));
        if may_be_lists && options.decimal.is_none() {
            let [point, comma] = [DECIMAL_POINT, DECIMAL_COMMA].map(|option| option.of(survey.table_kind()));
            let reason = format!(
                "in its {}, {} may be a list or one number; pass {point} for a list, or {comma} for a number",
                survey.label(column),
                shown(first)
            );
            return Err(survey.error(reason));
        }
        return Ok(may_be_lists && options.decimal == Some(DecimalMark::Point));
    }
    let has_only_spaces = cells().all(|cell| !is_bracketed(cell) && !cell.iter().any(|byte| b",;|".contains(byte)));
    let are_long =
        || cells().any(|cell| cell.contains(&b'.') || vector::elements(cell).is_some_and(|all| all.len() > 5));
    Ok(!has_only_spaces || is_named || are_long())
}

fn vectors(survey: &Survey, column: usize) -> Result<ReadAs> {
    let width = |cell: &[u8]| vector::elements(cell).map(|elements| elements.len());
    let first = survey.values(column).find_map(width).unwrap_or(1);
    let is_other = |cell: &[u8]| !is_missing(cell) && width(cell).is_some_and(|len| len != first || len == 0);
    if let Some(row) = survey.cells(column).position(is_other) {
        let [ignore, classes] =
            [IGNORE, CLASSES].map(|option| option.of(survey.table_kind()).to(survey.selector(column)));
        let reason = format!(
            "the lists in this column have several lengths, and a tensor's rows have one; pad them, or pass \
             {ignore} to leave them out, or {classes} to make a class of each list"
        );
        return Err(survey.file.fault(row, column, reason));
    }
    Ok(ReadAs::Vector { width: first })
}
