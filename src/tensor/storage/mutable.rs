//! The rows of a mutable tensor, read and written under striped locks.
//!
//! The segment holds the rows from offset 0, then the locks, and then the PID namespace of all who
//! map it.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use bytemuck::Zeroable;

use super::row_lock::{RowLock, SEVERAL_NAMESPACES};
use super::seqlock::SeqLock;
use crate::error::{Error, Result};
use crate::kernel::{Element, Scalar};
use crate::os::cpu::CACHE_LINE;
use crate::os::memory::segment::{Draft, Shared};
use crate::os::process;
use crate::tensor::layout::Layout;

/// Enough that ranks seldom meet, and few enough to stay in the second cache.
const MOST_STRIPES: usize = 4096;
const ROWS_AHEAD: usize = 8;

/// Has the owner of a read-only tensor copy a row under its lock, and says whether it did.
pub(crate) type AskOwner = Box<dyn Fn(i64, &mut [u8]) -> Result<bool> + Send + Sync>;

pub(in crate::tensor) struct MutableRows {
    pub segment: Shared,
    pub ask_owner: Option<AskOwner>,
    /// The PID namespace of this process.
    namespace: u64,
    row_bytes: usize,
    locks_at: usize,
    /// A power of two.
    stripes: usize,
}

/// Where the parts of a segment lie.
struct SegmentLayout {
    locks_at: usize,
    stripes: usize,
    end: usize,
}

impl SegmentLayout {
    fn of(layout: &Layout) -> Self {
        let locks_at = layout.bytes().next_multiple_of(CACHE_LINE);
        let stripes = layout.rows().min(MOST_STRIPES).next_power_of_two();
        Self { locks_at, stripes, end: locks_at + (stripes + 1) * size_of::<AtomicU64>() }
    }
}

impl MutableRows {
    /// `fill` gets the zeroed rows before anyone else can see them.
    pub fn new(layout: &Layout, fill: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<Self> {
        let mut draft = Draft::new(SegmentLayout::of(layout).end, &layout.label)?;
        fill(&mut draft.bytes_mut()[..layout.bytes()])?;
        Self::over(layout, draft.share()?)
    }

    pub fn over(layout: &Layout, segment: Shared) -> Result<Self> {
        let SegmentLayout { locks_at, stripes, end } = SegmentLayout::of(layout);
        if segment.len() < end {
            return Err(Error::refused(format!("the segment of {} is too small", layout.label)));
        }
        let (namespace, own): (&AtomicU64, _) = (segment.atomic(end - size_of::<AtomicU64>()), process::namespace());
        if segment.is_writable()
            && namespace.compare_exchange(0, own, Relaxed, Relaxed).is_err_and(|first| first != own)
        {
            namespace.store(SEVERAL_NAMESPACES, Relaxed);
        }
        Ok(Self { segment, ask_owner: None, namespace: own, row_bytes: layout.row_bytes(), locks_at, stripes })
    }

    /// Calls `visit` with the position, offset and lock of each row in `ids`, which are in range.
    #[inline]
    fn visit(
        &self,
        label: &str,
        ids: &[i64],
        mut visit: impl FnMut(usize, usize, RowLock<'_>) -> Result<()>,
    ) -> Result<()> {
        let locks = self.locks();
        for (i, &id) in ids.iter().enumerate() {
            if let Some(&later) = ids.get(i + ROWS_AHEAD) {
                self.segment.prefetch(later as usize * self.row_bytes, self.row_bytes);
            }
            let word = &locks[id as usize & (self.stripes - 1)];
            visit(i, id as usize * self.row_bytes, RowLock { word, namespace: &locks[self.stripes], label })?;
        }
        Ok(())
    }

    pub fn read(&self, label: &str, ids: &[i64], out: &mut [u8]) -> Result<()> {
        if !self.segment.is_writable() {
            return self.read_without_taking(label, ids, out);
        }
        self.visit(label, ids, |i, offset, lock| {
            let row = &mut out[i * self.row_bytes..][..self.row_bytes];
            lock.read(|| self.segment.read(offset, row))
        })
    }

    fn read_without_taking(&self, label: &str, ids: &[i64], out: &mut [u8]) -> Result<()> {
        // This process could not note its namespace beside the writers'.
        let is_among_them = self.locks()[self.stripes].load(Relaxed) == self.namespace;
        let several = AtomicU64::new(SEVERAL_NAMESPACES);
        self.visit(label, ids, |i, offset, lock| {
            let lock = if is_among_them { lock } else { RowLock { namespace: &several, ..lock } };
            let ask_owner = |row: &mut [u8]| self.ask_owner.as_ref().map_or(Ok(false), |ask| ask(ids[i], row));
            let row = &mut out[i * self.row_bytes..][..self.row_bytes];
            lock.read_without_taking(row, |row| self.segment.read(offset, row), ask_owner)
        })
    }

    pub fn check_writable(&self, label: &str) -> Result<()> {
        if self.segment.is_writable() { Ok(()) } else { Err(Error::ReadOnly { what: label.into() }) }
    }

    pub fn assign(&self, label: &str, ids: &[i64], values: &[u8]) -> Result<()> {
        self.check_writable(label)?;
        let pid = process::current();
        self.visit(label, ids, |i, offset, lock| {
            let row = &values[i * self.row_bytes..][..self.row_bytes];
            lock.write(pid, || self.segment.write(offset, row))
        })
    }

    /// Replaces each row by what `change` makes of it. It gets the position in `ids`, the row as it
    /// is stored, and room for the new one.
    pub fn update<T: Element>(
        &self,
        label: &str,
        ids: &[i64],
        mut change: impl FnMut(usize, &[T::Raw], &mut [T]),
    ) -> Result<()> {
        self.check_writable(label)?;
        let (pid, row_len) = (process::current(), self.row_bytes / size_of::<T>());
        let (mut old, mut new) = (vec![<T as Scalar>::Raw::zeroed(); row_len], vec![T::default(); row_len]);
        self.visit(label, ids, |i, offset, lock| {
            lock.write(pid, || {
                self.segment.read(offset, bytemuck::cast_slice_mut(&mut old));
                change(i, &old, &mut new);
                self.segment.write(offset, bytemuck::cast_slice(&new));
            })
        })
    }

    #[inline]
    fn locks(&self) -> &[AtomicU64] {
        self.segment.atomics(self.locks_at, self.stripes + 1)
    }

    /// Takes every lock, to overwrite the first `count` rows. It fails if a later row may be torn.
    pub fn lock_all(&self, layout: &Layout, count: usize) -> Result<AllLocks<'_>> {
        self.check_writable(&layout.label)?;
        let (locks, label, mut dead) = (self.locks(), &*layout.label, Vec::new());
        let mut all = AllLocks { rows: self, pid: process::current(), torn_by: Vec::new() };
        for (stripe, word) in locks[..self.stripes].iter().enumerate() {
            let torn_by = RowLock { word, namespace: &locks[self.stripes], label }.take_over(all.pid, &mut dead)?;
            all.torn_by.push(torn_by);
            let first_later_row = count + (stripe.wrapping_sub(count) & (self.stripes - 1));
            if let Some(pid) = torn_by
                && first_later_row < layout.rows()
            {
                return Err(Error::TornRow {
                    what: format!("{label}, perhaps beyond the {count} that were saved"),
                    pid,
                });
            }
        }
        Ok(all)
    }

    /// Replaces each element by `combine(stored, pushed)`.
    pub fn combine<T: Element>(
        &self,
        label: &str,
        ids: &[i64],
        values: &[T],
        combine: impl Fn(T::Wide, T::Wide) -> T::Wide,
    ) -> Result<()> {
        self.update::<T>(label, ids, |i, old, new| {
            for ((new, &old), &pushed) in new.iter_mut().zip(old).zip(&values[i * old.len()..]) {
                *new = T::narrow(combine(T::widen_raw(old), pushed.widen()));
            }
        })
    }
}

/// The locks of a tensor's stripes, from the first on. Dropping it releases them, and a stripe that was torn and has
/// not been overwritten is torn again.
pub(in crate::tensor) struct AllLocks<'a> {
    rows: &'a MutableRows,
    pid: u32,
    /// For each lock that is held, the process that had died with it.
    torn_by: Vec<Option<u32>>,
}

impl AllLocks<'_> {
    /// Writes the first rows.
    pub fn overwrite(&mut self, bytes: &[u8]) {
        self.rows.segment.write(0, bytes);
        self.torn_by.fill(None);
    }
}

impl Drop for AllLocks<'_> {
    fn drop(&mut self) {
        for (word, torn_by) in self.rows.locks().iter().zip(&self.torn_by) {
            match *torn_by {
                Some(dead) => SeqLock(word).hand_over(self.pid.into(), dead.into()),
                None => SeqLock(word).release(self.pid.into()),
            }
        }
    }
}
