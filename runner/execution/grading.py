"""Grades new traces, and regrades stored traces with the current checks."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...backend import Redactor, Store, Task
from ...contract import Case, Check, Judgement, Run, SealedTrace, TrialResult, grade_trace, with_judgement
from ...contract.results.judgement import hash_expectation
from ...contract.results.trial import list_failed_check_ids


class RegradeResult(NamedTuple):
    """The outcome of `regrade_run`."""

    results: list[TrialResult]
    """The current result of every attempt."""
    changed_count: int
    """The number of attempts whose verdict changed."""
    warnings: list[str]


def serialize_scenarios(tasks: Sequence[Task], redactor: Redactor) -> Iterator[tuple[str, bytes]]:
    """Yield the hash and the JSON definition of each of `tasks`, redacted by `redactor`, for `Store.save_run`."""
    return ((task.case.hash or "", redactor.redact_json(task.spec)) for task in tasks)


def grade_and_redact(sealed: SealedTrace, case: Case, redactor: Redactor) -> TrialResult:
    """Grade `sealed` against `case`, and apply `redactor` to the reasons.

    The trace is already redacted, but a reason also quotes the check's own values.
    """
    result = grade_trace(sealed, case)
    for check, check_result in zip(case.scenario.checks, result.checks, strict=True):
        reason = redactor.redact_text(check_result.reason)
        # The redactor cannot recognize a secret that was truncated in a quotation.
        if "…" in reason and _contains_secret(check, redactor):
            reason = f"the status is {check_result.status}; the details are withheld, since the check holds a secret"
        if reason != check_result.reason:
            result.reasons = [text.replace(check_result.reason, reason) for text in result.reasons]
            check_result.reason = reason
        if result.diagnosis and "expected" in result.diagnosis.evidence and _contains_secret(check, redactor):
            del result.diagnosis.evidence["expected"]
    return result


def _contains_secret(check: Check, redactor: Redactor) -> bool:
    definition = check.model_dump(mode="json")
    return redactor.redact_value(definition) != definition


def regrade_run(
    store: Store, run: Run, tasks: Sequence[Task], redactor: Redactor, *, only_changed: bool = False
) -> RegradeResult:
    """Grade the stored attempts of a run again, and save the results that differ.

    Args:
        store: The local store.
        run: The stored run.
        tasks: The current definitions of its scenarios.
        redactor: Removes secrets from the reasons.
        only_changed: Whether to skip attempts whose scenario is unchanged.
    """
    tasks_by_id = {task.scenario.id: task for task in tasks}
    history = [grading.parse_result() for grading in store.list_gradings(run.id)]
    previous_results = {result.trace: result for result in history}
    # Use the last judgement that a model made, so that it is restored when the edit that invalidated it is undone.
    # A final judgement takes precedence over a later outage.
    judged = [(result.trace, result.judgement) for result in history if result.judgement and result.judgement.version]
    model_judgements = dict(sorted(judged, key=lambda entry: entry[1].is_final))
    results: list[TrialResult] = []
    updated_results: list[TrialResult] = []
    warnings: dict[str, str] = {}
    changed_count = 0
    for previous in previous_results.values():
        scenario_id = previous.scenario
        task = tasks_by_id.get(scenario_id)
        result = previous
        if task is None:
            warnings[scenario_id] = f"{scenario_id} is no longer in the suite, so its verdicts are unchanged"
        elif not (only_changed and task.case.hash == previous.scenario_hash):
            if previous.task_hash not in (None, task.task_hash):
                warnings[scenario_id] = f"the task of {scenario_id} has changed; its traces are of the previous task"
            result = grade_and_redact(store.load_trace(previous), task.resolve_case(previous.trace), redactor)
            judgement = model_judgements.get(previous.trace, previous.judgement)
            if judgement and run.should_judge(scenario_id):
                result = _reapply_judgement(result, judgement, task, run)
        results.append(result)
        if result != previous:
            updated_results.append(result)
        if result.verdict != previous.verdict:
            changed_count += 1
    store.save_results(run.id, updated_results)
    return RegradeResult(results, changed_count, list(warnings.values()))


def _reapply_judgement(result: TrialResult, judgement: Judgement, task: Task, run: Run) -> TrialResult:
    """Attach `judgement` if its inputs are unchanged, else a placeholder that asks for a new one."""
    if not judgement.is_current(hash_expectation(task.spec), list_failed_check_ids(result.checks)):
        judgement = Judgement(reason=f"'expected' or a check changed since it was judged; run 'evals judge {run.id}'")
    return with_judgement(result, judgement)
