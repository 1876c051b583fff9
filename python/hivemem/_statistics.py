"""What a loader's batches have cost, where their rows are not all in memory."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class LoaderStatistics:
    """Totals over those of a loader's tensors that are on disk or sharded."""

    rows: int
    """The rows that batches have needed."""
    hits: int
    """Those of them that are kept in this machine's memory."""
    hit_rate: float
    """The share of the rows that were hits. It is 1 if there were no rows."""
    bytes_read: int
    """What has been read from files for the others, with the gaps between rows that are read together."""
    requests: int
    """The requests to other machines."""
    bytes_sent: int
    """The size of those requests."""
    bytes_received: int
    """The size of their replies."""
    resident_bytes: int
    """The memory that the tensors' kept rows take."""
    memory_budget: int
    """The budget of the tensors on disk."""
