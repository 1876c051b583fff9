//! Serving a process's handles to other processes of the same program, all from one thread.
//!
//! A handle that is sent is a *loan*, which the message names by its ID. A loan lasts as long as its
//! handle. While a message is *in transit* it lasts longer, until that has been received. Nothing tells a
//! message that was thrown away from one that is late, so such loans give way, oldest first, when
//! descriptors or memory run short.

use std::collections::{HashMap, HashSet, VecDeque};
use std::os::fd::AsRawFd;
use std::sync::{Arc, Condvar, Mutex, PoisonError, Weak};
use std::time::{Duration, Instant};

use super::Dataset;
use super::generation::Generation;
use super::host::MOST_CALLS;
use crate::error::{Error, Result};
use crate::group::{Hello, Status, StatusKind, answer};
use crate::os::address::{Address, own_user};
use crate::os::background::Background;
use crate::os::budget::{self, Reclaim};
use crate::os::parallel::{lock, lock_cache};
use crate::os::process;
use crate::os::ready::Stop;
use crate::os::socket::{Link, Listener, PATIENCE};
use crate::random;

/// The most loans that are kept with no handle.
const MOST_KEPT: usize = 16_384;
/// The most descriptors that those hold, and never more than half of the process's limit. A pipe has room for
/// some 400 messages that are yet to be received, and a dataset may have dozens.
const MOST_DESCRIPTORS: u64 = 16_384;
/// A message that is younger is taken to be on its way, and keeps its memory.
const PROMPT: Duration = Duration::from_secs(5);

/// Serves this process's loans to its own user, under a generated name. Borrowers share the mutable tensors.
pub struct Lender {
    ledger: Arc<Ledger>,
    _thread: Background,
}

/// A handle's place with a [`Lender`]. Dropping it ends the loan, unless a message is in transit.
pub struct Loan {
    ledger: Arc<Ledger>,
    id: u64,
    contents: Arc<Contents>,
}

type Contents = Mutex<Arc<Generation>>;

struct Ledger {
    address: Address,
    process: u32,
    loans: Mutex<Loans>,
    received: Condvar,
}

#[derive(Default)]
struct Loans {
    all: HashMap<u64, Entry>,
    /// Those whose handles are gone, oldest first.
    kept: VecDeque<Kept>,
}

struct Entry {
    /// Weak, so that a forked child frees the memory with its copy of the handle.
    contents: Weak<Contents>,
    in_transit: usize,
    last_sent: Instant,
}

struct Kept {
    id: u64,
    contents: Arc<Contents>,
}

impl Lender {
    /// Starts serving, with no loans.
    pub fn start() -> Result<Self> {
        let (address, process) = (Address::fresh("lent"), process::current());
        let listener = Listener::bind(&address)?;
        let ledger = Arc::new(Ledger { address, process, loans: Mutex::default(), received: Condvar::new() });
        budget::reclaim_from(Arc::<Ledger>::downgrade(&ledger));
        let shared = ledger.clone();
        Ok(Self { ledger, _thread: Background::start("hivemem-lender", move |stop| shared.listen(listener, stop))? })
    }

    /// What borrowers call.
    pub fn name(&self) -> &str {
        self.ledger.address.text()
    }

    /// Lends `dataset`, with no copy.
    pub fn lend(&self, dataset: &Dataset) -> Result<Loan> {
        let (id, contents) = (random::fresh(), Arc::new(Mutex::new(Arc::new(Generation::new(dataset, 1, true)?))));
        let entry = Entry { contents: Arc::downgrade(&contents), in_transit: 0, last_sent: Instant::now() };
        lock(&self.ledger.loans).all.insert(id, entry);
        Ok(Loan { ledger: self.ledger.clone(), id, contents })
    }

    /// Waits until no message is in transit, or none has been received for `patience`.
    pub fn await_receivers(&self, patience: Duration) {
        let mut loans = lock(&self.ledger.loans);
        while loans.all.values().any(|entry| entry.in_transit > 0) {
            let waited;
            (loans, waited) =
                self.ledger.received.wait_timeout(loans, patience).unwrap_or_else(PoisonError::into_inner);
            if waited.timed_out() {
                return;
            }
        }
    }
}

impl Loan {
    /// What borrowers ask for.
    pub fn id(&self) -> u64 {
        self.id
    }

    /// How often the contents have been set, from 1.
    pub fn generation(&self) -> u64 {
        lock(&self.contents).contents.number
    }

    /// Lends `dataset` from now on, so that nothing is kept that the handle has let go of.
    pub fn update(&self, dataset: &Dataset) -> Result<()> {
        let generation = Arc::new(Generation::new(dataset, self.generation() + 1, true)?);
        *lock(&self.contents) = generation;
        Ok(())
    }

    /// Notes one more message in transit. Its receiver says so when it borrows.
    pub fn send(&self) {
        if let Some(entry) = lock(&self.ledger.loans).all.get_mut(&self.id) {
            (entry.in_transit, entry.last_sent) = (entry.in_transit + 1, Instant::now());
        }
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        // A forked child may find the lock held for good.
        if self.ledger.process != process::current() {
            return;
        }
        let mut loans = lock(&self.ledger.loans);
        if loans.all.get(&self.id).is_some_and(|entry| entry.in_transit > 0) {
            loans.kept.push_back(Kept { id: self.id, contents: self.contents.clone() });
            loans.keep_within_limits();
        } else {
            loans.all.remove(&self.id);
        }
    }
}

impl Loans {
    fn keep_within_limits(&mut self) {
        while self.kept.len() > 1 && (self.kept.len() > MOST_KEPT || self.holds_too_many_descriptors()) {
            self.end_kept(0);
        }
        while self.holds_too_much_memory() && self.free_oldest() {}
    }

    fn holds_too_many_descriptors(&self) -> bool {
        let mut held = HashSet::new();
        for kept in &self.kept {
            held.extend(lock(&kept.contents).descriptors().iter().map(|(_, descriptor)| descriptor.as_raw_fd()));
        }
        let held = held.len() as u64;
        held > MOST_DESCRIPTORS || 2 * held > budget::allow_descriptors(2 * held)
    }

    fn holds_too_much_memory(&self) -> bool {
        !budget::allows(self.kept.iter().map(|kept| lock(&kept.contents).unshared_bytes()).sum())
    }

    /// Ends the oldest loan whose message is late and whose end frees memory, and says whether there was one.
    fn free_oldest(&mut self) -> bool {
        let is_late = |id| self.all.get(&id).is_some_and(|entry| entry.last_sent.elapsed() > PROMPT);
        let found = self.kept.iter().position(|kept| is_late(kept.id) && lock(&kept.contents).unshared_bytes() > 0);
        found.map(|position| self.end_kept(position)).is_some()
    }

    fn end_kept(&mut self, position: usize) {
        self.kept.remove(position).map(|kept| self.all.remove(&kept.id));
    }

    fn note_received(&mut self, id: u64) {
        let Some(entry) = self.all.get_mut(&id) else { return };
        entry.in_transit = entry.in_transit.saturating_sub(1);
        if entry.in_transit == 0
            && let Some(position) = self.kept.iter().position(|kept| kept.id == id)
        {
            self.end_kept(position);
        }
    }
}

impl Reclaim for Ledger {
    fn free_some(&self) -> bool {
        self.process == process::current() && lock_cache(&self.loans).is_some_and(|mut loans| loans.free_oldest())
    }
}

impl Ledger {
    fn listen(&self, listener: Listener, stop: &Stop) {
        let admit = |link: &Link| match link.user()? {
            user if user == own_user() => Ok(()),
            user => Err(Error::refused(format!("{} does not let in user {user}", self.address))),
        };
        let talk = |link: Link| self.talk(&link, stop).unwrap_or_else(|error| link.refuse(error));
        listener.answer_calls(stop, MOST_CALLS, admit, talk);
    }

    fn talk(&self, link: &Link, stop: &Stop) -> Result<()> {
        match link.question(stop, PATIENCE)?.map(|(hello, _)| hello) {
            None => Ok(()),
            Some(Hello::Borrow { loan, in_transit }) => {
                let contents = lock(&self.loans).all.get(&loan).and_then(|entry| entry.contents.upgrade());
                let generation = contents.map(|contents| lock(&contents).clone());
                let served = generation.ok_or_else(|| Error::not_found("such loan", [""; 0]))?.serve(link, stop);
                if in_transit {
                    lock(&self.loans).note_received(loan);
                    self.received.notify_all();
                }
                served
            }
            Some(Hello::Status) => {
                let all = Vec::from_iter(lock(&self.loans).all.values().filter_map(|entry| entry.contents.upgrade()));
                let tensors = all.into_iter().flat_map(|contents| lock(&contents).tensors.clone()).collect();
                answer(link, Status::new(StatusKind::Host, &self.address, tensors), &[])
            }
            Some(_) => Err(Error::refused(format!("{} serves only the pickles of its process", self.address))),
        }
    }
}
