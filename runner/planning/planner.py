"""Creates a `Plan` from `RunOptions`. Nothing here starts an agent or stores a run."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ...backend import Project, Store, Suite, Task, open_run
from ...backend.langfuse.connection import find_langfuse_errors
from ...backend.logging import register_redactor
from ...contract import Run, Selection, TrialResult, UsageError
from ...contract.results.run import AutoRepeats, VariantArm
from ...contract.statistics.stopping import DEFAULT_MAX_TRIALS, DEFAULT_THRESHOLD, INITIAL_TRIAL_COUNT
from ..agents import Agent
from ..agents.registry import create_agent
from ..attempt.isolation import IsolationPolicy
from ..trial.cassette_store import DEFAULT_CASSETTE_DIRECTORY, CassetteStore
from .agent_files import hash_agent_files
from .judge_planner import JudgePlanner
from .options import RunOptions
from .plan import Plan
from .preflight.checker import Preflight
from .run_settings import RunSettings, resolve_new_settings, resolve_resumed_settings
from .scripts import hash_task_scripts
from .selection import build_selection, filter_tasks
from .suite_lookup import find_project, load_requested_suite, load_run_suite
from .variants import add_variant_arms
lazy from .resume import find_stale_errors, validate_resume_options

MAX_TRIALS = 1_000_000
_AGENT_KEY_VARIABLES = (
    "ANTHROPIC_API_KEY, OPENAI_API_KEY, GEMINI_API_KEY, AI_GATEWAY_API_KEY or CLAUDE_CODE_OAUTH_TOKEN"
)


class _Inputs(NamedTuple):
    """What is loaded from the project's files and the local store."""

    project: Project
    suite: Suite
    selection: Selection
    settings: RunSettings
    resumed_run: Run | None
    earlier_results: list[TrialResult]


def create_plan(options: RunOptions, *, dry_run: bool = False, judge_planner: JudgePlanner | None = None) -> Plan:
    """Load the suite, select the tasks and agents, and validate everything that the run needs.

    Args:
        options: The requested options.
        dry_run: Whether to skip the checks for keys, programs and servers.
        judge_planner: Configures the judges. Without it, the plan has no judge settings or scopes.

    Raises:
        UsageError: The options or the suite are invalid, or a requirement is missing. It lists every error found.
    """
    environ = dict(os.environ)
    inputs = _load_resumed_run(options, options.resume, environ) if options.resume else _load_new_run(options, environ)
    project, suite, _, settings, resumed_run, earlier_results = inputs
    judge_settings = judge_planner.load_settings(suite) if judge_planner and suite.profile.judge else None

    tasks = _select_candidate_tasks(options, inputs)
    agents, variant_arms = add_variant_arms(_create_agents(options, inputs), settings.variant_names, suite)
    run = _build_run(options, inputs, tasks, agents, variant_arms)
    run, tasks = filter_tasks(run, tasks, options, project, resumed_run)
    _validate_trial_count(run)

    cassettes = _create_cassette_store(inputs)
    preflight = Preflight(project, suite, tasks, agents, environ, IsolationPolicy.from_run(run), cassettes)
    redactor = preflight.build_redactor()
    register_redactor(redactor)
    if judge_settings is not None:
        run.judge = redactor.redact_value(judge_settings)

    judge_scopes: Sequence[Any] = ()
    judge_errors: list[str] = []
    if judge_planner and run.judges:
        judge_scopes, judge_errors = judge_planner.prepare_scopes(run, tasks, redactor, environ, dry_run=dry_run)
    plan = Plan(options, project, suite, run, tasks, agents, preflight, redactor, earlier_results, judge_scopes)

    errors = find_stale_errors(run, resumed_run, tasks, earlier_results) if resumed_run else []
    if tasks and not dry_run:
        errors += _find_missing_requirements(plan)
    errors += judge_errors
    if errors:
        raise UsageError(*map(redactor.redact_text, errors))
    return plan


def _load_new_run(options: RunOptions, environ: dict[str, str]) -> _Inputs:
    project, suite = load_requested_suite(options)
    settings = resolve_new_settings(options, suite, project.root, environ)
    with Store(project.data_directory, create=False) as store:
        settings = replace(settings, started_at=store.get_next_start_time(settings.started_at))
    return _Inputs(project, suite, build_selection(options, suite), settings, resumed_run=None, earlier_results=[])


def _load_resumed_run(options: RunOptions, run_id: str, environ: dict[str, str]) -> _Inputs:
    project = find_project(options.root, options.files)
    with open_run(project, run_id, suite=options.suite) as (store, run):
        earlier_results = store.list_results(run.id)
    suite = load_run_suite(project, run)
    validate_resume_options(options, build_selection(options, suite), run, project.root)
    settings = resolve_resumed_settings(options, suite, run, environ)
    return _Inputs(project, suite, run.selection, settings, run, earlier_results)


def _select_candidate_tasks(options: RunOptions, inputs: _Inputs) -> list[Task]:
    selection = inputs.selection
    if not inputs.resumed_run and (options.only_failed or options.changed):
        # `filter_tasks` applies the limit after it has filtered by history.
        selection = selection.model_copy(update={"limit": None})
    return inputs.suite.select_tasks(selection)


def _create_agents(options: RunOptions, inputs: _Inputs) -> list[Agent]:
    instances = {agent.name: agent for agent in options.agents if isinstance(agent, Agent)}
    return [instances.get(name) or create_agent(name, inputs.suite.profile) for name in inputs.settings.agent_names]


def _create_cassette_store(inputs: _Inputs) -> CassetteStore | None:
    settings = inputs.settings
    if not settings.cassette_mode:
        return None
    directory = inputs.project.root / (settings.cassette_directory or DEFAULT_CASSETTE_DIRECTORY)
    return CassetteStore.from_suite(directory, inputs.suite.name, settings.cassette_mode, rehearsal=settings.rehearsal)


def _build_run(
    options: RunOptions, inputs: _Inputs, tasks: list[Task], agents: list[Agent], variant_arms: dict[str, VariantArm]
) -> Run:
    _, suite, selection, settings, resumed_run, earlier_results = inputs
    profile = suite.profile
    scenario_ids = [task.scenario.id for task in tasks] + sorted({result.scenario for result in earlier_results})
    repeats, fewer_repeats = _resolve_repeats(options, tasks, resumed_run)
    run = Run(
        id=settings.id,
        suite=suite.name,
        series=settings.series,
        started_at=settings.started_at,
        agents=[agent.name for agent in agents],
        scenarios=list(dict.fromkeys(scenario_ids)),
        repeats=repeats,
        fewer_repeats=fewer_repeats,
        agent_files=hash_agent_files(suite, agents) or None,
        script_hashes=hash_task_scripts(suite, tasks) or None,
        selection=selection,
        rehearsal=settings.rehearsal,
        from_dataset=settings.from_dataset,
        sandbox=settings.sandbox,
        sandbox_explicit=settings.sandbox_explicit,
        live=settings.live,
        thresholds=profile.thresholds,
        skill_labels={name: skill.label for name, skill in profile.skills.items() if skill.label},
        wrong_subject_label=profile.wrong_subject_label,
        subject_kind=profile.subject_kind,
        fix_areas=profile.fix_areas,
        judges=settings.judges,
        scenario_judges=suite.scenario_judges,
        source=suite.translation.source if suite.translation else None,
        upload=settings.upload,
        suite_hash=suite.hash,
        ci=settings.ci_job,
        cassette_mode=settings.cassette_mode,
        cassette_folder=settings.cassette_directory,
        variants=variant_arms or None,
    )
    if resumed_run:
        run.auto_repeats = resumed_run.auto_repeats
        run.shard = resumed_run.shard
    elif options.repeats == "auto":
        thresholds = {name: _get_stopping_threshold(run, name) for name in run.agents}
        run.auto_repeats = AutoRepeats(most=options.max_repeats or DEFAULT_MAX_TRIALS, bars=thresholds)
    return run


def _get_stopping_threshold(run: Run, agent_name: str) -> float:
    threshold = run.get_threshold(agent_name)
    return DEFAULT_THRESHOLD if threshold is None else threshold


def _resolve_repeats(
    options: RunOptions, tasks: Sequence[Task], resumed_run: Run | None
) -> tuple[int, dict[str, int] | None]:
    """Return the highest repeat count of any scenario, and the counts of the scenarios that have fewer."""
    if options.repeats == "auto":
        return INITIAL_TRIAL_COUNT, None
    if options.repeats:
        return options.repeats, None
    if resumed_run:
        return resumed_run.repeats, resumed_run.fewer_repeats
    max_repeats = max(task.settings.repeats for task in tasks)
    fewer_repeats = {task.scenario.id: task.settings.repeats for task in tasks if task.settings.repeats < max_repeats}
    return max_repeats, fewer_repeats or None


def _validate_trial_count(run: Run) -> None:
    trial_count = run.planned_trial_count
    if run.auto_repeats:
        trial_count = trial_count // run.repeats * run.auto_repeats.most
    if trial_count > MAX_TRIALS:
        raise UsageError(f"{trial_count:,} trials exceed the limit of {MAX_TRIALS:,} for one run; lower --repeats")


def _find_missing_requirements(plan: Plan) -> list[str]:
    errors: list[str] = []
    if not plan.agents:
        errors.append(f"no agent has a key; export {_AGENT_KEY_VARIABLES}, or name one with --agent")
    # On a cluster, each worker checks its own environment before the first trial.
    if not plan.options.cluster:
        errors += plan.preflight.find_errors()
    if plan.run.upload != "never":
        errors += find_langfuse_errors()
    if plan.run.rehearsal:
        return errors
    if errors and all(task.scenario.solution for task in plan.tasks):
        errors.append("to try the suite on fake data, with no key, add --rehearse")
    needs_judge = plan.suite.profile.judge or any(task.scenario.expected for task in plan.tasks)
    if needs_judge and not (plan.run.judges or plan.options.no_judge or plan.options.resume):
        errors.append(
            "these scenarios have 'expected' text but no judge will read it, and a polite refusal can satisfy "
            "a loose check; name one with --judge provider/model, or add --no-judge to decide by checks alone"
        )
    return errors
