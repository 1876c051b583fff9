//! Serving a process's handles to other processes of the same program, all from one thread.
//!
//! A handle that is sent is a *loan*, which the message names by its ID. A loan lasts as long as its
//! handle. While a message is *in transit* it lasts longer, until that has been received. Nothing tells a
//! message that was thrown away from one that is late, so such loans give way, oldest first, when
//! descriptors or memory run short.

use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::MOST_CALLS;
use super::generation::Generation;
use super::live::check_lendable;
use super::loans::{LoanContents, LoanRecord, Loans};
use crate::dataset::Dataset;
use crate::error::{Error, Result};
use crate::ipc::{Hello, Status, StatusKind, answer};
use crate::os::cache_lock::lock_cache;
use crate::os::limits::reclaim::{Reclaim, reclaim_from};
use crate::os::process;
use crate::os::ready::Stop;
use crate::os::socket::address::{Address, own_user};
use crate::os::socket::background::Background;
use crate::os::socket::connection::{Connection, Listener, PATIENCE};
use crate::os::sync::parallel::lock;
use crate::random;
use crate::schema::Key;
use crate::store::Entry;
use crate::tensor::Tensor;

/// Serves this process's loans to its own user, under a generated name. Borrowers share the mutable tensors.
pub struct Lender {
    state: Arc<LenderState>,
    _thread: Background,
}

/// A handle's place with a [`Lender`]. Dropping it ends the loan, unless a message is in transit.
pub struct Loan {
    lender: Arc<LenderState>,
    id: u64,
    contents: Arc<Mutex<LoanContents>>,
}

struct LenderState {
    address: Address,
    process: u32,
    loans: Mutex<Loans>,
    received: Condvar,
}

impl Lender {
    /// Starts serving, with no loans.
    pub fn start() -> Result<Self> {
        let (address, process) = (Address::fresh("lent"), process::current());
        let listener = Listener::bind(&address)?;
        let state = Arc::new(LenderState { address, process, loans: Mutex::default(), received: Condvar::new() });
        reclaim_from(Arc::<LenderState>::downgrade(&state));
        let shared = state.clone();
        Ok(Self { state, _thread: Background::start("hivemem-lender", move |stop| shared.listen(listener, stop))? })
    }

    /// What borrowers call.
    pub fn name(&self) -> &str {
        self.state.address.text()
    }

    /// Lends `dataset` with no copy, for messages or else for pickles that [follow](Loan::follow) their handle.
    pub fn lend(&self, dataset: &Dataset, is_for_messages: bool) -> Result<Loan> {
        let contents = if is_for_messages {
            LoanContents::Sent(Arc::new(Generation::lent(dataset, 1)?))
        } else {
            let mut lent = Dataset::new(dataset.graph.clone());
            dataset.store.keys().try_for_each(|key| copy_entry(dataset, key, &mut lent))?;
            LoanContents::Followed { dataset: lent, number: 1 }
        };
        let (id, contents) = (random::fresh(), Arc::new(Mutex::new(contents)));
        let record = LoanRecord { contents: Arc::downgrade(&contents), in_transit: 0, last_sent: Instant::now() };
        lock(&self.state.loans).all.insert(id, record);
        Ok(Loan { lender: self.state.clone(), id, contents })
    }

    /// Ends the loans that keep this mutable tensor for messages alone, as soon as those are late.
    pub fn take_back(&self, tensor: &Tensor) {
        let mut loans = lock(&self.state.loans);
        while !loans.end_late_holders_of(tensor) {
            let waited = self.state.received.wait_timeout(loans, Duration::from_millis(100));
            loans = waited.unwrap_or_else(PoisonError::into_inner).0;
        }
    }

    /// Waits until no message is in transit, or none has been received for `patience`.
    pub fn await_receivers(&self, patience: Duration) {
        let mut loans = lock(&self.state.loans);
        while loans.all.values().any(|record| record.in_transit > 0) {
            let waited;
            (loans, waited) = self.state.received.wait_timeout(loans, patience).unwrap_or_else(PoisonError::into_inner);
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
        match &*lock(&self.contents) {
            LoanContents::Sent(generation) => generation.description.number,
            LoanContents::Followed { number, .. } => *number,
        }
    }

    /// Lends what `source` has under these keys from now on, so that nothing is kept that the handle has let go of.
    pub fn follow(&self, source: &Dataset, keys: &[Key]) -> Result<()> {
        let LoanContents::Followed { dataset, number } = &mut *lock(&self.contents) else {
            return Err(Error::internal("a message cannot change once it has been sent"));
        };
        *number += 1;
        keys.iter().try_for_each(|key| copy_entry(source, key, dataset))
    }

    /// Notes one more message in transit. Its receiver says so when it borrows.
    pub fn send(&self) {
        if let Some(record) = lock(&self.lender.loans).all.get_mut(&self.id) {
            (record.in_transit, record.last_sent) = (record.in_transit + 1, Instant::now());
        }
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        // A forked child may find the lock held for good.
        if self.lender.process != process::current() {
            return;
        }
        let mut loans = lock(&self.lender.loans);
        if loans.all.get(&self.id).is_some_and(|record| record.in_transit > 0) {
            loans.keep(self.id, self.contents.clone());
        } else {
            loans.all.remove(&self.id);
        }
    }
}

/// Gives `lent` what `source` has under `key`, which may be nothing.
fn copy_entry(source: &Dataset, key: &Key, lent: &mut Dataset) -> Result<()> {
    if lent.store.contains(key) {
        lent.store.take_out(key)?;
    }
    if !source.store.contains(key) {
        return Ok(());
    }
    let Entry { domain, tensor } = source.store.entry(key)?;
    check_lendable(tensor)?;
    // Rows that other ranks hold may be gone by the time that they are borrowed.
    let is_elsewhere = tensor.is_frozen() && tensor.backing().is_none();
    lent.store.insert_in(*domain, key.clone(), if is_elsewhere { tensor.to_frozen()? } else { tensor.clone() })
}

impl Reclaim for LenderState {
    fn free_some(&self, lacking: u64) -> bool {
        let free = |loans: &mut Loans| loans.late_bytes() as u64 >= lacking && loans.free_oldest();
        self.process == process::current() && lock_cache(&self.loans).is_some_and(|mut loans| free(&mut loans))
    }
}

impl LenderState {
    fn listen(&self, listener: Listener, stop: &Stop) {
        let admit = |link: &Connection| match link.user()? {
            user if user == own_user() => Ok(()),
            user => Err(Error::refused(format!("{} does not let in user {user}", self.address))),
        };
        let talk = |link: Connection| self.talk(&link, stop).unwrap_or_else(|error| link.refuse(error));
        listener.answer_calls(stop, MOST_CALLS, admit, talk);
    }

    fn talk(&self, link: &Connection, stop: &Stop) -> Result<()> {
        match link.question(stop, PATIENCE)?.map(|(hello, _)| hello) {
            None => Ok(()),
            Some(Hello::Borrow { loan, in_transit }) => {
                let contents = lock(&self.loans).all.get(&loan).and_then(|record| record.contents.upgrade());
                let contents = contents.ok_or_else(|| Error::not_found("such loan", [""; 0]))?;
                let generation = lock(&contents).generation();
                drop(contents);
                let served = generation?.serve(link, stop);
                if in_transit {
                    lock(&self.loans).note_received(loan);
                    self.received.notify_all();
                }
                served
            }
            Some(Hello::Status) => {
                let all = Vec::from_iter(lock(&self.loans).all.values().filter_map(|record| record.contents.upgrade()));
                let generations = all.into_iter().flat_map(|contents| lock(&contents).generation());
                let tensors = generations.flat_map(|generation| generation.tensors.clone()).collect();
                answer(link, Status::new(StatusKind::Host, &self.address, tensors), &[])
            }
            Some(_) => Err(Error::refused(format!("{} serves only the pickles of its process", self.address))),
        }
    }
}
