"""Enforces `--max-cost` without killing a trial that has already incurred cost."""

import threading
from collections import Counter, defaultdict

from ...contract import TrialResult
from ..planning.trial_cost import get_result_cost

_MAX_UNPRICED_TRIALS = 3
_TOLERANCE_USD = 1e-9
_UNKNOWN_COST_REASON = (
    "reports neither a cost nor the tokens of a model with a known price, so --max-cost cannot be enforced"
)

type _TrialKey = tuple[str, str, int]


class CostBudget:
    """Admits trials while their expected cost fits within `limit_usd`.

    Each running trial reserves the highest cost observed for its agent. A trial starts only if
    `spent_usd + reserved_usd <= limit_usd`, its own reservation included. The caller must serialize `try_reserve`
    and `release_reservation`. Consecutive runs can share one budget.

    A few cheap trials say little about other scenarios. A scenario without a known cost therefore starts only if its
    agent has fewer running trials than scenarios with one, so the concurrency starts at 1 and doubles.

    Attributes:
        spent_usd: The cost of the trials that have their final result.
    """

    def __init__(self, limit_usd: float) -> None:
        self.limit_usd = limit_usd
        self.spent_usd = 0.0
        self._max_cost_by_agent: dict[str, float] = {}
        self._running_counts: Counter[str] = Counter()
        self._priced_scenarios: defaultdict[str, set[str]] = defaultdict(set)
        """For each agent, the scenarios whose cost has been observed."""
        self._unpriced_counts: Counter[str] = Counter()
        self._attempt_costs: defaultdict[_TrialKey, dict[int, float]] = defaultdict(dict)
        """For each running trial, its cost by attempt number."""
        self._reference_run_ids: set[str] = set()
        self._attempt_lock = threading.Lock()

    @property
    def is_exhausted(self) -> bool:
        """Whether the limit is reached, counting the finished attempts of running trials."""
        with self._attempt_lock:
            running_usd = sum(cost for costs in self._attempt_costs.values() for cost in costs.values())
            return self.spent_usd + running_usd >= self.limit_usd

    def add_cost(self, cost_usd: float) -> None:
        """Count `cost_usd`, which belongs to no running trial. Any thread may call this."""
        with self._attempt_lock:
            self.spent_usd += cost_usd

    def try_reserve(self, agent_name: str, scenario_id: str) -> bool:
        """Reserve the cost of one trial of `agent_name` on `scenario_id`, and return whether it may start."""
        reserved_usd = sum(self._max_cost_by_agent.get(name, 0) * count for name, count in self._running_counts.items())
        committed_usd = self.spent_usd + reserved_usd
        if agent_name in self._max_cost_by_agent:
            can_start = committed_usd + self._max_cost_by_agent[agent_name] <= self.limit_usd + _TOLERANCE_USD
        else:
            can_start = committed_usd < self.limit_usd
        priced_scenarios = self._priced_scenarios[agent_name]
        if scenario_id not in priced_scenarios and self._running_counts[agent_name] >= max(len(priced_scenarios), 1):
            return False
        if can_start:
            self._running_counts[agent_name] += 1
        return can_start

    def record_attempt(self, result: TrialResult) -> None:
        """Record the cost of the attempt that produced `result`, replacing any earlier value for that attempt."""
        cost = get_result_cost(result)
        # An agent that was killed or crashed may not have reported the cost of the requests that it made.
        if result.usage.cost_usd is None and (result.usage.input_tokens or not result.fault):
            cost = max(cost, self._max_cost_by_agent.get(result.agent, 0))
        with self._attempt_lock:
            self._attempt_costs[_get_trial_key(result)][result.attempt] = cost
            for actor_run_id, reference_usd in (result.reference_costs_usd or {}).items():
                if actor_run_id not in self._reference_run_ids:
                    self._reference_run_ids.add(actor_run_id)
                    self.spent_usd += reference_usd

    def release_reservation(self, result: TrialResult) -> str | None:
        """Replace a trial's reservation with its actual cost, given its final `result`.

        Returns:
            The reason to stop the trial's agent if its cost cannot be determined, else None.
        """
        agent_name = result.agent
        self.record_attempt(result)  # The final result also has the judge's cost.
        with self._attempt_lock:
            cost = sum(self._attempt_costs.pop(_get_trial_key(result)).values())
        self._running_counts[agent_name] -= 1

        max_cost = self._max_cost_by_agent.get(agent_name, 0)
        is_priced = result.usage.cost_usd is not None
        self.add_cost(cost)
        if is_priced and not result.fault:
            self._priced_scenarios[agent_name].add(result.scenario)

        if agent_name in self._max_cost_by_agent or (is_priced and not result.fault):
            self._max_cost_by_agent[agent_name] = max(cost, max_cost)
            # Charge the earlier unpriced trials at the first known cost.
            self.add_cost(self._unpriced_counts.pop(agent_name, 0) * cost)
        elif not result.fault:
            self._unpriced_counts[agent_name] += 1
            if result.ending == "completed" or self._unpriced_counts[agent_name] == _MAX_UNPRICED_TRIALS:
                return f"it {_UNKNOWN_COST_REASON}"
        unpriced_model = _find_unpriced_model(result)
        return unpriced_model and f"{unpriced_model} {_UNKNOWN_COST_REASON}"


def _find_unpriced_model(result: TrialResult) -> str | None:
    """Describe the simulated user or judge of `result` whose cost is unknown, if there is one."""
    if result.user_usage and result.user_usage.cost_usd is None:
        return f"the simulated user of {result.scenario}"
    votes = result.judgement.votes if result.judgement else None
    return next((f"the judge {vote.model}" for vote in votes or () if vote.unpriced), None)


def _get_trial_key(result: TrialResult) -> _TrialKey:
    return result.scenario, result.agent, result.trial
