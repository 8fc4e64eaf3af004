"""The tool definitions that agents received in a run, read from a sample of its traces."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from ...backend.storage import Store
from ...contract import OfferedTool, Trace, TrialResult, UsageError, as_text, is_list, is_object
from ...contract.analysis.grouping import group_by
from ...contract.inspection.findings import list_tool_findings
from ...contract.inspection.losses import SentDefinition
from ...contract.inspection.models import ToolFinding

MAX_SAMPLED_TRACES = 200


class Parameter(NamedTuple):
    """A top-level property of a tool's input schema."""

    name: str
    type: str
    is_required: bool
    description: str


@dataclass(frozen=True, slots=True)
class ToolCatalog:
    """The tools that were offered in a run, keyed by name."""

    definitions: dict[str, OfferedTool]
    token_counts: dict[str, int]
    """The estimated tokens that each definition adds to a model request."""
    names_by_scenario: dict[str, set[str]]
    """The tools that were offered in each sampled scenario."""
    findings: list[ToolFinding]


def load_tool_catalog(store: Store, trials: Iterable[TrialResult]) -> ToolCatalog:
    """Read from `store` the tools of one trace for each scenario and agent in `trials`. Variants are skipped."""
    traces = list(_iter_sample_traces(store, trials))
    definitions: dict[str, OfferedTool] = {}
    token_counts: dict[str, int] = {}
    names_by_scenario: dict[str, set[str]] = {}
    for trace in traces:
        for tool in trace.offered_tools or ():
            definitions.setdefault(tool.name, tool)
            names_by_scenario.setdefault(trace.scenario, set()).add(tool.name)
        for shown_tool in trace.shown_tools or ():
            if shown_tool.tokens:
                token_counts.setdefault(shown_tool.name, shown_tool.tokens)
    for name in definitions.keys() - token_counts.keys():
        tool = definitions[name]
        token_counts[name] = SentDefinition(name, tool.description or "", tool.input_schema).estimate_tokens()
    distinct_traces = {(trace.agent, trace.provenance.tools_hash): trace for trace in traces if trace.offered_tools}
    return ToolCatalog(definitions, token_counts, names_by_scenario, list_tool_findings(distinct_traces.values()))


def _iter_sample_traces(store: Store, trials: Iterable[TrialResult]) -> Iterator[Trace]:
    samples = {(trial.scenario, trial.agent): trial for trial in trials if not (trial.variant or trial.fault)}
    # Interleave the subjects, so that the limit omits none of them.
    groups = group_by(samples.values(), lambda trial: (trial.subject, trial.agent))
    untapped_groups: set[tuple[str | None, str]] = set()
    indexed_trials = [item for group in groups.values() for item in enumerate(group)]
    for _, trial in sorted(indexed_trials, key=lambda item: item[0])[:MAX_SAMPLED_TRACES]:
        if (trial.subject, trial.agent) not in untapped_groups:
            with suppress(UsageError):
                trace = store.load_trace(trial).trace
                if not trace.tapped:
                    untapped_groups.add((trial.subject, trial.agent))
                yield trace


def list_parameters(tool: OfferedTool) -> list[Parameter]:
    """Return the parameters of `tool`. A malformed schema has none."""
    properties = tool.input_schema.get("properties")
    required = tool.input_schema.get("required")
    parameters: list[Parameter] = []
    for name, schema in properties.items() if is_object(properties) else ():
        fields = schema if is_object(schema) else {}
        type_text = as_text(fields.get("enum") or fields.get("type") or "any")
        is_required = is_list(required) and name in required
        parameters.append(Parameter(name, type_text, is_required, as_text(fields.get("description") or "")))
    return parameters


def diff_definitions(old: OfferedTool, new: OfferedTool) -> list[tuple[str, str | None, str | None]]:
    """Return (field, old text, new text) for each part of a tool that differs between `old` and `new`."""
    old_fields, new_fields = _flatten_definition(old), _flatten_definition(new)
    return [
        (name, old_fields.get(name), new_fields.get(name))
        for name in new_fields | old_fields
        if old_fields.get(name) != new_fields.get(name)
    ]


def _flatten_definition(tool: OfferedTool) -> dict[str, str | None]:
    fields = {"description": tool.description}
    for key, value in tool.input_schema.items():
        if key == "properties" and is_object(value):
            fields |= {f"parameter {name}": as_text(schema) for name, schema in value.items()}
        else:
            fields[f"schema {key}"] = as_text(value)
    return fields
