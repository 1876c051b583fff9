"""Import a workload's arrays once, for all the benchmarks that need them as a dataset."""

import subprocess
from pathlib import Path


def imported(hivemem: str | Path, arrays: Path, dataset: Path, *flags: str) -> Path:
    """The folder `dataset`, which the command `hivemem` writes unless it is there already."""
    if not dataset.exists():
        subprocess.run([hivemem, "import", arrays, "--out", dataset, *flags], check=True)
    return dataset
