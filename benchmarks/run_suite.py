"""Times trace-evals and its peers, and prints each ratio against its target. `make bench` runs it."""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from timing import Timing, measure_medians
from workload_runner import PEERS, WorkloadRunner

# Peak memory counts as constant if it stays within this factor.
MAX_MEMORY_RATIO = 1.1

type Benchmark = Callable[[], Timing]


def format_row(*cells: object) -> str:
    """Return a Markdown table row of `cells`, padded to the table's seven columns."""
    return "| " + " | ".join(str(cell) for cell in (*cells, *[""] * (7 - len(cells)))) + " |"


def format_speedup_row(label: str, timing: Timing, peer_label: str, peer_timing: Timing, min_speedup: float) -> str:
    """Return a row that tests whether `timing` is at least `min_speedup` times as fast as `peer_timing`."""
    speedup = peer_timing.seconds / timing.seconds
    verdict = "yes" if speedup >= min_speedup else "no"
    return format_row(label, timing, peer_label, peer_timing, f"{speedup:.2f}x as fast", f"{min_speedup}x", verdict)


def format_ratio_row(
    label: str, value: float, reference_label: str, reference_value: float, unit: str, max_ratio: float
) -> str:
    """Return a row that tests whether `value` is at most `max_ratio` times `reference_value`."""
    ratio = value / reference_value
    decimals = 0 if unit == "MB" else 2
    return format_row(
        label,
        f"{value:,.{decimals}f} {unit}",
        reference_label,
        f"{reference_value:,.{decimals}f} {unit}",
        f"{ratio:.3f}x as much",
        f"at most {max_ratio}x",
        "yes" if ratio <= max_ratio else "no",
    )


@dataclass
class BenchmarkSession:
    """One invocation of this script. Each public method measures something and yields its table rows."""

    options: argparse.Namespace
    directory: Path

    def measure_trials(self, scenario_count: int) -> Iterator[str]:
        runner = self._create_runner(scenario_count)
        timings = self._measure_medians(
            {
                "cli": runner.time_run,
                "api": runner.time_api_run,
                "pydantic-evals": runner.time_pydantic_run,
                "Inspect": runner.time_inspect_run,
                "xargs": runner.time_xargs,
            }
        )
        label = f"{runner.scenario_count:,} trials"
        for peer, min_speedup in (("pydantic-evals", 2), ("Inspect", 10)):
            if peer in timings:
                yield format_speedup_row(label, timings["cli"], peer, timings[peer], min_speedup)
        if "xargs" in timings:
            yield format_ratio_row(label, timings["cli"].seconds, "`xargs -P8`", timings["xargs"].seconds, "s", 3)
        yield format_row(f"{label}, Python API", timings["api"], "`evals run`", timings["cli"])

    def measure_help(self) -> Iterator[str]:
        runner = self._create_runner(1)
        yield self._compare_with_peer(
            "`--help`",
            runner.time_help,
            peer="pydantic-evals",
            peer_label="Importing pydantic-evals",
            peer_benchmark=runner.time_pydantic_import,
            min_speedup=4,
        )

    def measure_single_scenario(self) -> Iterator[str]:
        runner = self._create_runner(1)
        yield self._compare_with_peer(
            "One scenario, with its report",
            runner.time_run_with_report,
            peer="pydantic-evals",
            peer_label="pydantic-evals",
            peer_benchmark=runner.time_pydantic_run,
            min_speedup=2,
        )

    def measure_recheck(self) -> Iterator[str]:
        runner = self._create_runner_with_results()
        yield self._compare_with_peer(
            f"`recheck` of {runner.scenario_count:,}",
            runner.time_recheck,
            peer="Inspect",
            peer_label="`inspect score`",
            peer_benchmark=runner.time_inspect_score,
            min_speedup=10,
        )

    def measure_frame(self) -> Iterator[str]:
        runner = self._create_runner_with_results()
        yield self._compare_with_peer(
            f"A frame of {runner.scenario_count:,} trials",
            runner.time_frame,
            peer="Inspect",
            peer_label="Inspect's `samples_df`",
            peer_benchmark=runner.time_inspect_frame,
            min_speedup=2,
        )

    def measure_scaling(self) -> Iterator[str]:
        small = self._create_runner(5000)
        large = self._create_runner(50_000)
        timings = self._measure_medians({"small": small.time_run, "large": large.time_run})
        yield format_ratio_row(
            f"Time per trial, {large.scenario_count:,} scenarios: {timings['large']}",
            1000 * timings["large"].seconds / large.scenario_count,
            f"{small.scenario_count:,}: {timings['small']}",
            1000 * timings["small"].seconds / small.scenario_count,
            "ms",
            1.3,
        )

    def measure_memory(self) -> Iterator[str]:
        """Add traces with `--repeats`, so that the size of the suite itself does not affect the result."""
        large = self._create_runner(5000)
        single = self._create_runner(1)
        timings = self._measure_medians(
            {
                "one repeat": large.time_run,
                "ten repeats": lambda: large.time_run(repeats=10),
                "full store": lambda: single.time_run(data_directory=large.data_directory),
                "empty store": single.time_run,
            }
        )
        trial_count = large.scenario_count * 10
        yield format_ratio_row(
            f"Peak memory, {trial_count:,} trials (10 repeats)",
            timings["ten repeats"].peak_mb,
            f"{large.scenario_count:,} (1 repeat)",
            timings["one repeat"].peak_mb,
            "MB",
            MAX_MEMORY_RATIO,
        )
        yield format_ratio_row(
            f"Peak memory, one trial with {trial_count:,} stored",
            timings["full store"].peak_mb,
            "An empty local store",
            timings["empty store"].peak_mb,
            "MB",
            MAX_MEMORY_RATIO,
        )

    def measure_waiting_agents(self) -> Iterator[str]:
        wait_seconds = self.options.wait
        runner = self._create_runner(500, wait_seconds)
        timing = self._measure_medians({"cli": lambda: runner.time_run(concurrency=runner.scenario_count)})["cli"]
        label = f"{runner.scenario_count} concurrent agents, each waiting {wait_seconds:g} s ({timing.peak_mb:.0f} MB)"
        yield format_ratio_row(label, timing.seconds, "The wait alone", wait_seconds, "s", 1.05)

    def _create_runner(self, scenario_count: int, wait_seconds: float = 0) -> WorkloadRunner:
        scenario_count = max(1, scenario_count // self.options.shrink)
        peer_python = self.options.peer_python.absolute()
        return WorkloadRunner(self.directory, scenario_count, peer_python, wait_seconds=wait_seconds)

    def _create_runner_with_results(self) -> WorkloadRunner:
        runner = self._create_runner(1000)
        runner.time_run()
        if "Inspect" not in self.options.without and not (runner.directory / "logs").exists():
            runner.time_inspect_run()
        return runner

    def _measure_medians(self, benchmarks: dict[str, Benchmark]) -> dict[str, Timing]:
        selected = {name: benchmark for name, benchmark in benchmarks.items() if name not in self.options.without}
        return measure_medians(selected, self.options.rounds)

    def _compare_with_peer(
        self,
        label: str,
        benchmark: Benchmark,
        *,
        peer: str,
        peer_label: str,
        peer_benchmark: Benchmark,
        min_speedup: int,
    ) -> str:
        timings = self._measure_medians({"cli": benchmark, peer: peer_benchmark})
        if peer not in timings:
            return format_row(label, timings["cli"])
        return format_speedup_row(label, timings["cli"], peer_label, timings[peer], min_speedup)


ROWS: dict[str, Callable[[BenchmarkSession], Iterator[str]]] = {
    "1000": lambda session: session.measure_trials(1000),
    "5000": lambda session: session.measure_trials(5000),
    "help": BenchmarkSession.measure_help,
    "one": BenchmarkSession.measure_single_scenario,
    "recheck": BenchmarkSession.measure_recheck,
    "frame": BenchmarkSession.measure_frame,
    "scale": BenchmarkSession.measure_scaling,
    "memory": BenchmarkSession.measure_memory,
    "waiting": BenchmarkSession.measure_waiting_agents,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", type=Path, default=".venv-peers/bin/python", help="A Python with peers.txt.")
    parser.add_argument("--only", nargs="+", choices=ROWS, default=list(ROWS), metavar="ROW", help=", ".join(ROWS))
    parser.add_argument("--without", nargs="+", choices=PEERS, default=[], metavar="PEER", help=", ".join(PEERS))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--shrink", type=int, default=1, metavar="N", help="Divide every size by N, for a smoke test.")
    parser.add_argument("--wait", type=float, default=30, metavar="SECONDS", help="Default: 30, a short agent session.")
    options = parser.parse_args()
    print("| Workload | trace-evals | Reference | Its result | Ratio | Target | Met |\n|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as directory:
        session = BenchmarkSession(options, Path(directory))
        for name in options.only:
            for row in ROWS[name](session):
                print(row, flush=True)


if __name__ == "__main__":
    main()
