//! METIS graph files.
#![no_main]

use hivemem::{Format, Import};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    hivemem_fuzz::check(bytes, |file| Import::new(file).format(Format::Metis));
});
