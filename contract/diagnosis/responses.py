"""Rules for what the tools returned: errors, repeated calls, and results that were unusable or unused."""

import re
from collections.abc import Iterator

from ..checks.answer import AnswerContains, AnswerEquals, AnswerRegex
from ..checks.calls import ToolResult
from ..formatting.numbers import format_count
from ..json_values import MISSING, as_text, is_list, is_object, is_present, parse_json
from ..parsing.regexes import search_regex
from ..results.diagnosis import Diagnosis
from ..trace.models import ToolCall
from .arguments import diagnose_rejected_call, find_deviation_from_solution
from .failure import Excerpts, Failure, get_result_text, is_answer_check, select_calls_by_name

LARGE_RESULT_LENGTH = 50_000
MIN_LOOP_LENGTH = 3
"""The number of identical calls that is a loop in a trial that exceeded a limit."""
MIN_UNLIMITED_LOOP_LENGTH = 5
"""The same for any other trial."""
_CONTEXT_LENGTH = 60
_COMMAND_NOT_FOUND_EXIT_CODE = 127
_ERROR_PREFIX = re.compile(r"\s*((\w*error|exception|fatal)\s*(:|\d{3})|traceback \(most|internal server error)", re.I)
_SIZE_ERROR = re.compile(
    r"\b(response|result|output|content)\b.{0,60}\b(too (large|long|big)|exceeds (the )?max)", re.IGNORECASE
)
_NO_RESULTS = re.compile(r"\s*(no (\w+ ){0,2}(results?|matches|found)|nothing found|not found)\b.{0,60}", re.IGNORECASE)
_ANSWER_CHECK_TYPES = ("answer.grounded", "answer.cites")


def _has_failed(call: ToolCall) -> bool:
    """Return whether `call` is an error, never finished, or returned an error message with a success status."""
    if call.exit_code == _COMMAND_NOT_FOUND_EXIT_CODE:
        # The shell reported this, possibly about another program in the pipeline.
        return False
    if call.is_error is not False:
        return not call.may_have_failed
    if call.command is not None:
        return False
    text = get_result_text(call)
    document = parse_json(text) if '"error"' in text else MISSING
    return bool(_ERROR_PREFIX.match(text) or (is_object(document) and document.get("error")))


def _is_empty_result(call: ToolCall) -> bool:
    if call.command is not None or (call.output is None and call.structured is None):
        return False
    text = get_result_text(call)
    document = parse_json(text)
    if is_object(document):
        lists = [value for value in document.values() if is_list(value)]
        return (bool(lists) and not any(lists)) or not any(map(is_present, document.values()))
    return not is_present(text.strip() if document is MISSING else document) or bool(_NO_RESULTS.fullmatch(text))


def _list_successful_calls(failure: Failure) -> list[ToolCall]:
    return [call for call in failure.relevant_calls if not (call.is_error or _has_failed(call))]


def find_injected_fault(failure: Failure) -> Diagnosis | None:
    """Diagnose an injected fault after which the tool did not succeed, or that made the trial exceed a limit."""
    calls = failure.calls
    for index, call in enumerate(calls):
        if not call.injected:
            continue
        retries = [later for later in calls[index + 1 :] if (later.name, later.input) == (call.name, call.input)]
        has_recovered = not call.has_injected_fault or any(not retry.has_injected_fault for retry in retries)
        if failure.is_over_limit or not has_recovered:
            return failure.build_diagnosis("injected-fault", [call], {"observation": f"injected: {call.injected}"})
    return None


def find_unrecovered_error(failure: Failure) -> Diagnosis | None:
    """Diagnose the first expected tool whose last call failed, or an Actor whose last run did."""
    runs = failure.trace.evidence.actor_runs
    if runs and runs[-1].status in ("FAILED", "TIMED-OUT", "ABORTED"):
        calls = [call for call in failure.calls if call.id == runs[-1].step]
        evidence: Excerpts = {"error": f"the run ended with the status {runs[-1].status}"}
        return failure.build_diagnosis("server-error", calls, evidence, tool=runs[-1].actor)
    expected_ids = {call.id for call in failure.expected_calls}
    last_calls = {call.name: call for call in failure.relevant_calls if call.id in expected_ids}
    failed_call = next(filter(_has_failed, last_calls.values()), None)
    return failed_call and _diagnose_failed_call(failure, failed_call)


def find_other_error(failure: Failure) -> Diagnosis | None:
    """Diagnose the last failed call that the agent did not repeat successfully, whichever tool it was to."""
    succeeded: set[tuple[str, str]] = set()
    last_command = next((call for call in reversed(failure.calls) if call.command is not None), None)
    for call in reversed(failure.calls):
        is_checked_command = call is last_command and failure.has_failed_check("command.last")
        if call.refused or call.has_injected_fault or (call.role and not is_checked_command):
            continue
        if not _has_failed(call):
            succeeded.add((call.name, as_text(call.input)))
        elif (call.name, as_text(call.input)) not in succeeded:
            diagnosis = _diagnose_failed_call(failure, call)
            # A successful call with another input is the correction of an invalid argument.
            if diagnosis.cause != "invalid-argument" or all(name != call.name for name, _ in succeeded):
                return diagnosis
    return None


def _diagnose_failed_call(failure: Failure, call: ToolCall) -> Diagnosis:
    error = get_result_text(call)
    if call.is_error is None:
        # If the trial was stopped during a quick call, the limit is the cause and the call is incidental.
        if failure.trace.ending != "completed" and not _has_used_most_time(failure, call):
            return find_retry_loop(failure) or failure.build_diagnosis("limit-reached")
        return failure.build_diagnosis("server-error", [call], {"error": "the call never finished"})
    if _SIZE_ERROR.search(error[:LARGE_RESULT_LENGTH]):
        return failure.build_diagnosis("result-too-large", [call], {"error": error})
    if diagnosis := diagnose_rejected_call(failure, call):
        return diagnosis
    evidence: Excerpts = {"error": error or "(no message)", "sent": call.command or as_text(call.input)}
    return find_retry_loop(failure) or failure.build_diagnosis("server-error", [call], evidence)


def _has_used_most_time(failure: Failure, call: ToolCall) -> bool:
    trace = failure.trace
    if trace.ending != "timeout":
        return False
    if call.at is None or trace.started_at is None or not trace.duration_secs:
        return True
    return (call.at - trace.started_at) / 1000 < trace.duration_secs * 0.75


def find_retry_loop(failure: Failure) -> Diagnosis | None:
    """Diagnose identical calls that the agent repeated until the end of its use of the tool."""
    calls = [call for call in failure.calls if not call.has_injected_fault]
    last_inputs = {call.name: call.input for call in calls}
    loops = ([call for call in calls if (call.name, call.input) == entry] for entry in last_inputs.items())
    loop = max(loops, key=len, default=list[ToolCall]())
    if len(loop) < (MIN_LOOP_LENGTH if failure.is_over_limit else MIN_UNLIMITED_LOOP_LENGTH):
        return None
    response = get_result_text(loop[-1])
    # Polling that ends with a new result has made progress.
    if not failure.is_over_limit and response != get_result_text(loop[-2]):
        return None
    kind = "error" if loop[-1].is_error else "result"
    return failure.build_diagnosis(
        "retry-loop", loop, {"observation": f"{len(loop):,} identical calls", kind: response}
    )


def find_wrong_result(failure: Failure) -> Diagnosis | None:
    """Diagnose a successful call whose result fails a check."""
    for check in failure.list_failed_checks(ToolResult):
        if calls := select_calls_by_name(check, _list_successful_calls(failure)):
            evidence: Excerpts = {"sent": as_text(calls[-1].input), "result": get_result_text(calls[-1]) or "(empty)"}
            return find_deviation_from_solution(failure) or failure.build_diagnosis("wrong-result", calls, evidence)
    if failure.has_failed_check("apify.items") and (runs := failure.trace.evidence.actor_runs):
        calls = [call for call in failure.calls if call.id == runs[-1].step]
        evidence = {"observation": f"the dataset has {format_count(runs[-1].item_count or 0, 'item')}"}
        return failure.build_diagnosis("wrong-result", calls, evidence, tool=runs[-1].actor)
    return None


def find_empty_result(failure: Failure) -> Diagnosis | None:
    """Diagnose a tool that returned no data in any call, if the answer failed a check."""
    calls = _list_successful_calls(failure)
    has_wrong_answer = any(map(is_answer_check, failure.failed_checks))
    if has_wrong_answer and calls and all(map(_is_empty_result, calls)):
        evidence: Excerpts = {"sent": as_text(calls[-1].input), "result": get_result_text(calls[-1]) or "(empty)"}
        return failure.build_diagnosis("wrong-result", calls, evidence)
    return None


def find_large_result(failure: Failure) -> Diagnosis | None:
    """Diagnose a result of `LARGE_RESULT_LENGTH` or more characters before a wrong answer or an exceeded limit."""
    if not (failure.is_over_limit or any(map(is_answer_check, failure.failed_checks))):
        return None
    for call in _list_successful_calls(failure):
        if (length := len(get_result_text(call))) >= LARGE_RESULT_LENGTH:
            size = f"{'over ' if call.cut else ''}{length:,} characters"
            return failure.build_diagnosis(
                "result-too-large", [call], {"observation": size, "sent": as_text(call.input)}
            )
    return None


def find_ignored_result(failure: Failure) -> Diagnosis | None:
    """Diagnose an answer that lacks an expected value that a tool returned."""
    for pattern in _iter_expected_patterns(failure):
        for call in reversed(_list_successful_calls(failure)):
            text = get_result_text(call)
            # A value that the agent sent is an echo, not information from the tool.
            match = search_regex(pattern, text, ignore_case=True)
            if match and match[0] and match[0].casefold() not in as_text(call.input).casefold():
                excerpt = text[max(0, match.start() - _CONTEXT_LENGTH) : match.end() + _CONTEXT_LENGTH]
                evidence: Excerpts = {"result": excerpt, "answer": failure.trace.answer or "(none)"}
                return failure.build_diagnosis("result-ignored", [call], evidence)
    return None


def find_unsupported_answer(failure: Failure) -> Diagnosis | None:
    """Diagnose an answer with numbers or sources that are not in the results."""
    if failure.has_failed_check(*_ANSWER_CHECK_TYPES) and (calls := _list_successful_calls(failure)):
        evidence: Excerpts = {"result": get_result_text(calls[-1]), "answer": failure.trace.answer}
        return failure.build_diagnosis("result-ignored", calls[-1:], evidence)
    return None


def _iter_expected_patterns(failure: Failure) -> Iterator[str]:
    for check in failure.failed_checks:
        if isinstance(check, AnswerRegex):
            yield check.value
        elif isinstance(check, AnswerContains | AnswerEquals) and check.value.strip():
            yield rf"(?<!\w){re.escape(check.value.strip())}(?!\w)"
