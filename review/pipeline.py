"""The entry points of `evals change lint`, `review` and `report`."""

import os
import time
from collections.abc import Mapping
from pathlib import Path

from ..contract import UsageError, hash_bytes
from ..contract.events import EventHandler, PolicyCommandsStarted, ReviewRequested, ignore_event
from .lint import linter
from .lint.secrets import collect_committed_credentials, collect_secret_values
from .models.documents import REPORT_FILES
from .models.intent import read_intent
from .models.proposal import PlanFile, read_plan
from .models.targets import summarize_change
from .options import REPORT_RESERVE_SECONDS, LintOptions, ReportOptions, ReviewOptions
from .output import (
    WrittenReport,
    create_output_directory,
    find_project_root,
    get_report_metadata,
    resolve_output_directory,
    serialize_json,
    write_files,
)
from .plan.drift import AlteredExport, PlanDrift
from .plan.measures import measure_proposal
from .policy.loader import load_policy
from .report.decision import recompute_report
from .report.model import ChangeReport, ReviewRecord
from .report.redaction import build_redactor
from .report.render.pr_comment import render_pr_comment
from .report.render.report_markdown import render_report_markdown
from .report.render.sarif import render_sarif
from .report.seal import read_report, seal_report
from .syntax.changes import find_export_changes
from .vcs.diff import Change, read_change, resolve_revisions
from .vcs.git import Repository

# `lint_change` and `render_report` must load neither the sandbox nor the model client.
lazy from .execution.executor import Executor, ExecutorOptions
lazy from .reviewer.agent import Reviewer
lazy from .reviewer.endpoint import MISSING_MODEL_HINT, resolve_reviewer_endpoint


class _ReviewInputs:
    """The inputs that lint and review share. Loading them raises every `UsageError` before anything runs."""

    def __init__(self, options: LintOptions) -> None:
        self._options = options
        self._intent = read_intent(options.intent, options.intent_file)
        self._plan = None if options.plan is None else read_plan(options.plan)
        repository = Repository.open(options.repo)
        revisions = resolve_revisions(
            repository, options.range, base=options.base, head=options.head, exact=options.exact
        )
        config_path = None if options.config is None else Path(options.config)
        self._loaded_policy = load_policy(repository, revisions.base_tip, config_path)
        self.policy = self._loaded_policy.policy
        self.output_directory = resolve_output_directory(options.out, repository.root)
        self.change = read_change(repository, revisions)

    def run_static_analysis(self) -> ReviewRecord:
        """Create the output directory, lint the change, and measure it against the plan if there is one."""
        create_output_directory(self.output_directory)
        lint_result = linter.lint_change(self.change, self.policy, include_impact=self._options.impact)
        return ReviewRecord(
            **get_report_metadata(),
            mode="lint",
            ci=self._options.ci,
            intent=self._intent,
            change=summarize_change(self.change),
            policy=self.policy,
            policy_source=self._loaded_policy.source,
            policy_sha256=self._loaded_policy.sha256,
            linter=lint_result.signals,
            impact=lint_result.impact,
            plan_drift=_measure_plan_drift(self._plan, self.change) if self._plan else None,
        )


def _measure_plan_drift(plan: PlanFile, change: Change) -> PlanDrift:
    return PlanDrift(
        plan_sha256=plan.sha256,
        intent_sha256=hash_bytes(plan.intent.encode()),
        plan_base=plan.base_commit,
        proposal=plan.proposal,
        measures=measure_proposal(plan.proposal, change.repository, change.revisions.base),
        altered_exports=[
            AlteredExport(path=export.path, symbol=export.symbol, change=export.change)
            for export in find_export_changes(change)
            if export.change != "add"
        ],
    )


def _build_executor_options(options: ReviewOptions, deadline: float | None) -> ExecutorOptions:
    return ExecutorOptions(
        checks=options.checks and not options.read_only,
        base_tests=options.base_tests,
        impacted_tests=options.impacted_tests,
        fuzz=options.fuzz,
        allow_network=options.allow_network,
        no_network=options.no_network,
        allow_prepare_network=options.allow_prepare_network,
        parallel=options.parallel,
        cache_dir=None if options.cache_dir is None else Path(options.cache_dir),
        deadline=deadline,
    )


def _render_format(report: ChangeReport, format_name: str, report_url: str | None) -> bytes:
    match format_name:
        case "markdown":
            return render_report_markdown(report).encode()
        case "sarif":
            return serialize_json(render_sarif(report))
        case "pr-comment":
            return render_pr_comment(report, report_url).encode()
        case _:
            return serialize_json(report.to_document())


def _write_report(
    report: ChangeReport, options: LintOptions | ReportOptions, directory: Path, artifacts: Mapping[str, bytes]
) -> WrittenReport[ChangeReport]:
    recompute_report(report, ci=options.ci)
    contents = {REPORT_FILES[name]: _render_format(report, name, options.report_url) for name in options.formats}
    write_files(directory, artifacts)
    return WrittenReport(report, write_files(directory, contents))


def lint_change(options: LintOptions) -> WrittenReport[ChangeReport]:
    """Analyze a committed change statically, and write the report. No repository code runs and no model is called.

    Args:
        options: The revisions to compare, and the output settings.

    Raises:
        UsageError: A revision, the policy, the intent or the plan is invalid.
    """
    inputs = _ReviewInputs(options)
    redactor = build_redactor(inputs.policy, *collect_secret_values(inputs.change))
    report = seal_report(inputs.run_static_analysis(), redactor)
    return _write_report(report, options, inputs.output_directory, artifacts={})


def review_change(options: ReviewOptions, on_event: EventHandler = ignore_event) -> WrittenReport[ChangeReport]:
    """Lint a change, run the policy's commands and stages in a sandbox, run the reviewer model, and write the report.

    Args:
        options: The revisions to compare, the stages to run, and the output settings.
        on_event: Receives progress events.

    Raises:
        UsageError: A revision, the policy, the intent, the plan or the model configuration is invalid.
    """
    deadline = None
    if options.deadline_seconds is not None:
        deadline = time.monotonic() + options.deadline_seconds - REPORT_RESERVE_SECONDS
    inputs = _ReviewInputs(options)
    change = inputs.change
    policy = inputs.policy
    endpoint = None if options.reviewer is False else resolve_reviewer_endpoint(policy.reviewer, os.environ)
    if options.reviewer and endpoint is None:
        raise UsageError(f"--reviewer needs a model; {MISSING_MODEL_HINT}")
    api_key = endpoint.key if endpoint else None
    redactor = build_redactor(policy, api_key, *collect_secret_values(change), *collect_committed_credentials(change))
    executor_options = _build_executor_options(options, deadline)
    with Executor(change, policy, executor_options, redactor) as executor:
        record = inputs.run_static_analysis()
        record.mode = "review"
        record.ai_impacts_criticality = options.ai_impacts_criticality
        if change.files and executor_options.checks:
            on_event(PolicyCommandsStarted())
            executor.run_stages(record.impact)
        if change.files and endpoint:
            on_event(ReviewRequested(endpoint.name))
            Reviewer(change, record, executor, redactor).run_investigation(
                endpoint, read_only=options.read_only, max_iterations=options.max_iterations, deadline=deadline
            )
    record = record.model_copy(update=dict(executor.record))
    return _write_report(seal_report(record, redactor), options, inputs.output_directory, executor.artifact_files)


def render_report(options: ReportOptions) -> WrittenReport[ChangeReport]:
    """Recompute every status of a stored report, and write it again. This needs no repository and runs no code.

    Args:
        options: The stored report, and the output settings.

    Raises:
        UsageError: The report is unreadable or invalid, or does not match its seal.
    """
    root = find_project_root(options.repo)
    out = options.out
    if out is None and options.input is not None:
        out = Path(options.input).parent
    directory = resolve_output_directory(out, root)
    report = read_report(directory / REPORT_FILES["json"] if options.input is None else options.input)
    return _write_report(report, options, directory, artifacts={})
