"""Several processes on one local store, and resuming a run after its suite was edited."""

import os
import shutil
import subprocess
import sys
import time
from collections import Counter

import pytest
from support.crash_recovery import LOG_START_COMMAND, count_agent_starts, load_saved_results, wait_for_words

from trace_evals.contract import UsageError
from trace_evals.report import trials
from trace_evals.tools import api

OPEN_STORE_SCRIPT = """
import sys
from pathlib import Path
from trace_evals.backend.storage import Store
print(flush=True)
for line in sys.stdin:
    with Store(Path(line.strip())) as store, store.begin_transaction() as connection:
        connection.execute("INSERT INTO scenarios VALUES (?, '')", sys.argv[1:])
    print(flush=True)
"""


@pytest.mark.parametrize("earlier_trial_count", [0, 5])
def test_frames_are_consistent_while_two_runs_write(project, earlier_trial_count):
    project.write_suite(agent="echo done")
    if earlier_trial_count:
        api.run(root=project.root, repeats=earlier_trial_count)
    runs = [project.start_cli("run", "--repeats", 150, stderr=subprocess.DEVNULL) for _ in range(2)]
    row_counts = []
    while any(run.poll() is None for run in runs):
        frame = trials(root=project.root)
        assert set(frame["verdict"]) <= {"pass"}
        assert not frame.duplicated(["run", "trial"]).any()
        row_counts.append(len(frame))
        time.sleep(0.05)
    for run in runs:
        run.communicate()
    assert [run.returncode for run in runs] == [0, 0]
    assert row_counts == sorted(row_counts)
    assert sorted(Counter(trials(root=project.root)["run"]).values()) == [
        *filter(None, [earlier_trial_count]),
        150,
        150,
    ]


def test_processes_create_same_store_simultaneously(tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    processes = [subprocess.Popen([sys.executable, "-c", OPEN_STORE_SCRIPT, name], **pipes) for name in "abc"]
    try:
        for round_index in range(30 * int(os.environ.get("EVALS_TEST_ROUNDS", 1))):
            assert [process.stdout.readline() for process in processes] == ["\n"] * 3
            for process in processes:
                print(tmp_path / str(round_index), file=process.stdin)
    finally:
        for process in processes:
            process.communicate()
    assert [process.returncode for process in processes] == [0, 0, 0]


def test_second_resume_is_rejected_while_first_is_running(project):
    project.write_suite(
        agent=LOG_START_COMMAND + '[ "$EVALS_TRIAL" = 1 ] || until [ -e {{root}}/go ]; do sleep 0.05; done; echo done'
    )
    api.run(root=project.root)
    first = project.start_cli("run", "--resume", "latest", "--repeats", 3, "--no-report")
    try:
        wait_for_words(project, "log", 3)
        with pytest.raises(UsageError, match="in progress in another process"):
            api.run(root=project.root, resume="latest", repeats=3)
    finally:
        project.write_file("go", "")
        first.communicate(timeout=120)
    assert first.returncode == 0
    assert list(count_agent_starts(project).values()) == [1, 1, 1]
    assert len(load_saved_results(project)) == 3


def test_resume_planned_before_another_finished_repeats_no_trial(project):
    project.write_suite({"setup": "test -e {{root}}/go"}, agent=LOG_START_COMMAND + "echo done")
    api.run(root=project.root, retries=0)
    project.write_file("go", "")
    plans = [api.plan(api.RunOptions(root=project.root, resume="latest", repeats=3)) for _ in range(2)]
    assert [api.execute(plan).summary.counts["pass"] for plan in plans] == [3, 3]
    assert list(count_agent_starts(project).values()) == [1, 1, 1]


FIRST_SCENARIO = {"fixtures": ["data"]}
AGENT = LOG_START_COMMAND + "sh {{root}}/agent.sh"


def write_suite_with_skills(project, first=FIRST_SCENARIO, *other_scenarios, agent=AGENT):
    project.write_suite(first, *other_scenarios, agent=agent, agentSkills=["guide", "unused"])


@pytest.fixture
def resume_run(project):
    for name in ("data/a.txt", "shared/b.txt", "skills/guide/SKILL.md", "skills/unused/SKILL.md", "notes.md"):
        project.write_file(name, "text")
    (project.root / "data/linked").symlink_to(project.root / "shared")
    project.write_file("agent.sh", "echo done")
    write_suite_with_skills(project)
    api.run(root=project.root, agents=["mine+guide"])
    return lambda: api.run(root=project.root, resume="latest", repeats=2).summary


INVALIDATING_EDITS = {
    "prompt": lambda project: write_suite_with_skills(project, FIRST_SCENARIO | {"prompt": "Do that."}),
    "limit": lambda project: write_suite_with_skills(project, FIRST_SCENARIO | {"maxTurns": 2}),
    "scenario removed": lambda project: write_suite_with_skills(project, FIRST_SCENARIO | {"id": "other"}),
    "agent's command": lambda project: write_suite_with_skills(project, agent=AGENT + " --quick"),
    "agent's script": lambda project: project.write_file("agent.sh", "echo done at once"),
    "fixture's text": lambda project: project.write_file("data/a.txt", "other"),
    "fixture's new file": lambda project: project.write_file("data/.hidden", ""),
    "fixture's new directory": lambda project: (project.root / "data/empty").mkdir(),
    "fixture's mode": lambda project: (project.root / "data/a.txt").chmod(0o755),
    "fixture behind a link": lambda project: project.write_file("shared/b.txt", "other"),
    "skill's text": lambda project: project.write_file("skills/guide/SKILL.md", "other"),
    "skill's new file": lambda project: project.write_file("skills/guide/more.md", "other"),
}
NEUTRAL_EDITS = {
    "title": lambda project: write_suite_with_skills(project, FIRST_SCENARIO | {"title": "First"}),
    "fixture saved again": lambda project: project.write_file("data/a.txt", "text"),
    "unused skill": lambda project: shutil.rmtree(project.root / "skills/unused"),
    "another file": lambda project: project.write_file("notes.md", "other"),
}


@pytest.mark.parametrize("edit", INVALIDATING_EDITS)
def test_resume_is_rejected_after_edit_visible_to_agent(project, resume_run, edit):
    saved_results = load_saved_results(project)
    INVALIDATING_EDITS[edit](project)
    with pytest.raises(UsageError, match="finished trials are stale"):
        resume_run()
    assert count_agent_starts(project).total() == 1
    assert load_saved_results(project) == saved_results


@pytest.mark.parametrize("edit", NEUTRAL_EDITS)
def test_resume_keeps_trials_after_edit_invisible_to_agent(project, resume_run, edit):
    NEUTRAL_EDITS[edit](project)
    assert resume_run().counts["pass"] == 2
    assert list(count_agent_starts(project).values()) == [1, 1]


def test_resume_runs_added_scenario_and_marks_trial_without_evidence_inconclusive(project, resume_run):
    write_suite_with_skills(project, FIRST_SCENARIO | {"checks": [{"type": "verify", "run": "true"}]}, {})
    verdicts = {f"{trial.scenario}/{trial.trial}": trial.verdict for trial in resume_run().trials}
    assert verdicts == {"s1/1": "inconclusive", "s1/2": "pass", "s2/1": "pass", "s2/2": "pass"}
    assert set(count_agent_starts(project).values()) == {1}
