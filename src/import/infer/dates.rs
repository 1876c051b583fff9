//! Telling the form of a column's dates.

use std::collections::HashMap;

use super::survey::{StatedCells, Survey};
use crate::error::Result;
use crate::error::option_names::TIME_FORMAT;
use crate::import::cells::chunk::Chunk;
use crate::import::cells::date::{DateForm, USUAL_DAYS, whole_format};
use crate::import::cells::reading::{ColumnRequest, ReadAs};
use crate::import::text::fault::shown;

/// The values of `time_format` that are for times which are written as numbers.
const PLAIN_NUMBERS: &str = "number";
const SPREADSHEET_DAYS: &str = "spreadsheet";

/// The forms that read the most cells so far, and the first cell of which they make different times.
struct Candidates {
    days: Vec<&'static str>,
    disputed: Option<Disputed>,
}

struct Disputed {
    row: usize,
    cell: Vec<u8>,
}

impl Candidates {
    fn look_at(&mut self, row: usize, cell: &[u8]) {
        if DateForm::Iso.seconds(cell).is_some() {
            return;
        }
        let read = |&day: &&'static str| Some((day, DateForm::Usual(day).seconds(cell)?));
        let fitting = Vec::from_iter(self.days.iter().filter_map(read));
        // The reader refuses a cell that no form fits, unless it says that it is missing.
        if fitting.is_empty() {
            return;
        }
        if self.disputed.is_none() && fitting.iter().any(|(_, time)| *time != fitting[0].1) {
            self.disputed = Some(Disputed { row, cell: cell.into() });
        }
        self.days = fitting.into_iter().map(|(day, _)| day).collect();
    }

    /// Whether the forms that are left put the day, the month and the year in one order.
    fn agree(&self) -> bool {
        let order = |day: &str| day.replace("%B", "%b");
        self.days.iter().all(|day| order(day) == order(self.days[0]))
    }
}

/// What a column of times that are written as numbers is read as.
pub(super) fn of_numbers(survey: &Survey, column: usize, chosen: Option<&str>) -> Result<ReadAs> {
    /// From 1970 to 2064.
    const LIKELY_DAYS: std::ops::Range<f64> = 25_569.0..60_000.0;
    if survey.columns[column].stated.cells == Some(StatedCells::Numbers) {
        return Ok(ReadAs::Number);
    }
    match chosen {
        Some(PLAIN_NUMBERS) => return Ok(ReadAs::Number),
        Some(SPREADSHEET_DAYS) => return Ok(ReadAs::Date(DateForm::Spreadsheet(survey.spelling.marks))),
        Some(format) => return Ok(ReadAs::Date(DateForm::Chosen(format.into()))),
        None => {}
    }
    // The top of a long log of seconds may lie in that range by chance.
    let is_telling = survey.is_whole || survey.name(column).starts_with("date");
    match survey.values(column).next() {
        Some(first) if is_telling && survey.numbers(column).all(|number| LIKELY_DAYS.contains(&number.to_f64())) => {
            let [days, plain] =
                [SPREADSHEET_DAYS, PLAIN_NUMBERS].map(|form| TIME_FORMAT.of(survey.table_kind()).to(form));
            Err(survey.error(format!(
                "in its {}, {} may be a date as a spreadsheet counts days, or a plain number; pass {days} or {plain}",
                survey.label(column),
                shown(first)
            )))
        }
        _ => Ok(ReadAs::Number),
    }
}

/// The one form that the column's dates have. Where the first rows leave the order of day and month open, as those of
/// a sorted log do, it reads on until a date settles it.
pub(super) fn form(survey: &Survey, column: usize, chosen: Option<&str>) -> Result<DateForm> {
    if survey.values(column).next().is_some_and(|first| DateForm::TimeOfDay.seconds(first).is_some()) {
        return Ok(DateForm::TimeOfDay);
    }
    refuse_joined_times(survey, column)?;
    if let Some(format) = chosen.filter(|chosen| ![PLAIN_NUMBERS, SPREADSHEET_DAYS].contains(chosen)) {
        let (form, mut cells) = (DateForm::Chosen(format.into()), survey.values(column).peekable());
        // The form may be meant for another column, or for the other table.
        let is_iso = cells.peek().is_some()
            && cells.all(|cell| form.seconds(cell).is_none() && DateForm::Iso.seconds(cell).is_some());
        return Ok(if is_iso { DateForm::Iso } else { form });
    }
    let mut candidates = Candidates { days: USUAL_DAYS.into(), disputed: None };
    survey.cells(column).enumerate().for_each(|(row, cell)| candidates.look_at(row, cell));
    if candidates.days.len() == USUAL_DAYS.len() {
        return Ok(DateForm::Iso);
    }
    if !candidates.agree() && !survey.is_whole {
        read_on(survey, column, &mut candidates)?;
    }
    match &candidates.disputed {
        Some(Disputed { row, cell }) if !candidates.agree() => {
            let choice = |day: &&str| TIME_FORMAT.of(survey.table_kind()).to(whole_format(cell, day)).to_string();
            let choices = Vec::from_iter(candidates.days.iter().map(choice)).join(" or ");
            let reason = format!(
                "no date in the column shows which part of {} is the day and which the month; pass {choices}",
                shown(cell)
            );
            Err(survey.file.fault(*row, column, reason))
        }
        _ => Ok(DateForm::Usual(candidates.days[0])),
    }
}

/// Refuses times that differ only in their nanoseconds, which an `f64` of seconds does not hold.
fn refuse_joined_times(survey: &Survey, column: usize) -> Result<()> {
    let mut seen = HashMap::new();
    for (row, cell) in survey.cells(column).enumerate() {
        let Some(fraction) = cell.split(|&byte| byte == b'.').nth(1) else { continue };
        let digits = &fraction[..fraction.iter().take_while(|byte| byte.is_ascii_digit()).count()];
        if digits.len() <= 6 {
            continue;
        }
        let Some(time) = DateForm::Iso.seconds(cell) else { continue };
        if *seen.entry(time.to_f64().to_bits()).or_insert(digits) != digits {
            let reason = "it is nanoseconds from a time above, and as seconds since 1970 they would be one; save the \
                          times as integers, or round them to microseconds";
            return Err(survey.file.fault(row, column, reason.into()));
        }
    }
    Ok(())
}

fn read_on(survey: &Survey, column: usize, candidates: &mut Candidates) -> Result<()> {
    let (request, mut row) = (ColumnRequest::one(column, ReadAs::Class { missing: Vec::new() }), 0);
    survey.file.read_while(&[request], |chunks| {
        if let Chunk::Texts(cells) = &chunks[0] {
            for cell in cells.iter() {
                candidates.look_at(row, cell.as_bytes());
                row += 1;
            }
        }
        !candidates.agree()
    })
}
