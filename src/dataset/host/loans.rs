//! A lender's list of loans, and the limits on those that it keeps for messages whose handles are gone.

use std::collections::{HashMap, VecDeque};
use std::os::fd::{AsRawFd, RawFd};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use super::generation::Generation;
use crate::dataset::Dataset;
use crate::error::Result;
use crate::os::memory::budget;
use crate::os::sync::parallel::lock;
use crate::tensor::Tensor;

/// The most loans that are kept with no handle.
const MOST_KEPT: usize = 16_384;
/// The most descriptors that those hold, and never more than half of the process's limit.
const MOST_DESCRIPTORS: u64 = 16_384;
/// A message that is younger is taken to be on its way, and keeps its memory.
const PROMPT: Duration = Duration::from_secs(5);
/// Adding up the memory of all kept loans is put off until this much for each has come, which keeps it linear.
const UNCOUNTED_BYTES_EACH: usize = 64 << 10;

pub(super) enum LoanContents {
    /// What a handle held when it was sent in a message.
    Sent(Arc<Generation>),
    /// What a handle holds now, and how often that has been set.
    Followed { dataset: Dataset, number: u64 },
}

impl LoanContents {
    pub fn generation(&self) -> Result<Arc<Generation>> {
        match self {
            Self::Sent(generation) => Ok(generation.clone()),
            Self::Followed { dataset, number } => Generation::lent(dataset, *number).map(Arc::new),
        }
    }
}

#[derive(Default)]
pub(super) struct Loans {
    pub all: HashMap<u64, LoanRecord>,
    /// Those whose handles are gone, oldest first.
    kept: VecDeque<KeptLoan>,
    /// How often those hold each descriptor.
    descriptors: HashMap<RawFd, usize>,
    uncounted_bytes: usize,
}

pub(super) struct LoanRecord {
    /// Weak, so that a forked child frees the memory with its copy of the handle.
    pub contents: Weak<Mutex<LoanContents>>,
    pub in_transit: usize,
    pub last_sent: Instant,
}

struct KeptLoan {
    id: u64,
    generation: Arc<Generation>,
    /// What its record points to.
    _contents: Arc<Mutex<LoanContents>>,
}

impl Loans {
    /// Keeps a loan whose handle is gone, and ends the oldest ones where that passes a limit.
    pub fn keep(&mut self, id: u64, contents: Arc<Mutex<LoanContents>>) {
        let Ok(generation) = lock(&contents).generation() else { return };
        for (_, descriptor) in generation.descriptors() {
            *self.descriptors.entry(descriptor.as_raw_fd()).or_default() += 1;
        }
        self.uncounted_bytes += generation.bytes();
        self.kept.push_back(KeptLoan { id, generation, _contents: contents });

        while self.kept.len() > 1 && (self.kept.len() > MOST_KEPT || self.holds_too_many_descriptors()) {
            self.end_kept(0);
        }
        if self.uncounted_bytes >= self.kept.len() * UNCOUNTED_BYTES_EACH {
            self.uncounted_bytes = 0;
            while self.holds_too_much_memory() && self.free_oldest() {}
        }
    }

    fn holds_too_many_descriptors(&self) -> bool {
        let held = self.descriptors.len() as u64;
        held > MOST_DESCRIPTORS || 2 * held > budget::allow_descriptors(2 * held)
    }

    fn holds_too_much_memory(&self) -> bool {
        !budget::allows(self.kept.iter().map(|kept| kept.generation.unshared_bytes()).sum())
    }

    fn is_late(&self, kept: &KeptLoan) -> bool {
        self.all.get(&kept.id).is_some_and(|record| record.last_sent.elapsed() > PROMPT)
    }

    /// The memory that ending all loans whose messages are late would free.
    pub fn late_bytes(&self) -> usize {
        self.kept.iter().filter(|kept| self.is_late(kept)).map(|kept| kept.generation.unshared_bytes()).sum()
    }

    /// Ends the oldest loan whose message is late and whose end frees memory, and says whether there was one.
    pub fn free_oldest(&mut self) -> bool {
        let found = self.kept.iter().position(|kept| self.is_late(kept) && kept.generation.unshared_bytes() > 0);
        found.map(|position| self.end_kept(position)).is_some()
    }

    /// Ends the kept loans of this tensor whose messages are late, and says whether no others are left.
    pub fn end_late_holders_of(&mut self, tensor: &Tensor) -> bool {
        while let Some(position) = self.kept.iter().position(|kept| kept.generation.lends(tensor)) {
            if !self.is_late(&self.kept[position]) {
                return false;
            }
            self.end_kept(position);
        }
        true
    }

    fn end_kept(&mut self, position: usize) {
        let Some(kept) = self.kept.remove(position) else { return };
        self.all.remove(&kept.id);
        for (_, descriptor) in kept.generation.descriptors() {
            let count = self.descriptors.entry(descriptor.as_raw_fd()).or_insert(1);
            *count -= 1;
            if *count == 0 {
                self.descriptors.remove(&descriptor.as_raw_fd());
            }
        }
    }

    pub fn note_received(&mut self, id: u64) {
        let Some(record) = self.all.get_mut(&id) else { return };
        record.in_transit = record.in_transit.saturating_sub(1);
        if record.in_transit == 0
            && let Some(position) = self.kept.iter().position(|kept| kept.id == id)
        {
            self.end_kept(position);
        }
    }
}
