"""Converts a transcript into a redacted, sealed trace."""

from typing import Any

from ...backend import Redactor
from ...contract import Case, Evidence, SealedTrace, Trace, hash_json, is_list, is_object
from ..transcripts import Transcript

MAX_JSON_DEPTH = 100
_TRACE_ID_LENGTH = 32


def compute_trace_id(run_id: str, scenario_id: str, agent_name: str, trial_number: int, attempt_number: int) -> str:
    """Return the trace id of an attempt. It depends only on the arguments, so a resumed run computes the same id."""
    return hash_json([run_id, scenario_id, agent_name, trial_number, attempt_number])[:_TRACE_ID_LENGTH]


def seal_transcript(
    transcript: Transcript, redactor: Redactor, case: Case | None = None, **trace_fields: Any
) -> SealedTrace:
    """Build, redact and seal a trace. If it cannot be serialized, drop its evidence and truncate deep values.

    Args:
        transcript: What the agent did.
        redactor: Removes secrets from the trace.
        case: If given, the results that its checks have before redaction are recorded in the trace.
        **trace_fields: The fields of `Trace` that the transcript does not provide, such as `id` and `evidence`.
    """
    trace = Trace(
        version=1,
        steps=transcript.steps,
        answer=transcript.answer,
        answer_cut=transcript.answer_cut,
        ending=transcript.ending,
        fault=transcript.fault,
        usage=transcript.usage,
        user_usage=transcript.user_usage,
        process=transcript.process,
        exit_code_counts=transcript.exit_code_counts,
        calls_recorded=transcript.calls_recorded,
        notes=transcript.notes or None,
        tool_search=transcript.tool_search,
        shown_tools=transcript.shown_tools,
        instruction_losses=transcript.instruction_losses,
        installed_skills=transcript.installed_skills,
        loaded_skills=transcript.loaded_skills,
        skill_losses=transcript.skill_losses,
        **trace_fields,
    )
    try:
        return redactor.seal_trace(trace, case)
    except TypeError, ValueError, RecursionError:
        truncate_deep_values(transcript)
        trace.calls_recorded = "some"
        trace.notes = [*transcript.notes, "evidence could not be stored as JSON"]
        trace.evidence = Evidence()
        return redactor.seal_trace(trace, case)


def truncate_deep_values(transcript: Transcript) -> None:
    """Replace JSON nested deeper than `MAX_JSON_DEPTH` in the tool calls of `transcript` with a marker, in place."""

    def truncate_value(value: Any, remaining_depth: int) -> Any:
        if not (is_object(value) or is_list(value)):
            return value
        if remaining_depth == 0:
            transcript.calls_recorded = "some"
            transcript.add_note(f"JSON nested deeper than {MAX_JSON_DEPTH} levels was truncated")
            return "[cut]"
        if is_object(value):
            return {key: truncate_value(item, remaining_depth - 1) for key, item in value.items()}
        return [truncate_value(item, remaining_depth - 1) for item in value]

    for call in transcript.tool_calls:
        call.input = truncate_value(call.input, MAX_JSON_DEPTH)
        call.structured = truncate_value(call.structured, MAX_JSON_DEPTH)
        call.meta = truncate_value(call.meta, MAX_JSON_DEPTH)
