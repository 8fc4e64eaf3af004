"""Detect the files of other evaluation tools, and load them as suites."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ....contract import UsageError, is_list, is_object
from ....contract.results.run import Format, Source
from ...project import is_yaml
from ...system.paths import format_path
from ..models import Suite
from ..yaml_file import YamlFile
lazy from .cli_bench.loader import load_cli_bench
lazy from .probeai.loader import load_probeai


@dataclass(frozen=True, slots=True)
class SuiteFormat:
    """The file format of another tool."""

    name: Format
    label: str
    signature_keys: frozenset[str]
    """A file without `scenarios` has this format if it has any of these top-level keys."""
    load_suite: Callable[[list[YamlFile], Path, Path], Suite]
    """Takes the files of one suite, the project root and the caller's working directory."""
    is_suite_per_file: bool = False
    """Whether each file is a complete suite. Otherwise all files form one suite."""
    default_stem: str | None = None
    """The name, without a suffix, of the file that is used when the command names none."""


FORMATS = (
    SuiteFormat(
        name="cli-bench",
        label="cli-bench",
        signature_keys=frozenset(("cli", "tasks")),
        load_suite=lambda files, root, _working_directory: load_cli_bench(files[0], root),
        is_suite_per_file=True,
        default_stem="cli-bench",
    ),
    SuiteFormat(
        name="probeai",
        label="ProbeAI",
        signature_keys=frozenset(("agent", "steps", "evaluate")),
        load_suite=lambda files, root, working_directory: load_probeai(files, root, working_directory),
    ),
)


def find_default_files(directory: Path) -> list[Path]:
    """Return the files in `directory` that a format uses by default, such as `cli-bench.yaml`."""
    stems = [suite_format.default_stem for suite_format in FORMATS if suite_format.default_stem]
    candidates = (directory / f"{stem}{suffix}" for stem in stems for suffix in (".yaml", ".yml"))
    return [path for path in candidates if path.is_file()]


def load_compat_files(
    paths: Sequence[Path], root: Path, working_directory: Path, *, single_run: bool = True
) -> list[Suite]:
    """Load files that are in one of `FORMATS`.

    Args:
        paths: YAML files, or directories of them.
        root: The project root.
        working_directory: The caller's working directory.
        single_run: Whether the files must form exactly one suite.

    Returns:
        The suites, or an empty list if no file is in another tool's format.

    Raises:
        UsageError: A file is invalid, or the files cannot be combined.
    """
    files_by_format: dict[SuiteFormat, list[YamlFile]] = {suite_format: [] for suite_format in FORMATS}
    unrecognized_files: list[YamlFile] = []
    for file in _read_files(paths):
        if suite_format := _detect_format(file):
            files_by_format[suite_format].append(file)
        else:
            unrecognized_files.append(file)

    groups: list[tuple[SuiteFormat, list[YamlFile]]] = []
    for suite_format, files in files_by_format.items():
        if suite_format.is_suite_per_file:
            groups += [(suite_format, [file]) for file in files]
        elif files:
            groups.append((suite_format, files))
    if groups and unrecognized_files:
        message = f"this is not a {groups[-1][0].label} file, as the others are; omit it"
        raise UsageError(unrecognized_files[0].format_error((), message))
    if single_run and len(groups) > 1:
        suite_format, files = groups[0]
        raise UsageError(
            f"{format_path(files[0].path)} is a complete {suite_format.label} suite, and a run takes one suite;"
            " run it separately"
        )
    return [suite_format.load_suite(files, root, working_directory) for suite_format, files in groups]


def reload_compat_suite(source: Source, root: Path) -> Suite:
    """Load the suite of an earlier run from those files of its `source` that still exist under `root`.

    Raises:
        UsageError: None of the files exists in its original format.
    """
    paths = [path for name in source.files if (path := root / name).is_file()]
    suites = load_compat_files(paths, root, (root / (source.folder or ".")).resolve())
    translation = suites[0].translation if suites else None
    if translation is None or translation.source.format != source.format:
        raise UsageError(f"{source.files[0]}: this {source.format} file of the run is missing from {root}; restore it")
    return suites[0]


def _detect_format(file: YamlFile) -> SuiteFormat | None:
    if file.data is None:
        raise UsageError(file.format_error((), "this file is empty; write its scenarios, or omit it"))
    if is_list(file.data) and any(is_object(task) and "intent" in task for task in file.data):
        message = "this is a list of cli-bench tasks; name the cli-bench.yaml that refers to it"
        raise UsageError(file.format_error((), message))
    if not is_object(file.data) or "scenarios" in file.data:
        return None
    for suite_format in FORMATS:
        if file.path.stem == suite_format.default_stem or not suite_format.signature_keys.isdisjoint(file.data):
            return suite_format
    return None


def _expand_directory(path: Path) -> list[Path]:
    return sorted(child for child in path.glob("*") if is_yaml(child)) if path.is_dir() else [path]


def _read_files(paths: Sequence[Path]) -> list[YamlFile]:
    files: list[YamlFile] = []
    errors: list[str] = []
    for file_path in dict.fromkeys(child for path in paths for child in _expand_directory(path.resolve())):
        try:
            files.append(YamlFile.read(file_path))
        except UsageError as error:
            errors += error.problems
    if errors:
        raise UsageError(*errors)
    return files
