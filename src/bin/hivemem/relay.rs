//! Passing on ranks' output, with the rank's number ahead of each line.

use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::AsFd;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::JoinHandle;

use hivemem::binding::{Context, start_thread};
use nix::poll::{PollFd, PollFlags, poll};

/// A longer line is broken.
const LONGEST_LINE: usize = 1 << 20;
/// More than a pipe holds. What comes after that is from a process that has outlived its rank.
const MOST_AFTER_THE_END: usize = 2 << 20;

/// Dropping it passes on what the ranks, which have ended, left in the pipes.
#[derive(Default)]
pub struct Relays {
    threads: Vec<JoinHandle<io::Result<()>>>,
    ended: Arc<AtomicBool>,
}

impl Relays {
    /// A pipe that leads to `out`, each of whose writes is whole.
    pub fn open(&mut self, rank: usize, out: impl Write + Send + 'static) -> hivemem::Result<PipeWriter> {
        let ((reader, writer), ended) = (io::pipe().cannot("open a pipe for a rank's output")?, self.ended.clone());
        self.threads.push(start_thread("hivemem-relay", move || relay(&format!("[{rank}] "), reader, out, &ended))?);
        Ok(writer)
    }
}

impl Drop for Relays {
    fn drop(&mut self) {
        self.ended.store(true, Relaxed);
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }
}

fn relay(label: &str, mut pipe: PipeReader, mut out: impl Write, ended: &AtomicBool) -> io::Result<()> {
    let mut pass_on =
        |line: &[u8], end: &[u8]| out.write_all(&[label.as_bytes(), line, end].concat()).and_then(|()| out.flush());
    let (mut block, mut line, mut late) = (vec![0; 64 << 10], Vec::new(), 0);
    while late < MOST_AFTER_THE_END {
        let has_ended = ended.load(Relaxed);
        let is_ready = poll(&mut [PollFd::new(pipe.as_fd(), PollFlags::POLLIN)], 100u8) == Ok(1);
        let len = if is_ready { pipe.read(&mut block)? } else { 0 };
        if len == 0 && (is_ready || has_ended) {
            break;
        }
        late += if has_ended { len } else { 0 };
        for (at, &byte) in block[..len].iter().enumerate() {
            line.push(byte);
            // A progress bar ends its lines with a return alone.
            if byte == b'\n' || byte == b'\r' && block[..len].get(at + 1) != Some(&b'\n') {
                pass_on(&std::mem::take(&mut line), b"")?;
            } else if line.len() >= LONGEST_LINE {
                pass_on(&std::mem::take(&mut line), b"\n")?;
            }
        }
    }
    if line.is_empty() { Ok(()) } else { pass_on(&line, b"\n") }
}
