//! Tensors in shared memory.

mod dtype;
mod gather;
mod layout;
mod members;
mod mutable;
mod row_lock;
mod view;

use std::fmt;
use std::io::Write;
use std::sync::Arc;

pub use dtype::{DType, Element};
pub(crate) use dtype::{Number, Scalar};
pub(crate) use gather::gather;
pub(crate) use layout::{Layout, first_out_of_range};
pub(crate) use members::{members, widened};
pub use view::View;

use crate::error::{Error, Result};
use crate::os::budget;
use crate::os::buffer::Buffer;
use crate::os::cpu::CACHE_LINE;
use crate::os::segment::{Draft, Frozen};

const UNNAMED: &str = "the tensor";

/// A dtype and a shape over shared memory. The first axis is rows, and a scalar is one row.
///
/// A *frozen* tensor is sealed by the kernel: nobody can write it, so it lends slices and is read
/// without locks. A *mutable* one may be written by any process at any time, so it is only pulled
/// from and pushed to, a whole row at a time.
///
/// A clone is another handle to the same memory, as is the copy that a forked rank inherits.
///
/// ```
/// use hivemem::{DType, Tensor, Update};
///
/// let frozen = Tensor::frozen(&[3, 2], &[0i32, 1, 2, 3, 4, 5])?;
/// assert_eq!(frozen.pull::<i32>(&[2, 0])?, [4, 5, 0, 1]);
///
/// let counts = Tensor::zeros(DType::F32, &[10])?;
/// counts.push_with(&[7, 7], &[1.5f32, 2.0], Update::Add)?;
/// assert_eq!(counts.pull::<f32>(&[7])?, [3.5]);
/// # Ok::<(), hivemem::Error>(())
/// ```
#[derive(Clone)]
pub struct Tensor {
    layout: Layout,
    memory: Memory,
}

#[derive(Clone)]
enum Memory {
    Frozen { segment: Arc<Frozen>, offset: usize },
    Mutable(Arc<mutable::Rows>),
}

/// How a push changes the rows that are there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Update {
    /// Replaces them. Of repeated IDs, the last wins.
    #[default]
    Assign,
    /// Adds to them. Integers wrap, and booleans are ORed.
    Add,
    /// Keeps the lesser of each pair of elements.
    Min,
    /// Keeps the greater of each pair of elements.
    Max,
}

impl Tensor {
    /// A frozen tensor with a copy of `values`, which are in row-major order.
    pub fn frozen<T: Element>(shape: &[usize], values: &[T]) -> Result<Self> {
        let layout = Layout::new(UNNAMED, T::DTYPE, shape)?;
        layout.check_values(layout.rows(), values)?;
        Self::frozen_with(shape, |out| out.copy_from_slice(values))
    }

    /// A frozen tensor that `fill` writes in place, starting from zeros.
    pub fn frozen_with<T: Element>(shape: &[usize], fill: impl FnOnce(&mut [T])) -> Result<Self> {
        Self::frozen_from(Layout::new(UNNAMED, T::DTYPE, shape)?, |bytes| {
            fill(bytemuck::checked::cast_slice_mut(bytes));
            Ok(())
        })
    }

    /// A mutable tensor with a copy of `values`, which are in row-major order.
    pub fn mutable<T: Element>(shape: &[usize], values: &[T]) -> Result<Self> {
        let layout = Layout::new(UNNAMED, T::DTYPE, shape)?;
        layout.check_values(layout.rows(), values)?;
        Self::mutable_from(layout, |bytes| {
            bytes.copy_from_slice(bytemuck::cast_slice(values));
            Ok(())
        })
    }

    /// A mutable tensor of zeros.
    pub fn zeros(dtype: DType, shape: &[usize]) -> Result<Self> {
        Self::mutable_from(Layout::new(UNNAMED, dtype, shape)?, |_| Ok(()))
    }

    /// A frozen copy.
    pub fn to_frozen(&self) -> Result<Self> {
        Self::frozen_from(self.layout.clone(), |bytes| self.copy_to(bytes))
    }

    /// A mutable copy.
    pub fn to_mutable(&self) -> Result<Self> {
        Self::mutable_from(self.layout.clone(), |bytes| self.copy_to(bytes))
    }

    pub(crate) fn mutable_from(layout: Layout, fill: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<Self> {
        let rows = mutable::Rows::new(&layout, fill)?;
        Ok(Self { layout, memory: Memory::Mutable(Arc::new(rows)) })
    }

    fn frozen_from(layout: Layout, fill: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<Self> {
        let label = layout.label.clone();
        Ok(Self::pack(&label, vec![layout], |mut parts| fill(parts.remove(0)))?.remove(0))
    }

    /// Frozen tensors that share one segment, and so one descriptor. `fill` gets their zeroed bytes.
    pub(crate) fn pack(
        what: &str,
        layouts: Vec<Layout>,
        fill: impl FnOnce(Vec<&mut [u8]>) -> Result<()>,
    ) -> Result<Vec<Self>> {
        let room = |layout: &Layout| layout.bytes().next_multiple_of(CACHE_LINE);
        // Where one tensor alone is too large, the error names it.
        if let Some(largest) = layouts.iter().max_by_key(|layout| layout.bytes()) {
            budget::require(largest.bytes(), &largest.label)?;
        }
        let mut draft = Draft::new(layouts.iter().map(room).fold(0, usize::saturating_add), what)?;
        let mut rest = draft.bytes_mut();
        let parts = layouts.iter().map(|layout| {
            let part;
            (part, rest) = std::mem::take(&mut rest).split_at_mut(room(layout));
            &mut part[..layout.bytes()]
        });
        fill(parts.collect())?;

        let (segment, mut end) = (Arc::new(draft.freeze()?), 0);
        let tensors = layouts.into_iter().map(|layout| {
            let offset = end;
            end += room(&layout);
            Self { layout, memory: Memory::Frozen { segment: segment.clone(), offset } }
        });
        Ok(tensors.collect())
    }

    pub(crate) fn labelled(mut self, label: impl fmt::Display) -> Self {
        self.layout.label = label.to_string().into();
        self
    }

    pub(crate) fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.layout.dtype()
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        self.layout.shape()
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.layout.rows()
    }

    /// The number of elements in a row.
    pub fn row_len(&self) -> usize {
        self.layout.row_len()
    }

    /// The size of the elements in all.
    pub fn bytes(&self) -> usize {
        self.layout.bytes()
    }

    /// Whether the tensor is frozen, and not mutable.
    pub fn is_frozen(&self) -> bool {
        matches!(self.memory, Memory::Frozen { .. })
    }

    /// Borrows a frozen tensor.
    pub fn view(&self) -> Result<View<'_>> {
        match &self.memory {
            Memory::Frozen { segment, offset } => {
                Ok(View::new(&self.layout, &segment.bytes()[*offset..][..self.bytes()]))
            }
            Memory::Mutable(_) => Err(Error::NotFrozen { what: self.layout.label.to_string() }),
        }
    }

    /// Borrows a frozen tensor's elements, which must be of type `T`.
    pub fn as_slice<T: Element>(&self) -> Result<&[T]> {
        self.view()?.as_slice()
    }

    /// Copies the rows `ids`, in that order. No row is ever half written.
    pub fn pull<T: Element>(&self, ids: &[i64]) -> Result<Vec<T>> {
        self.layout.check_dtype::<T>()?;
        let len = ids.len().saturating_mul(self.row_len());
        budget::require(len.saturating_mul(size_of::<T>()), format_args!("a pull from {}", self.layout.label))?;
        let mut out = vec![T::default(); len];
        self.pull_into(ids, &mut out)?;
        Ok(out)
    }

    /// Like [`pull`](Self::pull), into a buffer of exactly the right length.
    pub fn pull_into<T: Element>(&self, ids: &[i64], out: &mut [T]) -> Result<()> {
        self.layout.check_values(ids.len(), out)?;
        self.layout.check_ids(ids)?;
        T::fill_bytes(out, |bytes| self.gather(ids, bytes))
    }

    /// Replaces the rows `ids` of a mutable tensor. A push that is refused for its arguments has
    /// written nothing. One that fails in a wait for another process may have written earlier rows.
    pub fn push<T: Element>(&self, ids: &[i64], values: &[T]) -> Result<()> {
        self.push_with(ids, values, Update::Assign)
    }

    /// Like [`push`](Self::push), with a choice of how rows change. Each row changes atomically, so
    /// ranks that add to it at once lose nothing.
    pub fn push_with<T: Element>(&self, ids: &[i64], values: &[T], update: Update) -> Result<()> {
        let label = &*self.layout.label;
        let Memory::Mutable(rows) = &self.memory else { return Err(Error::Frozen { what: label.into() }) };
        self.layout.check_values(ids.len(), values)?;
        self.layout.check_ids(ids)?;
        match update {
            _ if values.is_empty() => Ok(()),
            Update::Assign => rows.assign(label, ids, bytemuck::cast_slice(values)),
            Update::Add => rows.update(label, ids, values, Number::plus),
            Update::Min => rows.update(label, ids, values, Number::least),
            Update::Max => rows.update(label, ids, values, Number::greatest),
        }
    }

    /// Copies the rows `ids`, which are in range.
    pub(crate) fn gather(&self, ids: &[i64], out: &mut [u8]) -> Result<()> {
        if let Memory::Mutable(rows) = &self.memory {
            return rows.read(&self.layout.label, ids, out);
        }
        gather(self.view()?.as_bytes(), self.layout.row_bytes(), ids, out);
        Ok(())
    }

    /// Passes all the bytes to `take`, in order, in blocks of about `block` bytes.
    pub(crate) fn for_each_block(&self, block: usize, mut take: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        if self.is_frozen() {
            return self.view()?.as_bytes().chunks(block).try_for_each(take);
        }
        let row_bytes = self.layout.row_bytes();
        let Some(rows_per_block) = block.checked_div(row_bytes).map(|rows| rows.max(1)) else { return Ok(()) };
        let mut bytes = Buffer::new("a copy of a tensor's rows");
        for first in (0..self.rows()).step_by(rows_per_block) {
            let ids: Vec<i64> = (first as i64..self.rows() as i64).take(rows_per_block).collect();
            bytes.resize(ids.len() * row_bytes)?;
            self.gather(&ids, &mut bytes)?;
            take(&bytes)?;
        }
        Ok(())
    }

    fn copy_to(&self, mut out: &mut [u8]) -> Result<()> {
        self.for_each_block(1 << 18, |block| Ok(out.write_all(block)?))
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = if self.is_frozen() { "frozen" } else { "mutable" };
        write!(f, "Tensor({kind} {} {:?})", self.dtype(), self.shape())
    }
}
