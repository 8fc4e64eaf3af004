"""The form of a report that contains no text from any transcript, for `--no-traces` and published pages."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from ...backend.storage import Store
from ...contract import CheckResult, Judgement, RunSummary, Trace, TrialResult, UsageError, Vote, is_object
from ...contract.analysis.grouping import group_by
from ...contract.results.diagnosis import Diagnosis
from ...contract.results.trial import ToolTally
from .fixes import list_used_instead
from .history import History, TrendChange
from .report import Report, build_report

UNLISTED_NAME = "(unlisted)"
"""Replaces a tool or subject name whose only source is the agent's output."""
_REASON_BY_STATUS = {"pass": "", "fail": "failed", "error": "could not be decided"}


def remove_trace_text(report: Report, store: Store) -> Report:
    """Return `report` without any text that an agent, a tool or a judge produced. Names are verified in `store`."""
    if not report.has_trace_text:
        return report
    redacted = build_report(store, redact_summary(report.summary, store))
    return replace(
        redacted,
        previous=redacted.previous and redact_summary(redacted.previous, store),
        history=_redact_history(redacted.history),
        variants=[replace(variant, changes=[]) for variant in redacted.variants],
        has_trace_text=False,
    )


def redact_summary(summary: RunSummary, store: Store) -> RunSummary:
    """Return `summary` with only verdicts, counts and the names that the suite or the traces in `store` verify."""
    attempts = [*summary.every_trial, *summary.retried]
    verified_names = _find_verified_names(attempts, store)
    return RunSummary.from_results(summary.run, [_redact_result(result, verified_names) for result in attempts])


def _find_verified_names(results: Sequence[TrialResult], store: Store) -> set[str]:
    """Return the tool, parameter and subject names in `results` that the agent cannot have invented."""
    verified_names = {result.subject for result in results if result.subject}
    seen_names = set(verified_names)
    for result in results:
        names = {*result.tools, *list_used_instead(result)}
        if diagnosis := result.diagnosis:
            names.update(filter(None, (diagnosis.other_tool, diagnosis.parameter)))
        if new_names := names - seen_names - verified_names:
            seen_names |= new_names
            with suppress(UsageError):
                verified_names.update(_iter_verified_names(store.load_trace(result).trace))
    return verified_names


def _iter_verified_names(trace: Trace) -> Iterator[str]:
    for tool in trace.offered_tools or ():
        yield tool.name
        if is_object(parameters := tool.input_schema.get("properties")):
            yield from parameters
    # A parser assigns the roles `shell` and `file` from a fixed table of built-in tools.
    yield from (call.name for call in trace.tool_calls if call.role in ("shell", "file"))
    yield from (run.actor for run in trace.evidence.actor_runs or () if run.witnessed and run.actor)


def _redact_name(name: str, verified_names: set[str]) -> str:
    return name if name in verified_names else UNLISTED_NAME


def _redact_result(result: TrialResult, verified_names: set[str]) -> TrialResult:
    names_by_label = group_by(result.tools, lambda name: _redact_name(name, verified_names))
    tools = {label: _sum_tallies([result.tools[name] for name in names]) for label, names in names_by_label.items()}
    return result.model_copy(
        update={
            "reasons": list(_iter_redacted_reasons(result)),
            "checks": [_redact_check(check, verified_names) for check in result.checks],
            "judgement": result.judgement and _redact_judgement(result.judgement),
            "diagnosis": result.diagnosis and _redact_diagnosis(result.diagnosis, verified_names),
            "tools": tools,
            "notes": None,
        }
    )


def _sum_tallies(tallies: list[ToolTally]) -> ToolTally:
    return ToolTally(
        calls=sum(tally.calls for tally in tallies),
        errors=sum(tally.errors for tally in tallies),
        spoilt=sum(tally.spoilt for tally in tallies),
    )


def _iter_redacted_reasons(result: TrialResult) -> Iterator[str]:
    if result.verdict == "pass":
        return
    if result.fault:
        yield f"infrastructure error ({result.fault})"
        return
    if result.ending != "completed":
        yield f"the agent ended with {result.ending}"
    for check in result.checks:
        if check.status != "pass" and (check.gating or check.weight):
            yield f"{check.id}: {_REASON_BY_STATUS[check.status]}"
    if result.judgement and not result.judgement.passed:
        yield "the judge gave no verdict" if result.judgement.passed is None else "the judge failed the trial"


def _redact_check(check: CheckResult, verified_names: set[str]) -> CheckResult:
    used_instead = list(dict.fromkeys(_redact_name(name, verified_names) for name in check.used_instead or ()))
    return check.model_copy(
        update={
            "reason": _REASON_BY_STATUS[check.status],
            "steps": [],
            "failed_step": None,
            "used_instead": used_instead or None,
        }
    )


def _redact_diagnosis(diagnosis: Diagnosis, verified_names: set[str]) -> Diagnosis:
    # The name of a tool that was never called comes from the scenario.
    is_named_by_scenario = diagnosis.cause in ("not-shown", "not-called", "confused")
    return Diagnosis(
        cause=diagnosis.cause,
        tool=diagnosis.tool if is_named_by_scenario or diagnosis.tool in verified_names else None,
        other_tool=diagnosis.other_tool if diagnosis.other_tool in verified_names else None,
        parameter=diagnosis.parameter if diagnosis.parameter in verified_names else None,
        fix_area=diagnosis.fix_area,
    )


def _redact_judgement(judgement: Judgement) -> Judgement:
    # The judge has read the transcript, so any of its prose can repeat it.
    votes = [_redact_vote(vote) for vote in judgement.votes or ()]
    return judgement.model_copy(update={"reason": "", "suggestion": None, "citations": None, "votes": votes or None})


def _redact_vote(vote: Vote) -> Vote:
    return vote.model_copy(update={"problem": vote.problem and "no valid verdict", "raw": None, "reason": None})


def _redact_history(history: History) -> History:
    """Remove model names and agent versions, which are read from transcripts."""
    model_change = TrendChange("model", "the model or the agent's version changed")
    trends = {
        series: [
            replace(point, changes=[model_change if change.kind == "model" else change for change in point.changes])
            for point in points
        ]
        for series, points in history.trends.items()
    }
    return replace(history, trends=trends)
