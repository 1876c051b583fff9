//! Cells that hold a number, however it is spelled.

use std::net::Ipv4Addr;

use smallvec::SmallVec;

/// A value that is whole if it can be, however it was written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Number {
    Int(i64),
    Float(f64),
    Missing,
}

/// Whether an `f64` holds the integer exactly.
pub(crate) fn fits_a_float(value: i64) -> bool {
    value.unsigned_abs() <= 1 << 53 || value as f64 as i128 == i128::from(value)
}

impl Number {
    /// NaN if it is missing. A long integer is rounded.
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Int(value) => value as f64,
            Self::Float(value) => value,
            Self::Missing => f64::NAN,
        }
    }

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
pub(crate) struct DecimalMarks(pub [Option<bool>; 2]);

impl DecimalMarks {
    pub const POINT: Self = Self([Some(true), Some(false)]);
    pub const COMMA: Self = Self([Some(false), Some(true)]);
    pub const UNKNOWN: Self = Self([None; 2]);
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum NoNumber {
    Word,
    /// It is one number with a decimal point and another with a decimal comma.
    Ambiguous,
    /// It is a whole number beyond 64 bits, of which a float would lose digits.
    TooLong,
}

/// Whether the cell is empty, or is what some program writes for a value that it lacks.
pub(crate) fn is_missing(cell: &[u8]) -> bool {
    const WORDS: [&[u8]; 9] = [b"", b"na", b"n/a", b"#n/a", b"<na>", b"nan", b"null", b"none", b"\\N"];
    cell.len() <= 4 && WORDS.iter().any(|word| word.eq_ignore_ascii_case(cell))
}

/// The value of up to 18 digits, with or without a minus sign.
#[inline]
pub(crate) fn short_integer(cell: &[u8]) -> Option<i64> {
    let digits = cell.strip_prefix(b"-").unwrap_or(cell);
    if !(1..=18).contains(&digits.len()) {
        return None;
    }
    let step = |value: i64, digit: &u8| digit.is_ascii_digit().then(|| value * 10 + i64::from(digit - b'0'));
    digits.iter().try_fold(0, step).map(|value| if digits.len() < cell.len() { -value } else { value })
}

#[inline]
pub(crate) fn number(cell: &[u8], marks: DecimalMarks) -> Result<Number, NoNumber> {
    short_integer(cell).map_or_else(|| spelled_number(cell, marks), |value| Ok(Number::Int(value)))
}

fn spelled_number(cell: &[u8], marks: DecimalMarks) -> Result<Number, NoNumber> {
    let text = str::from_utf8(cell).map_err(|_| NoNumber::Word)?;
    if text.len() > 18
        && text.parse::<i64>().is_err()
        && text.trim_start_matches('-').bytes().all(|b| b.is_ascii_digit())
    {
        return Err(NoNumber::TooLong);
    }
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
    if let Some(digits) = text.strip_prefix('\u{2212}') {
        return number(format!("-{digits}").as_bytes(), marks);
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
    let parts = |c: char| c != mark && matches!(c, '.' | ',' | ' ' | '\u{a0}' | '\u{2019}' | '\u{202f}' | '\'');
    let (whole, fraction) = text.split_once(mark).map_or((text, None), |(whole, fraction)| (whole, Some(fraction)));
    let digits = whole.trim_start_matches(['+', '-']);
    if digits.contains(parts) {
        let lengths: SmallVec<[usize; 8]> = digits.split(parts).map(str::len).collect();
        let in_threes = matches!(&lengths[..], [1..=3, rest @ ..] if rest.iter().all(|&len| len == 3));
        // In India, 120000 is 1,20,000.
        let in_lakhs = mark == '.' && matches!(&lengths[..], [1..=2, rest @ .., 3] if rest.iter().all(|&len| len == 2));
        if !(in_threes || in_lakhs)
            || text.parse::<Ipv4Addr>().is_ok()
            || digits.starts_with('0')
            || digits.contains(|c: char| !c.is_ascii_digit() && !parts(c))
        {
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
pub(crate) fn marks_in(cell: &[u8]) -> Option<DecimalMarks> {
    let text = str::from_utf8(cell).ok().filter(|text| text.contains(['.', ',']))?;
    match (with_mark(text, '.'), with_mark(text, ',')) {
        (Some(_), None) if text.contains('.') => Some(DecimalMarks::POINT),
        (None, Some(_)) if text.contains(',') => Some(DecimalMarks::COMMA),
        _ => None,
    }
}
