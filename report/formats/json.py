"""The documents that `--json` prints. Their keys are a public interface."""

from dataclasses import asdict
from typing import Any

from ...contract import AgentSummary, Rate, RunSummary, Trace, TrialResult
from ...contract.analysis.comparison_result import Change
from ...contract.results.agent_summary import Recovery
from ...contract.results.diagnosis_text import format_headline, get_diagnosis
from ..data.judge_summary import JudgeTally
lazy from ..data.comparison import ComparisonSide, RunComparison, compare_skills, compare_variants


def serialize_run(summary: RunSummary) -> dict[str, Any]:
    """Return the JSON document for the run of `summary`, including its trials."""
    run = summary.run
    return {
        "run": run.id,
        "suite": run.suite,
        "series": run.series,
        "started_at": run.started_at,
        "rehearsal": run.rehearsal,
        "replayed": run.replayed,
        "full": run.is_full,
        "suite_hash": run.suite_hash,
        "ci": run.ci and run.ci.model_dump(),
        "repeats": run.repeats,
        "counts": summary.counts,
        "not_run": summary.not_run,
        "agents": [_serialize_agent(agent) for agent in summary.agents],
        "variants": _serialize_variants(summary),
        "skill_comparisons": list(map(serialize_comparison, compare_skills(summary))) if summary.run.skill_arms else [],
        "judge": _serialize_judge(summary),
        "tools": {name: tally.model_dump() for name, tally in summary.tools.items()},
        "trials": [serialize_trial(result) for result in summary.every_trial],
        "retried": [serialize_trial(result) for result in summary.retried],
    }


def serialize_trial(result: TrialResult) -> dict[str, Any]:
    """Return the JSON document for `result`."""
    document = result.model_dump()
    document["trace_id"] = document.pop("trace")
    diagnosis = get_diagnosis(result)
    document["diagnosis"] = diagnosis and diagnosis.model_dump() | {"headline": format_headline(diagnosis)}
    return document


def serialize_trace(trace: Trace) -> dict[str, Any]:
    """Return the JSON document for `trace`, with its tool calls repeated under `tool_calls`."""
    document = trace.model_dump()
    document["tool_calls"] = [step for step in document["steps"] if step["kind"] == "call"]
    return document


def serialize_rate(rate: Rate) -> dict[str, Any]:
    """Return the JSON keys for `rate`."""
    return {
        "pass_rate": rate.value,
        "passes": rate.passes,
        "decided": rate.decided,
        "inconclusive": rate.inconclusive,
        "interval": rate.interval,
    }


def serialize_comparison(run_comparison: RunComparison) -> dict[str, Any]:
    """Return the JSON document for `run_comparison`."""
    side_a, side_b, comparison, tool_changes = run_comparison
    return {
        "verdict": comparison.verdict,
        "difference": comparison.difference,
        "interval": comparison.interval,
        "p": comparison.p,
        "test": comparison.test,
        "more_trials": comparison.more_trials,
        "more_scenarios": comparison.more_scenarios,
        "added": comparison.added,
        "removed": comparison.removed,
        "edited": comparison.edited,
        "unmeasured": comparison.unmeasured,
        "unchanged": comparison.unchanged,
        "notes": comparison.notes,
        "a": _serialize_side(side_a, comparison.a),
        "b": _serialize_side(side_b, comparison.b),
        "rehearsal": side_a.run.rehearsal,
        "tool_changes": [change._asdict() | {"fields": list(change.fields)} for change in tool_changes],
        "flipped": [change.name for change in comparison.flipped],
        "scenarios": [_serialize_change(change) for change in comparison.scenarios],
        "subjects": [_serialize_change(change) for change in comparison.subjects],
    }


def _serialize_side(side: ComparisonSide, rate: Rate) -> dict[str, Any]:
    return {"run": side.run.id, "agents": side.agents, **serialize_rate(rate)}


def _serialize_change(change: Change) -> dict[str, Any]:
    return asdict(change) | {"a": change.a._asdict(), "b": change.b._asdict()}


def _serialize_agent(agent: AgentSummary) -> dict[str, Any]:
    return {
        "agent": agent.agent,
        **serialize_rate(agent.rate),
        "not_run": agent.not_run,
        "pass_at_k": agent.pass_at_k,
        "pass_hat_k": agent.pass_hat_k,
        "found": agent.found and serialize_rate(agent.found),
        "works": agent.works and serialize_rate(agent.works),
        "skills": {skill: serialize_rate(rate) for skill, rate in agent.skills.items()},
        "trigger_rates": [
            {"skill": trigger.name, "should_load": trigger.should_load, **serialize_rate(trigger.rate)}
            for trigger in agent.trigger_rates
        ],
        "flaky": agent.flaky,
        "recovery": agent.recovery and _serialize_recovery(agent.recovery),
        "auto_repeats": [
            {"scenario": scenario, "state": status.state, **status.tally._asdict()}
            for scenario, status in agent.stopping_statuses.items()
        ],
        "threshold": agent.threshold,
        "usage": agent.usage.model_dump(),
        "actor_cost_usd": agent.actor_cost_usd,
    }


def _serialize_recovery(recovery: Recovery) -> dict[str, Any]:
    return {
        **serialize_rate(recovery.rate),
        "by_type": {kind: serialize_rate(rate) for kind, rate in recovery.by_kind.items()},
        "not_met": recovery.not_met,
    }


def _serialize_variants(summary: RunSummary) -> list[dict[str, Any]]:
    arms = summary.run.variants
    if not arms:
        return []
    return [
        {"variant": arm.variant, **serialize_comparison(comparison)}
        for arm, comparison in zip(arms.values(), compare_variants(summary), strict=True)
    ]


def _serialize_judge(summary: RunSummary) -> dict[str, Any] | None:
    tally = JudgeTally.from_summary(summary)
    if tally is None:
        return None
    return tally._asdict() | {"usage": tally.usage.model_dump()}
