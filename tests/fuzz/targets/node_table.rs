//! Node tables as text.
#![no_main]

use hivemem::Import;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    hivemem_fuzz::check(bytes, |file| {
        let edges = file.with_file_name("edges");
        std::fs::write(&edges, "1,2\n").unwrap();
        Import::new(edges).nodes(None, file).allow_missing_nodes(true)
    });
});
