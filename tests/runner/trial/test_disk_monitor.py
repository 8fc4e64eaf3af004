"""A disk quota is not the agent's fault."""

import pytest
from support.in_process import run_single_trial


@pytest.mark.parametrize(("error", "verdict"), [("Disk quota exceeded", "inconclusive"), ("File too large", "fail")])
def test_write_error_is_inconclusive_only_if_the_machine_has_that_limit(project, error, verdict):
    project.write_suite(agent=f"echo 'cp: error writing out: {error}' >&2; exit 1")
    assert run_single_trial(project)[0].verdict == verdict
