//! Rows that stay in a file.
//!
//! They are read and not mapped, since a mapping answers a disk error or a truncated file with SIGBUS.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::FileExt;
use std::slice;

use nix::fcntl::PosixFadviseAdvice::POSIX_FADV_RANDOM;
use nix::fcntl::{FcntlArg, OFlag, fcntl, posix_fadvise};

use crate::os::memory::mapping::{Advice, Mapping, READ_WRITE};
use crate::os::sync::parallel;

/// A read that bypasses the page cache starts and ends on a multiple of this.
const PAGE: usize = 4096;
/// A disk moves about so many bytes in the time that one more request takes, so a smaller gap is read through.
const LARGEST_GAP_ON_DISK: usize = 32 << 10;
const LONGEST_RUN: usize = 256 << 10;
/// Each read in flight has a thread, which is started only for so many runs.
const MOST_IN_FLIGHT: usize = 16;
const RUNS_FOR_A_THREAD: usize = 8;

#[derive(Debug)]
pub(crate) struct RowFile {
    file: File,
}

/// Where rows lie in a file.
pub(crate) struct Table {
    /// The offset of the first.
    pub start: usize,
    /// Of all of them.
    pub bytes: usize,
    pub row_bytes: usize,
    /// Only whole blocks of this size are read, counted from `start`. The last may be shorter.
    pub block_bytes: usize,
}

impl Table {
    /// The bytes of the blocks that a row lies in.
    fn blocks_of(&self, id: i64) -> Range<usize> {
        let first = id as usize * self.row_bytes;
        first - first % self.block_bytes..(first + self.row_bytes).next_multiple_of(self.block_bytes).min(self.bytes)
    }
}

/// Rows that are read in one call.
struct Run<'a> {
    ids: &'a [i64],
    out: &'a mut [u8],
    /// Within the table.
    bytes: Range<usize>,
}

impl RowFile {
    pub fn new(file: File) -> Self {
        // The kernel's own guesses would push wanted pages out. Advice that it refuses only costs speed.
        let _ = posix_fadvise(&file, 0, 0, POSIX_FADV_RANDOM);
        Self { file }
    }

    pub fn descriptor(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }

    /// Has all later reads bypass the page cache, in every process that gets this descriptor, if the file system
    /// allows it. A file that cannot stay in that cache only churns it, which costs more than the reads do.
    pub fn bypass_page_cache(&self) {
        let try_read = || {
            PageBuffer::new(2 * PAGE).and_then(|mut pages| self.file.read_at(&mut pages.bytes()[PAGE..], PAGE as u64))
        };
        if fcntl(&self.file, FcntlArg::F_SETFL(OFlag::O_DIRECT)).is_ok() && try_read().is_err() {
            let _ = fcntl(&self.file, FcntlArg::F_SETFL(OFlag::empty()));
        }
    }

    /// Copies the rows `ids`, which ascend, to `out`, and gives the number of bytes that were read for them.
    ///
    /// Before a row is copied, `verify` is shown the blocks that it lies in, with their offset in the table.
    pub fn read(
        &self,
        table: &Table,
        ids: &[i64],
        out: &mut [u8],
        verify: &(dyn Fn(usize, &[u8]) -> io::Result<()> + Sync),
    ) -> io::Result<usize> {
        let is_direct = fcntl(&self.file, FcntlArg::F_GETFL)? & OFlag::O_DIRECT.bits() != 0;
        let (largest_gap, alignment) = if is_direct { (LARGEST_GAP_ON_DISK, PAGE) } else { (PAGE, 1) };
        let runs = runs(table, ids, out, largest_gap);
        let longest = runs.iter().map(|run| run.bytes.len()).fold(0, usize::max);
        let threads = runs.len().div_ceil(RUNS_FOR_A_THREAD).clamp(1, MOST_IN_FLIGHT);
        let read_run = |buffer: &mut io::Result<PageBuffer>, Run { ids, out, bytes }| {
            let buffer = buffer.as_mut().map_err(|error| io::Error::from(error.kind()))?.bytes();
            let (start, end) = (table.start + bytes.start, table.start + bytes.end);
            let aligned = start - start % alignment..end.next_multiple_of(alignment);
            self.read_at_least(&mut buffer[..aligned.len()], aligned.start, end - aligned.start)?;
            let (read, mut verified) = (&buffer[start - aligned.start..], bytes.start);
            for (&id, out) in ids.iter().zip(out.chunks_exact_mut(table.row_bytes)) {
                let blocks = table.blocks_of(id);
                let first = verified.max(blocks.start);
                verify(first, &read[first - bytes.start..blocks.end - bytes.start])?;
                verified = blocks.end;
                out.copy_from_slice(&read[id as usize * table.row_bytes - bytes.start..][..table.row_bytes]);
            }
            Ok(aligned.len())
        };
        let sizes: io::Result<_> = parallel::map_with(threads, runs, || PageBuffer::new(longest + 2 * PAGE), read_run);
        Ok(sizes?.into_iter().sum())
    }

    /// The file may end before `out` does, but not within the `needed` bytes.
    fn read_at_least(&self, out: &mut [u8], at: usize, needed: usize) -> io::Result<()> {
        let mut done = 0;
        while done < needed {
            match self.file.read_at(&mut out[done..], (at + done) as u64) {
                Ok(count) if count > 0 => done += count,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                // Past a short read, a direct one is no longer aligned.
                Err(error) if error.kind() != ErrorKind::InvalidInput || done == 0 => return Err(error),
                _ => return Err(ErrorKind::UnexpectedEof.into()),
            }
        }
        Ok(())
    }
}

/// Rows of no bytes are in no run.
fn runs<'a>(table: &Table, mut ids: &'a [i64], mut out: &'a mut [u8], largest_gap: usize) -> Vec<Run<'a>> {
    let (mut runs, row_bytes) = (Vec::new(), table.row_bytes);
    while let (Some(&first), 1..) = (ids.first(), row_bytes) {
        let distance = |from: i64, to: i64| (to - from) as usize * row_bytes;
        let is_near = |pair: &&[i64]| {
            distance(pair[0], pair[1]) < row_bytes + largest_gap && distance(first, pair[1]) + row_bytes <= LONGEST_RUN
        };
        let count = 1 + ids.windows(2).take_while(is_near).count();
        let (run, rows);
        (run, ids) = ids.split_at(count);
        (rows, out) = out.split_at_mut(count * row_bytes);
        runs.push(Run {
            ids: run,
            out: rows,
            bytes: table.blocks_of(first).start..table.blocks_of(run[count - 1]).end,
        });
    }
    runs
}

/// Memory that a disk may write to. A fork during such a read could leave the bytes with the child, so none gets it.
struct PageBuffer(Mapping);

impl PageBuffer {
    fn new(bytes: usize) -> io::Result<Self> {
        let mapping = Mapping::anonymous(bytes, READ_WRITE)?;
        mapping.advise(0..mapping.len(), Advice::DontFork)?;
        Ok(Self(mapping))
    }

    fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the mapping is private and writable, and `&mut self` is the only way to it.
        unsafe { slice::from_raw_parts_mut(self.0.start(), self.0.len()) }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn rows_of_any_width_and_spacing_are_those_of_the_file_with_or_without_the_page_cache() {
        let mut rng = fastrand::Rng::with_seed(1);
        let (mut bytes, file) = (vec![0; (3 << 20) + 5], tempfile::tempfile().unwrap());
        rng.fill(&mut bytes);
        file.write_all_at(&bytes, 8).unwrap();
        let file = RowFile::new(file);
        for _ in 0..2 {
            for row_bytes in [1, 400, PAGE, LONGEST_RUN + 1] {
                for count in [0, 1, 30, 31, 20_000] {
                    let rows = (bytes.len() / row_bytes) as i64;
                    let ids =
                        Vec::from_iter(BTreeSet::from_iter((0..count).map(|_| rng.i64(0..rows + 1).min(rows - 1))));
                    let mut found = vec![0; ids.len() * row_bytes];
                    let table = Table { start: 8, bytes: bytes.len(), row_bytes, block_bytes: [1, 1024][count % 2] };
                    let verify = |at: usize, read: &[u8]| {
                        assert!(read.is_empty() || at.is_multiple_of(table.block_bytes));
                        assert!(*read == bytes[at..][..read.len()]);
                        Ok(())
                    };
                    assert!(file.read(&table, &ids, &mut found, &verify).unwrap() >= found.len());
                    let mut pairs = found.chunks(row_bytes).zip(ids);
                    assert!(pairs.all(|(row, id)| *row == bytes[id as usize * row_bytes..][..row_bytes]));
                }
            }
            let past_the_end = Table { start: 16, bytes: bytes.len(), row_bytes: 1, block_bytes: 1 };
            let read = file.read(&past_the_end, &[bytes.len() as i64 - 1], &mut [0], &|_, _| Ok(()));
            assert_eq!(read.unwrap_err().kind(), ErrorKind::UnexpectedEof);
            file.bypass_page_cache();
        }
    }
}
