//! Edge lists as text.
#![no_main]

use hivemem::{Format, Import};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    hivemem_fuzz::check(bytes, |file| Import::new(file).format(Format::Text).undirected(bytes.len().is_multiple_of(2)));
});
