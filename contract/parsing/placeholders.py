"""Substitution of `{{name}}` placeholders and `${VAR}` variables.

Substituted values can be escaped for their context, so that they remain literals in a shell command or a regex.
"""

import re
import shlex
from collections.abc import Callable, Mapping
from typing import Any

from ..json_values import MISSING, as_text
from .shell.literals import insert_literals
from .shell.wrappers import SCRIPT_RUNNER

type Resolver = Callable[[str], Any]
"""Returns the value of a placeholder name, or `MISSING` to leave the placeholder unchanged."""

PLACEHOLDER = re.compile(r"\{\{\s*([^\W\d](?:\s*+[^{}\s])*+)\s*\}\}")
VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)(?::-(?:[^{}]|\{\{\w+\}\})*)?\}")
"""Matches `${NAME}` and `${NAME:-default}`. Its only group is the name."""
TRIAL_PLACEHOLDERS = ("root", "scenario", "trialId", "workdir")
"""The placeholders that are filled when a trial starts."""
ESCAPE_PLACEHOLDERS = {"openBraces": "{{", "openVariable": "${"}
"""The placeholders that `protect_value` inserts. They are also filled when a trial starts."""
# A value can contain `{{trialId}}`, to make a name unique.
_PROTECTED_PLACEHOLDER = re.compile(r"\{\{(?=\s*(?:root|scenario|workdir|openBraces|openVariable)\s*\}\})")


def make_resolver(values: Mapping[str, Any]) -> Resolver:
    """Return a resolver that looks up placeholder names in `values`."""
    return lambda name: values.get(name, MISSING)


def fill_text(text: str, resolve: Resolver, escape: Callable[[str], str] = str) -> str:
    """Substitute the placeholders in a string.

    Args:
        text: The template.
        resolve: Provides the values. Those that are not strings are inserted as JSON.
        escape: Applied to each inserted value.
    """

    def replace_placeholder(match: re.Match[str]) -> str:
        value = resolve(match[1])
        return match[0] if value is MISSING else escape(as_text(value))

    return PLACEHOLDER.sub(replace_placeholder, text)


def fill_value(text: str, resolve: Resolver, escape: Callable[[str], str] = str) -> Any:
    """Like `fill_text`, except that if `text` is exactly one placeholder, its value is returned with its own type."""
    if match := PLACEHOLDER.fullmatch(text):
        value = resolve(match[1])
        return text if value is MISSING else value
    return fill_text(text, resolve, escape)


def fill_command(command: str, resolve: Resolver, protect: Callable[[str], str] = str) -> str:
    """Substitute the placeholders in a shell command, escaping each value for the quoting context that it is in.

    Args:
        command: The template. If it is exactly one placeholder, the value is the whole command and is not escaped.
        resolve: Provides the values.
        protect: Applied to each value before it is escaped.
    """
    if "{{" not in command:
        return command
    if PLACEHOLDER.fullmatch(command.strip()):
        return fill_text(command, resolve)
    parts = [""]
    values: list[str] = []
    position = 0
    for match in PLACEHOLDER.finditer(command):
        value = resolve(match[1])
        if value is not MISSING:
            parts[-1:] = (command[position : match.start()], "")
            values.append(protect(as_text(value)))
            position = match.end()
    parts[-1] = command[position:]
    return insert_literals(parts, values)


def fill_arguments(argv: list[str], resolve: Resolver) -> list[str]:
    """Substitute the placeholders in `argv`. Values are escaped only in an argument that is a shell script."""
    if any("{{" in argument for argument in argv) and any(map(SCRIPT_RUNNER.search, argv)):
        return shlex.split(fill_command(shlex.join(argv), resolve))
    return [fill_text(argument, resolve) for argument in argv]


def protect_value(text: str, *, protects_variables: bool = False) -> str:
    """Return a template that a trial fills to give `text`. With `protects_variables`, it also expands variables."""
    text = _PROTECTED_PLACEHOLDER.sub("{{openBraces}}", text)
    return VARIABLE.sub(lambda match: "{{openVariable}}" + match[0][2:], text) if protects_variables else text


def find_required_variables(text: str) -> list[str]:
    """Return the names of the variables that `text` refers to without a default."""
    return [match[1] for match in VARIABLE.finditer(text) if ":-" not in match[0]]


def expand_variables(text: str, environ: Mapping[str, str], fill: Callable[[str], str] = str) -> str:
    """Replace each `${NAME}` and `${NAME:-default}` in a string. The default applies if the value is unset or empty.

    Args:
        text: The template.
        environ: The values.
        fill: Applied to the rest of `text` and to the defaults, so that no value is substituted twice.

    Raises:
        KeyError: A variable without a default is not set.
    """
    parts: list[str] = []
    position = 0
    for match in VARIABLE.finditer(text):
        _, separator, default = match[0][:-1].partition(":-")
        value = (environ.get(match[1]) or fill(default)) if separator else environ[match[1]]
        parts += (fill(text[position : match.start()]), value)
        position = match.end()
    return "".join(parts) + fill(text[position:])
