//! The fast path for rows that hold nothing but integers, as the largest edge lists do.

const ZEROS: u64 = u64::from_ne_bytes([b'0'; 8]);
/// A row of two integers of the most digits fits in so many bytes, with its delimiter and its line end.
const LONGEST_PAIR: usize = 40;

/// An integer, and the position after its last digit.
struct Integer {
    value: i64,
    end: usize,
}

/// The number that begins at `at`, if it has 1 to 18 digits and no zero to pad it. Eight digits are read at once, so
/// the last few bytes of `text` give `None`.
#[inline(always)]
fn integer(text: &[u8], at: usize) -> Option<Integer> {
    let digits = u64::from_le_bytes(*text.get(at..)?.first_chunk()?) ^ ZEROS;
    // A byte over 9 gets its top bit set. A carry spoils only the bytes after such a one.
    let others = (digits.wrapping_add(0x7676_7676_7676_7676) | digits) & 0x8080_8080_8080_8080;
    let len = others.trailing_zeros() as usize / 8;
    if len == 0 || digits as u8 == 0 && len > 1 {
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
    Some(Integer { value, end })
}

/// Where the next line begins, if a line ends at `at`.
#[inline(always)]
fn next_line(text: &[u8], at: usize) -> Option<usize> {
    match text.get(at..)? {
        [b'\n', ..] => Some(at + 1),
        [b'\r', b'\n', ..] => Some(at + 2),
        _ => None,
    }
}

/// Appends the cells of the row at `at`, and gives the position of the next. If it fails, it may have appended some.
fn row(text: &[u8], mut at: usize, delimiter: u8, width: usize, values: &mut Vec<i64>) -> Option<usize> {
    for _ in 1..width {
        let cell = integer(text, at)?;
        if text.get(cell.end) != Some(&delimiter) {
            return None;
        }
        values.push(cell.value);
        at = cell.end + 1;
    }
    let last = integer(text, at)?;
    values.push(last.value);
    next_line(text, last.end)
}

/// Like [`row`], for the commonest row of all, which has two cells. It appends both or none. Within a window of a
/// fixed length, few bounds are left to check.
#[inline(always)]
fn pair(text: &[u8], at: usize, delimiter: u8, values: &mut Vec<i64>) -> Option<usize> {
    let window: &[u8; LONGEST_PAIR] = text.get(at..)?.first_chunk()?;
    let first = integer(window, 0)?;
    if window[first.end] != delimiter {
        return None;
    }
    let second = integer(window, first.end + 1)?;
    let len = next_line(window, second.end)?;
    values.extend_from_slice(&[first.value, second.value]);
    Some(at + len)
}

/// Appends the cells of the rows from `at` on to `values`, for as long as each is a line of `width`
/// plain integers with single delimiters. Gives the position of the first row that is not.
pub(crate) fn rows(text: &[u8], mut at: usize, delimiter: u8, width: usize, values: &mut Vec<i64>) -> usize {
    if width == 2 {
        while let Some(next) = pair(text, at, delimiter, values) {
            at = next;
        }
    }
    let mut of_whole_rows = values.len();
    while let Some(next) = row(text, at, delimiter, width, values) {
        (at, of_whole_rows) = (next, values.len());
    }
    values.truncate(of_whole_rows);
    at
}
