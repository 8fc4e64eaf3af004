"""Runs the stages of a review in the test's own process, with real bubblewrap sandboxes."""

import json
import sys
from contextlib import contextmanager
from pathlib import Path

from trace_evals.backend.redaction import Redactor
from trace_evals.review.execution.executor import Executor, ExecutorOptions
from trace_evals.review.lint.linter import lint_change
from trace_evals.review.policy.loader import parse_policy

from ..requirements import require_program

PATH_WITH_CURRENT_PYTHON = f"{Path(sys.executable).parent}:/usr/bin:/bin"
UNITTEST_COMMAND = "python3 -m unittest discover"
# Loading this environment's other plug-ins would dominate the run time.
PYTEST_COMMAND = "python3 -m pytest -p no:trace_evals -p no:hypothesispytest -p no:anyio -p no:xdist"


def build_policy(language="python", **sections):
    """Parse a policy with `language` and the top-level keys in `sections`."""
    return parse_policy(json.dumps({"language": language, **sections}).encode(), "policy")


@contextmanager
def create_executor(repo, policy, secrets=(), **options):
    """Yield an executor for the change in `repo`, with the `ExecutorOptions` in `options`. It redacts `secrets`."""
    require_program("bwrap")
    with Executor(repo.read_change(), policy, ExecutorOptions(**options), Redactor(list(secrets))) as executor:
        yield executor


def run_stages(repo, policy, **options):
    """Run the stages that `policy` and `options` enable on the change in `repo`, and return the record."""
    with create_executor(repo, policy, **options) as executor:
        impact = lint_change(repo.read_change(), policy).impact if options.get("impacted_tests") else None
        executor.run_stages(impact)
        return executor.record


def get_test_statuses(stage):
    """Return the status of each test in `stage`, by its unqualified name."""
    return {(test.name or "").replace("::", ".").rpartition(".")[2]: test.status for test in stage.tests}
