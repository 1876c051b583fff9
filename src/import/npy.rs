//! NumPy's `.npy` format: its header, and its elements in any byte or memory order.

use std::io::{self, ErrorKind, Read};

use npyz::{Endianness, NpyHeader, Order, TypeChar};

use crate::progress::Step;
use crate::tensor::DType;

const MAGIC: &[u8] = b"\x93NUMPY";
/// NumPy's own reader has this limit too.
const LONGEST_HEADER: usize = 10_000;
const BLOCK: usize = 1 << 20;

/// What an array's header says.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Header {
    /// The narrowest dtype that holds its values, which for an unsigned one may be wider than it.
    pub dtype: DType,
    pub shape: Vec<usize>,
    /// The header's own length.
    pub len: usize,
    element_bytes: usize,
    signed: bool,
    big_endian: bool,
    column_major: bool,
}

fn invalid(reason: impl Into<String>) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, reason.into())
}

impl Header {
    /// Leaves `reader` at the first element.
    pub fn read(reader: &mut dyn Read) -> io::Result<Self> {
        let bytes = read_checked(reader)?;
        let header = NpyHeader::from_reader(&bytes[..]).map_err(|_| invalid("its .npy header is damaged"))?;
        let npyz::DType::Plain(stored) = header.dtype() else { return Err(invalid(RECORDS)) };
        let dtype = match (stored.type_char(), stored.size_field()) {
            (TypeChar::Bool, 1) => DType::Bool,
            (TypeChar::Uint, 1) => DType::U8,
            (TypeChar::Int, 1) => DType::I8,
            (TypeChar::Int, 2) => DType::I16,
            (TypeChar::Int, 4) | (TypeChar::Uint, 2) => DType::I32,
            (TypeChar::Int, 8) | (TypeChar::Uint, 4 | 8) => DType::I64,
            (TypeChar::Float, 2) => DType::F16,
            (TypeChar::Float, 4) => DType::F32,
            (TypeChar::Float, 8) => DType::F64,
            (kind, _) => {
                let kind = match kind {
                    TypeChar::Object => "pickled Python objects",
                    TypeChar::ByteStr | TypeChar::UnicodeStr => "text",
                    _ => "values",
                };
                let cure = "a tensor holds booleans, integers, or floats of up to 64 bits";
                return Err(invalid(format!("it holds {kind} of dtype {stored}, and {cure}")));
            }
        };
        Ok(Self {
            dtype,
            shape: header.shape().iter().map(|&len| len as usize).collect(),
            len: bytes.len(),
            element_bytes: stored.size_field() as usize,
            signed: stored.type_char() == TypeChar::Int,
            big_endian: stored.endianness() == Endianness::Big,
            column_major: header.order() == Order::Fortran,
        })
    }

    /// The size of the elements in the file.
    pub fn data_bytes(&self) -> usize {
        self.shape.iter().product::<usize>().saturating_mul(self.element_bytes)
    }

    /// The same bytes, seen with the axes reversed.
    pub fn transposed(&self) -> Self {
        Self { shape: self.shape.iter().rev().copied().collect(), column_major: !self.column_major, ..self.clone() }
    }

    /// Fills `out` with the elements in row-major order, as `dtype`, which is the header's own or a
    /// wider integer.
    pub fn read_data(&self, reader: &mut dyn Read, dtype: DType, out: &mut [u8], step: &Step) -> io::Result<()> {
        let reordered = self.column_major && self.shape.iter().filter(|&&len| len > 1).count() > 1;
        if reordered || self.big_endian || self.element_bytes != dtype.size() {
            let convert = match self.element_bytes {
                1 => Self::convert::<1>,
                2 => Self::convert::<2>,
                4 => Self::convert::<4>,
                _ => Self::convert::<8>,
            };
            convert(self, reader, dtype.size(), out, step)?;
        } else {
            for block in out.chunks_mut(BLOCK) {
                reader.read_exact(block)?;
                step.advance(block.len());
            }
        }

        if dtype == DType::Bool {
            out.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
        }
        if dtype == DType::I64 && !self.signed {
            let mut values = out.as_chunks().0.iter().map(|&bytes| u64::from_le_bytes(bytes));
            if let Some(value) = values.find(|&value| value > i64::MAX as u64) {
                return Err(invalid(format!("it holds {value}, and integers go up to {}", i64::MAX)));
            }
        }
        Ok(())
    }

    /// Reads elements of `N` bytes, and puts each in its place as one of `size` bytes.
    fn convert<const N: usize>(
        &self,
        reader: &mut dyn Read,
        size: usize,
        out: &mut [u8],
        step: &Step,
    ) -> io::Result<()> {
        let mut places = Places::new(&self.shape, self.column_major);
        let (mut block, unused_bits) = (vec![0; BLOCK.min(self.data_bytes())], 64 - 8 * N);
        for start in (0..self.data_bytes()).step_by(BLOCK) {
            let block = &mut block[..BLOCK.min(self.data_bytes() - start)];
            reader.read_exact(block)?;
            for element in block.as_chunks_mut::<N>().0 {
                if self.big_endian {
                    element.reverse();
                }
                let mut word = [0; 8];
                word[..N].copy_from_slice(element);
                if self.signed {
                    word = (i64::from_le_bytes(word) << unused_bits >> unused_bits).to_le_bytes();
                }
                let to = &mut out[places.next() * size..];
                // Each arm copies a constant length, and so is one move.
                match size {
                    8 => to[..8].copy_from_slice(&word),
                    4 => to[..4].copy_from_slice(&word[..4]),
                    _ => to[..N].copy_from_slice(element),
                }
            }
            step.advance(block.len());
        }
        Ok(())
    }
}

const RECORDS: &str = "it holds records, and a tensor has one dtype; save each field as an array of its own";

/// The bytes of a header that is safe to parse. The parser recurses on brackets, and multiplies the
/// axes unchecked.
fn read_checked(reader: &mut dyn Read) -> io::Result<Vec<u8>> {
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

    let text = String::from_utf8_lossy(&bytes[start..]);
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
    Ok(bytes)
}

/// The row-major position of each element, in the order of the file.
struct Places {
    /// The index, length and stride of each axis, from the one that changes fastest in the file.
    axes: Vec<[usize; 3]>,
    at: usize,
}

impl Places {
    fn new(shape: &[usize], column_major: bool) -> Self {
        let stride = |axis: usize| shape[axis + 1..].iter().product();
        let mut axes: Vec<_> = shape.iter().enumerate().map(|(axis, &len)| [0, len, stride(axis)]).collect();
        if !column_major {
            axes.reverse();
        }
        Self { axes, at: 0 }
    }

    #[inline]
    fn next(&mut self) -> usize {
        let place = self.at;
        for [index, len, stride] in &mut self.axes {
            *index += 1;
            if index < len {
                self.at += *stride;
                break;
            }
            self.at -= (*len - 1) * *stride;
            *index = 0;
        }
        place
    }
}
