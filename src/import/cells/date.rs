//! Cells that hold a date or a time, which become seconds since 1970. A time that names no offset is in UTC.

use jiff::civil::{Date, Time};
use jiff::fmt::{strtime, temporal};
use jiff::tz::Offset;

use super::number::{DecimalMarks, Number, number};
use crate::error::TableKind;
use crate::error::option_names::TIME_FORMAT;

/// How a column writes its dates.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum DateForm {
    /// ISO 8601, or the dates of a file that has a type for them.
    Iso,
    /// As the user says, in the terms of `strptime`.
    Chosen(String),
    /// One of [`USUAL_DAYS`], with or without a time of day, or else ISO 8601.
    Usual(&'static str),
    /// A time of day with no date, as seconds since midnight.
    TimeOfDay,
    /// Days since the end of 1899, as a spreadsheet saves a date whose format was lost.
    Spreadsheet(DecimalMarks),
}

/// The ways in which people and programs write a day. Where a column fits several with other results, it is ambiguous.
pub(crate) const USUAL_DAYS: [&str; 35] = [
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%Y-%m-%d",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d.%m.%Y",
    "%m.%d.%Y",
    "%d-%m-%Y",
    "%m-%d-%Y",
    "%d %b %Y",
    "%d %B %Y",
    "%d-%b-%Y",
    "%d-%B-%Y",
    "%d/%b/%Y",
    "%d. %b %Y",
    "%d. %B %Y",
    "%b %d, %Y",
    "%B %d, %Y",
    "%b %d %Y",
    "%B %d %Y",
    "%b-%d-%Y",
    "%Y-%b-%d",
    "%Y %b %d",
    "%a, %d %b %Y",
    "%A, %d %B %Y",
    "%A, %B %d, %Y",
    "%d/%m/%y",
    "%m/%d/%y",
    "%y/%m/%d",
    "%d.%m.%y",
    "%y.%m.%d",
    "%d-%b-%y",
    "%d %b %y",
    TWITTER,
    C_LIBRARY,
];
const TWITTER: &str = "%a %b %d %H:%M:%S %z %Y";
const C_LIBRARY: &str = "%a %b %d %H:%M:%S %Y";
const TIMES_OF_DAY: [&str; 6] =
    ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f %p", "%I:%M %p", "%H:%M:%S%.f %z", "%H:%M:%S%.f %:z"];
/// A year of two digits is taken to be in this span. Outside it, as with birthdays, the century is in doubt.
const SHORT_YEARS: std::ops::Range<i16> = 1969..2040;

impl DateForm {
    /// The cell's time, if it has this form.
    pub fn seconds(&self, cell: &[u8]) -> Option<Number> {
        match self {
            Self::Iso => iso(cell),
            Self::Chosen(format) => {
                let parsed = strtime::parse(format, cell).ok()?;
                Some(instant(parsed.to_date().ok()?, parsed.to_time().ok(), parsed.offset()))
            }
            Self::Usual(day) => usual(cell, day).or_else(|| iso(cell)),
            Self::TimeOfDay => {
                let time =
                    TIMES_OF_DAY.into_iter().find_map(|format| strtime::parse(format, cell).ok())?.to_time().ok()?;
                Some(seconds(time.duration_since(Time::midnight()).as_nanos(), 1_000_000_000))
            }
            Self::Spreadsheet(marks) => {
                const DAY_OF_1970: f64 = 25_569.0;
                let days = number(cell, *marks).ok()?.to_f64();
                // Spreadsheets keep times to the millisecond.
                Some(Number::of(((days - DAY_OF_1970) * 86_400_000.0).round() / 1000.0))
            }
        }
    }

    /// What a message says of a cell that has not this form.
    pub fn complaint(&self, table: TableKind) -> String {
        match self {
            Self::Iso => {
                let time_format = TIME_FORMAT.of(table);
                format!("is no date such as 2024-01-31 or 2024-01-31T09:30:00, and {time_format} gives no other form")
            }
            Self::Chosen(format) => format!("is no date of the form {format:?}"),
            Self::TimeOfDay => "is no time of day, as the rows above have".into(),
            Self::Spreadsheet(_) => "is no number of days".into(),
            Self::Usual(day) => format!("is no date of the form {day:?}, which the rows above have"),
        }
    }
}

fn iso(cell: &[u8]) -> Option<Number> {
    // Without its hyphens a date is a number.
    if cell.get(4) != Some(&b'-') {
        return None;
    }
    let pieces = temporal::Pieces::parse(without_utc(cell)).ok()?;
    if pieces.offset().is_none() && pieces.time_zone_annotation().is_some() {
        return None;
    }
    Some(instant(pieces.date(), pieces.time(), pieces.to_numeric_offset()))
}

fn without_utc(cell: &[u8]) -> &[u8] {
    cell.strip_suffix(b" UTC").or_else(|| cell.strip_suffix(b" GMT")).unwrap_or(cell)
}

fn usual(cell: &[u8], day: &str) -> Option<Number> {
    let (parsed, len) = strtime::BrokenDownTime::parse_prefix(day, cell).ok()?;
    let date = parsed.to_date().ok()?;
    // `%Y` also takes a year of two digits, as one of the first century.
    if date.year() < 1000 || day.contains("%y") && !SHORT_YEARS.contains(&date.year()) {
        return None;
    }
    let mut rest = without_utc(&cell[len..]);
    // Mail names the zone after its offset, as in `-0700 (PDT)`.
    if let Some(at) =
        memchr::memmem::find(rest, b" (").filter(|&at| rest[..at].contains(&b'-') || rest[..at].contains(&b'+'))
    {
        rest = &rest[..at];
    }
    if rest.is_empty() {
        return Some(instant(date, parsed.to_time().ok(), parsed.offset()));
    }
    let clock = [&b", "[..], b" ", b"T", b":"].into_iter().find_map(|gap| rest.strip_prefix(gap))?.trim_ascii_start();
    let parsed = TIMES_OF_DAY.into_iter().find_map(|format| strtime::parse(format, clock).ok())?;
    Some(instant(date, Some(parsed.to_time().ok()?), parsed.offset()))
}

/// The `time_format` that reads this cell, whose day has the form `day`.
pub(crate) fn whole_format(cell: &[u8], day: &str) -> String {
    let gaps = [" ", ", ", "T"].into_iter();
    let mut formats = gaps.flat_map(|gap| TIMES_OF_DAY.map(|clock| format!("{day}{gap}{clock}")));
    formats.find(|format| strtime::parse(format, cell).is_ok()).unwrap_or(day.into())
}

fn instant(date: Date, time: Option<Time>, offset: Option<Offset>) -> Number {
    // A timestamp cannot hold the last day of 9999, which many tables use for "no end".
    let epoch = Date::constant(1970, 1, 1).to_datetime(Time::midnight());
    let local = date.to_datetime(time.unwrap_or_default()).duration_since(epoch).as_nanos();
    seconds(local - i128::from(offset.map_or(0, Offset::seconds)) * 1_000_000_000, 1_000_000_000)
}

/// A time that is counted in `per_second` ticks a second.
pub(crate) fn seconds(ticks: i128, per_second: i128) -> Number {
    match ((ticks / per_second) as i64, ticks % per_second) {
        (whole, 0) => Number::Int(whole),
        (whole, rest) => Number::Float(whole as f64 + rest as f64 / per_second as f64),
    }
}

/// Whether the cell is a date in any of the usual spellings, or is spelled like one and names no day that exists.
pub(crate) fn looks_like_date(cell: &[u8]) -> bool {
    let digits = |part: &[u8], most: usize| (1..=most).contains(&part.len()) && part.iter().all(u8::is_ascii_digit);
    let year = |part: &[u8]| part.len() == 4 && digits(part, 4) && matches!(&part[..2], b"18" | b"19" | b"20");
    let short = |part: &[u8]| digits(part, 2) || (3..=9).contains(&part.len()) && part[0].is_ascii_alphabetic();
    let mut parts = cell.split(|byte| b"-/., T".contains(byte)).filter(|part| !part.is_empty());
    let [Some(a), Some(b), Some(c)] = [parts.next(), parts.next(), parts.next()] else { return false };
    let slashed = cell.contains(&b'/') && [a, b, c].iter().all(|part| digits(part, 2));
    let year_first = year(a) && short(b) && digits(c, 2);
    let year_last = year(c) && short(a) && short(b) && (digits(a, 2) || digits(b, 2));
    // `1.2.30` is more likely a version.
    let may_be_other = cell.len() <= 60
        && cell.iter().filter(|byte| byte.is_ascii_digit()).count() >= 3
        && (cell.iter().any(u8::is_ascii_alphabetic) || cell.len() >= 8);
    slashed || year_first || year_last || may_be_other && USUAL_DAYS.iter().any(|day| usual(cell, day).is_some())
}
