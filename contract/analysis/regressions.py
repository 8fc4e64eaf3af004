"""Detection of regressions from a baseline, confirmed by follow-up trials."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from math import ceil, log
from typing import Literal

from ..results.summary import ExitCode, RunSummary
from ..results.trial import TrialResult
from ..statistics.rates import Tally, sum_tallies
from ..statistics.significance import (
    ALPHA,
    apply_holm_correction,
    compute_rate_difference,
    run_fisher_test,
    run_sign_flip_test,
)
from .baseline import Baseline
from .grouping import group_by, group_by_scenario, tally_results

MAX_FOLLOW_UPS = 20
_MIN_FOLLOW_UP_BATCH = 2
# Either the run's own trials or the follow-ups can confirm a regression, so each gets half of the significance level.
_CONFIRMATION_ALPHA = ALPHA / 2
_CLEARING_LOG_LIKELIHOOD_RATIO = log(1 / 10)
_MAX_NULL_PASS_RATE = 0.9
_REGRESSED_RATE_RATIO = 1 / 4
"""The alternative hypothesis: the pass rate of a regressed scenario, relative to its baseline rate."""

type RegressionState = Literal["suspect", "regressed", "cleared", "unconfirmed", "unmeasured"]
type RepeatRunner = Callable[[str, Sequence[str], int], Sequence[TrialResult]]
"""Takes an agent, scenario IDs and a repeat count; runs those trials and returns their results."""


@dataclass(slots=True)
class RegressionCandidate:
    """A scenario on which an agent's pass rate is below the baseline, or that has no decided trial."""

    scenario: str
    agent: str
    pinned: Tally
    observed: Tally
    edited: bool
    """Whether the scenario's hash differs from the baseline's."""
    state: RegressionState = "suspect"
    follow_ups: list[TrialResult] = field(default_factory=list[TrialResult])

    @property
    def repeated(self) -> Tally:
        """The tally of the follow-up trials."""
        return tally_results(self.follow_ups)

    def update_state(self, candidate_count: int) -> int:
        """Apply Wald's sequential probability ratio test to the follow-ups, and set `state` if the test has ended.

        The run's own trials are excluded, because the candidate was selected for their failures.

        Args:
            candidate_count: The number of candidates under test, for the Bonferroni correction.

        Returns:
            The number of follow-ups to run next, or 0 if the test has ended.
        """
        null_pass_rate = min(_MAX_NULL_PASS_RATE, (self.pinned.passes + 1) / (self.pinned.decided + 2))
        log_ratio_per_failure = log((1 - null_pass_rate * _REGRESSED_RATE_RATIO) / (1 - null_pass_rate))
        passes, decided = self.repeated
        log_ratio = passes * log(_REGRESSED_RATE_RATIO) + (decided - passes) * log_ratio_per_failure
        failures_needed = ceil((log(candidate_count / _CONFIRMATION_ALPHA) - log_ratio) / log_ratio_per_failure)
        inconclusive_count = len(self.follow_ups) - decided
        remaining_count = MAX_FOLLOW_UPS - len(self.follow_ups)
        if failures_needed <= 0:
            self.state = "regressed"
        elif log_ratio <= _CLEARING_LOG_LIKELIHOOD_RATIO:
            self.state = "cleared"
        elif inconclusive_count > decided or remaining_count < failures_needed <= remaining_count + inconclusive_count:
            self.state = "unmeasured"
        elif failures_needed > remaining_count:
            self.state = "unconfirmed"
        else:
            batch_size = max(_MIN_FOLLOW_UP_BATCH, failures_needed) if decided else _MIN_FOLLOW_UP_BATCH
            return min(remaining_count, batch_size)
        return 0


@dataclass(frozen=True, slots=True)
class SuiteRegression:
    """A significant drop in an agent's pass rate across the suite, as when every scenario becomes slightly flakier."""

    agent: str
    pinned: Tally
    observed: Tally
    repeated: Tally
    """The tally of the confirmation run."""
    state: RegressionState


@dataclass(frozen=True, slots=True)
class RegressionReport:
    """The outcome of testing a run against a baseline."""

    candidates: list[RegressionCandidate]
    suite_regressions: list[SuiteRegression]
    vanished: list[str]
    """The scenarios that passed in the baseline and are no longer in the suite."""
    unguarded: list[str]
    """The scenarios that did not pass, and have no pass in the baseline to regress from."""
    skipped: list[str]
    """The scenarios that passed in the baseline and that this run's filters excluded."""
    checked: int
    """The number of scenarios that were compared with the baseline."""

    @property
    def exit_code(self) -> ExitCode:
        states = {regression.state for regression in (*self.candidates, *self.suite_regressions)}
        if self.vanished or "regressed" in states:
            return ExitCode.FAILED
        if "unmeasured" in states or not self.checked:
            return ExitCode.UNMEASURED
        return ExitCode.OK


def find_regressions(
    baseline: Baseline, summary: RunSummary, suite_scenarios: Collection[str], run_repeats: RepeatRunner
) -> RegressionReport:
    """Test a run against a baseline.

    Args:
        baseline: The pinned tallies.
        summary: The run under test.
        suite_scenarios: The IDs of all scenarios in the suite, regardless of the run's filters.
        run_repeats: Called to run follow-up trials, until the test of every candidate has ended.
    """
    run = summary.run
    agents = run.unchanged_agents
    results_by_scenario_and_agent = group_by(summary.trials, lambda result: (result.scenario, result.agent))
    pinned_by_agent = {
        agent: baseline.get_tallies(pinned_agent) for agent, pinned_agent in baseline.match_agents(agents).items()
    }
    compared: list[RegressionCandidate] = []
    unguarded: list[str] = []
    for scenario in run.scenarios:
        for agent in agents:
            results = results_by_scenario_and_agent.get((scenario, agent), [])
            pinned = pinned_by_agent.get(agent, {}).get(scenario)
            if pinned and pinned.passes:
                is_edited = any(result.scenario_hash != baseline.scenarios[scenario].hash for result in results)
                compared.append(RegressionCandidate(scenario, agent, pinned, tally_results(results), is_edited))
            elif any(result.verdict != "pass" for result in results):
                unguarded.append(scenario)

    candidates = _select_candidates(compared)
    _run_follow_ups([candidate for candidate in candidates if candidate.state == "suspect"], run_repeats)

    suite_regressions: list[SuiteRegression] = []
    # After one confirmed regression, running the whole suite again could not change the exit code.
    if all(candidate.state != "regressed" for candidate in candidates):
        for agent, pinned_tallies in pinned_by_agent.items():
            observed_tallies = {
                scenario: tally_results(results_by_scenario_and_agent.get((scenario, agent), []))
                for scenario in run.scenarios
            }
            if regression := _find_suite_regression(agent, pinned_tallies, observed_tallies, run.repeats, run_repeats):
                suite_regressions.append(regression)

    run_scenarios = set(run.scenarios)
    absent = [
        scenario for scenario, pinned in baseline.scenarios.items() if scenario not in run_scenarios and pinned.has_pass
    ]
    return RegressionReport(
        candidates=candidates,
        suite_regressions=suite_regressions,
        vanished=[scenario for scenario in absent if scenario not in suite_scenarios],
        unguarded=list(dict.fromkeys(unguarded)),
        skipped=[scenario for scenario in absent if scenario in suite_scenarios],
        checked=len({candidate.scenario for candidate in compared}),
    )


def _select_candidates(compared: Sequence[RegressionCandidate]) -> list[RegressionCandidate]:
    """Return the items whose rate dropped or is unknown. A drop that is already significant is marked as regressed."""
    p_values = [run_fisher_test([(item.pinned, item.observed)]) if item.observed.decided else 1 for item in compared]
    candidates: list[RegressionCandidate] = []
    for item, p_value in zip(compared, apply_holm_correction(p_values), strict=True):
        if not item.observed.decided or compute_rate_difference((item.pinned, item.observed)) < 0:
            if p_value < _CONFIRMATION_ALPHA:
                item.state = "regressed"
            candidates.append(item)
    return candidates


def _run_follow_ups(candidates: Sequence[RegressionCandidate], run_repeats: RepeatRunner) -> None:
    """Run batches of follow-up trials until every candidate has a final state."""
    for agent, pending in group_by(candidates, lambda candidate: candidate.agent).items():
        while True:
            batch_sizes = [candidate.update_state(len(candidates)) for candidate in pending]
            pending = [candidate for candidate in pending if candidate.state == "suspect"]
            if not pending:
                break
            repeat_count = min(size for size in batch_sizes if size)
            scenarios = [candidate.scenario for candidate in pending]
            results_by_scenario = group_by_scenario(run_repeats(agent, scenarios, repeat_count))
            for candidate in pending:
                if candidate.scenario in results_by_scenario:
                    candidate.follow_ups += results_by_scenario[candidate.scenario]
                else:
                    candidate.state = "unmeasured"
            pending = [candidate for candidate in pending if candidate.state == "suspect"]


def _find_suite_regression(
    agent: str,
    pinned: Mapping[str, Tally],
    observed: Mapping[str, Tally],
    repeat_count: int,
    run_repeats: RepeatRunner,
) -> SuiteRegression | None:
    """Test for a drop from `pinned` to `observed` across all scenarios, and confirm it with a second run."""
    scenarios = [scenario for scenario in observed if scenario in pinned]

    def has_significant_drop(tallies: Mapping[str, Tally], alpha: float) -> bool:
        differences = [
            compute_rate_difference((pinned[scenario], tallies[scenario]))
            for scenario in scenarios
            if tallies[scenario].decided
        ]
        return sum(differences) < 0 and run_sign_flip_test(differences) < alpha

    if not has_significant_drop(observed, ALPHA):
        return None
    results_by_scenario = group_by_scenario(run_repeats(agent, scenarios, repeat_count))
    repeated = {scenario: tally_results(results_by_scenario.get(scenario, [])) for scenario in scenarios}
    state: RegressionState
    # The first run fixed the direction, so the confirmation is a one-sided test.
    if has_significant_drop(repeated, 2 * ALPHA):
        state = "regressed"
    elif any(not tally.decided for tally in repeated.values()):
        state = "unmeasured"
    else:
        state = "unconfirmed"
    return SuiteRegression(
        agent=agent,
        pinned=sum_tallies(pinned[scenario] for scenario in scenarios),
        observed=sum_tallies(observed[scenario] for scenario in scenarios),
        repeated=sum_tallies(repeated.values()),
        state=state,
    )
