"""Merge a scenario with what it inherits. Its own keys override its skill's, which override the profile's defaults."""

from typing import Any

from ....contract import is_object, suggest_name
from ....contract.json_values import as_list
from ....contract.spec.common import Limits
from ..profile_loader import LoadedProfile
from ..validation import ErrorCollector, Locator, list_model_keys
from ..yaml_file import Location, YamlFile

_SKILL_KEYS = list_model_keys(Limits)
_CONCATENATED_KEYS = ("checks", "tags", "fixtures", "setup", "cleanup")
_FALSE_VALUES = ("false", "no", "off", "0", "n", "f")


class ScenarioInheritance:
    """Applies the defaults and skills (scenario types) of `loaded_profile` to scenarios."""

    def __init__(self, loaded_profile: LoadedProfile) -> None:
        self._loaded_profile = loaded_profile
        self._skills = loaded_profile.profile.skills
        legacy_names = {skill.legacy: name for name, skill in self._skills.items() if skill.legacy}
        self._canonical_skill_names = legacy_names | {name: name for name in self._skills}
        defaults = loaded_profile.raw.get("defaults")
        self._defaults: dict[str, Any] = defaults if is_object(defaults) else {}

    def merge_scenario(
        self, scenario: dict[str, Any], file_tags: list[str], collector: ErrorCollector
    ) -> dict[str, Any]:
        """Return a scenario's data with its inherited keys. Lists are concatenated, and `env` is merged.

        Args:
            scenario: The keys that the scenario sets itself.
            file_tags: The tags of its file.
            collector: Receives the error for an unknown skill.
        """
        defaults = self._defaults
        merged = defaults | scenario
        if self._skills:
            self._apply_skill(merged, scenario, collector)
        for key in _CONCATENATED_KEYS:
            if key not in defaults or key not in scenario:
                continue
            if key != "checks":
                merged[key] = as_list(defaults[key]) + as_list(scenario[key])
            elif scenario[key]:
                # The scenario's checks come first, so that adding a default check does not change their ids.
                merged[key] = as_list(scenario[key]) + as_list(defaults[key])
        if is_object(defaults.get("env")) and is_object(scenario.get("env")):
            merged["env"] = defaults["env"] | scenario["env"]
        if file_tags:
            merged["tags"] = as_list(merged.get("tags")) + file_tags
        return merged

    def create_locator(self, file: YamlFile, index: int, scenario: dict[str, Any]) -> Locator:
        """Return the locator for the merged form of `scenario`, which is entry `index` of `file`."""
        defaults = self._defaults
        profile_file = self._loaded_profile.file

        def locate_value(location: Location) -> tuple[YamlFile, Location]:
            key = location[0] if location else ""
            remainder = list(location[1:])
            if key in defaults and key in _CONCATENATED_KEYS and remainder and isinstance(remainder[0], int):
                default_count = len(as_list(defaults[key]))
                defaults_offset = len(as_list(scenario.get(key))) if key == "checks" else 0
                default_index = remainder[0] - defaults_offset
                if 0 <= default_index < default_count:
                    return profile_file, ["defaults", key, default_index, *remainder[1:]]
                if key != "checks":
                    remainder[0] -= default_count
            elif key in defaults and key not in scenario:
                return profile_file, ["defaults", *location]
            return file, ["scenarios", index, key, *remainder]

        return locate_value

    def _apply_skill(self, merged: dict[str, Any], scenario: dict[str, Any], collector: ErrorCollector) -> None:
        requested_name = merged.get("skill")
        name = self._canonical_skill_names.get(requested_name) if isinstance(requested_name, str) else None
        if name is None:
            if self._loaded_profile.is_complete:
                cause = "the key 'skill' is missing" if requested_name is None else f"unknown skill '{requested_name}'"
                collector.add_error(["skill"], f"{cause}; {suggest_name(str(requested_name or ''), self._skills)}")
            return
        skill = self._loaded_profile.raw["skills"][name]
        merged.update({key: skill[key] for key in _SKILL_KEYS if key in skill and key not in scenario}, skill=name)
        suffix = self._skills[name].prompt_suffix
        prompt = merged.get("prompt")
        should_append_suffix = str(merged.get("appendSuffix")).lower() not in _FALSE_VALUES
        if suffix and should_append_suffix and prompt and isinstance(prompt, str):
            merged["prompt"] = prompt.rstrip("\n") + "\n\n" + suffix
