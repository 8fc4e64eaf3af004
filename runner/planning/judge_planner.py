"""The interface through which planning configures a judge without importing the `judge` package."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from ...backend import Redactor, Suite, Task
from ...contract import Run


class JudgePlanner(Protocol):
    """Validates and prepares the judges of a run."""

    def load_settings(self, suite: Suite) -> dict[str, Any] | None:
        """Return the `judge` settings of `suite` as a run stores them. Raise `UsageError` if they are invalid."""
        ...

    def prepare_scopes(
        self, run: Run, tasks: Sequence[Task], redactor: Redactor, environ: Mapping[str, str], *, dry_run: bool
    ) -> tuple[Sequence[Any], list[str]]:
        """Configure the judges that `run.judges` names.

        Args:
            run: The planned run.
            tasks: Its selected tasks.
            redactor: The run's redactor.
            environ: The environment variables that hold the providers' keys.
            dry_run: Whether to validate only the model names.

        Returns:
            The value for `Plan.judge_scopes`, and the configuration errors.
        """
        ...
