"""Times uploads against the Langfuse SDK's `run_experiment`, and counts what the server stored.

The server is the one that the LANGFUSE_* variables configure.
"""

import argparse
import json
import secrets
import statistics
import tempfile
import time
from collections.abc import Callable
from itertools import batched
from pathlib import Path
from typing import NamedTuple

import workload
from timing import EVALS_EXECUTABLE, LOG_FILE_NAME, time_command

from trace_evals.backend import create_langfuse_client

PEER_SCRIPT = str(Path(__file__).with_name("peer_langfuse_sdk.py").resolve())
TRIAL_COUNT = 200
BURST_SPAN_COUNT = 10_000
# A trial has ten spans: a root, four turns, four calls and the record. Its one check gives five scores.
CALLS_PER_TRIAL = 4
SPANS_PER_TRIAL = 10
SCORES_PER_TRIAL = 5
POLL_INTERVAL_SECONDS = 3
IDLE_TIMEOUT_SECONDS = 20


class StoredCounts(NamedTuple):
    spans: int
    scores: int


class Sender(NamedTuple):
    """A table row. `upload` returns its wall time in seconds and its session id."""

    label: str
    upload: Callable[[], tuple[float, str]]
    expected_counts: StoredCounts


def write_suite(directory: Path, name: str, scenario_count: int, call_count: int) -> None:
    """Write the suite `name` to `directory`, with `scenario_count` scenarios of `call_count` tool calls each."""
    for subdirectory in ("transcripts", "profiles", f"scenarios/{name}"):
        (directory / subdirectory).mkdir(parents=True, exist_ok=True)
    (directory / f"profiles/{name}.yaml").write_text(workload.PROFILE.replace("bench", name))
    check = {"type": "answer.contains", "value": "order"}
    scenarios = []
    for number in range(scenario_count):
        scenario_id = f"{name}-{number}"
        scenarios.append({"id": scenario_id, "prompt": "Where is it?", "maxTurns": call_count, "checks": [check]})
        (directory / f"transcripts/{scenario_id}.jsonl").write_text(workload.build_transcript(number, call_count))
    (directory / f"scenarios/{name}/orders.yaml").write_text(json.dumps({"scenarios": scenarios}))


def fetch_stored_counts(session_id: str) -> StoredCounts:
    with create_langfuse_client() as client:
        rows = client.iter_rows("v2/observations", 1000, sessionId=session_id, fields="core,basic")
        spans = {(row["traceId"], row["id"]) for row in rows if row["name"] != "evals.run"}
        score_ids = set()
        for trace_ids in batched(sorted({trace_id for trace_id, _ in spans}), 100, strict=False):
            score_ids.update(row["id"] for row in client.iter_rows("v3/scores", traceId=",".join(trace_ids)))
    return StoredCounts(len(spans), len(score_ids))


def wait_for_ingestion(session_id: str, expected_counts: StoredCounts) -> StoredCounts:
    """Return the counts of the session `session_id` once they reach `expected_counts` or stop changing."""
    counts = fetch_stored_counts(session_id)
    changed_at = time.monotonic()
    while counts != expected_counts and time.monotonic() - changed_at < IDLE_TIMEOUT_SECONDS:
        time.sleep(POLL_INTERVAL_SECONDS)
        if (new_counts := fetch_stored_counts(session_id)) != counts:
            counts = new_counts
            changed_at = time.monotonic()
    return counts


def measure_senders(senders: list[Sender], rounds: int) -> None:
    """Run `senders` interleaved for `rounds` rounds, and print a table row for each."""
    samples: dict[str, list[tuple[float, StoredCounts]]] = {sender.label: [] for sender in senders}
    for _ in range(rounds):
        for sender in senders:
            seconds, session_id = sender.upload()
            # The wait also lets the server finish one sender's work before the next one starts.
            samples[sender.label].append((seconds, wait_for_ingestion(session_id, sender.expected_counts)))
    for label, results in samples.items():
        min_counts = min(counts for _, counts in results)
        durations = [seconds for seconds, _ in results]
        wall_time = f"{statistics.median(durations):.2f} s ({min(durations):.2f} to {max(durations):.2f})"
        print(f"| {label} | {wall_time} | {min_counts.spans:,} | {min_counts.scores:,} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", required=True, help="A Python that has the langfuse SDK.")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--shrink", type=int, default=1, metavar="N", help="Divide every size by N, for a smoke test.")
    options = parser.parse_args()
    trial_count = max(1, TRIAL_COUNT // options.shrink)
    # Each call adds two spans: its turn and itself.
    burst_call_count = max(1, BURST_SPAN_COUNT // options.shrink // 2)
    burst_span_count = 2 * burst_call_count
    suite = f"bench-{secrets.token_hex(3)}"
    burst_suite = f"{suite}-burst"
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        write_suite(directory, suite, trial_count, CALLS_PER_TRIAL)
        write_suite(directory, burst_suite, 1, burst_call_count)
        time_command([EVALS_EXECUTABLE, "sync"], directory)

        def run_evals(suite_name: str) -> tuple[float, str]:
            argv = [EVALS_EXECUTABLE, "run", "--suite", suite_name, "--concurrency", "8", "--no-report"]
            seconds = time_command(argv, directory).seconds
            # The output starts with "Run <id>:", and the run id is the session id.
            return seconds, (directory / LOG_FILE_NAME).read_text().split()[1].rstrip(":")

        def run_sdk(*arguments: str) -> tuple[float, str]:
            session_id = secrets.token_hex(8)
            argv = [str(Path(options.peer_python).absolute()), PEER_SCRIPT, suite, session_id, *arguments]
            return time_command(argv, directory).seconds, session_id

        print("| Workload | Wall time | Spans stored | Scores stored |\n|---|---|---|---|")
        evals_counts = StoredCounts(trial_count * SPANS_PER_TRIAL, trial_count * SCORES_PER_TRIAL)
        # The SDK adds a span of its own to each item.
        sdk_counts = StoredCounts(evals_counts.spans + trial_count, evals_counts.scores)
        senders = [
            Sender("evals run", lambda: run_evals(suite), evals_counts),
            Sender("SDK run_experiment", run_sdk, sdk_counts),
        ]
        measure_senders(senders, options.rounds)
        burst_senders = [
            Sender(
                "evals run, burst", lambda: run_evals(burst_suite), StoredCounts(burst_span_count + 2, SCORES_PER_TRIAL)
            ),
            Sender("SDK, burst", lambda: run_sdk(str(burst_span_count)), StoredCounts(burst_span_count + 1, 0)),
        ]
        measure_senders(burst_senders, 1)


if __name__ == "__main__":
    main()
