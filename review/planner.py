"""The entry point of `evals change plan`."""

import os
from pathlib import Path

from ..contract import UsageError, hash_bytes
from ..contract.events import EventHandler, PlanRequested, ignore_event
from .models.documents import PLAN_FILES
from .models.intent import read_intent
from .options import PlanOptions
from .output import (
    WrittenReport,
    create_output_directory,
    get_report_metadata,
    resolve_output_directory,
    serialize_json,
    write_files,
)
from .plan.measures import measure_proposal
from .plan.model import PlanContract, PlanReport
from .plan.rules import assess_proposal
from .policy.loader import load_policy
from .report.redaction import build_redactor
from .report.render.plan_markdown import render_plan_markdown
from .reviewer.endpoint import MISSING_MODEL_HINT, resolve_reviewer_endpoint
from .vcs.git import Repository

# Usage errors are reported without waiting for pydantic-ai to load.
lazy from .reviewer.plan_agent import request_proposal
lazy from .reviewer.tool_loop import LoopLimits


def plan_change(options: PlanOptions, on_event: EventHandler = ignore_event) -> WrittenReport[PlanReport]:
    """Request a plan from a model with read-only access to the base, assess it with fixed rules, and write it.

    Args:
        options: The intent, the base revision and the output settings.
        on_event: Receives progress events.

    Returns:
        The plan. If the model submitted no valid proposal, no file is written and `planner.failure` has the reason.

    Raises:
        UsageError: The intent or the model is missing, or the revision or policy is invalid.
    """
    intent = read_intent(options.intent, options.intent_file)
    if not intent:
        raise UsageError("a plan needs an intent; pass --intent or --intent-file")
    repository = Repository.open(options.repo)
    commit = repository.resolve_commit(options.base)
    loaded_policy = load_policy(repository, commit, None if options.config is None else Path(options.config))
    policy = loaded_policy.policy
    output_directory = resolve_output_directory(options.out, repository.root)
    endpoint = resolve_reviewer_endpoint(policy.reviewer, os.environ)
    if endpoint is None:
        raise UsageError(f"a plan needs a model; {MISSING_MODEL_HINT}")
    create_output_directory(output_directory)

    redactor = build_redactor(policy, endpoint.key)
    on_event(PlanRequested(endpoint.name))
    limits = LoopLimits.from_policy(policy.reviewer, max_iterations=options.max_iterations)
    proposal, investigation, audit = request_proposal(
        intent, repository, commit, endpoint=endpoint, limits=limits, redactor=redactor
    )
    redacted_intent = redactor.redact_text(intent)
    report = PlanReport(
        **get_report_metadata(),
        ci=options.ci,
        intent=redacted_intent,
        intent_sha256=hash_bytes(redacted_intent.encode()),
        base_ref=options.base,
        base_commit=commit,
        policy_sha256=loaded_policy.sha256,
        planner=investigation,
        audit=audit,
    )
    if proposal is None:
        return WrittenReport(report, [])
    report.proposal = proposal
    report.assessment = assess_proposal(proposal, measure_proposal(proposal, repository, commit), policy)
    report.contract = PlanContract.from_proposal(proposal, policy)
    contents = {
        PLAN_FILES["markdown"]: render_plan_markdown(report).encode(),
        PLAN_FILES["json"]: serialize_json(report.to_document()),
    }
    return WrittenReport(report, write_files(output_directory, contents))
