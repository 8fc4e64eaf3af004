"""Pure rules that derive every status, the plan gate and the exit code from a report's observations."""

from collections.abc import Iterable, Iterator, Sequence

from ...contract import ExitCode
from ...contract.checks.change import WEAKENED_TEST_SIGNALS
from ...contract.formatting import format_list
from ..models import stage_rules
from ..models.documents import EXIT_REVIEW_REQUIRED
from ..models.hypothesis import Hypothesis, compute_hypothesis_status, find_citation_error, recompute_evidence_statuses
from ..models.intent import parse_criteria
from ..models.signal import SEVERITIES, Signal, get_severity_rank, is_at_least, sort_signals
from ..models.stage_signals import find_stage_signals
from ..models.targets import build_review_targets, compute_review_surface
from ..plan.drift import PlanDrift, find_drift_items
from ..plan.rules import assess_proposal
from .model import DERIVED_SIGNALS, ChangeReport

_MAX_LISTED_PATHS = 5


def is_blocking(severity: str) -> bool:
    """Return whether `severity` is high or critical."""
    return severity in ("high", "critical")


def _deduplicate_texts(texts: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(texts))


def _format_paths(paths: Iterable[str]) -> str:
    return format_list(_deduplicate_texts(paths), _MAX_LISTED_PATHS)


def _recompute_claims(report: ChangeReport) -> None:
    report.intent_criteria = parse_criteria(report.intent)
    recompute_evidence_statuses(report.evidence, report, {criterion.id for criterion in report.intent_criteria})
    for hypothesis in report.hypotheses:
        hypothesis.status, hypothesis.reason = compute_hypothesis_status(hypothesis, report.evidence)
    hypotheses = sorted(report.hypotheses, key=lambda hypothesis: -get_severity_rank(hypothesis.severity))
    report.reproduced_issues = [hypothesis for hypothesis in hypotheses if hypothesis.status == "REPRODUCED"]
    report.intent_test_failures = [hypothesis for hypothesis in hypotheses if hypothesis.status == "INTENT_TEST_FAILED"]
    report.divergences = stage_rules.get_divergences(report)


def _recompute_drift(drift: PlanDrift, report: ChangeReport) -> None:
    drift.assessment = assess_proposal(drift.proposal, drift.measures, report.policy)
    drift.items = find_drift_items(drift.proposal, report.change.files, drift.altered_exports, report.policy)
    has_drifted = any(is_at_least(item.severity, "medium") for item in drift.items)
    drift.status = "drifted" if has_drifted else "conforming"
    drift.base_matches = drift.plan_base == report.change.base


def _collect_signals(report: ChangeReport) -> list[Signal]:
    """Return the stored static signals together with newly derived stage and drift signals."""
    signals = [signal for signal in report.linter if signal.kind not in DERIVED_SIGNALS]
    signals += find_stage_signals(report)
    if report.plan_drift:
        signals += [item.signal for item in report.plan_drift.items if item.kind != "planned_file_untouched"]
    return sort_signals(signals)


def _find_lowered_signal_ids(report: ChangeReport) -> list[str]:
    """Return the static signals that the model assessed as `no_risk`, if `--ai-impacts-criticality` was set."""
    if not report.ai_impacts_criticality:
        return []
    assessments = {assessment.signal_id: assessment for assessment in report.signal_readings}
    signal_ids: list[str] = []
    for signal in report.linter:
        assessment = assessments.get(signal.id)
        if assessment is None or signal.kind in DERIVED_SIGNALS or signal.severity == SEVERITIES[0]:
            continue
        if assessment.reading == "no_risk" and find_citation_error(assessment, report.evidence) is None:
            signal_ids.append(signal.id)
    return signal_ids


def _decrease_severity(signal: Signal) -> Signal:
    return signal.model_copy(update={"severity": SEVERITIES[get_severity_rank(signal.severity) - 1]})


def get_effective_signals(report: ChangeReport) -> list[Signal]:
    """Return the signals in `report`, with those in `lowered_signals` one severity level lower."""
    lowered_ids = set(report.lowered_signals)
    return sort_signals(_decrease_severity(signal) if signal.id in lowered_ids else signal for signal in report.linter)


def _describe_unverified(report: ChangeReport) -> Iterator[str]:
    yield from stage_rules.describe_unverified_stages(report)
    for signal in report.linter:
        if signal.kind == "prepare_input_changed":
            yield f"{signal.path} changed, but the sandbox is prepared from the base's version"
    if report.reviewer and report.reviewer.failure:
        yield f"the reviewer did not finish: {report.reviewer.failure}"
    for hypothesis in report.hypotheses:
        if hypothesis.status == "UNVERIFIED":
            yield f"{hypothesis.id} ({hypothesis.title}) is unverified: {hypothesis.reason}"
    # The model cannot suppress a failed generated test by omitting or dismissing it.
    citations = {
        (evidence_id, hypothesis.status) for hypothesis in report.hypotheses for evidence_id in hypothesis.evidence_ids
    }
    for item in report.evidence:
        if item.status in ("REPRODUCED", "INTENT_TEST_FAILED") and (item.id, item.status) not in citations:
            yield f"no hypothesis accounts for the generated test {item.path}: {item.reason}"


def _describe_reproduced_issue(issue: Hypothesis) -> str:
    return f"a {issue.severity} issue was reproduced: {issue.title}"


def _describe_missing_checks(report: ChangeReport) -> Iterator[str]:
    if stage_rules.get_policy_checks(report):
        return
    if any(getattr(report.policy.commands, kind) for kind in stage_rules.POLICY_COMMAND_KINDS):
        yield "no check was run"
    else:
        yield "no check was run: the policy defines no command"


def _describe_weakened_tests(signals: Iterable[Signal]) -> Iterator[str]:
    if paths := [signal.path for signal in signals if signal.kind in WEAKENED_TEST_SIGNALS]:
        yield f"tests were weakened in {_format_paths(paths)}"


def _find_static_reasons(report: ChangeReport, signals: Sequence[Signal]) -> Iterator[str]:
    """Yield the reasons for human review that need no execution: blocking signals, weakened tests and drift."""
    paths_by_signal: dict[tuple[str, str], list[str]] = {}
    for signal in signals:
        if is_blocking(signal.severity) and signal.kind != "plan_drift":
            paths_by_signal.setdefault((signal.severity, signal.kind), []).append(signal.path)
    for (severity, kind), paths in paths_by_signal.items():
        yield f"a {severity} signal, {kind}, in {_format_paths(paths)}"
    yield from _describe_weakened_tests(signal for signal in signals if is_at_least(signal.severity, "medium"))
    drift = report.plan_drift
    if drift and drift.status == "drifted":
        drifted_paths = [item.path for item in drift.items if is_at_least(item.severity, "medium")]
        yield f"the change drifted from its plan in {_format_paths(drifted_paths)}"


def _find_review_reasons(report: ChangeReport, signals: Sequence[Signal]) -> Iterator[str]:
    for issue in report.reproduced_issues:
        if is_blocking(issue.severity):
            yield _describe_reproduced_issue(issue)
    yield from _find_static_reasons(report, signals)
    yield from stage_rules.describe_concerns(report)
    for failure in report.intent_test_failures:
        yield f"an intent test failed: {failure.title}"
    yield from report.unverified
    if report.change.files:
        yield from _describe_missing_checks(report)


def _find_gate_reasons(drift: PlanDrift, report: ChangeReport) -> Iterator[str]:
    """Yield the additional reasons that close the plan gate. Without a plan, they do not require human review."""
    assert drift.assessment
    yield from drift.assessment.concerns
    if not drift.base_matches:
        yield f"the plan was made on {drift.plan_base[:12] or 'no commit'}, but the base is {report.change.base[:12]}"
    yield from _describe_missing_checks(report)
    # The gate relies on passing checks, which prove little if the change has weakened them.
    yield from _describe_weakened_tests(report.linter)
    yield from map(_describe_reproduced_issue, report.reproduced_issues)
    yield from report.failures


def _compute_exit_code(report: ChangeReport, ci: bool) -> int:
    if any(is_blocking(issue.severity) for issue in report.reproduced_issues):
        return ExitCode.FAILED.value
    if report.failures:
        return ExitCode.UNMEASURED.value
    if (ci or report.ci) and report.review_reasons:
        return EXIT_REVIEW_REQUIRED
    return ExitCode.OK.value


def recompute_report(report: ChangeReport, *, ci: bool = False) -> ChangeReport:
    """Overwrite every derived field of a report.

    Args:
        report: The report to update in place. It is also returned.
        ci: Use exit code 2 if human review is required. This is always on for a report that was created with `--ci`.
    """
    stage_rules.recompute_statuses(report)
    _recompute_claims(report)
    drift = report.plan_drift
    if drift:
        _recompute_drift(drift, report)
    report.linter = _collect_signals(report)
    report.lowered_signals = _find_lowered_signal_ids(report)
    signals = get_effective_signals(report)
    report.review_targets = build_review_targets(signals)
    report.review_surface = compute_review_surface(signals, report.change)
    report.unverified = _deduplicate_texts(_describe_unverified(report))
    report.failures = _deduplicate_texts(stage_rules.describe_failures(report))
    reasons = _deduplicate_texts(_find_review_reasons(report, signals))
    if drift:
        reasons = _deduplicate_texts([*reasons, *_find_gate_reasons(drift, report)])
        drift.decision = "human_review_required" if reasons else "no_human_review_required"
        drift.decision_reasons = reasons
    # Lint runs no checks, so the full list would require human review of every change.
    report.review_reasons = list(_find_static_reasons(report, signals)) if report.mode == "lint" else reasons
    report.exit_code = _compute_exit_code(report, ci)
    return report
