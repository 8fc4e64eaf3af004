"""Diagnosis rules on traces that a mock server cannot produce, and on arbitrary traces."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.builders.traces import grade_with_checks, make_actor_run, make_call, make_case, make_shell_call, make_trace

from trace_evals.backend.redaction import Redactor
from trace_evals.contract import Judgement, OfferedTool, SealedTrace, with_judgement
from trace_evals.contract.results.diagnosis_text import get_diagnosis
from trace_evals.contract.trace.models import ShownTool
from trace_evals.runner.execution.grading import grade_and_redact

ANSWER_CHECK = {"type": "answer.contains", "value": "4217"}
JSON_VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-9, 9)
    | st.sampled_from(["a", "#", "#/properties/a", "string", "error: a"]),
    lambda children: (
        st.lists(children, max_size=2)
        | st.dictionaries(
            st.sampled_from(["a", "$ref", "anyOf", "properties", "items", "enum", "type", "required", "description"]),
            children,
            max_size=3,
        )
    ),
    max_leaves=8,
)


def grade_calls(*calls, kind="mcp-tool", subject="fetch", checks=(ANSWER_CHECK,), **trace_fields):
    trace = make_trace(*calls, **{"answer": "I do not know."} | trace_fields)
    return grade_with_checks(trace, *checks, subject=subject, profile={"subjectKind": kind})


def offer_tools(*names, schema=None):
    return [OfferedTool(server="srv", name=name, input_schema=schema or {}) for name in names]


@pytest.mark.parametrize(
    ("command", "output", "exit_code", "expected"),
    [
        ("git log --last=3", "fatal: unrecognized argument: --last=3", 128, ("invalid-argument", "--last")),
        ("git log --all --x1", "usage: git log [--all]\n  --all\nerror: no --x1", 2, ("invalid-argument", "--x1")),
        ("git log mian", "fatal: bad revision 'mian'", 128, ("invalid-argument", None)),
        ("git log", "error: object file is corrupt", 128, ("server-error", None)),
        ("git log | haed", "bash: haed: command not found", 127, ("unknown", None)),
        ("git log", "commit 4217", 0, ("result-ignored", None)),
        ("git show", "commit 1", 0, ("confused", None)),
        ("ls", "README.md", 0, ("not-called", None)),
    ],
)
def test_command_failures(command, output, exit_code, expected):
    diagnosis = grade_calls(
        make_shell_call(command, output, exit_code), kind="cli-command", subject="git log"
    ).diagnosis
    assert (diagnosis.cause, diagnosis.parameter, diagnosis.tool) == (
        *expected,
        None if "haed" in command else "git log",
    )


@pytest.mark.parametrize(
    ("run", "check", "cause"),
    [
        (make_actor_run(status="FAILED"), {"type": "apify.run"}, "server-error"),
        (make_actor_run(), {"type": "apify.input", "required": "query"}, "invalid-argument"),
        (make_actor_run(items=[]), {"type": "apify.items", "count": {"min": 1}}, "wrong-result"),
        (make_actor_run("other/maps"), {"type": "subject.used"}, "confused"),
    ],
)
def test_actor_failures(run, check, cause):
    diagnosis = grade_calls(kind="actor", subject="acme/maps", checks=[check], actor_runs=[run]).diagnosis
    assert (diagnosis.cause, diagnosis.tool) == (cause, "acme/maps")


@pytest.mark.parametrize(
    ("status", "cause"), [("dropped", "not-shown"), ("deferred", "not-shown"), ("listed", "not-called")]
)
def test_tool_that_the_client_withheld_was_not_shown(status, cause):
    shown_tools = [ShownTool(server="srv", name="fetch", status=status)]
    assert grade_calls(offered_tools=offer_tools("fetch"), shown_tools=shown_tools).diagnosis.cause == cause


def test_lookup_before_a_missing_change_is_not_confusion():
    tools = offer_tools("get_order", "cancel_order")
    result = grade_calls(make_call("get_order"), subject="cancel_order", offered_tools=tools)
    assert result.diagnosis.cause == "not-called"


def test_unrecorded_calls_give_an_unknown_cause_that_does_not_clear_the_subject():
    result = grade_calls(calls_recorded="none", tapped=False)
    assert (result.diagnosis.cause, result.fix_area, result.checks[0].failed_step) == ("unknown", None, "answer")


def test_judge_explains_only_what_the_rules_cannot():
    judgement = Judgement(passed=False, fix_area="readme-docs")
    unexplained = with_judgement(grade_calls(make_call("fetch")), judgement)
    explained = with_judgement(grade_calls(make_call("fetch", output="disk full", is_error=True)), judgement)
    assert (get_diagnosis(unexplained).cause, unexplained.fix_area) == ("judged", "readme-docs")
    assert (get_diagnosis(explained).cause, explained.fix_area) == ("server-error", "error-messages")


def test_failed_call_check_cites_the_closest_call():
    calls = [make_call("fetch", {"id": 1}, id="closest"), make_call("other")]
    result = grade_calls(*calls, checks=[{"type": "tool.called", "name": "fetch", "input": {"id": 2}}])
    assert result.checks[0].failed_step == "closest"


@given(JSON_VALUES, JSON_VALUES, JSON_VALUES, st.sampled_from([True, False, None]))
def test_any_schema_input_and_result_get_a_diagnosis(schema, call_input, structured, is_error):
    call = make_call("fetch", call_input, None, structured=structured, is_error=is_error)
    checks = [ANSWER_CHECK, {"type": "tool.called", "name": "fetch", "input": {"a": [{"a": 1}]}}]
    tools = offer_tools("fetch", schema={"properties": {"a": schema}})
    assert grade_calls(call, checks=checks, offered_tools=tools).diagnosis.steps


@pytest.mark.parametrize(("start_ms", "cause"), [(1_000, "server-error"), (59_000, "limit-reached")])
def test_unfinished_call_is_the_cause_only_if_it_used_much_of_the_time(start_ms, cause):
    call = make_call("fetch", output=None, is_error=None, at=start_ms)
    assert grade_calls(call, ending="timeout", started_at=0, duration_secs=60).diagnosis.cause == cause


def test_expected_value_is_withheld_if_the_check_holds_a_secret():
    secret = "s3cr3t-value-of-the-token"
    case = make_case({"type": "tool.called", "name": "fetch", "input": {"token": secret}})
    sealed = SealedTrace.from_trace(make_trace(make_call("fetch", {"token": "x"})))
    result = grade_and_redact(sealed, case, Redactor([secret]))
    assert result.diagnosis.parameter == "token"
    assert secret not in result.model_dump_json()


def test_invalid_field_of_an_optional_object_is_identified():
    schema = {
        "properties": {"to": {"anyOf": [{"$ref": "#/$defs/Address"}, {"type": "null"}]}},
        "$defs": {"Address": {"type": "object", "properties": {"country": {"enum": ["DE", "FR"]}}}},
    }
    call = make_call("fetch", {"to": {"country": "Germany"}}, "rejected", is_error=True)
    diagnosis = grade_calls(call, offered_tools=offer_tools("fetch", schema=schema)).diagnosis
    assert (diagnosis.parameter, diagnosis.evidence["accepted"]) == ("to.country", '"DE", "FR"')
