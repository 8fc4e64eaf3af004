"""Grading of a sealed trace. It is deterministic: the same trace and scenario always give the same result."""

from collections.abc import Iterable, Iterator
from typing import Any

from ..checks import Check, Context
from ..checks.skills import is_skill_check, list_skill_triggers
from ..diagnosis.citations import find_failed_step
from ..diagnosis.rules import diagnose_failure, select_fix_area
from ..errors import Undecidable
from ..results.diagnosis import Diagnosis
from ..results.judgement import Judgement
from ..results.trial import CheckResult, Status, TrialResult
from ..spec.scenario import Case
from ..trace.models import SealedTrace, ToolCall, Trace
from .bans import iter_call_checks, truncate_at_fault
from .redacted import has_masked_result, hash_check_rule, mark_redacted_as_truncated
from .verdict import Decision, decide_with_judge, decide_without_judge, find_first_failed_check

_MAX_SAMPLE_ERROR_LENGTH = 200


def run_check(check: Check, context: Context) -> CheckResult:
    """Evaluate `check` in `context`. An exception in the check gives the status `error`."""
    status: Status = "error"
    steps: list[str] = []
    used_instead = None
    cause = None
    answer_spans = None
    try:
        finding = check.evaluate(context)
        reason = str(finding.reason)
        steps = [str(step) for step in finding.steps]
        used_instead = finding.used_instead
        cause = finding.cause
        if not finding.passed:
            answer_spans = [(int(start), int(end)) for start, end in finding.answer_spans if start < end]
        status = "pass" if finding.passed else "fail"
    except Undecidable as error:
        reason = str(error)
    except Exception as error:  # A faulty plug-in must affect only this result, not abort the run.
        reason = f"the check raised {type(error).__name__}: {error}"
    return CheckResult(
        id=check.id or check.type,
        type=check.type,
        status=status,
        reason=reason,
        steps=steps,
        gating=check.gating,
        weight=check.weight if check.severity == "fail" else None,
        used_instead=used_instead,
        tests_skill_loading=is_skill_check(check),
        fix_area=_select_check_fix_area(check, cause, context.case) if status == "fail" else None,
        failed_step=find_failed_step(cause or check, steps, context) if status == "fail" else None,
        answer_spans=answer_spans or None,
    )


def get_statuses_by_rule(trace: Trace, case: Case) -> dict[str, Status]:
    """Run the checks of `case` on the unmasked `trace`, and return the value for `Trace.before_masking`."""
    context = Context.from_trace(trace, case)
    return {hash_check_rule(check): run_check(check, context).status for check in case.scenario.checks}


def _run_check_after_masking(check: Check, context: Context, before_masking: dict[str, Status]) -> CheckResult:
    """Evaluate `check` on a masked trace. Its status in `before_masking`, if it has one, takes precedence."""
    original_status = before_masking.get(hash_check_rule(check))
    if original_status is None:
        return run_check(check, Context.from_trace(mark_redacted_as_truncated(context.trace), context.case))
    result = run_check(check, context)
    if result.status != original_status:
        result.reason = f"the status was {original_status} before secrets were masked; after masking: {result.reason}"
        result.status = original_status
        result.used_instead = None
        result.answer_spans = None
        result.fix_area = _select_check_fix_area(check, None, context.case) if original_status == "fail" else None
        result.failed_step = find_failed_step(check, result.steps, context) if original_status == "fail" else None
    return result


def run_checks(trace: Trace, case: Case) -> list[CheckResult]:
    """Run the checks of `case` on `trace`, accounting for masking, infrastructure faults and injected faults."""
    # Cassettes are masked when they are recorded, so in a replay no check has seen the original text.
    has_masked_replay = any(call.replayed and has_masked_result(call) for call in trace.tool_calls)
    context = Context.from_trace(mark_redacted_as_truncated(trace) if has_masked_replay else trace, case)
    if trace.before_masking is None or has_masked_replay:
        results = [run_check(check, context) for check in case.scenario.checks]
    else:
        results = [_run_check_after_masking(check, context, trace.before_masking) for check in case.scenario.checks]
    if trace.fault:
        # An agent whose server crashed makes no calls, so checks that forbid calls would pass vacuously.
        context_before_fault = Context.from_trace(truncate_at_fault(context.trace), case)
        for check, result in zip(case.scenario.checks, results, strict=True):
            if result.status == "fail" and _is_ban_broken(check, context_before_fault):
                continue
            result.status = "error"
            result.reason = f"not decided, because the trial had an infrastructure error ({trace.fault.kind})"
            result.used_instead = None
            result.answer_spans = None
            result.fix_area = None
            result.failed_step = None
    elif trace.injected:
        # The harness caused the tool's failure, so it must not be attributed to the tool's owner.
        unowned_fix_area = next((area.id for area in case.profile.fix_areas if area.owner == "none"), None)
        for result in results:
            if result.fix_area:
                result.fix_area = unowned_fix_area
    return results


def _iter_forced_fix_areas(checks: Iterable[Check], case: Case) -> Iterator[str]:
    for check in checks:
        forced_area = case.profile.forced_fix_areas.get(check.type)
        if isinstance(forced_area, dict):
            forced_area = forced_area.get(case.scenario.skill or "")
        if forced_area:
            yield forced_area


def _is_ban_broken(check: Check, context: Context) -> bool:
    """Return whether the calls in `context` fail `check`, whatever the agent would have done after them."""
    return any(run_check(part, context).status == "fail" for part in iter_call_checks(check))


def _select_check_fix_area(check: Check, cause: Check | None, case: Case) -> str | None:
    """Return the fix area of the failed `check`. `cause` is the nested check that failed, if any."""
    *_, innermost = (cause or check).iter_checks()
    if forced_area := next(_iter_forced_fix_areas([check, innermost], case), None):
        return forced_area
    profile_areas = {area.id for area in case.profile.fix_areas}
    return next((area for area in innermost.usual_fix_areas if area in profile_areas), None)


def _diagnose_trial(
    trace: Trace, case: Case, results: list[CheckResult], final_decision: Decision | None
) -> Diagnosis | None:
    """Diagnose a trial that failed, or that has failed weighted checks and so can fail once it is judged."""
    failures = [
        (check, result)
        for check, result in zip(case.scenario.checks, results, strict=True)
        if result.status == "fail" and (result.gating or result.weight)
    ]
    if final_decision.verdict == "inconclusive" if final_decision else not failures:
        return None
    diagnosis = diagnose_failure(Context.from_trace(trace, case), [check for check, _ in failures])
    first_failure = min(failures, key=lambda pair: (not pair[1].gating, not pair[1].used_instead), default=None)
    check_area = first_failure[1].fix_area if first_failure else None
    is_forced = first_failure and check_area in set(_iter_forced_fix_areas(first_failure[0].iter_checks(), case))
    diagnosis.fix_area = (
        check_area if is_forced else select_fix_area(diagnosis.cause, check_area, case.profile.fix_areas)
    )
    return diagnosis


def _select_trial_fix_area(decision: Decision, diagnosis: Diagnosis | None, judgement: Judgement | None) -> str | None:
    """Return the fix area of the diagnosis, or else the one that the judge assigned."""
    if decision.verdict in ("pass", "inconclusive"):
        return None
    # A result from an earlier release has no diagnosis.
    source = diagnosis or decision.first_failed_check
    return (source.fix_area if source else None) or (judgement.fix_area if judgement else None)


def _tally_tools(calls: list[ToolCall]) -> dict[str, Any]:
    """Return the fields of a `ToolTally` for each tool name in `calls`."""
    tallies: dict[str, dict[str, Any]] = {}
    for call in calls:
        tally = tallies.setdefault(call.name, {"calls": 0, "errors": 0, "spoilt": 0})
        if call.has_injected_fault:
            tally["spoilt"] += 1
            continue
        tally["calls"] += 1
        if call.is_error:
            tally["errors"] += 1
            tally.setdefault("sample_error", (call.refused or call.combined_output or "")[:_MAX_SAMPLE_ERROR_LENGTH])
    return tallies


def _sum_actor_costs(trace: Trace) -> float | None:
    """Return the cost of the observed Actor runs, or None if none reports one. Replayed runs cost nothing."""
    runs = [run for run in trace.evidence.actor_runs or () if run.witnessed and run.cost_usd is not None]
    if not runs:
        return None
    replayed_step_ids = {call.id for call in trace.tool_calls if call.replayed}
    return sum(run.cost_usd or 0 for run in runs if run.step not in replayed_step_ids)


def _get_reference_costs(trace: Trace) -> dict[str, float] | None:
    reference = trace.evidence.reference
    return {reference.id: reference.cost_usd} if reference and reference.cost_usd and not trace.replayed else None


def grade_trace(sealed: SealedTrace, case: Case, judgement: Judgement | None = None) -> TrialResult:
    """Run a scenario's checks on a trace and decide the verdict.

    Args:
        sealed: The trace.
        case: The scenario, with its profile.
        judgement: The judge's output, or None if no judge was asked. `with_judgement` can add one later.
    """
    trace = sealed.trace
    scenario = case.scenario
    checks = run_checks(trace, case)
    final_decision = decide_without_judge(trace, scenario, checks)
    decision = final_decision or decide_with_judge(checks, judgement, scenario)
    diagnosis = _diagnose_trial(trace, case, checks, final_decision)
    return TrialResult(
        trace=trace.id,
        seal=sealed.seal,
        scenario=trace.scenario,
        scenario_hash=case.hash,
        task_hash=trace.provenance.task_hash,
        agent=trace.agent,
        trial=trace.trial,
        attempt=trace.attempt,
        skill=scenario.skill,
        subject=case.subject,
        owner=case.owner,
        verdict=decision.verdict,
        reasons=decision.reasons,
        fix_area=_select_trial_fix_area(decision, diagnosis, judgement),
        diagnosis=diagnosis,
        score=decision.score,
        settled=final_decision is not None,
        pass_threshold=scenario.pass_threshold,
        judge_weight=scenario.judge_weight,
        round_scores=scenario.round_scores,
        judgement=judgement,
        checks=checks,
        ending=trace.ending,
        fault=trace.fault.kind if trace.fault and decision.verdict == "inconclusive" else None,
        user_usage=trace.user_usage,
        usage=trace.usage,
        actor_cost_usd=_sum_actor_costs(trace),
        reference_costs_usd=_get_reference_costs(trace),
        duration_secs=trace.duration_secs,
        tools=_tally_tools(trace.tool_calls),
        notes=trace.notes,
        injected=trace.injected if scenario.faults or trace.injected else None,
        variant=trace.variant,
        variant_seen=trace.variant_seen,
        replayed=trace.replayed,
        skill_triggers=list_skill_triggers(trace, scenario.checks) or None,
    )


def with_judgement(result: TrialResult, judgement: Judgement) -> TrialResult:
    """Return a copy of `result` with `judgement` applied. This requires neither the suite nor its plug-ins."""
    if result.settled:
        decision = Decision(result.verdict, result.reasons, find_first_failed_check(result.checks))
    else:
        decision = decide_with_judge(result.checks, judgement, result)
    return result.model_copy(
        update={
            "verdict": decision.verdict,
            "reasons": decision.reasons,
            "score": decision.score,
            "fix_area": _select_trial_fix_area(decision, result.diagnosis, judgement),
            "judgement": judgement,
        }
    )
