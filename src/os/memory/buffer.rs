//! Private arrays for batches and scratch space.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, Range};
use std::slice;

use bytemuck::{Pod, Zeroable};
use nix::errno::Errno;

use crate::error::{Context, Result};
use crate::os::memory::budget;
use crate::os::memory::mapping::{Advice, HUGE_PAGE, Mapping, READ_WRITE};

/// Like a `Vec`, but it starts on a cache line, lies on huge pages once it is large, and turns a
/// want of memory into an error.
pub(crate) struct Buffer<T> {
    storage: Storage,
    len: usize,
    /// The greatest length so far. Mapped memory beyond it has not been touched.
    peak: usize,
    what: &'static str,
    element: PhantomData<T>,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct Line([u8; 64]);

enum Storage {
    /// Small buffers share the heap, since a process may have only 65,530 mappings.
    Heap(Box<[Line]>),
    Mapped(Mapping),
}

impl Storage {
    fn zeroed(bytes: usize) -> nix::Result<Self> {
        if bytes < HUGE_PAGE {
            let lines = bytemuck::try_zeroed_slice_box(bytes.div_ceil(size_of::<Line>()));
            return lines.map(Self::Heap).map_err(|()| Errno::ENOMEM);
        }
        let mapping = Mapping::anonymous(bytes, READ_WRITE)?;
        // A kernel without huge pages refuses, which only costs speed.
        let _ = mapping.advise(0..mapping.len(), Advice::HugePages);
        Ok(Self::Mapped(mapping))
    }

    /// Takes the pages now, so that the next request is measured against what is really left.
    fn populate(&self, range: Range<usize>) {
        if let (Self::Mapped(mapping), false) = (self, range.is_empty()) {
            // Kernels before 5.14 refuse, and give each page when it is first written.
            let _ = mapping.advise(range.start / HUGE_PAGE * HUGE_PAGE..range.end, Advice::Populate);
        }
    }

    fn bytes(&self) -> &[u8] {
        match self {
            Self::Heap(lines) => bytemuck::cast_slice(lines),
            // SAFETY: the mapping is private, readable, and written only through `&mut self`.
            Self::Mapped(mapping) => unsafe { slice::from_raw_parts(mapping.start(), mapping.len()) },
        }
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        match self {
            Self::Heap(lines) => bytemuck::cast_slice_mut(lines),
            // SAFETY: the mapping is private and writable, and `&mut self` is the only way to it.
            Self::Mapped(mapping) => unsafe { slice::from_raw_parts_mut(mapping.start(), mapping.len()) },
        }
    }
}

impl<T: Pod> Buffer<T> {
    /// An empty buffer. `what` names it when memory runs out.
    pub fn new(what: &'static str) -> Self {
        Self { storage: Storage::Heap(Box::default()), len: 0, peak: 0, what, element: PhantomData }
    }

    pub fn zeroed(len: usize, what: &'static str) -> Result<Self> {
        let mut buffer = Self::new(what);
        buffer.resize(len)?;
        Ok(buffer)
    }

    /// The length that it can take without moving.
    pub fn capacity(&self) -> usize {
        self.storage.bytes().len() / size_of::<T>()
    }

    /// Makes room for `len` elements in all. A large buffer takes no memory for them yet.
    pub fn reserve(&mut self, len: usize) -> Result<()> {
        let bytes = len.saturating_mul(size_of::<T>());
        if bytes > self.storage.bytes().len() {
            budget::require(bytes, self.what)?;
            // Batches vary by a few percent. The headroom costs nothing until it is touched.
            let mut storage =
                Storage::zeroed(bytes + bytes / 8).cannot(format_args!("get memory for {}", self.what))?;
            let kept = self.len * size_of::<T>();
            storage.bytes_mut()[..kept].copy_from_slice(&self.storage.bytes()[..kept]);
            self.storage = storage;
        }
        Ok(())
    }

    /// Sets the length and keeps the elements that remain. Added ones are zero or left from before.
    pub fn resize(&mut self, len: usize) -> Result<()> {
        self.reserve(len)?;
        self.storage.populate(self.peak * size_of::<T>()..len * size_of::<T>());
        self.len = len;
        self.peak = self.peak.max(len);
        Ok(())
    }

    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    pub fn extend_from_slice(&mut self, elements: &[T]) -> Result<()> {
        let first = self.len;
        self.resize(first + elements.len())?;
        self[first..].copy_from_slice(elements);
        Ok(())
    }

    pub fn sort_and_dedup(&mut self)
    where
        T: Ord,
    {
        self.sort_unstable();
        let (elements, mut kept) = (&mut self[..], 0);
        for i in 0..elements.len() {
            let is_new = kept == 0 || elements[kept - 1] != elements[i];
            elements[kept] = elements[i];
            kept += usize::from(is_new);
        }
        self.truncate(kept);
    }

    /// The most bytes that the buffer has held.
    pub fn peak_bytes(&self) -> usize {
        self.peak * size_of::<T>()
    }
}

impl<T: Pod> Deref for Buffer<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(&self.storage.bytes()[..self.len * size_of::<T>()])
    }
}

impl<T: Pod> DerefMut for Buffer<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.storage.bytes_mut()[..self.len * size_of::<T>()])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::Error;

    #[test]
    fn growing_from_the_heap_to_a_mapping_keeps_the_elements() {
        let mut buffer = Buffer::<i64>::zeroed(3, "a test").unwrap();
        buffer.copy_from_slice(&[1, 2, 3]);
        for len in [100, HUGE_PAGE, 2 * HUGE_PAGE] {
            buffer.resize(len).unwrap();
            assert_eq!((&buffer[..4], buffer[len - 1]), (&[1, 2, 3, 0][..], 0));
            assert_eq!(buffer.as_ptr().addr() % 64, 0);
        }
    }

    #[test]
    fn a_refused_resize_changes_nothing() {
        let mut buffer = Buffer::<i64>::zeroed(3, "a test").unwrap();
        assert!(matches!(buffer.resize(usize::MAX / 2), Err(Error::OutOfMemory { .. })));
        assert_eq!(*buffer, [0; 3]);
    }
}
