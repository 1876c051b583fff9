//! Starting ranks by running this program again, at a named entry point.

use std::os::unix::process::{CommandExt, parent_id};
use std::process::{self, Command};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::{env, fmt};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::builder::GroupBuilder;
use super::join::{self, Admission};
use crate::error::{Error, Result};
use crate::group::coordinator::supervisor::{Outcome, Start};
use crate::group::rank::{LeaveGuard, Rank, run_rank};
use crate::ipc::JoinRequest;
use crate::ipc::value::{decode, encode};
use crate::os::process::child::Child;
use crate::os::process::own_program;
use crate::os::socket::address::Address;
use crate::os::socket::connection::PATIENCE;

const VARIABLE: &str = "HIVEMEM_ENTRY";

static HAS_ENTERED: AtomicBool = AtomicBool::new(false);

/// A function at which [spawned](crate::Group::spawn) ranks start. It takes arguments of type `A`,
/// and gives a result of type `T`.
pub struct Entry<A, T> {
    name: &'static str,
    body: fn(Rank, A) -> Result<T>,
    // These need both of serde's traits, which `spawn` does not ask of its caller.
    encode_arguments: fn(&A, &str) -> Result<Vec<u8>>,
    decode_result: fn(&[u8], &str) -> Result<T>,
}

impl<A: Serialize + DeserializeOwned, T: Serialize + DeserializeOwned> Entry<A, T> {
    /// An entry point. No other in the program may have its name.
    pub const fn new(name: &'static str, body: fn(Rank, A) -> Result<T>) -> Self {
        Self { name, body, encode_arguments: encode, decode_result: decode }
    }

    /// Call this at the top of `main`. In a rank that was spawned at this entry point, it runs the
    /// function and exits. In any other process it returns at once.
    pub fn enter(&self) {
        enter(self.name, self.body);
    }
}

pub(crate) fn enter<A: Serialize + DeserializeOwned, T: Serialize + DeserializeOwned>(
    entry: &str,
    body: impl FnOnce(Rank, A) -> Result<T>,
) {
    if let Some(assignment) = Assignment::current().filter(|assignment| assignment.entry == entry) {
        let Admission { leave_guard, arguments } = assignment.join();
        run_and_exit(&leave_guard, |rank| body(rank, decode(&arguments, "the arguments")?));
    }
}

impl<A, T> fmt::Debug for Entry<A, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Entry").field(&self.name).finish()
    }
}

/// What a spawned process is to be.
#[derive(Serialize, Deserialize)]
pub(crate) struct Assignment {
    pub entry: String,
    group: String,
    index: usize,
    size: usize,
    /// A rank's own children inherit the variable, and are not meant.
    supervisor: u32,
}

impl Assignment {
    /// This process's, until it has taken that up.
    pub fn current() -> Option<Self> {
        let assignment: Self = serde_json::from_str(&env::var(VARIABLE).ok()?).ok()?;
        (assignment.supervisor == parent_id() && !HAS_ENTERED.load(Relaxed)).then_some(assignment)
    }

    /// Joins the group, or exits.
    pub fn join(&self) -> Admission {
        HAS_ENTERED.store(true, Relaxed);
        // The kernel has named the process after the link that it was run through.
        let program = env::args_os().next().and_then(|path| Some(std::path::Path::new(&path).file_name()?.to_owned()));
        let _ = program.map(|name| std::fs::write("/proc/self/comm", name.as_encoded_bytes()));
        let request = JoinRequest { index: self.index, size: self.size, transport: None, job: String::new() };
        let joined = Address::parse(&self.group).and_then(|address| join::connect(&address, request, None, PATIENCE));
        joined.unwrap_or_else(|error| {
            eprintln!("rank {} cannot join its group: {error}", self.index);
            process::exit(1)
        })
    }
}

pub(crate) fn run_and_exit<T: Serialize + DeserializeOwned>(
    leave_guard: &LeaveGuard,
    body: impl FnOnce(Rank) -> Result<T>,
) -> ! {
    run_rank(&leave_guard.state, body);
    process::exit(0)
}

impl GroupBuilder {
    /// Like [`Group::spawn`](crate::Group::spawn), with these options.
    pub fn spawn<A: Serialize, T: DeserializeOwned>(&self, entry: &Entry<A, T>, arguments: &A) -> Result<Vec<T>> {
        let arguments = (entry.encode_arguments)(arguments, "the arguments")?;
        self.spawn_at(entry.name, "Entry::enter", arguments, entry.decode_result)
    }

    /// `enter` is the function that the program must have called, in its own language. The arguments are encoded.
    pub(crate) fn spawn_at<T>(
        &self,
        entry: &str,
        enter: &str,
        arguments: Vec<u8>,
        decode_result: fn(&[u8], &str) -> Result<T>,
    ) -> Result<Vec<T>> {
        let cure = format!("call {enter} at the top of main");
        let reason = format!("before it came to entry point {entry:?}; {cure}");
        if Assignment::current().is_some() {
            return Err(Error::bad_argument(format!("a spawned rank went on to spawn in its turn; {cure}")));
        }
        let same_arguments = |command: &mut Command, _| {
            command.args(env::args_os().skip(1));
            Ok(())
        };
        self.spawn_with(entry, reason, arguments, same_arguments)?.all(decode_result)
    }

    /// `reason` ends the error of a rank that exits before it joins.
    pub(crate) fn spawn_with(
        &self,
        entry: &str,
        reason: String,
        arguments: Vec<u8>,
        prepare: impl Fn(&mut Command, usize) -> Result<()>,
    ) -> Result<Outcome> {
        let mut supervisor = self.supervisor(Start::Spawn(reason))?;
        supervisor.coordinator.arguments = arguments;
        for index in 0..self.size {
            let group = supervisor.coordinator.address.text().into();
            let assignment =
                Assignment { entry: entry.into(), group, index, size: self.size, supervisor: process::id() };
            let mut command = Command::new(own_program());
            command.arg0(env::args_os().next().unwrap_or_default());
            command.env(VARIABLE, serde_json::to_string(&assignment).map_err(Error::internal)?);
            prepare(&mut command, index)?;
            supervisor.adopt(Child::spawn(command, false)?, None);
        }
        supervisor.finish()
    }
}
