"""Simulates the error rates of `compare` and `run --baseline`. Prints the tables in docs/reference/statistics.md."""

import argparse
import random
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from trace_evals.contract import ExitCode, RunSummary, TrialResult
from trace_evals.contract.analysis.baseline import Baseline
from trace_evals.contract.analysis.comparison import compare_results
from trace_evals.contract.analysis.comparison_result import TOO_FEW
from trace_evals.contract.analysis.regressions import find_regressions

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from support.builders.results import make_run, sample_results

type PassRates = dict[str, float]

RNG = random.Random(1)


def sample_subjects(pass_rates: PassRates, subject_count: int, repeats: int) -> list[TrialResult]:
    """Simulate a run at `pass_rates` whose scenarios are divided evenly among `subject_count` subjects."""
    scenarios = list(pass_rates.items())
    return [
        result
        for index in range(subject_count)
        for result in sample_results(dict(scenarios[index::subject_count]), repeats, RNG, subject=f"tool{index}")
    ]


def simulate_comparisons(scenario_count: int, subject_count: int, repeats: int, rounds: int) -> str:
    """Compare two runs of an unchanged suite `rounds` times. Return the false positive rates as table cells."""
    counts = Counter(overall=0, subject=0, scenario=0, anywhere=0)
    for _ in range(rounds):
        pass_rates = {f"s{number}": RNG.betavariate(2, 1) for number in range(scenario_count)}
        comparison = compare_results(*(sample_subjects(pass_rates, subject_count, repeats) for _ in "ab"))
        positives = {
            "overall": comparison.verdict != TOO_FEW,
            "subject": any(change.verdict != TOO_FEW for change in comparison.subjects),
            "scenario": any(change.verdict != TOO_FEW for change in comparison.scenarios),
        }
        counts.update(positives | {"anywhere": any(positives.values())})
    return " | ".join(f"{count / rounds:.1%}" for count in counts.values())


def simulate_baseline_checks(before: PassRates, after: PassRates, pinned_repeats: int, rounds: int) -> str:
    """Check a run at the rates `after` against a baseline at the rates `before`, `rounds` times.

    Returns:
        A table cell with the proportion of failed checks and the mean number of follow-up trials.
    """

    def sample_summary(pass_rates: PassRates, repeats: int) -> RunSummary:
        results = sample_results(pass_rates, repeats, RNG)
        return RunSummary.from_results(make_run(results), results)

    def repeat_scenarios(agent: str, scenarios: Sequence[str], repeats: int) -> list[TrialResult]:
        return sample_results({name: after[name] for name in scenarios}, repeats, RNG)

    failure_count = 0
    follow_up_count = 0
    for _ in range(rounds):
        baseline = Baseline.from_summary(sample_summary(before, pinned_repeats))
        report = find_regressions(baseline, sample_summary(after, 1), after, repeat_scenarios)
        failure_count += report.exit_code != ExitCode.OK
        follow_up_count += sum(len(candidate.follow_ups) for candidate in report.candidates)
    return f"{failure_count / rounds:.1%} ({follow_up_count / rounds:.1f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=1000)
    rounds = parser.parse_args().rounds
    for shape in ((2, 1, 20), (5, 5, 5), (8, 1, 1), (24, 4, 1), (24, 12, 3), (24, 4, 5), (24, 8, 10), (50, 10, 5)):
        print(f"| {' | '.join(map(str, shape))} | {simulate_comparisons(*shape, rounds)} |")
    RNG.seed(1)
    stable = {f"s{number}": 0.95 for number in range(24)}
    flaky = dict.fromkeys(stable, 0.7)
    for name, before, after in (
        ("Unchanged, at 95%", stable, stable),
        ("Unchanged, at 70%", flaky, flaky),
        ("A broken tool with two scenarios", stable, stable | {"s0": 0, "s1": 0}),
        ("A broken tool with one scenario", stable, stable | {"s0": 0}),
        ("One scenario dropped to 50%", stable, stable | {"s0": 0.5}),
        ("All dropped to 70%", stable, flaky),
    ):
        cells = [simulate_baseline_checks(before, after, repeats, rounds) for repeats in (1, 3, 10)]
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
