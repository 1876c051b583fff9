//! Cells that hold a number as spreadsheets and accounts show it: `$1,234.50`, `12 €`, `(5.00)` or `7.5%`.

use super::number::{DecimalMarks, NoNumber, Number, number};

const PER_CENT: &str = "%";
/// Of two that end or begin alike, the longer comes first.
const UNITS: [&str; 28] = [
    PER_CENT, "US$", "R$", "A$", "C$", "$", "€", "£", "¥", "￥", "₹", "₩", "₽", "₺", "₪", "฿", "zł", "kr", "USD",
    "EUR", "GBP", "JPY", "CNY", "CHF", "INR", "CAD", "AUD", "BRL",
];

pub(crate) struct Amount<'a> {
    /// Empty where only its brackets set it apart from a plain number.
    pub unit: &'static str,
    /// Without its unit and its sign.
    pub digits: &'a str,
    is_negative: bool,
}

/// The amount, if the cell is a number with a unit or in brackets.
pub(crate) fn split(cell: &[u8]) -> Option<Amount<'_>> {
    let text = str::from_utf8(cell).ok()?;
    let (text, is_negative_outside) = unsigned(text);
    let cut = |unit: &'static str| Some((unit, text.strip_prefix(unit).or_else(|| text.strip_suffix(unit))?.trim()));
    let (unit, rest) = UNITS.into_iter().find_map(cut).unwrap_or(("", text));
    let (digits, is_negative_inside) = unsigned(rest);
    let is_number = digits.starts_with(|c: char| c.is_ascii_digit() || c == '.')
        && number(digits.as_bytes(), DecimalMarks::POINT) != Err(NoNumber::Word);
    if !is_number || is_negative_outside && is_negative_inside || unit.is_empty() && !cell.starts_with(b"(") {
        return None;
    }
    Some(Amount { unit, digits, is_negative: is_negative_outside || is_negative_inside })
}

/// The text without its minus sign or its brackets, and whether it had them.
fn unsigned(text: &str) -> (&str, bool) {
    let bracketed = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    match bracketed.or_else(|| text.strip_prefix(['-', '\u{2212}'])) {
        Some(rest) => (rest.trim(), true),
        None => (text, false),
    }
}

impl Amount<'_> {
    /// Its value, where 7.5% is 0.075.
    pub fn value(&self, marks: DecimalMarks) -> Result<Number, NoNumber> {
        let sign = if self.is_negative { -1 } else { 1 };
        // Moving the point in the text gives the float that `0.075` gives, which a division may not.
        let hundredth = |size: String| format!("{size}e-2").parse().map_err(|_| NoNumber::Word);
        let size: f64 = match (number(self.digits.as_bytes(), marks)?, self.unit == PER_CENT) {
            (Number::Int(size), false) => return Ok(Number::Int(sign * size)),
            (Number::Int(size), true) => hundredth(size.to_string())?,
            (Number::Float(size), false) => size,
            (Number::Float(size), true) => hundredth(size.to_string())?,
            (Number::Missing, _) => f64::NAN,
        };
        Ok(Number::of(sign as f64 * size))
    }
}
