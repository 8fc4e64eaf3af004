"""Detection of the subject that the agent used, and selection of Actor runs."""

import pytest
from support.builders.checks import make_actor_trace, negate_check
from support.builders.traces import evaluate_check, make_actor_run, make_call, make_shell_call, make_trace

from trace_evals.contract import OfferedTool


@pytest.mark.parametrize(
    "check",
    [
        {"type": "apify.run", "minRuns": 2},
        {"type": "apify.run", "maxRuns": 1},
        {"type": "apify.items", "count": {"min": 2}},
        {"type": "apify.items", "count": {"max": 1}},
        negate_check({"type": "apify.items", "count": {"max": 1}}),
        negate_check({"type": "apify.items", "count": {"min": 2}}),
    ],
)
def test_unobserved_actor_run_counts_only_against_the_agent(check):
    trace = make_actor_trace(make_actor_run(), make_actor_run(witnessed=False))
    assert evaluate_check(check, trace).status == "fail"


@pytest.mark.parametrize("selector", [{"value": "git log"}, {"pattern": r"git\s+log"}])
@pytest.mark.parametrize(
    ("command", "status"),
    [
        ("git -C repo log -3", "pass"),
        ("cd x && PAGER=cat timeout 5s /usr/bin/git log | head", "pass"),
        ("bash -lc 'git log'", "pass"),
        ('echo "$(git log)"', "pass"),
        ("cat <<< hi\ngit log", "pass"),
        ("git log --help", "fail"),
        ("man git log", "fail"),
        ("echo ';' git log", "fail"),
        ("echo $(date) git log", "fail"),
        ("ls # && git log", "fail"),
        ("cat > notes <<EOF\ngit log\nEOF", "fail"),
    ],
)
def test_command_counts_as_used_only_if_executed(selector, command, status):
    trace = make_trace(make_shell_call(command))
    assert evaluate_check({"type": "subject.used", **selector}, trace, "cli-command").status == status


@pytest.mark.parametrize(("command", "used_instead"), [("git status", ["git status"]), ("ls", None)])
def test_only_subcommand_of_same_program_is_another_subject(command, used_instead):
    trace = make_trace(make_shell_call(command))
    result = evaluate_check({"type": "subject.used", "value": "git log"}, trace, "cli-command")
    assert result.used_instead == used_instead


@pytest.mark.parametrize(("tool", "used_instead"), [("fetch", ["fetch"]), ("nonexistent", None)])
def test_only_offered_tool_is_another_subject(tool, used_instead):
    offered_tools = [OfferedTool(server="srv", name=name, input_schema={}) for name in ("search", "fetch")]
    trace = make_trace(make_call(tool, is_error=True), offered_tools=offered_tools)
    assert evaluate_check({"type": "subject.used", "value": "search"}, trace, "mcp-tool").used_instead == used_instead


def test_fetching_actor_details_does_not_count_as_use():
    trace = make_trace(make_call("fetch-actor-details", {"actor": "acme/maps"}), answer="acme/maps", actor_runs=[])
    result = evaluate_check({"type": "subject.used"}, trace, "actor")
    assert (result.status, result.used_instead) == ("fail", None)
    assert result.reason == 'expected "acme/maps" to be run, but the agent ran neither it nor an alternative'


@pytest.mark.parametrize(
    ("actor", "status"), [("acme/maps", "pass"), (["x/y", "ACME~maps"], "pass"), (None, "fail"), ("x/y", "fail")]
)
def test_actor_option_selects_runs_by_name(actor, status):
    check = {"type": "apify.input", "path": "max", "value": 3, "actor": actor}
    trace = make_actor_trace(make_actor_run("other/thing", input={}), make_actor_run())
    assert evaluate_check(check, trace).status == status
