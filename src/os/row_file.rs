//! Rows that stay in a file, and go through the page cache.
//!
//! They are read and not mapped, since a mapping answers a disk error or a truncated file with SIGBUS.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::FileExt;

use nix::fcntl::PosixFadviseAdvice::{POSIX_FADV_RANDOM, POSIX_FADV_WILLNEED};
use nix::fcntl::posix_fadvise;

/// Rows are read in one call if less than this lies between them, since no whole page can.
const LARGEST_GAP: usize = 4096;
/// The kernel reads no more than this ahead at one request, unless the device is set to.
const LONGEST_RUN: usize = 128 << 10;
/// So many runs are on their way from the disk while one is copied.
const AHEAD: usize = 128;

#[derive(Debug)]
pub(crate) struct RowFile(File);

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

    /// Shows `take` each position in `ids` with its row, of the table that starts at byte `start`. The
    /// rows come in the order of the file, and are aligned for any element.
    pub fn read(
        &self,
        start: usize,
        row_bytes: usize,
        ids: &[i64],
        mut take: impl FnMut(usize, &[u8]),
    ) -> io::Result<()> {
        let mut rows = Vec::from_iter(ids.iter().copied().zip(0..));
        rows.sort_unstable_by_key(|&(id, _)| id);
        let runs = runs(&rows, row_bytes);
        let longest = runs.iter().map(|run| run.bytes.len()).fold(0, usize::max);
        let (mut block, mut later) = (vec![0u64; longest.div_ceil(8)], runs.iter().skip(1));
        let announce = |Run { bytes, .. }: &Run| {
            let _ = posix_fadvise(&self.0, (start + bytes.start) as _, bytes.len() as _, POSIX_FADV_WILLNEED);
        };
        later.by_ref().take(AHEAD).for_each(announce);
        for Run { rows, bytes } in &runs {
            let block = &mut bytemuck::cast_slice_mut(&mut block)[..bytes.len()];
            self.0.read_exact_at(block, (start + bytes.start) as u64)?;
            later.next().map(announce);
            rows.iter().for_each(|&(id, at)| take(at, &block[id as usize * row_bytes - bytes.start..][..row_bytes]));
        }
        Ok(())
    }
}

/// `rows` are sorted. Rows of no bytes are in no run.
fn runs(mut rows: &[(i64, usize)], row_bytes: usize) -> Vec<Run<'_>> {
    let (mut runs, place) = (Vec::new(), |&(id, _): &(i64, usize)| id as usize * row_bytes);
    while let Some(first) = rows.first().filter(|_| row_bytes > 0).map(place) {
        let is_near = |pair: &&[(i64, usize)]| {
            place(&pair[1]) < place(&pair[0]) + row_bytes + LARGEST_GAP
                && place(&pair[1]) + row_bytes <= first + LONGEST_RUN
        };
        let run;
        (run, rows) = rows.split_at(1 + rows.windows(2).take_while(is_near).count());
        runs.push(Run { rows: run, bytes: first..place(&run[run.len() - 1]) + row_bytes });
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
            for count in [0, 1, 300, 20_000].map(|count| count.min((16 << 20) / row_bytes)) {
                let ids = Vec::from_iter((0..count).map(|_| rng.i64(0..(bytes.len() / row_bytes) as i64)));
                let mut found = vec![Vec::new(); count];
                file.read(8, row_bytes, &ids, |at, row| found[at].extend_from_slice(row)).unwrap();
                assert!(found.iter().zip(ids).all(|(row, id)| *row == bytes[id as usize * row_bytes..][..row_bytes]));
            }
        }
    }
}
