//! Memory for another runtime's arrays, which is used again once they are gone.

use std::sync::{Arc, Mutex, Weak};

use super::array::Array;
use crate::error::Result;
use crate::kernel::DType;
use crate::os::cache_lock::lock_cache;
use crate::os::memory::buffer::Buffer;
use crate::tensor::{Layout, LentTensor};

const WHAT: &str = "a batch's rows";

/// Fresh pages cost more than the work that fills them. Clones share their memory, which goes with the last of them.
#[derive(Clone)]
pub struct Buffers(Arc<Idle>);

struct Idle {
    /// From the one that has waited longest on.
    buffers: Mutex<Vec<Buffer<u8>>>,
    most: usize,
}

impl Buffers {
    /// It keeps at most so many buffers that are not in use.
    pub fn new(most_idle: usize) -> Self {
        Self(Arc::new(Idle { buffers: Mutex::default(), most: most_idle }))
    }

    /// An array whose elements are left from before.
    pub fn empty(&self, dtype: DType, shape: &[usize]) -> Result<Array> {
        let layout = Layout::new(WHAT, dtype, shape)?;
        let mut buffer = self.take(layout.bytes());
        buffer.truncate(0);
        buffer.resize(layout.bytes())?;
        Ok(self.lend(buffer, dtype, shape))
    }

    /// The rows `ids` as they are now, copied by so many threads.
    pub fn gather(&self, tensor: &LentTensor, ids: &[i64], threads: usize) -> Result<Array> {
        let layout = tensor.layout();
        let mut buffer = self.take(ids.len().saturating_mul(layout.row_bytes()));
        tensor.gather(ids, &mut buffer, threads)?;
        let shape = Vec::from_iter([ids.len()].into_iter().chain(layout.shape().iter().skip(1).copied()));
        Ok(self.lend(buffer, layout.dtype(), &shape))
    }

    /// The smallest idle buffer that has from `bytes` to twice as many. Or else the largest that is over half as large,
    /// which was most likely for the same array of a smaller batch, and grows. Or else a new one.
    fn take(&self, bytes: usize) -> Buffer<u8> {
        let Some(mut idle) = lock_cache(&self.0.buffers) else { return Buffer::new(WHAT) };
        let near =
            (0..idle.len()).filter(|&at| (bytes / 2..=bytes.saturating_mul(2) + 64).contains(&idle[at].capacity()));
        let best = near.min_by_key(|&at| (idle[at].capacity() < bytes, idle[at].capacity().abs_diff(bytes)));
        best.map_or_else(|| Buffer::new(WHAT), |at| idle.remove(at))
    }

    fn lend(&self, mut buffer: Buffer<u8>, dtype: DType, shape: &[usize]) -> Array {
        let start = buffer.as_mut_ptr();
        Array::new(start, dtype, shape, Arc::new(InUse { buffer, home: Arc::downgrade(&self.0) }))
    }
}

struct InUse {
    buffer: Buffer<u8>,
    home: Weak<Idle>,
}

impl Drop for InUse {
    fn drop(&mut self) {
        let Some(home) = self.home.upgrade() else { return };
        if let Some(mut idle) = lock_cache(&home.buffers) {
            idle.push(std::mem::replace(&mut self.buffer, Buffer::new(WHAT)));
            if idle.len() > home.most {
                idle.remove(0);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicU8;

    use super::*;
    use crate::error::Error;

    #[test]
    fn memory_is_reused_only_once_its_array_is_gone() {
        let bytes = Vec::from_iter((0..24).map(AtomicU8::new));
        let (tensor, buffers) = (LentTensor::new(DType::I16, &[4, 3], &bytes).unwrap(), Buffers::new(2));
        let first = buffers.gather(&tensor, &[3, 0], 2).unwrap();
        let (start, second) = (first.data(), buffers.gather(&tensor, &[1, 1], 2).unwrap());
        assert_eq!(first.shape(), [2, 3]);
        assert_ne!(second.data(), start);
        drop(first);
        assert_eq!(buffers.gather(&tensor, &[2], 2).unwrap().data(), start);
    }

    #[test]
    fn each_size_finds_its_own_buffer_and_a_small_array_takes_no_large_one() {
        let buffers = Buffers::new(4);
        let starts = |sizes: [usize; 2]| sizes.map(|len| buffers.empty(DType::U8, &[len]).unwrap()).map(|a| a.data());
        let [large, small] = starts([100_000, 10_000]);
        assert_eq!(starts([9_000, 101_000]), [small, large]);
        assert_ne!(starts([9_000, 9_000])[1], large);
    }

    #[test]
    fn rows_and_shapes_beyond_the_memory_are_refused() {
        let bytes = Vec::from_iter((0..24).map(AtomicU8::new));
        assert!(LentTensor::new(DType::I16, &[5, 3], &bytes).is_err());
        let tensor = LentTensor::new(DType::I16, &[4, 3], &bytes).unwrap();
        for id in [4, -1] {
            assert!(matches!(Buffers::new(2).gather(&tensor, &[0, id], 1), Err(Error::OutOfRange { .. })));
        }
    }
}
