"""Estimates the cost of a planned run from earlier trials."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from ...backend import Store
from ...backend.storage.history import ScenarioAgentKey, TrialHistoryRow, load_latest_trials
from ...contract import Run
from .history import iter_comparable_runs
from .job import Job
from .trial_cost import sum_trial_cost


class CostEstimate(NamedTuple):
    """The expected cost of a run, and how many trials were priced by each method."""

    cost_usd: float | None
    """The total of `sum_trial_cost` over the priced trials. None if no trial could be priced."""
    from_history: int
    """Trials priced from the same agent on the same scenario."""
    from_average: int
    """Trials priced from the same agent's mean on other scenarios."""
    unpriced: int


def estimate_run_cost(store: Store, run: Run, jobs: Sequence[Job]) -> CostEstimate:
    """Estimate the cost of the `jobs` of `run` from the latest priced trials in `store`."""
    job_counts = Counter((job.task.scenario.id, job.agent.name) for job in jobs)
    known_costs = _load_mean_costs(store, run, run.scenarios)
    has_unknown_costs = not job_counts.keys() <= known_costs.keys()
    agent_means = _compute_agent_means(store, run, known_costs) if has_unknown_costs else {}

    total_usd = 0.0
    history_count = 0
    average_count = 0
    for key, job_count in job_counts.items():
        _, agent_name = key
        if key in known_costs:
            total_usd += known_costs[key] * job_count
            history_count += job_count
        elif agent_name in agent_means:
            total_usd += agent_means[agent_name] * job_count
            average_count += job_count
    unpriced_count = len(jobs) - history_count - average_count
    is_unknown = bool(jobs) and unpriced_count == len(jobs)
    return CostEstimate(None if is_unknown else total_usd, history_count, average_count, unpriced_count)


def _compute_agent_means(store: Store, run: Run, known_costs: dict[ScenarioAgentKey, float]) -> dict[str, float]:
    """Return each agent's mean cost over the scenarios of `run` and of the latest comparable run."""
    costs = known_costs
    if latest_run := next(iter_comparable_runs(store, run), None):
        costs = _load_mean_costs(store, run, latest_run.scenarios) | known_costs
    costs_by_agent: dict[str, list[float]] = {}
    for (_, agent_name), cost in costs.items():
        costs_by_agent.setdefault(agent_name, []).append(cost)
    return {agent_name: fmean(agent_costs) for agent_name, agent_costs in costs_by_agent.items()}


def _load_mean_costs(store: Store, run: Run, scenario_ids: Sequence[str]) -> dict[ScenarioAgentKey, float]:
    def get_expected_cost(trial: TrialHistoryRow) -> float:
        return sum_trial_cost(
            agent_usd=trial.agent_usd,
            user_usd=trial.user_usd,
            actor_usd=trial.actor_usd,
            judge_usd=trial.judge_usd if run.judges else None,
            is_replayed=run.replayed,
        )

    runs = iter_comparable_runs(store, run)
    latest_trials = load_latest_trials(store, runs, scenario_ids, run.agents, only_priced=True)
    return {key: fmean(map(get_expected_cost, trials)) for key, trials in latest_trials.items() if trials}
