"""Events of using Langfuse as the remote of the local store, which any command may do."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..formatting.numbers import format_count
from .base import Event


@dataclass(frozen=True)
class UploadStarted(Event):
    """Results are being sent to the Langfuse server at `url`."""

    url: str

    def __str__(self) -> str:
        return f"Sending to Langfuse at {self.url}"


@dataclass(frozen=True)
class UploadKeysMissing(Event):
    """An upload was requested, but the environment `variables` that hold the Langfuse keys are not set."""

    variables: Sequence[str]

    def __str__(self) -> str:
        return f"Nothing is uploaded, because no Langfuse keys are set; export {' and '.join(self.variables)}"


@dataclass(frozen=True)
class RunPulled(Event):
    """Results of a run were downloaded from Langfuse.

    Attributes:
        run_id: The run that was pulled.
        url: The Langfuse server.
        added_count: The number of results that were new to the local store.
        missing_count: The number of results that the run has but the server does not.
    """

    run_id: str
    url: str
    added_count: int
    missing_count: int

    def __str__(self) -> str:
        message = f"Pulled {format_count(self.added_count, 'result')} of run {self.run_id} from {self.url}"
        if self.missing_count:
            message += (
                f"; the server lacks {self.missing_count:,} more,"
                " so run 'evals push --verify' on the machine that made the run"
            )
        return message


@dataclass(frozen=True)
class RemoteUnavailable(Event):
    """A request to Langfuse failed with `error`, and the operation continues with local data."""

    error: str

    def __str__(self) -> str:
        return f"Continuing with the local store only: {self.error}"
