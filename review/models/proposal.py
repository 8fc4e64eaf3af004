"""The proposal in a plan. A review reads only this from a plan file, and ignores the stored assessment."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, StringConstraints, ValidationError, model_validator

from ...contract import UsageError, hash_bytes, quote_value
from ...contract.base import Record
from .documents import MAX_REPORTED_ERRORS, format_validation_errors, read_document

PLAN_VERSION = 1
MAX_PLAN_BYTES = 4 * 1024 * 1024


def _normalize_file_path(path: str) -> str:
    normalized = posixpath.normpath(path)
    if path.endswith("/") or normalized == "." or normalized.split("/")[0] in ("", "..", ".git") or "\0" in path:
        raise ValueError(f"{quote_value(path)} is not a file path relative to the repository root")
    return normalized


# These are not `type` statements, which would add `$ref`s to the JSON Schema of the planner's tool.
FilePath = Annotated[str, Field(max_length=1024), AfterValidator(_normalize_file_path)]
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=300)]
LongText = Annotated[str, Field(max_length=4000)]


class PlannedFile(Record):
    """A file to add, modify, delete or rename."""

    path: FilePath
    change: Literal["add", "modify", "delete", "rename"]
    old_path: Literal[""] | FilePath | None = Field(None, description="For a rename only.")
    reason: LongText = ""

    @model_validator(mode="after")
    def _validate_old_path(self) -> Self:
        if (self.change == "rename") != bool(self.old_path):
            raise ValueError("'old_path' is required for a rename, and not allowed for any other change")
        return self

    @property
    def paths(self) -> list[str]:
        """The new path, followed by the old path of a rename."""
        return [self.path, self.old_path] if self.old_path else [self.path]


class PlannedSymbol(Record):
    """A function, method, type or constant to add, change or remove."""

    path: FilePath
    name: Name = Field(description="As declared; Type.method for a method.")
    change: Literal["add", "body", "signature", "remove"]

    @property
    def _qualified_name(self) -> str:
        """The name in dotted form: Go's `(*T).m` and Rust's `T::m` both become `T.m`."""
        return re.sub(r"[(*)]", "", self.name).replace("::", ".")

    @property
    def bare_name(self) -> str:
        """The name without its type or module."""
        return self._qualified_name.rpartition(".")[2]

    def matches_symbol(self, symbol: str) -> bool:
        """Return whether this entry refers to `symbol`. An unqualified name also matches methods with that name."""
        return f".{symbol}".endswith(f".{self._qualified_name}")


class PlannedDependency(Record):
    """A dependency to add, upgrade or remove."""

    manifest: FilePath
    name: Name
    change: Literal["add", "upgrade", "remove"]
    version: LongText = ""


class Proposal(Record):
    """The files, symbols and dependencies that a planned change will touch."""

    summary: LongText = Field(min_length=1)
    steps: list[LongText] = Field([], max_length=100)
    assumptions: list[LongText] = Field([], max_length=100)
    files: list[PlannedFile] = Field(min_length=1, max_length=500)
    symbols: list[PlannedSymbol] = Field([], max_length=500)
    dependencies: list[PlannedDependency] = Field([], max_length=100)

    @property
    def paths(self) -> set[str]:
        """All planned paths, including the old paths of renames."""
        return {path for file in self.files for path in file.paths}

    def _find_inconsistencies(self) -> Iterator[str]:
        for path, count in Counter(file.path for file in self.files).items():
            if count > 1:
                yield f"{quote_value(path)} is in 'files' {count} times"
        referenced_paths = {symbol.path for symbol in self.symbols}
        referenced_paths |= {dependency.manifest for dependency in self.dependencies}
        for path in sorted(referenced_paths - self.paths):
            yield f"{quote_value(path)} has a symbol or a dependency, but is not in 'files'"

    @model_validator(mode="after")
    def _validate_consistency(self) -> Self:
        if errors := list(self._find_inconsistencies()):
            raise ValueError("; ".join(errors[:MAX_REPORTED_ERRORS]))
        return self


class PlanFile(Record):
    """The part of PLAN.json that a review uses."""

    proposal: Proposal
    base_commit: str
    intent: str
    sha256: str
    """The hash of the file's text."""


def read_plan(path: str | Path) -> PlanFile:
    """Read the plan file at `path`.

    Raises:
        UsageError: The file is unreadable or is not a valid plan.
    """
    document, text = read_document(path, max_bytes=MAX_PLAN_BYTES, description="the plan", version=PLAN_VERSION)
    fields = {key: document[key] for key in PlanFile.model_fields if key in document}
    try:
        return PlanFile.model_validate({"base_commit": "", "intent": "", **fields, "sha256": hash_bytes(text.encode())})
    except ValidationError as error:
        raise UsageError(f"the plan {path} is not valid: {format_validation_errors(error)}") from None
