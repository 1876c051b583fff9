"""A process's place among those that load together."""

from dataclasses import dataclass
from enum import Enum


class DistRole(Enum):
    WORKER = 1


@dataclass
class DistContext:
    """PyG's description of a process's place among the ranks."""

    rank: int
    global_rank: int
    world_size: int
    global_world_size: int
    group_name: str
    role: DistRole = DistRole.WORKER

    @property
    def worker_name(self) -> str:
        """The group's name and the rank's number, as PyG joins them."""
        return f"{self.group_name}-{self.rank}"
