"""The parser for an ATIF trajectory from Harbor, `evals export` or any other producer."""

from typing import Any

from pydantic import TypeAdapter

from ....backend.llm.pricing import build_usage
from ....contract import Subagent, ToolCall, Usage, is_list, is_object, sum_usage
from ..calls import UNREAD_COMMAND_NOTE
from ..inference import has_unread_command, infer_answer, infer_call_fields, infer_status
from ..limits import MAX_STEPS, MAX_TEXT_BYTES
from ..parser import BufferedParser
from ..transcript import Transcript
from ..values import as_timestamp_ms, extract_text, parse_agent_json, parse_timestamp_ms
from .schema import CALL_FIELDS, EXTRA_KEY, METRIC_NAMES, OUTCOME_FIELDS, Document

_ERROR_FLAG_KEYS = ("is_error", "tool_result_is_error")
_HARBOR_ERROR_SUFFIX = "[error] tool reported failure"


class AtifParser(BufferedParser):
    """Parses one trajectory, including its embedded subagent trajectories."""

    def end_process(self, *, killed: bool) -> None:
        document = parse_agent_json(self.output.get_text().encode())
        self.is_recognized = is_object(document) and is_object(document.get("agent")) and is_list(document.get("steps"))
        if not self.is_recognized:
            self.transcript.calls_recorded = "none"
            if self.output.is_truncated and not killed:
                self.transcript.record_fault("stream", f"the output exceeds the limit of {MAX_TEXT_BYTES >> 20} MB")
            self.record_missing_final_event(killed=killed)
            return
        try:
            self._parse_document(document)
        except (AttributeError, LookupError, TypeError, ValueError, RecursionError) as error:
            self.record_malformed_output(f"invalid trajectory ({type(error).__name__})")

    def _parse_document(self, document: Document) -> None:
        transcript = self.transcript
        agent = document["agent"]
        transcript.model = str(agent["model_name"]) if agent.get("model_name") else None
        transcript.agent_version = None if agent.get("version") in (None, "unknown") else str(agent["version"])
        self._recorded_prompts = self.get_recorded_prompts()
        previous_turn_count = len(self.get_turn_usages())
        self._parse_trajectory(document, None)

        usage = _parse_metrics(document.get("final_metrics"), "total_") or Usage()
        extension = _get_extension(document)
        if not extension:  # Other producers may omit some totals.
            turn_total = sum_usage(turn_usage for _, turn_usage in self.get_turn_usages()[previous_turn_count:])
            usage = turn_total.model_copy(update=usage.to_data())
        transcript.usage = sum_usage([transcript.usage, usage])
        self._restore_outcome(extension)

    def _restore_outcome(self, extension: Document) -> None:
        """Restore the exported fields in `extension`. Plain ATIF cannot represent a failed or truncated session."""
        fields = {
            name: value
            for name, value in extension.items()
            if name in OUTCOME_FIELDS and (value is not None or name == "answer")
        }
        if not fields:
            return
        exported = TypeAdapter(Transcript).validate_python(fields)
        if exported.process:
            exported.process.exit_code = _normalize_exit_code(exported.process.exit_code)
        for name in fields.keys() - {"notes", "calls_recorded"}:
            setattr(self.transcript, name, getattr(exported, name))
        if exported.calls_recorded != "all":
            self.transcript.calls_recorded = exported.calls_recorded
        for note in exported.notes:
            self.transcript.add_note(note)

    def _parse_trajectory(self, trajectory: Document, subagent: Subagent | None) -> None:
        """Add the steps of `trajectory`, which belongs to `subagent`, or to the main agent if that is None."""
        children = {child["trajectory_id"]: child for child in trajectory.get("subagent_trajectories") or ()}
        if trajectory.get("continued_trajectory_ref"):
            self.mark_calls_incomplete("the trajectory continues in another file, which was not read")
        for step in trajectory["steps"]:
            if len(self.transcript.steps) > MAX_STEPS:
                self.mark_calls_incomplete(f"steps over the limit of {MAX_STEPS:,} were dropped")
                return
            if step["source"] not in ("system", "user", "agent"):
                raise ValueError(f"unknown step source {step['source']!r}")
            if not step.get("is_copied_context"):
                self._parse_step(step, subagent, children, trajectory["agent"].get("model_name"))
        for unreferenced_child in children.values():
            self._parse_subagent(unreferenced_child, subagent)

    def _parse_step(
        self, step: Document, subagent: Subagent | None, children: Document, default_model: str | None
    ) -> None:
        text = extract_text(step["message"])
        timestamp_ms = parse_timestamp_ms(step.get("timestamp"))
        parent = subagent.id if subagent else None
        requests: list[Document] = step.get("tool_calls") or []
        if step["source"] == "user":
            self._parse_user_message(text, timestamp_ms, subagent)
        elif step["source"] == "agent":
            if not _get_extension(step).get("filler") and step.get("llm_call_count") != 0:
                self.add_turn(
                    parent=parent,
                    at=timestamp_ms,
                    text=text,
                    thinking=step.get("reasoning_content") or "",
                    model=step.get("model_name") or default_model,
                    usage=_parse_metrics(step.get("metrics")),
                )
            if not subagent and (text or requests):
                self.transcript.answer = _find_answer(text, requests)

        results: list[Document] = step["observation"]["results"] if step.get("observation") else []
        results_by_request, unmatched_results = _match_results(requests, results)
        for request, call_results in zip(requests, results_by_request, strict=True):
            call = self._add_requested_call(request, parent, timestamp_ms)
            _apply_results(call, call_results, _get_extra(step) if len(requests) == 1 else {})
            if self._parse_referenced_subagents(call_results, subagent, children) and not call.server:
                call.role = call.role or "delegate"
        self._parse_referenced_subagents(unmatched_results, subagent, children)
        has_output = any(not result.get("subagent_trajectory_ref") for result in unmatched_results)
        if step["source"] == "agent" and has_output and not requests:
            self.mark_calls_incomplete("an agent step has an observation but no `tool_calls`")

    def _parse_user_message(self, text: str, timestamp_ms: int | None, subagent: Subagent | None) -> None:
        if subagent:
            if subagent.task is None:
                subagent.task = text
            return
        self.transcript.answer = None
        if text.strip() not in self._recorded_prompts:
            self.add_prompt(text, at=timestamp_ms)

    def _add_requested_call(self, request: Document, parent: str | None, timestamp_ms: int | None) -> ToolCall:
        extension = _get_extension(request)
        fields = infer_call_fields(request["function_name"], request["arguments"], [extension.get("server", "")])
        # Only the MCP proxy can confirm or approve a call, so a file's claims to either are not imported.
        witness = "unseen" if extension.get("witness") == "unseen" else "agent"
        fields |= {"at": timestamp_ms, "parent": parent, "witness": witness}
        fields |= {name: extension[name] for name in (*CALL_FIELDS, "input") if name in extension}
        call = self.add_call(request["tool_call_id"], **fields)
        if not extension and has_unread_command(call):
            self.mark_calls_incomplete(UNREAD_COMMAND_NOTE)
        call.at = as_timestamp_ms(call.at)
        call.ended_at = as_timestamp_ms(call.ended_at)
        call.exit_code = _normalize_exit_code(call.exit_code)
        return call

    def _parse_referenced_subagents(self, results: list[Document], parent: Subagent | None, children: Document) -> bool:
        """Parse each trajectory that `results` reference, and remove it from `children`. Return whether any exist."""
        references: list[Document] = [
            reference for result in results for reference in result.get("subagent_trajectory_ref") or ()
        ]
        for reference in references:
            if child := children.pop(reference.get("trajectory_id") or "", None):
                self._parse_subagent(child, parent)
            else:
                self.mark_calls_incomplete("a subagent's trajectory is in another file, which was not read")
        return bool(references)

    def _parse_subagent(self, trajectory: Document, parent: Subagent | None) -> None:
        subagent = Subagent(
            kind="subagent",
            id=self.allocate_id(trajectory["trajectory_id"]),
            parent=parent.id if parent else None,
            name=trajectory["agent"]["name"],
        )
        self.transcript.steps.append(subagent)
        self._parse_trajectory(trajectory, subagent)


def _find_answer(text: str, requests: list[Document]) -> str | None:
    """Return the answer of an agent step. Its `text` is not final if it accompanies an ordinary tool call."""
    return infer_answer(requests[-1]["function_name"], requests[-1]["arguments"], text) if requests else text


def _get_extra(node: Document) -> Document:
    return node.get("extra") or {}


def _get_extension(node: Document) -> Document:
    """Return the fields that `evals export` stored in the `extra` of `node`."""
    return _get_extra(node).get(EXTRA_KEY) or {}


def _parse_metrics(metrics: Document | None, prefix: str = "") -> Usage | None:
    if not metrics:
        return None
    fields = {field: metrics.get(prefix + metric) for field, metric in METRIC_NAMES.items()}
    return build_usage(**fields, **_get_extension(metrics))


def _normalize_exit_code(exit_code: int | None) -> int | None:
    """Replace an `exit_code` that does not fit in 64 bits with 1, so that it still indicates a failure."""
    return exit_code if exit_code is None or abs(exit_code) < 2**63 else 1


def _match_results(requests: list[Document], results: list[Document]) -> tuple[list[list[Document]], list[Document]]:
    """Return the results of each request, and the results that match no request. `source_call_id` is optional."""
    results_by_id: dict[Any, list[Document]] = {}
    for result in results:
        results_by_id.setdefault(result.get("source_call_id"), []).append(result)
    anonymous_results = results_by_id.pop(None, [])
    results_by_request = [results_by_id.pop(request["tool_call_id"], []) for request in requests]
    if results_by_id:
        raise LookupError("a result's source_call_id is not a call in the same step")
    if not requests or not anonymous_results or any(results_by_request):
        return results_by_request, anonymous_results
    if len(anonymous_results) == len(requests):
        return [[result] for result in anonymous_results], []
    # Several commands share one terminal capture. All of them ran, but their individual outputs are unknown.
    empty_results: list[list[Document]] = [[{}] for _ in requests[1:]]
    return [*empty_results, anonymous_results], []


def _apply_results(call: ToolCall, results: list[Document], step_extra: Document) -> None:
    """Complete `call` from `results`.

    ATIF has no error field, so the status comes from the keys that Harbor's converters and `evals export` write to
    the `extra` of a result, or to `step_extra`.
    """
    if not results:
        return
    texts = [extract_text(result["content"]) for result in results if result.get("content") is not None]
    output = "\n".join(texts)
    call.output = output if texts else None
    extras = [*map(_get_extra, results), step_extra]
    if call.command is not None and call.exit_code is None:
        call.exit_code = next((extra["exit_code"] for extra in extras if type(extra.get("exit_code")) is int), None)
    if flags := [extra[key] for extra in extras for key in _ERROR_FLAG_KEYS if key in extra]:
        call.is_error = None if flags[0] is None else bool(flags[0])
    elif call.exit_code is None and output.endswith(_HARBOR_ERROR_SUFFIX):
        call.is_error = True
    else:
        infer_status(call)
