"""The parts of a run that a reader can select: the scenarios of one owner or of one tool."""

from collections.abc import Collection, Mapping, Sequence
from typing import Literal, NamedTuple

from ...contract import Rate, RunSummary, Tally, TrialResult
from ...contract.analysis.grouping import group_by
from .fixes import FixGroup
from .history import History, TrendPoint
from .report import Report
from .run_cache import OUTCOME_LETTERS

NO_OWNER_NAME = "(none)"
"""Selects the scenarios that have no owner."""
MAX_TREND_RUNS = 30


class ScenarioSelection(NamedTuple):
    """The scenarios that belong to an owner or a tool."""

    kind: Literal["owner", "tool"]
    name: str
    scenarios: frozenset[str]
    fix_groups: list[FixGroup]
    tool_name: str | None = None
    """The name by which agents call the tool. A subject such as `server/search` has the tool name `search`."""


def list_selections(report: Report, offered_names: Collection[str]) -> list[ScenarioSelection]:
    """Return the owners of `report`, then its subjects, then the other called tools and `offered_names`."""
    return [*_list_owner_selections(report), *_list_tool_selections(report, offered_names)]


def _list_owner_selections(report: Report) -> list[ScenarioSelection]:
    """An owner has their own subjects, and every subject with a failure that is charged to them."""
    scenarios_by_subject = {
        (subject.owner, subject.subject): {trial.scenario for trial in subject.trials} for subject in report.subjects
    }
    scenarios_by_owner: dict[str, set[str]] = {}
    groups_by_owner: dict[str, list[FixGroup]] = {}
    for (owner, _), scenarios in scenarios_by_subject.items():
        scenarios_by_owner.setdefault(owner or NO_OWNER_NAME, set()).update(scenarios)
    for group in report.fix_first:
        for owner in {group.owner or NO_OWNER_NAME, group.fix_owner or group.owner or NO_OWNER_NAME}:
            scenarios_by_owner.setdefault(owner, set()).update(scenarios_by_subject[group.owner, group.subject])
            groups_by_owner.setdefault(owner, []).append(group)
    return [
        ScenarioSelection("owner", owner, frozenset(scenarios), groups_by_owner.get(owner, []))
        for owner, scenarios in scenarios_by_owner.items()
    ]


def _list_tool_selections(report: Report, offered_names: Collection[str]) -> list[ScenarioSelection]:
    """A subject has the scenarios that test it. Any other tool has the scenarios in which it was called."""
    scenarios_by_tool: dict[str, set[str]] = {name: set() for name in offered_names}
    for trial in report.summary.unchanged_trials:
        for name in trial.tools:
            scenarios_by_tool.setdefault(name, set()).add(trial.scenario)
    groups_by_subject = group_by(report.fix_first, lambda group: group.subject)
    groups_by_tool = group_by(report.fix_first, lambda group: group.tool)

    selections: list[ScenarioSelection] = []
    for name, subjects in group_by(report.subjects, lambda subject: subject.subject).items():
        if name:
            scenarios = frozenset(trial.scenario for subject in subjects for trial in subject.trials)
            tool_name = next((key for key in (name, name.rpartition("/")[2]) if key in scenarios_by_tool), None)
            selections.append(ScenarioSelection("tool", name, scenarios, groups_by_subject.get(name, []), tool_name))
    subject_tools = {selection.tool_name for selection in selections}
    return selections + [
        ScenarioSelection("tool", name, frozenset(scenarios), groups_by_tool.get(name, []), name)
        for name, scenarios in scenarios_by_tool.items()
        if name not in subject_tools
    ]


def summarize_scenarios(
    summary: RunSummary, attempts_by_scenario: Mapping[str, Sequence[TrialResult]], scenarios: Collection[str]
) -> RunSummary:
    """Aggregate part of a run. Thresholds apply to whole runs, so the result has none.

    Args:
        summary: The whole run.
        attempts_by_scenario: Its trials and retried attempts.
        scenarios: The ids of the scenarios to include.
    """
    scenario_ids = sorted(scenarios)
    run = summary.run.model_copy(update={"scenarios": scenario_ids, "thresholds": None})
    return RunSummary.from_results(run, [result for name in scenario_ids for result in attempts_by_scenario[name]])


class SelectionTrends:
    """Computes the pass rate trends of any set of scenarios from `history`."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._full_run_points = {
            (point.run.id, point.agent): point for points in history.trends.values() for point in points
        }
        self._outcomes: dict[tuple[str, str], dict[str, str]] = {}

    def build_trends(self, scenarios: Collection[str]) -> dict[str, list[TrendPoint]]:
        """Return the trend of `scenarios` in each series. A filtered run is included if it tried all of them."""
        trends: dict[str, list[TrendPoint]] = {}
        for series, digests in group_by(reversed(self._history.digests), lambda item: item[0].series).items():
            for run, digest in reversed(digests[:MAX_TREND_RUNS]):
                for agent, arm in digest.arms.items():
                    key = (run.id, agent)
                    if key not in self._outcomes:
                        self._outcomes[key] = dict(zip(digest.scenarios, arm.outcomes.split(" "), strict=False))
                    words = list(filter(None, map(self._outcomes[key].get, scenarios)))
                    full_run_point = self._full_run_points.get(key)
                    if words and (full_run_point or len(words) == len(scenarios)):
                        changes = full_run_point.changes if full_run_point else []
                        point = TrendPoint(run, agent, _parse_outcomes(words), None, None, None, None, changes)
                        trends.setdefault(series, []).append(point)
        return trends


def _parse_outcomes(words: list[str]) -> Rate:
    """Return the rate of `words`, each of which has the outcome letters of one scenario."""
    passed, inconclusive = OUTCOME_LETTERS[True], OUTCOME_LETTERS[None]
    tallies = [Tally(word.count(passed), len(word) - word.count(inconclusive)) for word in words]
    return Rate([tally for tally in tallies if tally.decided], "".join(words).count(inconclusive))
