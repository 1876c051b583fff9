"""What launchers tell a process of its place among several machines."""

import hashlib
import os

# The rank and the size over all machines, after the variable that shows that this launcher is at work.
_GLOBAL = [
    ("LOCAL_WORLD_SIZE", "RANK", "WORLD_SIZE"),
    ("OMPI_COMM_WORLD_LOCAL_SIZE", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("MV2_COMM_WORLD_LOCAL_SIZE", "MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"),
    ("MPI_LOCALNRANKS", "PMI_RANK", "PMI_SIZE"),
]
# What the ranks of one job on one machine agree on. Two torchrun agents may share a machine, and each has its own.
_JOB = [
    "TORCHELASTIC_RUN_ID",
    "TORCHELASTIC_RESTART_COUNT",
    "MASTER_ADDR",
    "MASTER_PORT",
    "GROUP_RANK",
    "PMIX_NAMESPACE",
]


def is_launched() -> bool:
    """Whether anything says that this process is one of several."""
    signs = ["HIVEMEM_RANK", "HIVEMEM_SIZE", "LOCAL_RANK", *(sign for sign, _, _ in _GLOBAL)]
    return any(name in os.environ for name in signs) or os.environ.get("WORLD_SIZE", "1") != "1"


def global_place() -> tuple[int, int] | None:
    """This process's rank and the number of ranks over all machines, if its launcher says."""
    if "HIVEMEM_RANK" not in os.environ:
        for names in _GLOBAL:
            if all(name in os.environ for name in names):
                return int(os.environ[names[1]]), int(os.environ[names[2]])
    return None


def job_name() -> str:
    """A name that this job's ranks on this machine all arrive at. Failing all else, they have one parent."""
    job = [os.environ[name] for name in _JOB if name in os.environ] or [str(os.getppid())]
    return "job-" + hashlib.sha256(repr(job).encode()).hexdigest()[:24]
