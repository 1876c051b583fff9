"""The Python rank of the group in test_languages.py. It uses only ctypes, and maps the segment by itself."""

import ctypes
import mmap
import os
import sys
from ctypes import byref, c_int64, c_size_t, c_void_p

I64, SUM = 6, 0
library = ctypes.CDLL(sys.argv[1])
library.hivemem_last_error.restype = ctypes.c_char_p


class Segment(ctypes.Structure):
    _fields_ = [("offset", c_size_t), ("length", c_size_t), ("descriptor", ctypes.c_int), ("frozen", ctypes.c_bool)]


def call(name, *arguments, out=None):
    if getattr(library, f"hivemem_{name}")(*arguments, *([] if out is None else [byref(out)])):
        raise RuntimeError(library.hivemem_last_error().decode())
    return out


def memfd_of(segment):
    file = os.fstat(segment.descriptor)
    return f"{file.st_dev}:{file.st_ino}"


index = int(os.environ["HIVEMEM_RANK"])
rank, store = call("join", b"languages", None, out=c_void_p()), call("store_new", out=c_void_p())
data = call("dataset_attach", os.environb[b"HIVEMEM_DATASET"], out=c_void_p())
call("store_init_data", store, rank, None, b"marks", I64, byref(c_size_t(4)), c_size_t(1), None)
mutable = call("tensor_segment", call("store_tensor", store, None, b"marks", out=c_void_p()), out=Segment())
frozen = call("tensor_segment", call("dataset_tensor", data, None, b"x", out=c_void_p()), out=Segment())

marks = (c_int64 * 4).from_buffer(mmap.mmap(mutable.descriptor, mutable.offset + mutable.length), mutable.offset)
marks[index] = os.getpid()
call("rank_barrier", rank)
seen, total = ",".join(map(str, marks)), c_int64(1 << index)
call("rank_all_reduce", rank, I64, byref(total), c_size_t(1), SUM)
print("Python", os.getpid(), seen, total.value, memfd_of(mutable), memfd_of(frozen))
call("rank_leave", rank)
