"""Messages between Python and the other languages."""

import os
import pickle
import subprocess

import hivemem
import pytest
from conftest import DEV, TIMEOUT

ECHO_IN_C = """
#include <hivemem/testing.h>
#include <stdlib.h>
static hivemem_status echo(const char *group) {
    hivemem_rank *rank;
    hivemem_array *message;
    hivemem_view view;
    HIVEMEM_TRY(hivemem_join_as(group, 1, 2, NULL, &rank));
    while (hivemem_rank_receive(rank, 0, &message) == HIVEMEM_OK) {
        HIVEMEM_TRY(hivemem_array_view(message, &view));
        HIVEMEM_TRY(hivemem_rank_send(rank, 0, view.data, view.len));
    }
    puts(hivemem_last_error());
    return hivemem_rank_leave(rank);
}
int main(int count, char **words) { return count < 2 || echo(words[1]); }
"""
ECHO_IN_RUST = """
fn main() -> hivemem::Result<()> {
    let rank = hivemem::Group::builder(2).rank(1).join(&std::env::args().nth(1).unwrap())?;
    loop {
        match rank.receive::<Vec<u8>>(0) {
            Ok(message) => rank.send(0, &message)?,
            Err(error) => break println!("{error}"),
        }
    }
    rank.leave()
}
"""


@pytest.mark.parametrize("language", ["C", "Rust"])
def test_bytes_come_back_unchanged_and_a_pickle_is_named(language, empty):
    if language == "C":
        (empty.path / "echo.c").write_text(ECHO_IN_C)
        program = empty.compile(empty.path / "echo.c")
    else:
        (empty.path / "echo.rs").write_text(ECHO_IN_RUST)
        library = ["--extern", f"hivemem={DEV}/libhivemem.rlib", "-L", DEV / "deps"]
        empty.run("rustc", "--edition=2024", *library, "echo.rs", env=os.environ)
        program = empty.path / "echo"
    name = f"echo-{os.getpid()}"
    with subprocess.Popen([program, name], stdout=subprocess.PIPE, text=True) as peer:
        try:
            with hivemem.join(name, index=0, size=2, timeout=TIMEOUT) as rank:
                for sent in (
                    b"",
                    bytes(range(256)) * 5000,
                    pickle.dumps([1]),
                    bytearray(b"a\0"),
                    memoryview(b"abcd")[::2],
                ):
                    rank.send(1, sent)
                    received = rank.receive(1)
                    assert type(received) is bytes and received == bytes(sent)
                rank.send(1, {"no": "bytes"})
            assert "holds pickled Python values" in peer.communicate(timeout=TIMEOUT)[0]
        finally:
            peer.kill()
