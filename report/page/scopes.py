"""Build the rates, comparisons, trends and tool errors of a whole run or of some of its scenarios."""

from collections.abc import Callable, Collection
from functools import cached_property
from itertools import product

from ...backend import Store
from ...contract import AgentSummary, Run, TrialResult
from ...contract.analysis.comparison_result import Change
from ...contract.analysis.grouping import compute_rate, group_by
from ...contract.formatting import format_count, format_p_value, format_percent
from ..data.health import compute_tool_health
from ..data.history import TrendPoint
from ..data.pairings import Pairing, SelectionComparer
from ..data.report import Report
from ..data.run_cache import compute_median_seconds
from ..data.selections import SelectionTrends, summarize_scenarios
from ..data.tool_definitions import ToolCatalog
from .formatting import (
    build_rate_view,
    format_optional_cost,
    format_optional_duration,
    format_run_label,
    format_timestamp,
    truncate_field,
)
from .models import AgentView, ChangeView, ComparisonView, ScopeView, ToolUsageView, TrendChangeView, TrendPointView

type TrialLinker = Callable[[TrialResult, Run], str]
"""Returns the URL key of a trial of a run, and records that the page links to it."""

ALL = ""
"""The key for all agents without a variant, or for the default earlier run."""
MAX_COMPARISON_ROWS = 50
MAX_TOOL_ROWS = 200
_MAX_LEADING_K = 4


class ScopeBuilder:
    """Builds the `ScopeView` of any set of scenarios.

    Args:
        report: The report of the run.
        store: The store that contains the run and its history.
        catalog: The tools that the run offered.
        link_trial: Called for each trial that a view links to.
    """

    def __init__(self, report: Report, store: Store, catalog: ToolCatalog, link_trial: TrialLinker) -> None:
        self.comparer = SelectionComparer(report, store)
        self._report = report
        self._run = report.summary.run
        self._catalog = catalog
        self._link_trial = link_trial
        self._trends = SelectionTrends(report.history)

    @cached_property
    def _attempts_by_scenario(self) -> dict[str, list[TrialResult]]:
        summary = self._report.summary
        return group_by([*summary.every_trial, *summary.retried], lambda trial: trial.scenario)

    def build_scope(self, scenarios: Collection[str] | None, run_ids: Collection[str]) -> ScopeView:
        """Build the view of `scenarios`, or of the whole run if None, with a comparison against each of `run_ids`."""
        summary = self._report.summary
        trends = self._report.history.trends
        if scenarios is not None:
            summary = summarize_scenarios(summary, self._attempts_by_scenario, scenarios)
            trends = self._trends.build_trends(scenarios)
        trials_by_agent = group_by(summary.trials, lambda trial: trial.agent)
        unchanged_trials = summary.unchanged_trials
        tools = {ALL: self._build_tool_views(unchanged_trials)}
        if len(self._run.agents) > 1:
            tools |= {agent: self._build_tool_views(trials) for agent, trials in trials_by_agent.items()}
        pairings = self.comparer.build_pairings(scenarios)
        return ScopeView(
            rate=build_rate_view(compute_rate(unchanged_trials)),
            agents=[self._build_agent_view(agent, trials_by_agent.get(agent.agent, [])) for agent in summary.agents],
            retried_count=len(summary.retried),
            over_time=self._compare_over_time(scenarios, run_ids, pairings),
            between_agents=[
                self._build_comparison_view(pairing, pairing.b[0].agent)
                for pairing in pairings
                if not pairing.is_over_time
            ],
            trends=[(series, list(map(_build_trend_point_view, points))) for series, points in trends.items()],
            tools=tools,
            earlier_trials=[],
        )

    def _build_agent_view(self, agent: AgentSummary, trials: list[TrialResult]) -> AgentView:
        recovery = agent.recovery
        slowest = max(trials, key=lambda trial: trial.duration_secs or 0, default=None)
        cost = format_optional_cost(agent.usage.cost_usd)
        if cost and agent.usage.cost_estimated:
            cost += " (estimated)"
        if agent.usage.cost_usd and agent.unpriced:
            cost = f"{cost}, excluding {format_count(agent.unpriced, 'trial')} of unknown cost"
        status = agent.threshold_status
        return AgentView(
            name=agent.agent,
            rate=build_rate_view(agent.rate),
            found=agent.found and build_rate_view(agent.found),
            works=agent.works and build_rate_view(agent.works),
            recovery=build_rate_view(recovery.rate) if recovery and recovery.by_kind else None,
            faults=[(kind, build_rate_view(rate)) for kind, rate in recovery.by_kind.items()] if recovery else [],
            untriggered_fault_count=recovery.not_met if recovery else 0,
            threshold=status and (status, f"threshold {agent.threshold:g}% {status}"),
            pass_hat_k=[
                (k, format_percent(value))
                for k, value in enumerate(agent.pass_hat_k, 1)
                if value is not None and k > 1 and (k <= _MAX_LEADING_K or k == len(agent.pass_hat_k))
            ],
            cost=cost,
            actor_cost=format_optional_cost(agent.actor_cost_usd),
            input_tokens=agent.usage.input_tokens,
            output_tokens=agent.usage.output_tokens,
            median_duration=format_optional_duration(compute_median_seconds(trials)),
            slowest_trial=self._link_trial(slowest, self._run) if slowest and slowest.duration_secs else None,
        )

    def _compare_over_time(
        self, scenarios: Collection[str] | None, run_ids: Collection[str], known_pairings: list[Pairing]
    ) -> dict[str, list[ComparisonView]]:
        """For each of `run_ids`, compare all agents together and, if there are several, each of them."""
        agents = self._run.unchanged_agents
        pairings: dict[tuple[str, str], Pairing | None] = {}

        def cache_pairing(agent: str, run_id: str, pairing: Pairing | None) -> None:
            pairings[agent, run_id] = pairing
            if pairing and pairing.previous_run:
                pairings[agent, pairing.previous_run.id] = pairing

        for pairing in known_pairings:
            if pairing.is_over_time:
                cache_pairing(pairing.b[0].agent, ALL, pairing)
        views: dict[str, list[ComparisonView]] = {run_id: [] for run_id in run_ids}
        for run_id, agent in product(run_ids, [ALL, *agents] if len(agents) > 1 else [ALL]):
            if (agent, run_id) not in pairings:
                cache_pairing(agent, run_id, self.comparer.compare(scenarios, agent or None, run_id or None))
            if pairing := pairings[agent, run_id]:
                views[run_id].append(self._build_comparison_view(pairing, agent))
        return views

    def _build_comparison_view(self, pairing: Pairing, agent: str) -> ComparisonView:
        comparison = pairing.comparison
        run_a = pairing.previous_run or self._run
        examples = pairing.select_examples(MAX_COMPARISON_ROWS)

        def build_change_view(change: Change, example: tuple[TrialResult, TrialResult] | None) -> ChangeView:
            return ChangeView(
                name=truncate_field(change.name, 160),
                a=f"{change.a.passes} of {change.a.decided}",
                b=f"{change.b.passes} of {change.b.decided}",
                difference=round(change.difference, 4),
                verdict=change.verdict,
                p_value=format_p_value(change.p),
                example=example and (self._link_trial(example[0], run_a), self._link_trial(example[1], self._run)),
            )

        changed_subjects = sorted(
            (change for change in comparison.subjects if change.difference), key=lambda change: change.difference
        )
        flipped = comparison.flipped
        difference = comparison.difference
        return ComparisonView(
            agent=agent,
            baseline=format_run_label(pairing.previous_run) if pairing.previous_run else pairing.a[0].agent,
            verdict=comparison.verdict,
            points=None if difference is None else f"{difference * 100:+.1f}".replace("-", "\N{MINUS SIGN}"),
            headline=comparison.headline,
            a=build_rate_view(comparison.a),
            b=build_rate_view(comparison.b),
            remarks=[truncate_field(remark, 1000) for remark in comparison.remarks],
            subjects=[build_change_view(change, None) for change in changed_subjects[:MAX_COMPARISON_ROWS]],
            scenarios=[
                build_change_view(change, examples.get(change.name)) for change in flipped[:MAX_COMPARISON_ROWS]
            ],
            changed_scenario_count=len(flipped),
        )

    def _build_tool_views(self, trials: list[TrialResult]) -> list[ToolUsageView]:
        views = [
            ToolUsageView(
                name=tool.name,
                trial_count=tool.trials,
                call_count=tool.errors.decided,
                error_count=tool.errors.passes,
                error_rate=build_rate_view(tool.errors),
                samples=[(message, self._link_trial(trial, self._run)) for message, trial in tool.samples.items()],
                parameter_errors=list(tool.parameter_errors.items()),
            )
            for tool in compute_tool_health(trials)[:MAX_TOOL_ROWS]
        ]
        offered_names = {
            name
            for scenario in {trial.scenario for trial in trials}
            for name in self._catalog.names_by_scenario.get(scenario, ())
        }
        uncalled_names = offered_names.difference(*(trial.tools for trial in trials)) if offered_names else ()
        return views + [
            ToolUsageView(
                name=name, trial_count=0, call_count=0, error_count=0, error_rate=None, samples=[], parameter_errors=[]
            )
            for name in sorted(uncalled_names)[:MAX_TOOL_ROWS]
        ]


def _build_trend_point_view(point: TrendPoint) -> TrendPointView:
    rates = {"pass": point.rate, "found": point.found, "works": point.works}
    return TrendPointView(
        run_id=point.run.id,
        started_at=point.run.started_at,
        start_label=format_timestamp(point.run.started_at),
        agent=point.agent,
        rates={measure: build_rate_view(rate) for measure, rate in rates.items() if rate},
        cost=format_optional_cost(point.cost_usd),
        median_duration=format_optional_duration(point.median_seconds),
        changes=[TrendChangeView(kind=change.kind, text=change.text) for change in point.changes],
    )
