"""The variants of a run, each with the text that it changed and its own comparisons."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from ...backend.storage import Store
from ...contract import RunSummary, Trace, TrialResult, UsageError, as_text, is_list, is_object
from .comparison import RunComparison, compare_variants

_MAX_SAMPLED_SCENARIOS = 20


class TextChange(NamedTuple):
    """A text of `tool` that a variant replaced. `field` is `description`, a path in `inputSchema`, or `result`."""

    tool: str
    field: str
    before: str | None
    after: str


@dataclass(frozen=True, slots=True)
class VariantReport:
    """One variant of a run."""

    name: str
    changes: list[TextChange]
    comparisons: list[RunComparison]
    """One for each agent, against the same agent without the variant."""


def build_variant_reports(store: Store, summary: RunSummary) -> list[VariantReport]:
    """Return the variants of the run of `summary`. The changed texts are read from traces in `store`."""
    arms = summary.run.variants or {}
    comparisons = compare_variants(summary)
    reports: list[VariantReport] = []
    for name in summary.run.variant_names:
        own_comparisons = [compared for compared in comparisons if arms[compared.b.agents[0]].variant == name]
        reports.append(VariantReport(name, _find_text_changes(store, own_comparisons), own_comparisons))
    return reports


def _find_text_changes(store: Store, comparisons: list[RunComparison]) -> list[TextChange]:
    """Compare what the agent received with and without the variant, in one pair of trials for each scenario."""
    pairs: dict[str, tuple[TrialResult, TrialResult]] = {}
    for compared in comparisons:
        originals = {trial.scenario: trial for trial in compared.a.trials if not trial.fault}
        for trial in compared.b.trials:
            if trial.variant_seen and trial.scenario in originals:
                pairs.setdefault(trial.scenario, (originals[trial.scenario], trial))
    changes: dict[tuple[str, str], TextChange] = {}
    for original, changed in list(pairs.values())[:_MAX_SAMPLED_SCENARIOS]:
        with suppress(UsageError):
            traces = store.load_trace(original).trace, store.load_trace(changed).trace
            # Results also vary by themselves, so they are attributed to the variant only if it changed no definition.
            for change in list(_iter_definition_changes(*traces)) or _iter_result_changes(*traces):
                changes.setdefault((change.tool, change.field), change)
    return list(changes.values())


def _iter_result_changes(original: Trace, changed: Trace) -> Iterator[TextChange]:
    outputs = {(call.name, as_text(call.input)): call.output for call in reversed(original.tool_calls) if call.server}
    for call in changed.tool_calls:
        before = outputs.pop((call.name, as_text(call.input)), None)
        if before is not None and call.output is not None and before != call.output:
            yield TextChange(call.name, "result", before, call.output)


def _iter_definition_changes(original: Trace, changed: Trace) -> Iterator[TextChange]:
    original_tools = {(tool.server, tool.name): tool for tool in original.offered_tools or ()}
    for tool in changed.offered_tools or ():
        if original_tool := original_tools.get((tool.server, tool.name)):
            yield from _iter_value_changes(tool.name, "description", original_tool.description, tool.description)
            yield from _iter_value_changes(tool.name, "inputSchema", original_tool.input_schema, tool.input_schema)


def _iter_value_changes(tool: str, path: str, before: Any, after: Any) -> Iterator[TextChange]:
    if is_object(before) and is_object(after):
        for key, value in after.items():
            yield from _iter_value_changes(tool, f"{path}.{key}", before.get(key), value)
    elif is_list(before) and is_list(after):
        for index, (old_item, new_item) in enumerate(zip(before, after, strict=False)):
            yield from _iter_value_changes(tool, f"{path}[{index}]", old_item, new_item)
    elif before != after:
        yield TextChange(tool, path, None if before is None else as_text(before), as_text(after))
