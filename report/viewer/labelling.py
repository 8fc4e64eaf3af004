"""The queue of trials that a person labels in the browser."""

from ...backend import Store
from ...backend.storage.labels import load_labels, save_labels
from ...contract import RunSummary, TrialResult, UsageError, hash_json
from ...contract.analysis.agreement import RANDOM_SOURCE, Label
from ..data.report import load_scenario_text
from ..page.models import LabelTaskView
from ..page.trial import build_trace_view


def build_label_task(store: Store, summary: RunSummary, position: int | None) -> LabelTaskView | None:
    """Return one trial to label, or None if the run has none.

    Args:
        store: The store that contains the run and its labels.
        summary: The run.
        position: The index in the queue. None means the first trial without a label.
    """
    trials = _list_queue(summary)
    if not trials:
        return None
    labels = {label.trace: label for label in load_labels(store) if label.source == RANDOM_SOURCE}
    if position is None:
        position = next((index for index, trial in enumerate(trials) if trial.trace not in labels), len(trials))
    position = max(0, min(position, len(trials) - 1))
    trial = trials[position]
    label = labels.get(trial.trace)
    text = load_scenario_text(store, trial.scenario_hash)
    return LabelTaskView(
        position=position,
        trial_count=len(trials),
        labelled_count=sum(trial.trace in labels for trial in trials),
        trace_id=trial.trace,
        label=label and label.passed,
        note=label and label.note,
        prompt=text.prompt,
        expected=text.expected,
        trace=build_trace_view(store.load_trace(trial).trace, None, truncate=False),
    )


def save_label(store: Store, summary: RunSummary, trace_id: str, *, passed: bool, note: str | None) -> None:
    """Save in `store` whether the trial `trace_id` of `summary` `passed`, with an optional `note`."""
    if not any(trial.trace == trace_id for trial in summary.trials):
        raise UsageError(f"run {summary.run.id} has no trial with the trace_id {trace_id!r}")
    save_labels(store, [Label(trace_id, passed, RANDOM_SOURCE, note or None)])


def _list_queue(summary: RunSummary) -> list[TrialResult]:
    """Order the trials by a hash, so that the order is repeatable and every prefix is a random sample."""
    return sorted((trial for trial in summary.trials if not trial.fault), key=lambda trial: hash_json(trial.trace))
