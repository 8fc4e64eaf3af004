"""Resolves the settings that a new run takes from its options and a resumed run takes from its stored record."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ...backend import Suite
from ...backend.storage.runs import MAIN_SERIES
from ...backend.system.ci import detect_ci_job, get_pull_request_branch
from ...contract import Run
from ...contract.results.run import CassetteMode, CiJob, Upload
from ..agents.registry import get_default_agent_name
from ..transcripts import get_time_ms
from .options import RunOptions
from .plan import generate_run_id

_REHEARSAL_AGENT = "reference:perfect"


@dataclass(frozen=True, slots=True, kw_only=True)
class RunSettings:
    """The settings of a run that do not depend on its selected tasks."""

    id: str
    series: str
    started_at: int
    agent_names: list[str]
    variant_names: list[str]
    judges: list[str] | None
    rehearsal: bool
    from_dataset: bool
    sandbox: str
    sandbox_explicit: bool
    live: bool
    cassette_mode: CassetteMode | None
    cassette_directory: str | None
    upload: Upload | None
    ci_job: CiJob | None


def resolve_new_settings(options: RunOptions, suite: Suite, root: Path, environ: Mapping[str, str]) -> RunSettings:
    """Return the settings of a new run.

    Args:
        options: The requested options.
        suite: Provides the defaults.
        root: The project's root directory.
        environ: The environment variables that identify the CI job and the agents' keys.
    """
    default_upload = suite.translation.upload if suite.translation else None
    return RunSettings(
        id=generate_run_id(),
        series=options.series or get_pull_request_branch(environ) or MAIN_SERIES,
        started_at=get_time_ms(),
        agent_names=options.get_arm_names(_get_default_agent_names(options, suite, environ)),
        variant_names=list(options.variants),
        judges=_get_judge_models(options, suite),
        rehearsal=options.rehearse,
        from_dataset=options.from_dataset,
        sandbox=options.sandbox or suite.profile.sandbox.kind,
        sandbox_explicit=options.sandbox is not None or _requests_sandbox(suite),
        live=options.live,
        cassette_mode=options.cassette_mode,
        cassette_directory=options.get_cassette_directory(root),
        upload="always" if options.upload else default_upload,
        ci_job=detect_ci_job(environ),
    )


def resolve_resumed_settings(options: RunOptions, suite: Suite, run: Run, environ: Mapping[str, str]) -> RunSettings:
    """Return the settings of a resumed run.

    Args:
        options: May override only the sandbox, `live` and the upload mode.
        suite: The run's suite as its files are now.
        run: The stored run.
        environ: The environment variables that identify the CI job, if the run has none.
    """
    return RunSettings(
        id=run.id,
        series=run.series,
        started_at=run.started_at,
        agent_names=run.unchanged_agents,
        variant_names=run.variant_names,
        judges=run.resolve_judges(suite.scenario_judges),
        rehearsal=run.rehearsal,
        from_dataset=run.from_dataset,
        sandbox=options.sandbox or run.sandbox or suite.profile.sandbox.kind,
        sandbox_explicit=options.sandbox is not None or run.sandbox_explicit or _requests_sandbox(suite),
        live=options.live or run.live,
        cassette_mode=run.cassette_mode,
        cassette_directory=run.cassette_folder,
        upload="always" if options.upload else run.upload,
        ci_job=run.ci or detect_ci_job(environ),
    )


def _requests_sandbox(suite: Suite) -> bool:
    settings = suite.profile.sandbox
    return "kind" in settings.model_fields_set or not settings.network


def _get_default_agent_names(options: RunOptions, suite: Suite, environ: Mapping[str, str]) -> list[str]:
    if suite.translation:
        return suite.translation.agents
    if options.rehearse:
        return [_REHEARSAL_AGENT]
    name = get_default_agent_name(suite.profile, environ)
    return [name] if name else []


def _get_judge_models(options: RunOptions, suite: Suite) -> list[str] | None:
    models = options.judges
    if not models and suite.profile.judge and not (options.no_judge or options.rehearse):
        models = suite.profile.judge.models
    return list(dict.fromkeys(models)) or None
