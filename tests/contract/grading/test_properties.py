"""Property tests of checks and verdicts on generated traces."""

from itertools import combinations, permutations

from hypothesis import given, settings
from hypothesis import strategies as st
from support.builders.checks import negate_check
from support.builders.traces import evaluate_check, grade_with_checks, make_call, make_case, make_trace

from trace_evals.contract import (
    CheckResult,
    Fault,
    Grants,
    Judgement,
    OfferedTool,
    SealedTrace,
    decide_verdict,
    dump_canonical_json,
)

TOOL_NAMES = st.sampled_from("abc")
NAME_PATTERNS = st.sampled_from(["a", "b", "a|b", "b|c", "."])
SEQUENCE_MODES = st.sampled_from(["exact", "ordered", "unordered", "subset"])
TEXTS = st.sampled_from(["ok", "bad", "1234"])


def build_call_strategy(*sources):
    """Return a strategy for calls whose `witness` is one of `sources`."""
    return st.builds(
        make_call,
        TOOL_NAMES,
        output=TEXTS,
        witness=st.sampled_from(sources),
        cut=st.booleans(),
        refused=st.sampled_from([None, None, "no"]),
    )


def build_check_strategy(check_type, **fields):
    return st.fixed_dictionaries({"type": st.just(check_type), **fields})


def make_check_result(status, role):
    weight = 1 if role == "weighted" else None
    return CheckResult(id="c", type="t", status=status, reason="", steps=[], gating=role == "gating", weight=weight)


TRACES = st.builds(
    lambda steps, **fields: make_trace(*steps, **fields),
    st.lists(build_call_strategy("tap", "tap", "unseen"), max_size=4),
    answer=st.none() | TEXTS,
    answer_cut=st.sampled_from([False, False, True]),
    calls_recorded=st.sampled_from(["all", "all", "mcp", "some"]),
    grants=st.just(Grants(tools=["a", "b"], approvals={"a": True})),
    offered_tools=st.just([OfferedTool(server="srv", name="a", input_schema={})]),
)
CHECKS = st.recursive(
    st.one_of(
        build_check_strategy("answer.contains", value=TEXTS),
        build_check_strategy("tool.called", name=NAME_PATTERNS, min=st.integers(0, 1), max=st.integers(1, 2)),
        build_check_strategy("tool.forbidden", name=NAME_PATTERNS),
        build_check_strategy(
            "tool.sequence", calls=st.lists(NAME_PATTERNS, min_size=1, max_size=3), mode=SEQUENCE_MODES
        ),
        build_check_strategy("tool.result", contains=TEXTS, match=st.sampled_from(["any", "all"])),
        build_check_strategy("subject.used", value=TOOL_NAMES),
        build_check_strategy("budget", maxToolCalls=st.integers(0, 3)),
        st.sampled_from(["tool.permitted", "tool.approved", "tool.schema", "answer.grounded"]).flatmap(
            build_check_strategy
        ),
    ),
    lambda nested: st.one_of(
        build_check_strategy("not", check=nested),
        build_check_strategy("any", checks=st.lists(nested, min_size=1, max_size=2)),
        build_check_strategy("all", checks=st.lists(nested, min_size=1, max_size=2)),
    ),
    max_leaves=3,
)
CHECK_RESULTS = st.lists(
    st.builds(
        make_check_result, st.sampled_from(["pass", "fail", "error"]), st.sampled_from(["gating", "weighted", "warn"])
    ),
    max_size=4,
)
JUDGEMENTS = st.none() | st.builds(Judgement, passed=st.none() | st.booleans(), score=st.none() | st.floats(0, 100))
THRESHOLDS = st.none() | st.integers(0, 100)
ENDINGS = st.sampled_from(["completed", "completed", "completed", "timeout", "max_turns", "api_error"])


@given(CHECKS, TRACES)
def test_grading_is_identical_after_storage_round_trip(check, trace):
    sealed = SealedTrace.from_trace(trace)
    loaded_trace = SealedTrace.from_stored(sealed.body, sealed.seal, "s").trace
    original_result = grade_with_checks(trace, check)
    loaded_result = grade_with_checks(loaded_trace, check)
    assert dump_canonical_json(original_result.to_data()) == dump_canonical_json(loaded_result.to_data())
    assert "the check raised" not in original_result.checks[0].reason


@given(CHECKS, TRACES)
def test_double_negation_preserves_status(check, trace):
    assert evaluate_check(negate_check(negate_check(check)), trace).status == evaluate_check(check, trace).status


@settings(max_examples=400)
@given(CHECKS, TRACES, build_call_strategy("unseen"))
def test_unseen_call_never_turns_failure_into_pass(check, trace, unseen_call):
    extended_trace = trace.model_copy(update={"steps": [*trace.steps, unseen_call]})
    assert (evaluate_check(check, trace).status, evaluate_check(check, extended_trace).status) != ("fail", "pass")


@settings(max_examples=300)
@given(st.lists(NAME_PATTERNS, min_size=1, max_size=4), st.lists(TOOL_NAMES, max_size=5), SEQUENCE_MODES)
def test_sequence_matching_agrees_with_brute_force(patterns, called_names, mode):
    iter_selections = combinations if mode in ("exact", "ordered") else permutations
    has_allowed_length = mode in ("ordered", "subset") or len(called_names) == len(patterns)
    has_matching_selection = any(
        all(pattern == "." or name in pattern for pattern, name in zip(patterns, selection, strict=True))
        for selection in iter_selections(called_names, len(patterns))
    )
    trace = make_trace(*map(make_call, called_names))
    result = evaluate_check({"type": "tool.sequence", "calls": patterns, "mode": mode}, trace)
    assert result.status == ("pass" if has_allowed_length and has_matching_selection else "fail")


@settings(max_examples=300)
@given(CHECK_RESULTS, JUDGEMENTS, THRESHOLDS, ENDINGS)
def test_pass_requires_a_measurement_and_no_failure_or_error(results, judgement, threshold, ending):
    scenario = make_case(passThreshold=threshold).scenario
    trace = make_trace(ending=ending)
    decision = decide_verdict(trace, scenario, results, judgement)
    counted_results = [result for result in results if result.gating or result.weight]
    if decision.verdict == "pass":
        assert ending == "completed"
        assert counted_results or judgement
        assert all(result.status == "pass" for result in counted_results if result.gating)
        assert all(result.status != "error" for result in counted_results)
    else:
        assert decision.reasons
    # Neither warnings nor the order of checks affect the verdict.
    assert decide_verdict(trace, scenario, counted_results[::-1], judgement).verdict == decision.verdict
    faulted_trace = make_trace(ending=ending, fault=Fault(kind="setup", message="x"))
    assert decide_verdict(faulted_trace, scenario, results, judgement).verdict == "inconclusive"


@given(CHECK_RESULTS, JUDGEMENTS, THRESHOLDS)
def test_failed_gating_check_always_fails_trial(results, judgement, threshold):
    results = [*results, make_check_result("fail", "gating")]
    scenario = make_case(passThreshold=threshold).scenario
    assert decide_verdict(make_trace(), scenario, results, judgement).verdict == "fail"
