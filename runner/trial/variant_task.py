"""Applies a variant's servers, fixtures and variables to a task."""

import posixpath
from dataclasses import replace
from pathlib import Path

from ...backend import Task
from ...backend.suites.models import ResolvedFixture
from ...contract.spec.proxy import Variant


def apply_variant(task: Task, variant: Variant) -> Task:
    """Return `task` as the arm of the loaded `variant` runs it. Its hashes are kept, so that the arms stay paired."""
    if not variant.changes_environment:
        return task
    profile = task.case.profile
    servers = {server.name: server for server in (*profile.mcp, *variant.mcp)}
    if not (profile.mcp or task.scenario.tools):
        servers.clear()  # The scenario does not use the default server, which the variant replaces.
    profile = profile.model_copy(update={"mcp": list(servers.values()), "env": profile.env | variant.env})
    scenario = task.scenario.model_copy(update={"env": task.scenario.env | variant.env})
    template = task.scenario_template
    if template and variant.env:
        template = template | {"env": template.get("env", {}) | variant.env}

    fixtures = [ResolvedFixture(Path(fixture.source), fixture.to or "") for fixture in variant.fixtures]
    replaced = {_get_target(fixture) for fixture in fixtures}
    return replace(
        task,
        case=replace(task.case, profile=profile, scenario=scenario),
        scenario_template=template,
        fixtures=[*(fixture for fixture in task.fixtures if _get_target(fixture) not in replaced), *fixtures],
    )


def is_task_changed(task: Task, variant: Variant) -> bool:
    """Return whether `variant` changes the servers, fixtures or variables that `task` uses."""
    has_servers = task.scenario.tools != [] and bool(task.case.profile.mcp or task.scenario.tools)
    return bool(variant.fixtures or variant.env or (variant.mcp and has_servers))


def _get_target(fixture: ResolvedFixture) -> str:
    """Return the path that `fixture` creates. A file is copied into a destination that names a directory."""
    destination = fixture.destination
    is_copied_into = fixture.source.is_file() and (destination.endswith("/") or destination in (".", "~"))
    return posixpath.normpath(f"{destination}/{fixture.source.name}" if is_copied_into else destination)
