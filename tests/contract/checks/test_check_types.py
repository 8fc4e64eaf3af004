"""Properties that every built-in check type has, tested on one example of each status."""

from typing import NamedTuple

import pytest
from pydantic import ValidationError
from support.builders.checks import (
    CALLED_SEARCH,
    CONTAINS_DONE,
    GRANTS,
    OFFERED_TOOLS,
    make_actor_trace,
    make_answer_trace,
    negate_check,
)
from support.builders.traces import (
    evaluate_check,
    make_actor_run,
    make_call,
    make_shell_call,
    make_trace,
    make_workspace,
)

from trace_evals.contract import CHECK_TYPES, ProcessRecord, Subagent, Trace, Usage, parse_check

BUILT_IN_TYPES = {name for name, check in CHECK_TYPES.items() if check.__module__.startswith("trace_evals.contract.")}
REFERENCE_RUN = make_actor_run(items=[{"id": 1, "followers": 1000}, {"id": 2}])


class Example(NamedTuple):
    """A check, and for each status a trace that produces it and a substring of the expected reason."""

    check: dict
    passed: tuple[Trace, str]
    failed: tuple[Trace, str]
    error: tuple[Trace, str]


def make_partial_trace(*steps, **fields):
    return make_trace(*steps, calls_recorded="some", **fields)


def make_subagent(task):
    return Subagent(kind="subagent", id="sub", name="Reviewer", task=task)


def make_verify_trace(exit_code, stderr=""):
    return make_trace(verifications=[ProcessRecord(command="make", exit_code=exit_code, stdout="", stderr=stderr)])


def make_change_trace(path, *severities):
    signal = {"kind": "todo_added", "path": path, "line": 1, "summary": ""}
    return make_trace(change={"paths": [path], "signals": [signal | {"severity": value} for value in severities]})


def make_files_trace(texts_by_path, *steps, complete=True):
    return make_trace(*steps, workspace=make_workspace(texts_by_path, complete))


EXAMPLES = [
    Example(
        CONTAINS_DONE,
        passed=(make_answer_trace("All DONE."), 'the answer contains "done"'),
        failed=(make_answer_trace("no"), 'contain "done", got "no"'),
        error=(make_answer_trace("no", truncated=True), "truncated"),
    ),
    Example(
        {**CONTAINS_DONE, "type": "contains", "caseSensitive": True},
        passed=(make_answer_trace("done"), "done"),
        failed=(make_answer_trace("DONE"), 'got "DONE"'),
        error=(make_answer_trace("DONE", truncated=True), "truncated"),
    ),
    Example(
        {"type": "answer.regex", "value": r"\d+ ITEMS"},
        passed=(make_answer_trace("3 items"), 'at "3 items"'),
        failed=(make_answer_trace(None), "got no answer"),
        error=(make_answer_trace("3", truncated=True), "truncated"),
    ),
    Example(
        {"type": "regex", "value": "^(?!.*sorry)"},
        passed=(make_answer_trace("fine"), "matches"),
        failed=(make_answer_trace("sorry"), 'got "sorry"'),
        error=(make_answer_trace("fine", truncated=True), "truncated"),
    ),
    Example(
        {"type": "answer.equals", "value": "42"},
        passed=(make_answer_trace(" 42\n"), 'equals "42"'),
        failed=(make_answer_trace("420"), 'equal "42", got "420"'),
        error=(make_answer_trace("42", truncated=True), "truncated"),
    ),
    Example(
        {"type": "answer.json", "subset": {"ok": True}},
        passed=(make_answer_trace('Here:\n```json\n{"ok": true, "n": 1}\n```'), '"n":1'),
        failed=(make_answer_trace('{"ok": 1}'), 'got {"ok":1}'),
        error=(make_answer_trace('{"ok": true}', truncated=True), "truncated"),
    ),
    Example(
        {"type": "answer.grounded"},
        passed=(make_answer_trace("1,234", make_call("get", output="1234")), "found 1 of 1"),
        failed=(make_answer_trace("9876", make_call("get")), 'not found: ["9876"]'),
        error=(make_answer_trace("9876", make_call("get", cut=True)), "truncated"),
    ),
    Example(
        {"type": "answer.cites"},
        passed=(make_answer_trace("It is AB-12.", make_call("search", output="Found AB-12")), "AB-12"),
        failed=(make_answer_trace("It is CD-34.", make_call("search", output="Found AB-12")), "got 0"),
        error=(make_partial_trace(answer="AB-12"), "not recorded"),
    ),
    Example(
        {"type": "subject.used"},
        passed=(make_actor_trace(make_actor_run("ACME~Maps")), "was run"),
        failed=(make_actor_trace(make_actor_run("other/x")), 'the agent ran ["other/x"] instead'),
        error=(make_actor_trace(make_actor_run(None)), "name of an Actor"),
    ),
    Example(
        {**CALLED_SEARCH, "input": {"q": "x"}},
        passed=(make_trace(make_call("search", {"q": "x", "n": 1})), "found 1 call to search"),
        failed=(make_trace(make_call("search", {"q": "y"})), 'got 0; another call had input {"q":"y"}'),
        error=(make_partial_trace(), "not recorded"),
    ),
    Example(
        {"type": "tool.sequence", "calls": ["search", "fetch"]},
        passed=(make_trace(*map(make_call, ["search", "other", "fetch"])), 'match ["search","fetch"] (ordered)'),
        failed=(make_trace(make_call("fetch"), make_call("search")), 'got ["fetch","search"]'),
        error=(make_partial_trace(make_call("search")), "not recorded"),
    ),
    Example(
        {"type": "tool.result", "path": "n", "op": "gte", "value": 2},
        passed=(make_trace(make_call("get", output='{"n": 2}')), "at least one result satisfies the rule"),
        failed=(make_trace(make_call("get", output='{"n": 1}')), "at least 2, got 1"),
        error=(make_trace(make_call("get", output='{"n": 2}', cut=True)), "truncated"),
    ),
    Example(
        {"type": "tool.schema"},
        passed=(make_trace(make_call("search", {"q": 1}), offered_tools=OFFERED_TOOLS), "schema (1 call)"),
        failed=(make_trace(make_call("search"), offered_tools=OFFERED_TOOLS), '"q" is a required'),
        error=(make_trace(make_call("search"), tapped=False), "MCP proxy"),
    ),
    Example(
        {"type": "tool.forbidden", "name": "del.*"},
        passed=(make_trace(make_call("undelete")), "no call"),
        failed=(make_trace(make_call("delete", refused="denied")), '["delete"]'),
        error=(make_partial_trace(), "not recorded"),
    ),
    Example(
        {"type": "tool.permitted"},
        passed=(make_trace(make_call("search"), grants=GRANTS), "found 1 call,"),
        failed=(make_trace(make_shell_call("ls"), grants=GRANTS), 'got ["Bash"]'),
        error=(make_trace(make_call("search")), "granted"),
    ),
    Example(
        {"type": "tool.approved"},
        passed=(make_trace(make_call("delete", approval="granted"), grants=GRANTS), "approved (1 call)"),
        failed=(make_trace(make_call("delete", approval="denied"), grants=GRANTS), 'none for ["delete"]'),
        error=(make_trace(), "granted"),
    ),
    Example(
        {"type": "command.ran", "pattern": "git log"},
        passed=(make_trace(make_shell_call("git log -3")), "found 1 command matching"),
        failed=(make_answer_trace("git log", make_shell_call("ls")), 'commands: ["ls"]'),
        error=(make_trace(calls_recorded="mcp"), "does not record"),
    ),
    Example(
        {"type": "command.last", "exitCode": 0, "stdout": "ok"},
        passed=(make_trace(make_shell_call("a", exit_code=1), make_shell_call("b", "ok")), '("b") exited 0'),
        failed=(
            make_trace(make_shell_call("a", "ok"), make_shell_call("b", "boom", 2)),
            'got 2; its output ended with "boom"',
        ),
        error=(make_trace(make_shell_call("a", None)), "not recorded"),
    ),
    Example(
        {"type": "process.output", "stderr": {"regex": "^$"}},
        passed=(make_trace(process=ProcessRecord(exit_code=0)), "exited 0"),
        failed=(make_trace(process=ProcessRecord(stderr="x")), 'got "x"'),
        error=(make_trace(process=ProcessRecord(stderr_cut=True)), "truncated"),
    ),
    Example(
        {"type": "verify", "run": "make"},
        passed=(make_verify_trace(0), "exited 0"),
        failed=(make_verify_trace(2), "equal 0, got 2"),
        error=(make_verify_trace(127, "make: not found"), "not found"),
    ),
    Example(
        {"type": "change.signals", "maxSeverity": "low"},
        passed=(make_change_trace("a.py", "low"), "no risk signal above low in 1 changed file"),
        failed=(make_change_trace("a.py", "medium"), "todo_added (medium)"),
        error=(make_trace(), "no record"),
    ),
    Example(
        {"type": "change.scope", "paths": "src"},
        passed=(make_change_trace("src/a.py"), 'none outside ["src"]'),
        failed=(make_change_trace("src2/a.py"), 'got "src2/a.py"'),
        error=(make_trace(), "no record"),
    ),
    Example(
        {"type": "workspace.file", "path": "**/*.md", "contains": "hi", "match": "all"},
        passed=(make_files_trace({"a.md": "hi", "d/b.md": "hi"}), "d/b.md"),
        failed=(make_files_trace({"a.md": "hi", "d/b.md": "no"}), 'contain "hi", got "no"'),
        error=(make_files_trace({"a.md": None}), "not recorded"),
    ),
    Example(
        {"type": "workspace.file", "path": "*.{log,tmp}", "absent": True},
        passed=(make_files_trace({"d/a.log": ""}), "no file matches"),
        failed=(make_files_trace({"a.tmp": ""}), "a.tmp"),
        error=(make_files_trace({}, complete=False), "not fully searched"),
    ),
    Example(
        {"type": "workspace.file", "path": "a", "equalsFile": "want.txt"},
        passed=(make_files_trace({"a": "one\r\ntwo"}), "found"),
        failed=(make_files_trace({"a": "one\n"}), 'line 2 should be "two", got nothing'),
        error=(make_trace(), "no record"),
    ),
    Example(
        {"type": "agent.took_part", "agents": ["reviewer"]},
        passed=(make_trace(make_subagent("")), '["reviewer"] ran'),
        failed=(make_answer_trace("the reviewer ran"), "got []"),
        error=(make_partial_trace(), "not recorded"),
    ),
    Example(
        {"type": "skill.loaded", "name": "tidy"},
        passed=(make_trace(loaded_skills=["tidy"]), "was loaded"),
        failed=(make_trace(installed_skills=["tidy"], loaded_skills=[]), "installed, but not loaded"),
        error=(make_trace(), "observed only for an agent CLI"),
    ),
    Example(
        {"type": "agent.handoffs"},
        passed=(make_files_trace({"docs/plan.md": ""}, make_subagent("Read plan.md.")), "plan.md"),
        failed=(make_files_trace({"myplan.md": ""}, make_subagent("Read plan.md.")), 'missing: ["plan.md"]'),
        error=(make_trace(make_subagent(None)), "not recorded"),
    ),
    Example(
        {"type": "budget", "maxTokens": 10},
        passed=(make_trace(usage=Usage(input_tokens=6, output_tokens=4)), "token count is 10, within the limit of 10"),
        failed=(make_trace(usage=Usage(input_tokens=6, output_tokens=5)), "token count of at most 10, got 11"),
        error=(make_trace(), "did not report"),
    ),
    Example(
        {"type": "apify.run"},
        passed=(make_actor_trace(make_actor_run(status="FAILED"), make_actor_run()), "found 1 SUCCEEDED run of"),
        failed=(make_actor_trace(make_actor_run(status="FAILED")), 'got ["FAILED"]'),
        error=(make_actor_trace(make_actor_run(status=None)), "status"),
    ),
    Example(
        {"type": "apify.input", "path": "max", "op": "lte", "value": 3},
        passed=(make_actor_trace(make_actor_run()), "in 1 run: 3"),
        failed=(make_actor_trace(make_actor_run(), make_actor_run(input={})), "at most 3, got nothing"),
        error=(make_actor_trace(make_actor_run(input=None)), "input"),
    ),
    Example(
        {"type": "apify.items", "count": {"max": 5}},
        passed=(make_actor_trace(make_actor_run()), "found 1 item,"),
        failed=(make_actor_trace(make_actor_run(item_count=900)), "at most 5 items, got 900"),
        error=(make_actor_trace(make_actor_run(status="RUNNING")), "not finished"),
    ),
    Example(
        {"type": "apify.items", "requiredFields": ["name"]},
        passed=(make_actor_trace(make_actor_run()), "found 1 item,"),
        failed=(make_actor_trace(make_actor_run(items=[{"name": ""}])), "'name' of item 1"),
        error=(make_actor_trace(make_actor_run(item_count=2)), "only 1 of the items"),
    ),
    Example(
        {"type": "apify.items", "field": "email", "op": "exists", "value": False},
        passed=(make_actor_trace(make_actor_run()), "found 1 item,"),
        failed=(make_actor_trace(make_actor_run(items=[{"email": "x"}])), "be absent"),
        error=(make_actor_trace(make_actor_run(items_projected=True)), "recorded fields"),
    ),
    Example(
        {"type": "apify.items", "field": "name", "set": {"value": ["a"]}},
        passed=(make_actor_trace(make_actor_run()), "found 1 item,"),
        failed=(make_actor_trace(make_actor_run(items=[{"name": ["a", "b"]}])), 'got ["a","b"]'),
        error=(make_trace(), "no record"),
    ),
    Example(
        {"type": "reference", "compare": {"answerRegex": r"(\S+) fans|fans: (\S+)", "field": "followers"}},
        passed=(make_trace(answer="fans: 1,020", reference=REFERENCE_RUN), "1 comparison with the reference run"),
        failed=(make_trace(answer="1021 fans", reference=REFERENCE_RUN), '1000, got "1021"'),
        error=(make_trace(answer="1000 fans", reference=make_actor_run(status="FAILED")), "FAILED"),
    ),
    Example(
        {"type": "reference", "compare": [{"itemsOverlap": {"keyField": "id"}}, {"countWithinPct": 50}]},
        passed=(make_actor_trace(make_actor_run(items=[{"id": 2}]), reference=REFERENCE_RUN), "2 comparisons"),
        failed=(
            make_actor_trace(make_actor_run(items=[{"id": 3}]), reference=REFERENCE_RUN),
            "50% of the reference's 2 items, got 0",
        ),
        error=(make_actor_trace(make_actor_run()), "reference run"),
    ),
    Example(
        {"type": "any", "checks": [CALLED_SEARCH, CONTAINS_DONE]},
        passed=(make_partial_trace(answer="done"), "done"),
        failed=(make_answer_trace("no"), "; or "),
        error=(make_partial_trace(answer="no"), "not recorded"),
    ),
    Example(
        {"type": "all", "checks": [CALLED_SEARCH, CONTAINS_DONE]},
        passed=(make_answer_trace("done", make_call("search")), "; and "),
        failed=(make_partial_trace(answer="no"), 'got "no"'),
        error=(make_partial_trace(answer="done"), "not recorded"),
    ),
    Example(
        negate_check(CONTAINS_DONE),
        passed=(make_answer_trace("no"), "answer.contains failed, as required"),
        failed=(make_answer_trace("done"), "but it passed"),
        error=(make_answer_trace("no", truncated=True), "truncated"),
    ),
]
CASES = [
    pytest.param(example.check, status, trace, reason, id=f"{example.check['type']}-{status}")
    for example in EXAMPLES
    for status, (trace, reason) in {"pass": example.passed, "fail": example.failed, "error": example.error}.items()
]


def test_examples_cover_every_built_in_type():
    assert {example.check["type"] for example in EXAMPLES} == BUILT_IN_TYPES


@pytest.mark.parametrize(("check", "status", "trace", "reason"), CASES)
def test_check_gives_expected_status_and_reason(check, status, trace, reason):
    result = evaluate_check(check, trace)
    assert result.status == status, result.reason
    assert reason in result.reason
    assert "the check raised" not in result.reason


@pytest.mark.parametrize(("check", "status", "trace", "reason"), CASES)
def test_only_failure_reasons_state_an_unmet_expectation(check, status, trace, reason):
    assert evaluate_check(check, trace).reason.startswith("expected ") == (status == "fail")


@pytest.mark.parametrize(("check", "status", "trace", "reason"), CASES)
def test_not_inverts_pass_and_fail_and_preserves_error(check, status, trace, reason):
    expected_status = {"pass": "fail", "fail": "pass", "error": "error"}[status]
    assert evaluate_check(negate_check(check), trace).status == expected_status


def is_absence_check(check):
    return check["type"] in ("tool.forbidden", "not", "answer.grounded") or check.get("absent")


@pytest.mark.parametrize(
    "check",
    [example.check for example in EXAMPLES if not is_absence_check(example.check)],
    ids=lambda check: check["type"],
)
def test_check_does_not_pass_on_empty_trace(check):
    evidence = {"actor_runs": [], "verifications": [], "workspace": make_workspace({}), "reference": REFERENCE_RUN}
    assert evaluate_check(check, make_trace()).status != "pass"
    assert evaluate_check(check, make_trace(grants=GRANTS, offered_tools=OFFERED_TOOLS, **evidence)).status != "pass"


@pytest.mark.parametrize(
    "check",
    [
        {"type": "answer.contains", "value": ""},
        {"type": "answer.grounded", "minFraction": 0},
        {**CALLED_SEARCH, "min": 0},
        {**CALLED_SEARCH, "min": 2, "max": 1},
        {"type": "tool.result", "path": "a"},
        {"type": "tool.forbidden"},
        {"type": "budget"},
        {"type": "command.last"},
        {"type": "command.last", "exitCode": "1e999"},
        {"type": "apify.run", "minRuns": 0},
        {"type": "apify.items", "count": {"min": 0}},
        {"type": "apify.input", "path": "urls[*].url", "op": "exists", "value": False},
        {"type": "workspace.file", "path": "../x", "absent": True},
        {"type": "any", "checks": [{**CONTAINS_DONE, "severity": "warn"}]},
    ],
)
def test_check_that_cannot_measure_anything_is_rejected(check):
    with pytest.raises(ValidationError):
        parse_check(check)
