"""Finds the placeholders and variable references in suite files that nothing would replace."""

import re
from collections.abc import Iterator
from typing import Any

from ...contract import Profile, is_list, is_object, suggest_name
from ...contract.parsing.placeholders import TRIAL_PLACEHOLDERS, VARIABLE
from .yaml_file import Location

# Excludes GitHub's `${{ … }}`, and the Go template keywords that `docker --format` uses.
_PLACEHOLDER_PATTERN = re.compile(r"(?<!\$)\{\{\s*(?!(?:end|else)\b)([A-Za-z_][\w-]*)\s*\}\}")
# The variable syntax of editors' MCP settings, and a default that contains another variable.
_UNSUPPORTED_VARIABLE = re.compile(r"\$\{(?:(?:env|input):[\w-]+|\w+:-[^{}]*\$\{\w+\}[^{}]*)\}")


def iter_strings(value: Any, location: Location = ()) -> Iterator[tuple[Location, str]]:
    """Yield each string in `value`, which is itself at `location`, with its location."""
    if isinstance(value, str):
        yield location, value
    elif is_object(value):
        for key, item in value.items():
            yield from iter_strings(item, [*location, key])
    elif is_list(value):
        for index, item in enumerate(value):
            yield from iter_strings(item, [*location, index])


def find_placeholder_names(text: str) -> list[str]:
    """Return the name of each `{{name}}` in `text` that is not the syntax of another template language."""
    return _PLACEHOLDER_PATTERN.findall(text) if "{{" in text else []


def find_placeholders(value: Any, location: Location = ()) -> Iterator[tuple[Location, str]]:
    """Yield the location and name of each `{{name}}` in `value`, which is itself at `location`."""
    for text_location, text in iter_strings(value, location):
        yield from ((text_location, name) for name in find_placeholder_names(text))


def find_variable_errors(value: Any, location: Location) -> Iterator[tuple[Location, str]]:
    """Yield an error for each variable reference with an unsupported syntax in `value`, which is at `location`."""
    for text_location, text in iter_strings(value, location):
        if match := _UNSUPPORTED_VARIABLE.search(text):
            yield text_location, f"'{match[0]}' is not expanded; write ${{NAME}} or ${{NAME:-default}}"


def find_profile_placeholder_errors(profile: Profile) -> Iterator[tuple[Location, str]]:
    """Yield the location and message for each placeholder or variable in `profile` that nothing would replace."""

    def check_placeholders(value: Any, location: Location, *other_names: str) -> Iterator[tuple[Location, str]]:
        names = (*TRIAL_PLACEHOLDERS, *other_names)
        for text_location, name in find_placeholders(value, location):
            if name not in names:
                yield text_location, f"nothing fills '{{{{{name}}}}}' here; {suggest_name(name, names)}"

    yield from check_placeholders({"setup": profile.setup, "cleanup": profile.cleanup}, ())
    expanded_values: list[tuple[Location, Any]] = [(["env"], profile.env)]
    for index, server in enumerate(profile.mcp):
        yield from check_placeholders(server.command, ["mcp", index, "command"])
        expanded_values.append((["mcp", index], server.model_dump(include={"args", "env", "url", "headers"})))
        if server.command and (match := VARIABLE.search(server.command)):
            yield ["mcp", index, "command"], f"'{match[0]}' is not expanded in 'command'; write the program's name"
    for index, agent in enumerate(profile.agents):
        yield from check_placeholders(agent.command, ["agents", index, "command"], "prompt")
        expanded_values.append((["agents", index, "env"], agent.env))
    for location, value in expanded_values:
        yield from check_placeholders(value, location)
        yield from find_variable_errors(value, location)
