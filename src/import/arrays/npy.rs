//! NumPy's `.npy` format: its header, and its elements in any byte or memory order.

use std::io::{self, ErrorKind, Read};

use npyz::{Endianness, NpyHeader, Order, TypeChar};

use super::time_unit::TimeUnit;
use crate::kernel::DType;

pub(crate) const MAGIC: &[u8] = b"\x93NUMPY";
/// NumPy's own reader has this limit too.
const LONGEST_HEADER: usize = 10_000;

pub(super) const TENSORS_HOLD: &str = "a tensor holds booleans, integers, times, or floats of up to 64 bits";
/// The most bytes in an element of text.
const LONGEST_TEXT: u64 = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Elements {
    Numbers,
    /// `datetime64` or `timedelta64`.
    Times(TimeUnit),
    /// Text with one byte for a letter, or with four.
    Bytes,
    Unicode,
    Objects,
}

/// What an array's header says.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Header {
    pub elements: Elements,
    /// The narrowest dtype that holds its values, which for an unsigned one may be wider than it.
    pub dtype: DType,
    pub shape: Vec<usize>,
    /// The header's own length.
    pub len: usize,
    pub element_bytes: usize,
    signed: bool,
    big_endian: bool,
    pub column_major: bool,
}

pub(crate) fn invalid(reason: impl Into<String>) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, reason.into())
}

impl Header {
    /// Leaves `reader` at the first element.
    pub fn read(reader: &mut dyn Read) -> io::Result<Self> {
        let mut bytes = read_bytes(reader)?;
        let unit = take_time_unit(&mut bytes)?;
        drop_long_marks(&mut bytes);
        check_safe(&bytes)?;
        let header = NpyHeader::from_reader(&bytes[..]).map_err(|_| invalid("its .npy header is damaged"))?;
        let npyz::DType::Plain(stored) = header.dtype() else { return Err(invalid(RECORDS)) };
        let elements = match stored.type_char() {
            TypeChar::Object => Elements::Objects,
            TypeChar::ByteStr if stored.size_field() <= LONGEST_TEXT => Elements::Bytes,
            TypeChar::UnicodeStr if stored.size_field() <= LONGEST_TEXT / 4 => Elements::Unicode,
            _ => unit.map_or(Elements::Numbers, Elements::Times),
        };
        let dtype = match (stored.type_char(), stored.size_field()) {
            _ if unit.is_some() => DType::F64,
            _ if elements != Elements::Numbers => DType::U8,
            (TypeChar::Bool, 1) => DType::Bool,
            (TypeChar::Uint, 1) => DType::U8,
            (TypeChar::Int, 1) => DType::I8,
            (TypeChar::Int, 2) => DType::I16,
            (TypeChar::Int, 4) | (TypeChar::Uint, 2) => DType::I32,
            (TypeChar::Int, 8) | (TypeChar::Uint, 4 | 8) => DType::I64,
            (TypeChar::Float, 2) => DType::F16,
            (TypeChar::Float, 4) => DType::F32,
            (TypeChar::Float, 8) => DType::F64,
            _ => return Err(invalid(format!("it holds values of dtype {stored}, and {TENSORS_HOLD}"))),
        };
        Ok(Self {
            elements,
            dtype,
            shape: header.shape().iter().map(|&len| len as usize).collect(),
            len: bytes.len(),
            element_bytes: stored.size_field() as usize * if elements == Elements::Unicode { 4 } else { 1 },
            signed: stored.type_char() == TypeChar::Int,
            big_endian: stored.endianness() == Endianness::Big,
            column_major: header.order() == Order::Fortran,
        })
    }

    /// The header of row-major, little-endian elements that have none of their own.
    pub fn plain(dtype: DType, element_bytes: usize, signed: bool, shape: Vec<usize>) -> Self {
        Self {
            elements: Elements::Numbers,
            dtype,
            shape,
            len: 0,
            element_bytes,
            signed,
            big_endian: false,
            column_major: false,
        }
    }

    /// The size of the elements in the file.
    pub fn data_bytes(&self) -> usize {
        self.shape.iter().product::<usize>().saturating_mul(self.element_bytes)
    }

    /// An element of text, without the zeros that pad it.
    pub fn text(&self, element: &[u8]) -> Option<String> {
        let letter = |&bytes: &[u8; 4]| {
            char::from_u32(if self.big_endian { u32::from_be_bytes(bytes) } else { u32::from_le_bytes(bytes) })
        };
        let text: String = match self.elements {
            Elements::Unicode => element.as_chunks().0.iter().map(letter).collect::<Option<_>>()?,
            _ => str::from_utf8(element).ok()?.into(),
        };
        Some(text.trim_end_matches('\0').into())
    }

    /// Turns elements as the file has them into elements of `self.dtype`, in `wide` if they grow.
    pub fn decode<'a>(&self, bytes: &'a mut [u8], wide: &'a mut Vec<u8>) -> io::Result<&'a [u8]> {
        let size = self.element_bytes;
        if self.big_endian {
            bytes.chunks_exact_mut(size).for_each(<[u8]>::reverse);
        }
        if self.dtype == DType::Bool {
            bytes.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
        }
        if size == 8 && self.dtype == DType::I64 && !self.signed {
            let mut values = bytes.as_chunks().0.iter().map(|&bytes| u64::from_le_bytes(bytes));
            if let Some(value) = values.find(|&value| value > i64::MAX as u64) {
                return Err(invalid(format!("it holds {value}, and integers go up to {}", i64::MAX)));
            }
        }
        if size == self.dtype.size() {
            return Ok(bytes);
        }
        // Only unsigned integers grow, each to twice its size.
        wide.clear();
        wide.resize(2 * bytes.len(), 0);
        wide.chunks_exact_mut(2 * size)
            .zip(bytes.chunks_exact(size))
            .for_each(|(to, from)| to[..size].copy_from_slice(from));
        Ok(wide)
    }
}

const RECORDS: &str = "it holds records, and a tensor has one dtype; save each field as an array of its own";

/// The bytes of a header.
fn read_bytes(reader: &mut dyn Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(12).read_to_end(&mut bytes)?;
    if !bytes.iter().zip(MAGIC).all(|(byte, magic)| byte == magic) {
        return Err(invalid("it is not a .npy file, as it does not begin like one"));
    }
    let (start, len) = match bytes[..] {
        [.., 1, _, a, b, _, _] if bytes.len() == 12 => (10, usize::from(u16::from_le_bytes([a, b]))),
        [.., a, b, c, d] if bytes.len() == 12 => (12, u32::from_le_bytes([a, b, c, d]) as usize),
        _ => return Err(ErrorKind::UnexpectedEof.into()),
    };
    if !(2..=LONGEST_HEADER).contains(&len) {
        return Err(invalid(format!("its .npy header is damaged: it claims a length of {len} bytes")));
    }
    bytes.resize(start + len, 0);
    reader.read_exact(&mut bytes[12..])?;
    Ok(bytes)
}

/// Where the text of a header begins.
fn text_start(header: &[u8]) -> usize {
    if header[MAGIC.len()] == 1 { 10 } else { 12 }
}

/// The unit in a dtype such as `<M8[10ms]`, which is then written over with that of the integers that count the units.
fn take_time_unit(header: &mut [u8]) -> io::Result<Option<TimeUnit>> {
    let is_of_times = |bytes: &[u8]| matches!(bytes, [b'\'', b'<' | b'>', b'M' | b'm', b'8']);
    let Some(start) = header.windows(4).position(is_of_times) else { return Ok(None) };
    let Some(len) = header[start + 4..].iter().position(|&byte| byte == b'\'') else { return Ok(None) };
    let dtype = &mut header[start + 2..start + 4 + len + 1];
    let unit = TimeUnit::parse(&String::from_utf8_lossy(&dtype[2..2 + len]), dtype[0] == b'M');
    let unit = unit.ok_or_else(|| invalid("its times have no unit of a fixed length; save them in days or seconds"))?;
    dtype.fill(b' ');
    dtype[..3].copy_from_slice(b"i8'");
    Ok(Some(unit))
}

/// Python 2 wrote a shape as `(3L, 2L)`.
fn drop_long_marks(header: &mut [u8]) {
    for at in text_start(header) + 1..header.len() {
        if header[at] == b'L' && header[at - 1].is_ascii_digit() {
            header[at] = b' ';
        }
    }
}

/// Refuses a header that is not safe to parse. The parser recurses on brackets, and multiplies the axes unchecked.
fn check_safe(header: &[u8]) -> io::Result<()> {
    let text = String::from_utf8_lossy(&header[text_start(header)..]);
    if text.contains("[(") {
        return Err(invalid(RECORDS));
    }
    let shape = text.split(['(', ')']).nth(1).unwrap_or_default();
    if text.matches(['(', '[', '{']).count() > 2 || shape.contains(|c| !matches!(c, '0'..='9' | ',' | ' ')) {
        return Err(invalid("its .npy header is damaged"));
    }
    let mut axes = shape.split(',').map(str::trim).filter(|axis| !axis.is_empty());
    if axes.try_fold(1usize, |count, axis| count.checked_mul(axis.parse::<usize>().ok()?.max(1))).is_none() {
        return Err(invalid(format!("its shape of ({shape}) is larger than any memory")));
    }
    Ok(())
}
