"""SIGKILL at seeded random times. Each kill waits for observable progress, so machine speed has little effect.

EVALS_TEST_ROUNDS sets the number of seeds.
"""

import os
import random
import sqlite3
import time
from collections import Counter
from contextlib import closing

import pytest
from support.builders.claude_events import INIT_EVENT, build_result_event, to_json_lines
from support.crash_recovery import (
    LOG_START_COMMAND,
    assert_no_processes_or_files,
    count_agent_starts,
    format_trial_name,
    load_saved_results,
    private_tmpdir,
    run_then_kill,
)
from support.fakes.langfuse.server import FakeLangfuse
from support.fakes.scripted_judge import MODEL, ScriptedJudge, build_verdict
from support.in_process import set_environment
from support.langfuse_reader import write_shop_suite
from support.project import wait_until

from trace_evals.tools import api

__all__ = ["private_tmpdir"]

SEED_COUNT = int(os.environ.get("EVALS_TEST_ROUNDS", 1))
CONCURRENCY = 4
parametrize_seeds = pytest.mark.parametrize("rng", [random.Random(seed) for seed in range(SEED_COUNT)])


def kill_after_progress(project, rng, get_progress, max_increase, *arguments):
    """Run `evals` with `arguments`, and kill it after `get_progress()` has increased by 1 to `max_increase`."""
    target = get_progress() + rng.randint(1, max_increase)
    with run_then_kill(project, *arguments) as process:
        wait_until(lambda: get_progress() >= target or process.poll() is not None, 120, poll_interval_seconds=0.001)
        time.sleep(rng.random() * 0.01)


def assert_database_integrity(project):
    with closing(sqlite3.connect(project.root / ".evals/evals.db")) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def load_judgements(project):
    return {
        format_trial_name(result): result.judgement
        for result in load_saved_results(project)
        if result.judgement and result.judgement.version
    }


@parametrize_seeds
def test_killed_run_neither_loses_nor_repeats_saved_attempts(project, private_tmpdir, rng):
    project.write_file("success.jsonl", to_json_lines(INIT_EVENT, build_result_event()))
    # The first attempt at every third trial prints nothing, so kills also occur between an attempt and its retry.
    fail_once = '[ $((EVALS_TRIAL % 3)) = 0 ] && mkdir {{root}}/once-"$EVALS_TRIAL" && exit; '
    project.write_suite(agent=LOG_START_COMMAND + fail_once + "cat {{root}}/success.jsonl", format="claude-code")
    kill_count = 4
    arguments = ["--repeats", 150]
    saved_before_kills = {}
    start_counts_when_saved = {}
    for _ in range(kill_count):
        kill_after_progress(project, rng, lambda: count_agent_starts(project).total(), 25, "run", *arguments)
        arguments = ["--resume", "latest"]
        api.validate(root=project.root)
        assert_no_processes_or_files(private_tmpdir)
        start_counts = count_agent_starts(project)
        for result in load_saved_results(project):
            saved_before_kills[result.trace] = result
            if not result.fault:
                name = format_trial_name(result)
                start_counts_when_saved.setdefault(name, start_counts[name])
    final_run = project.run_suite("--resume", "latest", "--no-report")

    results = load_saved_results(project)
    start_counts = count_agent_starts(project)
    assert (final_run.exit_code, final_run.verdicts) == (0, ["pass"] * 150)
    assert saved_before_kills
    assert all(result in results for result in saved_before_kills.values())
    assert {name: start_counts[name] for name in start_counts_when_saved} == start_counts_when_saved
    assert Counter(format_trial_name(result) for result in results if not result.fault) == Counter(set(start_counts))
    assert 0 <= start_counts.total() - len(results) <= kill_count * CONCURRENCY
    assert_database_integrity(project)


@parametrize_seeds
@pytest.mark.parametrize("trigger_path", [".evals", ".evals/evals.db", ".evals/evals.db-wal"])
def test_local_store_is_usable_after_kill_during_creation(project, private_tmpdir, rng, trigger_path):
    project.write_suite(agent="echo done")
    with run_then_kill(project, "run") as process:
        trigger = project.root / trigger_path
        wait_until(lambda: trigger.exists() or process.poll() is not None, 120, poll_interval_seconds=0)
        time.sleep(rng.random() ** 3 * 0.004)
    assert api.run(root=project.root).summary.counts["pass"] == 1
    assert (project.root / ".evals/.gitignore").read_text() == "*\n"
    assert_database_integrity(project)


@parametrize_seeds
@pytest.mark.parametrize("command", ["run", "judge"])
def test_killed_judging_repeats_only_in_flight_requests(project, private_tmpdir, monkeypatch, rng, command):
    trial_count = 40
    agent = LOG_START_COMMAND + 'echo "done <$EVALS_SCENARIO/$EVALS_TRIAL>"'
    project.write_suite({"expected": "It is done."}, agent=agent, judge={"models": [MODEL], "concurrency": CONCURRENCY})
    with ScriptedJudge() as judge:
        judge.set_script(build_verdict(passed=False))
        set_environment(monkeypatch, judge.env)
        if command == "judge":
            api.run(root=project.root, repeats=trial_count, no_judge=True)
            killed_commands = [["judge"], ["judge"]]
        else:
            killed_commands = [["run", "--repeats", trial_count], ["run", "--resume", "latest"]]
        early_judgements = {}
        for arguments in killed_commands:
            kill_after_progress(project, rng, lambda: len(judge.prompts), 12, *arguments)
            assert "pass" not in {result.verdict for result in load_saved_results(project)}
            early_judgements = load_judgements(project) | early_judgements
        outcome = api.judge(root=project.root) if command == "judge" else api.run(root=project.root, resume="latest")

    max_in_flight = len(killed_commands) * CONCURRENCY
    assert (outcome.summary.counts["fail"], len(load_saved_results(project))) == (trial_count, trial_count)
    assert early_judgements.items() <= load_judgements(project).items()
    assert trial_count <= len(judge.prompts) <= trial_count + max_in_flight
    assert count_agent_starts(project).total() <= trial_count + (max_in_flight if command == "run" else 0)


@parametrize_seeds
def test_killed_run_and_pushes_upload_each_record_once(project, private_tmpdir, monkeypatch, rng):
    write_shop_suite(project)
    with FakeLangfuse(span_lag=0, score_lag=0) as server:
        set_environment(monkeypatch, server.env)

        def count_writes():
            return sum(request.method == "POST" for request in list(server.requests))

        kill_after_progress(project, rng, count_writes, 8, "run", "--repeats", 10)
        with monkeypatch.context() as offline:
            offline.delenv("LANGFUSE_PUBLIC_KEY")
            offline.delenv("LANGFUSE_SECRET_KEY")
            api.run(root=project.root, resume="latest", repeats=20)
        for _ in range(3):
            kill_after_progress(project, rng, count_writes, 6, "push")
        assert not api.push(root=project.root).undelivered
        state = server.dump_state()

    span_counts = Counter((span["traceId"], span["id"]) for span in state["spans"] if span["name"] != "evals.run")
    assert (len(span_counts), set(span_counts.values())) == (40 * 6, {1})
    assert {trace_id for trace_id, _ in span_counts} == {result.trace for result in load_saved_results(project)}
    score_counts = Counter(score["id"] for score in state["scores"])
    assert (len(score_counts), set(score_counts.values())) == (20 * 6 + 20 * 7 + 4 + 5, {1})
    assert len(state["dataset_items"]) == 2
