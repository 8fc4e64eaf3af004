"""Progress events that long-running operations pass to their `on_event` callback.

Each event is an immutable record, and `str(event)` is the text that the CLI prints for it. Defining a dataclass takes
about 0.5 ms, so the events are grouped in modules that load on first use.
"""

from .base import Event, EventHandler, ignore_event
lazy from .baselines import FollowUpStarted, FollowUpStopped
lazy from .judging import EarlierTrialsQueued, JudgingStarted
lazy from .langfuse import (
    ComparisonLinkAvailable,
    LockedRunSkipped,
    RateLimited,
    ScoreMismatchFound,
    SyncStarted,
    UploadDisabled,
    UploadIncomplete,
)
lazy from .remote import RemoteUnavailable, RunPulled, UploadKeysMissing, UploadStarted
lazy from .reports import FileWritten, JobSummaryFailed, ReportFailed, ReportWritten
lazy from .review import PlanRequested, PolicyCommandsStarted, ReviewRequested
lazy from .runs import SuiteWarning, WaitingForWorker

__all__ = [
    "ComparisonLinkAvailable",
    "EarlierTrialsQueued",
    "Event",
    "EventHandler",
    "FileWritten",
    "FollowUpStarted",
    "FollowUpStopped",
    "JobSummaryFailed",
    "JudgingStarted",
    "LockedRunSkipped",
    "PlanRequested",
    "PolicyCommandsStarted",
    "RateLimited",
    "RemoteUnavailable",
    "ReportFailed",
    "ReportWritten",
    "ReviewRequested",
    "RunPulled",
    "ScoreMismatchFound",
    "SuiteWarning",
    "SyncStarted",
    "UploadDisabled",
    "UploadIncomplete",
    "UploadKeysMissing",
    "UploadStarted",
    "WaitingForWorker",
    "ignore_event",
]
