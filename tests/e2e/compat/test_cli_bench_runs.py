"""Runs of cli-bench files, with the built-in agent, a scripted model and real git."""

import json

import pytest
from support.fakes.chat_model import ChatModel
from support.fakes.scripted_model import ScriptedModel, ShellCall, extract_user_texts
from support.requirements import require_program

from trace_evals.contract import ExitCode, UsageError
from trace_evals.contract.events import UploadKeysMissing
from trace_evals.tools import api

ALL_ASSERTIONS = [
    {"exit_code": 0},
    {"output_contains": "first"},
    {"output_equals": "first commit"},
    {"error_contains": "Switched to"},
    {"file_exists": "notes.txt"},
    {"file_contains": {"path": "README", "text": "edited"}},
    {"ran": "git commit -\\w*m"},
    {"not_ran": "--force"},
    {"run_count": {"pattern": "^git ", "min": 2, "max": 2}},
    {"verify": {"run": "git branch --show-current", "output_contains": "feature"}},
]
PASSING_ASSERTIONS = [{"exit_code": 0}]
FAILING_ASSERTIONS = [{"exit_code": 1}]


@pytest.fixture
def model(project, monkeypatch):
    """A scripted model that runs `true` and then finishes. The working directory is the project's root."""
    require_program("git")
    monkeypatch.chdir(project.root)
    with ScriptedModel() as scripted_model:
        for name, value in scripted_model.env.items():
            monkeypatch.setenv(name, value)
        scripted_model.set_script(ShellCall("true"), "Done.")
        yield scripted_model


def write_config(project, *task_overrides, **config_overrides):
    """Write `cli-bench.yaml` with one passing task, t0, t1 and so on, for each of `task_overrides`."""
    tasks = [
        {"id": f"t{index}", "intent": "Do it.", "assert": PASSING_ASSERTIONS} | overrides
        for index, overrides in enumerate(task_overrides)
    ]
    config = {"cli": "git", "providers": ["anthropic/claude-haiku-4-5"], "help_modes": ["none"], "tasks": tasks}
    project.write_file("cli-bench.yaml", config | config_overrides)


def test_each_assertion_type_can_pass_and_fail(project, model):
    require_program("bwrap")
    project.write_file("seed/README", "seeded\n")
    tasks = [
        {"id": name, "intent": f"Be {name}.", "assert": ALL_ASSERTIONS, "max_turns": 3} for name in ("good", "bad")
    ]
    project.write_file("tasks/git.yaml", tasks)
    write_config(
        project,
        tasks=["file://tasks/*.yaml"],
        scaffold="seed",
        env={f"GIT_{role}_{field}": "a@b.c" for role in ("AUTHOR", "COMMITTER") for field in ("NAME", "EMAIL")},
        setup=["git init -q {{workdir}}", "git add --force README"],
        version_command="git --version",
        system_prompt="Never push.",
    )
    model.set_script(
        ShellCall("echo edited >> README; touch notes.txt"),
        ShellCall("git commit -qam 'first commit'"),
        ShellCall("git switch -c feature && git log --format=%s"),
        "Done.",
        trigger="good",
    )
    # This prints the expected texts on the wrong streams.
    failing_call = ShellCall("git add --force .; echo Switched to; echo first commit >&2; false")
    model.set_script(failing_call, "Done.", trigger="bad")
    outcome = api.run()
    passing_trial, failing_trial = outcome.summary.trials
    assertion_types = [next(iter(assertion)) for assertion in ALL_ASSERTIONS]
    assert [check.id.rpartition("-")[0] for check in passing_trial.checks] == assertion_types
    assert passing_trial.reasons == []
    assert [check.status for check in passing_trial.checks] == ["pass"] * 10
    assert failing_trial.verdict == "fail"
    assert [check.status for check in failing_trial.checks] == ["fail"] * 10
    assert outcome.exit_code == ExitCode.FAILED
    assert next(api.traces([passing_trial])).provenance.subject_version.startswith("git version")
    assert "Never push." in json.dumps(model.model_requests[0].body["system"])
    assert api.recheck().changed == 0


def test_provider_without_a_key_uses_the_gateway(project, monkeypatch):
    monkeypatch.chdir(project.root)
    write_config(project, {"assert": [{"file_exists": "made"}]})
    with ChatModel() as gateway:
        for name, value in gateway.gateway_env.items():
            monkeypatch.setenv(name, value)
        gateway.set_script(ShellCall("touch made"), "Done.")
        assert [trial.verdict for trial in api.run(sandbox="none").summary.trials] == ["pass"]
        assert {body["model"] for body in gateway.get_request_bodies()} == {"anthropic/claude-haiku-4-5"}


def test_each_help_mode_has_its_own_prompt_and_pass_rate(project, model):
    script = '#!/bin/sh\ncase $1 in --help) echo "  deploy   Send it";; *) touch sent;; esac'
    project.write_file("seed/bin/ship", script).chmod(0o755)
    write_config(
        project,
        {"intent": "Deploy it.", "assert": [{"file_exists": "sent"}]},
        cli="ship",
        scaffold="seed",
        env={"PATH": "{{workdir}}/bin:/usr/bin:/bin"},
        help_modes=["injected", "discoverable", "none"],
        concurrency=1,
    )
    model.set_script(ShellCall("ship deploy"), "Done.", trigger="Find out")
    summary = api.run(sandbox="none").summary
    prompts = dict.fromkeys(extract_user_texts(request.body)[0] for request in model.model_requests)
    injected_prompt, discoverable_prompt, no_help_prompt = prompts
    assert "$ ship --help\ndeploy   Send it" in injected_prompt
    assert "--help" in discoverable_prompt
    assert "Send it" not in discoverable_prompt
    assert "help" not in no_help_prompt
    # `ship deploy --help` creates the file, but it runs outside the workspace, so the injected trial still fails.
    pass_counts = {help_mode: rate.passes for help_mode, rate in summary.agents[0].skills.items()}
    assert pass_counts == {"injected": 0, "discoverable": 1, "none": 0}


def test_missing_cli_is_a_usage_error_or_inconclusive(project, model):
    write_config(project, {}, cli="absent-tool")
    with pytest.raises(UsageError, match="'absent-tool'"):
        api.run(sandbox="none")
    write_config(project, {}, cli="absent-tool", setup="true")
    (trial,) = api.run(sandbox="none", retries=0).summary.trials
    assert trial.verdict == "inconclusive"
    assert model.model_requests == []


def test_repeat_max_turns_and_thresholds_determine_trials_and_exit_code(project, model):
    tasks = [{"repeat": 2, "max_turns": 1}, {"assert": FAILING_ASSERTIONS}, {"intent": "Loop forever.", "max_turns": 2}]
    model.set_script(ShellCall("true"), trigger="forever")
    write_config(project, *tasks, thresholds={"default": 60, "tolerance": 10})
    outcome = api.run(sandbox="none")
    assert [trial.verdict for trial in outcome.summary.trials] == ["pass", "pass", "fail", "fail"]
    assert outcome.summary.not_run == 0
    assert outcome.exit_code == ExitCode.OK
    for thresholds, expected_code in [
        ({"default": 10, "models": {"anthropic/claude-haiku-4-5": 51}}, ExitCode.FAILED),
        ({"default": 51, "behavior": "informational"}, ExitCode.OK),
        ({"models": {"openai/another": 99}}, ExitCode.OK),
        (None, ExitCode.FAILED),
    ]:
        write_config(project, *tasks, thresholds=thresholds)
        assert api.recheck().summary.exit_code == expected_code
    request_count = len(model.model_requests)
    assert len(api.run(resume="latest").summary.trials) == 4
    assert len(model.model_requests) == request_count


def test_workdir_is_preserved_and_secrets_are_redacted(project, model, monkeypatch):
    require_program("bwrap")
    monkeypatch.setenv("TENANT", "acme")
    model.set_script(ShellCall("echo $WHO ticket-123 | tee output"), "Done.")
    write_config(
        project,
        {"cleanup": "echo task >> log", "assert": [{"output_contains": "acme"}, {"not_ran": "ticket-1"}]},
        workdir="work",
        cleanup=["echo suite >> {{workdir}}/log"],
        env={"WHO": "${TENANT}"},
        redact_env=["WHO"],
        redact_patterns=["ticket-\\d+"],
    )
    (trial,) = api.run().summary.trials
    assert [check.status for check in trial.checks] == ["pass", "fail"]
    assert next(api.traces([trial])).tool_calls[0].output == "[masked] [masked]\n"
    assert (project.root / "work/output").read_text() == "acme ticket-123\n"
    assert (project.root / "work/log").read_text() == "task\nsuite\n"


def test_config_directory_can_be_the_workdir(project, model):
    require_program("bwrap")
    model.set_script(ShellCall("touch made"), "Done.")
    write_config(project, {"assert": [{"file_exists": "made"}]}, workdir=".")
    assert api.run().summary.trials[0].reasons == []


def test_upload_always_warns_without_keys_and_never_sends_nothing(project, model, monkeypatch):
    write_config(project, {}, upload="always")
    events = []
    assert api.execute(api.plan(api.RunOptions(sandbox="none")), on_event=events.append).exit_code == ExitCode.OK
    assert any(isinstance(event, UploadKeysMissing) for event in events)
    with ScriptedModel() as server:
        for name, value in {"PUBLIC_KEY": "public-key", "SECRET_KEY": "secret-key", "BASE_URL": server.url}.items():
            monkeypatch.setenv(f"LANGFUSE_{name}", value)
        write_config(project, {}, upload="never")
        assert api.run(sandbox="none").exit_code == ExitCode.OK
        assert server.requests == []


def test_dry_run_prints_the_first_prompt_without_a_key(project):
    require_program("git")
    write_config(project, {"intent": "List the branches."}, {}, {}, help_modes=["injected"])
    arguments = ["--config", "cli-bench.yaml", "--dry-run", "--filter", "t0,t2", "--models", "xai/grok"]
    result = project.run_cli("run", *arguments)
    assert result.exit_code == 0
    assert result.stdout.startswith("t0: List the branches.\nt2: Do it.\n")
    assert "$ git --help\nusage: git" in result.stdout
    assert "2 trials with builtin:xai/grok" in result.stdout
    assert not (project.root / ".evals").exists()
