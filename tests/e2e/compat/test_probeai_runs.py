"""Runs of ProbeAI files."""

import json

import pytest
from support.fakes.scripted_judge import KEY, HttpError, ScriptedJudge, build_verdict

from trace_evals.contract import ExitCode
from trace_evals.tools import api


def build_rule(type, target, value):
    return {"type": type, "target": target, "value": value}


EXIT_ZERO_RULE = build_rule("exit_code", "exit", "0")
FAILING_RULE = build_rule("contains", "stdout", "never")


@pytest.fixture
def write_probe(project, monkeypatch):
    """A function that writes a scenario under `probes/`. Unknown keywords are keys of its `evaluate`."""
    monkeypatch.chdir(project.root)

    def write_probe(id, command, *rules, steps=({"action": "wait", "duration": 0},), env=None, timeout=60, **evaluate):
        scenario = {
            "id": id,
            "name": id.title(),
            "timeout": timeout,
            "agent": {"type": "command", "command": command, "env": env or {}},
            "steps": steps,
            "evaluate": {"method": "rules", "passThreshold": 100, "rules": rules} | evaluate,
        }
        project.write_file(f"probes/{id}.yaml", scenario)

    return write_probe


def get_trials_by_id(summary):
    return {trial.scenario: trial for trial in summary.trials}


def run_probes(**options):
    return get_trials_by_id(api.run(files=["probes"], **options).summary)


def test_each_rule_type_can_pass_and_fail(write_probe):
    command = (
        """echo '{"ok": true, "n": 1, "deep": {"a": [1], "b": 2}}' | tee out.json; echo Oops >&2; mkdir d; exit 3"""
    )
    cases = [
        (build_rule("contains", "stderr", "Oops"), "pass"),
        (build_rule("contains", "stderr", "oops"), "fail"),
        (build_rule("contains", "stdout", "Oops"), "fail"),
        (build_rule("contains", "file:out.json", "deep"), "pass"),
        (build_rule("contains", "file:absent", "deep"), "fail"),
        (build_rule("contains", "exit", 3), "pass"),
        (build_rule("regex", "stderr", "^oOPS"), "pass"),
        (build_rule("regex", "stderr", "oops$"), "fail"),
        (build_rule("regex", "stderr", "[$o]ps\\s$"), "pass"),
        (build_rule("regex", "exit", "^[12]$"), "fail"),
        (build_rule("exit_code", "exit", "3 or so"), "pass"),
        (build_rule("exit_code", "stdout", 0), "fail"),
        (build_rule("exit_code", "file:absent", 3), "fail"),
        (build_rule("file_exists", "file", "out.json"), "pass"),
        (build_rule("file_exists", "stdout", "d"), "pass"),
        (build_rule("file_exists", "file", "*.json"), "fail"),
        (build_rule("json_match", "stdout", '{"ok": true, "deep": {"b": 2, "a": [1]}}'), "pass"),
        (build_rule("json_match", "file:out.json", {"n": 1}), "pass"),
        (build_rule("json_match", "stdout", '{"n": true}'), "fail"),
        (build_rule("json_match", "stdout", '{"n": "1"}'), "fail"),
        (build_rule("json_match", "stdout", '{"deep": {"b": 2}}'), "fail"),
        (build_rule("json_match", "stdout", '{"absent": null}'), "fail"),
        (build_rule("json_match", "stderr", '{"ok": true}'), "fail"),
    ]
    write_probe("all", command, *(rule for rule, _ in cases))
    assert [check.status for check in run_probes()["all"].checks] == [status for _, status in cases]


def test_exit_codes_stdin_steps_and_scoring_give_the_documented_verdicts(write_probe, project, monkeypatch):
    monkeypatch.setenv("MINE", "inherited")
    send_step = {"action": "send", "input": "hi"}
    long_wait_step = {"action": "wait", "duration": 30_000}
    check_steps = [{"action": "check_output", "expect": "absent"}, {"action": "check_file", "path": "probes"}]
    write_probe("slow", "sleep 2; exit 7", EXIT_ZERO_RULE)
    write_probe("killed", "kill -TERM $$", EXIT_ZERO_RULE)
    write_probe("timeout", "echo started; sleep 60", build_rule("contains", "stdout", "started"), timeout=0.5)
    write_probe("stdin", "sed 's/^/got /'", build_rule("regex", "stdout", "^got hi\ngot hi\n$"), steps=[send_step] * 2)
    write_probe(
        "wait", "timeout 0.2 cat || echo open", build_rule("contains", "stdout", "open"), steps=[long_wait_step]
    )
    write_probe("early-exit", "true", build_rule("regex", "stderr", "."), steps=[long_wait_step, send_step])
    write_probe("steps", "true", EXIT_ZERO_RULE, steps=check_steps)
    weighted_rules = [EXIT_ZERO_RULE | {"weight": 5}, FAILING_RULE | {"weight": 3}, FAILING_RULE | {"weight": -9}]
    write_probe("rounding", "true", *weighted_rules, passThreshold=63)
    write_probe("required", "true", EXIT_ZERO_RULE | {"weight": 9}, FAILING_RULE | {"required": True}, passThreshold=60)
    write_probe("old", "true", build_rule("file_exists", "file", "probes/old.yaml"))
    environment_rule = build_rule("contains", "stdout", f"inherited ${{AS_IS}} {project.root}")
    write_probe("environment", 'echo "$MINE $OWN $PWD"', environment_rule, env={"OWN": "${AS_IS}"})

    trials = run_probes(concurrency=8)

    passed_ids = {scenario_id for scenario_id, trial in trials.items() if trial.verdict == "pass"}
    assert passed_ids == {"stdin", "wait", "steps", "rounding", "old", "environment"}
    assert {trial.verdict for trial in trials.values()} == {"pass", "fail"}
    assert "got 7" in trials["slow"].reasons[1]
    assert trials["timeout"].ending == "timeout"
    assert trials["rounding"].score == 63
    assert [check.status for check in trials["steps"].checks] == ["pass", "fail", "pass"]
    assert "before all of its input was sent" in trials["early-exit"].notes[0]
    assert "probes/old.yaml is older than this run" in trials["old"].notes[0]


def test_command_does_not_inherit_langfuse_keys(write_probe):
    write_probe("keys", 'echo "[$LANGFUSE_PUBLIC_KEY$LANGFUSE_SECRET_KEY]"', build_rule("contains", "stdout", "[]"))
    plan = api.plan(api.RunOptions(files=["probes"]))
    plan.preflight.environ.update(LANGFUSE_PUBLIC_KEY="public", LANGFUSE_SECRET_KEY="secret")
    assert api.execute(plan).exit_code == ExitCode.OK


def test_secret_in_env_is_redacted_and_rules_see_the_original(write_probe):
    rule = build_rule("contains", "stdout", "for-a-trace")
    write_probe("token", "echo $MY_TOKEN", rule, env={"MY_TOKEN": "not-for-a-trace"})
    trial = run_probes()["token"]
    assert trial.verdict == "pass"
    assert next(api.traces([trial])).answer == "[masked]\n"


def test_each_scenario_uses_its_own_judge_model_and_host(write_probe, monkeypatch):
    def build_scored_reply(score):
        return build_verdict(score >= 50, rubric=("taskCompletion",), score=score)

    with ScriptedJudge() as default_host, ScriptedJudge() as other_host:
        monkeypatch.setenv("OLLAMA_BASE_URL", default_host.url)
        monkeypatch.setenv("OLLAMA_API_KEY", KEY)
        default_host.set_script(build_scored_reply(40))
        default_host.set_script(HttpError(404), model="absent")
        other_host.set_script(build_scored_reply(66))
        write_probe("rules", "echo done", EXIT_ZERO_RULE)
        failing_command = "echo done; echo Oops >&2; exit 3"
        write_probe("llm", failing_command, FAILING_RULE, method="llm", rubric="Is brief.", passThreshold=40)
        hybrid_rules = [EXIT_ZERO_RULE | {"weight": 2}, FAILING_RULE]
        write_probe("hybrid", "echo done", *hybrid_rules, method="hybrid", ollamaHost=other_host.url, passThreshold=67)
        write_probe("retried", "echo done", EXIT_ZERO_RULE, method="hybrid", model="absent", passThreshold=50)
        outcome = api.run(files=["probes"])
        assert {trial.scenario: (trial.verdict, trial.score) for trial in outcome.summary.trials} == {
            "rules": ("pass", 100),
            "llm": ("pass", 40),
            "hybrid": ("pass", 67),
            "retried": ("inconclusive", None),
        }
        assert outcome.exit_code == ExitCode.UNMEASURED
        assert (len(default_host.prompts), len(other_host.prompts)) == (2, 1)
        prompt = next(prompt for prompt in default_host.prompts if "Is brief." in prompt)
        assert all(text in prompt for text in ("Oops", '"exit_code":3', "duration_ms"))

        write_probe("retried", "echo done", EXIT_ZERO_RULE, method="hybrid", model="present", passThreshold=50)
        judge_outcome = api.judge()
        assert (judge_outcome.asked, judge_outcome.reused, judge_outcome.exit_code) == (1, 2, ExitCode.OK)
        assert get_trials_by_id(judge_outcome.summary)["retried"].score == 70
        assert api.recheck().changed == 0


def test_run_can_be_rechecked_and_resumed(write_probe, project):
    command = "echo x >> runs; echo hello"
    write_probe("count", command, FAILING_RULE)
    assert run_probes()["count"].verdict == "fail"
    write_probe("count", command, build_rule("contains", "stdout", "hello"))
    assert api.recheck().summary.counts["pass"] == 1
    assert api.run(resume="latest", repeats=2).summary.counts["pass"] == 2
    assert (project.root / "runs").read_text() == "x\nx\n"


def test_run_command_writes_probeai_json_and_markdown_reports(write_probe, project):
    write_probe("good", "echo hello there", EXIT_ZERO_RULE)
    write_probe("bad", "true", EXIT_ZERO_RULE, FAILING_RULE)
    invalid_output_result = project.run_cli("run", "probes", "-o", "probes/bad.yaml/out")
    assert invalid_output_result.exit_code == 3
    assert "with -o" in invalid_output_result.stderr
    result = project.run_cli("run", "probes/good.yaml", "probes/bad.yaml", "-v", "--md", "-o", "out")
    assert result.exit_code == 1
    assert "│ hello there" in result.stdout
    json_path, markdown_path = sorted((project.root / "out").glob("probe-*"))
    report = json.loads(json_path.read_text())
    assert (report["totalScenarios"], report["passed"], report["failed"]) == (2, 1, 1)
    failed = report["results"][1]
    assert (failed["name"], failed["score"], failed["method"], failed["timedOut"]) == ("Bad", 50, "rules", False)
    rule_results = [(details["rule"], details["passed"]) for details in failed["ruleDetails"]]
    assert rule_results == [("exit_code:exit", True), ("contains:stdout", False)]
    assert "Mean score: 75.0" in markdown_path.read_text()
    assert "probeai-probes" in next((project.root / ".evals").rglob("*.html")).read_text()
