//! Pulling, pushing and changing a tensor's rows, wherever they are.

use std::io::Write;

use super::{Memory, Tensor, Update};
use crate::error::{Error, Result};
use crate::kernel::gather::gather;
use crate::kernel::{Element, Number, Scalar, with_element};
use crate::os::memory::budget;
use crate::os::memory::buffer::Buffer;

impl Tensor {
    /// Copies the rows `ids`, in that order. No row is ever half written.
    pub fn pull<T: Element>(&self, ids: &[i64]) -> Result<Vec<T>> {
        self.layout.check_dtype::<T>()?;
        let mut out = self.room_for(ids)?;
        self.pull_into(ids, &mut out)?;
        Ok(out)
    }

    pub(super) fn room_for<T: Element>(&self, ids: &[i64]) -> Result<Vec<T>> {
        let len = ids.len().saturating_mul(self.row_len());
        budget::require(len.saturating_mul(size_of::<T>()), format_args!("a pull from {}", self.layout.label))?;
        Ok(vec![T::default(); len])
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
        self.check_mutable()?;
        self.layout.check_values(ids.len(), values)?;
        self.layout.check_ids(ids)?;
        self.scatter(ids, bytemuck::cast_slice(values), update)
    }

    /// Lets `change` alter the rows `ids` of a mutable tensor, one by one and each atomically. It gets
    /// the position in `ids` and the row, and must not use this tensor, since it holds a lock.
    ///
    /// On the channel transport the rows must be this rank's own, as those of a push handler are.
    pub fn modify<T: Element>(&self, ids: &[i64], mut change: impl FnMut(usize, &mut [T])) -> Result<()> {
        self.check_mutable()?;
        self.layout.check_dtype::<T>()?;
        self.layout.check_ids(ids)?;
        match &self.memory {
            Memory::Remote { rows, .. } => rows.own_rows(ids).and_then(|(own, ids)| own.modify(&ids, change)),
            Memory::Mutable(rows) => rows.update::<T>(&self.layout.label, ids, |position, old, new| {
                new.iter_mut().zip(old).for_each(|(new, &old)| *new = T::from_raw(old));
                change(position, new);
            }),
            Memory::Partial(partial) => {
                partial.kept.find(ids, &self.layout.label).and_then(|(own, ids)| own.modify(&ids, change))
            }
            Memory::Frozen { .. } => self.check_mutable(),
        }
    }

    /// A frozen copy.
    pub fn to_frozen(&self) -> Result<Self> {
        Self::frozen_from(self.layout.clone(), |bytes| self.copy_to(bytes))
    }

    /// A mutable copy.
    pub fn to_mutable(&self) -> Result<Self> {
        Self::mutable_from(self.layout.clone(), |bytes| self.copy_to(bytes))
    }

    /// The number of elements that are not zero. NaN is among them.
    pub fn count_nonzero(&self) -> Result<usize> {
        let mut count = 0;
        self.for_each_block(1 << 18, |block| {
            count += with_element!(self.dtype(), |T| {
                let values: &[<T as Scalar>::Raw] = bytemuck::cast_slice(block);
                values.iter().filter(|&&raw| T::from_raw(raw) != T::default()).count()
            });
            Ok(())
        })?;
        Ok(count)
    }

    pub(crate) fn check_mutable(&self) -> Result<()> {
        match &self.memory {
            Memory::Mutable(rows) => rows.check_writable(&self.layout.label),
            _ if self.is_frozen() => Err(Error::Frozen { what: self.layout.label.to_string() }),
            _ => Ok(()),
        }
    }

    /// Whether a row is the same whenever it is gathered. A handler may give anything.
    pub(crate) fn is_constant(&self) -> bool {
        self.is_frozen() && self.handlers.as_ref().is_none_or(|handlers| handlers.pull.is_none())
    }

    /// Copies the rows `ids`, which are in range.
    pub(crate) fn gather(&self, ids: &[i64], out: &mut [u8]) -> Result<()> {
        match (&self.memory, self.handlers.as_ref().and_then(|handlers| handlers.pull.as_ref())) {
            (Memory::Remote { rows, .. }, handler) => rows.gather(ids, out, handler.is_some()),
            (_, Some(handler)) => handler(&self.plain(), ids, out),
            (Memory::Mutable(rows), None) => rows.read(&self.layout.label, ids, out),
            (Memory::Frozen { .. }, None) => {
                gather(self.view()?.as_bytes(), self.layout.row_bytes(), ids, out);
                Ok(())
            }
            (Memory::Partial(partial), None) => {
                partial.gather(&self.layout, (self.dtype(), <[u8]>::copy_from_slice), ids, out)
            }
        }
    }

    /// Pushes `values`, which are aligned, to the rows `ids`, which are in range.
    pub(crate) fn scatter(&self, ids: &[i64], values: &[u8], update: Update) -> Result<()> {
        let (label, handler) =
            (&*self.layout.label, self.handlers.as_ref().and_then(|handlers| handlers.push.as_ref()));
        if handler.is_some() && update != Update::Assign {
            return Err(Error::bad_argument(format!("{label} has a push handler, so it takes only plain pushes")));
        }
        match (&self.memory, handler) {
            (Memory::Frozen { .. }, _) => self.check_mutable(),
            (Memory::Partial(_), _) if self.is_frozen() => self.check_mutable(),
            _ if values.is_empty() => Ok(()),
            (Memory::Remote { rows, .. }, handler) => rows.scatter(ids, values, update, handler.is_some()),
            (_, Some(handler)) => handler(&self.plain(), ids, values),
            (Memory::Partial(partial), None) => partial.scatter(&self.layout, ids, values, update),
            (Memory::Mutable(rows), None) => with_element!(self.dtype(), |T| {
                let typed = || bytemuck::checked::try_cast_slice::<u8, T>(values).map_err(Error::internal);
                match update {
                    Update::Assign => rows.assign(label, ids, values),
                    Update::Add => rows.combine(label, ids, typed()?, Number::plus),
                    Update::Min => rows.combine(label, ids, typed()?, Number::least),
                    Update::Max => rows.combine(label, ids, typed()?, Number::greatest),
                }
            }),
        }
    }

    /// Passes all the bytes to `take`, in order, in blocks of about `block` bytes. No handler runs.
    ///
    /// A tensor on disk is always verified. Where the caller has opted out for its rows, the error comes at the end.
    pub(crate) fn for_each_block(&self, block: usize, mut take: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        match (&self.memory, self.file_rows()) {
            (Memory::Frozen { .. }, _) => self.view()?.as_bytes().chunks(block).try_for_each(take),
            (_, Some(file)) if file.block_sums.is_none() => file.verifying_whole(|sum| {
                self.gather_blocks(block, |bytes| {
                    sum(bytes);
                    take(bytes)
                })
            }),
            _ => self.gather_blocks(block, take),
        }
    }

    fn gather_blocks(&self, block: usize, mut take: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let (plain, row_bytes) = (self.plain(), self.layout.row_bytes());
        // A disk keeps up only with several reads in flight, and a request to another machine has a fixed cost.
        let block = if self.may_fetch() { block.max(4 << 20) } else { block };
        let Some(rows_per_block) = block.checked_div(row_bytes).map(|rows| rows.max(1)) else { return Ok(()) };
        let mut bytes = Buffer::new("a copy of a tensor's rows");
        for first in (0..self.rows()).step_by(rows_per_block) {
            let ids: Vec<i64> = (first as i64..self.rows() as i64).take(rows_per_block).collect();
            bytes.resize(ids.len() * row_bytes)?;
            plain.gather(&ids, &mut bytes)?;
            take(&bytes)?;
        }
        Ok(())
    }

    pub(crate) fn copy_to(&self, mut out: &mut [u8]) -> Result<()> {
        self.for_each_block(1 << 18, |block| Ok(out.write_all(block)?))
    }
}
