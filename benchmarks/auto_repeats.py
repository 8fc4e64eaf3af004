"""Simulates how many trials `--repeats auto` saves. Prints the table in docs/reference/statistics.md."""

import argparse
import random
from statistics import fmean
from typing import NamedTuple

from trace_evals.contract.statistics.stopping import (
    DEFAULT_MAX_TRIALS,
    DEFAULT_THRESHOLD,
    INITIAL_TRIAL_COUNT,
    StoppingRule,
)

RULE = StoppingRule(DEFAULT_THRESHOLD, DEFAULT_MAX_TRIALS)
# The true pass rate of each scenario, by table row.
SUITES = {
    "All at 99%": [0.99] * 24,
    "18 at 99%, 3 at 60%, 3 at 5%": [0.99] * 18 + [0.6] * 3 + [0.05] * 3,
    "Half at 99%, half at 5%": [0.99, 0.05] * 12,
    "All at 80%, on the threshold": [0.8] * 24,
}


class Simulation(NamedTuple):
    """The trial outcomes of one scenario, whether the rule reached a decision, and whether that decision is wrong."""

    outcomes: list[bool]
    is_decided: bool
    is_wrong: bool


def simulate_scenario(pass_rate: float, rng: random.Random) -> Simulation:
    """Draw trials that pass with probability `pass_rate` until the stopping rule ends the scenario."""
    outcomes: dict[int, bool] = {}
    while (status := RULE.compute_status(outcomes)).state == "open":
        for number in range(len(outcomes) + 1, status.required_trials + 1):
            outcomes[number] = rng.random() < pass_rate
    is_wrong_by_state = {"above": pass_rate * 100 <= RULE.threshold, "below": pass_rate * 100 >= RULE.threshold}
    is_decided = status.state in is_wrong_by_state
    return Simulation(list(outcomes.values()), is_decided, is_decided and is_wrong_by_state[status.state])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=500)
    rounds = parser.parse_args().rounds
    rng = random.Random(1)
    for name, pass_rates in SUITES.items():
        simulations = [simulate_scenario(pass_rate, rng) for _ in range(rounds) for pass_rate in pass_rates]
        mean_trial_count = fmean(len(simulation.outcomes) for simulation in simulations)
        saving = 1 - mean_trial_count / RULE.max_trials
        decided_rate = fmean(simulation.is_decided for simulation in simulations)
        error_rate = fmean(simulation.is_wrong for simulation in simulations)
        reported_rate = fmean(
            passed for simulation in simulations for passed in simulation.outcomes[:INITIAL_TRIAL_COUNT]
        )
        pooled_rate = fmean(passed for simulation in simulations for passed in simulation.outcomes)
        proportions = (saving, decided_rate, error_rate, fmean(pass_rates), reported_rate, pooled_rate)
        print(f"| {name} | {mean_trial_count:.1f} | {' | '.join(f'{value:.1%}' for value in proportions)} |")


if __name__ == "__main__":
    main()
