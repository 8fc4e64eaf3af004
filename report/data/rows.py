"""A run as flat rows of trials, scores and tool calls, which the data frames and the CSV format share."""

from collections.abc import Iterator
from typing import Any

from ...backend.storage import Store
from ...contract import Run, RunSummary, TrialResult
from ...contract.results.agent_summary import was_subject_found
from ...contract.results.diagnosis_text import get_diagnosis
from ...contract.results.scores import build_run_scores
from .fixes import list_used_instead

type Row = dict[str, Any]
type Columns = dict[str, str]
"""The name of each column's pandas dtype, keyed by column name, in column order."""

TIME_DTYPE = "datetime64[ms, UTC]"
"""The dtype of a column whose values are epoch milliseconds."""
VERDICT_DTYPE = "category"
_RUN_COLUMNS: Columns = {
    "run": "string",
    "suite": "string",
    "series": "string",
    "started_at": TIME_DTYPE,
    "rehearsal": "bool",
    "replayed": "bool",
    "full": "bool",
}
_TRIAL_KEY_COLUMNS: Columns = {
    "agent": "string",
    "variant": "string",
    "scenario": "string",
    "trial": "Int64",
    "skill": "string",
    "subject": "string",
    "owner": "string",
    "trace_id": "string",
}
TRIAL_COLUMNS: Columns = {
    **_RUN_COLUMNS,
    **_TRIAL_KEY_COLUMNS,
    "verdict": VERDICT_DTYPE,
    "passed": "boolean",
    "found": "boolean",
    "score": "Float64",
    "fix_area": "string",
    "cause": "string",
    "reasons": "string",
    "failed_checks": "string",
    "used_instead": "string",
    "judged": "bool",
    "suggestion": "string",
    "ending": "string",
    "fault": "string",
    "injected": "string",
    "attempt": "Int64",
    "duration_secs": "Float64",
    "input_tokens": "Int64",
    "output_tokens": "Int64",
    "cost_usd": "Float64",
    "cost_estimated": "bool",
    "actor_cost_usd": "Float64",
    "tool_calls": "Int64",
    "tool_errors": "Int64",
}
SCORE_COLUMNS: Columns = {
    **_RUN_COLUMNS,
    **_TRIAL_KEY_COLUMNS,
    "name": "string",
    "value": "Float64",
    "label": "string",
    "comment": "string",
}
# The columns that are copied from the `ToolCall` attribute of the same name.
_CALL_ATTRIBUTE_COLUMNS: Columns = {
    "name": "string",
    "server": "string",
    "input": "object",
    "output": "string",
    "is_error": "boolean",
    "refused": "string",
    "injected": "string",
    "witness": "string",
    "exit_code": "Int64",
    "cut": "bool",
    "parent": "string",
}
CALL_COLUMNS: Columns = {
    **_RUN_COLUMNS,
    **_TRIAL_KEY_COLUMNS,
    "verdict": VERDICT_DTYPE,
    "position": "Int64",
    "call_id": "string",
    **_CALL_ATTRIBUTE_COLUMNS,
    "called_at": TIME_DTYPE,
    "duration_secs": "Float64",
}


def iter_trial_rows(summary: RunSummary) -> Iterator[Row]:
    """Yield a row of `TRIAL_COLUMNS` for each trial in `summary`."""
    run_cells = _build_run_cells(summary.run)
    for result in summary.trials:
        yield {
            **run_cells,
            **_build_trial_cells(result),
            "verdict": result.verdict,
            "passed": result.passed,
            "found": was_subject_found(result) if result.skill == "find" and not result.injected else None,
            "score": result.score,
            "fix_area": result.fix_area,
            "cause": diagnosis.cause if (diagnosis := get_diagnosis(result)) else None,
            "reasons": "\n".join(result.reasons) or None,
            "failed_checks": ", ".join(check.id for check in result.checks if check.status == "fail") or None,
            "used_instead": ", ".join(list_used_instead(result)) or None,
            "judged": result.judgement is not None and result.judgement.passed is not None,
            "suggestion": result.judgement.suggestion if result.judgement else None,
            "ending": result.ending,
            "fault": result.fault,
            "injected": ", ".join(result.injected or ()) or None,
            "attempt": result.attempt,
            "duration_secs": result.duration_secs,
            "input_tokens": result.usage.input_tokens,
            "output_tokens": result.usage.output_tokens,
            "cost_usd": result.usage.cost_usd,
            "cost_estimated": result.usage.cost_estimated,
            "actor_cost_usd": result.actor_cost_usd,
            "tool_calls": sum(tally.calls + tally.spoilt for tally in result.tools.values()),
            "tool_errors": sum(tally.errors for tally in result.tools.values()),
        }


def iter_score_rows(summary: RunSummary) -> Iterator[Row]:
    """Yield a row of `SCORE_COLUMNS` for each score of `summary`. Columns that do not apply are omitted."""
    run_cells = _build_run_cells(summary.run)
    cells_by_trace = {result.trace: run_cells | _build_trial_cells(result) for result in summary.trials}
    for score in build_run_scores(summary):
        value_column = "label" if isinstance(score.value, str) else "value"
        yield {
            **(cells_by_trace[score.trial.trace] if score.trial else run_cells),
            "agent": score.agent,
            "name": score.name,
            value_column: score.value,
            "comment": score.comment or None,
        }


def iter_call_rows(summary: RunSummary, store: Store) -> Iterator[Row]:
    """Yield a row of `CALL_COLUMNS` for each tool call in `summary`. The traces are read from `store`."""
    run_cells = _build_run_cells(summary.run)
    for result in summary.trials:
        trial_cells = {**run_cells, **_build_trial_cells(result), "verdict": result.verdict}
        for position, call in enumerate(store.load_trace(result).trace.tool_calls, 1):
            yield {
                **trial_cells,
                **{name: getattr(call, name) for name in _CALL_ATTRIBUTE_COLUMNS},
                "position": position,
                "call_id": call.id,
                "called_at": call.at,
                "duration_secs": None if call.at is None or call.ended_at is None else (call.ended_at - call.at) / 1000,
            }


def _build_run_cells(run: Run) -> Row:
    return {
        "run": run.id,
        "suite": run.suite,
        "series": run.series,
        "started_at": run.started_at,
        "rehearsal": run.rehearsal,
        "replayed": run.replayed,
        "full": run.is_full,
    }


def _build_trial_cells(result: TrialResult) -> Row:
    return {
        "agent": result.agent,
        "variant": result.variant,
        "scenario": result.scenario,
        "trial": result.trial,
        "skill": result.skill,
        "subject": result.subject,
        "owner": result.owner,
        "trace_id": result.trace,
    }
