"""A loaded suite and its tasks."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from ...contract import Case, Profile, Scenario, Selection, UsageError, hash_json, map_strings, suggest_name
from ..redaction import Redactor
from .secrets import find_fixture_secrets, find_project_secrets, find_setting_secrets
from .settings import TaskSettings, Translation
from .yaml_file import YamlFile

TRIAL_ID_PLACEHOLDER = "{{trialId}}"
_DEFAULT_SETTINGS = TaskSettings()


@dataclass(frozen=True, slots=True)
class ResolvedFixture:
    """A file or directory to copy, and its destination in the trial."""

    source: Path
    destination: str


@dataclass(frozen=True, slots=True)
class Task:
    """A case, with everything that is needed to run it."""

    case: Case
    file: Path
    spec: bytes
    """The merged scenario as canonical JSON."""
    task_hash: str
    """A hash of everything that affects the agent. It excludes the checks."""
    fixtures: list[ResolvedFixture]
    fixtures_hash: str | None
    variables: dict[str, Any]
    scenario_template: dict[str, Any] | None
    """The scenario's data, if it contains `TRIAL_ID_PLACEHOLDER` and must be rebuilt for each trial."""
    settings: TaskSettings = _DEFAULT_SETTINGS

    @property
    def scenario(self) -> Scenario:
        """The scenario of `case`."""
        return self.case.scenario

    def resolve_variables(self, trial_id: str) -> dict[str, Any]:
        """Return `variables` with `trial_id` substituted."""
        return _substitute_trial_id(self.variables, trial_id)

    def resolve_case(self, trial_id: str) -> Case:
        """Return `case` with `trial_id` substituted."""
        if self.scenario_template is None:
            return self.case
        scenario = Scenario.model_validate(_substitute_trial_id(self.scenario_template, trial_id))
        return replace(self.case, scenario=scenario)


def _substitute_trial_id(value: Any, trial_id: str) -> Any:
    def substitute_text(text: str) -> str:
        # str.replace would convert an UnquotedScalar to a plain string, even without a match.
        return text.replace(TRIAL_ID_PLACEHOLDER, trial_id) if TRIAL_ID_PLACEHOLDER in text else text

    return map_strings(value, substitute_text)


@dataclass(frozen=True, slots=True)
class Suite:
    """A profile and its tasks."""

    profile: Profile
    profile_file: YamlFile
    root: Path
    tasks: list[Task]
    files: list[YamlFile]
    translation: Translation | None = None
    """Set if the suite was translated from another tool's files."""

    @property
    def name(self) -> str:
        """The name in the profile."""
        return self.profile.name

    @property
    def hash(self) -> str:
        """A hash of every scenario's task and checks, independent of their order."""
        return hash_json(sorted(task.case.hash or "" for task in self.tasks))

    @property
    def warnings(self) -> list[str]:
        """The warnings from translation, without duplicates."""
        return list(dict.fromkeys(self.translation.warnings)) if self.translation else []

    @property
    def scenario_judges(self) -> dict[str, str] | None:
        """The judge model by scenario id, or None if scenarios do not specify their own judges."""
        if not (self.translation and self.translation.has_scenario_judges):
            return None
        return {task.scenario.id: model for task in self.tasks if (model := task.settings.judge_model)}

    @property
    def no_scenarios_message(self) -> str:
        """The message to report if `tasks` is empty."""
        return f"this suite has no scenario; add a file under scenarios/{self.name}/"

    def extend_redactor(self, redactor: Redactor) -> Redactor:
        """Return `redactor` extended with the secrets and patterns in the suite's files, fixtures and project."""
        secrets = find_setting_secrets(self.profile, (task.scenario for task in self.tasks))
        for fixture in {fixture for task in self.tasks for fixture in task.fixtures}:
            secrets += find_fixture_secrets(fixture.source, fixture.destination)
        for directory in {self.root, *(task.settings.working_directory for task in self.tasks)}:
            secrets += find_project_secrets(Path(directory)) if directory else ()
        if self.translation is None:
            return redactor.with_secrets(secrets, ())
        return redactor.with_secrets([*secrets, *self.translation.secrets], self.translation.secret_patterns)

    def select_tasks(self, selection: Selection) -> list[Task]:
        """Return the tasks that pass all filters of `selection`.

        Raises:
            UsageError: A filter pattern matches nothing, or no task remains.
        """
        if not self.tasks:
            raise UsageError(self.profile_file.format_error((), self.no_scenarios_message))
        tasks = self._select_by_file(selection.files) if selection.files else self.tasks
        filters: list[tuple[str, Sequence[str], Callable[[Task], Iterable[str | None]]]] = [
            ("owner", selection.owners, lambda task: [task.case.owner]),
            ("subject", selection.subjects, lambda task: [task.case.subject]),
            ("tag", selection.tags, lambda task: task.scenario.tags),
            ("scenario", selection.scenarios, lambda task: [task.scenario.id, task.settings.alias]),
        ]
        for flag, patterns, get_values in filters:
            if patterns:
                known_values = {value for task in self.tasks for value in get_values(task) if value}
                accepted_values = self._match_patterns(flag, patterns, known_values)
                tasks = [task for task in tasks if accepted_values.intersection(get_values(task))]
        if not tasks:
            raise UsageError(f"no scenario of '{self.name}' passes all the filters together; remove one")
        return tasks[: selection.limit]

    def _select_by_file(self, selected_files: Sequence[str]) -> list[Task]:
        """Return the tasks whose file is one of `selected_files`, or is in a directory among them."""
        selected_paths = {(self.root / file).resolve() for file in selected_files}
        real_paths = {file: file.resolve() for file in {task.file for task in self.tasks}}
        files = {file for file, path in real_paths.items() if not selected_paths.isdisjoint([path, *path.parents])}
        return [task for task in self.tasks if task.file in files]

    def _match_patterns(self, flag: str, patterns: Sequence[str], values: set[str]) -> set[str]:
        accepted_values: set[str] = set()
        for pattern in patterns:
            matches = {pattern} if pattern in values else {value for value in values if fnmatchcase(value, pattern)}
            if not matches:
                hint = suggest_name(pattern, values)
                raise UsageError(f"--{flag} {pattern} matches nothing in '{self.name}'; {hint}")
            accepted_values |= matches
        return accepted_values
