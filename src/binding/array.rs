//! Arrays that another runtime reads where they lie, and that keep their memory alive.

use std::fmt;
use std::os::fd::BorrowedFd;
use std::sync::Arc;

use smallvec::SmallVec;

use crate::error::{Error, Result};
use crate::kernel::{DType, Element};
use crate::tensor::Tensor;

/// A dtype and a shape over row-major memory, with whatever owns that. A clone is the same memory.
///
/// It lends no slice, since another process or language may write the memory at any time.
#[derive(Clone)]
pub struct Array {
    /// Its provenance is exposed.
    address: usize,
    dtype: DType,
    shape: SmallVec<[usize; 4]>,
    writable: bool,
    _owner: Arc<dyn Send + Sync>,
}

impl Array {
    pub(super) fn new(data: *const u8, dtype: DType, shape: &[usize], owner: Arc<dyn Send + Sync>) -> Self {
        Self { address: data.expose_provenance(), dtype, shape: shape.into(), writable: true, _owner: owner }
    }

    /// A tensor's own memory, which is read-only unless it may be pushed to. No handler runs and no row is locked.
    /// The array counts as a handle to the tensor.
    pub fn of_tensor(tensor: &Tensor) -> Result<Self> {
        let array = Self::new(tensor.address()?, tensor.dtype(), tensor.shape(), Arc::new(tensor.plain()));
        Ok(Self { writable: tensor.is_writable(), ..array })
    }

    /// Like [`of_tensor`](Self::of_tensor), but always writable, for a runtime that ignores read-only
    /// flags. A frozen tensor is mapped anew, copy-on-write: its pages are shared until they are written,
    /// and only this array sees that.
    pub fn writable(tensor: &Tensor) -> Result<Self> {
        let Some((segment, offset)) = tensor.frozen_place() else {
            return Self::of_tensor(tensor).and_then(|array| tensor.check_mutable().map(|()| array));
        };
        let copy = segment.map_copy_on_write(offset..offset + tensor.bytes())?;
        Ok(Self::new(copy.start(), tensor.dtype(), tensor.shape(), Arc::new(copy)))
    }

    /// The same elements, marked as not to be written.
    pub fn read_only(self) -> Self {
        Self { writable: false, ..self }
    }

    /// The same elements in another shape.
    pub fn reshaped(self, shape: &[usize]) -> Result<Self> {
        if Tensor::unnamed_layout(self.dtype, shape)?.bytes() != self.bytes() {
            return Err(Error::wrong_shape("the array", format!("{} values", self.len()), format!("shape {shape:?}")));
        }
        Ok(Self { shape: shape.into(), ..self })
    }

    /// The first element. It is aligned and not null, even where there is none.
    pub fn data(&self) -> *mut u8 {
        std::ptr::with_exposed_provenance_mut(self.address)
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The length of each axis. Each fits an `i64`.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The size of the elements in all.
    pub fn bytes(&self) -> usize {
        self.len() * self.dtype.size()
    }

    /// Whether the memory may be written. If not, a write may end the process with `SIGSEGV`.
    pub fn is_writable(&self) -> bool {
        self.writable
    }
}

/// An array of one axis, with no copy.
impl<T: Element> From<Vec<T>> for Array {
    fn from(mut values: Vec<T>) -> Self {
        Self::new(values.as_mut_ptr().cast(), T::DTYPE, &[values.len()], Arc::new(values))
    }
}

impl fmt::Debug for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Array({} {:?})", self.dtype, self.shape())
    }
}

/// Where a tensor's elements lie in a memfd.
#[derive(Clone, Copy, Debug)]
pub struct Segment<'a> {
    /// The memfd. It is sealed against writes if the tensor is frozen.
    pub descriptor: BorrowedFd<'a>,
    /// The byte at which the elements start.
    pub offset: usize,
    /// The size of the elements in all.
    pub length: usize,
}

/// The segment of a tensor, unless it is on disk or the channel transport has spread it over the ranks.
pub fn segment(tensor: &Tensor) -> Result<Segment<'_>> {
    // The error of a tensor that has none says where its rows are.
    let descriptor =
        tensor.address().and(tensor.descriptor().ok_or_else(|| Error::bad_argument("it has no segment")))?;
    Ok(Segment { descriptor, offset: tensor.frozen_place().map_or(0, |(_, offset)| offset), length: tensor.bytes() })
}
