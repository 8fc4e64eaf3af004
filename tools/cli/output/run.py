"""Prints the progress and result of `evals run`."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from ....contract import TrialResult
from ....contract.events import Event
from ....contract.formatting import format_usd
from ... import api
from ...terminal import format_line, print_json, print_stderr, print_text
from .judge import iter_judge_hints
from .progress import TrialPrinter, show_progress
from .summary import format_summary
lazy from ....report.formats.json import serialize_run
lazy from .baseline import format_baseline_outcome
lazy from .conversation import format_conversation


class RunPrinter:
    """Provides the `on_trial` and `on_event` callbacks of `api.execute`. Leaving its context ends the progress display.

    Args:
        root: The project directory, from which traces are read.
        verbose: Also print each trial as a conversation.
        as_json: Print the result as JSON on stdout, and all text on stderr.
    """

    def __init__(self, root: Path, *, verbose: bool, as_json: bool) -> None:
        self._root = root
        self._verbose = verbose
        self._as_json = as_json
        self._progress_stack = ExitStack()
        self._print_progress: TrialPrinter | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._progress_stack.close()

    def print_trial(self, result: TrialResult) -> None:
        """Add `result` to the progress display."""
        if self._print_progress:
            self._print_progress(result)

    def print_event(self, event: Event) -> None:
        """Print `event`. The events that mark the stages of a run also print that stage's results."""
        match event:
            case api.RunStarted(run, trial_count):
                print_stderr(event)
                progress = show_progress(run, trial_count, self._root)
                self._print_progress = self._progress_stack.enter_context(progress)
            case api.TrialsFinished(outcome):
                self._progress_stack.close()
                self._print_summary(outcome)
            case api.RunFinished(result):
                self._print_result(result)
            case _:
                print_stderr(event)

    def print_skipped_run(self, result: api.RunResult) -> None:
        """Print the `result` of a run that selected no scenario. It was not stored, so it has no id."""
        if self._as_json:
            print_json(serialize_run(result.summary) | {"run": None})

    def _print_summary(self, outcome: api.RunOutcome) -> None:
        summary = outcome.summary
        if self._verbose:
            trials = summary.every_trial
            for trial, trace in zip(trials, api.traces(trials, root=self._root), strict=True):
                self._print_block(format_conversation(trace, trial, summary.run))
        self._print_block(format_summary(summary))
        for hint in _iter_run_hints(outcome):
            print_stderr(hint)

    def _print_result(self, result: api.RunResult) -> None:
        if result.baseline:
            self._print_block(format_baseline_outcome(result.baseline))
        if self._as_json:
            document = serialize_run(result.summary)
            if result.baseline:
                document["baseline"] = result.baseline.to_document()
            print_json(document)

    def _print_block(self, text: str) -> None:
        print_text("\n" + text, use_stderr=self._as_json)


def _iter_run_hints(outcome: api.RunOutcome) -> Iterator[str]:
    summary = outcome.summary
    for agent, reason in outcome.stopped_agents.items():
        yield f"Stopped {agent} early, since {format_line(reason)}"
    if outcome.stopped_at_usd is not None:
        yield f"Stopped at {format_usd(outcome.stopped_at_usd)}, since another trial could exceed --max-cost"
    if summary.not_run or any(result.fault for result in summary.notable_results):
        yield f"To run the missing trials and retry infrastructure errors: evals run --resume {summary.run.id}"
    yield from iter_judge_hints(summary, outcome.stopped_judges)
