//! Matrix Market files, with a banner that the first byte chooses.
#![no_main]

use hivemem::Import;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let kinds = ["pattern general", "real symmetric", "integer skew-symmetric", ""];
    let Some((first, rest)) = bytes.split_first() else { return };
    let banner = format!("%%MatrixMarket matrix coordinate {}", kinds[usize::from(*first) % kinds.len()]);
    hivemem_fuzz::check(&[banner.as_bytes(), rest].concat(), |file| Import::new(file));
});
