"""Read the tasks of a cli-bench config, both inline and from the files that it references."""

import glob
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from .....contract import UsageError, is_list, is_object, quote_value
from .....contract.errors import find_similar_name
from ....system.paths import format_path
from ...unfilled_placeholders import find_placeholders
from ...yaml_file import Location, YamlFile
from ..translator import Translator
from .schema import CliBenchTask

_FILE_REFERENCE_PREFIX = "file://"


class LocatedTask(NamedTuple):
    """A task, and where it was written."""

    task: CliBenchTask
    file: YamlFile
    location: Location


def read_tasks(config_file: YamlFile, translator: Translator) -> Iterator[LocatedTask]:
    """Yield the valid tasks of `config_file`, and report the invalid ones to `translator`."""
    for data, file, location in _iter_config_entries(config_file, translator):
        if not is_object(data):
            hint = "write a mapping with 'id', 'intent' and 'assert'"
            if file is config_file:
                hint += f", or {_FILE_REFERENCE_PREFIX}PATH"
            translator.errors.append(file.format_error(location, f"a task cannot be {quote_value(data)}; {hint}"))
            continue
        translator.register_id(data, file, location)
        check_placeholders(data, file, location, translator)
        if task := translator.parse_model(CliBenchTask, data, file, location):
            yield LocatedTask(task, file, location)


def check_placeholders(data: dict[str, Any], file: YamlFile, location: Location, translator: Translator) -> None:
    """Report placeholders in an intent, and misspellings of `{{workdir}}`, to `translator`.

    `data` is a config or a task at `location` in `file`. Other placeholders are allowed, because the CLI under test may
    be a template engine.
    """
    searched_data = {key: data.get(key) for key in ("env", "setup", "cleanup", "intent")}
    for value_location, name in find_placeholders(searched_data, location):
        placeholder = "{{" + name + "}}"
        if value_location[-1] == "intent":
            translator.warnings.append(file.format_error(value_location, f"{placeholder} reaches the model unfilled"))
        elif name != "workdir" and find_similar_name(name, ["workdir"]):
            message = f"unknown placeholder {placeholder}; did you mean 'workdir'?"
            translator.errors.append(file.format_error(value_location, message))


def _iter_config_entries(config_file: YamlFile, translator: Translator) -> Iterator[tuple[Any, YamlFile, Location]]:
    entries = config_file.data.get("tasks")
    if not is_list(entries):
        entries = [entries] if entries else []
    directory = config_file.path.parent
    visited_paths = {config_file.path}
    for index, entry in enumerate(entries):
        if not (isinstance(entry, str) and entry.startswith(_FILE_REFERENCE_PREFIX)):
            yield entry, config_file, ["tasks", index]
            continue
        paths = _find_files(entry.removeprefix(_FILE_REFERENCE_PREFIX), directory)
        if not set(paths) - {config_file.path}:
            message = f"'{entry}' matches no task file in {format_path(directory)}/; check the path"
            translator.errors.append(config_file.format_error(["tasks", index], message))
        for path in paths:
            if path not in visited_paths:
                visited_paths.add(path)
                yield from _iter_file_entries(path, translator)


def _find_files(pattern: str, directory: Path) -> list[Path]:
    """Return the files that match the glob `pattern`, in which a bracket is a literal character."""
    names = glob.glob(pattern.replace("[", "[[]"), root_dir=directory, recursive=True)
    paths = (Path(os.path.normpath(directory / name)) for name in sorted(names))
    return [path for path in paths if path.is_file()]


def _iter_file_entries(path: Path, translator: Translator) -> Iterator[tuple[Any, YamlFile, Location]]:
    try:
        file = YamlFile.read(path)
    except UsageError as error:
        translator.errors += error.problems
        return
    translator.errors += file.errors
    if not (is_list(file.data) and file.data):
        translator.errors.append(file.format_error((), "a task file is a list of tasks; start each with '- id:'"))
        return
    for index, entry in enumerate(file.data):
        yield entry, file, [index]
