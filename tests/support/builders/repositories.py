"""Build real git repositories for tests."""

import os
import subprocess
from pathlib import Path
from textwrap import dedent

from trace_evals.review.lint.linter import lint_change
from trace_evals.review.policy.loader import load_policy
from trace_evals.review.vcs.diff import read_change, resolve_revisions
from trace_evals.review.vcs.git import Repository

_IDENTITY_VARIABLES = {
    f"GIT_{role}_{key}": value
    for role in ("AUTHOR", "COMMITTER")
    for key, value in (("NAME", "Test"), ("EMAIL", "test@example.com"), ("DATE", "2026-01-01T00:00:00Z"))
}


class RepositoryBuilder:
    """Creates an empty repository at `root`, on the branch `main`."""

    def __init__(self, root):
        self.root = Path(root)
        self.root.mkdir(parents=True, exist_ok=True)
        self.run_git("init", "-q", "-b", "main", "--template=")

    @classmethod
    def from_change(cls, root, before, after):
        """Commit the files `before` on `main`, then the files `after` on the branch `change`, and stay on it."""
        repo = cls(root)
        repo.commit_files(before)
        repo.run_git("checkout", "-q", "-b", "change")
        repo.commit_files(after)
        return repo

    @property
    def head(self):
        """The id of the current commit."""
        return self.run_git("rev-parse", "HEAD")

    def run_git(self, *arguments):
        """Run git with `arguments`, isolated from the user's configuration, and return its stdout."""
        env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", **_IDENTITY_VARIABLES}
        result = subprocess.run(["git", *arguments], cwd=self.root, env=env, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result.stdout.strip()

    def write_files(self, files):
        """Write `files`, a mapping from path to content.

        A str is dedented, bytes are written unchanged, a Path creates a symlink, and None deletes the file.
        """
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)
            if isinstance(content, Path):
                path.symlink_to(content)
            elif content is not None:
                path.write_bytes(content if isinstance(content, bytes) else dedent(content).lstrip("\n").encode())

    def commit_files(self, files=None, message="Change"):
        """Write `files` as `write_files` does, and commit the whole working tree with `message`."""
        self.write_files(files or {})
        self.run_git("add", "--all", "--force")
        self.run_git("commit", "-q", "--allow-empty", "-m", message)

    def read_change(self, revision_range=None, **options):
        """Read the change that `revision_range` and `options` select, as in `resolve_revisions`."""
        repository = Repository.open(self.root)
        return read_change(repository, resolve_revisions(repository, revision_range, **options))

    def lint_change(self):
        """Lint the current branch against `main`."""
        change = self.read_change()
        return lint_change(change, load_policy(change.repository, change.revisions.base_tip).policy)
