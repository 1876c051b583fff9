//! SciPy's sparse matrices.

use std::io::Read;

use super::dense::Dense;
use super::location::ArrayLocation;
use crate::error::{Error, Result};
use crate::import::imported::id_list::IdList;
use crate::import::imported::tensor_sink::TensorSink;
use crate::import::imported::values::Values;
use crate::kernel::DType;
use crate::os::memory::buffer::Buffer;

#[derive(Clone)]
pub(super) struct Sparse {
    pub location: ArrayLocation,
    pub shape: [usize; 2],
    /// The stored values.
    pub data: Dense,
    form: Form,
}

#[derive(Clone)]
pub(super) enum Form {
    /// `indptr` and `indices`, compressed along this axis.
    Compressed(usize, [Dense; 2]),
    Coordinates([Dense; 2]),
    /// The rows and the columns in one array.
    Stacked(Dense),
}

fn find<'a>(locations: &'a [ArrayLocation], key: &str) -> Option<&'a ArrayLocation> {
    locations.iter().find(|location| location.key.as_deref() == Some(key))
}

impl Sparse {
    /// Whether these are the members of a file from `save_npz`.
    pub fn is_saved_in(locations: &[ArrayLocation]) -> bool {
        ["format", "shape", "data"].iter().all(|key| find(locations, key).is_some())
    }

    pub fn open(whole: ArrayLocation, locations: &[ArrayLocation]) -> Result<Self> {
        let bad = |reason: String| Error::bad_file(&whole.path, reason);
        let location =
            |key: &str| find(locations, key).ok_or_else(|| bad(format!("its sparse matrix has no array {key:?}")));
        let array = |key: &str| Dense::npy(location(key)?.clone());

        // The format is a string of three letters, of one byte or of four each.
        let (format, mut bytes) = (location("format")?, Vec::new());
        format.read(|reader, _| reader.take(1 << 10).read_to_end(&mut bytes).map_err(|error| format.fault(error)))?;
        bytes.retain(|&byte| byte != 0);
        let form = match &bytes[bytes.len().saturating_sub(3)..] {
            b"csr" => Form::Compressed(0, [array("indptr")?, array("indices")?]),
            b"csc" => Form::Compressed(1, [array("indptr")?, array("indices")?]),
            b"coo" if find(locations, "coords").is_some() => Form::Stacked(array("coords")?),
            b"coo" => Form::Coordinates([array("row")?, array("col")?]),
            other => {
                let format = String::from_utf8_lossy(other);
                return Err(bad(format!("its sparse matrix has the format {format:?}; save it after .tocsr()")));
            }
        };
        let (data, shape) = (array("data")?, array("shape")?);
        Self::new(whole, form, data, &shape)
    }

    pub fn new(location: ArrayLocation, form: Form, data: Dense, shape: &Dense) -> Result<Self> {
        data.require_numbers()?;
        let lens = (shape.shape == [2] && data.shape.len() == 1).then(|| shape.integers()).transpose()?;
        let Some(lens) = lens.filter(|lens| lens.least >= 0) else {
            return Err(Error::bad_file(&location.path, "its sparse array is no matrix"));
        };
        Ok(Self { location, shape: [0, 1].map(|axis| lens.ids().get(axis)), data, form })
    }

    /// The row and the column of each stored entry.
    pub fn coordinates(&self) -> Result<[IdList; 2]> {
        let bad =
            |reason: &str| Error::bad_file(&self.location.path, format!("its sparse matrix is damaged: {reason}"));
        let entries = self.data.shape[0];
        let ends = match &self.form {
            Form::Coordinates([rows, columns]) => [rows.integers()?, columns.integers()?],
            Form::Stacked(both) => both.edges(&Default::default())?,
            Form::Compressed(axis, [indptr, indices]) => {
                let (indptr, indices) = (indptr.integers()?, indices.integers()?);
                let rises = indptr.iter().is_sorted() && (indptr.least, indptr.greatest) == (0, indices.len() as i64);
                if indptr.len() != self.shape[*axis] + 1 || !rises {
                    return Err(bad(
                        "its indptr does not rise from 0 to the number of entries, in a step for each row",
                    ));
                }
                let lengths = indptr.iter().zip(indptr.iter().skip(1)).map(|(start, end)| (end - start) as usize);
                let major = lengths.zip(0..).flat_map(|(len, index)| std::iter::repeat_n(index, len));
                let major = IdList::collect(indices.len(), major)?;
                if *axis == 0 { [major, indices] } else { [indices, major] }
            }
        };
        if ends.iter().any(|end| end.len() != entries) {
            return Err(bad("it has not as many indices as values"));
        }
        if ends.iter().zip(&self.shape).any(|(end, &len)| end.least < 0 || end.least_nodes() > len) {
            return Err(bad("an index is outside its shape"));
        }
        Ok(ends)
    }

    /// Gives `sink` every element. Entries for the same place add up, as in SciPy.
    pub fn densify(&self, sink: &mut TensorSink) -> Result<()> {
        const BLOCK: usize = 1 << 16;
        let ([rows, columns], width) = (self.coordinates()?, self.shape[1]);
        let mut places = Buffer::<[usize; 2]>::zeroed(rows.len(), "a sparse matrix")?;
        for (entry, (to, (row, column))) in places.iter_mut().zip(rows.iter().zip(columns.iter())).enumerate() {
            *to = [row as usize * width + column as usize, entry];
        }
        places.sort_unstable();
        let values = Values::from(self.data.numbers()?);
        let dtype = if self.data.dtype.is_float() { DType::F64 } else { DType::I64 };
        // Each element is kept as its 64 bits, so that no integer is rounded.
        let add = |sum: i64, value: i64| match self.data.dtype {
            DType::Bool => Some(sum | value),
            _ if dtype == DType::I64 => sum.checked_add(value),
            _ => Some((f64::from_bits(sum as u64) + f64::from_bits(value as u64)).to_bits() as i64),
        };
        let too_large = || Error::bad_file(&self.location.path, "its entries for one place add up to over 2^63");
        let (mut places, len, mut block) = (places.iter().peekable(), self.shape[0] * width, Vec::new());
        (0..len).step_by(BLOCK).try_for_each(|start| {
            block.clear();
            block.resize(BLOCK.min(len - start), 0);
            while let Some(&[place, entry]) = places.next_if(|&&[place, _]| place < start + BLOCK) {
                block[place - start] = add(block[place - start], values.bits(entry)).ok_or_else(too_large)?;
            }
            sink.push(dtype, bytemuck::cast_slice(&block))
        })
    }
}
