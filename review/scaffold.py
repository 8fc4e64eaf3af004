"""The entry point of `evals change init`."""

import os
from pathlib import Path
from typing import get_args

from ..backend.system.git import GitError
from ..contract import UsageError, suggest_name
from .output import find_project_root
from .policy.detection import build_default_policy, detect_commands, detect_language
from .policy.models import POLICY_FILE, Policy
from .vcs.file_types import Language
from .vcs.git import Repository, decode_path


def _list_project_files(root: Path) -> list[str]:
    """Return the tracked and untracked files in `root`, or its top-level entries if it is not a repository."""
    try:
        output = Repository.open(root).run_git("ls-files", "-z", "--cached", "--others", "--exclude-standard")
    except GitError:
        return os.listdir(root)
    return [decode_path(path) for path in output.split(b"\0")[:-1]]


def init_policy(repo: str | Path = ".", language: str | None = None) -> tuple[Path, Policy]:
    """Write a `.probe.json` with the default commands for a project's language and test runner.

    Args:
        repo: A directory in the repository.
        language: The project's language. None detects it from the files.

    Returns:
        The path of the new file, and the policy in it.

    Raises:
        UsageError: `language` is unknown, or the file already exists.
    """
    languages = (*get_args(Language), "unknown")
    if language is not None and language not in languages:
        raise UsageError(f"unknown --language '{language}'; {suggest_name(language, languages)}")
    root = find_project_root(repo)
    paths = _list_project_files(root)
    language = language or detect_language(paths)

    def read_file(path: str) -> bytes | None:
        return (root / path).read_bytes() if (root / path).is_file() else None

    policy = build_default_policy(language, detect_commands(language, paths, read_file))
    policy_path = root / POLICY_FILE
    try:
        with policy_path.open("x", encoding="utf-8") as file:
            file.write(policy.to_json())
    except FileExistsError:
        raise UsageError(f"{policy_path} already exists; edit it, or delete it first") from None
    return policy_path, policy
