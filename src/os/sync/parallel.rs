//! Parallel loops on threads that end with the loop. A lasting pool would rule out a later fork.

use std::num::NonZeroUsize;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{panic, thread};

use nix::sched::{CpuSet, sched_getaffinity};
use nix::unistd::Pid;

use crate::os::sync::openmp::OpenMp;
use crate::os::sync::threads;

/// A thread count that means one for each core.
pub(crate) const ALL_CORES: usize = 0;

/// The cores that this process may use, by its affinity and its cgroup's quota.
pub(crate) fn cores() -> usize {
    thread::available_parallelism().map_or(1, NonZeroUsize::get)
}

/// The numbers of the cores that a process is bound to, where 0 is this thread. There are none if it cannot be told.
pub(crate) fn affinity(pid: u32) -> Vec<usize> {
    let Ok(set) = sched_getaffinity(Pid::from_raw(pid as i32)) else { return Vec::new() };
    (0..CpuSet::count()).filter(|&core| set.is_set(core) == Ok(true)).collect()
}

/// Locks a mutex whose data no panic can leave half changed.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `work` on every item. Of several errors, the earliest item's is returned.
pub(crate) fn for_each<I: Send, E: Send>(
    threads: usize,
    items: impl IntoIterator<Item = I>,
    work: impl Fn(I) -> Result<(), E> + Sync,
) -> Result<(), E> {
    map(threads, items, work).map(drop)
}

/// Maps every item, in order. Of several errors, the earliest item's is returned.
pub(crate) fn map<I: Send, T: Send, E: Send>(
    threads: usize,
    items: impl IntoIterator<Item = I>,
    work: impl Fn(I) -> Result<T, E> + Sync,
) -> Result<Vec<T>, E> {
    map_with(threads, items, || (), |(), item| work(item))
}

/// Like [`map`], with a scratch value for each thread.
pub(crate) fn map_with<I: Send, S, T: Send, E: Send>(
    threads: usize,
    items: impl IntoIterator<Item = I>,
    scratch: impl Fn() -> S + Sync,
    work: impl Fn(&mut S, I) -> Result<T, E> + Sync,
) -> Result<Vec<T>, E> {
    let items: Vec<I> = items.into_iter().collect();
    let threads = match items.len() {
        0 | 1 => 1,
        count => count.min(if threads == ALL_CORES { cores() } else { threads }),
    };
    let results = Mutex::new(Vec::from_iter(items.iter().map(|_| None)));
    let queue = Mutex::new(items.into_iter().enumerate());
    let next = || lock(&queue).next();
    on_threads(threads, &|| {
        let mut scratch = scratch();
        while let Some((index, item)) = next() {
            let result = work(&mut scratch, item);
            if result.is_err() {
                // Items are handed out in order, so every earlier one is already under way.
                lock(&queue).by_ref().for_each(drop);
            }
            lock(&results)[index] = Some(result);
        }
    });
    results.into_inner().unwrap_or_else(PoisonError::into_inner).into_iter().flatten().collect()
}

/// Runs `work` on so many threads, this one among them. It is not generic, since a copy of the code that starts
/// threads for each loop would be a good part of the build.
fn on_threads(threads: usize, work: &(dyn Fn() + Sync)) {
    if threads > 1
        && let Some(runtime) = OpenMp::with_threads(threads)
    {
        return runtime.run(work);
    }
    thread::scope(|scope| {
        // Where the system has no more threads to give, the ones that exist do all the work.
        let helpers = Vec::from_iter((1..threads).map_while(|_| threads::start_scoped(scope, work).ok()));
        work();
        helpers.into_iter().for_each(|helper| helper.join().unwrap_or_else(|payload| panic::resume_unwind(payload)));
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_keep_their_order_and_the_earliest_error_wins() {
        for threads in 1..5 {
            assert_eq!(map(threads, 0..500, |i| Ok::<_, ()>(i * 2)), Ok((0..500).map(|i| i * 2).collect()));
            assert_eq!(for_each(threads, 0..500, |i| if i >= 123 { Err(i) } else { Ok(()) }), Err(123));
        }
    }
}
