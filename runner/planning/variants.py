"""Turns the profile's `variants` into arms of a run."""

from collections.abc import Iterator
from copy import copy
from pathlib import Path

from ...backend import Suite
from ...backend.suites.paths import SuitePaths, hash_content
from ...backend.suites.validation import ErrorCollector
from ...backend.system.paths import format_path, read_limited_bytes
from ...contract import Fixture, UsageError, hash_json, suggest_name
from ...contract.results.run import VariantArm
from ...contract.spec.proxy import Variant
from ..agents import Agent
from ..trial.integrations import INTEGRATIONS


def load_variant(name: str, suite: Suite) -> Variant:
    """Return a copy of the variant `name` of `suite`, with each `file` read in and each fixture's path resolved.

    Raises:
        UsageError: The variant does not exist, or one of its files cannot be read.
    """
    variants = suite.profile.variants
    profile_path = suite.profile_file.path
    if name not in variants:
        hint = suggest_name(name, variants) if variants else f"add 'variants' to {format_path(profile_path)}"
        raise UsageError(f"unknown variant '{name}'; {hint}")
    variant = variants[name].model_copy(deep=True)
    suite_paths = SuitePaths(profile_path)
    collector = ErrorCollector.from_file(suite.profile_file)
    for tool_name, tool_changes in variant.tools.items():
        for index, edit in enumerate(tool_changes.result):
            location = ["variants", name, "tools", tool_name, "result", index, "file"]
            if edit.file and (path := suite_paths.require_path(edit.file, collector, location)):
                try:
                    edit.text = read_limited_bytes(path).decode("utf-8-sig").replace("\r\n", "\n")
                except UnicodeDecodeError:
                    collector.add_error(location, f"{format_path(path)} is not UTF-8 text; save it as UTF-8")
    variant.fixtures = [
        Fixture.model_validate({"from": str(fixture.source.absolute()), "to": fixture.destination})
        for fixture in suite_paths.resolve_fixtures(variant.fixtures, collector, ("variants", name))
    ]
    for location, message in _find_server_errors(variant, suite):
        collector.add_error(["variants", name, *location], message)
    if collector.errors:
        raise UsageError(*collector.errors)
    return variant


def _find_server_errors(variant: Variant, suite: Suite) -> Iterator[tuple[list[str | int], str]]:
    """Yield the location and the message of each server name in `variant` that has no effect in `suite`."""
    known_names = [server.name for server in suite.profile.mcp] or list(INTEGRATIONS)
    references: list[tuple[list[str | int], str]] = [
        (["mcp", index], server.name) for index, server in enumerate(variant.mcp)
    ]
    if isinstance(variant.instructions, dict):
        references.extend((["instructions", name], name) for name in variant.instructions)
    for location, name in references:
        if name not in known_names:
            yield location, f"the profile has no server '{name}'; {suggest_name(name, known_names)}"


def _hash_variant(variant: Variant) -> str:
    """Hash what `variant` changes. A fixture is identified by its content, and not by its path."""
    changes = variant.model_dump(exclude={"description", "fixtures"}, exclude_defaults=True)
    if variant.fixtures:
        changes["fixtures"] = [(hash_content(Path(fixture.source)), fixture.to) for fixture in variant.fixtures]
    return hash_json(changes)


def add_variant_arms(
    agents: list[Agent], variant_names: list[str], suite: Suite
) -> tuple[list[Agent], dict[str, VariantArm]]:
    """Add an arm named `AGENT@VARIANT` after each of `agents`, for each of the `variant_names` of `suite`.

    Returns:
        All arms, and the records that a run stores for the added ones, by arm name.
    """
    variants = {name: load_variant(name, suite) for name in variant_names}
    hashes = {name: _hash_variant(variant) for name, variant in variants.items()}
    agent_names = {agent.name for agent in agents}
    arms: list[Agent] = []
    records: dict[str, VariantArm] = {}
    for agent in agents:
        arms.append(agent)
        for name, variant in variants.items():
            arm = copy(agent)
            arm.name = f"{agent.name}@{name}"
            arm.variant = (name, variant)
            if arm.name in agent_names:
                raise UsageError(f"'{arm.name}' names both an agent and a variant's arm; rename one")
            arms.append(arm)
            records[arm.name] = VariantArm(agent=agent.name, variant=name, hash=hashes[name])
    return arms, records
