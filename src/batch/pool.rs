//! Things that are kept for reuse. Faulting in fresh pages for a batch costs more than the gather that fills them.

use std::sync::Mutex;

use crate::os::cache_lock::lock_cache;

/// Things that are costly to make, and wait to be used again.
pub(crate) struct Pool<T> {
    idle: Mutex<Vec<T>>,
    /// Beyond this they are freed, so that holding many batches once does not cost for good.
    most_idle: usize,
}

impl<T> Pool<T> {
    pub fn new(most_idle: usize) -> Self {
        Self { idle: Mutex::default(), most_idle }
    }

    /// The one that was used last. It never waits for one to be given back.
    pub fn take(&self) -> Option<T> {
        lock_cache(&self.idle).and_then(|mut idle| idle.pop())
    }

    pub fn give_back(&self, item: T) {
        if let Some(mut idle) = lock_cache(&self.idle).filter(|idle| idle.len() < self.most_idle) {
            idle.push(item);
        }
    }

    /// What `look` sees in each.
    pub fn each<U>(&self, look: impl Fn(&T) -> U) -> Vec<U> {
        lock_cache(&self.idle).map_or(Vec::new(), |idle| idle.iter().map(look).collect())
    }
}
