"""Judge the trials of a stored run."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..backend.langfuse.export.upload import upload_run
from ..backend.langfuse.runs import open_run
from ..backend.project import Project
from ..backend.redaction import Redactor, find_secrets
from ..backend.suites.compat.detection import reload_compat_suite
from ..backend.suites.models import Suite
from ..backend.suites.paths import SuitePaths
from ..backend.suites.profile_loader import load_profile
from ..contract import ExitCode, Run, RunSummary, TrialResult, UsageError
from ..contract.events import EventHandler, JudgingStarted, ignore_event
from .clients.factory import validate_model_ids
from .pending import with_pending_judgement
from .setup import build_judge_scopes, check_judge_scopes
from .stored_settings import parse_judge_settings, serialize_judge_settings
from .work_queue import JudgeQueue

type ProgressCallback = Callable[[TrialResult, Run, int], None]
"""Receives a judged result, its run, and the total number of trials to judge."""


@dataclass(frozen=True, slots=True)
class JudgeOutcome:
    """The result of judging a stored run."""

    summary: RunSummary
    version: str
    asked: int
    """The number of trials that were sent to the models."""
    reused: int
    """The number of trials that already had a judgement of this version."""
    stopped_judges: dict[str, str]
    """The last error of each model that was no longer called because its provider failed repeatedly."""
    delivered: bool
    """False if an upload to Langfuse is incomplete."""
    kept: int = 0
    """The number of trials that kept their earlier verdict because the judge was unavailable."""

    @property
    def exit_code(self) -> ExitCode:
        """The exit code of `evals judge`."""
        return self.summary.exit_code.with_delivery_status(delivered=self.delivered and not self.kept)


def judge_stored_run(
    project: Project,
    run: str = "latest",
    *,
    judges: Sequence[str] = (),
    force: bool = False,
    on_event: EventHandler = ignore_event,
    on_trial: ProgressCallback = lambda _result, _run, _total: None,
) -> JudgeOutcome:
    """Judge the trials of a stored run that have no judgement of the current judge version.

    Args:
        project: The project whose local store has the run, or can pull it from Langfuse.
        run: The run's id, or `latest`.
        judges: Model ids that replace the configured ones.
        force: Judge every trial again.
        on_event: Receives progress events.
        on_trial: Called after each trial is judged.

    Raises:
        UsageError: The run does not exist, no judge is configured, or a model is unreachable.
    """
    environ = dict(os.environ)
    redactor = Redactor(find_secrets(environ))
    with open_run(project, run, on_event=on_event) as (store, stored_run), store.lock_run(stored_run.id):
        suite = _reload_suite_with_judges(project, stored_run)
        current_run = _apply_current_settings(project, stored_run, suite, redactor)
        current_run.judges = _select_models(current_run, stored_run, judges)
        scopes = build_judge_scopes(current_run, suite.tasks if suite else (), redactor, environ)
        pending_by_scope = [(scope, scope.find_pending(store, current_run, force=force)) for scope in scopes]
        if errors := check_judge_scopes(scope for scope, pending in pending_by_scope if pending.waiting):
            raise UsageError(*errors)

        store.save_run(current_run)
        for _, pending in pending_by_scope:
            unjudged = [
                with_pending_judgement(result, current_run.id) for result in pending.waiting if not result.judgement
            ]
            store.save_results(current_run.id, pending.restored + unjudged)
        waiting_count = sum(len(pending.waiting) for _, pending in pending_by_scope)
        stopped_judges: dict[str, str] = {}
        kept_count = 0
        for scope, pending in pending_by_scope:
            if not pending.waiting:
                continue
            on_event(JudgingStarted(current_run.id, len(pending.waiting), scope.config.models))
            with JudgeQueue(scope.config, store, current_run.id, scope.environ) as queue:
                for result in pending.waiting:
                    queue.submit_result(result, lambda judged: on_trial(judged, current_run, waiting_count))
            stopped_judges |= queue.stopped_models
            kept_count += queue.kept_count
        delivered = upload_run(store, current_run.id, on_event)
        return JudgeOutcome(
            summary=store.load_summary(current_run),
            version=", ".join(dict.fromkeys(scope.config.version for scope in scopes)),
            asked=waiting_count,
            reused=sum(len(pending.reused) for _, pending in pending_by_scope),
            stopped_judges=stopped_judges,
            delivered=delivered,
            kept=kept_count,
        )


def _reload_suite_with_judges(project: Project, run: Run) -> Suite | None:
    """Return the translated suite of `run`, if its scenarios specify their own judges and its files are present."""
    if run.source is None or run.scenario_judges is None:
        return None
    if not any((project.root / file).is_file() for file in run.source.files):
        return None
    return reload_compat_suite(run.source, project.root)


def _apply_current_settings(project: Project, run: Run, translated_suite: Suite | None, redactor: Redactor) -> Run:
    """Return a copy of `run` with the judge settings of the project's files, where they exist."""
    updated_run = run.model_copy()
    if translated_suite and (current_judges := translated_suite.scenario_judges):
        # A scenario that has gained a judge is not added. That needs a recheck, which also loads its rubric.
        scenario_judges = {name: current_judges.get(name, model) for name, model in (run.scenario_judges or {}).items()}
        updated_run.scenario_judges = scenario_judges
        updated_run.judge = (run.judge or {}) | {"models": sorted(set(scenario_judges.values()))}
    elif not run.source and run.suite in project.list_local_suites():
        path = project.get_profile_path(run.suite)
        loaded_profile = load_profile(path, SuitePaths(path))
        if loaded_profile.errors:
            raise UsageError(*loaded_profile.errors)
        profile = loaded_profile.profile
        updated_run.judge = redactor.redact_value(serialize_judge_settings(profile, loaded_profile.file))
        updated_run.fix_areas = profile.fix_areas
        updated_run.subject_kind = profile.subject_kind
    if not any(map(updated_run.should_judge, updated_run.scenarios)):
        hint = "give a scenario 'method: llm' or 'hybrid', then run 'evals recheck'"
        raise UsageError(f"no scenario of run {run.id} asks for a judge; {hint}")
    return updated_run


def _select_models(current_run: Run, stored_run: Run, requested_models: Sequence[str]) -> list[str]:
    configured_models = parse_judge_settings(current_run).models
    are_models_edited = configured_models and configured_models != (stored_run.judge or {}).get("models")
    if requested_models:
        models = requested_models
    elif stored_run.judges and not are_models_edited:
        # An earlier --judge that replaced the profile's models applies until those are edited.
        models = stored_run.judges
    else:
        models = configured_models
    unique_models = list(dict.fromkeys(models))
    if not unique_models:
        raise UsageError("no judge is set; name one with --judge provider/model, or under judge.models in the profile")
    if errors := list(validate_model_ids(unique_models)):
        raise UsageError(*errors)
    return unique_models
