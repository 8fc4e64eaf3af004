"""Run git with hooks and the file system monitor disabled, so that a repository cannot start a program."""

import logging
import os
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO

from ...contract.errors import UsageError

logger = logging.getLogger(__name__)

_GLOBAL_OPTIONS = ("--no-pager", "-c", "core.fsmonitor=false", "-c", f"core.hooksPath={os.devnull}")
_RESTRICTED_VARIABLES = {
    # A partial clone would fetch missing objects through any program that its configuration names.
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_ALLOW_PROTOCOL": "",
    # Replacement refs and grafts substitute the content of one commit for another.
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_GRAFT_FILE": os.path.join(os.devnull, "none"),
    "GIT_OPTIONAL_LOCKS": "0",
    "LC_ALL": "C",
}
_NO_USER_CONFIG_VARIABLES = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
_NOT_INSTALLED_MESSAGE = "git is not on PATH; install it"
INCOMPLETE_CLONE_HINT = "the clone is partial or damaged; clone it again without --filter"


class GitError(UsageError):
    """A git command failed, or the repository is missing an object."""

    stderr: str = ""
    """The error output of the failed command, on one line."""


def build_git_environment(*, isolated: bool = False) -> dict[str, str]:
    """Build the environment for git commands that only access local objects.

    Args:
        isolated: Also ignore the user's git configuration. Use it only for repositories that trace-evals created,
            because that configuration lists the repositories that are safe to open.
    """
    env = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("GIT_") or (name.startswith("GIT_CONFIG_") and not isolated)
    }
    env |= _RESTRICTED_VARIABLES
    if isolated:
        env |= _NO_USER_CONFIG_VARIABLES
    return env


def run_git(
    directory: Path,
    *arguments: str,
    stdin: bytes = b"",
    allowed_exit_codes: Sequence[int] = (0,),
    env: Mapping[str, str] | None = None,
) -> subprocess.CompletedProcess[bytes]:
    """Run a git command and capture its output.

    Args:
        directory: The working directory of the command.
        *arguments: The subcommand and its arguments.
        stdin: The input of the command.
        allowed_exit_codes: The exit codes that are not errors.
        env: The complete environment. The default, `build_git_environment()`, allows no network access.

    Raises:
        GitError: git is not installed, or its exit code is not in `allowed_exit_codes`.
    """
    if env is None:
        env = build_git_environment()
    try:
        result = subprocess.run(_build_argv(directory, arguments), input=stdin, capture_output=True, env=env)
    except FileNotFoundError:
        raise GitError(_NOT_INSTALLED_MESSAGE) from None
    logger.debug("git %s in %s exited with code %d", arguments[0], directory, result.returncode)
    if result.returncode not in allowed_exit_codes:
        raise _build_command_error(directory, result.stderr)
    return result


def start_git(directory: Path, *arguments: str, stdin: IO[bytes]) -> subprocess.Popen[bytes]:
    """Start a git command in `directory` that reads the file `stdin`. Its stdout is a pipe; stderr is discarded."""
    try:
        return subprocess.Popen(
            _build_argv(directory, arguments),
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=build_git_environment(),
        )
    except FileNotFoundError:
        raise GitError(_NOT_INSTALLED_MESSAGE) from None


def _build_argv(directory: Path, arguments: Sequence[str]) -> list[str]:
    return ["git", "-C", str(directory), *_GLOBAL_OPTIONS, *arguments]


def _build_command_error(directory: Path, stderr: bytes) -> GitError:
    stderr_text = " ".join(stderr.decode(errors="replace").split()).removeprefix("fatal: ")
    message = f"{directory}: {stderr_text}"
    if "promisor" in stderr_text:
        message += f"; {INCOMPLETE_CLONE_HINT}"
    error = GitError(message)
    error.stderr = stderr_text
    return error
