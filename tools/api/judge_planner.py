"""Gives the runner access to the judge package, which is imported only if a suite or run uses a judge."""

from collections.abc import Mapping, Sequence
from typing import Any

from ...backend import Redactor, Suite, Task
from ...contract import Run
lazy from ...judge.setup import JudgePlanner


class LazyJudgePlanner:
    """Delegates to the judge package's `JudgePlanner`."""

    def load_settings(self, suite: Suite) -> dict[str, Any] | None:
        """Return the `judge` settings of `suite` as a run stores them, or None if it has none.

        Raises:
            UsageError: The settings are invalid.
        """
        if suite.profile.judge is None:
            return None
        return JudgePlanner().load_settings(suite)

    def prepare_scopes(
        self, run: Run, tasks: Sequence[Task], redactor: Redactor, environ: Mapping[str, str], *, dry_run: bool
    ) -> tuple[Sequence[Any], list[str]]:
        """Return the judge scopes of `run`, and an error message for each missing key or program."""
        return JudgePlanner().prepare_scopes(run, tasks, redactor, environ, dry_run=dry_run)
