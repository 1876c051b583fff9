//! The names of the files that a save writes: `HINT.hm-GENERATION-NUMBER.ENDING`.
//!
//! The generation is the save's random number, so no name is ever used twice. A later save removes only such files.

use std::ffi::OsStr;

const MARK: &str = ".hm-";

pub(super) struct FileName<'a> {
    pub whole: &'a str,
    pub hint: &'a str,
    pub generation: u64,
    /// Whether it is a manifest that has yet to be renamed into place, and no array.
    pub is_draft: bool,
}

impl<'a> FileName<'a> {
    pub fn parse(name: &'a OsStr) -> Option<Self> {
        let whole = name.to_str()?;
        let (hint, rest) = whole.split_once(MARK)?;
        let (generation, rest) = rest.split_once('-')?;
        let (number, ending) = rest.split_once('.')?;
        if generation.len() != 16 || number.parse::<u64>().is_err() || !matches!(ending, "safetensors" | "json") {
            return None;
        }
        Some(Self { whole, hint, generation: u64::from_str_radix(generation, 16).ok()?, is_draft: ending == "json" })
    }
}

/// As much of an array's name as is safe in any file name.
pub(super) fn hint(name: &str) -> String {
    name.chars().take(40).map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect()
}

pub(super) fn of_array(name: &str, generation: u64, number: usize) -> String {
    format!("{}{MARK}{generation:016x}-{number}.safetensors", hint(name))
}

pub(super) fn of_draft(generation: u64, number: usize) -> String {
    format!("manifest{MARK}{generation:016x}-{number}.json")
}
