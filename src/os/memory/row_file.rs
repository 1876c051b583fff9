//! Rows that stay in a file, and go through the page cache.
//!
//! They are read and not mapped, since a mapping answers a disk error or a truncated file with SIGBUS.

use std::fs::File;
use std::io::{self, IoSliceMut};
use std::ops::Range;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::FileExt;

use nix::fcntl::PosixFadviseAdvice::{POSIX_FADV_RANDOM, POSIX_FADV_WILLNEED};
use nix::fcntl::posix_fadvise;
use rustix::io::{ReadWriteFlags, preadv2};

/// Rows are read in one call if less than this lies between them, since no whole page can.
const LARGEST_GAP: usize = 4096;
/// The kernel reads no more than this ahead at one request, unless the device is set to.
const LONGEST_RUN: usize = 128 << 10;
/// So many runs are on their way from the disk while one is copied.
const AHEAD: usize = 128;

#[derive(Debug)]
pub(crate) struct RowFile(File);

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

/// Rows that are read together, and their bytes in the table.
struct Run<'a> {
    rows: &'a [(i64, usize)],
    bytes: Range<usize>,
}

impl RowFile {
    pub fn new(file: File) -> Self {
        // The kernel's own guesses would push wanted pages out. Advice that it refuses only costs speed.
        let _ = posix_fadvise(&file, 0, 0, POSIX_FADV_RANDOM);
        Self(file)
    }

    pub fn descriptor(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }

    /// Shows `take` each position in `ids` with its row. The rows come in the order of the file, and are aligned for
    /// any element. Before that, `verify` is shown the blocks that they lie in, with their offset in the table.
    pub fn read(
        &self,
        table: &Table,
        ids: &[i64],
        mut verify: impl FnMut(usize, &[u8]) -> io::Result<()>,
        mut take: impl FnMut(usize, &[u8]),
    ) -> io::Result<()> {
        let mut rows = Vec::from_iter(ids.iter().copied().zip(0..));
        rows.sort_unstable_by_key(|&(id, _)| id);
        let (runs, row_bytes) = (runs(&rows, table), table.row_bytes);
        let longest = runs.iter().map(|run| run.bytes.len()).fold(0, usize::max);
        let mut buffer = vec![0u64; longest.div_ceil(8)];
        let announce = |Run { bytes, .. }: &Run| {
            let _ = posix_fadvise(&self.0, (table.start + bytes.start) as _, bytes.len() as _, POSIX_FADV_WILLNEED);
        };
        // While all is cached, a run takes one system call. From the first that is not, later ones are announced.
        let mut is_cached = true;
        for (number, Run { rows, bytes }) in runs.iter().enumerate() {
            let (read, at) =
                (&mut bytemuck::cast_slice_mut(&mut buffer)[..bytes.len()], (table.start + bytes.start) as u64);
            if is_cached && !self.read_cached(read, at) {
                is_cached = false;
                runs[number + 1..].iter().take(AHEAD).for_each(announce);
            }
            if !is_cached {
                self.0.read_exact_at(read, at)?;
                runs.get(number + 1 + AHEAD).map(announce);
            }
            verify(bytes.start, read)?;
            rows.iter().for_each(|&(id, at)| take(at, &read[id as usize * row_bytes - bytes.start..][..row_bytes]));
        }
        Ok(())
    }

    /// Fills `out` if that takes no wait for the disk, and says so.
    fn read_cached(&self, out: &mut [u8], at: u64) -> bool {
        let len = out.len();
        preadv2(&self.0, &mut [IoSliceMut::new(out)], at, ReadWriteFlags::NOWAIT) == Ok(len)
    }
}

/// `rows` are sorted. Rows of no bytes are in no run.
fn runs<'a>(mut rows: &'a [(i64, usize)], table: &Table) -> Vec<Run<'a>> {
    let Table { row_bytes, block_bytes, .. } = *table;
    if row_bytes == 0 {
        return Vec::new();
    }
    let (mut runs, place) = (Vec::new(), |&(id, _): &(i64, usize)| id as usize * row_bytes);
    while let Some(first) = rows.first().map(place) {
        let is_near = |pair: &&[(i64, usize)]| {
            place(&pair[1]) < place(&pair[0]) + row_bytes + LARGEST_GAP
                && place(&pair[1]) + row_bytes <= first + LONGEST_RUN
        };
        let run;
        (run, rows) = rows.split_at(1 + rows.windows(2).take_while(is_near).count());
        let end = (place(&run[run.len() - 1]) + row_bytes).next_multiple_of(block_bytes).min(table.bytes);
        runs.push(Run { rows: run, bytes: first - first % block_bytes..end });
    }
    runs
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_of_any_width_and_spacing_are_those_of_the_file() {
        let mut rng = fastrand::Rng::with_seed(1);
        let (mut bytes, file) = (vec![0; 3 << 20], tempfile::tempfile().unwrap());
        rng.fill(&mut bytes);
        file.write_all_at(&bytes, 8).unwrap();
        let file = RowFile::new(file);
        for row_bytes in [1, 400, LARGEST_GAP, LONGEST_RUN + 1] {
            for count in [0, 1, 300, 301, 20_000].map(|count| count.min((16 << 20) / row_bytes)) {
                let ids = Vec::from_iter((0..count).map(|_| rng.i64(0..(bytes.len() / row_bytes) as i64)));
                let mut found = vec![Vec::new(); count];
                let table = Table { start: 8, bytes: bytes.len(), row_bytes, block_bytes: [1, 1024][count % 2] };
                let verify = |at: usize, read: &[u8]| {
                    assert!(at.is_multiple_of(table.block_bytes) && *read == bytes[at..][..read.len()]);
                    Ok(())
                };
                file.read(&table, &ids, verify, |at, row| found[at].extend_from_slice(row)).unwrap();
                assert!(found.iter().zip(ids).all(|(row, id)| *row == bytes[id as usize * row_bytes..][..row_bytes]));
            }
        }
    }
}
