//! Keeping each rank's output apart.

use std::fs::File;
use std::io::{Read, Seek};

use crate::error::{Context, Result};

/// A file with no name for each rank, which takes its standard output and error.
pub(super) struct Outputs(Vec<File>);

impl Outputs {
    pub fn new(ranks: usize) -> Result<Self> {
        let files: Result<_, _> = (0..ranks).map(|_| tempfile::tempfile()).collect();
        files.map(Self).cannot("make a file for a rank's output")
    }

    pub fn of(&self, rank: usize) -> Result<File> {
        self.0[rank].try_clone().cannot("open a rank's output")
    }

    /// Rank after rank, with `[RANK]` ahead of each line that is `wanted`.
    pub fn text(self, wanted: impl Fn(&str) -> bool) -> Result<String> {
        let mut text = String::new();
        for (rank, mut file) in self.0.into_iter().enumerate() {
            let mut bytes = Vec::new();
            file.rewind().and_then(|()| file.read_to_end(&mut bytes)).cannot("read a rank's output")?;
            let output = String::from_utf8_lossy(&bytes);
            text.extend(output.lines().filter(|line| wanted(line)).map(|line| format!("[{rank}] {line}\n")));
        }
        Ok(text)
    }
}
