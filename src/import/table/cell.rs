//! What the text of one cell means: a number, a time or a node's ID.

use jiff::fmt::{strtime, temporal};
use jiff::tz::Offset;
use smallvec::SmallVec;

/// A value that is whole if it can be, however it was written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::import) enum Number {
    Int(i64),
    Float(f64),
    Missing,
}

impl Number {
    pub fn of(value: f64) -> Self {
        const EXACT: f64 = (1u64 << 53) as f64;
        match value {
            _ if value.is_nan() => Self::Missing,
            _ if value == (value as i64) as f64 && value.abs() < EXACT => Self::Int(value as i64),
            _ => Self::Float(value),
        }
    }
}

/// Whether a point, and whether a comma, is the decimal mark in a number such as `1,234`, where it
/// might as well part the thousands. `None` where nothing in the file tells.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::import) struct Marks(pub [Option<bool>; 2]);

impl Marks {
    pub const POINT: Self = Self([Some(true), Some(false)]);
    pub const COMMA: Self = Self([Some(false), Some(true)]);
    pub const UNKNOWN: Self = Self([None; 2]);
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::import) enum NoNumber {
    Word,
    /// It is one number with a decimal point and another with a decimal comma.
    Ambiguous,
}

/// A cell as a message shows it: quoted, escaped and cut short.
pub(in crate::import) fn shown(cell: &[u8]) -> String {
    const LONGEST: usize = 60;
    let text = String::from_utf8_lossy(&cell[..cell.len().min(LONGEST)]);
    format!("{text:?}{}", if cell.len() > LONGEST { "..." } else { "" })
}

/// Whether the cell is empty, or is what some program writes for a value that it lacks.
pub(in crate::import) fn is_missing(cell: &[u8]) -> bool {
    const WORDS: [&[u8]; 9] = [b"", b"na", b"n/a", b"#n/a", b"<na>", b"nan", b"null", b"none", b"\\N"];
    cell.len() <= 4 && WORDS.iter().any(|word| word.eq_ignore_ascii_case(cell))
}

/// The value of up to 18 digits, with or without a minus sign.
#[inline]
fn short_integer(cell: &[u8]) -> Option<i64> {
    let digits = cell.strip_prefix(b"-").unwrap_or(cell);
    if !(1..=18).contains(&digits.len()) {
        return None;
    }
    let step = |value: i64, digit: &u8| digit.is_ascii_digit().then(|| value * 10 + i64::from(digit - b'0'));
    digits.iter().try_fold(0, step).map(|value| if digits.len() < cell.len() { -value } else { value })
}

#[inline]
pub(in crate::import) fn number(cell: &[u8], marks: Marks) -> Result<Number, NoNumber> {
    short_integer(cell).map_or_else(|| spelled_number(cell, marks), |value| Ok(Number::Int(value)))
}

fn spelled_number(cell: &[u8], marks: Marks) -> Result<Number, NoNumber> {
    let text = str::from_utf8(cell).map_err(|_| NoNumber::Word)?;
    if marks.0[0] == Some(true)
        && let Some(number) = plain_number(text)
    {
        return Ok(number);
    }
    if is_missing(cell) {
        return Ok(Number::Missing);
    }
    if let Some(truth) = ["false", "true"].iter().position(|word| word.eq_ignore_ascii_case(text)) {
        return Ok(Number::Int(truth as i64));
    }
    match (with_mark(text, '.'), with_mark(text, ',')) {
        (Some(point), Some(comma)) if point != comma => {
            let written = usize::from(text.contains(','));
            let is_decimal = marks.0[written].ok_or(NoNumber::Ambiguous)?;
            Ok([point, comma][if is_decimal { written } else { 1 - written }])
        }
        (point, comma) => point.or(comma).ok_or(NoNumber::Word),
    }
}

fn plain_number(text: &str) -> Option<Number> {
    // A whole number beyond 2^53 would lose digits as a float.
    let whole = text.split_once('.').filter(|(_, zeros)| zeros.bytes().all(|b| b == b'0')).map_or(text, |(a, _)| a);
    whole.parse().map(Number::Int).or_else(|_| text.parse().map(Number::of)).ok()
}

/// The number, if it is one where `mark` is the decimal mark. The other mark, or a space, may part
/// the thousands.
fn with_mark(text: &str, mark: char) -> Option<Number> {
    let parts = |c: char| c != mark && matches!(c, '.' | ',' | '\u{a0}' | '\u{202f}' | '\'');
    let (whole, fraction) = text.split_once(mark).map_or((text, None), |(whole, fraction)| (whole, Some(fraction)));
    let digits = whole.trim_start_matches(['+', '-']);
    if digits.contains(parts) {
        let mut groups = digits.split(parts);
        let first = groups.next()?;
        let in_threes = (1..=3).contains(&first.len()) && groups.all(|group| group.len() == 3);
        if !in_threes || first.starts_with('0') || digits.contains(|c: char| !c.is_ascii_digit() && !parts(c)) {
            return None;
        }
    }
    if mark == ',' && fraction.is_some_and(|fraction| !fraction.starts_with(|c: char| c.is_ascii_digit())) {
        return None;
    }
    let mut plain: SmallVec<[u8; 32]> = whole.split(parts).flat_map(str::bytes).collect();
    plain.extend(fraction.into_iter().flat_map(|fraction| b".".iter().copied().chain(fraction.bytes())));
    plain_number(str::from_utf8(&plain).ok()?)
}

/// The marks that this cell proves its file to use, if it is a number with only one reading.
pub(in crate::import) fn marks_in(cell: &[u8]) -> Option<Marks> {
    let text = str::from_utf8(cell).ok().filter(|text| text.contains(['.', ',']))?;
    match (with_mark(text, '.'), with_mark(text, ',')) {
        (Some(_), None) if text.contains('.') => Some(Marks::POINT),
        (None, Some(_)) if text.contains(',') => Some(Marks::COMMA),
        _ => None,
    }
}

/// Seconds since 1970 in UTC, which is also the zone of a time that names no offset. The cell is in
/// ISO 8601, unless a `format` is given as for `strptime`.
pub(in crate::import) fn time(cell: &[u8], format: Option<&str>) -> Option<Number> {
    let (date, time, offset) = match format {
        Some(format) => {
            let parsed = strtime::parse(format, cell).ok()?;
            (parsed.to_date().ok()?, parsed.to_time().ok(), parsed.offset())
        }
        // Without its hyphens a date is a number.
        None if cell.get(4) != Some(&b'-') => return None,
        None => {
            let pieces = temporal::Pieces::parse(cell.strip_suffix(b" UTC").unwrap_or(cell)).ok()?;
            if pieces.offset().is_none() && pieces.time_zone_annotation().is_some() {
                return None;
            }
            (pieces.date(), pieces.time(), pieces.to_numeric_offset())
        }
    };
    let instant = offset.unwrap_or(Offset::UTC).to_timestamp(date.to_datetime(time.unwrap_or_default())).ok()?;
    Some(seconds(instant.as_nanosecond(), 1_000_000_000))
}

/// A time that is counted in `per_second` ticks a second.
pub(in crate::import) fn seconds(ticks: i128, per_second: i128) -> Number {
    match ((ticks / per_second) as i64, ticks % per_second) {
        (whole, 0) => Number::Int(whole),
        (whole, rest) => Number::Float(whole as f64 + rest as f64 / per_second as f64),
    }
}

/// Whether the cell is a date in any of the usual spellings, such as `31/01/2024` or `31 Jan 2024`.
pub(in crate::import) fn looks_like_date(cell: &[u8]) -> bool {
    let digits = |part: &[u8], most: usize| (1..=most).contains(&part.len()) && part.iter().all(u8::is_ascii_digit);
    let year = |part: &[u8]| part.len() == 4 && digits(part, 4) && matches!(&part[..2], b"18" | b"19" | b"20");
    let short = |part: &[u8]| digits(part, 2) || (3..=9).contains(&part.len()) && part[0].is_ascii_alphabetic();
    let mut parts = cell.split(|byte| b"-/., T".contains(byte)).filter(|part| !part.is_empty());
    match [parts.next(), parts.next(), parts.next()] {
        [Some(a), Some(b), Some(c)] => {
            let slashed = cell.contains(&b'/') && [a, b, c].iter().all(|part| digits(part, 2));
            slashed
                || year(a) && short(b) && digits(c, 2)
                || year(c) && short(a) && short(b) && (digits(a, 2) || digits(b, 2))
        }
        _ => false,
    }
}

/// A cell in a column whose IDs are numbers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::import) enum Id {
    Int(i64),
    /// Digits that an `i64` would not give back: with a leading zero or a plus sign, or too many.
    Digits,
    /// Such as `1.23457E+14`, which a spreadsheet makes of a long ID.
    Rounded,
    Other,
}

#[inline]
pub(in crate::import) fn id(cell: &[u8]) -> Id {
    match short_integer(cell) {
        Some(value) if !matches!(cell, [b'0', _, ..] | [b'-', b'0', ..]) => Id::Int(value),
        _ => str::from_utf8(cell).ok().and_then(spelled_id).unwrap_or(Id::Other),
    }
}

/// Reads `3.0` and `3e+00` digit by digit, so that no ID is rounded.
fn spelled_id(text: &str) -> Option<Id> {
    let all_digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    if !unsigned.is_empty() && all_digits(unsigned) {
        return Some(text.parse().ok().filter(|value: &i64| value.to_string() == text).map_or(Id::Digits, Id::Int));
    }
    // Without a point or a sign, `12e3` is more likely hexadecimal.
    let (mantissa, exponent) = match unsigned.split_once(['e', 'E']) {
        Some((mantissa, exponent)) if unsigned.contains(['.', ',', '+']) => {
            (mantissa, Some(exponent.parse::<u8>().ok()?))
        }
        _ => (unsigned, None),
    };
    let (whole, fraction) = mantissa.split_once(['.', ',']).unwrap_or((mantissa, ""));
    let padded = whole.len() > 1 && whole.starts_with('0');
    // `12.000` may be twelve thousand.
    let thousands = exponent.is_none() && fraction.len() == 3 && whole.len() <= 3 && whole != "0";
    if whole.is_empty() || padded || thousands || !all_digits(whole) || !all_digits(fraction) {
        return None;
    }
    let shift = usize::from(exponent.unwrap_or(0));
    let (moved, rest) = fraction.split_at(shift.min(fraction.len()));
    if rest.bytes().any(|digit| digit != b'0') {
        return None;
    }
    // Spreadsheets write numbers of up to 11 digits in full.
    if moved.len() < shift && whole.len() + shift > 11 {
        return Some(Id::Rounded);
    }
    let mut digits = whole.bytes().chain(moved.bytes()).chain(std::iter::repeat_n(b'0', shift - moved.len()));
    let value = digits.try_fold(0i64, |value, digit| value.checked_mul(10)?.checked_add((digit - b'0').into()))?;
    Some(Id::Int(if text.starts_with('-') { -value } else { value }))
}
