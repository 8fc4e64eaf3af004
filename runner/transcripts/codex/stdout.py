"""The parser for `codex exec --json`."""

from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from ....contract import Step, Subagent, ToolCall, Turn, Usage, as_text, hash_json, is_object, sum_usage
from ..json_lines import JsonLinesParser
from ..parser import append_turn_text
from ..transcript import Transcript
from ..values import as_optional_string
from .items import apply_item_result, parse_item_call, parse_usage
from .session import CodexSessionParser

_SESSION_FILE_GLOB = ".codex/sessions/*/*/*/rollout-*.jsonl"
_NON_CALL_ITEM_TYPES = ("agent_message", "reasoning", "todo_list", "error")


class CodexParser(JsonLinesParser):
    """Parses Codex's stdout. If its session files are available, they are the primary source of steps and usage."""

    def __init__(self, agent_home: str | None = None) -> None:
        super().__init__(agent_home)
        self.thread_ids: set[str | None] = set()
        """The threads of the agent itself. A `codex` process that its shell starts also writes session files."""
        self._sessions: dict[Path, CodexSessionParser] = {}
        self._has_unknown_item = False
        self._usage_by_thread: dict[str | None, Usage] = {}

    def begin_process(self, prompt: str | None) -> None:
        super().begin_process(prompt)
        self._pending_calls: dict[str, ToolCall] = {}
        self._current_turn: Turn | None = None
        self._last_message: str | None = None

    def handle_event(self, event: dict[str, Any]) -> None:
        event_type = event.get("type")
        if event_type == "thread.started":
            self.session_id = as_optional_string(event.get("thread_id"))
            self.thread_ids.add(self.session_id)
        elif event_type in ("item.started", "item.completed"):
            self._handle_item(event["item"], is_completed=event_type == "item.completed")
        elif event_type == "error":
            self.read_session_files()
            self.is_retrying = True
        elif event_type == "turn.completed":
            self.has_final_event = True
            self.transcript.ending = "completed"
            self.transcript.answer = self._last_message
            # Usage is cumulative across `resume`, so the last report of a thread is its total.
            self._usage_by_thread[self.session_id] = parse_usage(event.get("usage") or {})
            self.transcript.usage = sum_usage(self._usage_by_thread.values())
        elif event_type == "turn.failed":
            self.has_final_event = True
            self.transcript.ending = "api_error"
            self.record_provider_error(event["error"]["message"])
        elif event_type != "turn.started":
            return
        self.is_recognized = True

    def _get_or_add_turn(self) -> Turn:
        self.is_retrying = False
        if self._current_turn is None:
            self._current_turn = self.add_turn()
        return self._current_turn

    def _handle_item(self, item: dict[str, Any], *, is_completed: bool) -> None:
        if item["type"] == "agent_message" and is_completed:
            append_turn_text(self._get_or_add_turn(), "text", item["text"], "\n")
            self._last_message = item["text"]
        elif item["type"] == "reasoning" and is_completed:
            append_turn_text(self._get_or_add_turn(), "thinking", item["text"])
        elif fields := parse_item_call(item):
            if item["id"] not in self._pending_calls:
                self._get_or_add_turn()
                self._pending_calls[item["id"]] = self.add_call(item["id"], **fields)
            if is_completed:
                apply_item_result(self._pending_calls.pop(item["id"]), item)
                # Stdout has no turn boundaries, so a turn ends when its last pending call completes.
                if not self._pending_calls:
                    self._current_turn = None
        elif item["type"] not in _NON_CALL_ITEM_TYPES:
            self._has_unknown_item = True

    def add_session(self, path: Path, session: CodexSessionParser) -> None:
        """Add `session`, which has parsed the complete session file `path`."""
        self._sessions[path] = session

    def read_session(self, path: Path) -> CodexSessionParser:
        """Parse new data in the session file `path`, and return that file's parser."""
        if path not in self._sessions:
            self._sessions[path] = CodexSessionParser()
        session = self._sessions[path]
        session.read_appended_data(path)
        return session

    def read_session_files(self) -> None:
        response_count = len(self.get_turn_usages()) if self.is_retrying else None
        if self.agent_home:
            for path in sorted(Path(self.agent_home).glob(_SESSION_FILE_GLOB)):
                with suppress(OSError):
                    if not path.is_symlink():
                        self.read_session(path)
        if main_sessions := self._get_main_sessions():
            self.turn_count = sum(session.turn_count for session in main_sessions)
        # A response that contains only a script prints nothing to stdout, but shows that the provider has recovered.
        self.is_retrying = self.is_retrying and response_count == len(self.get_turn_usages())

    def _get_main_sessions(self) -> list[CodexSessionParser]:
        sessions = self._sessions.values()
        return [session for session in sessions if session.is_recognized and session.session_id in self.thread_ids]

    def get_agent_sessions(self) -> list[CodexSessionParser]:
        """Return the sessions of the agent and of its subagents at any depth."""
        sessions = self._get_main_sessions()
        for parent in sessions:  # A breadth-first traversal: the list grows during the loop.
            for session in self._sessions.values():
                if session.parent_id == parent.session_id and session not in sessions:
                    sessions.append(session)
        return sessions

    def get_turn_usages(self) -> list[tuple[str | None, Usage]]:
        return [usage for session in self.get_agent_sessions() for usage in session.get_turn_usages()]

    def handle_exit(self, *, killed: bool) -> None:
        self.read_session_files()
        if not self.has_final_event:
            self.record_missing_final_event(killed=killed)

    def build_transcript(self) -> Transcript:
        transcript = self.transcript
        if main_sessions := self._get_main_sessions():
            stdout_calls = transcript.tool_calls
            transcript.steps = [step for session in main_sessions for step in self._iter_steps(session)]
            _merge_stdout_calls(transcript, stdout_calls)
            _deduplicate_ids(transcript.steps)
            transcript.model = main_sessions[-1].transcript.model
            transcript.agent_version = main_sessions[-1].transcript.agent_version
            transcript.usage = sum_usage(usage for _, usage in self.get_turn_usages())
        else:
            transcript.add_note("no session file was read, so calls that Codex does not print are missing")
            if self._has_unknown_item:
                self.mark_calls_incomplete("the output contains an item of an unknown type, which may be a call")
        for session in self.get_agent_sessions():
            fault = session.transcript.fault
            if session.parent_id and fault and fault.kind == "provider":
                transcript.record_fault("provider", f"in the subagent {session.name}, {fault.message}")
        if self._has_incomplete_session() or self._has_unrecorded_subagent():
            self.mark_calls_incomplete("a session file is missing or malformed, so some calls are not recorded")
        return transcript

    def _has_incomplete_session(self) -> bool:
        sessions = self.get_agent_sessions()
        if any(_is_malformed(session.transcript) for session in sessions):
            return True
        if not (self.has_final_event and self.transcript.ending == "completed"):
            return False
        if any(session.has_partial_line for session in sessions):
            return True
        return not all(session.has_final_event for session in self._get_main_sessions())

    def _has_unrecorded_subagent(self) -> bool:
        spawn_count = sum(call.name == "spawn_agent" and not call.is_error for call in self.transcript.tool_calls)
        return spawn_count > sum(step.kind == "subagent" for step in self.transcript.steps)

    def _iter_steps(self, session: CodexSessionParser, ancestor_ids: frozenset[str] = frozenset()) -> Iterator[Step]:
        """Yield the steps of `session`, with each subagent's steps after the call that started it.

        Args:
            session: The session of the agent or of a subagent.
            ancestor_ids: The ids of its ancestors' calls. A forked subagent's file starts with a copy of its
                parent's history, which is skipped.
        """
        children = {session.spawn_call_ids.get(child.session_id or ""): child for child in self._sessions.values()}
        call_ids = frozenset(call.id for call in session.transcript.tool_calls)
        for step in session.transcript.steps:
            is_copied_turn = session.parent_id and step.kind == "turn" and not step.usage
            if step.id in ancestor_ids or is_copied_turn:
                continue
            yield step
            child = children.get(step.id)
            if step.kind == "call" and child and child.parent_id == session.session_id:
                task = as_text(step.input.get("message")) if is_object(step.input) else None
                subagent = Subagent(kind="subagent", id=f"{step.id}/agent", at=step.at, name=child.name, task=task)
                yield subagent
                for child_step in self._iter_steps(child, ancestor_ids | call_ids):
                    child_step.parent = child_step.parent or subagent.id
                    if child_step.kind != "prompt":
                        yield child_step


def _is_malformed(transcript: Transcript) -> bool:
    return transcript.calls_recorded != "all" or (transcript.fault is not None and transcript.fault.kind == "stream")


def _compute_call_key(call: ToolCall) -> str:
    """Return a key that is equal for the same call on stdout and in a session file."""
    if call.command is not None:
        return call.command
    try:
        return hash_json([call.server, call.name, call.input or {}])
    except TypeError:  # The input is nested too deeply to serialize.
        return hash_json([call.server, call.name])


def _merge_stdout_calls(transcript: Transcript, stdout_calls: list[ToolCall]) -> None:
    """Add what only `stdout_calls` have to `transcript`: untruncated results, and a script's unfinished calls."""
    session_calls: dict[str, dict[bool | None, deque[ToolCall]]] = defaultdict(lambda: defaultdict(deque))
    for call in transcript.tool_calls:
        session_calls[_compute_call_key(call)][call.is_error].append(call)
    for call in stdout_calls:
        if call.command is None and not call.server:
            continue
        calls_by_status = session_calls[_compute_call_key(call)]
        candidates = calls_by_status.get(call.is_error) or next(filter(None, calls_by_status.values()), None)
        if not candidates:
            transcript.steps.append(call)
            continue
        matching_call = candidates.popleft()
        if len(call.output or "") > len(matching_call.output or ""):
            matching_call.output = call.output
            matching_call.structured = call.structured
            matching_call.cut = call.cut


def _deduplicate_ids(steps: list[Step]) -> None:
    seen_ids: set[str] = set()
    for position, step in enumerate(steps, 1):
        if step.kind == "turn" or step.id in seen_ids:
            step.id = f"{step.kind}-{position}"
        seen_ids.add(step.id)
