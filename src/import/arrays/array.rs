//! A named array, dense or sparse, and what it can be read as.

use std::fmt;
use std::path::Path;

use super::dense::Dense;
use super::location::ArrayLocation;
use super::npy::Elements;
use super::sparse::{Form, Sparse};
use super::transpose;
use crate::error::{Error, Result};
use crate::import::imported::id_list::IdList;
use crate::import::imported::lazy_tensor::{LazyTensor, Owner};
use crate::import::imported::numbering::NameList;
use crate::import::imported::values::Values;
use crate::kernel::DType;
use crate::progress::Progress;

pub(crate) const EDGE_INDEX: &str = "edge_index";

/// An array whose header has been read and whose file is long enough for it.
#[derive(Clone)]
pub(crate) struct Array {
    pub name: String,
    storage: Storage,
}

#[derive(Clone)]
enum Storage {
    Dense(Box<Dense>),
    Sparse(Box<Sparse>),
}

impl fmt::Debug for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.label())
    }
}

impl Array {
    pub(super) fn dense(dense: Dense) -> Self {
        Self { name: dense.location.key.clone().unwrap_or_default(), storage: Storage::Dense(Box::new(dense)) }
    }

    pub(super) fn sparse(sparse: Sparse) -> Self {
        Self { name: sparse.location.key.clone().unwrap_or_default(), storage: Storage::Sparse(Box::new(sparse)) }
    }

    /// The matrix in CSR form that four arrays of one file make, under `key`.
    pub fn csr(key: &str, [data, indices, indptr, shape]: &[Self; 4]) -> Result<Self> {
        let mut location = ArrayLocation::file(data.path());
        location.key = Some(key.into());
        let form = Form::Compressed(0, [indptr.as_dense()?.clone(), indices.as_dense()?.clone()]);
        Sparse::new(location, form, data.as_dense()?.clone(), shape.as_dense()?).map(Self::sparse)
    }

    fn location(&self) -> &ArrayLocation {
        match &self.storage {
            Storage::Dense(dense) => &dense.location,
            Storage::Sparse(sparse) => &sparse.location,
        }
    }

    /// The array itself, or the values that a sparse one stores.
    fn values(&self) -> &Dense {
        match &self.storage {
            Storage::Dense(dense) => dense,
            Storage::Sparse(sparse) => &sparse.data,
        }
    }

    fn as_dense(&self) -> Result<&Dense> {
        if self.is_sparse() {
            return Err(Error::bad_file(self.path(), "it holds a sparse matrix, where a dense array belongs"));
        }
        Ok(self.values())
    }

    /// `x.npy`, or `"x" in all.npz`.
    pub fn label(&self) -> String {
        self.location().label()
    }

    pub fn path(&self) -> &Path {
        &self.location().path
    }

    /// Its name in a file that holds several.
    pub fn key(&self) -> Option<&str> {
        self.location().key.as_deref()
    }

    pub fn shape(&self) -> &[usize] {
        match &self.storage {
            Storage::Dense(dense) => &dense.shape,
            Storage::Sparse(sparse) => &sparse.shape,
        }
    }

    /// `None` for a scalar.
    pub fn rows(&self) -> Option<usize> {
        self.shape().first().copied()
    }

    pub fn has_rows_like(&self, other: &Self) -> bool {
        self.values().dtype == other.values().dtype && self.shape().get(1..) == other.shape().get(1..)
    }

    pub fn is_sparse(&self) -> bool {
        matches!(self.storage, Storage::Sparse(_))
    }

    pub fn holds_integers(&self) -> bool {
        !self.is_sparse() && self.values().header.elements == Elements::Numbers && self.values().dtype.is_integer()
    }

    /// Whether its dtype is `datetime64` or `timedelta64`.
    pub fn holds_times(&self) -> bool {
        matches!(self.values().header.elements, Elements::Times(_))
    }

    pub fn holds_objects(&self) -> bool {
        self.values().header.elements == Elements::Objects
    }

    pub fn require_numbers(&self) -> Result<()> {
        self.values().require_numbers()
    }

    /// Whether its name says that it holds edges.
    pub fn holds_edges(&self) -> bool {
        let first = self.name.split("__").next().unwrap_or_default();
        first == EDGE_INDEX || self.is_sparse() && matches!(first, "adj" | "adjacency")
    }

    /// A dense array with its axes in the opposite order.
    pub fn transposed(&self) -> Result<Self> {
        Ok(Self::dense(self.as_dense()?.clone().transposed()))
    }

    /// The values that a sparse matrix stores, in the order of its `edges`.
    pub fn stored_values(&self) -> Self {
        Self::dense(self.values().clone())
    }

    /// All the elements of an array of integers.
    pub fn integers(&self) -> Result<IdList> {
        self.as_dense()?.integers()
    }

    /// All the elements of a list of integers or of text. `None` for any other array.
    pub fn names(&self) -> Result<Option<NameList>> {
        match self.values().header.elements {
            _ if self.shape().len() != 1 => Ok(None),
            Elements::Bytes | Elements::Unicode => Ok(self.values().texts()?.map(NameList::Texts)),
            _ if self.holds_integers() => Ok(Some(NameList::Numbers(self.integers()?))),
            _ => Ok(None),
        }
    }

    /// How many edges `edges` gives.
    pub fn edge_count(&self) -> Result<usize> {
        match (&self.storage, self.shape()) {
            (Storage::Sparse(sparse), _) => Ok(sparse.data.shape[0]),
            (_, &[2, edges] | &[edges, 2]) => Ok(edges),
            (_, shape) => Err(Error::wrong_shape(self.label(), "shape [2, E] or [E, 2]", format!("{shape:?}"))),
        }
    }

    /// The sources and destinations in an array of shape `[2, E]` or `[E, 2]`, or a sparse matrix's rows and columns.
    pub fn edges(&self, progress: &Progress) -> Result<[IdList; 2]> {
        match &self.storage {
            Storage::Dense(dense) => dense.edges(progress),
            Storage::Sparse(sparse) => sparse.coordinates(),
        }
    }

    /// For a column of a dense array that has rows, a number for each row that is equal where the values are.
    pub fn column(&self, column: usize) -> Result<IdList> {
        let dense = self.as_dense()?;
        let (values, rows) = (Values::from(dense.numbers()?), dense.shape[0]);
        IdList::collect(rows, (0..rows).map(|row| values.bits(dense.position(row, column))))
    }

    /// How many elements a row has.
    pub fn width(&self) -> usize {
        self.shape().iter().skip(1).copied().fold(1, usize::saturating_mul)
    }

    /// The tensor that has the array's elements.
    pub fn tensor(&self, name: &str, owner: Owner) -> Result<LazyTensor> {
        let (shape, dtype): (Vec<usize>, DType) = (self.shape().into(), self.values().dtype);
        if let Storage::Sparse(sparse) = self.storage.clone() {
            return Ok(LazyTensor::new(name, owner, dtype, shape, move |sink| sparse.densify(sink)));
        }
        let dense = self.values().clone().narrowed()?;
        Ok(LazyTensor::new(name, owner, dense.dtype, shape, move |sink| {
            if dense.is_reordered() {
                return transpose::stream(&dense, sink);
            }
            dense.blocks(|bytes| sink.push(dense.dtype, bytes))
        }))
    }
}
