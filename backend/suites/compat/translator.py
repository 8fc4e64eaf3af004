"""Shared code for translating another tool's files to tasks, with errors that point into the original files."""

import os
import re
import shlex
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from ....contract import Profile, UsageError, hash_json, is_object
from ....contract.errors import find_similar_name
from ....contract.results.run import Format, Source
from ..models import Suite, Task
from ..paths import SuitePaths
from ..profile_loader import LoadedProfile
from ..scenarios.loader import ScenarioFileContext, ScenarioLoader
from ..settings import TaskSettings, Translation
from ..validation import ErrorCollector, list_model_keys
from ..yaml_file import Location, YamlFile

type SourceLocation = tuple[YamlFile, Location]
type SourceMap = Mapping[tuple[str | int, ...], SourceLocation]
"""Maps location prefixes of up to two parts in a translated scenario to their source. `()` is the fallback."""


def to_slug(text: str) -> str:
    """Replace each run of characters in `text` that are not ASCII letters or digits with a dash."""
    return re.sub(r"[^A-Za-z0-9]+", "-", text).strip("-")


def build_exists_check(path: str) -> dict[str, Any]:
    """Build a check that `path` exists. It is a command, because `path` may be outside the workspace."""
    return {"type": "verify", "run": f"ls -dL -- {shlex.quote(path)}"}


def build_content_check(path: str, rule: dict[str, Any] | None) -> dict[str, Any]:
    """Build a check that the file `path` is readable, and that its content satisfies `rule` if there is one."""
    check: dict[str, Any] = {"type": "verify", "run": f"cat -- {shlex.quote(path)}"}
    if rule:
        check["stdout"] = rule
    return check


class Translator:
    """Accumulates the tasks, errors and warnings of one translated suite in the project `root`."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.errors: list[str] = []
        self.warnings: list[str] = []
        self._positions_by_id: dict[str, str] = {}
        self._tasks: list[Task] = []
        self._paths = SuitePaths(root / "profiles" / "translated")

    def parse_model[ModelT: BaseModel](
        self, model: type[ModelT], data: Any, file: YamlFile, location: Location = ()
    ) -> ModelT | None:
        """Validate `data`, which is at `location` in `file`, as `model`. Return None after recording its errors.

        Both tools ignore unknown keys, so an unknown top-level key is only a warning, unless it resembles a known one.
        """
        if is_object(data):
            known_keys = list_model_keys(model)
            ignored_keys = [key for key in data if key not in known_keys and not find_similar_name(key, known_keys)]
            for key in ignored_keys:
                self.warnings.append(file.format_error([*location, key], f"unknown key '{key}' is ignored"))
            data = {key: value for key, value in data.items() if key not in ignored_keys}
        collector = ErrorCollector(lambda relative_location: (file, [*location, *relative_location]), self.errors)
        return collector.validate_model(model, data)

    def register_id(self, data: Any, file: YamlFile, location: Location = ()) -> None:
        """Record an error if the `id` of `data`, which is at `location` in `file`, is already used."""
        scenario_id = data.get("id") if is_object(data) else None
        if not isinstance(scenario_id, str):
            return
        if first_position := self._positions_by_id.get(scenario_id):
            message = f"duplicate id '{scenario_id}', first at {first_position}; rename one"
            self.errors.append(file.format_error([*location, "id"], message))
        else:
            self._positions_by_id[scenario_id] = file.format_position([*location, "id"])

    def raise_errors(self) -> None:
        """Raise `UsageError` if any error was recorded."""
        if self.errors:
            raise UsageError(*dict.fromkeys(self.errors))

    def add_task(
        self, scenario: dict[str, Any], settings: TaskSettings, source_map: SourceMap, profile: Profile, subject: str
    ) -> None:
        """Build a task and add it to the suite, or record its errors.

        Args:
            scenario: The translated scenario, in trace-evals' format.
            settings: The task's settings.
            source_map: The source of each part of `scenario`.
            profile: The suite's profile.
            subject: The task's subject.
        """

        def locate_value(location: Location) -> SourceLocation:
            prefixes = (tuple(location[:length]) for length in (2, 1, 0))
            return next(source_map[prefix] for prefix in prefixes if prefix in source_map)

        file, _ = source_map[()]
        loaded_profile = LoadedProfile(
            file=file,
            raw={},
            profile=profile,
            fixtures=[],
            task_hash=hash_json(settings.agent_visible_fields),
            errors=[],
            is_complete=True,
        )
        loader = ScenarioLoader(loaded_profile, self._paths)
        context = ScenarioFileContext(file, None, subject, [])
        if task := loader.build_task(scenario, None, context, ErrorCollector(locate_value, self.errors)):
            case = replace(task.case, matches_whole_scripts=True, has_verbatim_prompt=True)
            self._tasks.append(replace(task, case=case, settings=settings))

    def build_source(self, format: Format, files: list[YamlFile], working_directory: Path | None = None) -> Source:
        """Describe the `files` of this `format` and their `working_directory`, relative to the project root."""
        return Source(
            format=format,
            files=[os.path.relpath(file.path, self.root) for file in files],
            folder=os.path.relpath(working_directory, self.root) if working_directory else None,
        )

    def build_suite(self, profile: Profile, file: YamlFile, translation: Translation) -> Suite:
        """Return the suite of `profile` and `translation`, with `file` as its profile file, or raise its errors."""
        self.raise_errors()
        return Suite(profile, file, self.root, self._tasks, [], translation)
