"""Convert scenario files to tasks."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import orjson

from ....contract import Case, Scenario, ScenarioFile, UsageError, hash_bytes, hash_json, is_list, is_object
from ....contract.base import resolve_unambiguous_scalars
from ....contract.checks.apify_reference import Reference
from ....contract.checks.change import ChangeScope, parse_planned_paths
from ....contract.checks.subject import SubjectUsed
from ....contract.checks.workspace import WorkspaceFileCheck
from ....contract.json_values import as_list
from ....contract.spec.scenario import ScenarioFileHead
from ...system.paths import read_limited_bytes
from ..ambiguous_values import find_fraction_error, find_regex_errors
from ..models import TRIAL_ID_PLACEHOLDER, Task
from ..paths import SuitePaths
from ..profile_loader import LoadedProfile
from ..unfilled_placeholders import find_variable_errors
from ..validation import ErrorCollector
from ..yaml_file import Location, YamlFile
from .inheritance import ScenarioInheritance
from .variables import find_unfilled_placeholders, find_variable_names, read_variables_csv, substitute_variables

# The scenario keys that do not affect the agent, and so are excluded from the task hash.
_TRIAL_ID_IN_ID_MESSAGE = (
    f"the id identifies the scenario's history, so it cannot contain {TRIAL_ID_PLACEHOLDER}; remove that"
)
_GRADING_KEYS = frozenset(
    ("checks", "expected", "title", "tags", "notes", "serial", "passThreshold", "judgeWeight", "roundScores")
)
_SPEC_JSON_OPTIONS = orjson.OPT_SORT_KEYS | orjson.OPT_PASSTHROUGH_SUBCLASS


class ScenarioFileContext(NamedTuple):
    """The properties that all scenarios of one file share."""

    file: YamlFile
    owner: str | None
    subject: str | None
    tags: list[str]


class ScenarioLoader:
    """Builds the tasks of one suite, and detects duplicate scenario ids across its files.

    Args:
        loaded_profile: The suite's profile.
        paths: Resolves the files that scenarios reference.
    """

    def __init__(self, loaded_profile: LoadedProfile, paths: SuitePaths) -> None:
        self._loaded_profile = loaded_profile
        self._paths = paths
        self._inheritance = ScenarioInheritance(loaded_profile)
        self._collectors_by_id: dict[str, ErrorCollector] = {}
        self._read_variables_csv = cache(read_variables_csv)
        self._read_bytes = cache(read_limited_bytes)

    def load_file(self, file: YamlFile, owner: str | None) -> tuple[list[Task], list[str]]:
        """Return the tasks that could be built from `file`, which belongs to `owner`, and all of its errors."""
        file_collector = ErrorCollector.from_file(file)
        entries = file.data.get("scenarios") if is_object(file.data) else None
        if not (is_list(entries) and entries):
            file_collector.validate_model(ScenarioFile, {} if file.data is None else file.data)
            return [], file_collector.errors
        header_data = {key: value for key, value in file.data.items() if key != "scenarios"}
        if header := file_collector.validate_model(ScenarioFileHead, header_data):
            context = ScenarioFileContext(file, owner, header.subject, header.tags)
        else:
            context = ScenarioFileContext(file, owner, "invalid", [])
        is_profile_incomplete = not self._loaded_profile.is_complete
        has_header_errors = bool(file_collector.errors)
        tasks: list[Task] = []
        for index, entry in enumerate(entries):
            if not is_object(entry):
                message = "a scenario is a mapping with 'id' and 'prompt'; write it as one"
                file_collector.add_error(("scenarios", index), message)
                continue
            collector = ErrorCollector(
                self._inheritance.create_locator(file, index, entry),
                file_collector.errors,
                ignore_missing_keys=is_profile_incomplete or has_header_errors,
                ignore_unknown_checks=is_profile_incomplete,
            )
            merged = self._inheritance.merge_scenario(entry, context.tags, collector)
            tasks += self._expand_scenario(merged, context, collector)
        return tasks, file_collector.errors

    def load_scenario(
        self,
        file: YamlFile,
        subject: str | None,
        owner: str | None,
        row: dict[str, Any] | None,
        *,
        inherits: bool,
        keeps_text: bool,
    ) -> Task:
        """Build a task from a single scenario that is not in a scenario file, such as a dataset item.

        Args:
            file: A document whose data is the scenario.
            subject: The scenario's subject.
            owner: The scenario's owner.
            row: The variables that were already substituted, if any.
            inherits: Whether to apply the profile's defaults and skills.
            keeps_text: Whether the scenario's own keys, such as its prompt and checks, stay exactly as they are.

        Raises:
            UsageError: The scenario is invalid.
        """
        collector = ErrorCollector.from_file(file)
        data: dict[str, Any] = file.data
        if inherits:
            merged = self._inheritance.merge_scenario(data, [], collector)
            data = merged | data if keeps_text else merged
        task = self._build_unique_task(data, row, ScenarioFileContext(file, owner, subject, []), collector)
        if task is None or collector.errors:
            raise UsageError(*collector.errors)
        return task

    def build_task(
        self, data: dict[str, Any], row: dict[str, Any] | None, context: ScenarioFileContext, collector: ErrorCollector
    ) -> Task | None:
        """Validate and hash a scenario.

        Args:
            data: The scenario, after inheritance and variable substitution.
            row: The substituted variables, or None if the scenario has no `vars`.
            context: The properties of its file.
            collector: Receives its errors.

        Returns:
            None if `data` is not a valid `Scenario`.
        """
        scenario = collector.validate_model(Scenario, data)
        if scenario is None:
            self._mark_fixtures_referenced(data, context.file)
            return None
        loaded_profile = self._loaded_profile
        expected_files = self._resolve_check_inputs(scenario, context.subject, collector)
        fixtures = loaded_profile.fixtures + self._paths.resolve_fixtures(scenario.fixtures, collector)
        fixtures_hash = self._paths.hash_fixtures(fixtures)
        spec = orjson.dumps(data, default=_serialize_scalar, option=_SPEC_JSON_OPTIONS)
        agent_visible_data = {key: value for key, value in data.items() if key not in _GRADING_KEYS}
        solution_variables = row if scenario.solution else None
        task_hash = hash_json([agent_visible_data, solution_variables, fixtures_hash, loaded_profile.task_hash])
        case_context = f"{task_hash} {context.subject} {loaded_profile.profile.subject_kind}".encode()
        case_hash = hash_bytes(b"\0".join([spec, case_context, *expected_files.values()]))
        uses_trial_id = row is not None and TRIAL_ID_PLACEHOLDER.encode() in spec
        return Task(
            case=Case(scenario, loaded_profile.profile, context.subject, context.owner, expected_files, case_hash),
            file=context.file.path,
            spec=spec,
            task_hash=task_hash,
            fixtures=fixtures,
            fixtures_hash=fixtures_hash,
            variables=row or {},
            scenario_template=data if uses_trial_id else None,
        )

    def _expand_scenario(
        self, merged: dict[str, Any], context: ScenarioFileContext, collector: ErrorCollector
    ) -> Iterator[Task]:
        """Yield one task for each row of the scenario's `vars`, or a single task if it has none."""
        for location, message in find_variable_errors(merged.get("env"), ["env"]):
            collector.add_error(location, message)
        if TRIAL_ID_PLACEHOLDER in str(merged.get("id")) and "vars" not in merged:
            collector.add_error(["id"], _TRIAL_ID_IN_ID_MESSAGE)
        if "vars" not in merged:
            for location, message in find_unfilled_placeholders(merged):
                collector.add_error(location, message)
            if task := self._build_unique_task(merged, None, context, collector):
                yield replace(task, scenario_template=merged) if TRIAL_ID_PLACEHOLDER.encode() in task.spec else task
            return
        errors = collector.errors
        for row_number, row in enumerate(self._load_rows(merged, collector), 1):
            error_count = len(errors)
            data = substitute_variables(merged, {"trialId": TRIAL_ID_PLACEHOLDER, **row}, collector.add_error)
            scenario_id = data.get("id")
            if isinstance(scenario_id, str):
                if TRIAL_ID_PLACEHOLDER in scenario_id:
                    collector.add_error(["id"], _TRIAL_ID_IN_ID_MESSAGE)
                elif scenario_id == merged["id"] and not is_object(merged["vars"]):
                    data["id"] = f"{scenario_id}-{row_number}"
            task = self._build_unique_task(data, row, context, collector) if len(errors) == error_count else None
            if task is None or len(errors) > error_count:
                if row_number > 1:
                    errors[error_count:] = [f"{error} (row {row_number} of 'vars')" for error in errors[error_count:]]
                return  # The remaining rows would usually repeat the same errors.
            yield task

    def _load_rows(self, scenario: dict[str, Any], collector: ErrorCollector) -> list[dict[str, Any]]:
        variables = scenario["vars"]
        if isinstance(variables, str):
            path = self._paths.require_path(variables, collector, ["vars"])
            try:
                return self._read_variables_csv(path, find_variable_names(scenario)) if path else []
            except UsageError as error:
                collector.errors += error.problems
                return []
        rows = as_list(variables)
        if rows and all(is_object(row) for row in rows):
            return rows
        collector.add_error(
            ["vars"], "'vars' has no rows; give a mapping, a list of mappings or the path of a CSV file"
        )
        return []

    def _build_unique_task(
        self, data: dict[str, Any], row: dict[str, Any] | None, context: ScenarioFileContext, collector: ErrorCollector
    ) -> Task | None:
        self._register_id(data.get("id"), collector)
        for location, message in find_regex_errors(data.get("checks"), ["checks"]):
            collector.add_error(location, message)
        task = self.build_task(data, row, context, collector)
        if task and (message := find_fraction_error(task.scenario.pass_threshold)):
            collector.add_error(["passThreshold"], message)
        return task

    def _register_id(self, scenario_id: Any, collector: ErrorCollector) -> None:
        if not isinstance(scenario_id, str):
            return
        if first_collector := self._collectors_by_id.get(scenario_id):
            file, location = first_collector.locate(["id"])
            message = f"duplicate id '{scenario_id}', first at {file.format_position(location)}; rename one"
            collector.add_error(["id"], message)
        else:
            self._collectors_by_id[scenario_id] = collector

    def _mark_fixtures_referenced(self, data: dict[str, Any], file: YamlFile) -> None:
        """Prevent the YAML fixtures of an invalid scenario from being reported as invalid scenario files."""
        for fixture in as_list(data.get("fixtures")):
            name = fixture.get("from") if is_object(fixture) else fixture
            if isinstance(name, str):
                self._paths.resolve_path(name, file.path)

    def _resolve_check_inputs(
        self, scenario: Scenario, subject: str | None, collector: ErrorCollector
    ) -> dict[str, bytes]:
        """Report the checks whose inputs are missing, and return the content of the files that checks compare with."""
        expected_files: dict[str, bytes] = {}
        for index, root_check in enumerate(scenario.checks):
            location = ["checks", index]
            for check in root_check.iter_checks():
                if type(check) is SubjectUsed and not (subject or check.value or check.pattern):
                    collector.add_error(location, "no subject is named; add 'value', 'pattern' or the file's 'subject'")
                elif type(check) is Reference and not (scenario.reference and subject):
                    collector.add_error(location, "nothing to compare with; add 'reference' and the file's 'subject'")
                elif type(check) is WorkspaceFileCheck and check.equals_file:
                    content = self._read_referenced_file(check.equals_file, collector, [*location, "equalsFile"])
                    expected_files[check.equals_file] = content or b""
                elif isinstance(check, ChangeScope) and check.plan:
                    content = self._read_referenced_file(check.plan, collector, [*location, "plan"])
                    expected_files[check.plan] = content or b""
                    if content is not None and not parse_planned_paths(content):
                        collector.add_error([*location, "plan"], "this is not a plan; `evals change plan` writes one")
        return expected_files

    def _read_referenced_file(self, name: str, collector: ErrorCollector, location: Location) -> bytes | None:
        path = self._paths.require_path(name, collector, location)
        return self._read_bytes(path) if path else None


def _serialize_scalar(scalar: Any) -> Any:
    """Convert an `UnquotedScalar` to its typed value, or to a plain string if its type is ambiguous."""
    value = resolve_unambiguous_scalars(scalar)
    return str(value) if isinstance(value, str) else value
