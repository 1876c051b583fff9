//! The fast path for rows that hold nothing but integers, as the largest edge lists do.

const ZEROS: u64 = u64::from_ne_bytes([b'0'; 8]);

/// The number that begins at `at`, and the position after it, if it has 1 to 18 digits and no zero
/// to pad it. Eight digits are read at once, so the last few bytes of `text` give `None`.
#[inline(always)]
fn integer(text: &[u8], at: usize) -> Option<(i64, usize)> {
    let digits = u64::from_le_bytes(*text.get(at..)?.first_chunk()?) ^ ZEROS;
    // A byte over 9 gets its top bit set. A carry spoils only the bytes after such a one.
    let others = (digits.wrapping_add(0x7676_7676_7676_7676) | digits) & 0x8080_8080_8080_8080;
    let len = others.trailing_zeros() as usize / 8;
    if len == 0 || len > 1 && digits as u8 == 0 {
        return None;
    }
    // Neighbours are joined into pairs, fours and eight.
    let pairs = (digits << (64 - 8 * len)).wrapping_mul(10 << 8 | 1) >> 8 & 0x00ff_00ff_00ff_00ff;
    let fours = pairs.wrapping_mul(100 << 16 | 1) >> 16 & 0x0000_ffff_0000_ffff;
    let (mut value, mut end) = ((fours.wrapping_mul(10_000 << 32 | 1) >> 32) as i64, at + len);
    if len == 8 {
        while end < at + 18 && text.get(end)?.is_ascii_digit() {
            (value, end) = (value * 10 + i64::from(text[end] - b'0'), end + 1);
        }
    }
    Some((value, end))
}

/// Appends the cells of the rows from `at` on to `values`, for as long as each is a line of `width`
/// plain integers with single delimiters. Gives the position of the first row that is not.
pub(crate) fn rows(text: &[u8], mut at: usize, delimiter: u8, width: usize, values: &mut Vec<i64>) -> usize {
    let row = |mut at: usize, values: &mut Vec<i64>| {
        for _ in 1..width {
            let (value, end) = integer(text, at).filter(|&(_, end)| text.get(end) == Some(&delimiter))?;
            values.push(value);
            at = end + 1;
        }
        let (value, end) = integer(text, at)?;
        values.push(value);
        match text.get(end..)? {
            [b'\n', ..] => Some(end + 1),
            [b'\r', b'\n', ..] => Some(end + 2),
            _ => None,
        }
    };
    loop {
        let whole = values.len();
        match row(at, values) {
            Some(next) => at = next,
            None => {
                values.truncate(whole);
                return at;
            }
        }
    }
}
