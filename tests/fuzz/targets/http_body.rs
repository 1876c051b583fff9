//! The body of an inference request. The first byte chooses the dtype, and a NUL ends the JSON of a binary body.
#![no_main]

use hivemem::binding::DTYPES;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&dtype, rest)) = bytes.split_first() else { return };
    let json_len = rest.iter().position(|&byte| byte == 0);
    let body = json_len.map_or(rest.to_vec(), |len| [&rest[..len], &rest[len + 1..]].concat());
    hivemem::serve::echo_body(DTYPES[usize::from(dtype) % DTYPES.len()], &body, json_len);
});
