"""The result of `run` and `execute`, and the events that mark the stages of a run."""

from dataclasses import dataclass, fields
from typing import Self

from ...contract import ExitCode, Run
from ...contract.events import Event
from ...contract.formatting import format_count
from ...contract.results.summary_text import list_run_notices
from ...runner.execution.run import RunOutcome
lazy from .baselines import BaselineOutcome

# `dataclass` evaluates annotations but not aliases, so a run without a baseline does not import `baselines`.
type OptionalBaselineOutcome = BaselineOutcome | None


@dataclass(frozen=True, slots=True)
class RunResult(RunOutcome):
    """A run's outcome, with the result of its baseline check if one was made."""

    baseline: OptionalBaselineOutcome = None

    @classmethod
    def from_outcome(cls, outcome: RunOutcome, baseline: BaselineOutcome | None = None) -> Self:
        """Combine `outcome` with the result of checking it against a `baseline`."""
        return cls(**{field.name: getattr(outcome, field.name) for field in fields(RunOutcome)}, baseline=baseline)

    @property
    def exit_code(self) -> ExitCode:
        """The exit code of `evals run`. With a baseline, only regressions and missed thresholds fail the run."""
        return self.baseline.exit_code if self.baseline else super().exit_code


@dataclass(frozen=True)
class RunSkipped(Event):
    """The `only_failed` and `changed` filters selected no scenario, so nothing is run or stored."""

    only_failed: bool
    changed: bool

    def __str__(self) -> str:
        filters = {"failed last time": self.only_failed, "changed": self.changed}
        return "Nothing to run: no scenario " + " or ".join(text for text, is_set in filters.items() if is_set)


@dataclass(frozen=True)
class RunStarted(Event):
    """`run` is about to start `trial_count` trials. With `repeats="auto"`, that count is the minimum."""

    run: Run
    trial_count: int

    def __str__(self) -> str:
        run = self.run
        trials = format_count(self.trial_count, "trial")
        if run.auto_repeats:
            trials = f"at least {trials}"
        shard = f", shard {run.shard.index}/{run.shard.count}," if run.shard else ""
        header = f"Run {run.id}: {trials} of {run.suite}{shard} with {', '.join(run.agents)}"
        return "\n".join([header, *list_run_notices(run)])


@dataclass(frozen=True)
class TrialsFinished(Event):
    """The run's trials have ended or were interrupted, and their results are saved."""

    outcome: RunOutcome

    def __str__(self) -> str:
        summary = self.outcome.summary
        counts = ", ".join(f"{count:,} {verdict}" for verdict, count in summary.counts.items())
        return f"Trials of run {summary.run.id}: {counts}"


@dataclass(frozen=True)
class RunFinished(Event):
    """The run's `result` is final, including the baseline check. Only the HTML report may still be written."""

    result: RunResult

    def __str__(self) -> str:
        return f"Run {self.result.summary.run.id} finished with exit code {self.result.exit_code:d}"
