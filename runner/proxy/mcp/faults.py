"""Inject a scenario's `faults` into tool calls."""

from collections import Counter

from ....contract import ToolCall, as_text, hash_json, suggest_name
from ....contract.parsing.tool_names import match_tool_name
from ....contract.spec.proxy import InjectedFault
from ...transcripts import extract_text
from ...trial.context import Trial, TrialFault
from ..jsonrpc import REQUEST_TIMEOUT, Message, build_error
from ..protocol import build_result, build_text_result

DELAYING_FAULTS = ("delay", "timeout")
BLOCKING_FAULTS = ("rate-limit", "error", "timeout")
"""The fault types for which the call is not forwarded to the server."""
CORRUPTING_FAULTS = ("empty", "truncated", "malformed")
"""The fault types that replace the server's result."""
_MALFORMED_TEXT = '{"result": [{"\ufffd\ufffd": , <!DOCTYPE html><html><head></he'


class FaultInjector:
    """Selects the calls of `trial` that receive a fault.

    The selection depends only on the scenario, the trial number and the calls, so every arm gets the same faults.
    """

    def __init__(self, trial: Trial) -> None:
        self._faults = trial.scenario.faults or []
        self._trial_key = [trial.scenario.id, trial.number]
        self._match_counts: Counter[int] = Counter()

    def require_tools(self, tools: list[tuple[str, str]]) -> None:
        """Raise `TrialFault` if a fault matches none of `tools`, which are pairs of a server and a tool name.

        Otherwise a misspelled name would let the scenario pass with no fault injected.
        """
        for fault in self._faults:
            if not any(_matches_tool(fault, server, tool) for server, tool in tools):
                hint = suggest_name(fault.tool, {tool for _, tool in tools})
                raise TrialFault("setup", f"'faults' names the tool '{fault.tool}', which no server has; {hint}")

    def may_corrupt_result(self, server: str, tool: str) -> bool:
        """Return whether any fault can replace a result of `tool` on `server`."""
        return any(fault.type in CORRUPTING_FAULTS and _matches_tool(fault, server, tool) for fault in self._faults)

    def select_fault(self, call: ToolCall) -> InjectedFault | None:
        """Count `call` for every fault that matches it, and return the first fault that is triggered."""
        selected_fault = None
        for index, fault in enumerate(self._faults):
            if _matches_tool(fault, call.server, call.name) and fault.match_input(call.input):
                self._match_counts[index] += 1
                if selected_fault is None and self._is_triggered(fault, index):
                    selected_fault = fault
        return selected_fault

    def _is_triggered(self, fault: InjectedFault, index: int) -> bool:
        match_count = self._match_counts[index]
        if not fault.share:
            return match_count in fault.nth
        # The first 52 bits of the hash give a uniform sample from [0, 1).
        sample = int(hash_json([fault.seed, *self._trial_key, index, match_count])[:13], 16) / 16**13
        return sample < fault.share


def _matches_tool(fault: InjectedFault, server: str | None, tool: str) -> bool:
    return match_tool_name(fault.tool, tool, server)


def build_blocked_response(fault: InjectedFault, request: Message) -> Message:
    """Return the blocking `fault` as a response to `request`. It imitates a real service and hides the injection."""
    if fault.type == "timeout":
        return build_error(request, REQUEST_TIMEOUT, fault.message or "Request timed out")
    if fault.type == "rate-limit":
        default_message = f"429 Too Many Requests: rate limit exceeded. Retry after {fault.secs:g} s."
    else:
        default_message = "500 Internal Server Error"
    return build_result(request, build_text_result(fault.message or default_message, is_error=True))


def extract_result_text(result: Message) -> str:
    """Return the structured content of `result` as JSON text, or its text if it has no structured content."""
    structured = result.get("structuredContent")
    return extract_text(result.get("content")) if structured is None else as_text(structured)


def corrupt_result(fault: InjectedFault, result: Message) -> Message:
    """Apply the corrupting `fault` to `result`. Structured content is removed, because agents prefer it to the text."""
    text = extract_text(result.get("content")) or extract_result_text(result)
    corrupted_text = {"empty": "", "truncated": text[: len(text) // 2], "malformed": _MALFORMED_TEXT}[fault.type]
    return build_text_result(corrupted_text) | {key: result[key] for key in ("_meta", "resultType") if key in result}
