"""The live runs that precede a run: trends for each series, and the recent results of each scenario."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Literal, NamedTuple

from ...backend.storage import MAIN_SERIES, Store
from ...contract import Rate, Run, RunSummary
from ...contract.analysis.comparison import ScenarioVersion, SpecLookup, is_scenario_edited
from .run_cache import RunDigest, load_run_digest

DAY_MS = 86_400_000
WINDOW_DAYS = 90
MAX_SERIES = 6
MAX_UNSAMPLED_RUNS = 30
"""A trend contains this many of the newest runs. Of older runs, it contains the last of each day."""
MAX_RECENT_RESULTS = 12
MIN_FLAKY_FLIPS = 3
"""Two flips between passing and failing may be a regression and its fix."""
# Filtered runs are added to the recent results only until this many runs are selected.
_MAX_RECENT_RUNS = 60


class TrendChange(NamedTuple):
    """A difference from the previous trend point that can explain a change in the rate."""

    kind: Literal["model", "judge", "scenario", "setup"]
    text: str


@dataclass(frozen=True, slots=True)
class TrendPoint:
    """The aggregates of one agent in one full run."""

    run: Run
    agent: str
    rate: Rate
    found: Rate | None
    works: Rate | None
    cost_usd: float | None
    median_seconds: float | None
    changes: list[TrendChange]


class RecentResult(NamedTuple):
    """The trial counts of one scenario in one run, over all arms."""

    run: Run
    passes: int
    failures: int
    inconclusive: int
    edited: bool
    """Whether the scenario was edited since its previous result."""


@dataclass(frozen=True, slots=True)
class History:
    """The history of a reported run. All lists are oldest first, and end no later than that run."""

    trends: dict[str, list[TrendPoint]]
    """Keyed by series. Only full runs are included."""
    recent: dict[str, list[RecentResult]]
    """Keyed by scenario, within the run's series. A filtered run is included for the scenarios that it ran."""
    digests: list[tuple[Run, RunDigest]]
    """The runs that `trends` and `recent` are built from."""

    def aggregate_recent_results(self, scenarios: Iterable[str]) -> list[RecentResult]:
        """Return the recent results of `scenarios`, summed for each run."""
        results_by_run: dict[str, list[RecentResult]] = {}
        for scenario in scenarios:
            for result in self.recent.get(scenario, ()):
                results_by_run.setdefault(result.run.id, []).append(result)
        groups = sorted(results_by_run.values(), key=lambda results: (results[0].run.started_at, results[0].run.id))
        return [
            RecentResult(
                run=results[0].run,
                passes=sum(result.passes for result in results),
                failures=sum(result.failures for result in results),
                inconclusive=sum(result.inconclusive for result in results),
                edited=any(result.edited for result in results),
            )
            for results in groups[-MAX_RECENT_RESULTS:]
        ]


def find_flaky_scenarios(summary: RunSummary, history: History) -> set[str]:
    """Return the ids of flaky scenarios.

    A scenario is flaky if one agent both passed and failed it in `summary`, or if it has flipped between passing and
    failing at least `MIN_FLAKY_FLIPS` times in `history` since it was last edited.
    """
    outcomes = {(trial.scenario, trial.agent, trial.passed) for trial in summary.every_trial if not trial.variant}
    flaky = {scenario for scenario, agent, passed in outcomes if passed and (scenario, agent, False) in outcomes}
    for scenario, results in history.recent.items():
        last_edit_index = max((index for index, result in enumerate(results) if result.edited), default=0)
        run_passed = [not result.failures for result in results[last_edit_index:] if result.passes or result.failures]
        if sum(before != after for before, after in pairwise(run_passed)) >= MIN_FLAKY_FLIPS:
            flaky.add(scenario)
    return flaky


def is_live(run: Run) -> bool:
    """Return whether `run` is neither a rehearsal, a replay nor an import."""
    return not (run.rehearsal or run.replayed or run.imported)


def list_live_runs_until(store: Store, last_run: Run) -> list[Run]:
    """Return the suite's live runs in `store` from the `WINDOW_DAYS` that end with `last_run`, newest first."""
    runs = store.list_runs_until(last_run, since_ms=last_run.started_at - WINDOW_DAYS * DAY_MS)
    return [run for run in runs if is_live(run)]


def load_history(store: Store, summary: RunSummary) -> History:
    """Return the history in `store` of the run of `summary`."""
    current_run = summary.run
    runs = list_live_runs_until(store, current_run)
    get_spec = cache(store.get_scenario)
    digests: dict[str, RunDigest] = {}
    if is_live(current_run):
        digests[current_run.id] = load_run_digest(store, current_run, summary)

    def load_digests(newest_first: list[Run]) -> list[tuple[Run, RunDigest]]:
        """Pair each run with its digest, oldest first."""
        for run in newest_first:
            if run.id not in digests:
                digests[run.id] = load_run_digest(store, run)
        return [(run, digests[run.id]) for run in reversed(newest_first)]

    full_runs_by_series: dict[str, list[Run]] = {current_run.series: [], MAIN_SERIES: []}
    for run in runs:
        if run.is_full and (run.series in full_runs_by_series or len(full_runs_by_series) < MAX_SERIES):
            full_runs_by_series.setdefault(run.series, []).append(run)
    trends: dict[str, list[TrendPoint]] = {}
    for series, full_runs in full_runs_by_series.items():
        if points := _build_trend(load_digests(_downsample_runs(full_runs)), get_spec):
            trends[series] = points
    recent_runs = _select_recent_runs([run for run in runs if run.series == current_run.series], current_run)
    recent_results = _build_recent_results(load_digests(recent_runs), get_spec)
    return History(trends, recent_results, [(run, digests[run.id]) for run in reversed(runs) if run.id in digests])


def _downsample_runs(runs: list[Run]) -> list[Run]:
    last_run_by_day = {run.started_at // DAY_MS: run for run in reversed(runs[MAX_UNSAMPLED_RUNS:])}
    return runs[:MAX_UNSAMPLED_RUNS] + list(reversed(last_run_by_day.values()))


def _select_recent_runs(runs: list[Run], current_run: Run) -> list[Run]:
    """Return enough of the newest `runs` for every scenario's recent results, even if many are filtered runs."""
    scenario_ids = set(current_run.scenarios)
    selected: list[Run] = []
    full_run_count = 0
    for run in runs:
        if full_run_count == MAX_RECENT_RESULTS:
            break
        if run.is_full:
            selected.append(run)
            full_run_count += 1
        elif len(selected) < _MAX_RECENT_RUNS and not scenario_ids.isdisjoint(run.scenarios):
            selected.append(run)
    return selected


def _build_recent_results(
    run_digests: list[tuple[Run, RunDigest]], get_spec: SpecLookup
) -> dict[str, list[RecentResult]]:
    results_by_scenario: dict[str, list[RecentResult]] = {}
    previous_versions: dict[str, ScenarioVersion] = {}
    for run, digest in run_digests:
        for scenario, (_, passes, failures, inconclusive) in digest.scenarios.items():
            version = digest.get_version(scenario)
            edited = is_scenario_edited(previous_versions.get(scenario, version), version, get_spec)
            previous_versions[scenario] = version
            result = RecentResult(run, passes, failures, inconclusive, edited)
            results_by_scenario.setdefault(scenario, []).append(result)
    return {scenario: results[-MAX_RECENT_RESULTS:] for scenario, results in results_by_scenario.items()}


def _build_trend(run_digests: list[tuple[Run, RunDigest]], get_spec: SpecLookup) -> list[TrendPoint]:
    points: list[TrendPoint] = []
    previous_by_agent: dict[str, RunDigest] = {}
    for run, digest in run_digests:
        for agent, arm in digest.arms.items():
            # Like a filtered run, an interrupted run covers only some scenarios.
            if not arm.covers_run:
                continue
            previous = previous_by_agent.get(agent)
            previous_by_agent[agent] = digest
            rates = {name: rate.to_rate() for name, rate in arm.rates.items()}
            point = TrendPoint(
                run=run,
                agent=agent,
                rate=rates["pass"],
                found=rates.get("found"),
                works=rates.get("works"),
                cost_usd=arm.cost_usd,
                median_seconds=arm.median_secs,
                changes=list(_find_changes(previous, digest, agent, get_spec)) if previous else [],
            )
            points.append(point)
    return points


def _find_changes(old: RunDigest, new: RunDigest, agent: str, get_spec: SpecLookup) -> Iterator[TrendChange]:
    old_arm = old.arms[agent]
    new_arm = new.arms[agent]
    if old_arm.model and new_arm.model and old_arm.model != new_arm.model:
        yield TrendChange("model", f"{agent}: model {old_arm.model} → {new_arm.model}")
    if old_arm.agent_version and new_arm.agent_version and old_arm.agent_version != new_arm.agent_version:
        yield TrendChange("model", f"{agent}: version {old_arm.agent_version} → {new_arm.agent_version}")
    if old.judges != new.judges:
        yield TrendChange("judge", f"judge {', '.join(old.judges) or 'none'} → {', '.join(new.judges) or 'none'}")
    elif old.judge_versions != new.judge_versions:
        yield TrendChange("judge", "the judge's rubric or prompt changed")
    common_ids = old.scenarios.keys() & new.scenarios.keys()
    edited_ids = {
        scenario
        for scenario in common_ids
        if is_scenario_edited(old.get_version(scenario), new.get_version(scenario), get_spec)
    }
    if any(old.task_hashes[scenario] != new.task_hashes[scenario] for scenario in common_ids - edited_ids):
        yield TrendChange("setup", "mock tools, servers, fixtures or agent settings changed")
    counts = {
        "added": len(new.scenarios) - len(common_ids),
        "removed": len(old.scenarios) - len(common_ids),
        "edited": len(edited_ids),
    }
    if descriptions := [f"{count} {change}" for change, count in counts.items() if count]:
        yield TrendChange("scenario", f"scenarios: {', '.join(descriptions)}")
