"""The parser for Claude Code's `--output-format stream-json`."""

import re
from typing import Any

from ...backend.llm.pricing import build_usage
from ...contract import (
    MISSING,
    Ending,
    Role,
    Step,
    Subagent,
    ToolCall,
    Turn,
    Usage,
    as_text,
    is_list,
    is_object,
    lookup_path,
    sum_usage,
)
from .calls import APPROVAL_DENIED_REASON, UNKNOWN_TOOL_REASON, extract_command, split_mcp_name
from .json_lines import JsonLinesParser
from .parser import append_turn_text
from .transcript import Transcript
from .values import as_optional_string, extract_text, parse_timestamp_ms

_TOOL_ROLES: dict[str, Role] = {
    **dict.fromkeys(("Bash", "PowerShell"), "shell"),
    **dict.fromkeys(("Read", "Write", "Edit", "MultiEdit", "Glob", "Grep", "NotebookEdit"), "file"),
    **dict.fromkeys(("Agent", "Task"), "delegate"),
    **dict.fromkeys(("ToolSearch", "TodoWrite", "StructuredOutput"), "internal"),
}
_ENDINGS_BY_REASON: dict[str | None, Ending] = {
    "max_turns": "max_turns",
    "error_max_turns": "max_turns",
    "budget_exhausted": "max_budget",
    "error_max_budget_usd": "max_budget",
    "aborted_tools": "interrupted",
    "aborted_streaming": "interrupted",
}
_EXIT_CODE_PREFIX = re.compile(r"Exit code (\d{1,3})\n?")
_TRUNCATED_RESULT_PREFIX = re.compile(r"<persisted-output>|Error: result \([\d,]+ characters")
_MODEL_USAGE_KEYS = ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens", "outputTokens", "costUSD")


class ClaudeCodeParser(JsonLinesParser):
    """Parses Claude Code's events, including those of its subagents."""

    def __init__(self, agent_home: str | None = None) -> None:
        super().__init__(agent_home)
        self._ambiguous_servers: list[str] = []
        """Servers whose names cannot be separated from a tool's name by splitting on `__`."""
        self.is_session_file = False
        """Whether the events are those of a saved session, not of stdout."""
        self._calls_by_id: dict[str, ToolCall] = {}
        self._seen_tool_uses: set[tuple[str, str]] = set()
        self._subagent_ids_by_call: dict[str, str] = {}
        self._running_task_ids: set[str] = set()
        self._process_usages: list[Usage] = []

    def begin_process(self, prompt: str | None) -> None:
        super().begin_process(prompt)
        self._turns_by_message: dict[str, Turn] = {}
        self._calls_by_id = {}
        self._totals_before_resume: dict[str, Any] | None = None
        self._result_usage: Usage | None = None
        self._has_result = False

    def handle_event(self, event: dict[str, Any]) -> None:
        event_type = event.get("type")
        self.is_session_file |= "parentUuid" in event
        if event_type == "assistant":
            self._handle_assistant_event(event)
        elif event_type == "user":
            self._handle_user_event(event)
        elif event_type == "system":
            self._handle_system_event(event)
        elif event_type == "result" and "stats" not in event:  # A result with `stats` is from Gemini CLI.
            self._handle_result_event(event)
        else:
            return
        self.is_recognized = True

    def _handle_user_event(self, event: dict[str, Any]) -> None:
        content = event["message"]["content"]
        if not is_list(content):
            return
        for block in content:
            if block.get("type") != "tool_result":
                continue
            if call := self._calls_by_id.get(block["tool_use_id"]):
                _apply_tool_result(call, block, event)
            elif block["tool_use_id"] not in self._step_ids:
                self.mark_calls_incomplete("the output contains a tool result without the corresponding call")

    def _handle_system_event(self, event: dict[str, Any]) -> None:
        subtype = event.get("subtype")
        if subtype == "init":
            self._handle_init_event(event)
        elif subtype == "api_retry":
            self.is_retrying = True
        elif subtype == "task_started" and event.get("task_type") == "local_agent":
            self._running_task_ids.add(event["task_id"])
        elif subtype == "task_notification":
            self._running_task_ids.discard(event.get("task_id", ""))
            summary = event.get("summary") or ""
            if event.get("status") == "failed" and "due to an API error" in summary:
                self.transcript.record_fault("provider", f"in a subagent, the model provider failed: {summary}")

    def _handle_init_event(self, event: dict[str, Any]) -> None:
        self.has_final_event = False
        self.session_id = as_optional_string(event.get("session_id"))
        if version := event.get("claude_code_version"):
            self.transcript.agent_version = str(version)
        for server in event.get("mcp_servers") or ():
            name = server["name"]
            if "__" in name + "_" and name not in self._ambiguous_servers:
                self._ambiguous_servers.append(name)
            status = server.get("status", "connected")
            if status != "connected":
                self.transcript.record_fault("mcp", f"the agent ran without the MCP server '{name}' ({status})")

    def _handle_assistant_event(self, event: dict[str, Any]) -> None:
        message = event["message"]
        if message.get("model") == "<synthetic>":
            return
        self.is_retrying = False
        self.has_final_event = False
        self._has_result = False
        parent_call_id = event.get("parent_tool_use_id")
        parent = parent_call_id and self._subagent_ids_by_call.get(parent_call_id, parent_call_id)
        timestamp_ms = parse_timestamp_ms(event.get("timestamp"))
        turn = self._get_or_add_turn(message, parent, timestamp_ms)
        for block in message["content"]:
            block_type = block["type"]
            if block_type in ("tool_use", "server_tool_use", "mcp_tool_use"):
                if (turn.id, block["id"]) not in self._seen_tool_uses:
                    self._seen_tool_uses.add((turn.id, block["id"]))
                    self._add_tool_use(block, parent, timestamp_ms)
            elif block_type.endswith("_tool_result") and (call := self._calls_by_id.get(block["tool_use_id"])):
                _apply_tool_result(call, block, event)  # The provider ran the tool.
            elif block_type == "text":
                append_turn_text(turn, "text", block["text"], "\n")
            elif block_type == "thinking":
                append_turn_text(turn, "thinking", block["thinking"])
            elif "tool" in block_type or "input" in block:
                self.mark_calls_incomplete("a message contains a block of an unknown type, which may be a call")

    def _get_or_add_turn(self, message: dict[str, Any], parent: str | None, timestamp_ms: int | None) -> Turn:
        """Return the turn for `message`. Each content block is a separate event with the same id and usage."""
        message_id: Any = message.get("id")
        turn = self._turns_by_message.get(message_id)
        if turn is None:
            usage = parse_api_usage(message["usage"]) if message.get("usage") else None
            turn = self.add_turn(parent=parent, at=timestamp_ms, model=message.get("model"), usage=usage)
            self._turns_by_message[message_id or turn.id] = turn
            if not parent:
                self.transcript.model = turn.model
        return turn

    def _add_tool_use(self, block: dict[str, Any], parent: str | None, timestamp_ms: int | None) -> None:
        server, name = split_mcp_name(block["name"], self._ambiguous_servers)
        server = server or as_optional_string(block.get("server_name"))
        role = None if server else _TOOL_ROLES.get(name)
        tool_input = block.get("input")
        call = self.add_call(
            block["id"],
            name=name,
            server=server,
            role=role,
            input=tool_input,
            command=extract_command(tool_input) if role == "shell" else None,
            parent=parent,
            at=timestamp_ms,
        )
        self._calls_by_id[block["id"]] = call
        if role == "delegate" and is_object(tool_input):
            self._subagent_ids_by_call[block["id"]] = f"{call.id}/agent"

    def _handle_result_event(self, event: dict[str, Any]) -> None:
        transcript = self.transcript
        self._has_result = True
        self.has_final_event = not self._running_task_ids
        self._result_usage = self._parse_result_usage(event)
        if not self._turns_by_message and (event.get("num_turns") or 0) > 1:
            transcript.calls_recorded = "none"
            transcript.add_note(
                "the output contains only the result; use --output-format stream-json --verbose to record calls"
            )
        subtype = event.get("subtype", "success")
        result = event.get("result")
        if ending := _ENDINGS_BY_REASON.get(event.get("terminal_reason")) or _ENDINGS_BY_REASON.get(subtype):
            transcript.ending = ending
        # After a provider error the subtype is still "success".
        elif event.get("is_error") or event.get("api_error_status") or subtype != "success":
            self.record_provider_error(as_text(result or event.get("errors") or event.get("api_error_status")))
        else:
            transcript.ending = "completed"
            transcript.answer = as_optional_string(result)
            if not transcript.answer:
                transcript.answer = self._find_unreported_answer(event) or transcript.answer

    def _find_unreported_answer(self, event: dict[str, Any]) -> str | None:
        """Return the answer of a session whose result `event` has no text: its structured output or last message."""
        if event.get("structured_output") is not None:
            return as_text(event["structured_output"])
        turns = reversed(self._turns_by_message.values())
        return next((turn.text for turn in turns if turn.text and not turn.parent), None)

    def _parse_result_usage(self, event: dict[str, Any]) -> Usage:
        """Return the usage of the current process.

        Only `modelUsage` includes subagents, but it is cumulative across `--resume`, so the totals of earlier
        processes are subtracted.
        """
        model_usage = event.get("modelUsage")
        total_cost = event.get("total_cost_usd")
        if model_usage is None or (not model_usage and lookup_path(event, "usage.input_tokens") not in (MISSING, 0)):
            if api_usage := event.get("usage"):
                tokens = parse_api_usage(api_usage, api_usage.get("output_tokens"))
            else:
                tokens = self._sum_input_usage()
            return sum_usage([tokens, build_usage(cost_usd=total_cost)])
        totals = _sum_model_usage(model_usage)
        if self._totals_before_resume is None:
            since_resume = _sum_model_usage(event.get("model_usage_since_last_result", model_usage))
            self._totals_before_resume = {key: totals[key] - since_resume[key] for key in totals}
        current = {key: totals[key] - self._totals_before_resume[key] for key in totals}
        cost_usd = None if total_cost is None else round(total_cost - self._totals_before_resume["costUSD"], 9)
        return _build_total_usage(current, cost_usd)

    def _sum_input_usage(self) -> Usage:
        """Sum the input tokens of this process's turns. The output count at the start of a message is not final."""
        return sum_usage(turn.usage for turn in self._turns_by_message.values() if turn.usage)

    def handle_exit(self, *, killed: bool) -> None:
        transcript = self.transcript
        if not self._has_result:
            transcript.answer = None
            self.record_missing_final_event(killed=killed)
        elif transcript.ending == "interrupted" and not killed:
            transcript.record_fault("stream", "the agent was interrupted from outside the harness")
        usages = self._process_usages
        usages.append(self._result_usage or self._sum_input_usage())
        transcript.usage = usages[0] if len(usages) == 1 else sum_usage(usages)
        if not self._result_usage:
            transcript.usage.output_tokens = None
            transcript.usage.cost_usd = None

    def build_transcript(self) -> Transcript:
        if self._subagent_ids_by_call:
            steps: list[Step] = []
            for step in self.transcript.steps:
                steps.append(step)
                if subagent := _build_subagent_step(step):
                    steps.append(subagent)
            self.transcript.steps = steps
        return self.transcript


def _build_anthropic_usage(
    *,
    uncached_tokens: int,
    cache_read_tokens: int,
    cache_write_tokens: int,
    output_tokens: int | None,
    cost_usd: float | None = None,
) -> Usage:
    """Build a `Usage` from Anthropic's counts, whose input count excludes cached tokens."""
    return build_usage(
        input_tokens=uncached_tokens + cache_read_tokens + cache_write_tokens,
        cache_read_tokens=cache_read_tokens,
        cache_write_tokens=cache_write_tokens,
        output_tokens=output_tokens,
        cost_usd=cost_usd,
    )


def parse_api_usage(usage: dict[str, Any], output_tokens: int | None = None) -> Usage:
    """Convert the input counts in the API's `usage`. `output_tokens` is the final output count, if it is known."""
    return _build_anthropic_usage(
        uncached_tokens=usage.get("input_tokens") or 0,
        cache_read_tokens=usage.get("cache_read_input_tokens") or 0,
        cache_write_tokens=usage.get("cache_creation_input_tokens") or 0,
        output_tokens=output_tokens,
    )


def parse_model_usage(usage_by_model: dict[str, Any], cost_usd: float | None) -> Usage:
    """Return the sum of the token counts in `usage_by_model`, with the total `cost_usd`."""
    return _build_total_usage(_sum_model_usage(usage_by_model), cost_usd)


def _build_total_usage(totals: dict[str, Any], cost_usd: float | None) -> Usage:
    return _build_anthropic_usage(
        uncached_tokens=totals["inputTokens"],
        cache_read_tokens=totals["cacheReadInputTokens"],
        cache_write_tokens=totals["cacheCreationInputTokens"],
        output_tokens=totals["outputTokens"],
        cost_usd=cost_usd,
    )


def _sum_model_usage(usage_by_model: dict[str, Any]) -> dict[str, Any]:
    return {key: sum(usage.get(key) or 0 for usage in usage_by_model.values()) for key in _MODEL_USAGE_KEYS}


def _build_subagent_step(step: Step) -> Subagent | None:
    """Return the subagent that `step` started, or None if `step` is not a delegation or the delegation failed."""
    if step.kind != "call" or step.role != "delegate" or step.is_error or not is_object(step.input):
        return None
    return Subagent(
        kind="subagent",
        id=f"{step.id}/agent",
        parent=step.parent,
        at=step.at,
        name=as_text(step.input.get("subagent_type") or "general-purpose"),
        task=as_text(step.input.get("prompt", "")),
    )


def _apply_tool_result(call: ToolCall, block: dict[str, Any], event: dict[str, Any]) -> None:
    """Complete `call` from its `tool_result` block. A call that was stopped while running stays unfinished."""
    text = extract_text(block.get("content"))
    is_error = bool(block.get("is_error"))
    details = event.get("tool_use_result")
    if is_error:
        metadata = _find_result_metadata(event, block["tool_use_id"])
        end_reason = metadata.get("call_ended")
        if end_reason == "stopped_during_run" or "killed while Claude Code was shutting down" in text:
            return
        if denial_kind := metadata.get("non_execution_kind"):
            call.refused = f"{APPROVAL_DENIED_REASON} ({denial_kind})"
        elif end_reason == "target_unavailable":
            call.refused = UNKNOWN_TOOL_REASON
    if _TRUNCATED_RESULT_PREFIX.match(text):
        call.cut = True
    if call.role == "shell" and not call.refused:
        text = _apply_shell_result(call, text, is_error, details if is_object(details) else {})
    elif call.server and is_object(details):
        call.structured = details.get("structuredContent")
        call.meta = details["_meta"] if is_object(details.get("_meta")) else None
    call.output = text
    call.is_error = is_error
    call.ended_at = parse_timestamp_ms(event.get("timestamp"))


def _find_result_metadata(event: dict[str, Any], tool_use_id: str) -> dict[str, Any]:
    for metadata in event.get("tool_result_meta") or ():
        if metadata.get("id") == tool_use_id:
            return metadata
    return {}


def _apply_shell_result(call: ToolCall, text: str, is_error: bool, details: dict[str, Any]) -> str:
    """Set the exit code of the shell `call`, and return the command's output."""
    if is_error:
        match = _EXIT_CODE_PREFIX.match(text)
        call.exit_code = int(match[1]) if match else None
        call.cut = call.cut or " characters truncated] ..." in text
        return text[match.end() :] if match else text
    # Claude Code treats some non-zero exit codes, such as grep's for no match, as success and omits the code.
    if not (details.get("returnCodeInterpretation") or details.get("backgroundTaskId")):
        call.exit_code = 0
    if isinstance(details.get("stdout"), str):
        return "\n".join(filter(None, (details["stdout"], details.get("stderr"))))
    return text
