"""Convert a trace to an ATIF trajectory. Fields that ATIF has no equivalent of are stored under `extra`."""

from collections import defaultdict
from datetime import UTC, datetime, timedelta
from typing import Any

from ....contract import OfferedTool, Step, Subagent, ToolCall, Trace, TrialResult, Turn, Usage, is_object
from .schema import ATIF_VERSION, CALL_FIELDS, EXTRA_KEY, METRIC_NAMES, OUTCOME_FIELDS, Document

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_EXPORTED_CALL_FIELDS = {*CALL_FIELDS, "server", "witness", "approval", "injected", "replayed"}


def to_atif(trace: Trace, result: TrialResult | None = None) -> Document:
    """Convert `trace` to an ATIF trajectory. If `result` is given, its verdict is stored under `extra`."""
    document = _TrajectoryBuilder(trace).build_trajectory()
    tool_definitions = [_build_tool_definition(tool) for tool in trace.offered_tools or ()]
    document["agent"] |= _omit_none(model_name=trace.provenance.model, tool_definitions=tool_definitions or None)
    extension = trace.model_dump(include={*OUTCOME_FIELDS, "run", "scenario", "trial"})
    if result:
        extension |= result.model_dump(include={"verdict", "reasons", "fix_area"})
    final_metrics = _build_metrics(trace.usage, "total_") | {"total_steps": len(document["steps"])}
    return document | {"final_metrics": final_metrics, "extra": {EXTRA_KEY: extension}}


class _TrajectoryBuilder:
    """Splits a trace's flat list of steps into one trajectory for the agent and one for each subagent."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._steps_by_agent: dict[str | None, list[Step]] = defaultdict(list)
        # The parent of a script's calls is the script. They belong to the agent or subagent that ran it.
        agents_by_parent: dict[str | None, str | None] = {}
        for step in trace.steps:
            agent_id = agents_by_parent.get(step.parent)
            self._steps_by_agent[agent_id].append(step)
            agents_by_parent[step.id] = step.id if step.kind == "subagent" else agent_id

    def build_trajectory(self, subagent: Subagent | None = None) -> Document:
        """Return the trajectory of `subagent`, or of the main agent if it is None."""
        trace = self._trace
        steps = self._steps_by_agent.pop(subagent.id if subagent else None, [])
        atif_steps = _convert_steps(steps)
        if subagent:
            if subagent.task is not None:
                atif_steps.insert(0, {"source": "user", "message": subagent.task})
        elif trace.answer and not (steps and steps[-1].kind == "turn" and steps[-1].text == trace.answer):
            atif_steps.append(_build_filler_step("agent", trace.answer))
        if not atif_steps:
            atif_steps.append(_build_filler_step("system", "No step was recorded."))
        return _omit_none(
            schema_version=ATIF_VERSION,
            session_id=trace.id,
            trajectory_id=subagent.id if subagent else trace.id,
            agent={
                "name": subagent.name if subagent else trace.agent,
                "version": trace.provenance.agent_version or "unknown",
            },
            steps=[{"step_id": number, **step} for number, step in enumerate(atif_steps, 1)],
            subagent_trajectories=[self.build_trajectory(step) for step in steps if step.kind == "subagent"] or None,
        )


def _convert_steps(steps: list[Step]) -> list[Document]:
    atif_steps: list[Document] = []
    for step in steps:
        if step.kind == "prompt":
            atif_steps.append(_omit_none(source="user", timestamp=_format_timestamp(step.at), message=step.text))
        elif step.kind == "turn":
            atif_steps.append(_convert_turn(step))
        else:
            if not atif_steps or atif_steps[-1]["source"] != "agent":
                atif_steps.append(_build_filler_step("agent", ""))
            if step.kind == "call":
                _add_call(atif_steps[-1], step)
            else:
                _add_subagent_reference(atif_steps[-1], step)
    return atif_steps


def _convert_turn(turn: Turn) -> Document:
    return _omit_none(
        source="agent",
        timestamp=_format_timestamp(turn.at),
        message=turn.text,
        reasoning_content=turn.thinking or None,
        model_name=turn.model,
        metrics=_build_metrics(turn.usage) if turn.usage else None,
    )


def _add_call(atif_step: Document, call: ToolCall) -> None:
    extension = call.model_dump(include=_EXPORTED_CALL_FIELDS, exclude_defaults=True)
    if not is_object(call.input):  # ATIF requires `arguments` to be an object.
        extension["input"] = call.input
    atif_step.setdefault("tool_calls", []).append(
        {
            "tool_call_id": call.id,
            "function_name": f"mcp__{call.server}__{call.name}" if call.server else call.name,
            "arguments": call.input if is_object(call.input) else {},
            "extra": {EXTRA_KEY: extension},
        }
    )
    if call.is_error is not None or call.output is not None:
        result = _omit_none(source_call_id=call.id, content=call.output, extra={"is_error": call.is_error})
        _get_or_create_results(atif_step).append(result)


def _add_subagent_reference(atif_step: Document, subagent: Subagent) -> None:
    """Reference `subagent` from the result of the last call in `atif_step`, which is the call that started it."""
    calls: list[Document] = atif_step.get("tool_calls") or []
    call_id = calls[-1]["tool_call_id"] if calls else None
    results = _get_or_create_results(atif_step)
    if not (call_id and results and results[-1].get("source_call_id") == call_id):
        results.append(_omit_none(source_call_id=call_id, extra={"is_error": None}))
    results[-1].setdefault("subagent_trajectory_ref", []).append({"trajectory_id": subagent.id})


def _get_or_create_results(atif_step: Document) -> list[Document]:
    return atif_step.setdefault("observation", {"results": []})["results"]


def _build_filler_step(source: str, message: str) -> Document:
    """Return a step that ATIF requires but the trace does not have. The parser does not count it as a turn."""
    return {"source": source, "message": message, "extra": {EXTRA_KEY: {"filler": True}}}


def _build_tool_definition(tool: OfferedTool) -> Document:
    name = f"mcp__{tool.server}__{tool.name}"
    function = _omit_none(name=name, description=tool.description, parameters=tool.input_schema)
    return {"type": "function", "function": function}


def _build_metrics(usage: Usage, prefix: str = "") -> Document:
    metrics = {prefix + metric: getattr(usage, field) for field, metric in METRIC_NAMES.items()}
    extension = usage.model_dump(exclude=set(METRIC_NAMES), exclude_defaults=True)
    return _omit_none(**metrics, extra={EXTRA_KEY: extension} if extension else None)


def _format_timestamp(timestamp_ms: int | None) -> str | None:
    if timestamp_ms is None:
        return None
    try:
        return (_EPOCH + timedelta(milliseconds=timestamp_ms)).isoformat(timespec="milliseconds")
    except OverflowError:
        return None


def _omit_none(**fields: Any) -> Document:
    return {name: value for name, value in fields.items() if value is not None}
