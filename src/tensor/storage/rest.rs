//! Where the rows are that a tensor does not keep in memory, and what has been fetched from there.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use super::on_disk::FileRows;
use crate::error::Result;
use crate::os::cache_lock::lock_cache;
use crate::os::memory::buffer::Buffer;
use crate::schema::Placement;
use crate::tensor::layout::Layout;
use crate::tensor::update::Update;

const FETCHED: &str = "rows from a disk or another machine";

/// A long fetch calls it now and then, and ends with its error.
pub(crate) type StopCheck<'a> = &'a dyn Fn() -> Result<()>;

pub(crate) const NEVER_STOP: StopCheck = &|| Ok(());

#[derive(Clone)]
pub(in crate::tensor) enum Rest {
    File(Arc<FileRows>),
    Machines(Arc<dyn OtherMachines>),
}

/// The rows of one tensor that other machines own. IDs are in range, and none is this machine's.
pub(crate) trait OtherMachines: Send + Sync {
    fn placement(&self) -> &Placement;
    fn pull(&self, layout: &Layout, ids: &[i64], out: &mut [u8], counts: &RowCounts, stop: StopCheck) -> Result<()>;
    fn push(&self, layout: &Layout, ids: &[i64], values: &[u8], update: Update) -> Result<()>;
}

impl Rest {
    /// Copies the rows `ids`, which ascend.
    pub fn read(
        &self,
        layout: &Layout,
        ids: &[i64],
        out: &mut [u8],
        counts: &RowCounts,
        stop: StopCheck,
    ) -> Result<()> {
        match self {
            Self::File(file) => file.read(layout, ids, out).map(|bytes| counts.bytes_read.add(bytes)),
            Self::Machines(machines) => machines.pull(layout, ids, out, counts, stop),
        }
    }
}

/// What the gathers through some handles have cost.
#[derive(Default)]
pub(crate) struct RowCounts {
    pub rows: Count,
    /// Those of the rows that were kept in memory.
    pub hits: Count,
    pub bytes_read: Count,
    pub requests: Count,
    pub bytes_sent: Count,
    pub bytes_received: Count,
}

#[derive(Default)]
pub(crate) struct Count(AtomicU64);

impl Count {
    pub fn add(&self, more: usize) {
        self.0.fetch_add(more as u64, Relaxed);
    }

    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

/// Private copies of some rows that are not kept.
pub(in crate::tensor) struct FetchedRows {
    /// They ascend.
    pub ids: Vec<i64>,
    pub bytes: Buffer<u8>,
    spare: Option<Arc<Spare>>,
}

/// The memory of the last rows that were fetched for a loader. Fresh pages would cost as much as a fast disk does.
#[derive(Default)]
pub(in crate::tensor) struct Spare(Mutex<Option<Buffer<u8>>>);

impl Spare {
    pub fn bytes(&self) -> usize {
        lock_cache(&self.0).and_then(|spare| spare.as_ref().map(Buffer::peak_bytes)).unwrap_or(0)
    }
}

impl Drop for FetchedRows {
    fn drop(&mut self) {
        if let Some(mut spare) = self.spare.as_ref().and_then(|spare| lock_cache(&spare.0)) {
            *spare = Some(std::mem::replace(&mut self.bytes, Buffer::new(FETCHED)));
        }
    }
}

impl FetchedRows {
    /// With room for the rows, which are yet to be written.
    pub fn new(ids: Vec<i64>, row_bytes: usize, spare: Option<Arc<Spare>>) -> Result<Self> {
        let len = ids.len() * row_bytes;
        let earlier = spare.as_ref().and_then(|spare| lock_cache(&spare.0)?.take());
        let suits = |earlier: &Buffer<u8>| earlier.capacity() >= len && earlier.peak_bytes() <= len + len / 3;
        let mut bytes = earlier.filter(suits).unwrap_or_else(|| Buffer::new(FETCHED));
        bytes.resize(len).map(|()| Self { ids, bytes, spare })
    }

    /// Shows `take` the place and the row of each of `wanted` that is here, and takes those out of the list. That has
    /// an ID and a place for each row, and ascends.
    pub fn serve(&self, wanted: &mut Vec<(i64, usize)>, row_bytes: usize, mut take: impl FnMut(usize, &[u8])) {
        let mut next = 0;
        wanted.retain(|&(id, place)| {
            // The next ID is seldom far from the last, so the search widens from there.
            let mut reach = 1;
            while self.ids.get(next + reach).is_some_and(|&other| other < id) {
                reach *= 2;
            }
            next += self.ids[next..self.ids.len().min(next + reach)].partition_point(|&other| other < id);
            let is_here = self.ids.get(next) == Some(&id);
            if is_here {
                take(place, &self.bytes[next * row_bytes..][..row_bytes]);
            }
            !is_here
        });
    }
}
