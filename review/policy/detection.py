"""Detect a repository's language and test runner, and build its default policy."""

import posixpath
import re
from collections.abc import Callable, Collection, Mapping
from typing import Literal

from ..vcs.file_types import Language, get_language
from .models import Policy

type FileReader = Callable[[str], bytes | None]
"""Returns the content of the file at a repository-relative path, or None if there is none."""

_MANIFESTS_BY_LANGUAGE: dict[Language, tuple[str, ...]] = {
    "go": ("go.mod", "go.work"),
    "rust": ("Cargo.toml",),
    "typescript": ("tsconfig.json",),
    "javascript": ("package.json",),
    "python": ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "Pipfile"),
}
_NODE_COMMANDS = {
    "test": "npm test",
    "build": "npm run build --if-present",
    "generated_test": "npx --no-install vitest run {file} --reporter=json --outputFile={results_out}",
}
_IMAGE_AND_COMMANDS_BY_LANGUAGE: dict[str, tuple[str, dict[str, str]]] = {
    "go": (
        "golang:1-bookworm",
        {
            "test": "go test ./...",
            "typecheck": "go vet ./...",
            "build": "go build ./...",
            "generated_test": "go test -json {package}",
            "coverage": "go test -coverpkg=./... -coverprofile={coverage_out} ./...",
        },
    ),
    "rust": (
        "rust:1-bookworm",
        {"test": "cargo test --offline", "typecheck": "cargo check --offline", "build": "cargo build --offline"},
    ),
    "typescript": ("node:22-bookworm", _NODE_COMMANDS),
    "javascript": ("node:22-bookworm", _NODE_COMMANDS),
    "python": (
        "python:3.13-bookworm",
        {"test": "python3 -m unittest discover", "generated_test": "python3 -m unittest {file}"},
    ),
}
_PYTHON_CONFIG_PATH = re.compile(r"pyproject\.toml|setup\.cfg|tox\.ini|Pipfile|[\w-]*requirements[\w/-]*\.txt")
_PYTHON_TEST_PATH = re.compile(r"(?:^|/)(?:test[^/]*|[^/]*_test)\.py$")
_PYTEST_USAGE = re.compile(rb"(?m)^(?:(?:import|from) pytest|(?:async )?def test_)")
_MAX_SAMPLED_TEST_FILES = 5


def detect_language(paths: Collection[str]) -> Language | Literal["unknown"]:
    """Detect the language from the manifests in the repository's root or, failing that, from most of `paths`."""
    for language, manifests in _MANIFESTS_BY_LANGUAGE.items():
        if any(manifest in paths for manifest in manifests):
            return language
    file_languages = [language for path in paths if (language := get_language(path))]
    return max(_MANIFESTS_BY_LANGUAGE, key=file_languages.count) if file_languages else "unknown"


def detect_commands(language: str, paths: Collection[str], read_file: FileReader) -> dict[str, str]:
    """Return the commands that must differ from the defaults because the repository uses another test runner.

    Args:
        language: The repository's language.
        paths: All files of the repository.
        read_file: Reads one of `paths`.
    """
    if language == "python":
        return _detect_python_commands(paths, read_file)
    if language in ("javascript", "typescript"):
        return _detect_node_commands(read_file("package.json") or b"")
    return {}


def build_default_policy(language: str, command_overrides: Mapping[str, str] | None = None) -> Policy:
    """Build the policy that `evals change init` writes, which also applies if the base commit has none.

    Args:
        language: Selects the default image and commands.
        command_overrides: Commands that replace the defaults, as `detect_commands` returns them.
    """
    image, default_commands = _IMAGE_AND_COMMANDS_BY_LANGUAGE.get(language, ("", {}))
    commands = {**default_commands, **(command_overrides or {})}
    return Policy.model_validate({"language": language, "commands": commands, "sandbox": {"image": image}})


def _detect_python_commands(paths: Collection[str], read_file: FileReader) -> dict[str, str]:
    test_paths = sorted(filter(_PYTHON_TEST_PATH.search, paths))
    if (
        any(posixpath.basename(path) in ("conftest.py", "pytest.ini") for path in paths)
        or any(b"pytest" in (read_file(path) or b"") for path in filter(_PYTHON_CONFIG_PATH.fullmatch, paths))
        or any(_PYTEST_USAGE.search(read_file(path) or b"") for path in test_paths[:_MAX_SAMPLED_TEST_FILES])
    ):
        return {"test": "python3 -m pytest", "generated_test": "python3 -m pytest {file}"}
    # unittest discovery does not enter a directory that is not a package.
    test_directories = {posixpath.dirname(path) for path in test_paths}
    for directory in ("tests", "test"):
        if test_directories == {directory} and f"{directory}/__init__.py" not in paths:
            return {"test": f"python3 -m unittest discover -s {directory}"}
    return {}


def _detect_node_commands(manifest: bytes) -> dict[str, str]:
    if re.search(rb"\bvitest\b", manifest):
        return {}
    if re.search(rb"\bjest\b", manifest):
        return {"generated_test": "npx --no-install jest --runTestsByPath {file} --json --outputFile={results_out}"}
    if re.search(rb'\bnode\b[^"]* --test\b', manifest):
        return {"generated_test": "node --test {file}"}
    return {}
