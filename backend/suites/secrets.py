"""Collect the secrets that are written in a suite's settings and in the `.env` files that its agents can read."""

import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path, PurePath

from ...contract import Profile, Scenario
from ..redaction.secrets import find_argument_secrets, find_dotenv_secrets, find_secret_parts, find_secrets

_DOTENV_NAME_PATTERN = re.compile(r"(?!.*\.(?:example|sample|template|dist)\b)(?:\.env(?:rc|\..+)?|.+\.env)")
_VARIABLE_WITH_DEFAULT = re.compile(r"\$\{\w+:-([^}]*)\}")


def find_setting_secrets(profile: Profile, scenarios: Iterable[Scenario]) -> list[str]:
    """Return the literal secrets in the variables, servers, agents and commands of `profile` and `scenarios`."""
    mappings: list[Mapping[str, str]] = [profile.env]
    argument_lists: list[Sequence[str]] = []
    scripts = {*profile.setup, *profile.cleanup}
    secrets: list[str] = []
    for scenario in scenarios:
        mappings.append(scenario.env)
        scripts.update(scenario.setup, scenario.cleanup)
    mappings += (variant.env for variant in profile.variants.values())
    for server in profile.all_servers:
        mappings += [server.env, server.headers]
        argument_lists.append(server.args)
        secrets += find_secret_parts(_expand_defaults(server.url or ""))
    for agent in profile.agents:
        mappings.append(agent.env)
        argument_lists.append(agent.args)
        if isinstance(agent.command, str):
            scripts.add(agent.command)
        else:
            argument_lists.append(agent.command or ())
    for script in scripts:
        with suppress(ValueError):
            # A word with `$` is expanded by the shell, so it is not the secret itself.
            argument_lists.append(["" if "$" in word else word for word in shlex.split(script)])
    for mapping in filter(None, mappings):
        secrets += find_secrets({name: _expand_defaults(value) for name, value in mapping.items() if "{{" not in value})
    for arguments in argument_lists:
        secrets += find_argument_secrets([_expand_defaults(argument) for argument in arguments])
    return secrets


def find_fixture_secrets(source: Path, destination: str) -> list[str]:
    """Return the secrets in the `.env` files of the fixture that is copied from `source` to `destination`."""
    paths = _iter_dotenv_files(source, PurePath(destination).name)
    return [secret for path in paths for secret in find_dotenv_secrets(_read_dotenv_file(path))]


def find_project_secrets(root: Path) -> list[str]:
    """Return the secrets in the `.env` file in `root`, which an agent or server outside the sandbox may load."""
    return find_dotenv_secrets(_read_dotenv_file(root / ".env"), only_secret_names=True)


def _iter_dotenv_files(source: Path, destination_name: str) -> Iterator[Path]:
    if not source.is_dir():
        if _DOTENV_NAME_PATTERN.fullmatch(source.name) or _DOTENV_NAME_PATTERN.fullmatch(destination_name):
            yield source
        return
    for directory, _, file_names in source.walk(follow_symlinks=True):
        yield from (directory / name for name in file_names if _DOTENV_NAME_PATTERN.fullmatch(name))


def _read_dotenv_file(path: Path) -> str:
    """Return the text of `path`, or "" if it is not a readable regular file. Secret managers may put a pipe there."""
    with suppress(OSError):
        if path.is_file():
            return path.read_text("utf-8-sig", "replace")
    return ""


def _expand_defaults(value: str) -> str:
    return _VARIABLE_WITH_DEFAULT.sub(r"\1", value)
