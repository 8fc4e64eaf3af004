"""Conversion of traces, judgements and records to Langfuse spans."""

from collections.abc import Iterator
from typing import Any

from ....contract import (
    Judgement,
    Run,
    Step,
    ToolCall,
    Trace,
    TrialResult,
    Turn,
    Usage,
    as_text,
    dump_canonical_json,
    hash_json,
    sum_usage,
)
from ....contract.json_values import as_list
from ...storage.results import Grading
from ..names import GRADING_RECORD, RUN_RECORD, compute_span_id, get_environment_name
from ..records import RunRecord, compute_grading_key, encode_record
from .otlp import MAX_NAME_LENGTH, Span, SpanFactory, encode_array_attribute, encode_attributes, encode_string_attribute

_OUTPUT_ATTRIBUTE = "langfuse.observation.output"
_MAX_STATUS_MESSAGE_LENGTH = 500
_TOKEN_FIELDS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
_JUDGEMENT_METADATA_KEYS = ("version", "usage", "started_at", "duration_secs")


def create_span_factory(
    run: Run, trace: Trace, result: TrialResult, scenario: dict[str, Any], experiment_link: dict[str, Any]
) -> SpanFactory:
    """Return the factory for the spans of one attempt.

    Langfuse dashboards can group only by user, version and name, so these hold the subject, the model and the title.

    Args:
        run: The run that contains the attempt.
        trace: The attempt's trace.
        result: A grading of the trace.
        scenario: The parsed JSON of its scenario.
        experiment_link: Values of `langfuse.experiment.*` attributes. Empty if the trace is in no experiment.
    """
    tag_values = {
        "suite": run.suite,
        "owner": result.owner,
        "skill": result.skill,
        "agent": trace.agent,
        "series": run.series,
    }
    tags = [f"{name}:{value}" for name, value in tag_values.items() if value]
    if run.rehearsal:
        tags.append("rehearsal")
    tags += map(as_text, as_list(scenario.get("tags")))
    attributes = encode_attributes(
        {
            "session.id": run.id,
            "user.id": result.subject,
            "langfuse.version": trace.provenance.model or trace.agent,
            "langfuse.trace.name": as_text(scenario.get("title") or trace.scenario)[:MAX_NAME_LENGTH],
            "langfuse.environment": get_environment_name(run, trace.agent),
        }
    )
    attributes.append(encode_array_attribute("langfuse.trace.tags", tags))
    if experiment_link:
        link = experiment_link | {"item.root_observation_id": compute_span_id(trace.id)}
        attributes += encode_attributes(link, prefix="langfuse.experiment.")
    return SpanFactory(trace.id, attributes)


def get_time_range(run: Run, trace: Trace) -> tuple[int, int]:
    """Return the start and end of `trace` in epoch milliseconds. Without a start of its own, it has that of `run`."""
    start_ms = trace.started_at or run.started_at
    step_ends = (step.ended_at if step.kind == "call" else step.at for step in trace.steps)
    last_step_ms = max(filter(None, step_ends), default=0)
    return start_ms, max(start_ms + round((trace.duration_secs or 0) * 1000), last_step_ms)


def build_trace_spans(factory: SpanFactory, run: Run, trace: Trace, scenario: dict[str, Any]) -> Iterator[Span]:
    """Yield the root span of `trace`, and a span for each turn, subagent and tool call.

    The arguments are as for `create_span_factory`, which returned `factory`.
    """
    start_ms, end_ms = get_time_range(run, trace)
    prompt = next((step.text for step in trace.steps if step.kind == "prompt"), scenario.get("prompt"))
    yield factory.create_span(
        factory.root_id,
        None,
        trace.agent,
        start_ms,
        end_ms,
        encode_attributes({"langfuse.experiment.item.expected_output": scenario.get("expected")}),
        type="agent",
        input=prompt,
        output=trace.answer,
        **_get_trace_status(trace),
        metadata={
            "scenario": trace.scenario,
            "trial": trace.trial,
            "attempt": trace.attempt,
            "ending": trace.ending,
            **trace.provenance.to_data(),
        },
    )
    yield from _build_step_spans(factory, trace, start_ms, prompt)


def _build_step_spans(factory: SpanFactory, trace: Trace, start_ms: int, prompt: str | None) -> Iterator[Span]:
    usage_by_turn = _allocate_usage(trace)
    subagent_ends = _get_subagent_ends(trace.steps)
    step_ids = {step.id for step in trace.steps}
    previous_end_ms = start_ms
    pending_input = prompt
    for step in trace.steps:
        span_id = compute_span_id(trace.id, step.id)
        parent_id = compute_span_id(trace.id, step.parent) if step.parent in step_ids else factory.root_id
        step_ms = step.at or previous_end_ms
        if step.kind == "prompt":
            pending_input = step.text
        elif step.kind == "turn":
            # An agent reports when a response arrived. The request started when the previous step ended.
            yield factory.create_span(
                span_id,
                parent_id,
                "turn",
                min(previous_end_ms, step_ms),
                step_ms,
                input=pending_input,
                output=_get_turn_output(step),
                **_build_generation_fields(step.model or trace.provenance.model, usage_by_turn[step.id]),
            )
            pending_input = None
        elif step.kind == "subagent":
            end_ms = subagent_ends.get(step.id, step_ms)
            yield factory.create_span(span_id, parent_id, step.name, step_ms, end_ms, type="agent", input=step.task)
        else:
            end_ms = step.ended_at or step_ms
            yield factory.create_span(
                span_id,
                parent_id,
                step.name,
                step_ms,
                end_ms,
                type="tool",
                input=step.input,
                output=step.combined_output,
                **_get_call_status(step),
                metadata={"step": step.id, "server": step.server or "", "witness": step.witness},
            )
            # The steps of a subagent take place during the call that delegates to it.
            if step.role != "delegate":
                step_ms = end_ms
        previous_end_ms = max(previous_end_ms, step_ms)


def _get_trace_status(trace: Trace) -> dict[str, Any]:
    if trace.fault:
        return {"level": "ERROR", "status_message": trace.fault.message}
    if trace.ending != "completed":
        return {"level": "WARNING", "status_message": trace.ending}
    return {}


def _get_call_status(call: ToolCall) -> dict[str, Any]:
    # An injected fault must not count as one of the tool's errors on a dashboard.
    if call.is_error and not call.has_injected_fault:
        message = call.refused or call.combined_output or ""
        return {"level": "ERROR", "status_message": message[:_MAX_STATUS_MESSAGE_LENGTH]}
    if call.injected:
        return {"level": "WARNING", "status_message": f"injected {call.injected}"}
    if call.is_error is None:
        return {"level": "WARNING", "status_message": "never finished"}
    if call.witness == "unseen":
        return {"level": "WARNING", "status_message": "reported by the agent, but not observed by the MCP proxy"}
    return {}


def _get_turn_output(turn: Turn) -> dict[str, Any] | str | None:
    if turn.thinking:
        return {"thinking": turn.thinking, "text": turn.text}
    return turn.text or None


def _get_subagent_ends(steps: list[Step]) -> dict[str, int]:
    """Return the end time of the last timed child of each parent step."""
    end_by_parent: dict[str, int] = {}
    for step in steps:
        end_ms = getattr(step, "ended_at", None) or step.at
        if step.parent and end_ms:
            end_by_parent[step.parent] = end_ms
    return end_by_parent


def _allocate_usage(trace: Trace) -> dict[str, Usage]:
    """Return the usage of each turn, by step id.

    Langfuse sums the generations, so usage that an agent reports only for the whole trial is added to the last turn.
    """
    turns = [step for step in trace.steps if step.kind == "turn"]
    if not turns:
        return {}
    usage_by_turn = {turn.id: (turn.usage or Usage()).model_copy() for turn in turns}
    last_usage = usage_by_turn[turns[-1].id]
    allocated = sum_usage(usage_by_turn.values())
    for name in _TOKEN_FIELDS:
        remainder = (getattr(trace.usage, name) or 0) - (getattr(allocated, name) or 0)
        if remainder > 0:
            setattr(last_usage, name, (getattr(last_usage, name) or 0) + remainder)
    if trace.usage.cost_usd is not None:
        for usage in usage_by_turn.values():
            usage.cost_usd = 0
        last_usage.cost_usd = trace.usage.cost_usd
    return usage_by_turn


def _build_generation_fields(model: str | None, usage: Usage) -> dict[str, Any]:
    cached_tokens = (usage.cache_read_tokens or 0) + (usage.cache_write_tokens or 0)
    token_counts = {
        "input": None if usage.input_tokens is None else max(usage.input_tokens - cached_tokens, 0),
        "output": usage.output_tokens,
        "cache_read_input_tokens": usage.cache_read_tokens or None,
        "cache_creation_input_tokens": usage.cache_write_tokens or None,
    }
    return {
        "type": "generation",
        "model.name": model,
        "usage_details": {name: count for name, count in token_counts.items() if count is not None} or None,
        "cost_details": None if usage.cost_usd is None else {"total": usage.cost_usd},
    }


def build_judge_span(factory: SpanFactory, judgement: Judgement, trace_end_ms: int) -> Span:
    """Return the span for `judgement` in the trace of `factory`.

    It is placed at `trace_end_ms`, so that a later judgement does not lengthen the trace. Its usage is metadata, so
    that its cost is not added to the agent's.
    """
    output = judgement.to_data()
    metadata = {key: output.pop(key) for key in _JUDGEMENT_METADATA_KEYS if key in output}
    return factory.create_span(
        compute_span_id(factory.trace_id, "judge", judgement.version, judgement.started_at),
        factory.root_id,
        "judge",
        trace_end_ms,
        trace_end_ms,
        type="evaluator",
        output=output,
        level="ERROR" if judgement.passed is None else None,
        metadata=metadata,
    )


def build_grading_spans(factory: SpanFactory, grading: Grading, bundle: bytes, trace_end_ms: int) -> Iterator[Span]:
    """Yield the spans at `trace_end_ms` that carry `bundle`, the record of `grading`, in the trace of `factory`."""
    for span_id, part in encode_record(compute_grading_key(grading), bundle):
        output = [encode_string_attribute(_OUTPUT_ATTRIBUTE, part)]
        yield factory.create_span(
            span_id, factory.root_id, GRADING_RECORD, trace_end_ms, trace_end_ms, output, level="DEBUG"
        )


def build_run_spans(record: RunRecord) -> Iterator[Span]:
    """Yield the spans that carry `record`. They are in a trace of their own."""
    run = record.run
    attributes = encode_attributes({"session.id": run.id, "langfuse.environment": "evals"})
    factory = SpanFactory(hash_json(["run", run.id])[:32], attributes)
    metadata = {"suite": f"suite:{run.suite}"}
    for span_id, part in encode_record(record.key, dump_canonical_json(record.to_data())):
        output = [encode_string_attribute(_OUTPUT_ATTRIBUTE, part)]
        yield factory.create_span(
            span_id, None, RUN_RECORD, run.started_at, run.started_at, output, level="DEBUG", metadata=metadata
        )
