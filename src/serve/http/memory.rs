//! The one limit on the memory of bodies that are coming in, and of answers that are yet to be read.

use std::io::{self, Write};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::{Duration, Instant};

use bytesize::ByteSize;
use hyper::body::Bytes;
use tokio::task::AbortHandle;

use crate::error::{Error, Result};
use crate::os::sync::parallel::lock;
use crate::serve::servable::Servable;

/// Memory is counted in these. A request that needs only one is never refused, since the limit on connections
/// bounds those.
const UNIT: usize = 16 << 10;

/// The way to close a connection, once its task has started.
pub(super) type Connection = Arc<OnceLock<AbortHandle>>;

pub(super) struct Memory {
    most: usize,
    timeout: Duration,
    reserved: Mutex<usize>,
    unread: Mutex<Vec<Unread>>,
}

struct Unread {
    since: Instant,
    /// It is gone once the answer has been sent.
    reservation: Weak<Reservation>,
    connection: Connection,
}

/// One request's part of the memory, from its body's first byte to its answer's last.
pub(super) struct Reservation {
    memory: Arc<Memory>,
    bytes: usize,
}

impl Memory {
    pub fn new(servable: &Servable) -> Arc<Self> {
        let (most, timeout) = (servable.max_queue_bytes.max(servable.http.max_body), servable.http.timeout);
        Arc::new(Self { most, timeout, reserved: Mutex::default(), unread: Mutex::default() })
    }

    pub fn reservation(self: &Arc<Self>) -> Reservation {
        Reservation { memory: self.clone(), bytes: 0 }
    }

    /// A client that reads a little now and then meets no other timeout, and could keep its memory for ever.
    fn disconnect_slow_readers(&self) {
        let is_slow = |unread: &mut Unread| unread.since.elapsed() > self.timeout;
        let slow = Vec::from_iter(lock(&self.unread).extract_if(.., is_slow));
        let slow = slow.iter().filter(|unread| unread.reservation.strong_count() > 0);
        slow.filter_map(|unread| unread.connection.get()).for_each(AbortHandle::abort);
    }
}

impl Reservation {
    /// Makes it `bytes` in all. A request that is alone gets any amount.
    #[inline]
    pub fn resize(&mut self, bytes: usize) -> Result<()> {
        let bytes = if bytes > UNIT { bytes.next_multiple_of(UNIT) } else { 0 };
        if bytes == self.bytes { Ok(()) } else { self.change_to(bytes) }
    }

    fn change_to(&mut self, bytes: usize) -> Result<()> {
        let mut reserved = lock(&self.memory.reserved);
        let others = *reserved - self.bytes;
        let fits = bytes < self.bytes || others == 0 || others + bytes <= self.memory.most;
        // One that fails gives up its part at once, so that two cannot fail each other.
        self.bytes = if fits { bytes } else { 0 };
        *reserved = others + self.bytes;
        drop(reserved);
        if fits {
            return Ok(());
        }
        self.memory.disconnect_slow_readers();
        Err(Error::unavailable(format!(
            "other requests and their unread answers take {} of the {} that max_queue_bytes allows; try again later",
            ByteSize(others as u64),
            ByteSize(self.memory.most as u64)
        )))
    }

    /// An answer's body, which keeps this reservation until it has been sent.
    pub fn into_answer(self, body: Vec<u8>, connection: &Connection) -> Bytes {
        if self.bytes == 0 {
            return body.into();
        }
        let reservation = Arc::new(self);
        let mut unread = lock(&reservation.memory.unread);
        unread.retain(|unread| unread.reservation.strong_count() > 0);
        let (since, connection) = (Instant::now(), connection.clone());
        unread.push(Unread { since, reservation: Arc::downgrade(&reservation), connection });
        drop(unread);
        Bytes::from_owner(Answer { body, _reservation: reservation })
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let _ = self.resize(0);
    }
}

struct Answer {
    body: Vec<u8>,
    _reservation: Arc<Reservation>,
}

impl AsRef<[u8]> for Answer {
    fn as_ref(&self) -> &[u8] {
        &self.body
    }
}

/// Bytes that grow only after `reserve` has agreed to their new length.
pub(super) struct Limited<F> {
    pub bytes: Vec<u8>,
    reserve: F,
}

impl<F: FnMut(usize) -> Result<()>> Limited<F> {
    pub fn new(reserve: F) -> Self {
        Self { bytes: Vec::with_capacity(128), reserve }
    }

    #[inline]
    pub fn extend(&mut self, part: &[u8]) -> Result<()> {
        (self.reserve)(self.bytes.len() + part.len()).map(|()| self.bytes.extend_from_slice(part))
    }
}

/// Its errors can be [downcast](io::Error::downcast) to those of `reserve`.
impl<F: FnMut(usize) -> Result<()>> Write for Limited<F> {
    fn write(&mut self, part: &[u8]) -> io::Result<usize> {
        self.write_all(part).map(|()| part.len())
    }

    #[inline]
    fn write_all(&mut self, part: &[u8]) -> io::Result<()> {
        self.extend(part).map_err(io::Error::other)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
