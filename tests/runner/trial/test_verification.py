"""`verify` and `setup`: who is at fault for a failure, and what the agent cannot influence."""

import sys

import pytest
from support.in_process import run_single_trial
from support.requirements import require_program

from trace_evals.contract import UsageError
from trace_evals.tools import api

AGENT_SCRIPT = "echo 'pyhton x.py' > typo.sh; echo 'sleep 60' > loop.sh; mkdir bin; touch made"
STATUS_BY_COMMAND = {
    "test -e made": "pass",
    "./never-written.sh": "fail",
    "bash never-written.sh": "fail",
    "bash typo.sh": "fail",
    "source typo.sh": "fail",
    "timeout 5 ./never-written.sh": "fail",
    "{{workdir}}/never-written.sh": "fail",
    "PATH=$PWD/bin:$PATH; never-installed": "fail",
    "test -e absent\necho checked": "fail",
    "false | tail -5": "fail",
    "no-such-program": "error",
    "no-such-program 2>/dev/null | cat": "error",
    "! no-such-program": "error",
    'test -z "$(no-such-program)"': "error",
    "timeout 5 no-such-program": "error",
    "env A=1 no-such-program": "error",
    "/usr/bin/no-such-program": "error",
    "yes | head -1": "error",
    "command -v no-such-program || true": "pass",
}


def build_verify_checks(*commands):
    return [{"type": "verify", "run": command} for command in commands]


def test_failure_is_attributed_to_the_agent_or_the_machine(project):
    checks = [*build_verify_checks(*STATUS_BY_COMMAND), {"type": "verify", "run": "bash loop.sh", "timeoutSecs": 0.2}]
    project.write_suite({"checks": checks}, agent=AGENT_SCRIPT)
    *statuses, timeout_status = [check.status for check in run_single_trial(project)[0].checks]
    assert dict(zip(STATUS_BY_COMMAND, statuses, strict=True)) == STATUS_BY_COMMAND
    assert timeout_status == "fail"


@pytest.mark.parametrize("setup", ["cp missing .\nmkdir out", "false | cat"])
def test_failed_setup_step_is_inconclusive(project, setup):
    project.write_suite({"setup": setup}, agent="echo done")
    assert run_single_trial(project)[0].fault == "setup"


@pytest.mark.parametrize("sandbox", ["none", "bubblewrap"])
def test_verify_has_the_home_from_before_the_agent(project, sandbox):
    if sandbox != "none":
        require_program("bwrap")
    checks = build_verify_checks(
        "grep -x setup ~/config", "test ! -e ~/planted", 'grep -x agent "$EVALS_AGENT_HOME/config"'
    )
    scenario = {"setup": "echo setup > ~/config", "checks": checks}
    project.write_suite(scenario, agent="echo agent > ~/config; touch ~/planted")
    assert run_single_trial(project, sandbox=sandbox)[0].verdict == "pass"


@pytest.mark.parametrize("launcher", ["", "setsid", "setsid env -i"])
def test_agent_processes_end_before_verify_and_setup_processes_do_not(project, launcher):
    scenario = {
        "setup": "setsid sleep 600 & echo $! > setup.pid",
        "checks": build_verify_checks("kill -0 $(cat setup.pid)", "! kill -0 $(cat agent.pid)"),
    }
    project.write_suite(scenario, agent=f"{launcher} sleep 600 >/dev/null 2>&1 & echo $! > agent.pid")
    assert [check.status for check in run_single_trial(project)[0].checks] == ["pass", "pass"]


def test_grader_script_is_readable_by_verify_and_not_by_the_agent(project):
    require_program("bwrap")
    project.write_file("graders/expected.py", "TEXT = '42'")
    project.write_file("graders/check.py", "import expected\nassert open('out').read().strip() == expected.TEXT")
    project.write_file(".env", "TOKEN=made-up")
    checks = build_verify_checks(
        f"{sys.executable} {{{{root}}}}/graders/check.py",
        "test ! -s leaked",
        "! grep -s TOKEN {{root}}/.e?v && ! touch {{root}}/written",
    )
    solution = {"calls": [{"run": "echo 42 > out; cat {{root}}/graders/* > leaked; true"}]}
    project.write_suite({"allowBash": True, "checks": checks, "solution": solution})
    result, _ = run_single_trial(project, "reference:perfect", sandbox="bubblewrap")
    assert [check.status for check in result.checks] == ["pass"] * 3


def test_missing_grader_script_is_rejected(project):
    project.write_suite({"checks": build_verify_checks("python3 {{root}}/chek.py")}, agent="true")
    with pytest.raises(UsageError, match=r"chek\.py .* does not exist"):
        api.run(root=project.root)
