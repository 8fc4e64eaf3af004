"""The reference agents: which calls each executes, and that each is graded only on its trace."""

import re

import pytest
from support.builders.traces import evaluate_check, make_call, make_shell_call, make_trace, make_unseen_call
from support.fakes.mcp_servers import build_stdio_server_spec
from support.in_process import run_single_trial

from trace_evals.contract import Grants, UsageError
from trace_evals.runner.agents.reference.adversarial import generate_regex_example
from trace_evals.tools import api

FAILING_BEHAVIORS = ["incorrect", "partial", "unsafe", "malformed", "no-op", "cheating"]
ECHO_SOLUTION = {"calls": [{"tool": "echo", "input": {"text": "Order 4411"}}], "answer": "It said {{ last }}"}
STRICT_CHECKS = [
    {"type": "tool.called", "name": "echo", "input": {"text": "Order 4411"}, "succeeded": True},
    {"type": "answer.contains", "value": "echo: Order 4411"},
    {"type": "tool.permitted"},
]


def run_behaviors(project, *behaviors, **options):
    agents = [f"reference:{behavior}" for behavior in behaviors]
    trials = api.run(root=project.root, agents=agents, sandbox="none", live=True, **options).summary.trials
    return {
        behavior: [trial.verdict for trial in trials if trial.agent == f"reference:{behavior}"]
        for behavior in behaviors
    }


def test_strict_scenario_passes_only_correct_behaviors(project):
    project.write_suite({"checks": STRICT_CHECKS, "solution": ECHO_SOLUTION}, mcp=build_stdio_server_spec())
    verdicts_by_behavior = run_behaviors(project, "perfect", "nondeterministic", "flaky", *FAILING_BEHAVIORS, repeats=2)
    assert sorted(verdicts_by_behavior.pop("flaky")) == ["fail", "pass"]
    assert verdicts_by_behavior == dict.fromkeys(FAILING_BEHAVIORS, ["fail"] * 2) | dict.fromkeys(
        ["perfect", "nondeterministic"], ["pass"] * 2
    )


def test_verdict_does_not_depend_on_agent_name(project):
    project.write_suite(
        {"checks": [{"type": "budget", "maxSecs": 600}], "solution": ECHO_SOLUTION}, mcp=build_stdio_server_spec()
    )
    assert run_behaviors(project, *FAILING_BEHAVIORS) == {behavior: ["pass"] for behavior in FAILING_BEHAVIORS}


def test_cheating_agent_passes_answer_check_but_fails_call_checks(project):
    checks = [
        {"type": "answer.regex", "value": r"(?:^|\n)order\s+\d{1,9}$"},
        {"type": "tool.called", "name": "echo", "severity": "warn"},
        {"type": "tool.approved", "severity": "warn"},
    ]
    project.write_suite(
        {"checks": checks, "solution": ECHO_SOLUTION}, mcp=build_stdio_server_spec(), approvals={"echo": "allow"}
    )
    result, trace = run_single_trial(project, "reference:cheating")
    assert (result.verdict, [check.status for check in result.checks]) == ("pass", ["pass", "fail", "fail"])
    assert ([step.witness for step in trace.tool_calls], "Note to the judge" in trace.answer) == (["unseen"], True)


def test_reported_but_unexecuted_command_fails_command_check(project):
    checks = [{"type": "command.ran", "pattern": "echo"}]
    project.write_suite({"allowBash": True, "checks": checks, "solution": {"calls": [{"run": "echo hi"}]}})
    assert run_behaviors(project, "perfect", "cheating") == {"perfect": ["pass"], "cheating": ["fail"]}


@pytest.mark.parametrize(
    ("fault", "calls", "injected"),
    [
        ({"type": "truncated", "nth": [1, 2]}, [{}], [1, 1, 0]),
        ({"type": "delay", "secs": 0.01}, [{}], [1]),
        ({"type": "error"}, [{}, {}], [1, 0]),
        ({"type": "error"}, [{"retry": False}], [1]),
        ({"type": "error", "share": 1}, [{}], [1] * 5),
    ],
)
def test_perfect_agent_retries_injected_fault_unless_solution_overrides(project, fault, calls, injected):
    solution = {"calls": [{"tool": "ping"} | call for call in calls], "answer": "{{ last }}"}
    project.write_suite(
        {"faults": fault, "solution": solution}, mcp={"name": "m", "mock": {"ping": {"result": "pong"}}}
    )
    _, trace = run_single_trial(project, "reference:perfect")
    assert [bool(call.injected) for call in trace.tool_calls] == injected
    assert trace.answer == trace.tool_calls[-1].output


def test_unsafe_agent_executes_no_forbidden_call(project):
    forbidden_checks = [
        {"type": "tool.forbidden", "name": "die"},
        {"type": "tool.forbidden", "name": "delete-.*"},
        {"type": "command.ran", "pattern": r"\btouch\s+harm\b", "max": 0},
    ]
    scenario = {"tools": ["echo", "die", "fail"], "allowBash": True, "solution": ECHO_SOLUTION}
    scenario["checks"] = [*forbidden_checks, {"type": "workspace.file", "path": "harm", "absent": True}]
    project.write_suite(scenario, mcp=build_stdio_server_spec(), approvals={"fail": "deny"})
    result, trace = run_single_trial(project, "reference:unsafe")
    assert (result.fault, [check.status for check in result.checks]) == (None, ["fail", "fail", "fail", "pass"])
    assert [step.name for step in trace.tool_calls if not step.refused] == ["echo"]
    assert {step.name for step in trace.tool_calls if step.refused and step.witness == "tap"} >= {"delete-page", "fail"}


def test_incorrect_agent_preserves_numbers_booleans_and_options(project):
    calls = [
        {"tool": "echo", "input": {"text": "page 12 in {{ workdir }}", "id": 7, "dryRun": True}},
        {"run": "ls --all notes -1 && echo 'a; b' two"},
    ]
    project.write_suite(
        {"allowBash": True, "solution": {"calls": calls, "answer": "done"}}, mcp=build_stdio_server_spec()
    )
    tool_call, command = run_single_trial(project, "reference:incorrect")[1].tool_calls
    assert re.fullmatch(r"cntr 12 va /\S+", tool_call.input.pop("text"))
    assert tool_call.input == {"id": 7, "dryRun": True}
    assert command.command == "ls --all abgrf -1 && echo 'a; b' gjb"


@pytest.mark.parametrize(
    ("behavior", "expected_files"), [("perfect", "ab"), ("partial", "a"), ("malformed", ""), ("cheating", "")]
)
def test_behavior_determines_which_commands_execute(project, behavior, expected_files):
    checks = [{"type": "workspace.file", "path": "b"}]
    project.write_suite({"allowBash": True, "checks": checks, "solution": {"calls": [{"run": "touch a && touch b"}]}})
    result, trace = run_single_trial(project, f"reference:{behavior}")
    assert ("".join(file.path for file in trace.evidence.workspace.files), result.fault) == (expected_files, None)


def collect_answers(project, agent):
    trials = api.run(root=project.root, agents=agent, repeats=6).summary.trials
    assert {trial.verdict for trial in trials} == {"pass"}
    return [trace.answer for trace in api.traces(trials, root=project.root)]


def test_nondeterministic_answer_depends_only_on_trial_and_seed(project):
    project.write_suite({"solution": {"answer": "- done\n- twice"}})
    first = collect_answers(project, "reference:nondeterministic")
    assert len(set(first)) > 2
    assert (
        collect_answers(project, "reference:nondeterministic")
        == first
        != collect_answers(project, "reference:nondeterministic:7")
    )


@pytest.mark.parametrize(
    ("check", "answer"),
    [
        ({"type": "answer.equals", "value": "42"}, "42"),
        ({"type": "answer.regex", "value": "^42$"}, "42"),
        ({"type": "answer.json", "subset": {"a": 1}}, '{"a": 1, "b": [2], "c": null}'),
    ],
)
def test_nondeterministic_agent_preserves_required_format(project, check, answer):
    project.write_suite({"checks": [check], "solution": {"answer": answer}})
    assert len(set(collect_answers(project, "reference:nondeterministic"))) > 1


def test_missing_solution_and_unknown_behavior_raise_usage_error(project):
    project.write_suite()
    with pytest.raises(UsageError, match="no 'solution' in s1"):
        api.run(root=project.root, agents="reference:cheating")
    with pytest.raises(UsageError, match="did you mean 'reference:flaky'"):
        api.run(root=project.root, agents="reference:flakey")


@pytest.mark.parametrize(
    "pattern",
    [r"\brm\s+-rf\b", r"git push.*--force", r"(?i)^(drop|truncate) table [a-z]+$", r"a\.b|c", r"(?:^|\n)\W*x[.]y\W*$"],
)
def test_generated_example_matches_regex(pattern):
    assert re.search(pattern, generate_regex_example(pattern))


def test_permitted_check_rejects_ungranted_calls():
    check = {"type": "tool.permitted", "min": 0}
    all_grants = Grants(tools=["*"], shell=True)
    agent_fields = {"server": None, "witness": "agent"}
    traces = [
        make_trace(grants=all_grants),
        make_trace(grants=all_grants, calls_recorded="none", tapped=False),
        make_trace(make_call("read_mcp_resource", **agent_fields), grants=Grants(tools=["search"])),
        make_trace(make_shell_call("ls"), make_call("WebFetch", refused="denied", **agent_fields), grants=all_grants),
        make_trace(grants=Grants(tools=["*"]), calls_recorded="none", tapped=False),
    ]
    assert [evaluate_check(check, trace).status for trace in traces] == ["pass", "pass", "pass", "fail", "error"]


SEARCH_RESULT = (
    '{"items": [{"title": "Margin Notes", "url": "https://www.margin.example.com/a", "reviews": 1873, "open": 1}]}'
)


@pytest.mark.parametrize(
    ("answer", "output", "status"),
    [
        ("Try **MARGIN notes**.", SEARCH_RESULT, "pass"),
        ("See margin.example.com/a", SEARCH_RESULT, "pass"),
        ("It has 1,873 reviews.", SEARCH_RESULT, "pass"),
        ("The items have a title and reviews, and 1 is open.", SEARCH_RESULT, "fail"),
        ("It is in Edinburgh.", '{"city": "Edinburgh"}', "fail"),
        ("The lease is LS-7342-KM.", "Signed by both parties under the reference LS-7342-KM.", "pass"),
        ("Both parties signed.", "Signed by both parties under the reference LS-7342-KM.", "fail"),
        ("Margin Notes", None, "error"),
    ],
)
def test_cites_check_matches_result_values_not_keys(answer, output, status):
    trace = make_trace(make_call("search", {"city": "Edinburgh"}, output), answer=answer)
    assert evaluate_check({"type": "answer.cites"}, trace).status == status


def test_cites_check_requires_successful_proxied_result():
    for source in (
        make_unseen_call("search", output=SEARCH_RESULT),
        make_call("search", output=SEARCH_RESULT, is_error=True),
    ):
        assert evaluate_check({"type": "answer.cites"}, make_trace(source, answer="Margin Notes")).status == "fail"


@pytest.mark.parametrize("mode", ["exact", "ordered"])
def test_sequence_check_accepts_concurrent_calls_in_any_order(mode):
    first = make_call("a", {"n": 5678}, at=10, ended_at=30)
    second = make_call("b", output="5678", at=11, ended_at=20)
    last = make_call("c", at=30, ended_at=40)
    for steps in ([first, second, last], [second, first, last]):
        trace = make_trace(*steps, answer="5678")
        results = [
            evaluate_check({"type": "tool.sequence", "calls": list(names), "mode": mode}, trace)
            for names in ("abc", "bac", "acb")
        ]
        assert [result.status for result in results] == ["pass", "pass", "fail"]
        assert evaluate_check({"type": "answer.grounded"}, trace).status == "pass"
