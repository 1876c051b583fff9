//! Cells that hold several numbers, such as `0,1,0`, `0.5;1.5` or `[0.5 1.5]`.

use super::number::{DecimalMarks, Number, number};

/// The text between the brackets that Python, NumPy, torch, R or PostgreSQL put around a list, if it has them.
pub(crate) fn within_brackets(cell: &[u8]) -> Option<&[u8]> {
    const BRACKETS: [(&[u8], &[u8]); 6] =
        [(b"[", b"]"), (b"(", b")"), (b"{", b"}"), (b"c(", b")"), (b"array([", b"])"), (b"tensor([", b"])")];
    BRACKETS.iter().find_map(|(open, close)| cell.strip_prefix(*open)?.strip_suffix(*close))
}

/// The numbers, if the cell has only numbers, with commas, semicolons, bars or white space between them.
pub(crate) fn elements(cell: &[u8]) -> Option<Vec<Number>> {
    let list = within_brackets(cell).unwrap_or(cell).trim_ascii();
    let element = |text: &[u8]| {
        let text = text.trim_ascii();
        let in_call = text.strip_prefix(b"np.").and_then(|call| call.strip_suffix(b")")?.rsplit(|&b| b == b'(').next());
        number(in_call.unwrap_or(text), DecimalMarks::POINT).ok()
    };
    match [b';', b'|', b','].into_iter().find(|separator| list.contains(separator)) {
        Some(separator) => list.split(|&byte| byte == separator).map(element).collect(),
        None => list.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()).map(element).collect(),
    }
}
