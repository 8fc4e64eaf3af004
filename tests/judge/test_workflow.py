"""Judging during a run, judging a stored run again, and the output of the commands."""

import shutil
import signal
import threading

import pytest
from support.builders.claude_events import INIT_EVENT, build_call_events, build_result_event, to_json_lines
from support.fakes.scripted_judge import MODEL, HttpError, NoResponse, build_verdict
from support.project import DONE_CHECKS, wait_until

from trace_evals.backend import Store
from trace_evals.contract import UsageError
from trace_evals.tools import api


def get_verdicts(outcome):
    return [trial.verdict for trial in outcome.summary.trials]


def test_same_version_reuses_its_judgement_and_force_adds_a_grading(run_judged, model, project):
    run_judged()
    model.set_script(build_verdict(False))
    outcome = api.judge(root=project.root)
    assert get_verdicts(outcome) == ["pass"]
    assert (outcome.asked, outcome.reused) == (0, 1)
    assert len(model.prompts) == 1
    assert get_verdicts(api.judge(root=project.root, force=True)) == ["fail"]
    assert get_verdicts(api.judge(root=project.root)) == ["fail"]
    with Store(project.root / ".evals") as store:
        history = [grading.parse_result().verdict for grading in store.list_gradings(outcome.summary.run.id)]
    assert history == ["inconclusive", "pass", "fail"]


@pytest.mark.parametrize("options", [{"force": True}, {"judges": ["openai/other"]}])
@pytest.mark.parametrize(("passed", "expected_verdict", "expected_code"), [(True, "pass", 4), (False, "fail", 1)])
def test_outage_keeps_the_earlier_judgement(
    run_judged, model, project, options, passed, expected_verdict, expected_code
):
    model.set_script(build_verdict(passed))
    (trial,) = run_judged()
    model.set_script(HttpError(500))
    outcome = api.judge(root=project.root, **options)
    assert (get_verdicts(outcome), outcome.kept, outcome.exit_code) == ([expected_verdict], 1, expected_code)
    assert api.recheck(root=project.root).summary.trials[0] == trial


def test_outage_keeps_the_verdict_of_checks_until_the_judge_responds(project, model):
    project.write_suite(agent="echo done", judge={"retries": 0})
    api.run(root=project.root, no_judge=True)
    model.set_script(HttpError(500))
    outcome = api.judge(root=project.root, judges=MODEL)
    assert (get_verdicts(outcome), outcome.summary.is_judged, outcome.exit_code) == (["pass"], False, 4)
    model.set_script(build_verdict(False))
    assert get_verdicts(api.judge(root=project.root)) == ["fail"]


def test_socks_proxy_variable_does_not_prevent_judging(run_judged, model, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", model.env["OPENAI_BASE_URL"].replace("http", "socks5").removesuffix("/v1"))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    assert run_judged()[0].judgement.passed


def test_returning_to_an_earlier_version_sends_no_request(run_judged, model, project):
    run_judged()
    model.set_script(build_verdict(False))
    assert get_verdicts(api.judge(root=project.root, judges=["openai/other"])) == ["fail"]
    assert get_verdicts(api.judge(root=project.root, judges=[MODEL])) == ["pass"]
    assert len(model.prompts) == 2


@pytest.mark.parametrize(
    ("settings", "expected_judged_count"),
    [
        ({"concurrency": 9}, 0),
        ({"prompt": {"text": "Be brief."}}, 1),
        ({"inputs": ["answer"]}, 1),
        ({"rubric": ["taskCompletion"]}, 1),
        ({"models": ["openai/other"]}, 1),
    ],
)
def test_only_settings_that_affect_verdicts_change_the_version(run_judged, project, settings, expected_judged_count):
    run_judged()
    project.write_suite(agent="echo done", judge=settings)
    assert api.judge(root=project.root).asked == expected_judged_count


def test_unavailable_judge_is_retried_but_a_tie_is_final(run_judged, model, project):
    model.set_script(HttpError(500), build_verdict(False), model="b")
    run_judged(judges=["openai/a", "openai/b"])
    assert api.judge(root=project.root).asked == 1
    assert api.judge(root=project.root).asked == 0


def test_run_is_judged_from_stored_settings_when_its_suite_is_deleted(project, model):
    template_path = project.write_file("judge.j2", "OWN-PROMPT")
    settings = {"models": [MODEL], "prompt": "judge.j2", "rubric": ["efficiency"]}
    project.write_suite({"expected": 42}, agent="echo done", judge=settings, fixAreas=[{"id": "menu"}])
    assert get_verdicts(api.run(root=project.root, no_judge=True)) == ["pass"]
    assert not model.requests
    shutil.rmtree(project.root / "profiles")
    shutil.rmtree(project.root / "scenarios")
    template_path.unlink()
    model.set_script(build_verdict(False, rubric=["efficiency"], fix_area="menu"))
    (trial,) = api.judge(root=project.root).summary.trials
    assert (trial.verdict, trial.fix_area) == ("fail", "menu")
    assert "OWN-PROMPT" in model.prompts[0]
    assert "this):\n42\n" in model.prompts[0]


def test_recheck_ignores_a_judgement_while_expected_differs(run_judged, model, project):
    def recheck_scenario(**scenario):
        project.write_suite(scenario, agent="echo done")
        return get_verdicts(api.recheck(root=project.root))

    run_judged({"expected": "One."})
    assert recheck_scenario(expected="One.", notes="New.", checks=DONE_CHECKS * 2) == ["pass"]
    assert recheck_scenario(expected="One.", checks=[{"type": "answer.contains", "value": "absent"}]) == ["fail"]
    assert recheck_scenario(expected="Two.") == ["inconclusive"]
    assert recheck_scenario(expected="One.") == ["pass"]
    recheck_scenario(expected="Two.", prompt="ANOTHER-TASK")
    assert api.judge(root=project.root).asked == 1
    assert "Two." in model.prompts[1]
    assert "ANOTHER-TASK" not in model.prompts[1]


def test_recheck_ignores_a_judgement_whose_failed_check_now_passes(run_judged, model, project):
    model.set_script(build_verdict(False), build_verdict())
    run_judged({"checks": [{"type": "answer.contains", "value": "typo"}]})
    project.write_suite(agent="echo done")
    assert get_verdicts(api.recheck(root=project.root)) == ["inconclusive"]
    assert get_verdicts(api.judge(root=project.root)) == ["pass"]


def test_trial_with_a_setup_fault_is_not_judged(run_judged, model):
    (trial,) = run_judged({"setup": "false"})
    assert (trial.fault, trial.judgement) == ("setup", None)
    assert model.prompts == []


def test_rehearsal_is_judged_only_with_an_explicit_judge(project, model):
    project.write_suite({"solution": {"answer": "done"}}, judge={"models": [MODEL]})
    assert api.run(root=project.root, rehearse=True).summary.trials[0].judgement is None
    assert api.run(root=project.root, rehearse=True, judges=MODEL).summary.trials[0].judgement.passed


def test_trials_are_judged_concurrently_up_to_the_limit(run_judged, model):
    barrier = threading.Barrier(2, timeout=60)
    request_counts = []

    def wait_for_second_request(_prompt):
        request_counts.append(len(model.prompts))
        barrier.wait()
        return build_verdict()

    model.set_script(wait_for_second_request)
    trials = run_judged({}, {}, {}, {}, judge={"concurrency": 2})
    assert {trial.verdict for trial in trials} == {"pass"}
    assert max(request_counts[:2]) == 2


def test_repeated_rate_limit_stops_the_judge_and_resume_completes_the_run(project, model):
    agent = "echo done; echo >> {{root}}/starts"
    project.write_suite(*[{}] * 6, agent=agent, judge={"retries": 0, "concurrency": 1})
    model.set_script(build_verdict(), HttpError(429))
    result = project.run_suite("--judge", MODEL)
    tally = result.json["judge"]
    assert result.exit_code == 4
    assert (tally["judged"], tally["unavailable"]) == (1, 5)
    assert len(model.prompts) == 4
    assert tally["usage"]["input_tokens"] == 1000
    assert result.json["agents"][0]["usage"]["input_tokens"] is None
    assert "1 of 6 trials, 5 unavailable" in result.stderr
    assert f"Stopped asking the judge {MODEL}" in result.stderr

    model.set_script(build_verdict())
    assert get_verdicts(api.run(root=project.root, resume="latest")) == ["pass"] * 6
    assert len(model.prompts) == 9
    assert (project.root / "starts").read_text() == "\n" * 6


@pytest.mark.parametrize(("signal_number", "expected_code"), [(signal.SIGKILL, -signal.SIGKILL), (signal.SIGINT, 130)])
def test_run_stopped_during_judging_stores_no_pass(project, model, signal_number, expected_code):
    project.write_suite(agent="echo done", judge={"models": [MODEL]})
    model.set_script(NoResponse(), build_verdict())
    with project.start_cli("run") as process:
        try:
            wait_until(lambda: model.prompts, 120)
            process.send_signal(signal_number)
            _, stderr = process.communicate(timeout=60)
        finally:
            process.kill()
    assert "Traceback" not in stderr
    assert process.returncode == expected_code
    (trial,) = api.show(root=project.root).trials
    assert trial.verdict == "inconclusive"
    assert trial.reasons[0].startswith("not judged yet")
    assert get_verdicts(api.run(root=project.root, resume="latest")) == ["pass"]


@pytest.mark.parametrize("options", [{"judges": ["openai/other"]}, {"no_judge": True}])
def test_resume_rejects_different_judges(run_judged, project, options):
    run_judged()
    with pytest.raises(UsageError, match="judge would change run"):
        api.run(root=project.root, resume="latest", **options)


def test_exception_during_judging_leaves_no_unjudged_pass(project, model):
    def raise_error(*_):
        raise OSError("the terminal is closed")

    project.write_suite({}, {}, agent="echo done", judge={"concurrency": 1})
    api.run(root=project.root, no_judge=True, concurrency=1)
    with pytest.raises(OSError, match="terminal"):
        api.judge(root=project.root, judges=MODEL, on_trial=raise_error)
    assert [trial.verdict for trial in api.show(root=project.root).trials] == ["pass", "inconclusive"]


def test_imported_transcript_is_judged(project, model):
    events = [INIT_EVENT, *build_call_events(1, output="TOOL-TEXT"), build_result_event()]
    api.import_trace(project.write_file("session.jsonl", to_json_lines(*events)), "claude-code", root=project.root)
    assert get_verdicts(api.judge(root=project.root, judges=MODEL)) == ["pass"]
    assert "TOOL-TEXT" in model.prompts[0]


def test_judge_and_show_commands_print_findings_and_the_suggestion(project, model):
    project.write_suite(agent="echo done")
    api.run(root=project.root)
    unconfigured_result = project.run_cli("judge", "latest")
    assert unconfigured_result.exit_code == 3
    assert "no judge is set" in unconfigured_result.stderr
    model.set_script(build_verdict(False))
    result = project.run_cli("judge", "latest", "--judge", MODEL, "--json")
    assert (result.exit_code, result.verdicts, result.json["asked"]) == (1, ["fail"], 1)
    output = project.run_cli("show", "latest").stdout
    assert "Judge (fail, score 20, confidence 0.9): The price is missing." in output
    assert 'It says so. In the answer: "done"' in output
    assert "Suggestion: Return the price." in output


def test_run_without_a_judge_does_not_import_the_judge(project):
    project.write_suite(agent="echo done")
    project.env["PYTHONPROFILEIMPORTTIME"] = "1"
    result = project.run_suite("--no-report")
    assert result.json["judge"] is None
    assert "trace_evals.runner.execution" in result.stderr
    assert "pydantic_ai" not in result.stderr
    assert "trace_evals.judge" not in result.stderr
