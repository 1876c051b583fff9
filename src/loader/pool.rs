//! Batch buffers, kept for reuse. Faulting in fresh pages costs more than the gather that fills them.

use std::sync::Mutex;

use crate::os::buffer::Buffer;
use crate::os::parallel::lock_cache;
use crate::sample::Subgraph;
use crate::store::Key;
use crate::tensor::Layout;

/// All the memory of one batch.
pub(super) struct Arrays {
    pub input_id: Vec<i64>,
    pub subgraph: Subgraph,
    pub gathered: Vec<Gathered>,
}

pub(super) struct Gathered {
    pub key: Key,
    pub layout: Layout,
    pub bytes: Buffer<u8>,
}

impl Arrays {
    pub fn new(gathered: Vec<Gathered>) -> Self {
        Self { input_id: Vec::new(), subgraph: Subgraph::new(), gathered }
    }

    fn peak_bytes(&self) -> usize {
        self.subgraph.peak_bytes() + self.gathered.iter().map(|rows| rows.bytes.peak_bytes()).sum::<usize>()
    }
}

pub(super) struct Pool {
    /// Each gathered tensor, with no rows.
    tensors: Vec<(Key, Layout)>,
    idle: Mutex<Vec<Arrays>>,
    /// Beyond this, buffers are freed, so that holding many batches once does not cost for good.
    most_idle: usize,
}

impl Pool {
    pub fn new(tensors: Vec<(Key, Layout)>, most_idle: usize) -> Self {
        Self { tensors, idle: Mutex::default(), most_idle }
    }

    /// The buffers that were used last, or new ones. It never waits for a batch to be dropped.
    pub fn take(&self) -> Arrays {
        let idle = lock_cache(&self.idle).and_then(|mut idle| idle.pop());
        idle.unwrap_or_else(|| {
            let empty = |(key, layout)| Gathered { key, layout, bytes: Buffer::new("a batch's rows") };
            Arrays::new(self.tensors.iter().cloned().map(empty).collect())
        })
    }

    pub fn give_back(&self, arrays: Arrays) {
        if let Some(mut idle) = lock_cache(&self.idle).filter(|idle| idle.len() < self.most_idle) {
            idle.push(arrays);
        }
    }

    pub fn idle_bytes(&self) -> usize {
        lock_cache(&self.idle).map_or(0, |idle| idle.iter().map(Arrays::peak_bytes).sum())
    }
}
