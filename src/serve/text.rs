//! Arrays of text. They lie in memory as the Open Inference Protocol sends `BYTES`: each text after its length.

use crate::error::{Error, Result};

type Length = u32;

/// The bytes of an array that has these texts.
pub(super) fn encode(texts: impl IntoIterator<Item: AsRef<str>>) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    for text in texts {
        push(&mut bytes, text.as_ref())?;
    }
    Ok(bytes)
}

pub(super) fn push(bytes: &mut Vec<u8>, text: &str) -> Result<()> {
    let len = Length::try_from(text.len()).map_err(|_| Error::bad_argument("a text has less than 4 GiB"))?;
    bytes.extend(len.to_le_bytes());
    bytes.extend(text.as_bytes());
    Ok(())
}

/// Takes the first text off the bytes.
pub(super) fn take<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (len, rest) = bytes.split_first_chunk()?;
    let text;
    (text, *bytes) = rest.split_at_checked(Length::from_le_bytes(*len) as usize)?;
    Some(text)
}

/// The texts in bytes that have been checked.
pub(super) fn decode(mut bytes: &[u8]) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || str::from_utf8(take(&mut bytes)?).ok())
}

/// The number of texts in an array of this shape, or more than any memory holds.
pub(super) fn count(shape: &[usize]) -> usize {
    shape.iter().copied().fold(1, usize::saturating_mul)
}

/// Checks that `bytes` are all the texts of an array.
pub(super) fn check(name: &str, shape: &[usize], mut bytes: &[u8]) -> Result<()> {
    let mut found = 0;
    while !bytes.is_empty() {
        let flaw = |flaw: &str| Error::bad_argument(format!("text {found} of array {name:?} {flaw}"));
        let text = take(&mut bytes).ok_or_else(|| flaw("is cut short, or does not follow its length in 4 bytes"))?;
        str::from_utf8(text).map_err(|_| flaw("is not UTF-8"))?;
        found += 1;
    }
    if found == count(shape) {
        return Ok(());
    }
    Err(Error::wrong_shape(format!("array {name:?}"), format!("{} texts for shape {shape:?}", count(shape)), found))
}
