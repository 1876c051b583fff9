"""The exceptions for which Python has no class of its own."""


class GroupError(RuntimeError):
    """A group has failed, and stays so. Every wait in it ends with this error."""


class RankError(GroupError):
    """A rank died, raised an exception, or left while others still needed it."""

    def __init__(self, message: str, rank: int, pid: int) -> None:
        super().__init__(message, rank, pid)
        self.rank = rank
        self.pid = pid

    def __str__(self) -> str:
        return str(self.args[0])


class SamplerError(RuntimeError):
    """One of a loader's sampler processes ended. So does the epoch, and the next starts new ones."""


class UnavailableError(RuntimeError):
    """A servable cannot take a request now, as while it restarts or drains, or its queue is full."""
