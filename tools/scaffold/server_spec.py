"""Converts an MCP server's command line, URL or configuration file to profile entries that contain no secret."""

import os
import re
import shlex
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

from ...backend import Redactor
from ...backend.redaction import find_secrets, is_secret_name
from ...backend.suites.mcp_config import read_mcp_config, resolve_server_path
from ...contract import UsageError
from ...contract.parsing.placeholders import PLACEHOLDER, VARIABLE

_ASSIGNMENT_PATTERN = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL | re.ASCII)
_HEADER_PATTERN = re.compile(r"([\w-]+):\s*((?:Bearer |Basic )?)(\S.*)", re.ASCII)
# A URL with credentials or a query, a header, or a long token of both letters and digits.
_POSSIBLE_SECRET_PATTERN = re.compile(r"://[^/]*@|://.*[?#]|^[\w-]+: |(?=[\w-]*\d)(?=[\w-]*[A-Za-z])[\w-]{24}")
# The name of a query parameter whose value is a variable, such as `?key=` in `?key=${KEY}`.
_VARIABLE_PARAMETER_PATTERN = re.compile(r"[?&][\w-]+=(?=\$)")


class ServerSpecParser:
    """Parses the value of `--from-mcp` or `--mcp`.

    Args:
        suite: The suite's name, from which the server and its variables are named.
        root: The project directory. Paths inside it are written relative to `{{root}}`.
        target: The server's command line or URL, or the path of a client's configuration file.
        headers: HTTP headers for a URL, each as "Name: value".
        option: The command-line option that `target` came from, for error messages.

    Attributes:
        specs: The profile's `mcp` entries.
        secret_values: The values that were replaced by variables in `spec`, by variable name.
    """

    def __init__(self, suite: str, root: Path, target: str, headers: Sequence[str], option: str = "--from-mcp") -> None:
        self._option = option
        self.secret_values: dict[str, str] = {}
        self._root = root
        self._redactor = Redactor(find_secrets(os.environ))
        name = re.sub(r"[^A-Za-z0-9_-]", "-", suite)
        self._variable_prefix = f"MCP_{name.upper().replace('-', '_')}"
        if re.match(r"https?://", target, re.IGNORECASE):
            url = self._replace_secret("URL", target)
            entries = [{"name": name, "url": url, "headers": dict(map(self._parse_header, headers))}]
        elif headers:
            raise UsageError("--header applies only to a URL; give a command its variables as 'NAME=value COMMAND'")
        elif target.endswith((".json", ".jsonc")) and (os.path.isfile(os.path.expanduser(target)) or " " not in target):
            entries = [self._convert_entry(entry) for entry in read_mcp_config(Path(target).expanduser(), root)]
        else:
            entries = [{"name": name} | self._parse_command(target)]
        self.specs: list[dict[str, Any]] = [{key: value for key, value in entry.items() if value} for entry in entries]

    @property
    def spec(self) -> dict[str, Any] | list[dict[str, Any]]:
        """The value of the profile's `mcp` key."""
        return self.specs[0] if len(self.specs) == 1 else self.specs

    def _convert_entry(self, entry: dict[str, Any]) -> dict[str, Any]:
        """Replace the possible secrets in `entry`, a server from a configuration file."""
        self._variable_prefix = f"MCP_{entry['name'].upper().replace('-', '_')}"
        headers = entry.get("headers", {})
        return entry | {
            "url": self._replace_secret("URL", entry.get("url", "")),
            "headers": dict(self._parse_header(f"{name}: {value}") for name, value in headers.items() if value.strip()),
            "args": self._parse_arguments([entry.get("command", ""), *entry.get("args", ())]),
            "env": {
                name: self._replace_secret(name, value, is_secret=bool(value) and is_secret_name(name))
                for name, value in entry.get("env", {}).items()
            },
        }

    def _parse_header(self, header: str) -> tuple[str, str]:
        match = _HEADER_PATTERN.fullmatch(header)
        if match is None:
            raise UsageError("--header takes 'Name: value', as in 'Authorization: Bearer ${MY_TOKEN}'")
        name, scheme, value = match.groups()
        return name, scheme + self._replace_secret(name, value, is_secret=True)

    def _parse_command(self, command_line: str) -> dict[str, Any]:
        try:
            argv = shlex.split(command_line)
        except ValueError as error:
            raise UsageError(f"{self._option}: the command cannot be parsed ({error}); check its quotes") from None
        env: dict[str, str] = {}
        while argv and (assignment := _ASSIGNMENT_PATTERN.fullmatch(argv[0])):
            name, value = assignment.groups()
            env[name] = self._move_to_variable(name, value)
            del argv[0]
        if not argv:
            raise UsageError(f"{self._option} needs a command, or a URL that starts with http:// or https://")
        args = self._parse_arguments(argv)
        program = argv[0]
        if "/" in program:
            program = self._resolve_path(program) or program
        return {"command": program, "args": args, "env": env}

    def _parse_arguments(self, argv: list[str]) -> list[str]:
        return [self._parse_argument(index, *words) for index, words in enumerate(pairwise(argv), 1)]

    def _parse_argument(self, index: int, previous: str, argument: str) -> str:
        label = f"ARG_{index}"
        option, separator, value = argument.partition("=")
        if separator and is_secret_name(option):
            return f"{option}={self._replace_secret(label, value, is_secret=True)}"
        follows_secret_option = previous.startswith("-") and "=" not in previous and is_secret_name(previous)
        if follows_secret_option and not argument.startswith("--"):
            return self._replace_secret(label, argument, is_secret=True)
        return self._resolve_path(argument) or self._replace_secret(label, argument)

    def _resolve_path(self, argument: str) -> str | None:
        return resolve_server_path(argument, Path.cwd(), self._root)

    def _replace_secret(self, label: str, value: str, *, is_secret: bool = False) -> str:
        """Move `value` to a variable named after `label` if it is, or may contain, a secret."""
        if not (is_secret or self._may_contain_secret(value)):
            return value
        suffix = re.sub(r"[^A-Z0-9]", "_", label.upper())
        return self._move_to_variable(f"{self._variable_prefix}_{suffix}", value)

    def _move_to_variable(self, name: str, value: str) -> str:
        """Store `value` in the variable `name`, and return a reference to it.

        A value that uses variables or placeholders is returned unchanged, unless its literal part may contain a secret.
        """
        literal_part = VARIABLE.sub("", _VARIABLE_PARAMETER_PATTERN.sub("", value))
        if (VARIABLE.search(value) or PLACEHOLDER.search(value)) and not self._may_contain_secret(literal_part):
            return value
        self.secret_values[name] = VARIABLE.sub(lambda match: os.environ.get(match[1], ""), value)
        return f"${{{name}}}"

    def _may_contain_secret(self, text: str) -> bool:
        return self._redactor.redact_text(text) != text or _POSSIBLE_SECRET_PATTERN.search(text) is not None
