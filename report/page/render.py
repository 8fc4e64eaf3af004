"""Render a report as one self-contained HTML file."""

from collections.abc import Iterator

from ...backend import Store
from ..data.redaction import remove_trace_text
from ..data.report import Report
from .builder import PageBuilder
from .chunks import iter_trace_views, prioritize_trials, render_chunks
from .models import ScopeView
from .scopes import ALL

MIN_SIZE_LIMIT_BYTES = 2_900_000
MAX_SIZE_LIMIT_BYTES = 9_500_000
BYTES_PER_TRIAL = 2900
MAX_SCOPES = 300
_MAX_SCOPE_PASSES = 3
"""The scopes of a large run together cover each scenario at most this many times: the run, an owner and a subject."""
_MIN_SCOPE_SCENARIOS = 3000
# Each run that a reader can compare with is compared in every scope, for every agent. These limit that work.
_MAX_EXTRA_COMPARED_TRIALS = 2000
_MAX_EXTRA_COMPARISONS = 150
_CHUNKS_PLACEHOLDER = "<!-- chunks -->"


def render_page(report: Report, store: Store, *, include_traces: bool) -> str:
    """Render the HTML page of a report.

    Args:
        report: The report to render.
        store: The local store that contains its traces and scenarios.
        include_traces: If False, render the published form: verdicts and counts, but no text from a transcript.
    """
    builder = PageBuilder(report if include_traces else remove_trace_text(report, store), store)
    trial_count = len(builder.trials)
    comparison_count = len(builder.scopes) * len(report.summary.run.unchanged_agents)
    run_count = min(_MAX_EXTRA_COMPARED_TRIALS // (trial_count or 1), _MAX_EXTRA_COMPARISONS // (comparison_count or 1))
    compared_runs = builder.list_earlier_runs()[:run_count]
    html = builder.render_document(builder.build_index(compared_runs), is_served=False)
    size_limit = min(MAX_SIZE_LIMIT_BYTES, max(MIN_SIZE_LIMIT_BYTES, BYTES_PER_TRIAL * trial_count))
    available_bytes = size_limit - len(html.encode())

    scope_views = _iter_scope_views(builder, [ALL, *(run.id for run in compared_runs)])
    chunks = render_chunks("scope", scope_views, available_bytes // 3, min_chunk_count=1)
    indexes = prioritize_trials(builder.trials, builder.linked_indexes)
    gradings = ((index, builder.build_grading(index)) for index in indexes)
    chunks += render_chunks("grading", gradings, (available_bytes - len(chunks)) // (2 if include_traces else 1))
    if include_traces:
        chunks += render_chunks(
            "trace", iter_trace_views(store, builder.trials, indexes), available_bytes - len(chunks)
        )
    return html.replace(_CHUNKS_PLACEHOLDER, chunks, 1)


def _iter_scope_views(builder: PageBuilder, run_ids: list[str]) -> Iterator[tuple[int, ScopeView]]:
    scenario_count = len(builder.report.summary.run.scenarios)
    remaining_count = max(_MIN_SCOPE_SCENARIOS, _MAX_SCOPE_PASSES * scenario_count)
    for index, scenarios in enumerate(builder.scopes[:MAX_SCOPES]):
        remaining_count -= scenario_count if scenarios is None else len(scenarios)
        if remaining_count < 0:
            return
        yield index, builder.build_scope(scenarios, run_ids)
