"""Writing reports to the output directory, in which the change under review may have placed symbolic links."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import orjson

from ..backend.system.atomic import write_atomically
from ..backend.system.git import GitError
from ..contract import UsageError
from .models.documents import ARTIFACTS_DIRECTORY, DEFAULT_OUTPUT_DIRECTORY, PLAN_FILES, REPORT_FILES
from .vcs.git import Repository


@dataclass(frozen=True, slots=True)
class WrittenReport[Report]:
    """A change report or plan, and the files that it was written to."""

    report: Report
    files: list[Path]


def get_report_metadata() -> dict[str, Any]:
    """Return the `tool_version` and `generated_at` fields of a new report or plan."""
    return {"tool_version": version("trace-evals"), "generated_at": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"}


def serialize_json(document: Any) -> bytes:
    """Serialize `document` as indented JSON with a trailing newline."""
    return orjson.dumps(document, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)


def find_project_root(directory: str | Path) -> Path:
    """Return the root of the repository that contains `directory`, or `directory` itself if it is in none."""
    try:
        return Repository.open(directory).root
    except GitError:
        if not Path(directory).is_dir():
            raise
        return Path(directory).resolve()


def _reject_symlink(path: Path) -> None:
    if os.path.islink(path):
        raise UsageError(f"{path} is a symbolic link, and reports are not written through links; pass another --out")


def resolve_output_directory(out: str | Path | None, root: Path) -> Path:
    """Return the absolute output directory, without creating it.

    Args:
        out: The value of `--out`. None selects the default directory in `root`.
        root: The repository root.

    Raises:
        UsageError: The directory, an output file, or an ancestor inside the repository is a symbolic link. Ancestors
            outside the repository may be links, as /tmp is on macOS, because the change does not control them.
    """
    directory = root / DEFAULT_OUTPUT_DIRECTORY if out is None else Path(out).absolute()
    ancestors = [parent for parent in directory.parents if Path(os.path.realpath(parent.parent)).is_relative_to(root)]
    outputs = [directory / name for name in (*REPORT_FILES.values(), *PLAN_FILES.values(), ARTIFACTS_DIRECTORY)]
    for path in (*reversed(ancestors), directory, *outputs):
        _reject_symlink(path)
    return directory


def create_output_directory(directory: Path) -> None:
    """Create `directory` with a `.gitignore`, unless it exists.

    Entry points also call this before the analysis, to fail early if the report cannot be written.
    """
    is_new = not directory.exists()
    directory.mkdir(parents=True, exist_ok=True)
    if is_new:
        (directory / ".gitignore").write_text("*\n")


def write_files(directory: Path, contents: Mapping[str, bytes]) -> list[Path]:
    """Atomically write `contents`, keyed by relative path, into `directory`. Return the paths of the files."""
    create_output_directory(directory)
    for name, content in contents.items():
        _reject_symlink(directory / name)
        with write_atomically(directory / name) as file:
            file.write(content)
    return [directory / name for name in contents]
