"""Build every view of one run's page. The static file and `evals view` both use it."""

from collections.abc import Collection, Iterator
from functools import cache, partial

import orjson

from ...backend import Store
from ...backend.langfuse.export.outbox import find_traces_url
from ...contract import Run, TrialResult
from ..data.report import Report, load_scenario_text
from ..data.selections import ScenarioSelection, list_selections
from ..data.tool_definitions import ToolCatalog, diff_definitions, list_parameters, load_tool_catalog
from .chunks import encode_payload
from .formatting import format_run_label, truncate_field
from .index import IndexBuilder
from .models import EarlierTrial, GradingView, PageIndex, ScopeView, SelectionView, TextChangeView, ToolView
from .scopes import ScopeBuilder
from .template import load_page_template
from .trial import build_grading_view

_MAX_DEFINITION_LENGTH = 4000


class PageBuilder:
    """Builds the index, scopes and gradings of a run.

    Args:
        report: The report to render. If it has no trace text, no text is read from traces either.
        store: The local store that contains its traces, scenarios and history.

    Attributes:
        trials: The run's trials, followed by the trials of other runs that a scope links to.
        linked_indexes: The indexes in `trials` of those that a view links to.
        selections: The owners and tools that a reader can select.
        scopes: The distinct sets of scenarios among `selections`. The first is None, for the whole run.
    """

    def __init__(self, report: Report, store: Store) -> None:
        summary = report.summary
        self.report = report
        self.trials = list(summary.every_trial)
        self.linked_indexes: list[int] = []
        self._store = store
        self._current_trial_count = len(self.trials)
        self._indexes_by_trace = {(summary.run.id, trial.trace): index for index, trial in enumerate(self.trials)}
        self._run_ids = [summary.run.id] * len(self.trials)
        self._load_text = cache(partial(load_scenario_text, store))
        self._get_traces_url = cache(partial(find_traces_url, store))
        self._catalog = load_tool_catalog(store, self.trials) if report.has_trace_text else ToolCatalog({}, {}, {}, [])
        self._index_builder = IndexBuilder(report, self._load_text, self._link_trial)
        self._scope_builder = ScopeBuilder(report, store, self._catalog, self._link_trial)
        self.selections = list_selections(report, self._catalog.definitions)
        self._all_scenarios = frozenset(summary.run.scenarios)
        self.scopes = list(dict.fromkeys([None, *map(self.get_scope, self.selections)]))

    def get_scope(self, selection: ScenarioSelection) -> frozenset[str] | None:
        """Return the scenarios of `selection`, or None if those are all the scenarios of a full run."""
        is_whole_run = self.report.summary.run.is_full and selection.scenarios == self._all_scenarios
        return None if is_whole_run else selection.scenarios

    def list_earlier_runs(self) -> list[Run]:
        """Return the newest runs that this one can be compared with."""
        return self._scope_builder.comparer.list_earlier_runs()

    def render_document(self, index: PageIndex, *, is_served: bool) -> str:
        """Render the page with its index but no chunks.

        Args:
            index: The result of `build_index`.
            is_served: Whether the page loads its other data from `evals view`.
        """
        page_index = encode_payload(orjson.dumps(index, default=tuple))
        template = load_page_template(is_served=is_served)
        return template.render(report=self.report, run=self.report.summary.run, page_index=page_index)

    def build_index(self, compared_runs: list[Run]) -> PageIndex:
        """Build the data that the client needs at start-up. The reader can compare with each of `compared_runs`."""
        scope_indexes = {scope: index for index, scope in enumerate(self.scopes)}
        selections = [
            SelectionView(
                kind=selection.kind,
                name=selection.name,
                tool_name=selection.tool_name,
                scope_index=scope_indexes[self.get_scope(selection)],
                fix_group_ids=[group.id for group in selection.fix_groups],
            )
            for selection in self.selections
        ]
        return self._index_builder.build_index(self.scopes, selections, self._build_tool_views(), compared_runs)

    def build_scope(self, scenarios: Collection[str] | None, run_ids: Collection[str]) -> ScopeView:
        """Build the view of `scenarios`, or of the whole run if None, with a comparison against each of `run_ids`."""
        first_link_index = len(self.linked_indexes)
        scope = self._scope_builder.build_scope(scenarios, run_ids)
        scope["earlier_trials"] = [
            EarlierTrial(index, self._run_ids[index], self._index_builder.build_earlier_row(self.trials[index]))
            for index in dict.fromkeys(self.linked_indexes[first_link_index:])
            if index >= self._current_trial_count
        ]
        return scope

    def build_grading(self, index: int, *, truncate: bool = True) -> GradingView:
        """Build the grading of the trial at `index` in `trials`. Its text is complete unless `truncate` is set."""
        trial = self.trials[index]
        run_id = self._run_ids[index]
        text = self._load_text(trial.scenario_hash)
        return build_grading_view(
            trial, text, run_id=run_id, traces_url=self._get_traces_url(run_id), truncate=truncate
        )

    def get_trial_key(self, index: int) -> str:
        """Return the URL key of the trial at `index` in `trials`."""
        trial = self.trials[index]
        key = f"{trial.scenario}*{trial.agent}*{trial.trial}"
        return key if index < self._current_trial_count else f"{key}*{self._run_ids[index]}"

    def find_trial_index(self, key: str) -> int | None:
        """Return the index in `trials` of the trial with the URL key `key`, or None if there is none."""
        candidates = (index for index, trial in enumerate(self.trials) if key.startswith(trial.scenario))
        return next((index for index in candidates if self.get_trial_key(index) == key), None)

    def _link_trial(self, trial: TrialResult, run: Run) -> str:
        index = self._indexes_by_trace.setdefault((run.id, trial.trace), len(self.trials))
        if index == len(self.trials):
            self.trials.append(trial)
            self._run_ids.append(run.id)
        self.linked_indexes.append(index)
        return self.get_trial_key(index)

    def _build_tool_views(self) -> list[ToolView]:
        changes_by_tool: dict[str, list[TextChangeView]] = {}
        for name, change in self._iter_definition_changes():
            changes_by_tool.setdefault(name, []).append(change)
        return [
            ToolView(
                name=name,
                server=tool.server,
                description=tool.description and truncate_field(tool.description, _MAX_DEFINITION_LENGTH),
                parameters=[
                    (truncate_field(key), truncate_field(type_text), is_required, truncate_field(description))
                    for key, type_text, is_required, description in list_parameters(tool)
                ],
                token_count=self._catalog.token_counts.get(name),
                findings=[
                    (f"{finding.agent}: {finding.message}" if finding.agent else finding.message, finding.fix)
                    for finding in self._catalog.findings
                    if finding.server == tool.server and finding.tool in (None, name)
                ],
                changes=changes_by_tool.get(name, []),
            )
            for name, tool in self._catalog.definitions.items()
        ]

    def _iter_definition_changes(self) -> Iterator[tuple[str, TextChangeView]]:
        """Yield each change to a tool's definition since the earlier runs, newest first."""
        definitions = dict(self._catalog.definitions)
        for run in self.list_earlier_runs() if definitions else ():
            earlier_catalog = load_tool_catalog(self._store, self.report.earlier_runs.load_summary(run.id).trials)
            for name, earlier in earlier_catalog.definitions.items():
                if name not in definitions:
                    continue
                for field, before, after in diff_definitions(earlier, definitions[name]):
                    yield (
                        name,
                        TextChangeView(
                            label=f"{field}, changed after {format_run_label(run)}",
                            before=before and truncate_field(before, _MAX_DEFINITION_LENGTH),
                            after=after and truncate_field(after, _MAX_DEFINITION_LENGTH),
                        ),
                    )
                definitions[name] = earlier
