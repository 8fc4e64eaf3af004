"""Tests of `--debug` and `EVALS_DEBUG`."""

import pytest

SECRET = "made-up-shop-token-7f31"


@pytest.mark.parametrize(
    ("arguments", "env", "expects_log"),
    [
        (["run"], {}, False),
        (["--debug", "run"], {}, True),
        (["run", "--debug"], {}, True),
        (["run"], {"EVALS_DEBUG": "1"}, True),
    ],
)
def test_debug_switch_logs_to_stderr_without_secrets(project, arguments, env, expects_log):
    project.write_suite(agent=["sh", "-c", "echo done", SECRET])
    project.env = {"SHOP_TOKEN": SECRET, **env}
    result = project.run_cli(*arguments, "--json", "--no-report")
    assert result.verdicts == ["pass"]
    assert (" DEBUG trace_evals." in result.stderr) == expects_log
    assert SECRET not in result.stderr
