"""Translation of cli-bench files. No test here runs a trial."""

import pytest

from trace_evals.backend.suites.cli_help import MAX_HELP_LENGTH, append_help
from trace_evals.backend.system.ci import detect_ci_job
from trace_evals.contract import UsageError
from trace_evals.runner.execution.jobs import build_jobs
from trace_evals.tools import api

CONFIG = """\
cli: git
tasks:
  - id: first
    intent: Make a repository.
    assert:
      - exit_code: 0
  - file://tasks/**/*.yaml
"""
TASKS = """\
- id: second
  intent: Show the log.
  repeat: 3
  env: {WHO: task}
  setup: [echo task]
  assert:
    - ran: git log
"""


@pytest.fixture(autouse=True)
def cli_bench_project(project, monkeypatch):
    project.write_file("cli-bench.yaml", CONFIG)
    project.write_file("tasks/deep/log.yaml", TASKS)
    monkeypatch.chdir(project.root)


def plan_dry_run(**options):
    return api.plan(api.RunOptions(**options), dry_run=True)


@pytest.mark.parametrize(
    ("old", "new", "position", "expected_error"),
    [
        ("cli: git", "cli: git\nhelp_mode: none", "cli-bench.yaml:2", "did you mean 'help_modes'?"),
        ("cli: git", "cli: git\nhelp_modes: [injectd]", "cli-bench.yaml:2", "did you mean 'injected'?"),
        ("cli: git", "cli: git\nthresholds: {defualt: 80}", "cli-bench.yaml:2", "did you mean 'default'?"),
        ("cli: git", "cli: git\nscaffold: absent", "cli-bench.yaml:2", "'absent' was not found"),
        ("cli: git", "cli: git\nscaffold: .", "cli-bench.yaml:2", "would expose the suite to the agent"),
        ("cli: git", "cli: git\nsetup: ['cd {{work_dir}}']", "cli-bench.yaml:2", "did you mean 'workdir'?"),
        ("cli: git", "cli: git\nredact_patterns: ['(']", "cli-bench.yaml:2", "not a valid regex"),
        ("tasks/**", "task/**", "cli-bench.yaml:7", "matches no task file"),
        ("file://tasks", "tasks", "cli-bench.yaml:7", "or file://PATH"),
        ("exit_code: 0", "exit_cod: 0", "cli-bench.yaml:6", "did you mean 'exit_code'?"),
        ("exit_code: 0", "{exit_code: 0, ran: x}", "cli-bench.yaml:6", "has one key, not exit_code and ran"),
        ("exit_code: 0", "output_contains: ''", "cli-bench.yaml:6", "'output_contains' is empty"),
        ("exit_code: 0", "run_count: {pattern: x}", "cli-bench.yaml:6", "can never fail"),
        ("exit_code: 0", "file_contains: {path: a}", "cli-bench.yaml:6", "the key 'text' is missing"),
        ("id: second", "id: first", "tasks/deep/log.yaml:1", "duplicate id 'first', first at cli-bench.yaml:3:5"),
        ("repeat: 3", "max_turns: 21", "tasks/deep/log.yaml:3", "'max_turns' cannot be"),
        ("ran: git log", "ran: git [log", "tasks/deep/log.yaml:7", "not a valid regex"),
        (CONFIG, "", "cli-bench.yaml:1", "this file is empty"),
        (TASKS, "id: second", "tasks/deep/log.yaml:1", "a task file is a list"),
    ],
)
def test_one_mistake_gives_one_error_with_position(project, old, new, position, expected_error):
    project.write_file("cli-bench.yaml", CONFIG.replace(old, new))
    project.write_file("tasks/deep/log.yaml", TASKS.replace(old, new))
    with pytest.raises(UsageError) as raised:
        api.validate()
    (error,) = raised.value.problems
    assert error.startswith(f"{position}:")
    assert expected_error in error


def test_defaults_match_cli_bench():
    plan = plan_dry_run()
    assert plan.run.suite == "cli-bench-git"
    assert plan.run.agents == ["builtin:anthropic/claude-sonnet-4-20250514"]
    assert (plan.concurrency, plan.run.thresholds, plan.run.upload, plan.run.is_full) == (3, None, None, True)
    assert [job.task.scenario.id for job in build_jobs(plan)] == ["first", "second", "second", "second"]
    assert plan.run.planned_trial_count == 4
    assert plan_dry_run(repeats=2).run.planned_trial_count == 4
    assert plan_dry_run(repeats=5).run.planned_trial_count == 10


def test_tasks_inherit_env_setup_and_workdir_from_the_config(project):
    project.write_file("cli-bench.yaml", CONFIG + "env: {WHO: suite, AND: more}\nsetup: echo suite\nworkdir: shared\n")
    scenario = plan_dry_run().tasks[1].scenario
    assert scenario.env == {"WHO": "task", "AND": "more"}
    assert scenario.setup == ["echo suite", "echo task"]
    assert scenario.serial


def test_task_id_filter_selects_every_help_mode(project):
    project.write_file("cli-bench.yaml", CONFIG + "help_modes: [injected, none]\n")
    run = plan_dry_run(scenarios=["first"], models=["openai/a, meta/b"], upload=True).run
    assert run.scenarios == ["first@injected", "first@none"]
    assert run.agents == ["builtin:openai/a", "builtin:meta/b"]
    assert (run.is_full, run.upload) == (False, "always")
    assert len(plan_dry_run(scenarios=["first@none,second"]).tasks) == 3


def test_local_suite_takes_precedence_over_cli_bench_config(project):
    project.write_suite(agent="echo done")
    assert plan_dry_run().run.suite == "demo"


def test_suite_hash_changes_only_with_the_scenarios(project):
    project.write_suite(agent="echo done")
    original_hash = plan_dry_run().run.suite_hash
    assert plan_dry_run().run.suite_hash == original_hash
    project.write_suite({"prompt": "Another."}, agent="echo done")
    assert plan_dry_run().run.suite_hash != original_hash


def test_run_records_its_ci_job(monkeypatch):
    variables = {"SHA": "abc", "REF_NAME": "7/merge", "HEAD_REF": "fix", "REPOSITORY": "o/r", "RUN_ID": "9"}
    for name, value in variables.items():
        monkeypatch.setenv(f"GITHUB_{name}", value)
    expected_job = {"commit": "abc", "branch": "fix", "url": "https://github.com/o/r/actions/runs/9"}
    assert plan_dry_run().run.ci.to_data() == expected_job
    assert detect_ci_job({"CI_COMMIT_SHA": "def", "CI_JOB_URL": "u"}).to_data() == {"commit": "def", "url": "u"}
    assert detect_ci_job({}) is None


def test_injected_help_includes_relevant_subcommands_within_the_length_limit():
    pages = {
        "ship --help": "Commands:\n  deploy   Send out a build\n  volume   Manage disks\n" + "filler\n" * 2000,
        "ship volume --help": "Commands:\n  list   Show them\n  wipe   Erase one",
        "ship volume list --help": "\x1b[1m--json\x1b[0m",
    }
    commands = []

    def read_help(command):
        commands.append(command)
        return pages.get(command)

    prompt = append_help("Use ship.\n\nTask: List the volumes.", "ship", read_help)
    assert commands == list(pages)
    assert prompt.endswith("$ ship volume list --help\n--json")
    assert MAX_HELP_LENGTH - 100 < len(prompt) < MAX_HELP_LENGTH + 200
    assert append_help("Use ship.", "ship", lambda _: None) is None
