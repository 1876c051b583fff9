//! Reading the elements of an array that stores them all.

use std::io::{ErrorKind, Read};

use super::location::{ArrayLocation, check_len};
use super::npy::{self, Elements, Header};
use crate::error::{Error, Result};
use crate::import::cells::chunk::{Chunk, Texts};
use crate::import::cells::number::Number;
use crate::import::imported::convert::convert;
use crate::import::imported::id_list::IdList;
use crate::import::imported::values::Numbers;
use crate::kernel::DType;
use crate::progress::Progress;

/// How many of a file's bytes are read at a time.
const BLOCK: usize = 1 << 19;

/// An array whose header has been read and whose file is long enough for it.
#[derive(Clone)]
pub(super) struct Dense {
    pub location: ArrayLocation,
    /// As the file has it.
    pub header: Header,
    /// What `blocks` gives the elements as.
    pub dtype: DType,
    pub shape: Vec<usize>,
    column_major: bool,
}

impl Dense {
    pub fn new(header: Header, location: ArrayLocation) -> Self {
        Self { location, dtype: header.dtype, shape: header.shape.clone(), column_major: header.column_major, header }
    }

    /// The array whose `.npy` header is at this location.
    pub fn npy(location: ArrayLocation) -> Result<Self> {
        let header = location.read(|reader, len| {
            let header = Header::read(reader).map_err(|error| location.fault(error))?;
            // A pickle has a length of its own.
            if header.elements != Elements::Objects {
                let needed = header.data_bytes().saturating_add(header.len) as u64;
                let what = format!("shape {:?} takes", header.shape);
                check_len(len, needed, &what).map_err(|error| location.fault(error))?;
            }
            Ok(header)
        })?;
        Ok(Self::new(header, location))
    }

    /// The same elements, with the axes in the opposite order.
    pub fn transposed(mut self) -> Self {
        self.shape.reverse();
        self.column_major = !self.column_major;
        self
    }

    /// Whether the file has the elements in another order than a tensor has.
    pub fn is_reordered(&self) -> bool {
        self.column_major && self.shape.iter().filter(|&&len| len > 1).count() > 1 && !self.shape.contains(&0)
    }

    /// Where the file has an element of a matrix, or of a list, whose column is 0.
    pub fn position(&self, row: usize, column: usize) -> usize {
        let width: usize = self.shape[1..].iter().product();
        if self.column_major { column * self.shape[0] + row } else { row * width + column }
    }

    pub fn require_numbers(&self) -> Result<()> {
        let kind = match self.header.elements {
            Elements::Numbers | Elements::Times(_) => return Ok(()),
            Elements::Bytes | Elements::Unicode => "text",
            Elements::Objects => "pickled Python objects",
        };
        Err(self.location.fault(npy::invalid(format!("it holds {kind}, and {}", npy::TENSORS_HOLD))))
    }

    /// Gives `take` whole elements, as the file has them.
    fn stored_blocks(&self, mut take: impl FnMut(&mut [u8]) -> Result<()>) -> Result<()> {
        let header = &self.header;
        let block_len = BLOCK.next_multiple_of(header.element_bytes.max(1));
        self.location.read(|reader: &mut dyn Read, _| {
            let fault = |error| self.location.fault(error);
            if header.len > 0 && Header::read(reader).map_err(fault)? != *header {
                return Err(fault(npy::invalid("it changed while it was being read")));
            }
            let mut block = vec![0; block_len.min(header.data_bytes())];
            for start in (0..header.data_bytes()).step_by(block_len) {
                let block = &mut block[..block_len.min(header.data_bytes() - start)];
                reader.read_exact(block).map_err(fault)?;
                take(block)?;
            }
            // An archive verifies a member's checksum when the end is read.
            match reader.read(&mut [0]) {
                Err(error) if error.kind() != ErrorKind::Interrupted => Err(fault(error)),
                _ => Ok(()),
            }
        })
    }

    /// Gives `take` the elements as `self.dtype`, in the order of the file.
    pub fn blocks(&self, mut take: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        self.require_numbers()?;
        let (mut wide, fault) = (Vec::new(), |error| self.location.fault(error));
        self.stored_blocks(|block| {
            let bytes = self.header.decode(block, &mut wide).map_err(fault)?;
            let Elements::Times(unit) = self.header.elements else { return take(bytes) };
            let mut seconds = Vec::with_capacity(bytes.len());
            for ticks in bytes.as_chunks().0.iter().map(|&bytes| i64::from_le_bytes(bytes)) {
                let too_far = || fault(npy::invalid(format!("it holds the time {ticks}, which is out of range")));
                seconds.extend(match unit.seconds(ticks).ok_or_else(too_far)? {
                    Number::Int(whole) if self.dtype == DType::I64 => whole.to_le_bytes(),
                    Number::Int(whole) => (whole as f64).to_le_bytes(),
                    Number::Float(value) => value.to_le_bytes(),
                    Number::Missing => f64::NAN.to_le_bytes(),
                });
            }
            take(&seconds)
        })
    }

    /// Makes times integers if all are whole seconds, which takes a pass over them.
    pub fn narrowed(mut self) -> Result<Self> {
        if matches!(self.header.elements, Elements::Times(_)) {
            let mut are_whole = true;
            self.wide_blocks(DType::F64, |seconds: Vec<f64>, _| {
                are_whole &= seconds.iter().all(|second| second.fract() == 0.0);
                Ok(())
            })?;
            self.dtype = if are_whole { DType::I64 } else { DType::F64 };
        }
        Ok(self)
    }

    /// Like `blocks`, as elements of the widest type of their kind, with the share that has been read.
    fn wide_blocks<T: bytemuck::Pod>(
        &self,
        dtype: DType,
        mut take: impl FnMut(Vec<T>, f64) -> Result<()>,
    ) -> Result<()> {
        let (mut converted, mut done, total) = (Vec::new(), 0, self.shape.iter().product::<usize>());
        self.blocks(|bytes| {
            let wrong = |_| Error::wrong_dtype(self.location.label(), dtype, self.dtype);
            let values =
                bytemuck::pod_collect_to_vec(convert(self.dtype, bytes, dtype, &mut converted).map_err(wrong)?);
            done += values.len();
            take(values, done as f64 / total as f64)
        })
    }

    fn integer_blocks(&self, take: impl FnMut(Vec<i64>, f64) -> Result<()>) -> Result<()> {
        self.require_numbers()?;
        if !self.dtype.is_integer() {
            return Err(Error::wrong_dtype(self.location.label(), "integer", self.dtype));
        }
        self.wide_blocks(DType::I64, take)
    }

    /// All the elements of an array of integers.
    pub fn integers(&self) -> Result<IdList> {
        let mut list = IdList::default();
        self.integer_blocks(|values, share| list.extend(&values, share))?;
        Ok(list)
    }

    /// All the elements, in the order of the file.
    pub fn numbers(&self) -> Result<Numbers> {
        let mut numbers = Numbers::default();
        if self.dtype.is_float() {
            self.wide_blocks(DType::F64, |values, share| numbers.push(&Chunk::Floats(values), share))?;
        } else {
            self.wide_blocks(DType::I64, |values, share| numbers.push(&Chunk::Ints(values), share))?;
        }
        Ok(numbers)
    }

    /// All the elements of an array of text. `None` if some are not Unicode.
    pub fn texts(&self) -> Result<Option<Texts>> {
        let (mut texts, mut are_valid) = (Texts::default(), true);
        self.stored_blocks(|block| {
            for element in block.chunks_exact(self.header.element_bytes) {
                match self.header.text(element) {
                    Some(text) => texts.try_push(&text)?,
                    None => are_valid = false,
                }
            }
            Ok(())
        })?;
        Ok(are_valid.then_some(texts))
    }

    /// The sources and destinations in an array of shape `[2, E]` or `[E, 2]`.
    pub fn edges(&self, progress: &Progress) -> Result<[IdList; 2]> {
        let (edges, in_pairs) = match self.shape[..] {
            [2, edges] => (edges, self.column_major),
            [edges, 2] => (edges, !self.column_major),
            ref shape => {
                return Err(Error::wrong_shape(self.location.label(), "shape [2, E] or [E, 2]", format!("{shape:?}")));
            }
        };
        let (mut ends, step) = ([IdList::default(), IdList::default()], progress.step("reading the edges", 2 * edges));
        self.integer_blocks(|ids, _| {
            step.advance(ids.len());
            let of_end = |end: usize| Vec::from_iter(ids.iter().skip(end).step_by(2).copied());
            let pairs = in_pairs.then(|| [0, 1].map(of_end));
            let runs = || ids.split_at(ids.len().min(edges - ends[0].len())).into();
            let parts: [&[i64]; 2] = pairs.as_ref().map_or_else(runs, |pairs| pairs.each_ref().map(Vec::as_slice));
            ends.iter_mut()
                .zip(parts)
                .try_for_each(|(end, ids)| end.extend(ids, (end.len() + ids.len()) as f64 / edges as f64))
        })?;
        Ok(ends)
    }
}
