"""Substitute one row of a scenario's `vars` into the scenario."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, Literal

from ....contract import MISSING, is_list, is_object, map_strings, suggest_name
from ....contract.parsing.placeholders import (
    ESCAPE_PLACEHOLDERS,
    PLACEHOLDER,
    TRIAL_PLACEHOLDERS,
    Resolver,
    fill_command,
    fill_value,
    protect_value,
)
from ...system.tabular_files import read_csv
from ..models import TRIAL_ID_PLACEHOLDER
from ..unfilled_placeholders import find_placeholder_names, iter_strings
from ..value_keys import DATA_KEYS, REGEX_KEYS
from ..yaml_file import Location
from ..yaml_parser import parse_scalar

type _ValueKind = Literal["text", "prompt", "command", "regex", "env", "path", "data"]
"""How a string is interpreted, which determines how a substituted value is escaped."""

_PROMPT_KEYS = ("prompt", "followUps", "systemPrompt")
# The reference agent substitutes variables in the solution itself.
_VERBATIM_KEYS = ("solution", "notes")
_COMMAND_KEYS = ("setup", "cleanup", "run")
_TEMPLATE_SYNTAX = re.compile(r"\$\{\w|\{%|\{\{[#/]")
_CODE_SPAN = re.compile(r"```.*?```|`[^`\n]+`", re.DOTALL)
_MAX_ERRORS = 50
_PLACEHOLDER_NAME_PATTERN = re.compile(r"\{\{([\w -]+)\}\}")
_VARIABLE_NAME_PATTERN = re.compile(r"[\w -]+")


def find_variable_names(scenario: dict[str, Any]) -> frozenset[str]:
    """Return the names in the placeholders of `scenario`."""
    return frozenset(name.strip() for name in _PLACEHOLDER_NAME_PATTERN.findall(repr(scenario)))


def read_variables_csv(path: Path, variable_names: frozenset[str]) -> list[dict[str, Any]]:
    """Read the rows of a CSV file. Cells are typed like unquoted YAML scalars.

    Args:
        path: The file.
        variable_names: The names that the scenario uses. They identify the header row, and match columns in any case.
    """
    rows = read_csv(path, variable_names)
    columns = rows[0].cells.keys()
    missing_names = {name.casefold(): name for name in variable_names if name not in columns}
    names = {
        column: column if column in variable_names else missing_names.pop(column.casefold(), column)
        for column in columns
    }
    return [{names[column]: parse_scalar(cell) for column, cell in row.cells.items()} for row in rows]


def substitute_variables(
    scenario: dict[str, Any], row: dict[str, Any], on_error: Callable[[Location, str], None]
) -> dict[str, Any]:
    """Return a scenario's data with its placeholders replaced and without its `vars` key.

    Args:
        scenario: The merged scenario.
        row: The value of each variable.
        on_error: Called with the location and message for each unknown variable.
    """
    error_counter = count()

    def create_resolver(location: Location, deferred_names: tuple[str, ...]) -> Resolver:
        def resolve_name(name: str) -> Any:
            is_unknown = name not in row and name not in deferred_names and _VARIABLE_NAME_PATTERN.fullmatch(name)
            if is_unknown and next(error_counter) < _MAX_ERRORS:
                on_error(location, f"'{{{{{name}}}}}' is not among the vars; {suggest_name(name, row)}")
            return row.get(name, MISSING)

        return resolve_name

    def substitute_value(value: Any, location: list[str | int], kind: _ValueKind) -> Any:
        if is_list(value):
            return [substitute_value(item, [*location, index], kind) for index, item in enumerate(value)]
        if is_object(value):
            return {
                key: substitute_value(item, [*location, key], _get_value_kind(value, key, kind))
                for key, item in value.items()
            }
        if not isinstance(value, str) or "{{" not in value:
            return value
        resolver = create_resolver(location, _get_deferred_names(kind, value))
        if kind == "command":
            return fill_command(value, resolver, protect_value)
        if kind == "prompt" and PLACEHOLDER.fullmatch(value):
            return map_strings(fill_value(value, resolver), protect_value)
        return fill_value(value, resolver, _ESCAPES.get(kind, str))

    verbatim = {key: scenario[key] for key in _VERBATIM_KEYS if key in scenario}
    template = {key: value for key, value in scenario.items() if key not in verbatim and key != "vars"}
    return substitute_value(template, [], "text") | verbatim


def _escape_regex(text: str) -> str:
    """Escape `text`, except the trial id placeholder, which is substituted later."""
    return TRIAL_ID_PLACEHOLDER.join(map(re.escape, text.split(TRIAL_ID_PLACEHOLDER)))


_ESCAPES: dict[_ValueKind, Callable[[str], str]] = {
    "regex": _escape_regex,
    "prompt": protect_value,
    "env": partial(protect_value, protects_variables=True),
}


def _get_deferred_names(kind: _ValueKind, text: str) -> tuple[str, ...]:
    """Return the placeholders that remain valid in the string `text` after the suite has loaded."""
    if kind in ("command", "env", "prompt"):
        return (*TRIAL_PLACEHOLDERS, *ESCAPE_PLACEHOLDERS)
    # Checks on files remove this prefix from their paths.
    return ("trialId", "workdir") if kind == "path" and text.startswith("{{workdir}}/") else ("trialId",)


def find_unfilled_placeholders(scenario: dict[str, Any]) -> Iterator[tuple[Location, str]]:
    """Yield the location and message for each placeholder that nothing fills in `scenario`, which has no `vars`."""

    def check_value(value: Any, location: list[str | int], kind: _ValueKind) -> Iterator[tuple[Location, str]]:
        if is_list(value):
            for index, item in enumerate(value):
                yield from check_value(item, [*location, index], kind)
        elif is_object(value):
            for key, item in value.items():
                if location or key not in _VERBATIM_KEYS:
                    yield from check_value(item, [*location, key], _get_value_kind(value, key, kind))
        elif isinstance(value, str):
            for name in find_placeholder_names(value):
                if name not in (*_get_deferred_names(kind, value), *quoted_names):
                    yield location, _describe_unfilled_placeholder(name)

    # Most scenarios have no placeholder, and this search is much faster than the traversal.
    if "{{" in repr(scenario):
        prompts = [text for _, text in iter_strings([scenario.get(key) for key in _PROMPT_KEYS])]
        quoted_names = {name for prompt in prompts for name in _find_quoted_names(prompt)}
        yield from check_value(scenario, [], "text")


def _find_quoted_names(prompt: str) -> list[str]:
    """Return the placeholder names that `prompt` quotes as source code, which the agent must receive unchanged."""
    if _TEMPLATE_SYNTAX.search(prompt):
        return find_placeholder_names(prompt)
    return [name for span in _CODE_SPAN.finditer(prompt) for name in find_placeholder_names(span[0])]


def _describe_unfilled_placeholder(name: str) -> str:
    placeholder = "{{" + name + "}}"
    if name in TRIAL_PLACEHOLDERS:
        return f"'{placeholder}' is filled only in prompts, commands and 'env'; remove it"
    return f"nothing fills '{placeholder}'; add it to 'vars', or keep the text with vars: {{{name}: '{placeholder}'}}"


def _get_value_kind(mapping: dict[str, Any], key: str, parent_kind: _ValueKind) -> _ValueKind:
    if parent_kind in ("env", "data"):
        return parent_kind
    if key == "env":
        return "env"
    if key in DATA_KEYS:
        return "data"
    if key == "value":
        is_regex_rule = mapping.get("op") == "regex" or mapping.get("type") in ("regex", "answer.regex")
        return "regex" if is_regex_rule else "data"
    is_tool_name = key == "name" and (parent_kind == "regex" or str(mapping.get("type")).startswith("tool."))
    if key in REGEX_KEYS or key == "calls" or is_tool_name:
        return "regex"
    if key in ("path", "paths"):
        return "path"
    if key in _PROMPT_KEYS:
        return "prompt"
    return "command" if key in _COMMAND_KEYS else "text"
