"""Maps a host's tensor by the plain handshake, with nothing but the standard library.

`python plain_client.py HOST [POSITION VALUE]` prints the host's only tensor, after writing any VALUE at POSITION.
"""

import mmap
import os
import socket
import struct
import sys
from typing import Any

# The codes of `memoryview`, which has none for 16-bit floats, and so shows their bits.
CODES = {"bool": "?", "u8": "B", "i8": "b", "i16": "h", "i32": "i", "i64": "q", "f32": "f", "f64": "d"}
GREETING = b"hivemap\x01"


def attach(host: str, name: str = "", group: str = "", user: int | None = None) -> tuple[Any, tuple[int, ...]]:
    """The tensor's elements in row-major order, as a `memoryview`, and its shape. `user` is the host's."""
    user = os.geteuid() if user is None else user
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as link:
        link.settimeout(20)
        link.connect(host if "/" in host else f"\0hivemem/{user}/{host}")
        _, listener, _ = struct.unpack("iII", link.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
        if listener != user:
            raise PermissionError(f"{host} is held by user {listener}, and not by user {user}")
        link.send(GREETING + (f"{group}\0{name}" if group else name).encode())
        answer, descriptors, _, _ = socket.recv_fds(link, 4096, 1)
    if not answer.startswith(GREETING):
        raise ConnectionRefusedError(f"{host} is no host, or does not let this user in")
    kind, dtype = answer[8:9], answer[12:16].rstrip(b"\0").decode()
    if kind == b"E":
        raise LookupError(answer[16:].decode())

    offset, length, *shape = struct.unpack(f"<{len(answer) // 8 - 2}Q", answer[16:])
    flags = mmap.MAP_PRIVATE if kind == b"F" else mmap.MAP_SHARED
    protection = mmap.PROT_READ | (mmap.PROT_WRITE if kind == b"W" else 0)
    try:
        memory = mmap.mmap(descriptors[0], 0, flags, protection)
    finally:
        os.close(descriptors[0])
    elements: Any = memoryview(memory)[offset : offset + length]
    return elements.cast(CODES.get(dtype, "H")), tuple(shape)


if __name__ == "__main__":
    elements, shape = attach(sys.argv[1])
    if len(sys.argv) > 3:
        elements[int(sys.argv[2])] = (float if elements.format in "fd" else int)(sys.argv[3])
    print("the plain client sees", elements.tolist(), "in shape", shape)
