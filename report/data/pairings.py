"""The comparisons in a report: each agent against its previous run and the first agent, and each variant's arm."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cache
from itertools import islice

from ...backend.storage import Store
from ...contract import Run, TrialResult
from ...contract.analysis.comparison import compare_results
from ...contract.analysis.comparison_result import Comparison
from ...contract.analysis.grouping import group_by, group_by_scenario
from ...contract.analysis.skill_arms import compare_skill_arms
from .redaction import redact_summary
from .report import Report

MAX_LISTED_RUNS = 5


@dataclass(frozen=True, slots=True)
class Pairing:
    """A comparison of B, an arm of the reported run, against A."""

    a: list[TrialResult]
    b: list[TrialResult]
    previous_run: Run | None
    """The earlier run that A is from. None if A is another arm of the same run."""
    comparison: Comparison

    @property
    def is_over_time(self) -> bool:
        """Whether A is from an earlier run."""
        return self.previous_run is not None

    def select_examples(self, max_count: int) -> dict[str, tuple[TrialResult, TrialResult]]:
        """For up to `max_count` scenarios that flipped, return a trial of A and a trial of B that show the change."""
        a_by_scenario = group_by(self.a, lambda trial: trial.scenario)
        b_by_scenario = group_by(self.b, lambda trial: trial.scenario)
        return {
            change.name: (
                _find_decided_trial(a_by_scenario[change.name], passed=change.difference < 0),
                _find_decided_trial(b_by_scenario[change.name], passed=change.difference > 0),
            )
            for change in self.comparison.flipped[:max_count]
        }


class SelectionComparer:
    """Compares some scenarios of `report` with their earlier results in `store`, as `evals compare --subject` does.

    In each method, `scenarios` are the ids of the selection, and None selects the whole run.
    """

    def __init__(self, report: Report, store: Store) -> None:
        self._report = report
        self._store = store
        self._earlier_runs = report.earlier_runs
        self._get_spec = cache(store.get_scenario)
        self._current_trials = group_by_scenario(report.summary.trials)
        self._load_earlier_trials = cache(self._read_earlier_trials)

    def list_earlier_runs(self, scenarios: Collection[str] | None = None) -> list[Run]:
        """Return the newest earlier runs that include any of `scenarios`, and the default of `compare`."""
        selection = self._resolve_selection(scenarios)
        runs = list(islice(self._earlier_runs.iter_runs(selection), MAX_LISTED_RUNS))
        previous = self._earlier_runs.find_previous(selection)
        return [*runs, previous.run] if previous and previous.run not in runs else runs

    def compare(
        self, scenarios: Collection[str] | None = None, agent: str | None = None, run_id: str | None = None
    ) -> Pairing | None:
        """Return the comparison with an earlier run, or None if either side has no trial.

        Args:
            scenarios: The selection.
            agent: The only agent to compare. By default, all that both runs have.
            run_id: Any stored run of the suite. By default, that of the selection's previous results.
        """
        selection = self._resolve_selection(scenarios)
        previous = self._earlier_runs.load_summary(run_id) if run_id else self._earlier_runs.find_previous(selection)
        if previous is None:
            return None
        run = self._report.summary.run
        earlier_trials = self._load_earlier_trials(previous.run.id)
        # For a full run, the scenarios that only the earlier run has are reported as removed.
        earlier_selection = earlier_trials if scenarios is None and run.is_full else selection
        a = _select_trials(earlier_trials, earlier_selection, [agent] if agent else previous.run.unchanged_agents)
        b = _select_trials(self._current_trials, selection, [agent] if agent else run.unchanged_agents)
        if {trial.agent for trial in a}.isdisjoint(trial.agent for trial in b):
            return None
        return Pairing(a, b, previous.run, compare_results(a, b, get_spec=self._get_spec))

    def build_pairings(self, scenarios: Collection[str] | None = None) -> list[Pairing]:
        """Return each agent's comparison with its previous results and with the first agent, and each variant's."""
        run = self._report.summary.run
        selection = set(self._resolve_selection(scenarios))
        current = group_by(_select_trials(self._current_trials, selection, run.agents), lambda trial: trial.agent)
        agents = [agent for agent in run.unchanged_agents if agent in current]
        pairings = [pairing for agent in agents if (pairing := self.compare(scenarios, agent))]
        skill_arms = run.skill_arms
        arm_pairs = [(skill_arms.get(agent, agents[0]), agent) for agent in agents[1:]]
        arm_pairs += [(arm.agent, name) for name, arm in (run.variants or {}).items()]
        for a, b in arm_pairs:
            if a in current and b in current:
                if b in skill_arms:
                    comparison = compare_skill_arms(current[a], current[b], is_judged=self._report.summary.is_judged)
                else:
                    comparison = compare_results(current[a], current[b])
                pairings.append(Pairing(current[a], current[b], None, comparison))
        return pairings

    def _resolve_selection(self, scenarios: Collection[str] | None) -> Collection[str]:
        return self._report.summary.run.scenarios if scenarios is None else scenarios

    def _read_earlier_trials(self, run_id: str) -> dict[str, list[TrialResult]]:
        summary = self._earlier_runs.load_summary(run_id)
        if not self._report.has_trace_text:
            summary = redact_summary(summary, self._store)
        return group_by_scenario(summary.trials)


def build_pairings(report: Report, store: Store, scenarios: Collection[str] | None = None) -> list[Pairing]:
    """Return the result of `SelectionComparer.build_pairings` for `scenarios` of `report`, which is in `store`."""
    return SelectionComparer(report, store).build_pairings(scenarios)


def _select_trials(
    trials_by_scenario: dict[str, list[TrialResult]], scenarios: Iterable[str], agents: list[str]
) -> list[TrialResult]:
    selection = set(scenarios)
    return [
        trial
        for scenario, trials in trials_by_scenario.items()
        if scenario in selection
        for trial in trials
        if trial.agent in agents
    ]


def _find_decided_trial(trials: list[TrialResult], *, passed: bool) -> TrialResult:
    return next(trial for trial in trials if trial.verdict != "inconclusive" and (trial.verdict == "pass") == passed)
