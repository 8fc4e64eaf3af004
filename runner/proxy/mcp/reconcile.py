"""Reconcile the tool calls that an agent reported with those that the MCP proxy observed."""

import re
from collections import defaultdict, deque
from functools import cache
from itertools import product

from ....contract import Step, ToolCall, dump_canonical_json
from ...transcripts import Transcript
from ...trial.call_log import McpCallLog

type _CallKey = tuple[str, str, bytes]


def normalize_tool_name(name: str) -> str:
    """Replace punctuation in `name` with `_`, because agents replace characters that their model's API rejects."""
    return re.sub(r"[^A-Za-z0-9]", "_", name)


def is_same_tool_name(reported_name: str, full_name: str) -> bool:
    """Return whether `reported_name` refers to `full_name`. Gemini CLI elides the middle of a long name as `...`."""
    prefix, ellipsis, suffix = reported_name.partition("...")
    expected = normalize_tool_name(full_name)
    if not ellipsis:
        return normalize_tool_name(reported_name) == expected
    return expected.startswith(normalize_tool_name(prefix)) and expected.endswith(normalize_tool_name(suffix))


def reconcile_calls(transcript: Transcript, call_log: McpCallLog) -> None:
    """Update `transcript` in place from `call_log`.

    A reported call is replaced by the matching observed call, or marked `unseen` if there is none. Observed calls that
    the agent did not report are inserted in order. The log's notes and fault are copied.
    """
    _resolve_ambiguous_names(transcript.tool_calls, call_log)
    _restore_original_names(transcript.tool_calls, call_log)
    known_names = {normalize_tool_name(name): name for name in sorted(call_log.known_tool_names)}
    reported_calls = [
        call
        for call in transcript.tool_calls
        if call.server or (not call.role and normalize_tool_name(call.name) in known_names)
    ]
    matches = _match_calls(reported_calls, call_log)
    for call in reported_calls:
        if id(call) not in matches:
            call.witness = "unseen"
            if call.name not in call_log.known_tool_names:
                call.name = known_names.get(normalize_tool_name(call.name), call.name)
        elif call.cut:
            tool_name = matches[id(call)].name
            transcript.add_note(f"a result of {tool_name} was too large, so the agent truncated it for its model")
    transcript.steps = _merge_steps(transcript.steps, call_log.calls, matches)
    if transcript.calls_recorded == "none":
        transcript.calls_recorded = "mcp"
    transcript.notes += call_log.notes
    if call_log.fault:
        transcript.record_fault(call_log.fault.kind, call_log.fault.message)


def _resolve_ambiguous_names(calls: list[ToolCall], call_log: McpCallLog) -> None:
    """Correct the server and name of `calls`. A parser cannot reliably split `SERVER_TOOL` without the tool list."""
    servers = {item.server for item in (*call_log.offered_tools, *call_log.calls) if item.server}
    tools = sorted(product(servers, call_log.known_tool_names | {tool.name for tool in call_log.offered_tools}))
    normalized_tools = {(normalize_tool_name(server), normalize_tool_name(name)) for server, name in tools}

    @cache
    def split_name(joined_name: str) -> tuple[str, str] | None:
        return next((tool for tool in tools if is_same_tool_name(joined_name, "_".join(tool))), None)

    for call in calls:
        if call.server and (normalize_tool_name(call.server), normalize_tool_name(call.name)) not in normalized_tools:
            joined_name = f"{call.server}_{call.name}"
        elif call.refused and not (call.server or call.role or call.name in call_log.known_tool_names):
            joined_name = call.name
        else:
            continue
        if tool := split_name(joined_name):
            call.server, call.name = tool


def _restore_original_names(calls: list[ToolCall], call_log: McpCallLog) -> None:
    """Give each of `calls` to a tool that a variant renamed the server's name, which the proxy recorded."""
    renamed_tools = [tool for tool in call_log.offered_tools if tool.original_name]
    for call in calls:
        for tool in renamed_tools:
            is_same_server = is_same_tool_name(call.server or tool.server, tool.server)
            if not call.role and is_same_server and is_same_tool_name(call.name, tool.name):
                call.name = tool.original_name or call.name
                break


def _match_calls(reported_calls: list[ToolCall], call_log: McpCallLog) -> dict[int, ToolCall]:
    """Return the observed call that matches each of `reported_calls`, by the `id()` of the reported call."""
    servers = {normalize_tool_name(item.server or "") for item in (*call_log.offered_tools, *call_log.calls)}
    matches: dict[int, ToolCall] = {}
    # The passes go from strict to lenient: an agent may add or drop default arguments, and rename or omit a server.
    for by_input, by_server in product((True, False), repeat=2):
        matched_ids = {observed_call.id for observed_call in matches.values()}
        candidates: dict[_CallKey, deque[ToolCall]] = defaultdict(deque)
        for observed_call in call_log.calls:
            if observed_call.id not in matched_ids:
                candidates[_build_call_key(observed_call, by_input, by_server)].append(observed_call)
        for call in reported_calls:
            has_known_server = normalize_tool_name(call.server or "") in servers
            if id(call) in matches or call.refused or has_known_server != by_server:
                continue
            if queue := candidates[_build_call_key(call, by_input, by_server)]:
                matches[id(call)] = queue.popleft()
    return matches


def _build_call_key(call: ToolCall, by_input: bool, by_server: bool) -> _CallKey:
    server = normalize_tool_name(call.server or "") if by_server else ""
    arguments = dump_canonical_json(call.input or {}) if by_input else b""
    return server, normalize_tool_name(call.name), arguments


def _merge_steps(steps: list[Step], observed_calls: list[ToolCall], matches: dict[int, ToolCall]) -> list[Step]:
    """Return `steps` with each reported call replaced from `matches`, and the other `observed_calls` inserted."""
    matched_ids = {call.id for call in matches.values()}
    unreported_calls = deque(call for call in observed_calls if call.id not in matched_ids)
    call_indexes = {call.id: index for index, call in enumerate(observed_calls)}
    merged_steps: list[Step] = []
    for index, step in enumerate(steps):
        matching_call = matches.get(id(step))
        is_last = index == len(steps) - 1
        while unreported_calls and _is_before(
            unreported_calls[0], matching_call or step, call_indexes, is_last=is_last
        ):
            merged_steps.append(unreported_calls.popleft())
        if matching_call:
            merged_steps.append(matching_call.model_copy(update={"id": step.id, "parent": step.parent}))
        else:
            merged_steps.append(step)
    return [*merged_steps, *unreported_calls]


def _is_before(call: ToolCall, step: Step, call_indexes: dict[str, int], *, is_last: bool) -> bool:
    """Return whether the observed `call` precedes `step`. Without timestamps, it precedes only the final turn."""
    if step.kind == "call" and step.witness == "tap":
        return call_indexes[call.id] < call_indexes[step.id]
    if step.at:
        return (call.at or 0) < step.at
    return is_last and step.kind == "turn"
