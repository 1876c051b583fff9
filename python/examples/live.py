"""Attaches to the counters of `ffi/examples/live.c`, adds 10 to the second, and waits for the third."""

import sys
import time

import hivemem

counters = hivemem.Tensor.attach(sys.argv[1] if len(sys.argv) > 1 else "counters")
counters.push([1], [10], "add")
print("attached", flush=True)
while not counters[2]:
    time.sleep(0.01)
print("Python sees", counters[:].tolist())
