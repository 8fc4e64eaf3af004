"""Fetches the git repository that contains a user's suite."""

import base64
import os
from pathlib import Path
from urllib.parse import urlsplit

from ...backend.system.git import GitError, run_git
from ...contract import UsageError
from .inputs import remove_platform_variables


def check_out_repository(url: str, revision: str, token: str | None, directory: Path) -> str:
    """Check out one commit of a repository, and return its id.

    Args:
        url: The repository.
        revision: A branch, tag or commit id.
        token: An access token. It is passed in git's environment, not in an argument or file that an agent could read.
        directory: The new directory to check out to.
    """
    if url.startswith(("https://", "http://")) and "@" in urlsplit(url).netloc:
        raise UsageError(
            "input.repository contains credentials but is not a secret field; remove them and use gitToken"
        )
    env = remove_platform_variables(os.environ) | {"GIT_TERMINAL_PROMPT": "0"}
    if token:
        credentials = base64.b64encode(f"x-access-token:{token}".encode()).decode()
        env |= {
            "GIT_CONFIG_COUNT": "1",
            "GIT_CONFIG_KEY_0": f"http.{url}.extraHeader",
            "GIT_CONFIG_VALUE_0": f"Authorization: Basic {credentials}",
        }
    directory.mkdir()
    try:
        run_git(directory, "init", "--quiet", env=env)
        run_git(directory, "fetch", "--quiet", "--depth=1", "--", url, revision, env=env)
        run_git(directory, "checkout", "--quiet", "FETCH_HEAD", env=env)
        return run_git(directory, "rev-parse", "HEAD", env=env).stdout.decode().strip()
    except GitError as error:
        cause = error.stderr or error
        raise UsageError(
            f"'{revision}' of {url} could not be fetched ({cause}); check repository, revision and gitToken"
        ) from None
