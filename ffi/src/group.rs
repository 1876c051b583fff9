//! The ways into a group.

use std::cell::Cell;
use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;
use std::ops::Deref;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{RwLockReadGuard, RwLockWriteGuard};
use std::thread;
use std::time::Duration;

use hivemem::binding::{self, invalid};
use hivemem::{Group, GroupBuilder, Rank, Result, Transport};

use crate::arguments::{Builder, Output, given_time, handle};
use crate::array::hivemem_array;
use crate::guarded::{Guarded, free_unused};
use crate::status::{call_back, guard, hivemem_status};

/// How a group's ranks reach the tensors that they make together. Both have the same API.
#[repr(i32)]
#[derive(Clone, Copy)]
pub enum hivemem_transport {
    /// That of the group which is joined, or else shared.
    HIVEMEM_TRANSPORT_DEFAULT = 0,
    /// Every rank maps every tensor whole.
    HIVEMEM_TRANSPORT_SHARED = 1,
    /// Each rank maps only the rows that it owns, so those tensors have no views or segments.
    HIVEMEM_TRANSPORT_CHANNEL = 2,
}

choices!(hivemem_transport => Option<Transport> {
    HIVEMEM_TRANSPORT_DEFAULT => None,
    HIVEMEM_TRANSPORT_SHARED => Some(Transport::Shared),
    HIVEMEM_TRANSPORT_CHANNEL => Some(Transport::Channel),
});

/// The options of a group. Times are in seconds, and INFINITY is no limit.
#[repr(C)]
pub struct hivemem_group_options {
    size: usize,
    transport: MaybeUninit<hivemem_transport>,
    /// What `hivemem ls` calls a forked or spawned group. The default is generated.
    name: *const c_char,
    /// How long a rank waits for ranks that are alive. The default is 30 minutes.
    timeout: f64,
    /// How long a rank that joins waits for the others. The default is 5 minutes.
    join_timeout: f64,
    /// How long forked or spawned ranks may go on after the group has failed. The default is 2.
    grace: f64,
    /// How long forked or spawned ranks may take in all. The error then says what each was waiting for. By default
    /// there is no limit.
    deadline: f64,
}

pub unsafe fn configured(group: GroupBuilder, options: *const hivemem_group_options) -> Result<GroupBuilder> {
    let options = options!(options)?;
    Ok(group
        .with(hivemem_transport::read(options.transport)?, GroupBuilder::transport)
        .with(optional_text!(options.name)?, GroupBuilder::name)
        .with(given_time(options.timeout, "the timeout")?, GroupBuilder::timeout)
        .with(given_time(options.join_timeout, "the join timeout")?, GroupBuilder::join_timeout)
        .with(given_time(options.grace, "the grace")?, GroupBuilder::grace)
        .with(given_time(options.deadline, "the deadline")?, GroupBuilder::deadline))
}

/// One process of a group, or of a role or subgroup within it. All ranks must call the same collectives in the same
/// order. Bad arguments to one poison the group, unless every rank's are refused alike.
pub struct hivemem_rank {
    /// `None` once it has left.
    rank: Guarded<Option<Rank>>,
    /// Held by each collective and message, which have an order. Whatever else a rank does, any thread may.
    pub turn: Guarded<()>,
    /// How many turns there have been.
    turns: AtomicU64,
    has_changed_threads: AtomicBool,
    /// Only the rank that a forked or spawned function gets has one.
    result: Option<Guarded<Vec<u8>>>,
}

thread_local! {
    static HAS_HAD_A_TURN: Cell<bool> = const { Cell::new(false) };
}

/// A rank that has not left, and cannot while this lives.
pub struct Present<'a> {
    _turn: Option<RwLockWriteGuard<'a, ()>>,
    /// It is taken first and let go last, so that the handle is not freed meanwhile.
    rank: RwLockReadGuard<'a, Option<Rank>>,
}

impl Deref for Present<'_> {
    type Target = Rank;

    fn deref(&self) -> &Rank {
        self.rank.as_ref().expect("the rank was there, and is held")
    }
}

impl hivemem_rank {
    pub fn new(rank: Rank) -> Self {
        let (rank, turn) = (Guarded::new("the rank", Some(rank)), Guarded::new("the rank", ()));
        Self { rank, turn, turns: AtomicU64::new(0), has_changed_threads: AtomicBool::new(false), result: None }
    }

    /// For a call that meets no other rank.
    pub fn get(&self) -> Result<Present<'_>> {
        let rank = self.rank.read()?;
        if rank.is_some() { Ok(Present { rank, _turn: None }) } else { Err(has_left()) }
    }

    /// For a collective or a message.
    pub fn in_turn(&self) -> Result<Present<'_>> {
        let Present { rank, .. } = self.get()?;
        if !HAS_HAD_A_TURN.get() {
            self.check_others_have_finished()?;
        }
        let present = Present { _turn: Some(self.turn.write()?), rank };
        HAS_HAD_A_TURN.set(true);
        self.turns.store(self.turns.load(Relaxed) + 1, Relaxed);
        Ok(present)
    }

    /// A second thread could slip in between two calls of one that is still at work. The error would then go to that
    /// one, and the ranks would be out of step. So the first change of threads waits to see whether another call comes,
    /// for longer than a busy machine leaves a thread waiting. It is refused only once in this way, so a thread that
    /// tries again is not starved.
    #[cold]
    fn check_others_have_finished(&self) -> Result<()> {
        let before = self.turns.load(Relaxed);
        if before == 0 || self.has_changed_threads.swap(true, Relaxed) {
            return Ok(());
        }
        thread::sleep(Duration::from_millis(50));
        if self.turns.load(Relaxed) == before { Ok(()) } else { Err(self.turn.in_use()) }
    }

    /// The rank in its turn, and what `check` makes of a collective's other arguments.
    pub fn checking<T>(&self, check: impl FnOnce(&Rank) -> Result<T>) -> Result<(Present<'_>, T)> {
        let rank = self.in_turn()?;
        let arguments = binding::collective_arguments(&rank, check(&rank))?;
        Ok((rank, arguments))
    }

    /// Lends `rank` to a rank's function, and gives the result that it sets.
    pub fn run(rank: Rank, body: impl FnOnce(&Self) -> MaybeUninit<hivemem_status>) -> Result<Vec<u8>> {
        let lent = Self { result: Some(Guarded::new("the rank", Vec::new())), ..Self::new(rank) };
        call_back("the rank's function", || body(&lent))?;
        Ok(lent.result.as_ref().map(|result| std::mem::take(&mut *result.wait_to_write())).unwrap_or_default())
    }
}

fn has_left() -> hivemem::Error {
    invalid("this rank has left its group")
}

/// What a forked rank runs. It borrows `rank`, and any status but HIVEMEM_OK fails the group.
pub type hivemem_rank_function =
    Option<unsafe extern "C" fn(rank: *const hivemem_rank, user: *mut c_void) -> MaybeUninit<hivemem_status>>;

/// What a spawned rank runs. It also borrows the `len` bytes that hivemem_spawn was given, which may be unaligned.
pub type hivemem_entry_function = Option<
    unsafe extern "C" fn(
        rank: *const hivemem_rank,
        arguments: *const c_void,
        len: usize,
        user: *mut c_void,
    ) -> MaybeUninit<hivemem_status>,
>;

/// Runs `body` in each of `ranks` forked processes, and supervises them until all have ended. They inherit every
/// handle, and share the memory of its tensors. If one dies or fails, every wait in the group ends with an error that
/// names it, and so does this call. Ranks end with `_exit`, after their streams are flushed.
///
/// `results` gets, for each rank, the bytes of its hivemem_rank_set_result. `options` and `results` may be NULL.
///
/// Ownership: the caller frees each result. Threads: the process must have only one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_fork(
    ranks: usize,
    options: *const hivemem_group_options,
    body: hivemem_rank_function,
    user: *mut c_void,
    results: *mut *mut hivemem_array,
) -> hivemem_status {
    guard(|| {
        let (body, wanted) = (need!(body)?, if results.is_null() { 0 } else { ranks });
        let results = room!(results, wanted, wanted)?;
        // SAFETY: the options are the caller's, and the function gets what its type promises.
        let given = unsafe {
            configured(Group::builder(ranks), options)?.fork(|rank| hivemem_rank::run(rank, |rank| body(rank, user)))
        };
        hivemem_array::set_all(results, given?)
    })
}

/// Call this at the top of `main`, for each entry point. In a rank that was spawned at `entry`, it runs `body` and
/// exits. In any other process it returns at once.
///
/// Ownership: none. Threads: the main one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_enter(
    entry: *const c_char,
    body: hivemem_entry_function,
    user: *mut c_void,
) -> hivemem_status {
    guard(|| {
        let body = need!(body)?;
        binding::enter(text!(entry)?, |rank, arguments| {
            // SAFETY: the function gets what its type promises.
            hivemem_rank::run(rank, |rank| unsafe { body(rank, arguments.as_ptr().cast(), arguments.len(), user) })
        });
        Ok(())
    })
}

/// Like hivemem_fork, for a program that has threads. Each rank is this program, run again with the same command line
/// up to its hivemem_enter for `entry`. Ranks inherit no handle: they get the `len` bytes of `arguments`, such as a
/// host's name. `options` and `results` may be NULL.
///
/// Ownership: the caller frees each result. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_spawn(
    ranks: usize,
    options: *const hivemem_group_options,
    entry: *const c_char,
    arguments: *const c_void,
    len: usize,
    results: *mut *mut hivemem_array,
) -> hivemem_status {
    guard(|| {
        let (arguments, wanted) = (arguments.cast::<u8>(), if results.is_null() { 0 } else { ranks });
        let (entry, arguments, results) = (text!(entry)?, list!(arguments, len)?, room!(results, wanted, wanted)?);
        // SAFETY: the options are the caller's.
        let group = unsafe { configured(Group::builder(ranks), options) }?;
        hivemem_array::set_all(results, binding::spawn(&group, entry, "hivemem_enter", arguments)?)
    })
}

/// Sets the `len` bytes that hivemem_fork or hivemem_spawn gives for this rank. The default is none.
///
/// Ownership: the bytes are copied. Threads: exclusive `rank`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_rank_set_result(
    rank: Option<&hivemem_rank>,
    bytes: *const c_void,
    len: usize,
) -> hivemem_status {
    guard(|| {
        let bytes = bytes.cast::<u8>();
        let (result, bytes) = (need!(rank)?.result.as_ref(), list!(bytes, len)?);
        let none = || invalid("only the rank that a forked or spawned function gets has a result");
        *result.ok_or_else(none)?.write()? = bytes.into();
        Ok(())
    })
}

/// Makes this process a rank of the group `name`, once all its ranks have come. The rank and the size are those that
/// `hivemem launch`, torchrun, srun, MPI, Lightning or DeepSpeed set. End with hivemem_rank_leave. `options` may be
/// NULL.
///
/// Ownership: the caller frees `*out`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_join(
    name: *const c_char,
    options: *const hivemem_group_options,
    out: Option<&mut MaybeUninit<*mut hivemem_rank>>,
) -> hivemem_status {
    guard(|| {
        let (name, out) = (text!(name)?, need!(out)?);
        // SAFETY: the options are the caller's.
        out.set(handle(hivemem_rank::new(unsafe { configured(Group::from_env()?, options) }?.join(name)?)))
    })
}

/// Like hivemem_join, with no name. The ranks that a launcher started for one job on this machine form the group.
/// `options` may be NULL.
///
/// Ownership: the caller frees `*out`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_join_job(
    options: *const hivemem_group_options,
    out: Option<&mut MaybeUninit<*mut hivemem_rank>>,
) -> hivemem_status {
    guard(|| {
        let out = need!(out)?;
        // SAFETY: the options are the caller's.
        out.set(handle(hivemem_rank::new(unsafe { configured(Group::from_env()?, options) }?.join_job()?)))
    })
}

/// Like hivemem_join, as rank `index` of `ranks`, whatever a launcher has set. `options` may be NULL.
///
/// Ownership: the caller frees `*out`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_join_as(
    name: *const c_char,
    index: usize,
    ranks: usize,
    options: *const hivemem_group_options,
    out: Option<&mut MaybeUninit<*mut hivemem_rank>>,
) -> hivemem_status {
    guard(|| {
        let (name, group, out) = (text!(name)?, Group::builder(ranks).rank(index), need!(out)?);
        // SAFETY: the options are the caller's.
        out.set(handle(hivemem_rank::new(unsafe { configured(group, options) }?.join(name)?)))
    })
}

/// Leaves a joined group, once no other rank needs this one. Unless another call was using it, `rank` is then only to
/// be freed, even if this fails.
///
/// Ownership: the caller still frees `rank`. Threads: exclusive `rank`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_rank_leave(rank: *mut hivemem_rank) -> hivemem_status {
    guard(|| {
        let rank = need_changing!(rank)?.rank.write()?.take();
        rank.ok_or_else(has_left)?.leave()
    })
}

/// A joined process that has not left does so at once, when the last of its ranks, roles and subgroups is freed.
///
/// Ownership: frees `rank`. Threads: exclusive `rank`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_rank_free(rank: *mut hivemem_rank) {
    // SAFETY: the handle is the caller's.
    unsafe { free_unused(rank, |rank| &rank.rank) }
}
