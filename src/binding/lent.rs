//! Reading arrays that stay with the runtime that owns them.

use std::hash::BuildHasher;
use std::sync::{Arc, LazyLock, Mutex, Weak};

use foldhash::quality::RandomState;

use super::Array;
use crate::error::Result;
use crate::os::cache_lock::lock_cache;
use crate::os::memory::buffer::Buffer;
use crate::os::sync::parallel::{self, ALL_CORES};
use crate::tensor::LentTensor;

/// A loop holds one batch while it asks for the next.
const MOST_IDLE: usize = 2;
const WHAT: &str = "a batch's rows";

type Idle = Mutex<Vec<Buffer<u8>>>;

/// Gathers rows of lent tensors. It reuses the memory of the arrays that it gave, once they are gone, since fresh pages
/// cost more than the gather.
#[derive(Default)]
pub struct Gatherer {
    idle: Arc<Idle>,
}

impl Gatherer {
    /// The rows `ids` as they are now, copied by so many threads.
    pub fn gather(&self, tensor: &LentTensor, ids: &[i64], threads: usize) -> Result<Array> {
        let mut buffer = lock_cache(&self.idle).and_then(|mut idle| idle.pop()).unwrap_or_else(|| Buffer::new(WHAT));
        tensor.gather(ids, &mut buffer, threads)?;
        let layout = tensor.layout();
        let shape = Vec::from_iter([ids.len()].into_iter().chain(layout.shape().iter().skip(1).copied()));
        let start = buffer.as_mut_ptr();
        Ok(Array::new(start, layout.dtype(), &shape, Arc::new(InUse { buffer, home: Arc::downgrade(&self.idle) })))
    }
}

struct InUse {
    buffer: Buffer<u8>,
    home: Weak<Idle>,
}

impl Drop for InUse {
    fn drop(&mut self) {
        let Some(home) = self.home.upgrade() else { return };
        if let Some(mut idle) = lock_cache(&home).filter(|idle| idle.len() < MOST_IDLE) {
            idle.push(std::mem::replace(&mut self.buffer, Buffer::new(WHAT)));
        }
    }
}

/// A hash of all the bytes. Its key is random, so it can be compared only within this process and its forks.
pub fn digest(bytes: &[u8]) -> Result<u64> {
    const PIECE: usize = 4 << 20;
    static KEY: LazyLock<RandomState> = LazyLock::new(RandomState::default);
    let key = &*KEY;
    parallel::map(ALL_CORES, bytes.chunks(PIECE), |piece| Ok(key.hash_one(piece))).map(|hashes| key.hash_one(hashes))
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicU8;

    use super::*;
    use crate::error::Error;
    use crate::kernel::DType;

    #[test]
    fn memory_is_reused_only_once_its_array_is_gone() {
        let bytes = Vec::from_iter((0..24).map(AtomicU8::new));
        let (tensor, gatherer) = (LentTensor::new(DType::I16, &[4, 3], &bytes).unwrap(), Gatherer::default());
        let first = gatherer.gather(&tensor, &[3, 0], 2).unwrap();
        let (start, second) = (first.data(), gatherer.gather(&tensor, &[1, 1], 2).unwrap());
        assert_eq!(first.shape(), [2, 3]);
        assert_ne!(second.data(), start);
        drop(first);
        assert_eq!(gatherer.gather(&tensor, &[2], 2).unwrap().data(), start);
    }

    #[test]
    fn rows_and_shapes_beyond_the_memory_are_refused() {
        let bytes = Vec::from_iter((0..24).map(AtomicU8::new));
        assert!(LentTensor::new(DType::I16, &[5, 3], &bytes).is_err());
        let tensor = LentTensor::new(DType::I16, &[4, 3], &bytes).unwrap();
        for id in [4, -1] {
            assert!(matches!(Gatherer::default().gather(&tensor, &[0, id], 1), Err(Error::OutOfRange { .. })));
        }
    }

    #[test]
    fn a_digest_tells_any_one_byte_and_the_order_of_pieces() {
        let mut bytes = vec![0; (8 << 20) + 3];
        let mut seen = vec![digest(&bytes).unwrap(), digest(&bytes[1..]).unwrap()];
        for at in [0, 77, 4 << 20, (4 << 20) + 77, bytes.len() - 1] {
            bytes[at] = 1;
            seen.push(digest(&bytes).unwrap());
            bytes[at] = 0;
        }
        assert_eq!(digest(&bytes).unwrap(), seen[0]);
        assert_eq!(std::collections::HashSet::<_>::from_iter(&seen).len(), seen.len());
    }
}
