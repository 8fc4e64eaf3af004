"""Events of writing reports."""

from dataclasses import dataclass

from .base import Event


@dataclass(frozen=True)
class FileWritten(Event):
    """An output file was written. `path` is formatted for display."""

    path: str

    def __str__(self) -> str:
        return f"Wrote {self.path}"


@dataclass(frozen=True)
class ReportWritten(Event):
    """A run's HTML report was written. `path` is formatted for display."""

    path: str

    def __str__(self) -> str:
        return f"Report: {self.path}"


@dataclass(frozen=True)
class ReportFailed(Event):
    """A run was saved, but writing its HTML report failed with `error`."""

    run_id: str
    error: str

    def __str__(self) -> str:
        return (
            f"The run is saved, but its report is not: {self.error}."
            f" Try again with: evals report {self.run_id} --out FILE.html"
        )


@dataclass(frozen=True)
class JobSummaryFailed(Event):
    """Appending to the GitHub Actions job summary at `path` failed with `error`."""

    path: str
    error: str

    def __str__(self) -> str:
        return f"The job summary could not be appended to {self.path} (GITHUB_STEP_SUMMARY): {self.error}"
