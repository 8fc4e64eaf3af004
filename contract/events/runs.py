"""Events of preparing a run."""

from dataclasses import dataclass

from .base import Event


@dataclass(frozen=True)
class SuiteWarning(Event):
    """A suite loaded, but has the problem that `message` describes."""

    message: str

    def __str__(self) -> str:
        return f"warning: {self.message}"


@dataclass(frozen=True)
class WaitingForWorker(Event):
    """The dask scheduler at `address` has no worker yet."""

    address: str

    def __str__(self) -> str:
        return f"Waiting for a worker at {self.address}"
