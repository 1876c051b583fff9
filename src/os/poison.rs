//! The poison word: a group's first failure, where every process can read it.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use crate::error::{Error, Failure, Result};
use crate::os::cache_lock::lock_cache;
use crate::os::cpu::CACHE_LINE;
use crate::os::memory::segment::Shared;
use crate::os::sync::futex::Stopwatch;

const HEAD: usize = 2 * CACHE_LINE;
const RECORD: usize = 4096;
const CLAIM: usize = 8;

/// Each process writes its error to a record of its own and only then claims the word, so one that
/// is killed midway leaves nothing half said, and no other process waits for it.
#[derive(Debug)]
pub(crate) struct Poison {
    /// The word, and then the records, from the segment's start.
    segment: Arc<Shared>,
}

impl Poison {
    /// The bytes that it takes at the start of a segment.
    pub const fn room(writers: usize) -> usize {
        HEAD + writers * RECORD
    }

    pub fn new(segment: Arc<Shared>) -> Self {
        Self { segment }
    }

    /// Zero, or one more than the number of the record that won.
    fn word(&self) -> &AtomicU32 {
        self.segment.atomic(0)
    }

    /// Records `error` unless another came first. Of the threads of one `writer`, only the first
    /// gets to write, and the others wait for it, so that the group has failed once any returns.
    pub fn set(&self, writer: usize, error: Error) {
        let claim: &AtomicU32 = self.segment.atomic(Self::room(writer));
        if self.word().load(Relaxed) == 0 && claim.swap(1, Relaxed) == 0 {
            self.segment.write(Self::room(writer) + CLAIM, &encode(error));
            let _ = self.word().compare_exchange(0, writer as u32 + 1, Release, Relaxed);
        }
        let mut stopwatch = Stopwatch::start();
        while self.word().load(Relaxed) == 0 && stopwatch.read() < Duration::from_secs(5) {
            std::thread::yield_now();
        }
    }

    #[inline]
    pub fn check(&self) -> Result<()> {
        match self.word().load(Acquire) {
            0 => Ok(()),
            word => Err(self.error(word as usize - 1)),
        }
    }

    #[cold]
    fn error(&self, writer: usize) -> Error {
        let mut record = [0; RECORD - CLAIM];
        self.segment.read(Self::room(writer) + CLAIM, &mut record);
        postcard::from_bytes(&record).unwrap_or_else(|_| Error::internal("the group failed"))
    }
}

/// An error too long for a record keeps its kind, its rank and the start of its message.
fn encode(mut error: Error) -> [u8; RECORD - CLAIM] {
    let mut record = [0; RECORD - CLAIM];
    if postcard::to_slice(&error, &mut record).is_err() {
        shorten(&mut error);
        let _ = postcard::to_slice(&error, &mut record);
    }
    record
}

fn shorten(error: &mut Error) {
    let texts = match error {
        Error::RankFailed { cause: Failure::Error(inner), .. } => return shorten(inner),
        Error::RankFailed { cause: Failure::Panic(text), .. } | Error::Other { message: text } => vec![text],
        Error::Invalid { reason, .. } | Error::Refused { reason } | Error::Unavailable { reason } => vec![reason],
        Error::Timeout { what, .. } | Error::AlreadyExists { what, .. } | Error::OutOfMemory { what, .. } => vec![what],
        Error::BadFile { path, reason } | Error::BadLine { path, reason, .. } => vec![path, reason],
        Error::Os { action, reason, .. } => vec![action, reason],
        Error::NotFound { what, known } => {
            known.clear();
            vec![what]
        }
        Error::Internal { reason } | Error::Assertion { message: reason } => vec![reason],
        other => {
            *other = Error::bad_argument(other.to_string());
            return shorten(other);
        }
    };
    // At four bytes a character, they fit beside a list of waiting ranks.
    let most = RECORD / 8 / texts.len();
    for text in texts.into_iter().filter(|text| text.chars().count() > most) {
        *text = text.chars().take(most).chain(['…']).collect();
    }
}

static CURRENT: Mutex<Weak<Poison>> = Mutex::new(Weak::new());

/// Names the group that this process is a rank of, for waits that know of no group.
pub(crate) fn set_current(poison: &Arc<Poison>) {
    if let Some(mut current) = lock_cache(&CURRENT) {
        *current = Arc::downgrade(poison);
    }
}

/// Undoes [`set_current`], unless another group has been named since.
pub(crate) fn clear_current(poison: &Arc<Poison>) {
    if let Some(mut current) = lock_cache(&CURRENT).filter(|current| current.as_ptr() == Arc::as_ptr(poison)) {
        *current = Weak::new();
    }
}

/// Fails if this process is a rank of a poisoned group.
pub(crate) fn check_current() -> Result<()> {
    lock_cache(&CURRENT).and_then(|current| current.upgrade()).map_or(Ok(()), |poison| poison.check())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_that_is_too_long_keeps_its_kind() {
        let missing = Error::not_found("tensor", (0..5000).map(|number| format!("name {number}")));
        for long in [Error::bad_argument("é".repeat(RECORD)), missing] {
            let kept: Error = postcard::from_bytes(&encode(long.clone())).unwrap();
            assert_eq!(std::mem::discriminant(&kept), std::mem::discriminant(&long));
        }
    }

    fn poison(writers: usize) -> Poison {
        Poison::new(Arc::new(Shared::zeroed(Poison::room(writers), "a test").unwrap()))
    }

    #[test]
    fn the_first_error_stays() {
        let poison = poison(2);
        assert_eq!(poison.check(), Ok(()));
        poison.set(1, Error::other("first"));
        poison.set(0, Error::other("second"));
        poison.set(1, Error::other("third"));
        assert_eq!(poison.check(), Err(Error::other("first")));
    }

    #[test]
    fn a_writers_second_thread_waits_for_its_first() {
        let poison = poison(1);
        poison.segment.atomic::<AtomicU32>(Poison::room(0)).store(1, Relaxed);
        std::thread::scope(|scope| {
            scope.spawn(|| {
                std::thread::sleep(Duration::from_millis(20));
                poison.segment.write(Poison::room(0) + CLAIM, &encode(Error::other("first")));
                poison.word().store(1, Release);
            });
            poison.set(0, Error::other("second"));
            assert_eq!(poison.check(), Err(Error::other("first")));
        });
    }

    #[test]
    fn a_huge_message_keeps_its_rank() {
        let poison = poison(1);
        let cause = Failure::Panic("🐝".repeat(100_000));
        poison
            .set(0, Error::RankFailed { rank: 3, pid: 1, cause, waiting: (0..256).collect(), at: "a barrier".into() });
        let text = poison.check().unwrap_err().to_string();
        assert!(text.starts_with("rank 3 (pid 1) panicked") && text.ends_with("🐝…"), "{text}");
    }
}
