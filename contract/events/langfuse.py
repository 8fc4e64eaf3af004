"""Events of exporting runs and synchronizing suites to Langfuse."""

from collections.abc import Mapping
from dataclasses import dataclass

from ..formatting.numbers import format_count
from .base import Event


@dataclass(frozen=True)
class UploadDisabled(Event):
    """A run is not uploaded, because its suite sets `upload: never`."""

    run_id: str

    def __str__(self) -> str:
        return f"Run {self.run_id} is not uploaded, because its suite sets 'upload: never'"


@dataclass(frozen=True)
class UploadIncomplete(Event):
    """Part of a run is still queued for Langfuse.

    Attributes:
        run_id: The run that was being uploaded.
        pending_counts: The number of queued items, keyed by a singular noun such as "score".
        cause: Why the upload stopped.
    """

    run_id: str
    pending_counts: Mapping[str, int]
    cause: str

    def __str__(self) -> str:
        counts = [format_count(count, noun) for noun, count in self.pending_counts.items() if count]
        pending = ", ".join(counts) or "the run's final metadata"
        return (
            f"Undelivered to Langfuse from run {self.run_id}: {pending} ({self.cause}).\n"
            "Everything is saved in the local store; 'evals push' sends the rest."
        )


@dataclass(frozen=True)
class ComparisonLinkAvailable(Event):
    """The uploaded run can be compared with other runs at `url`."""

    url: str

    def __str__(self) -> str:
        return f"Compare in Langfuse: {self.url}"


@dataclass(frozen=True)
class ScoreMismatchFound(Event):
    """Verification found `score_count` scores that Langfuse lost or stores with another value."""

    run_id: str
    score_count: int

    def __str__(self) -> str:
        return f"Run {self.run_id} had {format_count(self.score_count, 'score')} missing or different in Langfuse"


@dataclass(frozen=True)
class LockedRunSkipped(Event):
    """A run was not pushed, because another process holds its lock."""

    run_id: str

    def __str__(self) -> str:
        return f"Run {self.run_id} is in progress in another process, so it was skipped"


@dataclass(frozen=True)
class RateLimited(Event):
    """Langfuse asked the client to wait `delay_seconds` before the next request."""

    delay_seconds: float

    def __str__(self) -> str:
        return f"Langfuse's rate limit was reached; retrying in {self.delay_seconds:.0f} s"


@dataclass(frozen=True)
class SyncStarted(Event):
    """Suite files are being synchronized to, or in a dry run compared with, the Langfuse server at `url`."""

    url: str
    dry_run: bool

    def __str__(self) -> str:
        action = "Comparing with" if self.dry_run else "Syncing to"
        return f"{action} Langfuse at {self.url}"
