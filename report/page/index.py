"""Build the data that the browser client needs to list and filter trials."""

from collections.abc import Callable, Iterable, Sequence

from ...contract import Run, TrialResult
from ...contract.analysis.grouping import compute_rate, group_by
from ...contract.results.diagnosis import CAUSE_LABELS
from ...contract.results.diagnosis_text import format_headline, get_diagnosis
from ...contract.results.summary_text import list_caveats
from ..data.fixes import FixGroup
from ..data.history import RecentResult
from ..data.report import Report, ScenarioText, SubjectReport
from .formatting import build_rate_view, format_optional_cost, format_run_label, format_timestamp, truncate_field
from .models import (
    FixGroupView,
    PageIndex,
    RunHistoryRow,
    ScenarioView,
    SelectionView,
    SubjectView,
    TextChangeView,
    ToolView,
    TrialRow,
    VariantView,
)
from .scopes import ALL, TrialLinker

type ScenarioTextLoader = Callable[[str | None], ScenarioText]
"""Loads a scenario's text by its hash."""

MAX_DISTINCT_REASONS = 5000
MAX_TOP_FIX_GROUPS = 100
MAX_SUBJECT_FIX_GROUPS = 300
_MAX_LABEL_LENGTH = 160
_MAX_REASON_LENGTH = 240
_MAX_PROSE_LENGTH = 1000
_MAX_PICKED_INSTEAD = 5
_MAX_GROUP_REASONS = 3
# The headline of these causes does not say what failed, so the reasons of the checks or the judge are shown too.
_CAUSES_WITH_REASONS = ("judged", "unknown", "limit-reached", "wrong-result", "forbidden-action")


class _InternTable[T](dict[T, int]):
    """Assigns the next index to each value on first lookup, so that rows store an index instead of the value."""

    def __missing__(self, value: T) -> int:
        return self.setdefault(value, len(self))


class IndexBuilder:
    """Builds the `PageIndex` of a run.

    Args:
        report: The report to render.
        load_text: Loads a scenario's title and tags.
        link_trial: Called for each trial that the index links to.
    """

    def __init__(self, report: Report, load_text: ScenarioTextLoader, link_trial: TrialLinker) -> None:
        self._report = report
        self._load_text = load_text
        self._link_trial = link_trial
        self._fix_groups = _select_fix_groups(report.fix_first)
        self._run_indexes = _InternTable[tuple[str, int]]()
        self._reason_indexes = _InternTable[str]({"": 0})
        self._trials_by_scenario = {trial.scenario: trial for trial in report.summary.every_trial}
        self._scenario_indexes = {scenario: index for index, scenario in enumerate(self._trials_by_scenario)}
        self._fix_group_indexes = {
            trial.trace: index for index, group in enumerate(self._fix_groups) for trial in group.trials
        }
        self._subject_indexes = {
            trial.scenario: index for index, subject in enumerate(report.subjects) for trial in subject.trials
        }

    def build_index(
        self,
        scopes: Sequence[frozenset[str] | None],
        selections: list[SelectionView],
        tools: list[ToolView],
        compared_runs: list[Run],
    ) -> PageIndex:
        """Build the index.

        Args:
            scopes: The sets of scenarios that `selections` refer to. None means all scenarios.
            selections: The owners and tools that a reader can select.
            tools: The definitions of the offered tools.
            compared_runs: The runs that a reader can compare with.
        """
        report = self._report
        run = report.summary.run
        # Build the rows first, because they fill the tables of reasons and runs.
        trial_rows = [self._build_row(trial, self._intern_reason(trial)) for trial in report.summary.every_trial]
        scenarios = list(map(self._build_scenario_view, self._trials_by_scenario.values()))
        subjects = list(map(self._build_subject_view, report.subjects))
        get_scenario_index = self._scenario_indexes.__getitem__
        return PageIndex(
            run_id=run.id,
            agents=run.agents,
            variant_arms=[(name, arm.variant) for name, arm in (run.variants or {}).items()],
            variants=[
                VariantView(
                    name=variant.name,
                    changes=[
                        TextChangeView(
                            label=f"{change.tool}: {change.field}",
                            before=change.before and truncate_field(change.before, _MAX_PROSE_LENGTH),
                            after=change.after and truncate_field(change.after, _MAX_PROSE_LENGTH),
                        )
                        for change in variant.changes
                    ],
                )
                for variant in report.variants
            ],
            wrong_subject_label=run.wrong_subject_label,
            found_label=run.skill_labels.get("find", "Found"),
            works_label=run.skill_labels.get("use", "Works"),
            started_at=run.started_at,
            is_judged=report.judge is not None,
            caveats=list_caveats(report.summary),
            trials=trial_rows,
            scenarios=scenarios,
            subjects=subjects,
            fix_groups=list(map(self._build_fix_group_view, self._fix_groups)),
            scopes=[None if scope is None else sorted(map(get_scenario_index, scope)) for scope in scopes],
            selections=selections,
            tools=tools,
            reasons=list(self._reason_indexes),
            run_labels=[format_timestamp(started_at) for _, started_at in self._run_indexes],
            compared_runs=[(other_run.id, format_run_label(other_run)) for other_run in compared_runs],
        )

    def build_earlier_row(self, trial: TrialResult) -> TrialRow:
        """Build the row of a `trial` of another run. It has no reason, because the index has already been sent."""
        return self._build_row(trial, 0)

    def _intern_reason(self, trial: TrialResult) -> int:
        if not trial.reasons:
            return 0
        diagnosis = get_diagnosis(trial)
        if diagnosis and diagnosis.cause not in _CAUSES_WITH_REASONS:
            reason = truncate_field(format_headline(diagnosis), _MAX_REASON_LENGTH)
        else:
            reason = truncate_field(trial.reasons[0], _MAX_REASON_LENGTH)
        if len(self._reason_indexes) >= MAX_DISTINCT_REASONS and reason not in self._reason_indexes:
            return 0
        return self._reason_indexes[reason]

    def _build_row(self, trial: TrialResult, reason_index: int) -> TrialRow:
        return TrialRow(
            scenario_index=self._scenario_indexes[trial.scenario],
            agent=trial.agent,
            repeat=trial.trial,
            verdict=trial.verdict,
            fix_area=trial.fix_area,
            reason_index=reason_index,
            fix_group_index=self._fix_group_indexes.get(trial.trace, -1),
            call_count=sum(tally.calls + tally.spoilt for tally in trial.tools.values()),
            duration_ms=None if trial.duration_secs is None else round(trial.duration_secs * 1000),
            cost=format_optional_cost(trial.usage.cost_usd),
            injected=", ".join(trial.injected) if trial.injected else None,
        )

    def _build_fix_group_view(self, group: FixGroup) -> FixGroupView:
        run = self._report.summary.run
        reasons = [reason for reason, _ in group.reasons[:_MAX_GROUP_REASONS] if group.cause in _CAUSES_WITH_REASONS]
        has_judge_reason = group.cause == "judged" and self._report.has_trace_text and reasons
        headline = reasons.pop(0) if has_judge_reason else group.headline
        evidence = [*group.evidence, *(("Reason", reason) for reason in reasons)]
        return FixGroupView(
            id=group.id,
            subject=group.subject,
            cause=CAUSE_LABELS[group.cause],
            fix_area=group.fix_area and truncate_field(group.fix_area, _MAX_LABEL_LENGTH),
            fix_owner=group.fix_owner,
            headline=truncate_field(headline, _MAX_PROSE_LENGTH),
            advice=truncate_field(group.advice, _MAX_PROSE_LENGTH),
            suggestion=group.suggestion and truncate_field(group.suggestion, _MAX_PROSE_LENGTH),
            evidence=[(label, truncate_field(text, _MAX_PROSE_LENGTH)) for label, text in evidence],
            only_agents=list(group.agents) if group.is_agent_specific else [],
            quotes=[
                (
                    truncate_field(quote.citation.quote, _MAX_REASON_LENGTH),
                    truncate_field(quote.citation.claim, _MAX_REASON_LENGTH),
                    self._link_trial(quote.trial, run),
                    quote.citation.step or "",
                )
                for quote in group.quotes[:2]
            ],
        )

    def _build_scenario_view(self, trial: TrialResult) -> ScenarioView:
        text = self._load_text(trial.scenario_hash)
        return ScenarioView(
            id=trial.scenario,
            title=text.title and truncate_field(text.title, _MAX_LABEL_LENGTH),
            tags=text.tags,
            subject_index=self._subject_indexes[trial.scenario],
            is_flaky=trial.scenario in self._report.flaky,
            history=self._build_history_rows(self._report.history.recent.get(trial.scenario, ())),
        )

    def _build_subject_view(self, subject: SubjectReport) -> SubjectView:
        recent_results = self._report.history.aggregate_recent_results({trial.scenario for trial in subject.trials})
        run = self._report.summary.run
        rates = {ALL: subject.rate}
        if len(run.agents) > 1:
            counted_trials = [trial for trial in subject.trials if run.is_counted_in_rates(trial.trial)]
            trials_by_agent = group_by(counted_trials, lambda trial: trial.agent)
            rates |= {agent: compute_rate(trials) for agent, trials in trials_by_agent.items()}
        return SubjectView(
            name=subject.subject,
            owner=subject.owner,
            rates={agent: build_rate_view(rate) for agent, rate in rates.items()},
            picked_instead=[
                (truncate_field(name, _MAX_LABEL_LENGTH), count)
                for name, count in subject.picked_instead[:_MAX_PICKED_INSTEAD]
            ],
            history=self._build_history_rows(recent_results),
        )

    def _build_history_rows(self, results: Iterable[RecentResult]) -> list[RunHistoryRow]:
        return [
            RunHistoryRow(
                run_index=self._run_indexes[result.run.id, result.run.started_at],
                pass_count=result.passes,
                failure_count=result.failures,
                inconclusive_count=result.inconclusive,
                was_edited=int(result.edited),
            )
            for result in results
        ]


def _select_fix_groups(ranked_groups: list[FixGroup]) -> list[FixGroup]:
    """Return the top groups, followed by the first group of each subject that has none among them."""
    top_groups = ranked_groups[:MAX_TOP_FIX_GROUPS]
    listed_keys = {(group.owner, group.subject) for group in top_groups}
    groups_by_key = group_by(ranked_groups, lambda group: (group.owner, group.subject))
    other_groups = [groups[0] for key, groups in groups_by_key.items() if key not in listed_keys]
    return top_groups + other_groups[:MAX_SUBJECT_FIX_GROUPS]
