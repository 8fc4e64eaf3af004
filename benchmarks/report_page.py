"""Measures the HTML report: its size, the time to generate it, and the time until Chromium can use it."""

import argparse
import random
import shutil
import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path

import workload
from playwright.sync_api import Browser, sync_playwright
from timing import EVALS_EXECUTABLE, measure_medians, time_command

from trace_evals.backend import Store
from trace_evals.contract import SealedTrace, Trace

DAY_MS = 86_400_000
SCENARIO_COUNT = 1000
# The first failing scenario is the tenth.
MIN_SCENARIO_COUNT = 10
CHROMIUM_FLAGS = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]
# Navigates to `hash`, and returns the seconds until the view is built and the next frame is painted.
TIME_UNTIL_PAINTED_SCRIPT = """async (hash) => {
  const startTime = hash ? performance.now() : 0;
  if (hash) location.hash = hash;
  while (document.body.dataset.renderedHash !== location.hash) await new Promise((resolve) => setTimeout(resolve));
  await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  return (performance.now() - startTime) / 1000;
}"""
ACTIONS = ["view=trials", "view=trials&q=order-99", "view=scenarios", "view=trends", "trial=order-9*replay*1"]


def copy_latest_run(store: Store, repeats: int, edit_trace: Callable[[Trace], None] = lambda _: None) -> None:
    """Add a run with `repeats` copies of each trial in `store`, after `edit_trace`. Copying is faster than running."""
    source_run = store.get_run("latest")
    trials = [(result, store.load_trace(result).trace) for result in store.list_results(source_run.id)]
    run = source_run.model_copy(update={"id": "copy", "repeats": repeats, "started_at": source_run.started_at + 1})
    store.save_run(run)
    for result, trace in trials:
        edit_trace(trace)
        for number in range(1, repeats + 1):
            trace_id = f"{trace.id}-{number}"
            sealed = SealedTrace.from_trace(trace.model_copy(update={"id": trace_id, "run": run.id, "trial": number}))
            changes = {"trace": trace_id, "seal": sealed.seal, "trial": number}
            store.save_attempt(sealed, result.model_copy(update=changes))


def add_history(store: Store) -> None:
    """Add 180 earlier daily runs with the results of the latest run in `store`."""
    latest_run = store.get_run("latest")
    for day in range(1, 181):
        run_id = f"day-{day}"
        store.save_run(latest_run.model_copy(update={"id": run_id, "started_at": latest_run.started_at - day * DAY_MS}))
        with store.begin_transaction() as connection:
            connection.execute(
                "INSERT INTO results (run, trace, graded_at, body)"
                " SELECT ?, trace, graded_at, body FROM results WHERE run = ?",
                (run_id, latest_run.id),
            )


def add_large_results(store: Store) -> None:
    """Add a run to `store` whose tool results are random text: 10 KB each, and one of 20 MB."""
    rng = random.Random(1)

    def replace_outputs(trace: Trace) -> None:
        for call in trace.tool_calls:
            call.output = rng.randbytes(5_000).hex()
        if trace.scenario == "order-9":
            trace.tool_calls[0].output = rng.randbytes(10_000_000).hex()

    copy_latest_run(store, 1, replace_outputs)


CASES: dict[str, Callable[[Store], None]] = {
    "1,000 trials": lambda _: None,
    "1,000 trials after 180 daily runs": add_history,
    "1,000 trials with 120 MB of random tool results": add_large_results,
    "50,000 trials": lambda store: copy_latest_run(store, 50),
}


def measure_in_browser(browser: Browser, path: Path, rounds: int) -> tuple[float, float]:
    """Return the median seconds until the page at `path` is usable, and the median seconds of its slowest action."""
    load_seconds = []
    action_seconds = []
    for _ in range(rounds):
        with browser.new_page() as page:
            page.goto(path.as_uri())
            load_seconds.append(page.evaluate(TIME_UNTIL_PAINTED_SCRIPT, ""))
            action_seconds.append(max(page.evaluate(TIME_UNTIL_PAINTED_SCRIPT, action) for action in ACTIONS))
            if not page.locator(".step").count():
                raise SystemExit(f"{path} does not show the trace of its first failure")
    return statistics.median(load_seconds), statistics.median(action_seconds)


def measure_report(directory: Path, browser: Browser, rounds: int) -> list[str]:
    """Generate and open the report of the project in `directory`, and return the table cells."""
    command = [EVALS_EXECUTABLE, "report", "--out", "page.html"]
    # Fill the cache of earlier runs, as the reports after those runs would have.
    time_command(command, directory)
    timing = measure_medians({"report": lambda: time_command(command, directory)}, rounds)["report"]
    load_seconds, action_seconds = measure_in_browser(browser, directory / "page.html", rounds)
    size_mb = (directory / "page.html").stat().st_size / 1e6
    return [f"{size_mb:.2f} MB", str(timing), f"{load_seconds:.2f} s", f"{action_seconds:.2f} s"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chromium", default=shutil.which("chromium"), help="Default: the one on PATH.")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--shrink", type=int, default=1, metavar="N", help="Divide the trials by N, for a smoke test.")
    options = parser.parse_args()
    print("| Run | Page | evals report | Usable after | Slowest action |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as directory, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=options.chromium, args=CHROMIUM_FLAGS)
        base_directory = Path(directory, "base")
        case_directory = Path(directory, "case")
        workload.write_workload(base_directory, max(MIN_SCENARIO_COUNT, SCENARIO_COUNT // options.shrink))
        time_command([EVALS_EXECUTABLE, "run", "--concurrency", "8", "--no-report"], base_directory, exit_code=1)
        for label, prepare_store in CASES.items():
            shutil.copytree(base_directory, case_directory)
            with Store(case_directory / ".evals") as store:
                prepare_store(store)
            print(f"| {label} | {' | '.join(measure_report(case_directory, browser, options.rounds))} |", flush=True)
            shutil.rmtree(case_directory)


if __name__ == "__main__":
    main()
