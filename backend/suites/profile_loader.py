"""Load a profile and its plug-ins."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...contract import CHECK_TYPES, Profile, UsageError, hash_json, is_object, suggest_name
from ...contract.json_values import as_list
from .ambiguous_values import find_threshold_errors
from .mcp_config import read_mcp_config
from .models import ResolvedFixture
from .paths import SuitePaths
from .plugins import load_plugin_file
from .unfilled_placeholders import find_profile_placeholder_errors
from .validation import ErrorCollector
from .yaml_file import Location, YamlFile

# The profile keys that affect the agent, and so are part of every task hash.
_TASK_KEYS = ("mcp", "env", "setup", "cleanup", "approvals", "agents", "sandbox")
# These are hashed only if they are set, so that the hashes of stored runs stay valid.
_OPTIONAL_TASK_KEYS = ("skillLoading",)


@dataclass(frozen=True, slots=True)
class LoadedProfile:
    """The result of loading a profile, which may be invalid."""

    file: YamlFile
    raw: dict[str, Any]
    profile: Profile
    """A placeholder if the file is invalid, so that the scenarios can still be validated."""
    fixtures: list[ResolvedFixture]
    task_hash: str
    errors: list[str]
    is_complete: bool
    """False if an error may have dropped a skill, default or plug-in that scenarios depend on."""


def load_profile(path: Path, paths: SuitePaths) -> LoadedProfile:
    """Load the profile at `path` and run its plug-ins, resolving the files that it references with `paths`.

    Validation errors are returned in `errors`. A file that is not valid YAML raises `UsageError`.
    """
    file = YamlFile.read(path)
    collector = ErrorCollector.from_file(file)
    raw: dict[str, Any] = file.data if is_object(file.data) else {}
    for index, plugin in enumerate(as_list(raw.get("plugins"))):
        if isinstance(plugin, str) and (plugin_path := paths.require_path(plugin, collector, ("plugins", index))):
            try:
                load_plugin_file(plugin_path)
            except UsageError as error:
                collector.errors += error.problems
    if any(isinstance(entry, str) for entry in as_list(raw.get("mcp"))):
        raw = raw | {"mcp": list(_expand_config_files(as_list(raw["mcp"]), paths, collector))}
    profile = collector.validate_model(Profile, raw or ({} if file.data is None else file.data))
    is_complete = not collector.errors
    if profile is None:
        profile = Profile(name="invalid")
    else:
        for location, message in _find_inconsistencies(profile, path.stem, are_plugins_loaded=is_complete):
            collector.add_error(location, message)
    fixtures = paths.resolve_fixtures(profile.fixtures, collector)
    task_keys = [*_TASK_KEYS, *(key for key in _OPTIONAL_TASK_KEYS if key in raw)]
    task_hash = hash_json({key: raw.get(key) for key in task_keys})
    return LoadedProfile(file, raw, profile, fixtures, task_hash, collector.errors, is_complete)


def _expand_config_files(entries: list[Any], paths: SuitePaths, collector: ErrorCollector) -> Iterator[Any]:
    """Yield the `mcp` `entries`, with each path replaced by the servers of that configuration file."""
    for index, entry in enumerate(entries):
        if not isinstance(entry, str):
            yield entry
        elif path := paths.require_path(entry, collector, ("mcp", index)):
            try:
                yield from read_mcp_config(path, paths.root.absolute())
            except UsageError as error:
                collector.add_error(("mcp", index), str(error))


def _find_inconsistencies(
    profile: Profile, file_name: str, *, are_plugins_loaded: bool
) -> Iterator[tuple[Location, str]]:
    if profile.name != file_name:
        yield ["name"], f"the name '{profile.name}' differs from the file name; write 'name: {file_name}'"
    yield from find_threshold_errors(profile.thresholds)
    yield from find_profile_placeholder_errors(profile)
    fix_area_ids = [area.id for area in profile.fix_areas]
    names_by_key = {
        "mcp": [server.name for server in profile.mcp],
        "agents": [agent.name for agent in profile.agents],
        "fixAreas": fix_area_ids,
    }
    for key, names in names_by_key.items():
        for index, name in enumerate(names):
            if name in names[:index]:
                yield [key, index], f"'{name}' is in '{key}' twice; rename one"
    for check_type, forced_area in profile.forced_fix_areas.items():
        location = ["forcedFixAreas", check_type]
        if are_plugins_loaded and check_type not in CHECK_TYPES:
            yield location, f"unknown check type '{check_type}'; {suggest_name(check_type, CHECK_TYPES)}"
        areas_by_skill = forced_area if isinstance(forced_area, dict) else {None: forced_area}
        for skill, area in areas_by_skill.items():
            if area not in fix_area_ids and "fix_areas" in profile.model_fields_set:
                yield location, f"unknown fix area '{area}'; {suggest_name(area, fix_area_ids)}"
            if skill and profile.skills and skill not in profile.skills:
                yield location, f"unknown skill '{skill}'; {suggest_name(skill, profile.skills)}"
