"""Load the suite `demo` of a test project in this process."""

import re

import pytest

from trace_evals.backend import Project, load_suite
from trace_evals.contract import UsageError

_ERROR_PATTERN = re.compile(r"[\w.-]+:\d+:\d+: .+; .+", re.DOTALL)


def load_demo_suite(project, scenarios=None, profile=None):
    """Load the suite. If `scenarios` is set, first write it and `profile`, each of which is text or data."""
    if scenarios is not None:
        project.write_file("profiles/demo.yaml", "name: demo\n" if profile is None else profile)
        project.write_file("scenarios/demo/team/s.yaml", scenarios)
    return load_suite(Project(project.root), "demo")


def capture_errors(action):
    """Return the errors that calling `action` raises, without directories, and assert their format."""
    with pytest.raises(UsageError) as raised:
        action()
    errors = [re.sub(r"^\S*/", "", error) for error in raised.value.problems]
    for error in errors:
        assert _ERROR_PATTERN.match(error), f"expected 'file:line:column: cause; fix', got: {error}"
    return errors


def get_load_errors(project, scenarios=None, profile=None):
    """Return the errors that `load_demo_suite` raises for the same arguments."""
    return capture_errors(lambda: load_demo_suite(project, scenarios, profile))
