"""Run programs in turn, so that a change in the machine's speed falls on all of them alike."""

import json
import os
import statistics
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

Command = Sequence[str | Path]
Figures = dict[str, float]

# Keeps freed memory in the heap, on huge pages. It makes DGL's loader over twice as fast.
TUNED = ["env", "GLIBC_TUNABLES=glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=17179869184:glibc.malloc.hugetlb=1"]


def figures(command: Command) -> Figures:
    """The numbers in the JSON object on the last line that a command prints."""
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, timeout=900)
    return {
        key: value for key, value in json.loads(done.stdout.splitlines()[-1]).items() if type(value) in (int, float)
    }


def medians(commands: Mapping[str, Command], rounds: int, first: Mapping[str, Figures] = {}) -> dict[str, Figures]:
    """Each command's median figures, where `first` has those of an earlier round. Each run is shown on standard error."""
    runs: dict[str, list[Figures]] = {name: [first[name]] if first else [] for name in commands}
    for _ in range(rounds):
        for name, command in commands.items():
            runs[name].append(figures(command))
            print(name, runs[name][-1], file=sys.stderr)
    return {name: {key: statistics.median(run[key] for run in seen) for key in seen[0]} for name, seen in runs.items()}


def cores() -> int:
    return len(os.sched_getaffinity(0))
